"""What marks some spans of time: conditions that hold in them or come before them, alone or together."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Rows
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.core.items import Batch, Item
from gateway.findings.compare.conditions import (
    MIN_EFFECT,
    MIN_READINGS,
    Column,
    Comparison,
    Condition,
    effect,
    unusual,
)
from gateway.findings.compare.courses import far_outside
from gateway.findings.compare.periods import MANY_SPANS, Periods, runs_of
from gateway.history import History
from gateway.mining.budget import Budget
from gateway.mining.search import Goal, search
from gateway.window import Window

# A statistical level: combining, and looking back from few spans, get this many times less room for error.
LONG_SHOTS = 8
# Promises in the manual.
LOOK_BACKS = (15 * MINUTE, 2 * HOUR)  # how long before a span something may have come and gone
RARE = 0.01  # before a few spans, only what is this rare on other days can stand out
MOST_SPANS = 0.6  # the share of the spans that a lead is taken from, or that a stoppage fills
FEWEST_SPANS = 0.2  # a mark of several spans is so in this share of them, and in two at least
# Chosen by reading answers on real data.
MIN_GAIN = 0.3  # of effect, by which a combination or a look back must improve on the simpler mark
CONTEXT_DAYS = 6  # on which the rest of a combination has held, or on half of the days if there are few
UNCOMMON = 0.1  # what is not significant is worth a mention if it is so for less of the other times
ROOM = 3  # a look back covers at most one part in so many of the time between two spans
MIN_SUPPORT = 0.15  # the share of the spans' time in which a combination holds
# Resource limits.
MOST_COMBINED, MOST_TESTED = 24, 40  # conditions that are mined, and combinations that are tested


class Mark(NamedTuple):
    """Conditions that tell the spans from the other times. Lengths of time are in seconds."""

    conditions: list[Condition]
    during: float
    otherwise: float
    at_like_hours: float  # of the other times
    spans: int  # in how many it holds at some time
    lead: float | None
    look_back: float | None = None  # the shares are of this long before the spans
    outside: float = 0.0  # the share of a single span in which its number is outside the usual range
    delay: float = 0.0  # and how long after that span's start it left the range; negative if before
    is_tested: bool = True  # if not, its shares may be chance, and only `outside` ranks it
    is_new: bool = False  # the other times are only those before the span

    @property
    def sensors(self) -> list[str]:
        return [condition.column.sensor for condition in self.conditions]

    @property
    def strength(self) -> float:
        apart = effect(self.during, self.at_like_hours) if self.is_tested else 0
        size = max(apart, effect(self.outside, 0))
        complexity = len(self.conditions) - 1 + bool(self.look_back)
        return float(size) - MIN_GAIN * complexity


class MarkSearch:
    """For one pair of periods. Of so many `sensors`, those that are `proven` to be wrong need no evidence."""

    def __init__(self, periods: Periods, sensors: int, history: History, proven: Collection[str]) -> None:
        tests = 2 * sensors  # each may be higher or lower
        self._periods, self._proven = periods, proven
        self._singles = Comparison(periods, tests, history)
        self._combined = Comparison(periods, tests * max(sensors, LONG_SHOTS))
        self._with_earlier = _with_earlier_times(periods, tests)
        self._look_backs = _look_backs(periods, tests)
        self._promising: list[Condition] = []  # significant or not, the largest effect first

    def marks(self, columns: Iterable[Column], max_size: int, budget: Budget) -> list[Mark]:
        """The best mark of each sensor, and combinations, the strongest first."""
        best: dict[str, Mark] = {}
        for column in columns:
            candidates = self._singles.candidates(column)
            self._promising += candidates[:1] or self._as_part(column)
            self._promising = sorted(self._promising, key=lambda part: -part.effect)[:MOST_COMBINED]
            earlier = [mark for look_back in self._look_backs for mark in look_back.marks(column)]
            for mark in filter(None, [self._within_spans(column, candidates), *earlier]):
                if column.sensor not in best or mark.strength > best[column.sensor].strength:
                    best[column.sensor] = mark
        found = [*best.values(), *_combinations(self._promising, self._combined, max_size, budget)]
        spans = len(self._periods.spans)
        recurring = [mark for mark in found if mark.spans >= min(spans, max(2, FEWEST_SPANS * spans))]
        return sorted(recurring, key=lambda mark: (-round(mark.strength, 1), mark.delay, -mark.strength))

    def nearest(self) -> Mark | None:
        """After a search that found nothing: the largest difference that is rare otherwise."""
        untested = (_mark([part], self._periods) for part in self._promising if part.effect)
        return next((mark for mark in untested if mark.at_like_hours < UNCOMMON), None)

    def _as_part(self, column: Column) -> list[Condition]:
        """A state that tells nothing alone may do so with another, as a pump that is off at a low tank."""
        is_common = column.state and MIN_SUPPORT < (column.values[self._periods.during] > 0).mean() < 1
        return [Condition(column, high=0)] if is_common else []

    def _within_spans(self, column: Column, candidates: list[Condition]) -> Mark | None:
        comparison, periods = self._singles, self._periods
        condition = comparison.first_confirmed(candidates) or comparison.excursion(column)
        if not condition and (stoppage := comparison.stoppage(column, MOST_SPANS)):
            return _mark([replace(stoppage, column=column)], periods)
        if condition:
            mark = _mark([condition], periods)
        elif onset := self._onset(column):
            return onset
        elif candidates and column.sensor in self._proven:
            mark = _mark(candidates[:1], periods)._replace(is_tested=False)
        else:
            return None
        if not mark.is_tested and mark.at_like_hours > mark.during / 2:
            return None
        return mark if column.state or len(periods.spans) > 1 else _with_time_outside(mark, column, periods)

    def _onset(self, column: Column) -> Mark | None:
        """A fault that outlasts its span makes itself look usual, but not to the times before it."""
        earlier = self._with_earlier
        if earlier and far_outside(column, earlier.periods) and (found := earlier.excursion(column)):
            return _mark([found], earlier.periods)._replace(is_new=True)
        return None


def _with_earlier_times(periods: Periods, tests: int) -> Comparison | None:
    """For a single span that has some days before it, and something after it."""
    is_earlier = periods.otherwise & (np.arange(len(periods.times)) < periods.spans[0, 0])
    if len(periods.spans) > 1 or not 0 < is_earlier.sum() < periods.otherwise.sum():
        return None
    earlier = replace(periods, otherwise=is_earlier)
    return None if earlier.is_scant else Comparison(earlier, tests)


def _with_time_outside(mark: Mark, column: Column, periods: Periods) -> Mark:
    """What a fault acts on first is outside its usual range for longest, and is the first to leave it."""
    outside, (start, stop) = unusual(column, periods.otherwise), periods.spans[0]
    run_starts, run_stops = runs_of(outside.holds).T
    lasts = run_stops - run_starts >= min(MIN_READINGS, stop - start)
    left_at = run_starts[lasts & (run_stops > start)].min(initial=stop)
    share = periods.share_of_spans(outside.holds, outside.known)
    return mark._replace(outside=share, delay=float(left_at - start) * periods.step)


def _mark(conditions: list[Condition], periods: Periods) -> Mark:
    holds, known = _all_of(conditions)
    during, otherwise, at_like_hours = (
        float((weights * holds).sum() / ((weights * known).sum() or 1))
        for weights in (periods.during, periods.otherwise, periods.weights)
    )
    held_before_row = np.append(0, np.cumsum(holds))
    spans = int(np.count_nonzero(np.diff(held_before_row[periods.spans])))
    lead = _rows_ahead(holds, periods) * periods.step if at_like_hours < during / 2 else 0
    return Mark(conditions, during, otherwise, at_like_hours, spans, lead or None, delay=-lead)


def _all_of(conditions: list[Condition]) -> tuple[Bools, Bools]:
    """Where they all hold, and where they are all known."""
    holds, known = zip(*((condition.holds, condition.known) for condition in conditions), strict=True)
    return np.logical_and.reduce(holds), np.logical_and.reduce(known)


def _rows_ahead(holds: Bools, periods: Periods) -> float:
    """For how many rows it has usually held when a span begins, or 0 if it seldom comes first."""
    starts, runs = periods.spans[:, 0], runs_of(holds)[:, 0]
    under_way = starts[holds[starts]]
    ahead = under_way - runs[runs.searchsorted(under_way, "right") - 1]
    return float(np.median(ahead)) if np.count_nonzero(ahead) >= MOST_SPANS * len(starts) else 0


class _LookBack:
    """Finds what comes within some rows before a span, and so may be over when the span begins."""

    def __init__(self, periods: Periods, rows: int, tests: int) -> None:
        self._rows, self._starts = rows, periods.spans[:, 0]
        # Among many spans, a moment of something before each is enough. Before a few, it must have lasted.
        self._at_any_moment = len(self._starts) >= MANY_SPANS
        # The rows just before the spans are compared with the rest. Reversed, "recent" means "soon".
        rows_before = 1 if self._at_any_moment else rows
        before = _recent(periods.during[::-1], rows_before + 1, np.fmax)[::-1]
        earlier = replace(periods, during=periods.otherwise & before, otherwise=periods.otherwise & ~before)
        self._comparison = Comparison(
            earlier, tests * (len(LOOK_BACKS) if self._at_any_moment else LONG_SHOTS)
        )

    def marks(self, column: Column) -> Iterator[Mark]:
        comparison, periods = self._comparison, self._comparison.periods
        if self._at_any_moment and column.entering:
            column = column.entering  # a door that is often left open may still tell by opening
        for extreme in [np.fmax, np.fmin] if self._at_any_moment and not column.state else [np.fmax]:
            values = _recent(column.values, self._rows if self._at_any_moment else 1, extreme)
            candidates = comparison.candidates(column._replace(values=values))
            found = comparison.first_confirmed([each for each in candidates if self._suits(each, extreme)])
            if not found or not (mark := _mark([found], periods)).spans:
                continue
            if rows_ahead := self._rows_ahead(replace(found, column=column).holds):
                lead = rows_ahead * periods.step
                yield mark._replace(lead=lead, delay=-lead, look_back=self._rows * periods.step)

    def _rows_ahead(self, holds: Bools) -> float:
        """By how many rows it usually begins before a span, or 0 if that is seldom within the look back."""
        run_starts, run_stops = runs_of(holds).T
        first_to_reach = run_stops.searchsorted(self._starts - self._rows, "right")
        ahead = self._starts - np.append(run_starts, len(holds))[first_to_reach]
        if np.count_nonzero(ahead > 0) < min(MOST_SPANS * len(ahead), MANY_SPANS):
            return 0
        usual = float(np.median(ahead[ahead > 0]))
        return usual if usual <= self._rows else 0

    def _suits(self, condition: Condition, extreme: np.ufunc) -> bool:
        if self._at_any_moment:  # a highest value can only show that something was above a threshold
            return math.isinf(condition.low if extreme is np.fmax else condition.high)
        return bool(condition.holds[self._comparison.periods.samples.otherwise].mean() < RARE)


def _look_backs(periods: Periods, tests: int) -> list[_LookBack]:
    """There are none if the times before the spans are unknown, or if a few spans have no other days."""
    starts, stops = periods.spans.T
    has_time_before = periods.otherwise[starts[starts > 0] - 1].any()
    has_comparison = len(starts) >= MANY_SPANS or periods.strata.any()
    if not (periods.step and has_time_before and has_comparison):
        return []
    most_rows = np.median(starts - np.append(0, stops[:-1])) / ROOM
    lengths = {int(min(max(seconds / periods.step, 2), most_rows)) for seconds in LOOK_BACKS}
    return [_LookBack(periods, rows, tests) for rows in sorted(lengths) if rows]


def _recent(values: np.ndarray, rows: int, extreme: np.ufunc) -> np.ndarray:
    """The extreme of each row's value and those just before it, of that many rows in all."""
    values, covered = values.copy(), 1
    while (shift := min(covered, rows - covered)) > 0:
        values[shift:] = extreme(values[shift:], values[:-shift])
        covered += shift
    return values


def _combinations(
    parts: list[Condition], comparison: Comparison, max_size: int, budget: Budget
) -> Iterator[Mark]:
    """Those that say more than any of their parts, and in which each part tells something given the rest."""
    if len(parts) < 2 or max_size < 2:
        return
    asked, others = (np.array([part.holds[rows] for part in parts]) for rows in comparison.periods.samples)
    effects = {
        itemset: float(effect(support, others[list(itemset)].all(axis=0).mean()))
        for itemset, support in _frequent_itemsets(asked, max_size, budget)
    }

    def gain(itemset: tuple[int, ...]) -> float:
        subsets = [itemset[:at] + itemset[at + 1 :] for at in range(len(itemset))]
        simpler = [*subsets, *((part,) for part in itemset)]
        return effects[itemset] - max(effects.get(subset, math.inf) for subset in simpler)

    better = [itemset for itemset in effects if effects[itemset] >= MIN_EFFECT and gain(itemset) >= MIN_GAIN]
    used: set[int] = set()
    for itemset in sorted(better, key=effects.__getitem__)[::-1][:MOST_TESTED]:
        if budget.stopped or not used.isdisjoint(itemset):
            continue
        if confirmed := _each_confirmed([parts[at] for at in itemset], comparison):
            used.update(itemset)
            yield _mark(confirmed, comparison.periods)


def _each_confirmed(parts: list[Condition], comparison: Comparison) -> list[Condition] | None:
    """The parts with their evidence, if each tells the periods apart while the rest hold."""
    periods, confirmed = comparison.periods, []
    for part in parts:
        rest = _all_of([other for other in parts if other is not part])[0]
        found = comparison.confirmed(part, rest & part.known)
        # What a part is usually like, given the rest, is only known if the rest has been so on several days.
        if not found or _days_with(rest, periods) < min(
            CONTEXT_DAYS, _days_with(periods.otherwise, periods) / 2
        ):
            return None
        confirmed.append(found)
    return confirmed


def _days_with(rows: Bools, periods: Periods) -> int:
    return len(np.unique(periods.times[rows & (periods.weights > 0)] // DAY))


def _frequent_itemsets(
    flags: Bools, max_size: int, budget: Budget
) -> Iterator[tuple[tuple[int, ...], float]]:
    """`flags` is by item and row. Each itemset comes with its support."""
    length, items = flags.shape[1], [Item(str(at)) for at in range(len(flags))]
    rows = Rows(np.append(0, np.cumsum(flags.sum(axis=0))), np.nonzero(flags.T)[1].astype(np.int32))
    window = Window(block_size=length, blocks=None)
    window.add(Batch(items, rows, np.zeros(length)))
    with window.snapshot() as snapshot:
        view = snapshot.select()
        found = search(view, Goal(math.ceil(MIN_SUPPORT * length), max_size=max_size), budget)
        itemsets = np.split(found.itemsets.items, found.itemsets.offsets[1:])[:-1]
        for ids, count in zip(itemsets, found.counts, strict=True):
            yield tuple(sorted(int(view.items[id_].name) for id_ in ids)), count / length
