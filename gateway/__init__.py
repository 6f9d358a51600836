"""Finds what goes together in live MQTT sensor data.

`Client` and `AsyncClient` ask a running gateway, and `load` asks a file or a data frame. Each name is
imported when it is first used, so that a client or a short command does not wait for Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gateway.api.mining import ALL
    from gateway.client import AsyncClient, Client
    from gateway.core.errors import GatewayError
    from gateway.local.dataset import Dataset, load
    from gateway.local.frames import to_frame
    from gateway.local.importing import import_recording

__all__ = ["ALL", "AsyncClient", "Client", "Dataset", "GatewayError", "import_recording", "load", "to_frame"]

_MODULE_OF = {
    "ALL": "api.mining",
    "AsyncClient": "client",
    "Client": "client",
    "Dataset": "local.dataset",
    "GatewayError": "core.errors",
    "import_recording": "local.importing",
    "load": "local.dataset",
    "to_frame": "local.frames",
}


def __getattr__(name: str) -> object:
    if name == "spark":
        return import_module(f"{__name__}.spark")
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
