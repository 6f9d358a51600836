"""Standing queries in the daemon."""

from gateway.service.watches.moving import OldWatches as Watches
from gateway.service.watches.requests import validate

__all__ = ["Watches", "validate"]
