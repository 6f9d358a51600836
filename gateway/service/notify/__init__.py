"""Sends alerts to people, through Apprise."""
