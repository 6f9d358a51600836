"""Home Assistant as a source, through its WebSocket API."""
