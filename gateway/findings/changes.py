"""What differs between the baseline and the current span, with one finding for each cause."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import comb, log
from typing import Literal, NamedTuple

import numpy as np

from gateway.core.arrays import Floats, Ints, Words
from gateway.findings import bits
from gateway.findings.availability import Absence, absences
from gateway.findings.candidates import MIN_COUNT, Wanted, candidates
from gateway.findings.dependence import significant
from gateway.findings.evidence import ENOUGH
from gateway.findings.periods import Periods
from gateway.findings.ranking import appeal, is_telling
from gateway.findings.restatements import subjects
from gateway.findings.series import Series
from gateway.findings.shifts import ShiftTest, differs, memories
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint

# A rule held if its confidence was at least this, and has broken if it lost this share of its lead on chance.
HELD = 0.7
LOST = 0.25

# Every item of a changed itemset must have changed, given the others, at least at this level.
INVOLVED = -log(0.01)

_ORDER = {"broken": 0, "silent": 1, "emerged": 2, "faded": 2, "added": 3}


class Change(NamedTuple):
    kind: Literal["broken", "emerged", "faded", "added", "silent"]
    itemset: Ints  # a broken rule has its head first
    before: float  # supports
    now: float
    evidence: float  # corrected for the number of tests
    sensor: str | None = None


@dataclass
class Comparison:
    """`series` runs from the start of the baseline to the end of the current span."""

    series: Series
    periods: Periods
    constraint: Constraint
    max_size: int
    budget: Budget

    def __post_init__(self) -> None:
        self.baseline, self.current = bits.pack(self.periods.baseline), bits.pack(self.periods.current)
        self._test = ShiftTest(self.periods)
        self._past = self.series.within(self.series.rows & ~self.current).by_device()
        self._memories = memories(self._past)
        self._absences = absences(self.series, int(self.periods.current.argmax()))
        self._subjects = subjects(self.series, np.empty((0, 2), np.int64))
        self._eligible = self.constraint.allowed[self.series.ids] & ~self.series.is_clock
        # A sender that comes or goes would change every share in the stream, so its messages are left out.
        self._steady = self.series.rows.copy()
        for absence in self._absences if self.series.senders else []:
            self._steady &= ~absence.presence

    def changes(self) -> list[Change]:
        """Broken rules, silent sensors, shifts from the strongest down, and added sensors."""
        wanted = Wanted(self._eligible, self._eligible, MIN_COUNT, 0, self.max_size, self.constraint)
        broken, itemsets = self._from_baseline(wanted)
        shifts: list[Change] = []
        if not self.periods.lacks_hours:
            itemsets += candidates(self.series.within(self.current).by_device(), wanted, self.budget)
            shifts = self._minimal_shifts(itemsets, broken)
        sensors = [change for absence in self._absences for change in self._availability(absence)]
        return sorted(broken + shifts + sensors, key=lambda change: _ORDER[change.kind])

    def confidences(self, rule: Ints) -> tuple[float, float]:
        """Before and now, where all the rule's sensors are known."""
        body = self.series.holding(rule[None, 1:]) & self.series.known(rule[None])
        (before,), (now,) = self._shares(self.series.bitmaps[rule[:1]], body)
        return float(before), float(now)

    def _shares(self, outcomes: Words, contexts: Words) -> tuple[Floats, Floats]:
        """The share of each context that has its outcome, before and now. NaN where there is no context."""
        with np.errstate(invalid="ignore"):
            before, now = (
                bits.count(outcomes & contexts & period) / bits.count(contexts & period)
                for period in (self.baseline, self.current)
            )
        return before, now

    def _from_baseline(self, wanted: Wanted) -> tuple[list[Change], list[Ints]]:
        """The broken rules, and the itemsets that went together in the baseline."""
        past = self._past
        itemsets = list(candidates(past, wanted, self.budget))
        held = significant(past, itemsets, replace(wanted, min_confidence=HELD), self.budget)
        held = [finding for finding in held if is_telling(past, finding, self._subjects)]
        found: list[tuple[float, Change]] = []
        for size in {len(finding.rule) for finding in held}:
            findings = [finding for finding in held if len(finding.rule) == size]
            rules = np.array([finding.rule for finding in findings])
            tried = log(len(rules) * 2**size)
            evidence, before, now = self._shift(rules, 0, tried + ENOUGH)
            lost = (before - now) / [finding.shares.confidence - finding.shares.head for finding in findings]
            for at in np.flatnonzero((evidence - tried >= ENOUGH) & (before >= HELD) & (lost >= LOST)):
                weight = appeal(past, findings[at]) * min(lost[at], 1)
                found.append((weight, self._change(rules[at], evidence[at] - tried)._replace(kind="broken")))
        found.sort(key=lambda entry: -entry[0])
        return self._one_for_each_subject([change for _, change in found], set()), itemsets

    def _minimal_shifts(self, itemsets: list[Ints], broken: list[Change]) -> list[Change]:
        singles = np.flatnonzero(self._eligible)[:, None]
        shifts = self._shifts(singles[self.series.passes(self.constraint, singles)], set())
        shifts = self._one_for_each_subject(shifts, set())
        shifted = self._subjects_of(shifts)
        # The items of a broken rule moved for one reason, so only the one that moved most is named again.
        for rule in broken:
            about = self._subjects_of([rule])
            repeats = [change for change in shifts if self._subjects_of([change]) <= about][1:]
            shifts = [change for change in shifts if not any(change is repeat for repeat in repeats)]
        taken = self._subjects_of(broken)
        for size in sorted({part.shape[1] for part in itemsets}):
            alike = np.vstack([part for part in itemsets if part.shape[1] == size])
            shifts += self._one_for_each_subject(
                self._shifts(np.unique(np.sort(alike), axis=0), shifted), taken
            )
        return sorted(shifts, key=lambda change: -change.evidence)

    def _shifts(self, itemsets: Ints, shifted: set[int]) -> list[Change]:
        """The itemsets in which every item's share has changed, given the rest: no subset explains them."""
        size = itemsets.shape[1]
        tried = log(max(comb(int(self._eligible.sum()), size), 1) * size * 2 ** (size + 1))
        needed = tried + ENOUGH
        # Where one item has shifted by itself, a chance partner must not pass as a second finding.
        least = np.where(np.isin(self._subjects[itemsets], list(shifted)).any(axis=1), needed, INVOLVED)
        live, strongest = np.arange(len(itemsets)), np.zeros(len(itemsets))
        for column in range(size):
            evidence = self._shift(itemsets[live], column, INVOLVED)[0]
            strongest[live] = np.maximum(strongest[live], evidence)
            live = live[evidence >= least[live]]
        changes = [
            self._change(itemsets[at], strongest[at] - tried) for at in live[strongest[live] >= needed]
        ]
        changes = [change for change in changes if differs(np.array(change.before), np.array(change.now))]
        return sorted(changes, key=self._weight, reverse=True)

    def _shift(self, itemsets: Ints, column: int, needed: float) -> Floats:
        """The evidence that one item's share, given the others, has changed; and that share then and now."""
        result = np.zeros((3, len(itemsets)))
        for batch in bits.batches(len(itemsets), self._test.width, self.budget):
            items, others = itemsets[batch, column], np.delete(itemsets[batch], column, axis=1)
            outcomes = self.series.bitmaps[items]
            contexts = self.series.holding(others) & self.series.known(itemsets[batch]) & self._steady
            result[1:, batch] = before, now = self._shares(outcomes, contexts)
            moved = differs(before, now)
            memories = self._memories[items[moved]]
            result[0, batch][moved] = self._test.evidence(outcomes[moved], contexts[moved], memories, needed)
        return result

    def _availability(self, absence: Absence) -> Iterator[Change]:
        """Its items are each sensor's commonest, of those that the query allows."""
        items = []
        for labels in map(np.array, absence.sensors):
            passing = labels[self.series.passes(self.constraint, labels[:, None])]
            items += [passing[self.series.counts[passing].argmax()]] if len(passing) else []
        if items:
            presence, rows = absence.presence[None], self.series.rows[None]
            (before,), (now,) = self._shares(presence, rows)
            evidence = self._test.evidence(presence, rows, np.ones(1))[0]
            yield Change(absence.kind, np.array(items), before, now, evidence, absence.name)

    def _change(self, itemset: Ints, evidence: float) -> Change:
        (before,), (now,) = self._shares(self.series.holding(itemset[None]), self.series.rows[None])
        return Change("emerged" if now > before else "faded", itemset, before, now, evidence)

    def _weight(self, change: Change) -> float:
        """Of `pump=on` fading and `pump=off` emerging, the first says it better."""
        return change.evidence * (1 - float(self.series.dullness[change.itemset].mean()) / 2)

    def _one_for_each_subject(self, changes: list[Change], taken: set[int]) -> list[Change]:
        kept = []
        for change in changes:
            if taken.isdisjoint(about := self._subjects_of([change])):
                taken |= about
                kept.append(change)
        return kept

    def _subjects_of(self, changes: list[Change]) -> set[int]:
        return {int(self._subjects[item]) for change in changes for item in change.itemset}
