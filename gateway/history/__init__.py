"""Each sensor's changes of value, with exact times and real units."""

from gateway.history.memory import MemoryHistory
from gateway.history.reader import History

__all__ = ["History", "MemoryHistory"]
