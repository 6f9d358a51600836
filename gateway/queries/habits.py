"""`habits`: what follows what, when, and for how long."""

from collections.abc import Sequence

import numpy as np

from gateway.api.habits import Habit, HabitsParams, HabitsReply, Occasions
from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAY
from gateway.core.errors import GatewayError
from gateway.core.items import Batch
from gateway.core.text import listed
from gateway.findings.habits import Follows, HabitSearch, LearntHabit, Routine, UsualLength
from gateway.findings.habits.search import SomeHabit
from gateway.findings.habits.sentences import circumstance, held_means, sentence
from gateway.findings.habits.steps import MIN_OCCASIONS, WhileIn
from gateway.findings.stats.evidence import p_value
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint, matching, parse
from gateway.queries.data import QueryData
from gateway.window import Window
from gateway.wording.readings import length

# With less history than this, "give it time" is the likeliest reason for an empty list.
_SETTLED = 14 * DAY
NEWEST_OCCASIONS = 1_000  # in a finding's evidence: more cannot be told apart on a chart


def answer(params: HabitsParams, data: QueryData, budget: Budget) -> HabitsReply:
    parse(params.where)  # a mistake in it is told even when there is no habit to judge
    search = HabitSearch(data.history, data.calendar, *data.period(params), budget)
    if params.id is not None:
        return _with_evidence(search, params.id, budget)

    def wanted(habits: Sequence[SomeHabit]) -> list[SomeHabit]:
        shown = [habit for habit in habits if not any(map(data.muted.hides_sensor, habit.sensors))]
        return _passing(params.where, [habit for habit in shown if _leads_to(params.then, habit)], search)

    def is_muted(line: LearntHabit) -> bool:
        """By the id of any of its parts, so that it does not come back under another."""
        return any(data.muted.hides(each.id, []) for each in (line, *line.repeats))

    found = [each for each in search.listed(params.kind, wanted) if not is_muted(each)]
    reply = HabitsReply(
        habits=[row(habit, params.evidence) for habit in found[: params.limit]],
        total=len(found),
        complete=not (budget.stopped or search.left_out),
    )
    if budget.stopped:
        reply["note"] = "The search ran out of time. Give it a longer `timeout`, or a later `since`."
    elif search.left_out:
        left_out = listed(search.left_out, most=3)
        reply["note"] = f"The changes of {left_out} did not fit in one query. Give a later `since`."
    elif not found:
        reply["note"] = _why_none(params, data, search)
    return reply


def _with_evidence(search: HabitSearch, habit_id: str, budget: Budget) -> HabitsReply:
    habit = search.find(habit_id)
    if habit is None:
        raise no_such(habit_id, budget)
    return HabitsReply(habits=[row(habit, evidence=True)], total=1, complete=not budget.stopped)


def no_such(finding: str, budget: Budget) -> GatewayError:
    if budget.stopped:
        return GatewayError("limit", "The search ran out of time. Give it a longer `timeout`.")
    advice = "`gateway habits` and `gateway rules` show the ids. Ask about the same period as they did."
    return GatewayError("bad_request", f"No habit or rule has the id {finding[:40]!r}. {advice}")


def row(habit: LearntHabit, evidence: bool) -> Habit:
    times, _, held, happened = habit.record
    if isinstance(habit, Routine):
        times = np.where(held, happened, times)
    condition = habit.condition if isinstance(habit, Follows) else None
    steps = (*habit.steps, condition.step) if isinstance(condition, WhileIn) else habit.steps
    shown = Habit(
        id=habit.id,
        kind=habit.kind,
        sensors=habit.sensors,
        items=[step.item.name for step in habit.steps],
        thresholds=[
            {"sensor": step.sensor.name, "value": step.edge} for step in steps if step.edge is not None
        ],
        sentence=sentence(habit),
        occasions=habit.occasions,
        held=habit.held,
        held_means=held_means(habit),
        last_failed=last_failed(times, held),
        automated=habit.automated,
    )
    if habit.repeats:
        shown["repeats"] = [row(each, evidence) for each in habit.repeats]
    if evidence:
        shown["evidence"] = as_evidence(times, held)
    match habit:
        case Follows():
            shown["within"], shown["delay"], shown["chance"] = habit.within, habit.delay, habit.chance
            shown["p_value"] = p_value(habit.evidence - habit.correction)
            if habit.rooms:
                shown["rooms"] = list(habit.rooms)
            if condition:
                shown["condition"] = circumstance(condition)
            if isinstance(condition, WhileIn):
                shown["condition_sensor"] = condition.step.sensor.name
        case Routine():
            shown["at"], shown["days"], shown["within"] = habit.at, habit.days, float(habit.leeway)
            shown["p_value"] = p_value(habit.evidence - habit.correction)
        case UsualLength():
            shown["usual"], shown["longest"] = habit.usual, habit.longest
            shown["rest"], shown["per_day"] = habit.rest, habit.a_day
    return shown


def as_evidence(times: Floats, held: Bools, most: int = NEWEST_OCCASIONS) -> Occasions:
    evidence = Occasions(times=times[-most:].tolist(), held=held[-most:].tolist())
    if len(times) > most:
        evidence["omitted"] = len(times) - most
    return evidence


def last_failed(times: Floats, held: Bools) -> float | None:
    return None if held.all() else float(times[~held][-1]) or None


def _leads_to(glob: str | None, habit: LearntHabit) -> bool:
    last = habit.steps[-1]
    return glob is None or any(matching(glob, [last.sensor.name, last.item.name]))


def _passing(where: str | None, habits: list[SomeHabit], search: HabitSearch) -> list[SomeHabit]:
    """The constraint judges the items that a habit's steps enter, so each habit is made a transaction."""
    if not where or not habits:
        return habits
    rows = [[step.item for step in search.steps], *([step.item for step in each.steps] for each in habits)]
    window = Window(block_size=len(rows), blocks=None)
    window.add(Batch.of(rows, [0.0] * len(rows)))
    with window.snapshot() as snapshot:
        view = snapshot.select()
        passes = Constraint(where, view).passes(view.slice(1, len(view)).rows())
    return [habit for habit, passed in zip(habits, passes, strict=True) if passed]


def _why_none(params: HabitsParams, data: QueryData, search: HabitSearch) -> str:
    if not data.history.sensors:
        return (
            "Habits are learnt from readings with times, and there are none. "
            "Give the gateway some days, or a recent recording with `gateway import`."
        )
    if params.then is not None and not any(_names_a_step(params.then, search)):
        return (
            f"Nothing that changes often matches {params.then[:80]!r}. `gateway sensors` lists the sensors."
        )
    if not search.steps:
        return f"No sensor has made the same change {MIN_OCCASIONS} times in this period."
    covered = search.period.end - search.period.start
    if covered < _SETTLED:
        return f"No habit stands out from chance in {length(covered)} of history. Most show within two weeks."
    narrowed = params.kind or params.then or params.where
    return f"No habit {'of that sort ' * bool(narrowed)}stands out from chance in this period."


def _names_a_step(glob: str, search: HabitSearch) -> list[bool]:
    return matching(glob, [name for step in search.steps for name in (step.sensor.name, step.item.name)])
