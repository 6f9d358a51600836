"""What a query is answered from, and the earlier answers that are kept while the window stands still."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from gateway.api.alerts import Priority
from gateway.api.declaration import QueryParams, Time, WindowParams
from gateway.api.status import SensorRow
from gateway.client.pages import LazyList, Streamed
from gateway.core.calendar import Calendar
from gateway.core.errors import GatewayError
from gateway.findings.muting import Muted
from gateway.findings.verdict import Situation
from gateway.history import History
from gateway.history.history import NO_HISTORY
from gateway.mining.budget import Budget
from gateway.window import Snapshot, View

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


Asked = TypeVar("Asked", bound=WindowParams)
Found = TypeVar("Found", bound=Mapping[str, object])

_BYTES_A_ROW = 1024


@dataclass
class QueryData:
    """The window and the history at one moment, and the settings that queries read them by."""

    snapshot: Snapshot
    open_history: Callable[[], History] = lambda: NO_HISTORY
    calendar: Calendar = field(default_factory=Calendar)
    muted: Muted = field(default_factory=Muted)
    memo: Memo = field(default_factory=lambda: Memo(0))  # the engine puts its own here
    now: float = field(default_factory=time.time)  # what "yesterday" is counted from
    sensor_rows: Callable[[], list[SensorRow]] = list  # a recording's sensors as they are at its end
    sensitivity: Priority = "normal"  # of the monitor that a recording is played through
    situation: Situation | None = None  # the daemon's. A recording has to be played for its own

    @cached_property
    def history(self) -> History:
        return self.open_history()

    def moment(self, given: Time | None, otherwise: float) -> float:
        return otherwise if given is None else self.calendar.parse(given, self.now)

    def period(self, params: QueryParams) -> tuple[float, float]:
        since, until = self.moment(params.since, -math.inf), self.moment(params.until, math.inf)
        if since >= until:
            raise GatewayError("bad_request", "`since` must be earlier than `until`.")
        return since, until

    def view(self, params: WindowParams) -> View:
        """The transactions that a query is about. A period may reach back into the baseline."""
        view = self.snapshot.select(params.sealed, params.last)
        if params.since is None and params.until is None:
            return view
        if params.last is None:
            view = self.snapshot.before(view.slice(len(view), len(view)))
        return during(view, *self.period(params))

    def remembered(
        self, answer: Callable[[Asked, "QueryData", Budget], Found], params: Asked, budget: Budget
    ) -> Found:
        """The answer, worked out again only if its transactions or the mutes have changed."""
        view = self.view(params)
        asked = repr(replace(params, timeout=0))
        key = asked, self.snapshot.before(view).start, view.start, view.stop, self.muted
        reply: Found | None = self.memo.get(key)
        if reply is None:
            reply = answer(params, self, budget)
            lazy = any(isinstance(value, LazyList | Streamed) for value in reply.values())
            if reply["complete"] and not lazy:
                rows = sum(len(value) for value in reply.values() if isinstance(value, list))
                self.memo.put(key, reply, rows * _BYTES_A_ROW)
        return reply


def during(view: View, since: float, until: float) -> View:
    if len(view) and not view.times[-1]:
        raise GatewayError("bad_request", "This data has no times, so it cannot be narrowed to a period.")
    start, stop = np.searchsorted(view.times, (since, until)).tolist()
    return view.slice(start, stop)
