"""Levels, such as temperatures, that are far from what is expected. `measures` has the expectations."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAY, HOUR, MINUTE, WEEK
from gateway.core.readings import NUMBER
from gateway.findings.alerts import measures
from gateway.findings.alerts.detector import Batch, Detector, Recovery, Report, Training, Trouble
from gateway.findings.alerts.measures import TICK, TICKS_A_DAY, Baseline, Measure, Readings, set_points_of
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
    WARMING = 1.4  # sun and people warm a room, so a rise must be this many times as large as a fall
    RESOLUTIONS = 2.0  # no change of fewer steps of the last digit is noticeable
    CONSTANT = 0.1  # nor of less than this share of a number that has never changed
    # Resource limits: the sensors that are held in memory together, and the seconds read before a batch.
    BLOCK, LEAD = 48, SETTLED_FOR + 10.0 * HOUR


class Thresholds(NamedTuple):
    """One measure's, for each sensor of a block. NaN where it is not judged."""

    measure: Measure
    below: Floats
    above: Floats


@dataclass
class Block:
    """Some levels that are judged together, and all that was learnt of them."""

    baseline: Baseline
    thresholds: list[Thresholds]
    normal: dict[int, list[tuple[float, float]]]  # by column: the ranges that the owner has called normal
    confirmed: set[str]  # the keys of open troubles that the owner has confirmed


def _key(name: str) -> str:
    return f"number {name}"


class Levels(Detector):
    """Holds each level to every measure that suits it."""

    subject = "the usual range"

    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[Block] = []

    def train(self, training: Training) -> None:
        paces, resolutions = {}, {}
        for name, profile in training.roles.profiles.items():
            is_level = profile.role == "level" and profile.numeric and profile.on_above is None
            if not (is_level or _key(name) in training.troubles):
                continue
            trace = training.trace(name)
            gaps, steps = np.sort(np.diff(trace.times[-500:])), np.abs(np.diff(trace.numbers[-500:]))
            pace = float(gaps[len(gaps) // 4]) if len(gaps) else TICK
            needed = max(Parameters.LEARNING, Parameters.LEAST_READINGS * min(pace, DAY))
            if (lacking := training.lacking(name, needed)) > 0:
                self.learning |= {name: lacking} if training.sensors[name].live else {}
                continue
            paces[name] = max(round(min(pace, HOUR) / TICK), 1)
            is_constant = not np.any(steps > 0)
            resolutions[name] = (
                Parameters.CONSTANT * abs(profile.floor) if is_constant else steps[steps > 0].min()
            )
        self._blocks = []
        for groups in _in_blocks(list(paces), training):
            if not training.budget.stopped:
                self._blocks.append(self._train_block(groups, paces, resolutions, training))

    def _train_block(
        self,
        groups: list[list[str]],
        paces: dict[str, int],
        resolutions: dict[str, float],
        training: Training,
    ) -> Block:
        names = [name for group in groups for name in group]
        baseline = Baseline(
            names,
            np.array([paces[name] for name in names]),
            [np.array([names.index(name) for name in group]) for group in groups if len(group) > 2],
            {column: found for column, name in enumerate(names) if (found := set_points_of(name, training))},
        )
        days = max(round((training.until - training.since) / DAY), 1)
        ticks: Floats = TICK * (
            math.ceil(training.until / TICK) - np.arange(days * TICKS_A_DAY, 0, -1, dtype=np.float64)
        )
        readings, block = Readings(baseline, training, ticks), Block(baseline, [], {}, set())
        for column in range(len(names)):
            _leave_out_faults(readings, column, block, training)
        baseline.fit(readings.values, readings.hours)
        typical, profiles = baseline.hourly.mean(axis=0).tolist(), training.roles.profiles
        some = readings.values[::6]
        spreads = usual_range(some, days * np.mean(some == some, axis=0), len(paces)).tolist()
        amounts = map(
            noticeable, map(training.described, names), map(profiles.__getitem__, names), typical, spreads
        )
        least = np.maximum(list(amounts), [Parameters.RESOLUTIONS * resolutions[name] for name in names])
        is_room = [
            profiles[n].quantity == "temperature" and each > 10
            for n, each in zip(names, typical, strict=True)
        ]
        warming = np.where(is_room, Parameters.WARMING, 1.0)
        widening = np.array([training.widening(name) for name in names])
        for measure in filter(lambda each: each.applies(baseline), measures.MEASURES):
            sides = (side.T.reshape(len(names), days, TICKS_A_DAY) for side in measure.sustained(readings))
            peaks = np.concatenate([np.fmax.reduce(side, axis=2) for side in sides]).T
            below, above = (
                measure.rule.thresholds(peaks, measure.least * np.append(least, least * warming)).reshape(
                    2, -1
                )
                * widening
            )
            # A sensor that strays far one way has shown that it is no steady one.
            below, above = np.maximum(below, above / 3), np.maximum(above, below / 3)
            block.thresholds.append(Thresholds(measure, below, above))
            for column in np.flatnonzero(above > 0).tolist():
                subjects = self.watching.setdefault(names[column], [])
                subjects += {_SUBJECTS[measure.comparison]} - {*subjects}
        baseline.note_shift(readings)
        return block

    def judge(self, batch: Batch) -> Iterator[Report]:
        if not batch.has_tick(TICK):
            return
        judged = {name for block in self._blocks for name in block.baseline.names}
        for key, trouble in batch.troubles.items():
            if key.startswith("number ") and trouble.sensor not in judged:
                yield Recovery(key, batch.since)
        for block in self._blocks:
            yield from Scores(block, batch).reports()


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
    yield from [block] * bool(block)


def _leave_out_faults(readings: Readings, column: int, block: Block, training: Training) -> None:
    """Faults are not learnt, however often they recur. What was slight, or was called normal, is."""
    values = readings.values[:, column]
    for trouble, normal, confirmed in training.past.get(_key(block.baseline.names[column]), ()):
        if not normal and (trouble.ended or math.inf) < training.since:
            continue
        first, stop = readings.ticks.searchsorted(
            [trouble.since - HOUR / 2, (trouble.ended or math.inf) + HOUR / 2]
        )
        expected, state = trouble.expected or 0.0, float(trouble.state or 0.0)
        lowest, highest = (
            float(each.reduce(values[first:stop], initial=state)) for each in (np.fmin, np.fmax)
        )
        if normal:
            ends = [expected + MARKED_ROOM * (each - expected) for each in (lowest, highest, expected)]
            block.normal.setdefault(column, []).append((min(ends), max(ends)))
            continue
        during = values[slice(*readings.ticks.searchsorted([trouble.noticed, trouble.ended or math.inf]))]
        level, usual = _median(np.append(during, state)), _median(values[:first:6])
        is_grave = np.fmin(abs(level - expected), abs(level - usual)) >= GRAVE * (trouble.margin or 0.0)
        is_recent = trouble.ended is None and training.now - trouble.since < Parameters.SLIGHT_FOR
        if confirmed and trouble.ended is None:
            block.confirmed.add(trouble.key)
        if confirmed or is_recent or (is_grave and not trouble.accepted):
            values[first:stop] = np.nan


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
        for column, ranges in block.normal.items():
            values = self._readings.values[:, column]
            for lowest, highest in ranges:
                self._worst[(values >= lowest) & (values <= highest), column] = 0

    def reports(self) -> Iterator[Report]:
        first = int(self._ticks.searchsorted(self._batch.since))
        stirred = (self._worst[first:] > 1).any(axis=0)
        for column, name in enumerate(self._names):
            trouble, row = self._batch.troubles.get(_key(name)), first
            while name in self._batch.sensors and (trouble or stirred[column]):
                due = self._recovered(trouble, column) if trouble else self._worst[:, column] > 1
                if not due[row:].any():
                    break
                row += int(due[row:].argmax())
                if trouble:
                    yield self._recovery(trouble, column, row)
                    trouble = None
                else:
                    yield (trouble := self._trouble(column, row))

    def _is_back(self, trouble: Trouble, column: int) -> Bools:
        calm = ~(self._worst[:, column] >= Parameters.CALM)
        values, state = self._readings.values[:, column], float(trouble.state or 0.0)
        way = (trouble.expected or 0.0) - state
        back: Bools = (values - state) * way >= Parameters.RETURNED * way**2
        if trouble.related or trouble.company:  # what was expected of it has moved with the others
            readings, baseline = self._readings, self._block.baseline
            apart = readings.from_relations if column in baseline.related else readings.from_peers
            is_with_others = np.abs(apart[:, column]) < (trouble.margin or 0.0) / 2
            back |= is_with_others & (column in baseline.related or not trouble.company)
        return calm & back

    def _recovered(self, trouble: Trouble, column: int) -> Bools:
        later = self._ticks > trouble.noticed
        recovered = _lasted(later & self._is_back(trouble, column), Parameters.CALM_FOR)
        if trouble.key not in self._block.confirmed:
            recovered |= _lasted(later & (self._worst[:, column] < Parameters.CALM), Parameters.SETTLED_FOR)
        return recovered

    def _recovery(self, trouble: Trouble, column: int, row: int) -> Recovery:
        noticed = float(self._ticks[row])
        if _lasted(self._is_back(trouble, column), Parameters.CALM_FOR)[row]:
            return Recovery(trouble.key, noticed, noticed - Parameters.CALM_FOR)
        return Recovery(trouble.key, noticed, accepted=True)

    def _trouble(self, column: int, row: int) -> Trouble:
        name, batch, readings = self._names[column], self._batch, self._readings
        which = next(at for at, scores in enumerate(self._scores) if scores[row, column] > 1)
        measure, below, above = self._block.thresholds[which]
        residuals = measure.residual(readings)[:, column]
        value, residual = float(readings.values[row, column]), float(residuals[row])
        since = self._onset(residuals, row, measure, int(self._block.baseline.pace[column]))
        expected = value if measure.comparison == "roughness" else value - residual
        if measure.comparison in ("baseline", "step"):  # as it was, and not as it was cut down
            expected = self._before(column, row) if measure.comparison == "step" else self._usual(column, row)
        related, company, others = self._others(measure, column, row, residual)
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
            related=[*(each.name for each in set_points), *related],
            state=value,
            expected=expected,
            margin=float((above if residual > 0 else below)[column]),
            blame=float(self._worst[row, column]) + self._own_move(column, row),
            nearby=Parameters.NEARBY if is_own_fault else Parameters.NEARBY_SHARED,
            **wording.unusual(measure.comparison, sensor, departure, setting, others, partners),
        )

    def _usual(self, column: int, row: int) -> float:
        return float(self._block.baseline.hourly[self._readings.hours[row], column])

    def _before(self, column: int, row: int) -> float:
        rows = [row - round(seconds / TICK) for seconds in measures.Parameters.STEP_FROM]
        return float(np.median(self._readings.values[rows, column]))

    def _own_move(self, column: int, row: int) -> float:
        """When a relation breaks, both sides look wrong. The one that has itself moved is to blame."""
        own = (
            at
            for at, each in enumerate(self._block.thresholds)
            if each.measure.comparison in ("baseline", "step")
        )
        return float(np.nansum([max(self._scores[at][row, column], 0) for at in own]))

    def _others(
        self, measure: Measure, column: int, row: int, residual: float
    ) -> tuple[list[str], list[str], float | None]:
        """The healthy peers, the sensors that are part of the trouble, and what those peers read."""
        baseline, names = self._block.baseline, self._names
        if measure.comparison == "relation":
            spread = np.nanstd(self._readings.values[: row + 1][-TICKS_A_DAY:, baseline.related], axis=0)
            weights = np.abs(baseline.weights[:, baseline.related.tolist().index(column)]) * spread
            heaviest = baseline.related[np.argsort(-weights)[:3]][
                np.sort(weights)[::-1][:3] > weights.max() / 4
            ]
            return [], [names[each] for each in heaviest.tolist() if each != column], None
        peers = [
            each for group in baseline.peers if column in group for each in group.tolist() if each != column
        ]
        moves = self._readings.from_hour[row] * np.sign(residual)
        along = [each for each in peers if 0 < moves[column] / 2 < moves[each] < 2 * moves[column]]
        if measure.comparison != "peers" and 2 * len(along) > len(
            peers
        ):  # the whole group has moved together
            return [], [names[each] for each in along if self._is_known(names[each], row)], None
        healthy = [each for each in peers if not self._worst[row, each] > 1]
        middle = _median(self._readings.values[row, healthy])
        return [names[each] for each in healthy], [], None if math.isnan(middle) else middle

    def _is_known(self, name: str, row: int) -> bool:
        trace = self._batch.traces.get(name)
        return trace is not None and bool(np.any(trace.codes[trace.times <= self._ticks[row]][-1:] == NUMBER))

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
