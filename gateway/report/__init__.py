"""`gateway report`: the findings as one HTML file, built on the socket methods."""
