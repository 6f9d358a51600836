"""MQTT as a source: the daemon's session with the broker, and the clients of the commands."""
