"""Habits, from the history: what follows what, when, and for how long. docs/habits.md has the method.

`steps` says what sensors do, and `model` what a habit is and how its occasions are counted. `follows`,
`routines` and `durations` each find one kind. `chains` and `ranking` leave each fact once, best first.
"""

from gateway.findings.habits.model import (
    Follows,
    LearntHabit,
    Occasions,
    Routine,
    UsualLength,
    occasions_of,
    wait_for,
)
from gateway.findings.habits.search import HabitSearch
from gateway.findings.habits.steps import Step

__all__ = [
    "Follows",
    "HabitSearch",
    "LearntHabit",
    "Occasions",
    "Routine",
    "Step",
    "UsualLength",
    "occasions_of",
    "wait_for",
]
