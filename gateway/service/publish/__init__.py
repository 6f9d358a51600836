"""Sends alerts, health and watches to MQTT and Home Assistant."""
