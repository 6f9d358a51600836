"""What differs between a period and its baseline: numbers, rules, shares, and which sensors are heard."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import comb, log
from typing import NamedTuple

import numpy as np

from gateway.api.findings import ChangeKind
from gateway.core.arrays import Bools, Floats, Ints, Words
from gateway.core.calendar import HOUR
from gateway.findings.compare.conditions import Column, Comparison, Condition, stuck_column
from gateway.findings.compare.courses import (
    Course,
    course_of,
    far_outside,
    median_of,
    stretch_of,
    stuck_course,
)
from gateway.findings.compare.periods import Periods
from gateway.findings.compare.significance import MeanTest
from gateway.findings.rules.candidates import Wanted, candidates
from gateway.findings.rules.dependence import significant
from gateway.findings.rules.rhythm import beyond_rhythm
from gateway.findings.rules.scores import interest
from gateway.findings.stats import bits, meanings
from gateway.findings.stats.days import HOURS_A_DAY
from gateway.findings.stats.duplicates import subjects
from gateway.findings.stats.evidence import ENOUGH
from gateway.findings.stats.series import STATE_RUN, Series, numbers_at
from gateway.history import History
from gateway.mining.budget import Budget

# Promises in the manual.
MIN_TRANSACTIONS = 10  # on either side, fewer can show only a level
HELD = 0.7  # the confidence of a rule that can break
LOST = 0.25  # it has broken if it lost this share of its lead on chance
POINTS, RELATIVE = 0.05, 0.5  # shares must differ by five points, or by half as much again
MIN_SPELLS = 3  # and by this many of the item's usual spells
LONGER, MIN_STEPS = 3, 20  # an absence is this many times a sensor's longest gap, and this many usual ones
LONG_STUCK = 12 * HOUR  # a number that is stuck for this long is reported though it has been before
# A statistical level: every item of a changed itemset must have changed, given the others.
INVOLVED = -log(0.01)


class Difference(NamedTuple):
    """One way in which the current period differs from the baseline."""

    kind: ChangeKind
    itemset: Ints  # a broken rule has its head first
    before: float  # supports, among the transactions in which its sensors are known
    now: float
    evidence: float  # corrected for the number of tests
    onset: int = 0  # the transaction from which it seems to hold
    end: int | None = None  # and that at which it was over
    name: str | None = None  # of the sensor or device that came or went
    course: Course | None = None


class Changes:
    """`series` has the baseline's transactions, then the current ones."""

    def __init__(self, series: Series, periods: Periods, history: History, wanted: Wanted, budget: Budget):
        self._series, self._periods, self._history = series, periods, history
        self._wanted, self._budget = wanted, budget
        self._first = int(periods.during.argmax())
        hours = periods.strata % HOURS_A_DAY
        self._baseline = bits.pack(periods.otherwise & np.isin(hours, hours[periods.during]))
        self._current = bits.pack(periods.during)
        self._comparison = Comparison(periods, 2 * len(series.labels), history)
        self._test = MeanTest(periods)
        self._subjects = subjects(series, np.empty((0, 2), np.int64), history.sensors)
        self._past = series.within(bits.pack(periods.otherwise)).by_device()
        self._has_enough = min(self._first, len(series) - self._first) >= MIN_TRANSACTIONS
        self._is_bin = np.array([meanings.is_numeric(item) for item in series.items])
        # Numbers drift from bin to bin, which a short baseline does not show.
        self._drifts = self._is_bin & (periods.is_scant and bool(history.sensors))
        self._steady = series.rows.copy()

    def found(self) -> list[Difference]:
        """Within each kind, the strongest come first."""
        numbers = sorted(self._numbers(), key=_rank_of_number)
        numbers = self._one_for_each_subject(numbers, set())
        if not self._has_enough:
            return numbers
        absences = list(self._absences())
        itemsets = list(candidates(self._past, self._wanted, self._budget))
        broken, shifts = self._broken(itemsets), []
        if not self._periods.lacks_hours:
            itemsets += candidates(self._series.within(self._current).by_device(), self._wanted, self._budget)
            shifts = self._shifts(itemsets, broken, numbers)
        return [*numbers, *map(self._dated, broken + shifts), *absences]

    def confidences(self, rule: Ints) -> tuple[float, float]:
        """Before and now, where all the rule's sensors are known."""
        (before,), (now,) = self._shares(self._series.bitmaps[rule[:1]], self._context(rule[None], 0))
        return float(before), float(now)

    def _numbers(self) -> Iterator[Difference]:
        """Each goes by the bin that it is most often in while it differs."""
        series, periods = self._series, self._periods
        for labels in series.labels.values():
            bins = np.array(labels, np.int64)[self._is_bin[labels]]
            if self._budget.stopped or not len(bins := bins[self._passes(bins[:, None])]):
                continue
            column = self._column(bins[0])
            level, moved = far_outside(column, periods), self._moved(column)
            condition = replace(level, evidence=moved.evidence) if level and moved else level or moved
            condition = condition or self._comparison.stoppage(column)
            course = condition and course_of(condition, periods)
            if not course and (condition := self._stuck(column)):
                course = stuck_course(condition, column, periods)
            if condition and course:
                differing = bits.pack(condition.holds & periods.during)
                commonest = bits.count(series.bitmaps[bins] & differing).argmax()
                change = self._change(bins[[commonest]], condition.evidence)
                kind = "level" if level else change.kind
                yield change._replace(kind=kind, onset=course.start, end=course.end, course=course)

    def _stuck(self, number: Column) -> Condition | None:
        column, periods = stuck_column(number), self._periods
        if not column or not (stuck := next(iter(self._comparison.candidates(column)), None)):
            return None
        seconds = (stuck.holds & periods.during).sum() * periods.step
        return self._moved(column) or (stuck if seconds >= LONG_STUCK else None)

    def _moved(self, column: Column) -> Condition | None:
        comparison = self._comparison
        if not self._has_enough or self._periods.lacks_hours:
            return None
        found = comparison.first_confirmed(comparison.candidates(column))
        # Any drift leaves the range of a short baseline that lies wholly on one side of the period.
        return found if found or self._periods.is_scant else comparison.excursion(column)

    def _broken(self, itemsets: list[Ints]) -> list[Difference]:
        links = significant(self._past, itemsets, replace(self._wanted, min_confidence=HELD), self._budget)
        links = [link for link in links if not self._drifts[link.rule].all()]
        found = []
        for size in {len(link.rule) for link in links}:
            held = [link for link in links if len(link.rule) == size == len(set(self._subjects[link.rule]))]
            rules = np.array([link.rule for link in held], np.int64).reshape(-1, size)
            tried = log(max(len(rules), 1) * 2**size)
            evidence, before, now = self._tested(rules, 0, tried + ENOUGH)
            lost = (before - now) / [link.shares.confidence - link.shares.head for link in held]
            for at in np.flatnonzero((evidence - tried >= ENOUGH) & (before >= HELD) & (lost >= LOST)):
                change = self._change(rules[at], evidence[at] - tried)._replace(kind="broken")
                found.append((interest(self._past, held[at]) * min(lost[at], 1), change))
        found.sort(key=lambda entry: -entry[0])
        real = beyond_rhythm(self._past, [change.itemset for _, change in found], self._budget)
        return self._one_for_each_subject((found[at][1] for at in np.flatnonzero(real)), set())

    def _shifts(
        self, itemsets: list[Ints], broken: list[Difference], numbers: list[Difference]
    ) -> list[Difference]:
        singles, shifted = np.flatnonzero(self._wanted.heads)[:, None], self._subjects_of(numbers)
        singles = singles[self._passes(singles) & ~self._drifts[singles[:, 0]]]
        shifts = self._one_for_each_subject(self._shifted(singles, set()), shifted)
        # The items of a broken rule moved for one reason, so only the one that moved most is named again.
        for about in [self._subjects_of([rule]) for rule in broken]:
            repeats = [id(change) for change in shifts if self._subjects_of([change]) <= about][1:]
            shifts = [change for change in shifts if id(change) not in repeats]
        taken = self._subjects_of(broken + numbers)
        for size in sorted({part.shape[1] for part in itemsets}):
            of_size = np.vstack([part for part in itemsets if part.shape[1] == size])
            distinct = np.unique(np.sort(of_size), axis=0)
            with_a_state = distinct[
                ~self._is_bin[distinct].all(axis=1)
            ]  # bins alone only say that numbers moved
            shifts += self._one_for_each_subject(self._shifted(with_a_state, shifted), taken)
        return sorted(shifts, key=lambda change: -change.evidence)

    def _shifted(self, itemsets: Ints, shifted: set[int]) -> list[Difference]:
        """The itemsets in which every item's share has changed, given the rest: no subset explains them."""
        size = itemsets.shape[1]
        tried = log(max(comb(int(self._wanted.heads.sum()), size), 1) * size * 2 ** (size + 1))
        # Where one item has shifted by itself, a chance partner must not pass as a second finding.
        least = np.where(
            np.isin(self._subjects[itemsets], list(shifted)).any(axis=1), tried + ENOUGH, INVOLVED
        )
        live, strongest = np.arange(len(itemsets)), np.zeros(len(itemsets))
        for column in range(size):
            evidence = self._tested(itemsets[live], column, INVOLVED)[0]
            strongest[live] = np.maximum(strongest[live], evidence)
            live = live[evidence >= least[live]]
        found = [
            self._change(itemsets[at], strongest[at] - tried)
            for at in live[strongest[live] >= tried + ENOUGH]
        ]
        found = [change for change in found if _differs(np.array(change.before), np.array(change.now))]
        # That something is on says more than that it is off, though the evidence is the same.
        return sorted(found, key=lambda change: (self._resting(change), -change.evidence))

    def _tested(self, itemsets: Ints, column: int, needed: float) -> Floats:
        """The evidence that one item's share has changed, given the others, and that share before and now."""
        evidence, before, now = result = np.zeros((3, len(itemsets)))
        past, test = self._past, self._test
        spells = np.minimum(past.counts, past.known_counts - past.counts) / np.maximum(past.runs, 1)
        for batch in bits.batches(len(itemsets), test.width, self._budget):
            items = itemsets[batch, column]
            outcomes, contexts = self._series.bitmaps[items], self._context(itemsets[batch], column)
            before[batch], now[batch] = shares = self._shares(outcomes, contexts)
            rows_moved = np.abs(shares[1] - shares[0]) * bits.count(contexts & self._current)
            moved = _differs(*shares) & (rows_moved >= MIN_SPELLS * spells[items])
            evidence[batch][moved] = test.of_shares(outcomes[moved], contexts[moved], needed).evidence
        return result

    def _absences(self) -> Iterator[Difference]:
        """Sensors, or senders of messages, that were added or fell silent. A whole device is named once."""
        by_device: dict[str, list[Difference | None]] = defaultdict(list)
        for name, labels, presence in _reporters(self._series, self._first):
            device = name if self._series.senders else meanings.device_of(self._series.items[labels[0]])
            by_device[device].append(self._absence(name, np.array(labels), presence))
        for device, sensors in by_device.items():
            absent = [absence for absence in sensors if absence]
            if len(absent) == len(sensors) > 1 and len({absence.kind for absence in absent}) == 1:
                absent = [
                    absent[0]._replace(name=device, itemset=np.hstack([each.itemset for each in absent]))
                ]
            yield from absent

    def _absence(self, name: str, labels: Ints, presence: Words) -> Difference | None:
        series, seen = self._series, np.flatnonzero(bits.unpack(presence, len(self._series)))
        steps = np.diff(seen) if len(seen) > 1 else np.array([len(series)])
        unusual = max(LONGER * steps.max(), MIN_STEPS * steps.mean())
        stopped = len(seen) and seen[0] < self._first and len(series) - seen[-1] > unusual
        if not (stopped or (len(seen) and seen[0] >= max(self._first, unusual))):
            return None
        if series.senders:  # one that comes or goes would change every share, so its messages are left out
            self._steady &= ~presence
        # A snapshot has every sensor, but a sender is only missed when its next message is overdue.
        is_old = stopped and seen[-1] + (steps.max() if series.senders else 1) < self._first
        if is_old or not len(labels := labels[self._passes(labels[:, None])]):
            return None
        item, share = labels[[series.counts[labels].argmax()]], len(seen) / int(seen[-1] - seen[0] + 1)
        evidence = float(self._test.of_shares(presence[None], series.rows[None], 0).evidence[0])
        if stopped:
            return Difference("silent", item, share, 0.0, evidence, max(seen[-1] + 1, self._first), name=name)
        return Difference("added", item, 0.0, share, evidence, seen[0], name=name)

    def _context(self, itemsets: Ints, column: int) -> Words:
        """Where the other items hold, and that one is known."""
        others = self._series.holding(np.delete(itemsets, column, axis=1))
        return others & self._series.known(itemsets) & self._steady

    def _shares(self, outcomes: Words, contexts: Words) -> list[Floats]:
        """The share of each context that has its outcome, before and now."""
        parts = (contexts & self._baseline, contexts & self._current)
        return [bits.count(outcomes & part) / np.maximum(bits.count(part), 1) for part in parts]

    def _change(self, itemset: Ints, evidence: float) -> Difference:
        known = self._series.known(itemset[None]) & self._steady
        (before,), (now,) = self._shares(self._series.holding(itemset[None]), known)
        return Difference("emerged" if now > before else "faded", itemset, before, now, evidence)

    def _dated(self, change: Difference) -> Difference:
        itemset, length = change.itemset[None], len(self._series)
        context = self._context(itemset, 0) if change.kind == "broken" else self._series.known(itemset)
        holds, known = (bits.unpack(each[0], length) for each in (self._series.holding(itemset), context))
        onset, end = stretch_of(holds == (change.kind == "emerged"), known, self._periods)
        change, item = change._replace(onset=onset, end=end), self._series.items[change.itemset[0]]
        if len(change.itemset) > 1 or not meanings.is_numeric(item):
            return change
        # A bin is told in its number's own units, if the median has entered or left it.
        column, (low, high) = self._column(change.itemset[0]), meanings.edges_of(item)
        before, now = (
            median_of(column.values[rows]) for rows in (self._periods.samples.otherwise, slice(onset, end))
        )
        if np.isnan(before + now) or (low <= before < high) == (low <= now < high):
            return change
        halfway = {"high" if now > before else "low": float(before + now) / 2}
        course = course_of(Condition(column, **halfway), self._periods)
        return change._replace(onset=course.start, end=course.end, course=course) if course else change

    def _column(self, item: int) -> Column:
        name = meanings.sensor_of(self._series.items[item])
        return Column(name, numbers_at(self._history, name, self._series.times))

    def _passes(self, itemsets: Ints) -> Bools:
        constraint = self._wanted.constraint
        return self._series.passes(constraint, itemsets) if constraint else np.ones(len(itemsets), np.bool_)

    def _resting(self, change: Difference) -> int:
        return sum(meanings.is_resting(self._series.items[item]) for item in change.itemset)

    def _one_for_each_subject(self, changes: Iterable[Difference], taken: set[int]) -> list[Difference]:
        """The first change of each subject that is not in `taken`, to which it is then added."""
        kept = []
        for change in changes:
            if taken.isdisjoint(about := self._subjects_of([change])):
                taken |= about
                kept.append(change)
        return kept

    def _subjects_of(self, changes: list[Difference]) -> set[int]:
        return {int(self._subjects[item]) for change in changes for item in change.itemset}


def _rank_of_number(change: Difference) -> tuple[float, float, float]:
    """What a fault acts on first is outside its usual range for longest, and is the first to move."""
    assert change.course
    return -round(change.course.outside, 2), -round(change.course.effect, 1), change.onset


def _differs(before: Floats, now: Floats) -> Bools:
    apart: Bools = (now != before) & (
        np.abs(now - before) >= np.minimum(RELATIVE * np.minimum(before, now), POINTS)
    )
    return apart


def _reporters(series: Series, first_current: int) -> Iterator[tuple[str, list[int], Words]]:
    """Whatever is expected to keep appearing. An event, or a label with no opposite, may simply not occur."""
    for sender in series.senders:
        yield meanings.label_of(series.items[sender]), [sender], series.bitmaps[sender]
    if series.senders:
        return
    shorter_period = min(first_current, len(series) - first_current)
    for sensor, labels in series.labels.items():
        item, presence = series.items[labels[0]], series.presence(sensor)
        lasts_long = bits.count(presence) >= max(STATE_RUN, shorter_period // 2) * bits.runs(presence)
        if series.holds_state(sensor) or (item.kind == "plain" and lasts_long):
            yield meanings.sensor_of(item), labels, presence
