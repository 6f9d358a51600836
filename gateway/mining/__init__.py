"""A view and a query in, an answer out. No I/O and no clock."""
