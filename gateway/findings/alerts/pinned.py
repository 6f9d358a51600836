"""Holds numbers closely to a baseline period that the owner vouches for, as on a test bench.

Each reading is compared with four expectations. Each residual is averaged over a few spans and divided by how
far such averages went in the baseline. Arrays have a row for each tick and a column for each sensor.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import HOUR, WEEK
from gateway.core.readings import NUMBER, SensorInfo
from gateway.findings.alerts.detector import Batch, Detector, Recovery, Report, Training, Trouble, Window
from gateway.findings.roles import device_of
from gateway.history.periods import gaps
from gateway.wording import alerts as wording

_HOURS = 24
_GRAINS = tuple(10.0**-decimals for decimals in range(4, -1, -1))


class Parameters:
    """Tuned on SKAB and BATADAL, unless they say otherwise."""

    SPANS = (1, 4, 16)  # the ticks over which residuals are averaged: a slight one must last longer
    BEYOND, MARGIN = 0.005, 2.0  # an alert is raised at this multiple of what only this share went beyond
    ROOM = 1.1  # and no level that the baseline holds raises one
    FOLDS = 5  # residuals are measured on each part of the baseline, against what the others suggest
    RIDGE, ROWS_AN_INPUT, LEAST_EXPLAINED, MOST_UNKNOWN = 3e-4, 5, 0.3, 0.25
    # Thresholds are wider for a short baseline, and for a sensor that drifted in it. Two sensors that drift
    # much in less than a week seem related whether they are or not.
    SHORTNESS, DRIFT, MOST_DRIFT, DRIFT_PARTS = 2.0, 5.0, 0.5, 10
    CALM, CALM_TICKS = 0.75, 7  # a trouble ends after this many ticks under this share of the threshold
    # An average counts for no more than twice its last few ticks, so that an alert ends soon after its cause.
    LAST_TICKS = 5
    # What has fallen to this share of its peak has recovered, though a machine seldom settles where it was.
    RECOVERED, PEAK_TICKS, PEAK_FADES = 0.1, 4, 200
    NEARBY_TICKS = 30  # columns of one machine that stray within this many ticks have one cause
    LEAST_TICKS, LEAST_SPANS = 20, 10  # the baseline must hold this many ticks, and this many of each span
    TELLING_CHANGES = 12  # this many readings are not all round by chance
    GROUP_SIZE, MOST_TICKS, BATCH = 48, 9_000, 256  # resource limits


class Basis(IntEnum):
    """What a reading is compared with."""

    LEVEL = 0  # the sensor's own mean
    HOUR = 1  # its mean at that time of day
    OTHERS = 2  # what the other sensors suggest
    COURSE = 3  # what they and the tick before suggest


def grains_of(values: Floats) -> Floats:
    """The place of each one's last digit: 0.01 for 2.98, 1 for 300, and 0 if it has many decimals."""
    grains = np.zeros_like(values)
    for grain in _GRAINS:
        steps = values.clip(-1e15, 1e15) / grain
        grains[np.abs(steps - np.rint(steps)) < 1e-6] = grain
    grains[values == 0] = 0  # what is switched off reads exactly nothing
    return grains


def _roundness(values: Floats, run: int = 6) -> Floats:
    """By tick: the grain of each reading, and of the run that it ends, which shows a single lost decimal."""
    grains = grains_of(values)
    padded = np.vstack([np.zeros((run - 1, values.shape[1])), grains])
    return np.stack(
        [grains, np.minimum.reduce([padded[back : back + len(grains)] for back in range(run)])], axis=1
    )


def _known_mean(values: Floats) -> Floats:
    mean: Floats = np.nansum(values, axis=0) / np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
    return mean


def _tick_before(readings: Floats) -> Floats:
    return np.vstack([np.full_like(readings[:1], np.nan), readings[:-1]])


class Regression(NamedTuple):
    """Each sensor's residual is `(inputs - centre) @ weights`, in units of its usual residual."""

    centre: Floats
    weights: Floats  # a row for each input and a column for each sensor; the sensors are the first inputs

    @classmethod
    def of(cls, inputs: Floats, linked: Bools, sensors: int) -> "Regression":
        """Each of the first `sensors` inputs from the other linked ones."""
        centre = _known_mean(inputs)
        covariance = (inputs - centre).T @ (inputs - centre) / max(len(inputs), 1)
        covariance *= np.outer(linked, linked) | np.eye(len(linked), dtype=bool)
        precision = np.linalg.inv(covariance + Parameters.RIDGE * np.eye(len(linked)))[:, :sensors]
        return cls(centre, precision / np.sqrt(np.diag(precision)))

    def residuals(self, inputs: Floats) -> Floats:
        """NaN for a sensor that is unknown, or that leans on unknown ones by more than its usual residual."""
        unknown = np.isnan(inputs)
        residuals: Floats = np.where(unknown, 0.0, inputs - self.centre) @ self.weights
        residuals[(unknown @ np.abs(self.weights) > 1) | unknown[:, : residuals.shape[1]]] = np.nan
        return residuals


class Expectations(NamedTuple):
    """All four, for standardised readings."""

    hourly: Floats  # a row for each hour of the day
    hourly_spread: Floats
    others: Regression
    course: Regression

    def residuals(self, readings: Floats, trusted: Floats, before: Floats, hours: Ints) -> Floats:
        """By tick, basis and sensor. Relations see only `trusted` readings, and those of the tick before."""
        own = readings - self.others.centre, (readings - self.hourly[hours]) / self.hourly_spread[hours]
        related = self.others.residuals(trusted), self.course.residuals(np.hstack([trusted, before]))
        return np.stack([*own, *related], axis=1, dtype=np.float32)

    def leeway(self, errors: Floats, hours: Ints) -> Floats:
        """How far such errors in the readings can move each residual."""
        both = np.nan_to_num(np.hstack([errors, _tick_before(errors)]))
        others, course = errors @ np.abs(self.others.weights), both @ np.abs(self.course.weights)
        return np.stack([errors, errors / self.hourly_spread[hours], others, course], axis=1)

    def unit(self, basis: Basis, hour: int, column: int) -> float:
        """The change in a standardised reading that moves its residual by one."""
        if basis <= Basis.HOUR:
            return float(self.hourly_spread[hour, column]) if basis == Basis.HOUR else 1.0
        return float(1 / (self.others if basis == Basis.OTHERS else self.course).weights[column, column])


def _daily_profile(readings: Floats, hours: Ints) -> tuple[Floats, Floats]:
    """The mean and the spread in each hour. The hours on either side count, since no day is on time."""
    apart = (np.arange(_HOURS)[:, None] - np.arange(_HOURS)) % _HOURS
    near, filled = np.isin(apart, (0, 1, _HOURS - 1)).astype(np.float64)[:, hours], np.nan_to_num(readings)
    counts = np.maximum(near @ ~np.isnan(readings), 1)
    mean = near @ filled / counts
    return mean, np.maximum(np.sqrt(np.maximum(near @ filled**2 / counts - mean**2, 0)), 0.25)


def _averages(residuals: Floats) -> Iterator[Floats]:
    """For each span, the mean of the ticks up to each one. What is unknown counts as no residual."""
    longest = max(Parameters.SPANS)
    sums = np.zeros((longest + len(residuals), *residuals.shape[1:]))
    np.cumsum(np.nan_to_num(residuals), axis=0, out=sums[longest:])

    def mean(span: int) -> Floats:
        return (sums[longest:] - sums[longest - span : -span]) / span

    latest = 2 * mean(Parameters.LAST_TICKS)
    for span in Parameters.SPANS:
        is_short = span <= Parameters.LAST_TICKS
        yield mean(span) if is_short else np.clip(mean(span), np.minimum(latest, 0), np.maximum(latest, 0))


def _far_end(means: Floats, basis: Basis) -> Floats:
    beyond = int(Parameters.BEYOND * len(means))
    ordered = np.sort(means, axis=0)
    usual: Floats = np.maximum(ordered[-1 - beyond], -ordered[beyond])
    farthest = np.maximum(ordered[-1], -ordered[0]) * Parameters.ROOM / Parameters.MARGIN
    return np.maximum(usual, farthest) if basis <= Basis.HOUR else usual


class Model:
    """What is learnt of one group of numbers. Readings are standardised before they meet the expectations."""

    def __init__(self, names: Sequence[str], values: Floats, hours: Ints, step: float) -> None:
        self.names, self.mean = names, _known_mean(values)
        spread = np.sqrt(_known_mean((values - self.mean) ** 2))
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        self.spread = np.where(
            varies & (spread > 0), spread, 0.01 * np.where(self.mean, np.abs(self.mean), 1)
        )
        self.roundness = _roundness(values[-500:]).max(axis=0)
        readings = (values - self.mean) / self.spread
        known = ~np.isnan(readings)
        ticks = known.sum(axis=0)
        drift = np.var(
            [_known_mean(part) for part in np.array_split(readings, Parameters.DRIFT_PARTS)], axis=0
        )
        present = known.mean(axis=0) >= 1 - Parameters.MOST_UNKNOWN
        present &= known[-len(known) // Parameters.DRIFT_PARTS :].any(axis=0)
        linked = present & ((drift < Parameters.MOST_DRIFT) | (ticks * step >= WEEK))
        residuals, rows = self._fit(readings, hours, present, linked)

        judged = np.ones((len(Basis), len(names)), bool)
        explained = 1 - np.diag(self.expectations.others.weights) ** -2.0
        judged[Basis.HOUR] = (ticks * step >= WEEK) & (
            self.expectations.hourly.var(axis=0) >= Parameters.LEAST_EXPLAINED
        )
        judged[Basis.OTHERS] = linked & (explained >= Parameters.LEAST_EXPLAINED)
        judged[Basis.OTHERS] &= rows >= Parameters.ROWS_AN_INPUT * linked.sum()
        judged[Basis.COURSE] = present & (rows >= Parameters.ROWS_AN_INPUT * 2 * present.sum())
        usual = np.array(
            [[_far_end(means, basis) for means in _averages(residuals[:, basis])] for basis in Basis]
        )
        usual = usual.transpose(1, 0, 2)
        # None is under half of the group's middle one, in case the baseline was calm by luck.
        usual = np.maximum(usual, np.maximum(np.median(usual[:, judged], axis=1)[:, None, None] / 2, 1e-3))
        steps = np.abs(np.diff(readings, axis=0))
        resolution = np.where(steps > 0, steps, np.inf).min(axis=0)
        usual[0, Basis.LEVEL] = np.maximum(
            usual[0, Basis.LEVEL], np.where(resolution < np.inf, resolution, 1)
        )
        caution = (1 + Parameters.SHORTNESS / np.sqrt(ticks)) * (1 + Parameters.DRIFT * drift)
        long_enough = np.array(Parameters.SPANS)[:, None, None] * Parameters.LEAST_SPANS <= ticks
        # By span, basis and sensor.
        self.thresholds = np.where(judged & long_enough, Parameters.MARGIN * usual * caution, np.inf)

    def _fit(self, readings: Floats, hours: Ints, present: Bools, linked: Bools) -> tuple[Floats, int]:
        """Returns the held-out residuals, and the number of rows that the regressions rest on."""
        before, sensors, profile = _tick_before(readings), len(self.names), _daily_profile(readings, hours)
        inputs = np.where(np.tile(present, 2), np.hstack([readings, before]), 0.0)
        whole = np.isnan(inputs).sum(axis=1) == 0

        def fitted(rows: Bools) -> Expectations:
            others = Regression.of(inputs[rows, :sensors], linked, sensors)
            return Expectations(*profile, others, Regression.of(inputs[rows], np.tile(present, 2), sensors))

        residuals = np.empty((len(readings), len(Basis), sensors), np.float32)
        for edges in pairwise(np.linspace(0, len(readings), Parameters.FOLDS + 1).astype(int)):
            fold, rest = slice(*edges), whole.copy()
            rest[fold] = False
            residuals[fold] = fitted(rest).residuals(
                readings[fold], readings[fold], before[fold], hours[fold]
            )
        self.expectations = fitted(whole)
        return residuals, int(whole.sum())  # type: ignore[return-value]

    def rounding_errors(self, values: Floats) -> Floats:
        """The most that each reading may have lost by having fewer decimals than the baseline had."""
        grains = _roundness(values)
        errors: Floats = np.where(grains > self.roundness, grains, 0.0).max(axis=1) / 2 / self.spread
        return errors

    def residuals(self, values: Floats, errors: Floats, hours: Ints) -> Floats:
        """A reading that is plainly wrong is kept out of relations, or it would make others look wrong."""
        readings = np.clip((values - self.mean) / self.spread, -1e6, 1e6)
        trusted = np.where(np.abs(readings) > self.thresholds[0, Basis.LEVEL], np.nan, readings)
        residuals = self.expectations.residuals(readings, trusted, _tick_before(trusted), hours)
        if errors.any():
            leeway = self.expectations.leeway(errors, hours)
            residuals -= np.clip(residuals, -leeway, leeway)
        return residuals


class Grid(NamedTuple):
    """Ticks that are `step` seconds apart, one of which falls on `origin`."""

    origin: float
    step: float

    def ticks(self, since: float, until: float) -> Floats:
        first, last = (math.floor((edge - self.origin) / self.step) for edge in (since, until))
        ticks = self.origin + self.step * np.arange(first, last + 2, dtype=np.float64)
        return ticks[(ticks >= since) & (ticks < until)]


class Scored(NamedTuple):
    """Some ticks and what was made of them."""

    ticks: Floats
    hours: Ints
    values: Floats
    residuals: Floats  # by tick, basis and sensor
    scores: Floats  # by tick, span, basis and sensor, as multiples of the threshold


def _key(name: str) -> str:
    return f"number {name}"


def _hours(window: Window, ticks: Floats) -> Ints:
    return (window.calendar.times_of_day(ticks) // HOUR).astype(np.int64)


@dataclass
class Follower:
    """Follows one group from tick to tick, and says when each sensor leaves and regains the baseline."""

    model: Model
    grid: Grid
    blamable: Bools  # inputs explain the others, and are never in trouble themselves
    recovered: Floats  # when each sensor's last trouble ended

    def __post_init__(self) -> None:
        self.is_rounder = False  # some sensor now has fewer decimals than it had in the baseline
        self._next_tick = -math.inf
        self._calm_for = np.zeros(len(self.model.names), int)
        self._peaks = np.zeros((len(Basis), len(self.model.names)))

    def judge(self, batch: Batch) -> Iterator[Report]:
        if batch.until <= self._next_tick:
            return
        most_lead = max(Parameters.SPANS) + Parameters.PEAK_TICKS + 2
        troubled = np.array([_key(name) in batch.troubles for name in self.model.names])
        judged = self.blamable & [name in batch.sensors for name in self.model.names]
        ticks = self.grid.ticks(batch.since - most_lead * self.grid.step, batch.until)
        self._next_tick = ticks[-1] + self.grid.step
        for first in range(int(ticks.searchsorted(batch.since)), len(ticks), Parameters.BATCH):
            lead = min(first, most_lead)
            scored = self._score(batch, ticks[first - lead : first + Parameters.BATCH], lead)
            worst, known = scored.scores.max(axis=(1, 2)), judged & ~np.isnan(scored.values)
            for row in range(lead, len(worst)):
                for column in np.flatnonzero(known[row] & (troubled | (worst[row] > 1))).tolist():
                    if troubled[column]:
                        report = self._recovery(float(scored.ticks[row]), column, worst[row, column])
                    else:
                        report = self._trouble(batch, scored, row, column)
                    if report:
                        troubled[column] = not troubled[column]
                        yield report

    def _score(self, batch: Batch, ticks: Floats, lead: int) -> Scored:
        """The first `lead` ticks only lead up to those that are judged."""
        values, hours = batch.table(self.model.names, ticks), _hours(batch, ticks)
        errors = self.model.rounding_errors(values)
        self.is_rounder = bool(np.median(errors, axis=0).any())
        residuals = self.model.residuals(values, errors, hours)
        scores = np.abs(np.stack(list(_averages(residuals)), axis=1)) / self.model.thresholds
        highest = scores.max(axis=1)
        lasting = np.minimum.reduce(
            [np.roll(highest, back, axis=0) for back in range(Parameters.PEAK_TICKS)]
        )[lead:]
        # Relations do not see a level that is far out.
        lasting = np.maximum(lasting, lasting[:, [Basis.LEVEL]])
        fading = np.exp(-np.arange(1, len(lasting) + 1) / Parameters.PEAK_FADES)[:, None, None]
        peaks = np.maximum(np.maximum.accumulate(lasting / fading), self._peaks) * fading
        self._peaks = peaks[-1].copy()
        scores[lead:] *= (highest[lead:] >= Parameters.RECOVERED * peaks)[:, None]
        return Scored(ticks, hours, values, residuals, scores)

    def _recovery(self, tick: float, column: int, score: float) -> Report | None:
        self._calm_for[column] = self._calm_for[column] + 1 if score < Parameters.CALM else 0
        if self._calm_for[column] < Parameters.CALM_TICKS:
            return None
        self.recovered[column] = tick - Parameters.CALM_TICKS * self.grid.step
        return Recovery(_key(self.model.names[column]), tick, float(self.recovered[column]) + self.grid.step)

    def _trouble(self, batch: Batch, scored: Scored, row: int, column: int) -> Report | None:
        model, noticed = self.model, float(scored.ticks[row])
        # An average that reaches back into the last trouble would only raise that one again.
        fresh = np.array(Parameters.SPANS) * self.grid.step <= noticed - self.recovered[column]
        # The sentence gives the present reading, so that must show the trouble too.
        telling = np.abs(scored.residuals[row]) / model.thresholds > Parameters.CALM
        scores = (scored.scores[row] * telling)[fresh, :, column].max(axis=0, initial=0)
        basis = next((basis for basis in Basis if scores[basis] > 1), None)  # the plainest that shows it
        if basis is None or (basis >= Basis.OTHERS and self._is_anothers_doing(batch, scored, row, column)):
            return None
        self._calm_for[column] = 0
        recent = np.nan_to_num(scored.residuals[row::-1, basis, column][: max(Parameters.SPANS) + 1])
        onset = row - int(np.argmax(np.cumsum(recent * np.sign(recent[0]) - abs(recent[0]) / 2)))
        since, value = (
            max(float(scored.ticks[onset]), float(self.recovered[column])),
            float(scored.values[row, column]),
        )
        unit = model.expectations.unit(basis, scored.hours[row], column) * model.spread[column]
        expected, sensor = (
            value - float(scored.residuals[row, basis, column] * unit),
            batch.sensors[model.names[column]],
        )
        names = self._partners(basis, column) if basis >= Basis.OTHERS else []
        partners = [batch.sensors[name] for name in names if name in batch.sensors]
        comparison = ("mean", "baseline", "relation", "relation")[basis]
        departure = wording.Departure(value, expected, batch.clock(since), "")
        return Trouble(
            key=_key(sensor.name),
            kind="unusual",
            sensor=sensor.name,
            since=since,
            noticed=noticed,
            related=names,
            state=value,
            expected=expected,
            # When a relation breaks, both sides look wrong. The one that has itself moved is to blame.
            blame=float(scores.max() + scores[Basis.LEVEL] + scores[Basis.HOUR]),
            # A table's columns are one machine's. Another device that goes wrong later has its own alert.
            nearby=(2 if device_of(sensor) else Parameters.NEARBY_TICKS) * self.grid.step,
            **wording.unusual(comparison, sensor, departure, None, None, partners),
        )

    def _is_anothers_doing(self, batch: Batch, scored: Scored, row: int, column: int) -> bool:
        """When a relation between devices breaks, the one that has hardly moved is not to blame."""
        devices = [device_of(batch.history.sensors.get(name, SensorInfo(name))) for name in self.model.names]
        recent = scored.values[max(row - max(Parameters.SPANS), 0) : row + 1]
        recent = np.vstack([recent, self.model.mean])
        moves = (np.fmax.reduce(recent) - np.fmin.reduce(recent)) / self.model.spread
        own = np.array(devices) == devices[column]
        return bool(devices[column] and moves[own].max() < moves[~own].max(initial=0) / 2)

    def _partners(self, basis: Basis, column: int) -> list[str]:
        """The two sensors that an expectation leans on most."""
        regression = (
            self.model.expectations.others if basis == Basis.OTHERS else self.model.expectations.course
        )
        weights = np.abs(regression.weights[: len(self.model.names), column])
        heavy = (each for each in np.argsort(-weights).tolist() if weights[each] > weights[column] / 4)
        return [self.model.names[each] for each in heavy if each != column][:2]


class PinnedBaseline(Detector):
    """Learns a model for each group of related numbers, and has a follower judge each group."""

    subject = "the usual range"

    def __init__(self) -> None:
        super().__init__()
        self._followers: list[Follower] = []

    def train(self, training: Training) -> None:
        self._followers, names, paces, first, last = [], [], [], math.inf, -math.inf
        for name, profile in training.roles.profiles.items():
            trace = training.trace(name)
            times = trace.times[trace.codes == NUMBER]
            if profile.role not in ("alarm", "battery", "event", "total") and 2 * len(times) > len(
                trace.times
            ):
                names.append(name)
                # A sensor's pace is that of its quicker changes, since a reading that repeats leaves no row.
                paces += np.sort(np.diff(trace.times))[(len(trace.times) - 1) // 4 :][:1].tolist()
                first, last = min(first, float(times[0])), max(last, float(times[-1]))
        if not names:
            return
        periods = gaps(training.history.outages, (max(first, training.since), math.nextafter(last, math.inf)))
        pace = sorted(paces)[len(paces) // 4] if paces else 1.0
        # A whole number of the quicker sensors' pace, so that the ticks of a table fall on its rows.
        least_step = max(sum(stop - start for start, stop in periods) / Parameters.MOST_TICKS, 1.0)
        grid = Grid(last, pace * math.ceil(least_step / pace))
        ticks = np.concatenate([[], *(grid.ticks(*period) for period in periods)])
        for group in related_groups(names, training, ticks):
            if not training.budget.stopped:
                self._train_group(group, grid, ticks, training)

    def _train_group(self, names: list[str], grid: Grid, ticks: Floats, training: Training) -> None:
        values = training.table(names, ticks)
        for column, name in enumerate(names):  # round the baseline to match readings that have lost decimals
            later = training.history.trace(name, max(training.until, training.now - WEEK), training.now)
            numbers = later.numbers[(later.times >= training.until) & (np.abs(later.numbers) > 0)]
            if len(numbers) >= Parameters.TELLING_CHANGES and (grain := grains_of(numbers).min()):
                values[:, column] = np.rint(values[:, column] / grain) * grain
        enough = np.count_nonzero(~np.isnan(values), axis=0) >= Parameters.LEAST_TICKS
        self.learning |= {name: HOUR for name, kept in zip(names, enough, strict=True) if not kept}
        if names := [name for name, kept in zip(names, enough, strict=True) if kept]:
            heard = ~np.isnan(values).all(axis=1)
            model = Model(names, values[np.ix_(heard, enough)], _hours(training, ticks)[heard], grid.step)
            model.thresholds *= [training.widening(name) for name in names]
            blamable = np.array([training.roles.profiles[name].role != "input" for name in names])
            ends = [
                max((p.trouble.ended or 0.0 for p in training.past.get(_key(n), ())), default=0.0)
                for n in names
            ]
            self._followers.append(Follower(model, grid, blamable, np.array(ends)))
            self.watching |= {
                n: ["leaving the baseline"] for n, each in zip(names, blamable, strict=True) if each
            }

    def judge(self, batch: Batch) -> Iterator[Report]:
        yield from batch.abandoned(_key(""), self.watching)
        for follower in self._followers:
            yield from follower.judge(batch)
        self.outdated = any(follower.is_rounder for follower in self._followers)


def related_groups(names: list[str], training: Training, ticks: Floats) -> Iterator[list[str]]:
    """Each group grows by the sensor that is most correlated with one of its members."""
    size = math.ceil(len(names) / math.ceil(len(names) / Parameters.GROUP_SIZE))
    sketch = training.table(names, ticks[:: len(ticks) // 500 + 1])
    sketch = np.nan_to_num(sketch - _known_mean(sketch))
    sketch /= np.maximum(np.linalg.norm(sketch, axis=0), 1e-100)
    free = np.ones(len(names), bool)
    while free.any():
        members: list[int] = []
        likeness = np.zeros(len(names))
        while len(members) < size and free.any():
            members.append(int(np.argmax(np.where(free, likeness, -1))))
            free[members[-1]] = False
            likeness = np.maximum(likeness, np.abs(sketch[:, members[-1]] @ sketch))
        yield [names[member] for member in sorted(members)]
