"""Standing queries in the daemon."""
