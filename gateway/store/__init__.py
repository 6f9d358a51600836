"""Keeps transactions and held state in SQLite. The tree is rebuilt from them at each start."""

from gateway.store.store import Store

__all__ = ["Store"]
