"""From what a reader decoded to history and transactions, by the one sensor policy."""
