"""A simulated house, and a real daemon listening to it."""
