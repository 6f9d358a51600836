"""What the daemon stores: the window, the history and the held state."""
