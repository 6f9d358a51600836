"""Replies put into sentences, for the command line, the dashboard and the page alike."""
