"""What the gateway says over MQTT. Whatever is published is a subject registered with the one publisher."""

from gateway.service.publishing.publisher import Publisher

__all__ = ["Publisher"]
