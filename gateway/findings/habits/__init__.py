"""Habits, from the history: what follows what, when, and for how long. docs/habits.md has the method."""

from gateway.findings.habits.model import Follows, LearntHabit, Routine, UsualLength
from gateway.findings.habits.search import HabitSearch, find_habits
from gateway.findings.habits.steps import Step

__all__ = ["Follows", "HabitSearch", "LearntHabit", "Routine", "Step", "UsualLength", "find_habits"]
