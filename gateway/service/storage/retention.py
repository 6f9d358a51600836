"""Keeps history on disk for a while after the window is made smaller, in case that was a slip."""

import json
import time
from collections.abc import Mapping
from typing import Any

from gateway.config.service import WindowSettings
from gateway.core.durations import format_duration
from gateway.window import Window

KEY = "retention"
# Running time, which a step of the clock cannot use up.
GRACE = 7 * 86_400
_HOUR = 3600


def _keeps_less(new: Mapping[str, Any], old: Mapping[str, Any]) -> bool:
    def extent(shape: Mapping[str, Any]) -> float:
        return float(
            (shape["block_duration"] or shape["block_size"]) * (shape["blocks"] + shape["baseline_blocks"])
        )

    return bool(new["block_duration"]) != bool(old["block_duration"]) or extent(new) < extent(old)


class Retention:
    def __init__(
        self, settings: WindowSettings, stored: Mapping[str, bytes], stored_transactions: int
    ) -> None:
        self._shape = settings.model_dump()
        before = json.loads(stored.get(KEY, b"{}"))
        self._larger = before.get("shape", self._shape)
        shrunk = stored_transactions and _keeps_less(self._shape, self._larger)
        self._until = time.monotonic() + (before.get("seconds_left", GRACE) if shrunk else 0)
        blocks = self._larger["blocks"] + self._larger["baseline_blocks"] + 1
        # How many transactions a window of time holds is not known, so leave it room to double.
        room = (
            2 * stored_transactions if self._larger["block_duration"] else blocks * self._larger["block_size"]
        )
        self._transactions: int = before.get("transactions", room)

    def first_kept(self, window: Window) -> int:
        held_from = window.transactions + 1 - self._transactions
        return min(window.first_kept, held_from) if self._seconds_left() else window.first_kept

    def state(self) -> dict[str, bytes | None]:
        left = self._seconds_left()
        held = {"shape": self._larger, "seconds_left": left, "transactions": self._transactions}
        return {KEY: json.dumps(held if left else {"shape": self._shape}).encode()}

    def warnings(self) -> list[str]:
        if not (left := self._seconds_left()):
            return []
        old = self._larger
        block = (
            f'block_duration = "{format_duration(old["block_duration"])}"'
            if old["block_duration"]
            else f"block_size = {old['block_size']}"
        )
        return [
            f"[window] was {block}, blocks = {old['blocks']}, baseline_blocks = {old['baseline_blocks']}. "
            f"History that no longer fits stays on disk for {format_duration(left)} more: "
            "set those values again to get it back."
        ]

    def _seconds_left(self) -> int:
        """In whole hours, so that the stored figure seldom changes."""
        return max(0, -int((time.monotonic() - self._until) // _HOUR) * _HOUR)
