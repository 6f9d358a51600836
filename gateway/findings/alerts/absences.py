"""Sensors that have gone offline or fallen silent. The sensor policy decides who is away, and this decides
when that is worth an alert."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gateway.api.alerts import AlertKind
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.core.readings import HOME_ASSISTANT, NUMBER, OFFLINE, SILENT, UNKNOWN, SensorInfo, Trace
from gateway.findings.alerts.detector import Batch, Detector, Recovery, Report, Training, Trouble, turns
from gateway.findings.roles import COOLERS, declared_role, device_of, is_alarm, name_words, quantity_of
from gateway.wording import alerts as wording

_KINDS: dict[int, AlertKind] = {OFFLINE: "offline", SILENT: "silent"}
# The least code of a row that ends an absence. A report with no valid reading still ends a silence.
_BACK = {OFFLINE: NUMBER, SILENT: UNKNOWN}


class Parameters:
    """Promises in the manual."""

    # Long enough to hear from all the devices behind a bridge, and to pass over a quick reconnection.
    LEAST_WAIT = 5.0
    # Radios lose reports. The wait for a silent sensor is at least one more beat. It grows by this factor
    # with each lapse that it has come back from, and once for any other sensor's.
    LEAST_SILENCE, GROWTH, MOST_SILENCE = 2.0 * MINUTE, 10, 8.0 * HOUR
    RESTART = 5.0 * MINUTE  # Home Assistant makes its entities unavailable whenever it restarts
    # Devices that drop out within this time have one cause. Silence is noticed at each one's own pace.
    OFFLINE_TOGETHER, SILENT_TOGETHER = 2.0 * MINUTE, 30.0 * MINUTE
    BEATS = 4  # a sensor falls silent within this many of its beats
    # What has been away this often, as a television is each night, may stay away for this many times as long.
    RECURRING, TOLERANCE = 3, 2.0
    LAPSE = 2.0 * HOUR  # shorter absences come of a poor network, so one sensor's speak for all
    ONE_OCCASION = 2.0 * MINUTE  # sensors that come back this close together were away once
    INVALID = 2.0 * HOUR  # of errors from a sensor that guards something. Any other may send them for a night
    # An inverter's output fades from one share of the day's highest to another over several readings, and
    # then it sleeps for a night.
    BUSY, FADED, FADING_READINGS, NIGHT = 0.5, 0.1, 3, 20.0 * HOUR


class Absence(NamedTuple):
    """A time in which a sensor is away. `until` is infinite while it lasts."""

    since: float
    until: float
    code: int
    sensor: str

    @property
    def nearby(self) -> float:
        return Parameters.OFFLINE_TOGETHER if self.code == OFFLINE else Parameters.SILENT_TOGETHER


class LongestAbsences:
    """The longest few as they stood at each time, so that no absence is judged by a later one."""

    def __init__(self) -> None:
        self._ends: list[float] = []  # of each occasion
        self._times: list[float] = []
        self._longest: list[list[Absence]] = [[]]  # before the first time, and from each on

    def add(self, absence: Absence) -> None:
        """They come in the order of their ends."""
        known = self._longest[-1]
        if not self._ends or absence.until - self._ends[-1] > Parameters.ONE_OCCASION:
            self._ends.append(absence.until)
            longest = sorted([*known, absence], key=lambda each: each.since - each.until)[
                : Parameters.RECURRING
            ]
            if longest != known:
                self._times.append(absence.until)
                self._longest.append(longest)

    def count(self, moment: float) -> int:
        return bisect_right(self._ends, moment)

    def allowance(self, moment: float) -> float:
        """The very longest is passed over, since it may have been a fault."""
        longest = self._longest[bisect_right(self._times, moment)]
        if len(longest) < Parameters.RECURRING:
            return 0.0
        return Parameters.TOLERANCE * (longest[1].until - longest[1].since)


class Absences(Detector):
    """Learns from each absence as soon as it is over."""

    def __init__(self) -> None:
        super().__init__()
        self._pinned = False
        # By sensor, and for the short lapses of all sensors by their code.
        self._past: dict[str | int, LongestAbsences] = defaultdict(LongestAbsences)
        self._longest_invalid: dict[str, float] = {}

    def train(self, training: Training) -> None:
        self._past, self._pinned = defaultdict(LongestAbsences), training.pinned
        confirmed = {
            (p.trouble.sensor, p.trouble.since) for ps in training.past.values() for p in ps if p.confirmed
        }
        found, self._longest_invalid = [], {}
        for name in training.first_heard:
            trace = training.history.trace(name, training.since, training.until)
            found += _absences(name, trace)
            self._longest_invalid[name] = np.diff(trace.times)[trace.codes[:-1] == UNKNOWN].max(initial=0.0)
        self._note([each for each in found if (each.sensor, each.since) not in confirmed])

    def _note(self, absences: list[Absence]) -> None:
        for each in sorted((each for each in absences if each.until < math.inf), key=lambda each: each.until):
            self._past[each.sensor].add(each)
            if each.until - each.since <= Parameters.LAPSE:
                self._past[each.code].add(each)

    def judge(self, batch: Batch) -> Iterator[Report]:
        absences: list[Absence] = []
        for name, trace in batch.traces.items():
            absences += _absences(name, trace)
            yield from _invalid_readings(batch.sensors[name], self._longest_invalid.get(name, 0.0), batch)
            if known := batch.troubles.get(_key(name)):
                heard = trace.times[trace.codes >= _BACK[SILENT if known.kind == "silent" else OFFLINE]]
                yield from (Recovery(known.key, max(time, batch.since)) for time in heard[:1].tolist())
        self._note([] if self._pinned else absences)
        absences.sort()
        starts = [each.since for each in absences]
        told: set[Absence] = set()  # named in an earlier one's sentence
        for absence in absences:
            if _key(absence.sensor) in batch.troubles and absence.since <= batch.since:
                continue
            end = min(absence.until, batch.until)
            if (noticed := self._due(absence, batch, end)) >= end:
                continue
            first, stop = bisect_left(starts, absence.since - absence.nearby), bisect_right(starts, noticed)
            fellows = [each for each in absences[first:stop] if _left_together(each, absence, noticed)]
            device = device_of(batch.sensors[absence.sensor])
            own = [each for each in fellows if device and device_of(batch.sensors[each.sensor]) == device]
            named = own if absence in told else [each for each in fellows if each not in told]
            told.update(named)
            yield _trouble(absence, noticed, named, own, batch)
            if absence.until < math.inf:
                yield Recovery(_key(absence.sensor), absence.until)

    def _due(self, absence: Absence, batch: Batch, end: float) -> float:
        """The wait begins afresh after a time in which nobody was listening."""
        sensor = batch.sensors[absence.sensor]
        least = (
            Parameters.RESTART
            if sensor.on_change and (sensor.entity_id or sensor.name == HOME_ASSISTANT)
            else 0.0
        )
        if absence.code == SILENT:
            own, others = (self._past[each].count(absence.since) for each in (absence.sensor, SILENT))
            lapses = min(own + (others > own), 10)
            first_wait = max(Parameters.LEAST_SILENCE, sensor.beat or 0.0)
            least = max(least, min(first_wait * Parameters.GROWTH**lapses, Parameters.MOST_SILENCE))
        allowances = (self._past[each].allowance(absence.since) for each in (absence.sensor, absence.code))
        wait = max(*allowances, least, Parameters.LEAST_WAIT)
        if absence.since + wait < end and _went_to_sleep(absence, batch):
            wait = max(wait, Parameters.NIGHT)
        due = absence.since + wait
        for first, last in batch.history.outages:
            if first <= due < last + wait and absence.since <= last:
                due = last + wait
        return max(due, batch.since)


def _key(name: str) -> str:
    return f"link {name}"


def _absences(name: str, trace: Trace) -> list[Absence]:
    """Each runs from a row that says so to the next reading."""
    if not len(trace.codes) or trace.codes.min() > SILENT:
        return []
    rows = np.flatnonzero(trace.codes <= SILENT)
    back = {code: np.append(np.flatnonzero(trace.codes >= _BACK[code]), len(trace.codes)) for code in _BACK}
    silent, offline = (back[code][back[code].searchsorted(rows)] for code in (SILENT, OFFLINE))
    back_at, firsts = np.unique(np.where(trace.codes[rows] == SILENT, silent, offline), return_index=True)
    ends, rows = np.append(trace.times, math.inf)[back_at], rows[firsts]
    columns = trace.times[rows].tolist(), ends.tolist(), trace.codes[rows].tolist()
    return [Absence(since, until, code, name) for since, until, code in zip(*columns, strict=True)]


def _invalid_readings(sensor: SensorInfo, longest: float, batch: Batch) -> Iterator[Report]:
    """A probe that has come loose sends only errors or blanks. It has done so for `longest` before."""
    key, profile = f"invalid {sensor.name}", batch.roles.profiles.get(sensor.name)
    is_judged = sensor.beat and profile and profile.numeric and profile.role != "input"
    if key not in batch.troubles and not (is_judged and UNKNOWN in batch.traces[sensor.name].codes):
        return
    tolerated = max(Parameters.NIGHT, Parameters.TOLERANCE * longest)
    wait = Parameters.INVALID if _guards(sensor, batch) else tolerated
    times, _, codes, _ = batch.trace(sensor.name, batch.since - wait)
    for turn in turns(times, codes == UNKNOWN, codes >= NUMBER, batch, key in batch.troubles, (wait, 0.0)):
        since = float(times[turn.row])
        if not turn.opens:
            yield Recovery(key, turn.noticed)
        elif not batch.unheard(np.linspace(since, turn.noticed)).any():
            yield Trouble(
                key=key,
                kind="silent",
                sensor=sensor.name,
                since=since,
                noticed=turn.noticed,
                nearby=Parameters.SILENT_TOGETHER,
                **wording.invalid(sensor, batch.clock(since)),
            )


def _guards(sensor: SensorInfo, batch: Batch) -> bool:
    has_limit = sensor.alert_above is not None or sensor.alert_below is not None
    return has_limit or bool(name_words(sensor) & COOLERS) or is_alarm(sensor, batch.traces[sensor.name])


def _went_to_sleep(absence: Absence, batch: Batch) -> bool:
    """Whether its device's power faded away first, as an inverter's does at dusk."""
    device = device_of(batch.sensors[absence.sensor])
    for name, sensor in batch.sensors.items():
        if (name == absence.sensor or (device and device_of(sensor) == device)) and quantity_of(
            sensor
        ) == "power":
            trace = batch.history.trace(name, absence.since - DAY, absence.since)
            numbers = trace.numbers[trace.codes == NUMBER]
            shares = numbers / (numbers.max(initial=0) or 1.0)
            since_busy = shares[np.flatnonzero(shares > Parameters.BUSY).max(initial=0) :]
            fading = np.count_nonzero(since_busy > Parameters.FADED) > Parameters.FADING_READINGS
            if fading and shares[-1] < Parameters.FADED:
                return True
    return False


def _left_together(other: Absence, absence: Absence, moment: float) -> bool:
    return other != absence and abs(other.since - absence.since) < absence.nearby and moment < other.until


def _trouble(
    absence: Absence, noticed: float, fellows: list[Absence], own: list[Absence], batch: Batch
) -> Trouble:
    """`own` are the fellows on its own device."""
    kind, since = _KINDS[absence.code], batch.clock(absence.since)
    groups = ([batch.sensors[each.sensor] for each in (absence, *group)] for group in (fellows, own))
    together, alone = (wording.away(kind, group, list(map(device_of, group)), since) for group in groups)
    return Trouble(
        key=_key(absence.sensor),
        kind=kind,
        sensor=absence.sensor,
        since=absence.since,
        noticed=noticed,
        alone=alone["sentence"],
        company=[each.sensor for each in fellows],
        # One that reports seldom is missed long after those that failed with it.
        nearby=max(
            absence.nearby, Parameters.BEATS * (batch.sensors[absence.sensor].beat or 0) * (kind == "silent")
        ),
        priority="low" if _can_wait(absence, noticed, batch) else "normal",
        **together,
    )


def _can_wait(absence: Absence, noticed: float, batch: Batch) -> bool:
    """It is an input, or it guards nothing and most of its device's other readings are still coming."""
    sensor = batch.sensors[absence.sensor]
    if declared_role(sensor) == "input":
        return True
    if absence.code != SILENT or _guards(sensor, batch) or not (device := device_of(sensor)):
        return False
    beating = (name for name, each in batch.sensors.items() if each.beat and device_of(each) == device)
    codes = [code for name in beating for code in batch.history.trace(name, noticed, noticed + 1).codes[:1]]
    return 2 * sum(code >= NUMBER for code in codes) >= len(codes) > 1
