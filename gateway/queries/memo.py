"""Earlier answers, kept while the window stands still."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

_ENTRY_BYTES = 4096  # so that tiny answers are bounded in number too


class Memo:
    """Drops the least recently used past `capacity` bytes. Safe from any thread."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        size += _ENTRY_BYTES
        if size > self._capacity:
            return
        with self._lock:
            self._bytes += size - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = value, size
            while self._bytes > self._capacity:
                self._bytes -= self._entries.popitem(last=False)[1][1]
