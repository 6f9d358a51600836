"""What marks some spans of time: conditions that hold in them or come before them, alone or together."""

import math
from collections.abc import Iterable, Iterator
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
MOST_SPANS = 0.6  # the share of the spans that a precursor comes before, or that a stoppage fills
FEWEST_SPANS = 0.2  # a mark of several spans is so in this share of them, and in two at least
# Chosen by reading answers on real data.
MIN_GAIN = 0.3  # of effect, by which a combination or a look back must improve on the simpler mark
CONTEXT_DAYS = 6  # on which the rest of a combination has held, or on half of the days if there are few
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

    @property
    def strength(self) -> float:
        size = max(effect(self.during, self.at_like_hours), effect(self.outside, 0))
        complexity = len(self.conditions) - 1 + bool(self.look_back)
        return float(size) - MIN_GAIN * complexity


def marks(
    columns: Iterable[Column], count: int, periods: Periods, history: History, max_size: int, budget: Budget
) -> list[Mark]:
    """The best mark of each sensor, and combinations, the strongest first. `count` is that of the sensors."""
    tests = 2 * count  # each may be higher or lower
    comparison, look_backs = Comparison(periods, tests, history), _look_backs(periods, tests)
    best: dict[str, Mark] = {}
    parts: list[Condition] = []
    for column in columns:
        candidates = comparison.candidates(column)
        parts += candidates[:1] or _as_part(column, periods)
        parts = sorted(parts, key=lambda part: -part.effect)[:MOST_COMBINED]
        earlier = [mark for look_back in look_backs for mark in look_back.marks(column)]
        for mark in filter(None, [_mark_within(column, candidates, comparison), *earlier]):
            if column.sensor not in best or mark.strength > best[column.sensor].strength:
                best[column.sensor] = mark
    combined = _combinations(parts, Comparison(periods, tests * max(count, LONG_SHOTS)), max_size, budget)
    least_spans = min(len(periods.spans), max(2, FEWEST_SPANS * len(periods.spans)))
    recurring = [mark for mark in (*best.values(), *combined) if mark.spans >= least_spans]
    return sorted(recurring, key=lambda mark: (-round(mark.strength, 1), mark.delay, -mark.strength))


def _as_part(column: Column, periods: Periods) -> list[Condition]:
    """A state that tells nothing alone may do so with another, as a pump that is off while a tank is low."""
    is_common = column.state and MIN_SUPPORT < (column.values[periods.during] > 0).mean() < 1
    return [Condition(column, high=0)] if is_common else []


def _mark_within(column: Column, candidates: list[Condition], comparison: Comparison) -> Mark | None:
    periods = comparison.periods
    condition = comparison.first_confirmed(candidates) or comparison.excursion(column)
    if not condition:
        stoppage = comparison.stoppage(column, MOST_SPANS)
        return _mark([replace(stoppage, column=column)], periods) if stoppage else None
    mark = _mark([condition], periods)
    if column.state or len(periods.spans) > 1:
        return mark
    # What a fault acts on first is outside its usual range for longest, and is the first to leave it.
    outside, (start, stop) = unusual(column, periods.otherwise).holds, periods.spans[0]
    runs = runs_of(outside)
    lasting = runs[(runs[:, 1] - runs[:, 0] >= min(MIN_READINGS, stop - start)) & (runs[:, 1] > start)]
    left_at = lasting[0, 0] if len(lasting) else stop
    return mark._replace(
        outside=periods.share_of_spans(outside, condition.known), delay=(left_at - start) * periods.step
    )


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
        before = _recent(periods.during[::-1], 2 if self._at_any_moment else rows + 1, np.fmax)[::-1]
        earlier = replace(periods, during=periods.otherwise & before, otherwise=periods.otherwise & ~before)
        self._comparison = Comparison(
            earlier, tests * (len(LOOK_BACKS) if self._at_any_moment else LONG_SHOTS)
        )

    def marks(self, column: Column) -> Iterator[Mark]:
        comparison, periods = self._comparison, self._comparison.periods
        for extreme in [np.fmax, np.fmin] if self._at_any_moment and not column.state else [np.fmax]:
            values = _recent(column.values, self._rows if self._at_any_moment else 1, extreme)
            candidates = comparison.candidates(column._replace(values=values))
            candidates = [each for each in candidates if self._suits(each, extreme)]
            if (found := comparison.first_confirmed(candidates)) and (mark := _mark([found], periods)).spans:
                # The lead is that of the first run that reaches into the rows before each span.
                runs = np.vstack([runs_of(replace(found, column=column).holds), [len(values)] * 2])
                ahead = self._starts - runs[runs[:, 1].searchsorted(self._starts - self._rows, "right"), 0]
                if (ahead > 0).mean() >= MOST_SPANS and (lead := np.median(ahead[ahead > 0])) <= self._rows:
                    yield mark._replace(lead=float(lead) * periods.step, look_back=self._rows * periods.step)

    def _suits(self, condition: Condition, extreme: np.ufunc) -> bool:
        if self._at_any_moment:  # a highest value can only show that something was above a threshold
            return math.isinf(condition.low if extreme is np.fmax else condition.high)
        return bool(condition.holds[self._comparison.periods.samples.otherwise].mean() < RARE)


def _look_backs(periods: Periods, tests: int) -> list[_LookBack]:
    """Each must leave most of the time between two spans to be compared with."""
    room = np.median(periods.spans[:, 0] - np.append(0, periods.spans[:-1, 1])) / 3
    lengths = {int(min(max(seconds / periods.step, 2), room)) for seconds in LOOK_BACKS if periods.step}
    is_possible = periods.otherwise[periods.spans[:, 0] - 1][periods.spans[:, 0] > 0].any()
    is_possible &= len(periods.spans) >= MANY_SPANS or periods.strata.any()
    return [_LookBack(periods, rows, tests) for rows in sorted(lengths) if rows and is_possible]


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

    # What a part is usually like, given the rest, can only be known if the rest has been so on several days.
    periods, used = comparison.periods, set[int]()
    least_days = min(CONTEXT_DAYS, _days_with(periods.otherwise, periods) / 2)
    better = sorted(
        (itemset for itemset in effects if gain(itemset) >= MIN_GAIN and effects[itemset] >= MIN_EFFECT),
        key=effects.__getitem__,
    )
    for itemset in better[::-1][:MOST_TESTED]:
        if used.isdisjoint(itemset) and not budget.stopped:
            confirmed = []
            for part in itemset:
                context = _all_of([parts[other] for other in itemset if other != part])[0]
                found = comparison.confirmed(parts[part], context & parts[part].known)
                if not found or _days_with(context, periods) < least_days:
                    break
                confirmed.append(found)
            else:
                used.update(itemset)
                yield _mark(confirmed, periods)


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
