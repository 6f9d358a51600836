"""Standing queries over a sliding window, by LSWIM. No I/O and no clock."""
