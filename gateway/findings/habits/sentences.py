"""A habit in its owner's words."""

from gateway.findings.habits.conditions import Circumstance, Hours, KindOfDay
from gateway.findings.habits.model import MACHINE_SECONDS, Follows, LearntHabit, Routine, UsualLength
from gateway.findings.habits.steps import Step
from gateway.wording.readings import amount, becoming, length, state, time_of_day, title
from gateway.wording.sentences import percent

_DAYS = {"all": "days", "weekdays": "weekdays", "weekends": "weekend days"}
_EXACT_DIGITS = 8
# A usual delay is worth its words when it says much more than the window does.
_TELLING_DELAY = 0.8


def sentence(habit: LearntHabit) -> str:
    match habit:
        case Follows():
            text = _follows(habit)
        case Routine():
            when = f"{'at' if habit.automated else 'at about'} {time_of_day(habit.at)}"
            text = f"{action(habit.steps[0])} {when}: on {_tally(habit)} {_DAYS[habit.days]}."
        case UsualLength():
            text = _duration(habit)
    return f"{text} This looks automated." if habit.automated else text


def _tally(habit: LearntHabit) -> str:
    return f"{habit.held:,} of {habit.occasions:,}"


def action(step: Step) -> str:
    name = title(step.sensor)
    if step.edge is not None:
        verb = "passes" if step.kind == "rises" else "falls below"
        return f"{name} {verb} {amount(step.edge, step.sensor, _EXACT_DIGITS)}"
    word = state(step.item, step.sensor)
    return f"{name} reports {word}" if step.kind == "event" else f"{name} {becoming(word)}"


def _follows(habit: Follows) -> str:
    condition = f" {circumstance(habit.condition)}" if habit.condition else ""
    outcomes = ", then ".join(map(action, habit.steps[1:]))
    within = f"{', all' * (len(habit.steps) > 2)} within {length(habit.within, at_most=True)}"
    if MACHINE_SECONDS < habit.delay < _TELLING_DELAY * habit.within:
        within += f" (usually {length(habit.delay)})"
    lead = "After"
    if not habit.delays[habit.outcomes].any():
        lead, outcomes, within = "When", outcomes.replace(", then ", " and "), " at the same time"
    chance = "under 1%" if habit.chance < 0.01 else percent(habit.chance)
    claim = f"{lead} {action(habit.cause)}{condition}, {outcomes}{within}"
    return f"{claim}: {_tally(habit)} times, against {chance} by chance."


def circumstance(condition: Circumstance) -> str:
    if isinstance(condition, Hours):
        return f"between {condition.first:02}:00 and {condition.stop or 24:02}:00"
    if isinstance(condition, KindOfDay):
        return "on a weekday" if condition.days == "weekdays" else "at the weekend"
    step = condition.step
    if step.edge is None:
        word = state(step.item, step.sensor)
        return {"below_horizon": "after dark", "above_horizon": "in daylight"}.get(
            word, f"while {title(step.sensor)} is {word}"
        )
    edge = amount(step.edge, step.sensor, _EXACT_DIGITS)
    return f"while {title(step.sensor)} is {f'{edge} or more' if step.kind == 'rises' else f'below {edge}'}"


def _duration(habit: UsualLength) -> str:
    step = habit.steps[0]
    usually = f"{title(step.sensor)} is {state(step.item, step.sensor)} for about {length(habit.usual)}"
    limit = length(habit.limit, at_most=True)
    if habit.held == habit.occasions:
        return f"{usually}, and never for more than {limit}: {habit.occasions:,} times."
    longest = f"The longest was {length(habit.longest)}."
    return f"{usually}, and for at most {limit} in {_tally(habit)} times. {longest}"
