"""Standing queries in the daemon, and what is published about them and about sensor health."""

from gateway.service.watches.hub import Watches
from gateway.service.watches.requests import validate

__all__ = ["Watches", "validate"]
