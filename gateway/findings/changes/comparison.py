"""Rules that broke and shares that moved between two periods, with one finding for each cause."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from math import comb, log

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints, Words
from gateway.core.readings import SensorInfo
from gateway.findings import weights
from gateway.findings.changes.availability import Absence, absences
from gateway.findings.changes.difference import Difference
from gateway.findings.changes.onsets import onset
from gateway.findings.changes.periods import Periods
from gateway.findings.changes.shifts import Shift, ShiftTest, differs, memories
from gateway.findings.rules.candidates import Wanted, candidates
from gateway.findings.rules.dependence import Link, significant
from gateway.findings.rules.rhythm import beyond_rhythm
from gateway.findings.rules.scores import appeal, dullness
from gateway.findings.stats import bits
from gateway.findings.stats.duplicates import subjects
from gateway.findings.stats.evidence import ENOUGH
from gateway.findings.stats.series import Series
from gateway.mining.budget import Budget

# A rule held if its confidence was at least this, and has broken if it lost this share of its lead on chance.
HELD = 0.7
LOST = 0.25

# Every item of a changed itemset must have changed, given the others, at least at this level.
INVOLVED = -log(0.01)


class Comparison:
    """`series` has the baseline's transactions, then the current ones."""

    def __init__(
        self,
        series: Series,
        periods: Periods,
        sensors: Mapping[str, SensorInfo],
        wanted: Wanted,
        budget: Budget,
    ) -> None:
        self._series, self._periods, self._wanted, self._budget = series, periods, wanted, budget
        self._baseline, self._current = bits.pack(periods.baseline), bits.pack(periods.current)
        self._test = ShiftTest(periods)
        self._memories = np.ones(len(series.items))
        self._absences = absences(series, periods.first_current)
        self._subjects = subjects(series, np.empty((0, 2), np.int64), sensors)
        # A sender that comes or goes would change every share in the stream, so its messages are left out.
        self._steady = series.rows.copy()
        for absence in self._absences if series.senders else []:
            self._steady &= ~absence.presence

    def changes(self, levels: list[Difference]) -> list[Difference]:
        """Broken rules, shifts from the strongest down, and absences. `levels` have been told already."""
        broken, itemsets = self._from_baseline()
        shifts: list[Difference] = []
        if not self._periods.lacks_hours:
            itemsets += candidates(self._series.within(self._current).by_device(), self._wanted, self._budget)
            shifts = self._minimal_shifts(itemsets, broken, levels)
        sensors = [change for absence in self._absences for change in self._availability(absence)]
        return broken + shifts + sensors

    def confidences(self, rule: Ints) -> tuple[float, float]:
        """Before and now, where all the rule's sensors are known."""
        return self._shares_of_one(self._series.bitmaps[rule[:1]], self._context(rule[None], 0))

    def _context(self, itemsets: Ints, column: int) -> Words:
        """Where the other items hold, and that one is known."""
        others = self._series.holding(np.delete(itemsets, column, axis=1))
        return others & self._series.known(itemsets) & self._steady

    def _shares(self, outcomes: Words, contexts: Words) -> tuple[Floats, Floats]:
        """The share of each context that has its outcome, before and now. NaN where there is no context."""
        with np.errstate(invalid="ignore"):
            before, now = (
                bits.count(outcomes & contexts & period) / bits.count(contexts & period)
                for period in (self._baseline, self._current)
            )
        return before, now

    def _shares_of_one(self, outcome: Words, context: Words) -> tuple[float, float]:
        (before,), (now,) = self._shares(outcome, context)
        return float(before), float(now)

    def _from_baseline(self) -> tuple[list[Difference], list[Ints]]:
        """The broken rules, and the itemsets that went together in the baseline."""
        past = self._series.within(self._series.rows & ~self._current).by_device()
        self._memories = memories(past)
        itemsets = list(candidates(past, self._wanted, self._budget))
        held = significant(past, itemsets, replace(self._wanted, min_confidence=HELD), self._budget)
        held = [link for link in held if len(set(self._subjects[link.rule].tolist())) == len(link.rule)]
        found = [
            entry
            for size in {len(link.rule) for link in held}
            for entry in self._weakened(past, [link for link in held if len(link.rule) == size])
        ]
        found.sort(key=lambda entry: -entry[0])
        real = beyond_rhythm(past, [change.itemset for _, change in found], self._budget)
        broken = self._one_for_each_subject((found[at][1] for at in np.flatnonzero(real)), set())
        return [self._dated(change) for change in broken], itemsets

    def _weakened(self, past: Series, links: list[Link]) -> Iterator[tuple[float, Difference]]:
        """Of rules of one size, those that broke, each with how much that matters."""
        rules = np.array([link.rule for link in links])
        tried = log(len(rules) * 2 ** rules.shape[1])
        evidence, before, now = self._shift(rules, 0, tried + ENOUGH)
        lost = (before - now) / [link.shares.confidence - link.shares.head for link in links]
        for at in np.flatnonzero((evidence - tried >= ENOUGH) & (before >= HELD) & (lost >= LOST)):
            change = self._change(rules[at], evidence[at] - tried)._replace(kind="broken")
            yield appeal(past, links[at]) * min(lost[at], 1), change

    def _minimal_shifts(
        self, itemsets: list[Ints], broken: list[Difference], levels: list[Difference]
    ) -> list[Difference]:
        singles = np.flatnonzero(self._wanted.heads)[:, None]
        shifted = self._subjects_of(levels)
        shifts = self._one_for_each_subject(self._shifts(singles[self._passes(singles)], set()), shifted)
        # The items of a broken rule moved for one reason, so only the one that moved most is named again.
        for rule in broken:
            about = self._subjects_of([rule])
            repeats = [change for change in shifts if self._subjects_of([change]) <= about][1:]
            shifts = [change for change in shifts if not any(change is repeat for repeat in repeats)]
        taken = self._subjects_of(broken + levels)
        for size in sorted({part.shape[1] for part in itemsets}):
            alike = np.unique(
                np.sort(np.vstack([part for part in itemsets if part.shape[1] == size])), axis=0
            )
            shifts += self._one_for_each_subject(self._shifts(alike, shifted), taken)
        return [self._dated(change) for change in sorted(shifts, key=lambda change: -change.evidence)]

    def _shifts(self, itemsets: Ints, shifted: set[int]) -> list[Difference]:
        """The itemsets in which every item's share has changed, given the rest: no subset explains them."""
        size = itemsets.shape[1]
        tried = log(max(comb(int(self._wanted.heads.sum()), size), 1) * size * 2 ** (size + 1))
        needed = tried + ENOUGH
        # Where one item has shifted by itself, a chance partner must not pass as a second finding.
        least = np.where(np.isin(self._subjects[itemsets], list(shifted)).any(axis=1), needed, INVOLVED)
        live, strongest = np.arange(len(itemsets)), np.zeros(len(itemsets))
        for column in range(size):
            evidence = self._shift(itemsets[live], column, INVOLVED).evidence
            strongest[live] = np.maximum(strongest[live], evidence)
            live = live[evidence >= least[live]]
        found = (self._change(itemsets[at], strongest[at] - tried) for at in live[strongest[live] >= needed])
        changes = [change for change in found if differs(np.array(change.before), np.array(change.now))]
        return sorted(changes, key=self._weight, reverse=True)

    def _shift(self, itemsets: Ints, column: int, needed: float) -> Shift:
        """Whether one item's share, given the others, has changed."""
        shift = Shift(*np.zeros((len(Shift._fields), len(itemsets))))
        for batch in bits.batches(len(itemsets), self._test.width, self._budget):
            items = itemsets[batch, column]
            outcomes, contexts = self._series.bitmaps[items], self._context(itemsets[batch], column)
            shift.before[batch], shift.now[batch] = self._shares(outcomes, contexts)
            moved = differs(shift.before[batch], shift.now[batch])
            memory = self._memories[items[moved]]
            shift.evidence[batch][moved] = self._test.evidence(
                outcomes[moved], contexts[moved], memory, needed
            )
        return shift

    def _availability(self, absence: Absence) -> Iterator[Difference]:
        """Its items are each sensor's commonest, of those that the query allows."""
        items = []
        for labels in map(np.array, absence.sensors):
            passing = labels[self._passes(labels[:, None])]
            items += [passing[self._series.counts[passing].argmax()]] if len(passing) else []
        if not items or absence.kind == "gone":
            return
        evidence = self._test.evidence(absence.presence[None], self._series.rows[None], np.ones(1))[0]
        seen = np.flatnonzero(bits.unpack(absence.presence, len(self._series)))
        share = len(seen) / int(seen[-1] - seen[0] + 1)
        before, now, start = (0.0, share, seen[0]) if absence.kind == "added" else (share, 0.0, seen[-1] + 1)
        start = max(int(start), self._periods.first_current)
        yield Difference(absence.kind, np.array(items), before, now, evidence, start, absence.name)

    def _passes(self, itemsets: Ints) -> Bools:
        constraint = self._wanted.constraint
        return self._series.passes(constraint, itemsets) if constraint else np.ones(len(itemsets), np.bool_)

    def _change(self, itemset: Ints, evidence: float) -> Difference:
        known = self._series.known(itemset[None]) & self._steady
        before, now = self._shares_of_one(self._series.holding(itemset[None]), known)
        return Difference("emerged" if now > before else "faded", itemset, before, now, evidence)

    def _dated(self, change: Difference) -> Difference:
        itemset = change.itemset[None]
        outcome = self._series.holding(itemset)
        context = self._context(itemset, 0) if change.kind == "broken" else self._series.known(itemset)
        start = onset(outcome[0], context[0] & self._steady, self._periods, rising=change.kind == "emerged")
        return change._replace(onset=start)

    def _weight(self, change: Difference) -> float:
        return change.evidence * (1 - weights.DULL_CHANGE * dullness(self._series, change.itemset))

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
