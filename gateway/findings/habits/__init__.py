"""Habits, from the history: what follows what, when, and for how long. docs/findings.md has the method.

`steps` says what sensors do, and `model` what a habit is and how its occasions are counted. `follows` and
`routines` find them. `repeats` leaves each fact once, and `ranking` puts the best first.
"""

from gateway.findings.habits.model import Follows, LearntHabit, Routine, UsualLength, occasions_of, wait_for
from gateway.findings.habits.search import HabitSearch
from gateway.findings.habits.steps import Step

__all__ = [
    "Follows",
    "HabitSearch",
    "LearntHabit",
    "Routine",
    "Step",
    "UsualLength",
    "occasions_of",
    "wait_for",
]
