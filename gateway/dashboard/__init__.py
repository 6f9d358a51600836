"""`gateway top`: a live view in the terminal, built on the socket methods."""
