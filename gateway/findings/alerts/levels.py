"""Levels, such as temperatures, that are far from what is expected. `measures` has the expectations."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY, HOUR, MINUTE, WEEK
from gateway.findings.alerts.detector import Batch, Detector, Recovery, Report, Training, Trouble
from gateway.findings.alerts.measures import (
    MEASURES,
    STEP_FROM,
    TICK,
    TICKS_A_DAY,
    Baseline,
    Measure,
    Readings,
    set_points_of,
)
from gateway.findings.alerts.pinned import related_groups
from gateway.findings.alerts.thresholds import GRAVE, MARKED_ROOM, noticeable, usual_range
from gateway.findings.roles import COOLERS, column_quantiles, device_of, name_words
from gateway.wording import alerts as wording

_SUBJECTS = {
    "set_point": "missing its set-point",
    "peers": "differing from its peers",
    "baseline": "unusual levels",
    "relation": "being out of step with related sensors",
    "step": "sudden steps",
    "roughness": "erratic readings",
}


class Parameters:
    """Promises in the manual, unless they say otherwise."""

    LEARNING, LEAST_READINGS = DAY, 20
    # A trouble ends once every measure has been under this share of its threshold for a while, and the
    # reading has come this share of the way back.
    CALM, CALM_FOR, RETURNED = 0.75, HOUR, 1 / 3
    SETTLED_FOR = DAY  # calm for this long without coming back, it is at a new level, which is accepted
    SLIGHT_FOR = WEEK  # a trouble that is not grave is kept out of training for this long
    NEARBY = 15.0 * MINUTE  # troubles that begin this close together have one cause
    # The same for rooms that miss their set-points, which share a boiler, and for columns that name no
    # device, which are taken as one machine.
    NEARBY_SHARED = 3.0 * HOUR
    # Sun and people warm a room, so it must rise farther than it falls. A fridge need not rise as far.
    WARMING, THAWING = 1.4, 0.6

    # Tuned on the scoreboard's sites.
    RESOLUTIONS = 2.0  # no change of fewer steps of the last digit is noticeable
    CONSTANT = 0.1  # a number that has never changed is given steps of this share of its value
    EDGE = 30.0 * MINUTE  # this much is left out of training on either side of a fault

    # Resource limits: the sensors that are held in memory together, the seconds read before a batch, and
    # how many readings and which ticks are enough for a summary.
    BLOCK, LEAD, LAST_READINGS, THINNED = 48, SETTLED_FOR + 10.0 * HOUR, 500, 6


class Thresholds(NamedTuple):
    """One measure's, for each sensor of a block. NaN where it is not judged."""

    measure: Measure
    below: Floats
    above: Floats


def _key(name: str) -> str:
    return f"number {name}"


class Levels(Detector):
    """Holds each level to every measure that suits it."""

    subject = "the usual range"

    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[Block] = []

    def train(self, training: Training) -> None:
        paces = {}  # the ticks from one reading to the next
        for name, profile in training.roles.profiles.items():
            is_level = profile.role == "level" and profile.numeric and profile.on_above is None
            if not (is_level or _key(name) in training.troubles):
                continue
            gaps = np.sort(np.diff(training.trace(name).times[-Parameters.LAST_READINGS :]))
            pace = float(gaps[len(gaps) // 4]) if len(gaps) else TICK  # a reading that repeats leaves no row
            needed = max(Parameters.LEARNING, Parameters.LEAST_READINGS * min(pace, DAY))
            if self.is_ready(name, needed, training):
                paces[name] = max(round(min(pace, HOUR) / TICK), 1)
        blocks = _in_blocks(list(paces), training)
        self._blocks = [Block(groups, paces, training) for groups in blocks if not training.budget.stopped]
        for block in self._blocks:
            for column, name in enumerate(block.baseline.names):
                used = (each.measure.comparison for each in block.thresholds if each.above[column] > 0)
                # One that has never moved is judged if it does, but it may have been stuck all along.
                has_moved = training.roles.profiles[name].peak > training.roles.profiles[name].floor
                self.watching[name] = [_SUBJECTS[each] for each in dict.fromkeys(used) if has_moved]

    def judge(self, batch: Batch) -> Iterator[Report]:
        yield from batch.abandoned(_key(""), self.watching)
        if batch.has_tick(TICK):
            for block in self._blocks:
                yield from Scores(block, batch).reports()


class Block:
    """Some levels that are judged together, and all that was learnt of them."""

    def __init__(self, groups: list[list[str]], paces: dict[str, int], training: Training) -> None:
        names = [name for group in groups for name in group]
        self.baseline = Baseline(
            names,
            np.array([paces[name] for name in names]),
            [np.array([names.index(name) for name in group]) for group in groups if len(group) > 2],
            {column: found for column, name in enumerate(names) if (found := set_points_of(name, training))},
        )
        self.confirmed = training.confirmed()
        self.hidden: dict[str, float] = {}  # by key: when the last trouble called normal was noticed
        self.normal: list[tuple[int, float, float]] = []  # a column, and a range that was called normal
        days = max(round((training.until - training.since) / DAY), 1)
        ticks = training.ticks(TICK, lead=DAY)[-days * TICKS_A_DAY :]
        readings = Readings(self.baseline, training, ticks)
        for column in range(len(names)):
            self._leave_out_faults(readings, column, training)
        self.baseline.fit(readings.values, readings.hours)
        least = self._least_changes(readings, len(paces), training)
        widening = np.array([training.widening(name) for name in names])
        # A few days have not shown the glitches of a number that nothing is known of, such as a self-check.
        unproven = [not training.roles.profiles[n].quantity and training.lacking(n, WEEK) > 0 for n in names]
        self.thresholds = []
        for measure in filter(lambda each: each.applies(self.baseline), MEASURES):
            sides = (side.T.reshape(len(names), days, TICKS_A_DAY) for side in measure.sustained(readings))
            peaks = np.concatenate([np.fmax.reduce(side, axis=2) for side in sides]).T
            both = (
                measure.rule.thresholds(peaks, measure.least * least.ravel()).reshape(least.shape) * widening
            )
            if not measure.lasting:
                both[:, unproven] = np.nan
            self.thresholds.append(Thresholds(measure, *both))
        self.baseline.note_shift(readings)

    def _least_changes(self, readings: Readings, sensors: int, training: Training) -> Floats:
        """A row of the least falls that are worth telling, and a row of the least rises."""
        some = readings.values[:: Parameters.THINNED]
        days = np.count_nonzero(~np.isnan(some), axis=0) * Parameters.THINNED / TICKS_A_DAY
        spreads, least = usual_range(some, days, sensors), []
        steps = np.abs(np.diff(some, axis=0))
        resolutions = np.where(steps > 0, steps, np.inf).min(axis=0)
        for column, name in enumerate(self.baseline.names):
            sensor, profile = training.described(name), training.roles.profiles[name]
            typical = float(self.baseline.hourly[:, column].mean())
            fall = noticeable(sensor, profile, typical, float(spreads[column]))
            step = resolutions[column] if resolutions[column] < np.inf else Parameters.CONSTANT * abs(typical)
            fall = rise = max(fall, Parameters.RESOLUTIONS * step)
            if profile.quantity == "temperature":
                rise *= Parameters.THAWING if name_words(sensor) & COOLERS else Parameters.WARMING
            least.append((fall, rise))
        return np.array(least).T

    def _leave_out_faults(self, readings: Readings, column: int, training: Training) -> None:
        """Faults are not learnt, however often they recur. What was slight, or was called normal, is."""
        values, ticks = readings.values[:, column], readings.ticks
        for trouble, normal, confirmed in training.past.get(_key(self.baseline.names[column]), ()):
            ended, expected = trouble.ended or math.inf, trouble.expected or 0.0
            if ended < training.since and not normal:
                continue
            during = values[slice(*ticks.searchsorted([trouble.noticed, ended]))]
            during = np.append(during, float(trouble.state or 0.0))
            if normal:
                ends = expected + MARKED_ROOM * (np.append(during, expected) - expected)
                self.normal.append((column, np.nanmin(ends), np.nanmax(ends)))
                self.hidden[trouble.key] = trouble.noticed
                continue
            first, stop = ticks.searchsorted([trouble.since - Parameters.EDGE, ended + Parameters.EDGE])
            level, usual = _median(during), _median(values[: first : Parameters.THINNED])
            is_grave = np.fmin(abs(level - expected), abs(level - usual)) >= GRAVE * (trouble.margin or 0.0)
            is_recent = trouble.ended is None and training.now - trouble.since < Parameters.SLIGHT_FOR
            if confirmed or is_recent or (is_grave and not trouble.accepted):
                values[first:stop] = np.nan


def _in_blocks(names: list[str], training: Training) -> Iterator[list[list[str]]]:
    """Each block is a list of groups. A sensor with no peers is a group of one."""
    wanted, size = set(names), Parameters.BLOCK
    groups = [[name for name in group if name in wanted] for group in training.roles.peers]
    alone = sorted(wanted.difference(*groups))
    if len(alone) > size:
        yield from (
            [[name] for name in part] for part in related_groups(alone, training, training.ticks(HOUR))
        )
    else:
        groups += [[name] for name in alone]
    block: list[list[str]] = []
    for group in groups:
        parts = math.ceil(len(group) / size)
        for part in (group[first::parts] for first in range(parts)):
            if sum(map(len, block)) + len(part) > size:
                yield block
                block = []
            block.append(part)
    if block:
        yield block


class Scores:
    """A block's residuals in one batch, as multiples of their thresholds."""

    def __init__(self, block: Block, batch: Batch) -> None:
        self._block, self._batch, self._names = block, batch, block.baseline.names
        self._ticks = batch.ticks(TICK, Parameters.LEAD)
        self._readings = Readings(block.baseline, batch, self._ticks)
        self._scores = []
        for measure, below, above in block.thresholds:
            low, high = measure.sustained(self._readings)
            self._scores.append(np.fmax(low / below.astype(low.dtype), high / above.astype(high.dtype)))
        self._worst = np.fmax.reduce(self._scores)
        for column, lowest, highest in block.normal:
            values = self._readings.values[:, column]
            self._worst[(values >= lowest) & (values <= highest), column] = 0

    def reports(self) -> Iterator[Report]:
        first = int(self._ticks.searchsorted(self._batch.since))
        stirred = (self._worst[first:] > 1).any(axis=0)
        for column, name in enumerate(self._names):
            trouble, row = self._batch.troubles.get(_key(name)), first
            while name in self._batch.sensors and (trouble or stirred[column]):
                due = self._recovered(trouble, column) if trouble else self._worst[:, column] > 1
                start, row = row, row + int(np.append(due[row:], True).argmax())
                if trouble:
                    yield from self._renewals(trouble, column, np.arange(start, row))
                if row == len(due):
                    break
                if trouble:
                    yield self._recovery(trouble, column, row)
                    trouble = None
                else:
                    yield (trouble := self._trouble(column, row))

    def _renewals(self, trouble: Trouble, column: int, rows: Ints) -> Iterator[Trouble]:
        """An open trouble's figures are renewed each hour. Only the worst and the latest are kept."""
        ticks = self._ticks[rows]
        rows = rows[(ticks % HOUR == 0) & (ticks > trouble.noticed) & (self._worst[rows, column] > 1)]
        if not len(rows):
            return
        sensor, expected = self._batch.sensors[trouble.sensor], trouble.expected or 0.0
        values = self._readings.values[:, column]
        side = np.sign(float(trouble.state or 0.0) - expected)
        for row in sorted({rows[(side * values[rows]).argmax()], rows[-1]}):
            yield replace(
                self._trouble(column, int(row), trouble.since),
                figures=wording.reading_against(sensor, float(values[row]), expected),
                farthest=float(side * (values[row] - expected)),
            )

    def _is_back(self, trouble: Trouble, column: int) -> Bools:
        calm = ~(self._worst[:, column] >= Parameters.CALM)
        values, state = self._readings.values[:, column], float(trouble.state or 0.0)
        way = (trouble.expected or 0.0) - state
        back: Bools = (values - state) * way >= Parameters.RETURNED * way**2
        # With no score to go by, a reading that is far out on the other side is no recovery.
        back &= ~np.isnan(self._worst[:, column]) | (np.abs(values - state - way) <= abs(way) / 2)
        if trouble.related or trouble.company:  # what was expected of it has moved with the others
            readings, baseline = self._readings, self._block.baseline
            apart = readings.from_relations if column in baseline.related else readings.from_peers
            is_with_others = np.abs(apart[:, column]) < (trouble.margin or 0.0) / 2
            back |= is_with_others & (column in baseline.related or not trouble.company)
        back &= calm
        return back

    def _recovered(self, trouble: Trouble, column: int) -> Bools:
        later = self._ticks > trouble.noticed
        recovered = _lasted(later & self._is_back(trouble, column), Parameters.CALM_FOR)
        if trouble.noticed == self._block.hidden.get(trouble.key):
            recovered |= self._worst[:, column] > 1  # it has outgrown what was called normal
        if trouble.key not in self._block.confirmed:
            recovered |= _lasted(later & (self._worst[:, column] < Parameters.CALM), Parameters.SETTLED_FOR)
        return recovered

    def _recovery(self, trouble: Trouble, column: int, row: int) -> Recovery:
        noticed = float(self._ticks[row])
        if _lasted(self._is_back(trouble, column), Parameters.CALM_FOR)[row]:
            return Recovery(trouble.key, noticed, noticed - Parameters.CALM_FOR)
        return Recovery(trouble.key, noticed, accepted=not self._worst[row, column] > 1)

    def _trouble(self, column: int, row: int, since: float | None = None) -> Trouble:
        name, batch, readings = self._names[column], self._batch, self._readings
        which = next(at for at, scores in enumerate(self._scores) if scores[row, column] > 1)
        measure, below, above = self._block.thresholds[which]
        residuals = measure.residual(readings)[:, column]
        value, residual = float(readings.values[row, column]), float(residuals[row])
        since = since or self._onset(residuals, row, measure, int(self._block.baseline.pace[column]))
        expected = value if measure.comparison == "roughness" else value - residual
        if measure.comparison in ("baseline", "step"):  # as it was, and not as it was cut down
            expected = self._before(column, row) if measure.comparison == "step" else self._usual(column, row)
        healthy, along = self._others(measure, column, row, residual)
        company, others = [self._names[each] for each in along], _median(readings.values[row, healthy])
        sensor = batch.sensors[name]
        departure = wording.Departure(
            value, expected, batch.clock(since), batch.roles.profiles[name].quantity
        )
        set_points = self._block.baseline.set_points.get(column, ())
        settings = [readings.setting(each, row) for each in set_points if each.cools == (residual > 0)]
        setting = next((each for each in settings if (value - each) * residual > 0), None)
        is_own_fault = device_of(sensor) and measure.comparison != "set_point"
        partners = [batch.history.sensors[each] for each in company if each in batch.history.sensors]
        return Trouble(
            key=_key(name),
            kind="unusual",
            sensor=name,
            since=since,
            noticed=float(self._ticks[row]),
            priority="high" if residual > 0 and name_words(sensor) & COOLERS else "normal",
            company=company,
            related=[*(each.name for each in set_points), *(self._names[each] for each in healthy)],
            state=value,
            expected=expected,
            margin=None
            if measure.comparison == "roughness"
            else float((above if residual > 0 else below)[column]),
            farthest=abs(value - expected),
            blame=self._blame(column, row),
            nearby=Parameters.NEARBY if is_own_fault else Parameters.NEARBY_SHARED,
            **wording.unusual(
                measure.comparison,
                sensor,
                departure,
                setting,
                None if math.isnan(others) else others,
                partners,
            ),
        )

    def _usual(self, column: int, row: int) -> float:
        return float(self._block.baseline.hourly[self._readings.hours[row], column])

    def _before(self, column: int, row: int) -> float:
        rows = [row - round(seconds / TICK) for seconds in STEP_FROM]
        return float(np.median(self._readings.values[rows, column]))

    def _blame(self, column: int, row: int) -> float:
        """When a relation breaks, both sides look wrong. The one that has itself moved is to blame."""
        scored = zip(self._block.thresholds, self._scores, strict=True)
        own = [
            scores[row, column] for each, scores in scored if each.measure.comparison in ("baseline", "step")
        ]
        return float(self._worst[row, column] + np.fmax(own, 0).sum())

    def _others(
        self, measure: Measure, column: int, row: int, residual: float
    ) -> tuple[list[int], list[int]]:
        """The columns of its healthy peers, and those of the sensors that are part of its trouble."""
        if measure.comparison == "relation":
            return [], self._block.baseline.partners(column)
        groups = (group.tolist() for group in self._block.baseline.peers if column in group)
        peers = [each for group in groups for each in group if each != column]
        moves = self._readings.from_hour[row] * np.sign(residual)
        along = [each for each in peers if 0 < moves[column] / 2 < moves[each] < 2 * moves[column]]
        moved_together = measure.comparison != "peers" and 2 * len(along) > len(peers)
        return (
            ([], along)
            if moved_together
            else ([each for each in peers if not self._worst[row, each] > 1], [])
        )

    def _onset(self, residuals: Floats, row: int, measure: Measure, pace: int) -> float:
        """When the residual was last under half of what it is now, within the last few hours."""
        back = residuals[row::-1][: round((measure.lasting + 2 * HOUR) / TICK)] / residuals[row]
        return float(self._ticks[row - int(np.argmin(np.append(back > 0.5, False))) + 1 - pace])


def _median(values: Floats) -> float:
    return float(column_quantiles(values[:, None], 0.5)[0, 0])


def _lasted(holds: Bools, seconds: float) -> Bools:
    rows = np.arange(len(holds))
    lasted: Bools = rows - np.maximum.accumulate(np.where(holds, -1, rows)) > seconds / TICK
    return lasted
