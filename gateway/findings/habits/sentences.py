"""A habit in its owner's words."""

from gateway.core.calendar import HOUR, MINUTE
from gateway.core.text import listed
from gateway.findings.habits.model import MACHINE_SECONDS, Follows, LearntHabit, Routine, UsualLength
from gateway.findings.habits.steps import Circumstance, Hours, KindOfDay, Step
from gateway.wording.names import as_words, capitalised, the
from gateway.wording.readings import amount, becoming, length, state, time_of_day
from gateway.wording.rules import likewise

_DAYS = {"all": "days", "weekdays": "weekdays", "weekends": "weekend days"}
_ON_DAYS = {"all": "Each day", "weekdays": "On weekdays", "weekends": "At weekends"}
_SUN = {"below_horizon": "after dark", "above_horizon": "in daylight"}
_EXACT_DIGITS = 8
# A usual delay is worth its words when it is under this share of the window.
_MUCH_SOONER = 0.8
# An appliance's programme is known to the minute, and is told so between these lengths.
_PROGRAMME = (1.5 * HOUR, 12 * HOUR)
# From this many runs a day they are counted by the day, and below it by the week.
_DAILY = 0.9


def sentence(habit: LearntHabit) -> str:
    match habit:
        case Follows():
            text = _follows(habit) + likewise("in", list(map(as_words, habit.rooms[1:])))
        case Routine():
            text = _routine(habit)
        case UsualLength():
            text = _duration(habit)
    return capitalised(f"{text} This looks automated." if habit.automated else text)


def held_means(habit: LearntHabit) -> str:
    """What must happen for one occasion to hold."""
    match habit:
        case Follows():
            text = (
                f"{', then '.join(map(action, habit.steps[1:]))} within {length(habit.within, at_most=True)}"
            )
        case Routine():
            first, last = time_of_day(habit.at - habit.leeway), time_of_day(habit.at + habit.leeway)
            text = f"{action(habit.steps[0])} between {first} and {last}"
        case UsualLength():
            text = f"{_lasting(habit.steps[0])} for at most {_run_length(habit.limit, at_most=True)}"
    return f"An occasion holds if {text}."


def action(step: Step) -> str:
    """A step as a clause: "the door opens", "the kettle starts"."""
    return f"{_subject(step)} {_verb(step)}"


def circumstance(condition: Circumstance) -> str:
    if isinstance(condition, Hours):
        return f"between {condition.first:02}:00 and {condition.stop or 24:02}:00"
    if isinstance(condition, KindOfDay):
        return "on a weekday" if condition.days == "weekdays" else "at the weekend"
    return _SUN.get(state(condition.step.item, condition.step.sensor)) or f"while {_lasting(condition.step)}"


def _subject(step: Step) -> str:
    return the(step.sensor, appliance=step.is_load)


def _verb(step: Step) -> str:
    if step.is_load:
        return "stops" if step.is_end else "starts"
    if step.edge is not None:
        return f"{'passes' if step.kind == 'rises' else 'falls below'} {_edge(step)}"
    word = state(step.item, step.sensor)
    return f"reports {word}" if step.kind == "event" else becoming(word)


def _lasting(step: Step) -> str:
    """The state that a step leads to, as a clause."""
    if step.is_load:
        return f"{_subject(step)} {'rests' if step.is_end else 'runs'}"
    if step.edge is None:
        return f"{_subject(step)} is {state(step.item, step.sensor)}"
    return (
        f"{_subject(step)} is {f'{_edge(step)} or more' if step.kind == 'rises' else f'below {_edge(step)}'}"
    )


def _edge(step: Step) -> str:
    return amount(step.edge or 0.0, step.sensor, _EXACT_DIGITS)


def _tally(habit: LearntHabit) -> str:
    return f"{habit.held:,} of {habit.occasions:,}"


def _follows(habit: Follows) -> str:
    cause = (
        f"{action(habit.cause)} {circumstance(habit.condition)}" if habit.condition else action(habit.cause)
    )
    outcomes = list(map(action, habit.steps[1:]))
    if not habit.delays.any():
        return f"When {cause}, {listed(outcomes)} at the same time: {_tally(habit)} times."
    within = f"{', all' * (len(outcomes) > 1)} within {length(habit.within, at_most=True)}"
    if MACHINE_SECONDS < habit.delay < _MUCH_SOONER * habit.within:
        within += f" (usually {length(habit.delay)})"
    return f"After {cause}, {', then '.join(outcomes)}{within}: {_tally(habit)} times."


def _routine(habit: Routine) -> str:
    """With the rest of its sensor's schedule, and the other sensors that keep one."""
    parts = [each for each in (habit, *habit.repeats) if isinstance(each, Routine)]
    own = sorted((each for each in parts if each.sensors == habit.sensors), key=lambda each: each.at)
    subject, tally = _subject(habit.steps[0]), f"{_tally(habit)} {_DAYS[habit.days]}"
    if len(own) == 1:
        text = f"{subject} {_timed(habit, None)}: on {tally}."
    else:
        text = f"{subject} keeps a schedule."
        for days, lead in _ON_DAYS.items():
            routines = [each for each in own if each.days == days]
            times = [
                _timed(each, before) + f" (on {tally})" * (each is habit)
                for before, each in zip([None, *routines], routines, strict=False)
            ]
            text += f" {lead} it {listed(times)}." if times else ""
    others = dict.fromkeys(_subject(each.steps[0]) for each in parts if each.sensors != habit.sensors)
    return text + likewise("with", list(others))


def _timed(routine: Routine, before: Routine | None) -> str:
    """A routine's step and time, less the words that the one before it has said."""
    step = routine.steps[0]
    time = f"{'at' if routine.automated else 'at about'} {time_of_day(routine.at)}"
    if routine.setting is not None:
        return f"{'' if before else 'goes '}to {amount(routine.setting, step.sensor)} {time}"
    return time if before and before.steps == routine.steps else f"{_verb(step)} {time}"


def _duration(habit: UsualLength) -> str:
    step = habit.steps[0]
    text = f"{_lasting(step)} for about {_run_length(habit.usual)}"
    if habit.rest is None:
        text += f", {_how_often(habit.a_day)}."
    elif step.is_load:
        text += f" and rests for {_run_length(habit.rest)}."
    else:
        text += f" at a time, with {_run_length(habit.rest)} between."
    mostly = f"In {_tally(habit)} times it lasted at most {_run_length(habit.limit, at_most=True)}"
    if habit.ongoing is not None:
        return f"{text} {mostly}, but the latest has lasted {_run_length(habit.ongoing)} so far."
    if step.is_load:
        return text
    if habit.held == habit.occasions:
        return f"{text} The longest of {habit.occasions:,} times was {_run_length(habit.longest)}."
    return f"{text} {mostly}, and the longest was {_run_length(habit.longest)}."


def _run_length(seconds: float, *, at_most: bool = False) -> str:
    if at_most or not _PROGRAMME[0] <= seconds < _PROGRAMME[1]:
        return length(seconds, at_most=at_most)
    hours, minutes = divmod(5 * round(seconds / MINUTE / 5), 60)
    return f"{hours} h {minutes} min" if minutes else length(seconds)


def _how_often(a_day: float) -> str:
    count, period = next(
        (
            (round(a_day * days), period)
            for days, period in ((1, "day"), (7, "week"))
            if a_day * days >= _DAILY
        ),
        (max(round(a_day * 30), 1), "month"),
    )
    return f"about {({1: 'once', 2: 'twice'}).get(count, f'{count:,} times')} a {period}"
