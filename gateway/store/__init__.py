"""Keeps transactions, the history and held state in SQLite. The tree is rebuilt at each start."""

from gateway.store.store import Store

__all__ = ["Store"]
