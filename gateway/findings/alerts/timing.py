"""How long each of a sensor's spells may last, and what is raised when one lasts longer."""

import math
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from gateway.api.alerts import AlertKind
from gateway.core.arrays import Bools
from gateway.core.calendar import DAY, HOUR, WEEK
from gateway.core.health import stuck_after
from gateway.core.readings import NUMBER, SensorInfo
from gateway.findings.alerts.activity import Clocks
from gateway.findings.alerts.lengths import DAILY, IGNORED, IGNORED_FOR, Lengths, spells_of
from gateway.findings.alerts.rests import Rests
from gateway.findings.alerts.rounding import grains_of
from gateway.findings.alerts.trouble import Lesson, senses_people

# People keep weekly hours.
LEARNING = WEEK
# A sensor whose rests are all shorter than this is driven by a machine, and is not said to be quiet.
_LEAST_QUIET = 6.0 * HOUR
# Someone may stay in a room for a while, and no harm comes of it.
_LEAST_STAY = 3.0 * HOUR
# The words for states in which a thing may be left for any time, unless its sensor has died.
_AT_EASE = ("closed", "clear")
# Enough readings to show how many decimals a number has.
_LAST_VALUES = 99

Value = float | str | None


class Limit(NamedTuple):
    """How long a spell may last, what is raised after that, and the longest that is usual."""

    seconds: float
    kind: AlertKind
    longest: float


_NO_LIMIT = Limit(math.inf, "quiet", math.inf)


@dataclass
class Timing:
    """What one sensor's spells are like, and where the judging of them stands."""

    overall: Lengths | None
    by_state: dict[Value, Lengths]
    states: list[Value]  # all that were seen, however seldom
    measure: bool  # it reads amounts, and not states
    senses_people: bool
    at_ease: list[str]
    rests: Rests
    watched: float
    extremes: tuple[float, ...]  # a number's lowest and highest, where it may rest for any time
    grain: float  # the place of a number's last digit
    begun: float  # the start of the last spell that was seen
    next_look: float = -math.inf  # no spell can be too long before this

    def limit(self, value: Value) -> Limit:
        if self.measure:
            if not (self.overall and isinstance(value, float)) or value in self.extremes:
                return _NO_LIMIT
            return Limit(
                stuck_after(self.overall.longest, self.watched, value), "stuck", self.overall.longest
            )
        own = self.by_state.get(value)
        resting = own is self._at_rest
        quiet = _NO_LIMIT
        if known := own if own and resting else self.overall:
            quiet = Limit(known.too_still(self.rests.steady or self.entered_daily), "quiet", known.longest)
        if not own or value in self.at_ease:
            return quiet._replace(seconds=max(quiet.seconds, DAY))
        if own.too_long < _LEAST_QUIET or (not resting and own.too_long < quiet.seconds):
            return Limit(max(own.too_long, _LEAST_STAY if self.senses_people else 0), "too_long", own.longest)
        return quiet

    @property
    def _at_rest(self) -> Lengths | None:
        """Of the state in which it spends the most time."""
        return max(self.by_state.values(), key=attrgetter("total"), default=None)

    @property
    def entered_daily(self) -> bool:
        rests = self._at_rest or self.overall
        return self.senses_people and rests is not None and rests.longest <= DAILY

    def other_than(self, value: Value) -> Value:
        """The other state of a sensor that has just two."""
        others = [state for state in self.states if state != value]
        return others[0] if len(others) == 1 else None

    @property
    def least_limit(self) -> float:
        values: list[Value] = [math.inf] if self.measure else [None, *self.by_state]
        return min(self.limit(value).seconds for value in values)


def learn_timing(sensor: SensorInfo, lesson: Lesson, clocks: Clocks, measure: bool) -> Timing | None:
    trace = lesson.trace(sensor.name)
    spells = spells_of(trace, lesson.until, clocks.lived, sensor.role == "event")
    normal = np.isin(spells.starts, [since for since, _ in lesson.normal.get(sensor.name, ())])
    over = normal | (np.arange(len(normal)) < len(normal) - 1)
    # What happened before anything could be judged is taken as the sensor's way.
    early = spells.starts < lesson.history.start + LEARNING
    ignored = (spells.lengths >= IGNORED) & (np.append(spells.starts[1:], 0) > lesson.now - IGNORED_FOR)
    vouched = spells.lengths * (normal | early | ignored)

    def lengths(chosen: Bools | bool = True) -> Lengths | None:
        rows = over & chosen
        most = float(vouched[rows].max(initial=0))
        return Lengths.of(spells.starts[rows], spells.lengths[rows], most, lesson.pinned or measure)

    values = np.where(trace.codes == NUMBER, trace.numbers, trace.codes)[spells.rows]
    firsts = np.unique(values[:0] if measure or sensor.role == "event" else values, return_index=True)[1]
    states = {trace.value(spells.rows[first]): lengths(values == values[first]) for first in firsts}
    overall, by_state = lengths(), {state: known for state, known in states.items() if known}
    if not (overall or by_state):
        return None
    return Timing(
        overall=overall,
        by_state=by_state,
        states=list(states),
        measure=measure,
        senses_people=senses_people(sensor),
        at_ease=[label for label, word in sensor.words.items() if word in _AT_EASE] + list(_AT_EASE),
        rests=Rests(None, 0)
        if measure
        else Rests.of(spells.starts, over, clocks, lesson.until, lesson.pinned),
        watched=lesson.outlines[sensor.name].watched,
        extremes=tuple(edge for edge in (values.min(), values.max()) if np.count_nonzero(values == edge) > 1),
        grain=float(np.median(grains_of(values[-_LAST_VALUES:]))),
        begun=float(spells.starts[-1]),
    )
