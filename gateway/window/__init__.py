"""The exact sliding window: a DSSTree, its item catalogue, and read-only views of it."""

from gateway.window.view import Snapshot, View
from gateway.window.window import Window

__all__ = ["Snapshot", "View", "Window"]
