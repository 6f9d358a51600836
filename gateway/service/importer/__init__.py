"""Takes in a recording, and makes it part of the past."""
