"""From a table to its series or baskets: its header, its times, and what its columns are for."""
