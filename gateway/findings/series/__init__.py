"""What rules and changes share: transactions as one time series for each item, and how evidence is counted."""
