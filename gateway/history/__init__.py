"""Each sensor's changes of value, with exact times and real units."""

from gateway.history.history import History, MemoryHistory

__all__ = ["History", "MemoryHistory"]
