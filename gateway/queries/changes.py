"""`changes`: what differs between two periods. By default they are the window and what came before."""

import math
from dataclasses import replace
from typing import get_args

import numpy as np

from gateway.api.findings import BrokenRule, Change, ChangeKind, ChangesParams, ChangesReply
from gateway.core.calendar import DAY
from gateway.core.errors import GatewayError
from gateway.findings.compare.changes import MIN_TRANSACTIONS, Changes, Difference
from gateway.findings.compare.conditions import MIN_READINGS
from gateway.findings.compare.courses import MIN_SHARE
from gateway.findings.compare.periods import Periods, periods_of
from gateway.findings.rules.candidates import MIN_COUNT, Wanted
from gateway.findings.rules.occasions import Records, measured
from gateway.findings.stats import bits, days
from gateway.findings.stats.evidence import p_value
from gateway.findings.stats.series import Series, afforded
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint
from gateway.queries.data import QueryData, during
from gateway.queries.rules import sensors_left_out, size_limit
from gateway.window import View
from gateway.wording import changes as say
from gateway.wording import readings
from gateway.wording.names import capitalised, the
from gateway.wording.rules import Phrases

# With no baseline, the last day is compared with the rest, or this share of data that is shorter than four.
LAST_PART = 0.25


def answer(params: ChangesParams, data: QueryData, budget: Budget) -> ChangesReply:
    # An answer is remembered by its parameters, and "yesterday" will not always mean the same.
    since, until = (
        None if given is None else data.moment(given, math.nan)
        for given in (params.baseline_since, params.baseline_until)
    )
    return data.remembered(_changes, replace(params, baseline_since=since, baseline_until=until), budget)


def _changes(params: ChangesParams, data: QueryData, budget: Budget) -> ChangesReply:
    window = data.snapshot.select()
    kept = data.snapshot.before(window.slice(len(window), len(window)))
    baseline, current = _two_periods(params, data, kept)
    constraint = Constraint(params.where, kept)
    now, before = _period(current, data), _period(baseline, data)
    reply = ChangesReply(
        window=current.span(),
        baseline=baseline.span(),
        compared=f"Compared {now} with {before}.",
        changes=[],
        broken_rules=[],
        total=0,
        complete=True,
    )
    shorter = min(len(baseline), len(current))
    if shorter < MIN_READINGS or not (baseline.counts.any() or current.counts.any()):
        reply["note"] = _too_little(params, baseline, current)
        return reply

    shares = np.maximum(baseline.counts / len(baseline), current.counts / len(current))
    ids, heaviest_name, left_out = afforded(
        kept.items, shares, constraint.allowed, len(baseline) + len(current), budget
    )
    if not len(ids):
        reply["note"] = sensors_left_out(left_out)
        return reply
    series = Series.load([baseline, current], ids, data.calendar)
    is_current = np.arange(len(series)) >= len(baseline)
    periods = periods_of(series.times, is_current, ~is_current, data.calendar)
    eligible = constraint.allowed[series.ids] & ~series.is_clock
    wanted = Wanted(eligible, eligible, MIN_COUNT, 0, size_limit(params.max_size, constraint), constraint)
    changes = Changes(series, periods, data.history, wanted, budget)
    found = changes.found()
    for change in sorted(found, key=_place)[: params.limit]:
        row = _row(series, change, changes, data)
        reply["changes"].append(row)
        if change.kind == "broken":
            own = series.only(change.itemset).within(bits.pack(periods.during))
            reply["broken_rules"].append(_broken_row(own, change, changes, data, row["sentence"]))
    reply["total"], reply["complete"] = len(found), not budget.stopped

    notes = _cautions(periods, bool(found), budget)
    if shorter < MIN_TRANSACTIONS:
        notes = [_too_little(params, baseline, current)]
    if left_out:
        notes.append(sensors_left_out(left_out))
    if heaviest_name:
        notes.append(f"Only the {len(ids):,} commonest items fit in one query.")
    if notes:
        reply["note"] = " ".join(notes)
    return reply


def _two_periods(params: ChangesParams, data: QueryData, kept: View) -> tuple[View, View]:
    """The baseline and the current period. Whichever ends are not given stop short of the other period."""
    current = data.view(params)
    if params.baseline_since is None and params.baseline_until is None:
        baseline = data.snapshot.before(current)
        if len(baseline) or params.since is not None or params.last is not None:
            return baseline, current
        first = _start_of_last_part(current)
        return current.slice(0, first), current.slice(first, len(current))
    since, until = data.moment(params.baseline_since, -math.inf), data.moment(params.baseline_until, math.inf)
    if since >= until:
        raise GatewayError("bad_request", "`baseline_since` must be earlier than `baseline_until`.")
    baseline = during(kept, since, until)
    if params.baseline_until is None and baseline.start < current.start:
        baseline = baseline.slice(0, current.start - baseline.start)
    if params.baseline_since is None and baseline.stop > current.stop:
        baseline = baseline.slice(current.stop - baseline.start, len(baseline))
    if params.since is None and params.last is None and current.start < baseline.stop < current.stop:
        current = current.slice(baseline.stop - current.start, len(current))
    if max(baseline.start, current.start) < min(baseline.stop, current.stop):
        raise GatewayError(
            "bad_request",
            "The two periods overlap. Set them apart with `since` and `until` for the current one, "
            "and `baseline_since` and `baseline_until` for the other.",
        )
    return baseline, current


def _start_of_last_part(view: View) -> int:
    if days.duration(view.times) * LAST_PART >= DAY:
        return int(view.times.searchsorted(view.times[-1] - DAY, "right"))
    return len(view) - int(len(view) * LAST_PART)


def _place(change: Difference) -> int:
    """A number that left its range stands with the levels. What emerged and what faded stay together."""
    if change.course and change.course.outside >= MIN_SHARE:
        return 0
    return get_args(ChangeKind).index("emerged" if change.kind == "faded" else change.kind)


def _row(series: Series, change: Difference, changes: Changes, data: QueryData) -> Change:
    since = float(series.times[change.onset]) or None
    until = float(series.times[change.end]) or None if change.end else None
    when = say.When(_in_words(since, data), _in_words(until, data))
    phrases, items = Phrases(data.history.sensors), [series.items[item] for item in change.itemset]
    row = Change(
        kind=change.kind,
        items=series.names(change.itemset),
        sensors=series.sensor_names(np.roll(change.itemset, -1)),
        sentence=say.shares_sentence(phrases.clauses(items), change.before, change.now, when),
        since=since,
        until=until,
        baseline_support=float(change.before),
        current_support=float(change.now),
        p_value=p_value(change.evidence),
    )
    if change.kind == "broken":
        row["sentence"] = say.broken_sentence(
            phrases.claim(items), *changes.confidences(change.itemset), when
        )
    elif change.name is not None:
        word = say.added_sentence if change.kind == "added" else say.silent_sentence
        row["sensor"] = change.name
        row["sentence"] = word(the(phrases.sensor(change.name)), when.began)
    elif course := change.course:
        sensor = phrases.sensor(row["sensors"][0])
        if course.began_unseen:
            when = when._replace(took=None)
        elif course.reached - course.start >= MIN_READINGS:
            when = when._replace(took=series.times[course.reached] - series.times[course.start])
        row["baseline_value"], row["current_value"], row["unit"] = course.before, course.now, sensor.unit
        row["sentence"] = say.values_sentence(
            sensor, course.before, course.now, when, far=change.kind == "level"
        )
        if course.is_stuck:
            row["stuck"], row["sentence"] = True, say.stuck_sentence(sensor, course.now, when)
    row["sentence"] = capitalised(row["sentence"])
    return row


def _in_words(moment: float | None, data: QueryData) -> str | None:
    return readings.moment(data.calendar.datetime(moment)) if moment else None


def _period(view: View, data: QueryData) -> str:
    times = view.times
    if not days.duration(times):
        return say.period(len(view), 0, None)
    return say.period(len(view), days.duration(times) + days.usual_step(times), _in_words(times.min(), data))


def _broken_row(
    current: Series, change: Difference, changes: Changes, data: QueryData, sentence: str
) -> BrokenRule:
    """`current` has the rule's items first."""
    series, rule = current.by_device(), np.arange(len(change.itemset))
    row = measured(series, rule, change.evidence, Records(series, data.history).of(rule))
    before, now = changes.confidences(change.itemset)
    return {**row, "sentence": sentence, "baseline_confidence": before, "current_confidence": now}


def _too_little(params: ChangesParams, baseline: View, current: View) -> str:
    if len(baseline) >= MIN_TRANSACTIONS:
        return "Too little to compare: this span has too few readings. Try a longer one."
    kept = f"Too little history: {'hardly anything' if len(baseline) else 'nothing'} is kept from"
    if params.baseline_since is not None or params.baseline_until is not None:
        return f"{kept} that baseline. Try another."
    advice = "Try a shorter span" if params.last or params.since else "Try again when there is more"
    return f"{kept} before this span. {advice}."


def _cautions(periods: Periods, found_any: bool, budget: Budget) -> list[str]:
    notes = []
    if budget.stopped:
        notes.append("The search ran out of time. Raise `timeout`, or set `max_size=2`.")
    elif not found_any and not periods.lacks_hours:
        notes.append("Nothing stands out: this period looks like the one that it was compared with.")
    if periods.lacks_hours:
        notes.append(
            f"{'The' if found_any else 'Too little history: the'} baseline has not seen this time of day, so "
            "only extreme levels, broken rules and added or silent sensors were looked for."
        )
    elif periods.lacks_days:
        notes.append("The baseline has no day of this kind, so a weekend was compared with weekdays.")
    if found_any and periods.may_be_drift:
        notes.append(say.MAY_BE_DRIFT)
    return notes
