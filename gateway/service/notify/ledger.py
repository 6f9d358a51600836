"""What one service has been told, and so what it is owed.

No service lets us send and record in one step. So a notification is recorded as under way before it is sent.
One that a crash left so has most likely arrived, and is not repeated. But an alert must not be lost either:
if it is still open after DOUBT seconds, it is sent again.
"""

import json
from collections.abc import Sequence

from gateway.api.alerts import Alert
from gateway.core.text import printable
from gateway.service.notify.destinations import Notification
from gateway.wording.sentences import counted

DOUBT = 900.0
# A phone shows only so much, and some services take no more than a few thousand characters.
_MOST_LINES = 8


class Ledger:
    """By alert id: whether the service was last told that it is open, or that it is over."""

    def __init__(self, stored: bytes | None, alerts: Sequence[Alert], *, tell_cleared: bool) -> None:
        self._tell_cleared = tell_cleared
        # A service that is new is not told of what was over before it came.
        over = {alert["id"]: False for alert in alerts if not _is_open(alert)}
        record = json.loads(stored) if stored else {"told_open": over, "under_way": {}}
        self._told_open: dict[str, bool] = record["told_open"] | record["under_way"]
        self._under_way: dict[str, bool] = {}
        self._in_doubt: dict[str, bool] = record["under_way"]

    def encode(self) -> bytes:
        return json.dumps(
            {"told_open": self._told_open, "under_way": self._in_doubt | self._under_way}
        ).encode()

    def owed(self, alerts: Sequence[Alert]) -> list[Alert]:
        """The alerts that have news, oldest first. It forgets those that are no longer among `alerts`."""
        present = {alert["id"] for alert in alerts}
        self._told_open = {key: told for key, told in self._told_open.items() if key in present}
        return sorted(filter(self._has_news, alerts), key=lambda alert: alert["raised"])

    def begin(self, alerts: Sequence[Alert]) -> None:
        self._under_way = _states(alerts)

    def finish(self, alerts: Sequence[Alert], *, delivered: bool) -> None:
        self._under_way = {}
        if delivered:
            self._told_open |= _states(alerts)
            for alert in alerts:
                self._in_doubt.pop(alert["id"], None)

    def end_doubt(self, alerts: Sequence[Alert]) -> None:
        for alert in alerts:
            if _is_open(alert) and alert["id"] in self._in_doubt:
                self._told_open.pop(alert["id"], None)
        self._in_doubt = {}

    def _has_news(self, alert: Alert) -> bool:
        told_open = self._told_open.get(alert["id"])
        return told_open is None or (told_open != _is_open(alert) and (_is_open(alert) or self._tell_cleared))


def notification(alerts: Sequence[Alert]) -> Notification:
    """One message for them all, with what is still wrong first."""
    wrong = [alert["sentence"] for alert in alerts if _is_open(alert)]
    over = [f"Over now: {alert['sentence']}" for alert in alerts if not _is_open(alert)]
    lines = [*wrong, *over]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"And {len(lines) - _MOST_LINES:,} more. See: gateway alerts"]
    title = counted(len(wrong), "new alert") if wrong else f"{counted(len(over), 'alert')} cleared"
    return Notification(f"Gateway: {title}", "\n".join(map(printable, lines)), is_trouble=bool(wrong))


def _is_open(alert: Alert) -> bool:
    return alert["cleared"] is None


def _states(alerts: Sequence[Alert]) -> dict[str, bool]:
    return {alert["id"]: _is_open(alert) for alert in alerts}
