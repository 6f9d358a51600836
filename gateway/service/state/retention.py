"""Keeps data on disk for a while after the window or the history is made smaller, in case that was a slip."""

import json
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from gateway.config import Config
from gateway.config.service import WindowSettings
from gateway.core.calendar import HOUR, WEEK
from gateway.core.durations import format_duration
from gateway.window import Window

KEY = "retention"
# Stated in the manual. It is running time, which a step of the clock cannot use up.
GRACE = WEEK
# How many transactions a window of time holds is not known. It is given room to double, and at least this.
_LEAST_ROOM = 1_000_000


def window_extent(shape: WindowSettings) -> float:
    """The seconds or the transactions that the sealed blocks of a full window and its baseline cover."""
    return (shape.block_duration or shape.block_size) * (shape.blocks + shape.baseline_blocks)


class _Earlier(NamedTuple):
    """Settings that were in force before, and what they need in order to come back whole."""

    shape: WindowSettings
    keep: float
    transactions: int
    until: float  # on the monotonic clock

    @property
    def seconds_left(self) -> int:
        """In whole hours, so that the stored figure seldom changes."""
        return max(0, -int((time.monotonic() - self.until) // HOUR) * HOUR)


class Retention:
    """Each earlier setting that kept more than the present one has a week of its own."""

    def __init__(self, config: Config, stored: Mapping[str, bytes], stored_transactions: int) -> None:
        self._shape, self._keep = config.window, config.history.keep
        found = json.loads(stored.get(KEY, b"{}"))
        last = [found] if found and stored_transactions else []
        self._earlier = [self._read(each, stored_transactions) for each in [*found.get("earlier", []), *last]]

    def first_kept(self, window: Window) -> int:
        held = (each.transactions for each in self._in_grace() if self._keeps_less_than(each.shape))
        return min([window.first_kept, *(window.transactions + 1 - count for count in held)])

    def history_keep(self) -> float:
        return max([self._keep, *(each.keep for each in self._in_grace())])

    def state(self) -> dict[str, bytes | None]:
        earlier = [
            {"shape": each.shape.model_dump(), "keep": each.keep}
            | {"transactions": each.transactions, "seconds_left": each.seconds_left}
            for each in self._in_grace()
        ]
        stored = {"shape": self._shape.model_dump(), "keep": self._keep, "earlier": earlier}
        return {KEY: json.dumps(stored).encode()}

    def warnings(self) -> list[str]:
        return [
            f"{self._difference(each)}. What no longer fits stays on disk for "
            f"{format_duration(each.seconds_left)} more: set those values again to get it back."
            for each in self._in_grace()
        ]

    def _read(self, found: Mapping[str, Any], stored_transactions: int) -> _Earlier:
        shape = WindowSettings.model_construct(**found["shape"])
        room = max(2 * stored_transactions, _LEAST_ROOM)
        if not shape.block_duration:
            room = int(window_extent(shape)) + shape.block_size
        until = time.monotonic() + found.get("seconds_left", GRACE)
        return _Earlier(shape, found.get("keep", 0), found.get("transactions", room), until)

    def _in_grace(self) -> list[_Earlier]:
        larger = (
            each for each in self._earlier if self._keeps_less_than(each.shape) or self._keep < each.keep
        )
        return [each for each in larger if each.seconds_left]

    def _keeps_less_than(self, old: WindowSettings) -> bool:
        other_kind = bool(self._shape.block_duration) != bool(old.block_duration)
        return other_kind or window_extent(self._shape) < window_extent(old)

    def _difference(self, earlier: _Earlier) -> str:
        old, said = earlier.shape, []
        if self._keeps_less_than(old):
            block = f"block_size = {old.block_size}"
            if old.block_duration:
                block = f'block_duration = "{format_duration(old.block_duration)}"'
            said.append(
                f"[window] was {block}, blocks = {old.blocks}, baseline_blocks = {old.baseline_blocks}"
            )
        if self._keep < earlier.keep:
            said.append(f'[history] was keep = "{format_duration(earlier.keep)}"')
        return ", and ".join(said)
