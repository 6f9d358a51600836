"""Takes in a recording over the socket, and makes it part of the past."""
