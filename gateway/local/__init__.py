"""Queries on a recording or a frame, in this process and with no daemon."""
