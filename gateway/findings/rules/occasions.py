"""How a rule has fared: its counts, and the separate times that its conditions came about."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from gateway.api.findings import Repeat, Rule
from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.readings import UNKNOWN, States
from gateway.findings.muting import finding_id
from gateway.findings.stats import bits, days, meanings
from gateway.findings.stats.evidence import p_value
from gateway.findings.stats.series import Series
from gateway.history import History
from gateway.mining.measures import rule_row

# Tuned on simulated streams.
_LASTING = 2  # an item of no stated kind lasts if it has this many times fewer runs than independent draws


class RuleCounts(NamedTuple):
    """Transactions in which none of a rule's sensors is unknown."""

    known: int
    body: int
    head: int
    both: int


class Record(NamedTuple):
    """Each time that a rule's conditions came about, in order."""

    times: Floats
    held: Bools  # the head was so for at least half of that occasion


class _Stretches(NamedTuple):
    """Stretches of time in which nothing about a rule changes."""

    times: Floats
    lengths: Floats
    body: Bools
    head: Bools
    known: Bools


def rule_id(series: Series, rule: Ints) -> str:
    return finding_id("r", [*series.names(rule[1:]), *series.names(rule[:1])])


def counts_of(series: Series, rule: Ints) -> RuleCounts:
    known = series.known(rule[None])[0]
    body, head = known & series.holding(rule[None, 1:])[0], known & series.bitmaps[rule[0]]
    return RuleCounts(*(int(bits.count(rows)) for rows in (known, body, head, body & head)))


def named(series: Series, rule: Ints) -> Repeat:
    return {
        "id": rule_id(series, rule),
        "if": series.names(rule[1:]),
        "then": series.names(rule[:1]),
        "sensors": series.sensor_names(np.roll(rule, -1)),
    }


def measured(series: Series, rule: Ints, evidence: float, record: Record) -> Rule:
    """Support is of all transactions. The other measures are of those in which its sensors are known."""
    counts, names = counts_of(series, rule), named(series, rule)
    row = rule_row(
        names["if"],
        names["then"],
        count=counts.both,
        body_count=counts.body,
        head_count=counts.head,
        transactions=counts.known,
        p_value=p_value(evidence),
    )
    row["id"], row["sensors"] = names["id"], names["sensors"]
    row["support"], row["known"] = counts.both / len(series), counts.known
    row["occasions"], row["held"] = len(record.held), int(record.held.sum())
    return row


class Records:
    """The occasions of a series' rules.

    An occasion lasts for as long as the conditions do, and one in which the head is unknown is left out. The
    history is used where it can be, since snapshots miss a state that comes and goes between them.
    """

    def __init__(self, series: Series, history: History) -> None:
        self.series, self._history = series, history
        self._states = cache(self._read)

    def of(self, rule: Ints) -> Record:
        if stretches := self._from_history(rule):
            return self._record(rule, stretches)
        times, held = self._record(rule, self._from_transactions(rule))
        return Record(self._real_times(rule, times), held)

    def quickly(self, rule: Ints) -> Record:
        """Good enough for ranking. A number seldom changes bin between two snapshots, and is slow to read."""
        has_number = any(meanings.is_numeric(self.series.items[item]) for item in rule)
        stretches = None if has_number else self._from_history(rule)
        return self._record(rule, stretches or self._from_transactions(rule))

    def is_on_record(self, rule: Ints) -> bool:
        """Whether the history has all of its sensors, for all of the series."""
        return self._is_covered and all(
            name in self._history.sensors for name in self.series.sensor_names(rule)
        )

    @cached_property
    def _taking_part(self) -> Bools:
        return bits.unpack(self.series.rows, len(self.series.times))

    @cached_property
    def _ticks(self) -> Floats:
        return self.series.times[self._taking_part]

    @cached_property
    def _step(self) -> float:
        return days.usual_step(self.series.times)

    @cached_property
    def _is_covered(self) -> bool:
        if self.series.senders or not self._history.sensors or not self._ticks.all():
            return False
        return bool(self._history.start <= self._ticks[0] + self._step)

    def _read(self, sensor: str) -> States:
        return self._history.states(
            sensor, self._ticks[0] - self._step, np.nextafter(self._ticks[-1], np.inf)
        )

    def _changes(self, at: int) -> tuple[States, Bools]:
        """An item's sensor in the history, and which of its rows have the item's label."""
        item = self.series.items[at]
        states = self._states(meanings.sensor_of(item))
        codes = [
            code
            for code, each in enumerate(states.items)
            if meanings.label_of(each) == meanings.label_of(item)
        ]
        return states, np.isin(states.codes, codes)

    def _record(self, rule: Ints, stretches: _Stretches) -> Record:
        within = np.flatnonzero(stretches.body)
        begins = np.ones(len(within), np.bool_)
        if all(map(self._lasts, rule[1:])):
            begins[1:] = np.diff(within) > 1
        starts, lengths = np.flatnonzero(begins), stretches.lengths[within]
        known, hits = (
            np.add.reduceat(lengths * flags[within], starts) for flags in (stretches.known, stretches.head)
        )
        times, held = stretches.times[within[starts]][known > 0], (2 * hits >= known)[known > 0]
        order = np.argsort(times, kind="stable")  # messages are grouped by device
        return Record(times[order], held[order])

    def _lasts(self, item: int) -> bool:
        """Whether having it twice running is one occasion, unlike two events or two baskets."""
        series = self.series
        if series.items[item].kind == "plain":
            count = series.counts[item]
            return bool(_LASTING * series.runs[item] < count * (1 - count / len(series)))
        return not meanings.is_moment(series.items[item])

    def _from_transactions(self, rule: Ints) -> _Stretches:
        series = self.series
        rows = series.holding(rule[None, 1:])[0], series.bitmaps[rule[0]], series.known(rule[None])[0]
        body, head, known = (bits.unpack(each, len(series.times)) for each in rows)
        return _Stretches(series.times, np.broadcast_to(1.0, len(series.times)), body, head, known)

    def _from_history(self, rule: Ints) -> _Stretches | None:
        """Cut at each transaction and each change between them. None unless all are states on record."""
        series, ticks = self.series, self._ticks
        sensed = rule[~series.is_clock[rule]].tolist()
        if not self.is_on_record(rule) or any(series.items[at].kind != "state" for at in sensed):
            return None
        changes = {at: self._changes(at) for at in sensed}
        if not all(matching.any() for _, matching in changes.values()):
            return None  # its bins have changed since
        times = np.unique(
            np.concatenate([ticks, *(each.times.clip(ticks[0]) for each, _ in changes.values())])
        )

        def holds_and_known(at: int) -> tuple[Bools, Bools]:
            if at not in changes:  # the clock
                flags = bits.unpack(series.bitmaps[at], len(series.times))[self._taking_part]
                return flags[np.searchsorted(ticks, times, "right") - 1], np.ones(len(times), np.bool_)
            states, matching = changes[at]
            spans = np.diff(np.searchsorted(times, states.times), prepend=0, append=len(times))
            return np.append(False, matching).repeat(spans), np.append(UNKNOWN, states.codes).repeat(
                spans
            ) >= 0

        (head, known), *conditions = map(holds_and_known, rule.tolist())
        body = np.all([holds for holds, _ in conditions], axis=0)
        lengths = np.diff(times, append=times[-1] + self._step).clip(max=self._step or 1)
        return _Stretches(times, lengths, body, head, known)

    def _real_times(self, rule: Ints, ticks: Floats) -> Floats:
        """When the conditions came about, which was up to a tick before the snapshot that shows it."""
        if not self.is_on_record(rule):
            return ticks
        latest = np.full(len(ticks), -np.inf)
        for at in rule[1:][~self.series.is_clock[rule[1:]]].tolist():
            states, matching = self._changes(at)
            entries = states.times[matching]
            latest = np.maximum(latest, np.append(-np.inf, entries)[np.searchsorted(entries, ticks, "right")])
        return np.where(ticks - latest <= self._step, latest, ticks)
