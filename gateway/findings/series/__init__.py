"""What rules, changes and alerts share: one time series for each item, and how evidence is counted."""
