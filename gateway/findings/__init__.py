"""What an owner should be told: rules and changes that are real on a time series, each said once."""
