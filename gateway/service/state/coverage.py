"""Which periods the history covers, by listening or by an import. The rest of the past is outage."""

import json
import math
from collections.abc import Callable, Iterable, Mapping

from gateway.core.calendar import MINUTE
from gateway.history.periods import Period, union
from gateway.history.splicing import Backlog

# Resource limits: a link that drops every few seconds must not make the lists endless.
_MOST_PERIODS, _MOST_BACKLOGS = 1000, 100
# MQTT does not mark the messages that were queued. A backlog is taken to last for a few seconds, and then for
# as long as each such time brings Mosquitto's default number of messages in flight. The manual states this.
_BACKLOG_SECONDS, _BACKLOG_MESSAGES, _LONGEST_BACKLOG = 5.0, 20, MINUTE


class Coverage:
    """It is stored with each commit. `before_history` covers the transactions of format 1, which had none."""

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        found = json.loads(stored.get("periods", b"{}"))
        self._listened, self.imported, self.before_history = (
            [(start, end) for start, end in found.get(name, [])]
            for name in ("listened", "imported", "before_history")
        )
        self.backlogs = [Backlog(*each) for each in found.get("backlogs", [])]
        self.last_stopped = math.inf  # the start of the outage before the last backlog of this run
        self._is_new = "periods" not in stored
        self._cut_short = json.loads(stored.get("listening", b"null"))
        self._since: float | None = None
        self._backlog_messages = 0
        self._changed = True

    def resume(self, transactions: Period | None, newest: float) -> None:
        """Take up after a start, given the times of the stored transactions and of the last thing stored."""
        if self._cut_short:  # by a kill. A period excludes its end, and the last readings were heard too.
            since, until = self._cut_short
            self._listened = union(
                [*self._listened, (since, max(until, math.nextafter(max(since, newest), math.inf)))]
            )
        if self._is_new and transactions:
            self.before_history = [(transactions[0], math.nextafter(transactions[1], math.inf))]

    def listened(self, now: float) -> list[Period]:
        return self._listened if self._since is None else union([*self._listened, (self._since, now)])

    def covered(self, now: float) -> list[Period]:
        return union([*self.listened(now), *self.imported])

    def start_listening(self, now: float) -> None:
        if self._since is None:
            self._since = now

    def stop_listening(self, now: float) -> None:
        listened = self._listened = self.listened(now)
        if len(listened) > _MOST_PERIODS:  # the shortest outage goes
            outages = zip((end for _, end in listened), (start for start, _ in listened[1:]), strict=False)
            self._listened = union([*listened, min(outages, key=lambda outage: outage[1] - outage[0])])
        self._since, self._changed = None, True

    def expect_backlog(self, stopped: float | None, now: float) -> None:
        """The broker kept our session. `stopped` is when we left it, or None if in an earlier run."""
        if stopped is None and self._listened:
            stopped = self._listened[-1][1]
        if stopped is not None:
            self.last_stopped = math.nextafter(stopped, math.inf)
            if self.backlogs and stopped < self.backlogs[-1].until:  # it may not have been read to its end
                stopped = self.backlogs[-1].stopped
            backlog = Backlog(stopped, now, now + _BACKLOG_SECONDS)
            self.backlogs = [*self.backlogs, backlog][-_MOST_BACKLOGS:]
            self._backlog_messages, self._changed = 0, True

    def count_messages(self, count: int, now: float) -> None:
        if self.backlogs and now < (last := self.backlogs[-1]).until:
            self._backlog_messages += count
            if self._backlog_messages >= _BACKLOG_MESSAGES:
                until = min(now + _BACKLOG_SECONDS, last.resumed + _LONGEST_BACKLOG)
                self.backlogs = [*self.backlogs[:-1], last._replace(until=until)]
                self._backlog_messages, self._changed = 0, True

    def skip(self, before: float, after: float) -> None:
        """The clock leapt, and nothing was heard in between."""
        if self._since is not None:
            self.stop_listening(before)
            self.start_listening(after)

    def add_imported(self, periods: Iterable[Period]) -> None:
        self.imported, self._changed = union([*self.imported, *periods]), True

    def forget_before(self, moment: float) -> None:
        self._revise(lambda periods: [period for period in periods if period[1] > moment])

    def move(self, moved: Callable[[float], float]) -> None:
        self._revise(lambda periods: union((moved(start), moved(end)) for start, end in periods))
        self.before_history = union((moved(start), moved(end)) for start, end in self.before_history)
        self.backlogs = [Backlog(*map(moved, each)) for each in self.backlogs]
        self._since = None if self._since is None else moved(self._since)

    def changed_state(self, now: float) -> dict[str, bytes | None]:
        """The end of the present period moves once a minute, so that an idle gateway seldom writes."""
        listening = None if self._since is None else [self._since, now - now % MINUTE]
        changes: dict[str, bytes | None] = {"listening": json.dumps(listening).encode()}
        if self._changed:
            lists = {"listened": self._listened, "imported": self.imported, "backlogs": self.backlogs}
            changes["periods"] = json.dumps({**lists, "before_history": self.before_history}).encode()
        self._changed = False
        return changes

    def _revise(self, revised: Callable[[list[Period]], list[Period]]) -> None:
        self._listened, self.imported, self._changed = revised(self._listened), revised(self.imported), True
