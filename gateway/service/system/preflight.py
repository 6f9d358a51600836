"""Finds the mistakes in a configuration that only the daemon's parts can, before any of them starts."""

from gateway.config import Config
from gateway.service.mqtt.client import client_options
from gateway.service.notify.destinations import destinations
from gateway.service.watches.registry import configured_question


def validate(config: Config) -> None:
    """Raise GatewayError for a watch, a login, a certificate or a notification URL that cannot work."""
    for settings in config.watches:
        configured_question(settings, config)
    client_options(config.mqtt)
    destinations(config.alerts)
    if config.home_assistant.url:
        from gateway.service.home_assistant import client  # aiohttp is slow to import

        client.token_of(config.home_assistant)
        client.tls_context(config.home_assistant)
