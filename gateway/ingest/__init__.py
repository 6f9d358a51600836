"""Messages in, transactions out. No network and no clock: time is passed in."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gateway.ingest.pipeline import Pipeline

__all__ = ["Pipeline"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that reading a file of baskets does not wait for every device profile.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.pipeline"), name)
