"""The three kinds of habit. Each carries its occasions, so that every figure can be shown and checked."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from gateway.api.habits import Days, HabitKind
from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAY, DAYPARTS
from gateway.findings.habits.conditions import Circumstance
from gateway.findings.habits.steps import Step
from gateway.findings.muting import finding_id

# What nearly always happens this soon, or this punctually, is done by a machine.
MACHINE_SECONDS = 2.0
MACHINE_SHARE = 0.9


@dataclass(frozen=True, eq=False, kw_only=True)
class LearntHabit:
    """What all habits have: their steps in order, and each time that they were put to the test."""

    kind: ClassVar[HabitKind]
    steps: tuple[Step, ...]
    times: Floats
    outcomes: Bools  # by occasion: whether it held
    evidence: float = 0.0  # minus the logarithm of the p-value
    automated: bool = False

    @property
    def occasions(self) -> int:
        return len(self.times)

    @property
    def held(self) -> int:
        return int(np.count_nonzero(self.outcomes))

    @property
    def share(self) -> float:
        return self.held / self.occasions

    @cached_property
    def sensors(self) -> list[str]:
        return [step.sensor.name for step in self.steps]

    @property
    def id(self) -> str:
        return finding_id("h", [self.kind, *(step.key for step in self.steps), *self._distinctions()])

    def _distinctions(self) -> list[str]:
        return []


@dataclass(frozen=True, eq=False, kw_only=True)
class Follows(LearntHabit):
    """After the first step, each of the others is taken in turn. Most have two steps."""

    kind = "follows"
    windows: tuple[float, ...]  # for each later step, the seconds that it may take after the one before
    delays: Floats  # by occasion: from the first step to the last
    chance: float  # how often it holds at the same times on other days
    nearby_chance: float  # how often it holds a little earlier or later on the same days
    condition: Circumstance | None = None

    @property
    def cause(self) -> Step:
        return self.steps[0]

    @property
    def outcome(self) -> Step:
        return self.steps[-1]

    @property
    def within(self) -> float:
        return sum(self.windows)

    @cached_property
    def delay(self) -> float:
        return float(np.median(self.delays[self.outcomes]))


@dataclass(frozen=True, eq=False, kw_only=True)
class Routine(LearntHabit):
    """A step that is taken at about the same local time. Its occasions are days."""

    kind = "routine"
    at: float  # seconds after local midnight
    leeway: float  # to either side
    days: Days

    def _distinctions(self) -> list[str]:
        return [self.days, DAYPARTS[int(self.at * len(DAYPARTS) // DAY)]]


@dataclass(frozen=True, eq=False, kw_only=True)
class UsualLength(LearntHabit):
    """How long a state lasts. Its occasions are spells, and those that end within `limit` hold."""

    kind = "duration"
    usual: float
    longest: float
    limit: float
    spread: float  # the upper quartile of the lengths over the lower
