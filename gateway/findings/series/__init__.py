"""What rules and changes share: one time series for each item, and how evidence is counted."""
