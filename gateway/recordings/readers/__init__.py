"""Decoded series."""
