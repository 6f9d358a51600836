"""What devices say about themselves: which fields are readings, and their units, names and rooms."""
