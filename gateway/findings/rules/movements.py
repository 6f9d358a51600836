"""Which numbers rise and fall with another sensor, going by their readings and not by their bins.

A slow number changes bin a few times a week, which is too seldom to test, but it moves all day. So time is
cut into slots, and each sensor has a movement in each: a number's step from the slot before, or the share of
the slot that a switch is on, since a heater that is on makes a temperature rise. As in `rhythm`, the usual
movement at that time of day is taken off, and the products of two sensors' make a self-normalised sum.
"""

from math import log
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats, Ints
from gateway.core.calendar import HOUR, MINUTE
from gateway.findings.rules import rhythm
from gateway.findings.rules.candidates import Wanted
from gateway.findings.rules.dependence import Link, useful
from gateway.findings.stats import bits, days, evidence, meanings
from gateway.findings.stats.days import Slots, Table
from gateway.findings.stats.series import Series, numbers_at
from gateway.history import History
from gateway.mining.budget import Budget

# Resource limits.
_MOST_SENSORS = 256  # as the manual says, since reading a history is slow
_MAX_SLOTS = 20_000  # with that many sensors, 20 MB

# Statistical level.
_FEWEST_PAIRS = 100  # two numbers of one room have much the same day, so they are tested as among this many

# Tuned on the public recordings, with their sensors shifted apart.
_SHORTEST_SLOT = 10 * MINUTE  # in less, a room's air has hardly moved
_USUAL_STEPS = 0.9  # a number's steps are cut down to this quantile, so that no glitch decides
_WIDENING = 1.15  # swings that outlast a block widen the sum's spread by about this much
_MIN_CORRELATION = 0.3  # what is left of a rhythm adds up over a long recording, but correlates far less
_SAME_QUANTITY = 0.9  # one number in two units correlates at least this well
_PARTNERS = 3  # each sensor is linked to its closest few. The rest would follow from these

_TINY = 1e-30


class _Partners(NamedTuple):
    """Two sensors that move together."""

    one: int
    other: int
    evidence: float


class Movements:
    """How closely the movements of a series' numbers and switches agree. It reads each history once."""

    def __init__(self, series: Series, wanted: Wanted, history: History, budget: Budget) -> None:
        self._series, self._wanted, self._budget = series, wanted, budget
        self._rows: dict[int, int] = {}  # by sensor
        lengths = [each for each in rhythm.slot_lengths(series, _MAX_SLOTS) if each >= _SHORTEST_SLOT]
        sensors = _numbers_and_switches(series, wanted, history) if rhythm.can_tell(series) else []
        if not lengths or not sensors:
            return
        stride = max(int(MINUTE / (days.usual_step(series.times) or MINUTE)), 1)
        slots = Slots(series.local_times[::stride], lengths[0])
        moves = np.zeros((len(sensors), *slots.shape), np.float32)
        for row, sensor in enumerate(sensors):
            if not budget.stopped:
                self._rows[sensor] = row
                values = _values(series, sensor, history, stride)
                moves[row] = _movements(values, slots, is_switch=_is_switch(series, sensor))
        self._correlations, self._deviates = _agreement(moves, slots, max(rhythm.BLOCK, HOUR // lengths[0]))

    def closeness(self, rule: Ints) -> float:
        """From 0 to 1. It is 0 unless the rule is about just two of these sensors."""
        rows = [self._rows.get(sensor) for sensor in self._series.sensors[rule].tolist()]
        return 0.0 if len(rows) != 2 or None in rows else abs(float(self._correlations[tuple(rows)]))

    def differ(self, rule: Ints) -> bool:
        """Whether two sensors cannot be one quantity, though bins that seldom change may never disagree."""
        return 0 < self.closeness(rule) < _SAME_QUANTITY

    def links(self) -> list[Link]:
        """The useful rules between sensors that move together, whose levels go the way that they move."""
        series, wanted = self._series, self._wanted
        if not self._rows or wanted.max_size < 2:
            return []
        sides = {sensor: _sides(series, sensor) for sensor in self._rows}
        evidences: dict[tuple[int, int], float] = {}
        for one, other, strength in self._partners():
            direction = np.sign(self._correlations[self._rows[one], self._rows[other]])
            for first, second in np.argwhere(np.outer(sides[one], sides[other]) == direction):
                items = series.labels[one][first], series.labels[other][second]
                evidences[items] = evidences[items[1], items[0]] = strength
        rules = np.array(list(evidences), np.int64).reshape(-1, 2)
        rules = rules[wanted.heads[rules[:, 0]] & wanted.conditions[rules[:, 1]]]
        rules = rules[bits.count(series.holding(rules)) >= wanted.min_count]
        if wanted.constraint:
            rules = rules[series.passes(wanted.constraint, rules)]
        return [
            Link(rule, shares, evidences[rule[0], rule[1]], backwards=False, by_movement=True)
            for rule, shares in zip(*useful(series, rules, wanted, self._budget), strict=True)
        ]

    def _partners(self) -> list[_Partners]:
        sensors = list(self._rows)
        switches = np.array([_is_switch(self._series, sensor) for sensor in sensors], np.int64)
        first, second = np.triu_indices(len(sensors), 1)
        evidences = np.full(self._correlations.shape, -np.inf)
        # Pairs with a switch are few and likely, so they are not held to the standard of all the rest.
        for with_switch in (False, True):
            family = switches[first] + switches[second] == with_switch
            pairs = first[family], second[family]
            evidences[pairs] = self._corrected(*pairs, fewest=1 if with_switch else _FEWEST_PAIRS)
        evidences = np.maximum(evidences, evidences.T)
        closeness = np.abs(self._correlations) * (evidences >= evidence.ENOUGH)
        closest = np.argsort(-closeness, axis=1, kind="stable")[:, :_PARTNERS]
        return [
            _Partners(sensors[row], sensors[partner], float(evidences[row, partner]))
            for row, partners in enumerate(closest)
            for partner in partners
            if closeness[row, partner] >= _MIN_CORRELATION
        ]

    def _corrected(self, first: Ints, second: Ints, fewest: int) -> Floats:
        """One-sided, since the levels must also go the same way."""
        squares = (self._deviates[first, second] / _WIDENING) ** 2
        corrected = evidence.of_statistic(squares) - log(max(len(first), fewest))
        corrected[np.abs(self._correlations[first, second]) < _MIN_CORRELATION] = -np.inf
        return corrected + log(evidence.discoveries(corrected, np.column_stack([first, second])))


def _is_switch(series: Series, sensor: int) -> bool:
    """Whether it has two labels, and neither is a range of numbers."""
    items = [series.items[label] for label in series.labels[sensor]]
    return len(items) == 2 and not any(map(meanings.is_range, items))


def _numbers_and_switches(series: Series, wanted: Wanted, history: History) -> list[int]:
    """Those that a rule may be about, numbers first. Two switches need no more than the usual test."""
    usable = [
        sensor
        for sensor, labels in series.labels.items()
        if wanted.conditions[labels].any()
        and series.items[sensor].kind == "state"
        and meanings.sensor_of(series.items[sensor]) in history.sensors
    ]
    switches = [sensor for sensor in usable if _is_switch(series, sensor)]
    numbers = [each for each in usable if each not in switches and meanings.is_numeric(series.items[each])]
    return (numbers + switches)[:_MOST_SENSORS] if numbers and not series.senders else []


def _sides(series: Series, sensor: int) -> Floats:
    """By label: 1 if it is high or on, -1 if it is low or off, and 0 if it is neither."""
    labels = series.labels[sensor]
    items, counts = [series.items[label] for label in labels], series.counts[labels]
    if _is_switch(series, sensor):
        is_on = [(not meanings.is_resting(item), -count) for item, count in zip(items, counts, strict=True)]
        return np.array([1.0, -1.0] if is_on[0] > is_on[1] else [-1.0, 1.0])
    return series.sides[labels]


def _values(series: Series, sensor: int, history: History, stride: int) -> Floats:
    """A number's readings, or 1 and 0 for a switch. NaN is unknown."""
    if not _is_switch(series, sensor):
        return numbers_at(history, meanings.sensor_of(series.items[sensor]), series.times[::stride])
    flags = bits.unpack(series.bitmaps[series.labels[sensor]], len(series.times))[:, ::stride]
    return np.where(flags.any(axis=0), flags[_sides(series, sensor).argmax()], np.nan)


def _movements(values: Floats, slots: Slots, *, is_switch: bool) -> Table:
    """Less their mean on other days, and 0 where they are unknown."""
    moves = slots.means(values)
    if not is_switch:
        moves = np.diff(moves.ravel(), prepend=np.nan).reshape(slots.shape)
        if len(sizes := np.abs(moves[np.abs(moves) > 0])):
            largest = np.quantile(sizes, _USUAL_STEPS)
            moves = (moves / largest).clip(-1, 1)
    known, taken = ~np.isnan(moves), np.nan_to_num(moves).astype(np.float32)
    known_days = slots.sum_on_other_days(known.astype(np.float32))
    unusual = taken - slots.sum_on_other_days(taken) / np.maximum(known_days, 1)
    unusual = np.where(known & (known_days > 0), unusual, np.float32(0))
    # A day may have the usual shape more or less strongly, as a holiday does. That is still only rhythm.
    shape = known * taken.mean(axis=0)
    strengths = (unusual * shape).sum(axis=1) / ((shape * shape).sum(axis=1) + _TINY)
    return np.asarray(unusual - strengths[:, None] * shape)


def _agreement(moves: Table, slots: Slots, block: int) -> tuple[Floats, Floats]:
    """By pair of sensors: the correlation, and the sum of products over the root of its blocks' squares."""
    sums, squares = np.zeros((2, len(moves), len(moves)))
    blocks = moves.reshape(len(moves), -1, block).transpose(1, 0, 2)
    # Days that are each other's "other days" partly repeat each other. A Saturday and a Sunday do so wholly.
    repeats = np.repeat(1 + 1 / np.maximum(slots.other_days_count, 1), slots.shape[1] // block)
    for batch in bits.batches(len(blocks), sums.size):
        products = blocks[batch] @ blocks[batch].transpose(0, 2, 1)
        sums += products.sum(axis=0)
        squares += np.tensordot(repeats[batch], np.square(products), 1)
    sizes = np.sqrt(sums.diagonal())
    return sums / (np.outer(sizes, sizes) + _TINY), sums / np.sqrt(squares + _TINY)
