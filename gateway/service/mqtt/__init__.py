"""The daemon's link to the broker."""
