"""Looks for all three kinds of habit in a period of the history."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Protocol, TypeVar

from gateway.api.habits import HabitKind
from gateway.core.calendar import Calendar
from gateway.findings.habits.chains import condensed
from gateway.findings.habits.chance import Period
from gateway.findings.habits.durations import find_durations
from gateway.findings.habits.follows import find_follows
from gateway.findings.habits.model import Follows, LearntHabit, Routine, UsualLength
from gateway.findings.habits.ranking import ranked
from gateway.findings.habits.routines import find_routines, leading
from gateway.findings.habits.steps import Step, steps_of
from gateway.history import History
from gateway.mining.budget import Budget

# The steps may take this share of a query's memory. The rest is for the tests and what they find.
_SHARE_FOR_STEPS = 0.5

SomeHabit = TypeVar("SomeHabit", bound=LearntHabit)


class HabitFilter(Protocol):
    """Picks some habits. It is asked before repeats are taken out, so that what is asked for is not lost."""

    def __call__(self, habits: Sequence[SomeHabit], /) -> list[SomeHabit]: ...


class HabitSearch:
    """One search, whose parts are worked out when they are first asked for."""

    def __init__(
        self,
        history: History,
        calendar: Calendar,
        since: float,
        until: float,
        budget: Budget,
        sensors: Iterable[str] | None = None,
    ) -> None:
        start = max(since, history.start)
        self.period = Period(start, max(min(until, history.end), start), calendar)
        self.steps: list[Step] = []
        self.left_out: list[str] = []  # sensors that change too often to fit in the budget
        self._budget = budget
        room = _SHARE_FOR_STEPS * budget.memory
        # A device and Home Assistant's statestream may both tell of one entity.
        entities: set[str | None] = set()
        for name in sorted(history.sensors if sensors is None else sensors):
            sensor = history.sensors[name]
            if sensor.role == "battery" or sensor.entity_id in entities or budget.stopped:
                continue
            states = history.states(name, since, until)
            steps = steps_of(sensor, states, self.period.end, history.outages)
            if (size := sum(step.nbytes for step in steps)) > room:
                self.left_out.append(name)
            else:
                self.steps += steps
                room -= size
                entities |= {sensor.entity_id} if sensor.entity_id and steps else set()

    @cached_property
    def links(self) -> list[Follows]:
        """Every pair of steps that is more than chance, before repeats are taken out."""
        return [
            link for link in find_follows(self.steps, self.period, self._budget) if _is_news(link.outcome)
        ]

    @cached_property
    def routines(self) -> list[Routine]:
        """Every sensor's routines, whether or not they follow from another's."""
        return find_routines(list(filter(_is_news, self.steps)), self.period, self._budget)

    @cached_property
    def durations(self) -> list[UsualLength]:
        return list(find_durations(list(filter(_is_news, self.steps))))

    def listed(self, kind: HabitKind | None = None, wanted: HabitFilter = list) -> list[LearntHabit]:
        """The habits that `wanted` lets through, each fact once, best first."""
        habits: list[LearntHabit] = []
        if kind in (None, "follows"):
            habits += condensed(wanted(self.links), self.period)
        if kind in (None, "routine"):
            habits += leading(wanted(self.routines), self.links)
        if kind in (None, "duration"):
            habits += wanted(self.durations)
        return ranked(habits)

    def find(self, habit_id: str) -> LearntHabit | None:
        """The habit of this id, even if the list says it as a part of another."""
        return next(
            (each for each in (*self.listed(), *self.links, *self.routines) if each.id == habit_id), None
        )


def _is_news(step: Step) -> bool:
    """The sun may be a habit's cause or condition. That it rises is no habit."""
    return not (step.sensor.entity_id or "").startswith(("sun.", "sensor.sun_"))


def find_habits(
    history: History, calendar: Calendar, since: float, until: float, budget: Budget
) -> list[LearntHabit]:
    """All habits, best first."""
    return HabitSearch(history, calendar, since, until, budget).listed()
