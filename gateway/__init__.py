"""Finds what goes together in live MQTT sensor data."""
