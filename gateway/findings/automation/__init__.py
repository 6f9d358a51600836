"""A habit or rule as a Home Assistant automation. It is only ever printed."""
