"""What every layer shares: items, readings, the calendar, errors, durations and paths."""
