"""`why`: what tells some times from the others, and what came before them."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

import numpy as np

from gateway.api import findings as api
from gateway.api.alerts import Alert
from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAY
from gateway.core.errors import GatewayError
from gateway.core.items import Item
from gateway.core.readings import States
from gateway.findings.compare.conditions import STUCK, Column, Condition, known_values, stuck_column
from gateway.findings.compare.marks import Mark, MarkSearch
from gateway.findings.compare.periods import periods_of
from gateway.findings.roles import sampled
from gateway.findings.stats import bits, days, meanings
from gateway.findings.stats.evidence import p_value
from gateway.history import History
from gateway.history.periods import Period, clipped, union, within
from gateway.history.splicing import end_mark
from gateway.mining.budget import Budget
from gateway.queries.alerts import alert_with_id, situation_of
from gateway.queries.data import QueryData, during
from gateway.sensors.values import word_label
from gateway.wording import changes as say
from gateway.wording.rules import Phrases

# Promises in the manual.
NEARBY = 21 * DAY  # the other times lie within this long of the first and the last span
MIN_OTHER_ROWS = 10
MIN_OTHER_SHARE = 0.1  # of a single span. Any slow sensor would tell it from a much shorter remainder
RARE = 0.02  # a state that holds for less of the time counts in the next row even if it is over by then
# Resource limits. Sensors are read at evenly spaced moments, called rows, and more sensors get fewer rows.
MOST_VALUES, FEWEST_ROWS, MOST_ROWS = 3_000_000, 8_192, 131_072
MOST_STATES = 16  # of one sensor, the commonest first
MOST_ITEMS = 500  # of data that has no history, the commonest first
# Up to this many spans, each has a row however brief it is. More are sampled fairly by the rows as they lie.
FEW_SPANS = 200
SAME_DECIMALS = 2  # shares that agree to this many places read the same in a sentence

# The sensors of these alerts hold an old reading, whose level says nothing.
KINDS_WITHOUT_READINGS = ("silent", "stuck", "offline")
NO_READING = Item("no reading")  # the state of a sensor that is silent, offline or unknown


class Question(NamedTuple):
    """The times that are asked about, as the history gives them."""

    spans: list[Period]
    sensors: list[str]  # those that define the times
    item: Item | None = None
    left_out: Sequence[Period] = ()  # of the other times: when the item is unknown, or a like alert was open
    proven: Sequence[str] = ()  # the sensors whose readings an alert has already found wrong


class Table(NamedTuple):
    """The rows, and the columns that are read one at a time."""

    times: Floats
    during: Bools
    otherwise: Bools
    columns: Iterator[Column]
    sensors: int


def answer(params: api.WhyParams, data: QueryData, budget: Budget) -> api.WhyReply:
    has_history = bool(data.history.sensors and data.history.end)
    question, table = (_from_history if has_history else _from_window)(params, data, budget)
    reply = api.WhyReply(marks=[], total=0, spans=0, compared="", complete=True)
    if not table.during.any():
        return {**reply, "note": say.no_such_times(data.history.start, data.history.end, data.calendar)}
    least = MIN_OTHER_SHARE * table.during.sum() if len(question.spans) == 1 else 0
    if table.otherwise.sum() < max(MIN_OTHER_ROWS, least):
        return {**reply, "note": "These times leave too little else to compare with. Try a shorter period."}

    periods = periods_of(table.times, table.during, table.otherwise, data.calendar)
    search = MarkSearch(periods, table.sensors, data.history, question.proven)
    found = _with_outages_joined(search.marks(table.columns, params.max_size, budget))
    if len(question.sensors) == 1:  # the question has named it, so it explains nothing
        found.sort(key=lambda mark: mark.sensors == question.sensors)
    spans = len(periods.spans)
    row_of = partial(_row, question=question, spans=spans, phrases=Phrases(data.history.sensors))
    reply["marks"] = [row_of(mark) for mark in found[: params.limit]]
    reply["total"], reply["spans"], reply["complete"] = len(found), spans, not budget.stopped
    reply["compared"] = say.times_compared(
        spans, int(periods.during.sum()), int(periods.otherwise.sum()), periods.step
    )

    notes = []
    if budget.stopped:
        notes.append("The time ran out before every sensor was compared. Raise `timeout`.")
    elif params.id and all(set(mark.sensors) <= set(question.sensors) for mark in found):
        notes.append(
            "Nothing stands out beyond what the alert says: no other sensor tells this time from the others."
        )
    elif not found:
        notes.append("Nothing stands out: no sensor tells these times from the others.")
        if nearest := search.nearest():
            notes.append(f"This comes nearest, but may be chance. {row_of(nearest)['sentence']}")
    if params.id and question.left_out and found:
        notes.append("The times of other alerts on the same sensors were left out.")
    if found and periods.lacks_hours:
        notes.append("No other day has these hours, so a mark may only be due to the time of day.")
    elif found and periods.may_be_drift:
        notes.append(say.MAY_BE_DRIFT)
    return {**reply, "note": " ".join(notes)} if notes else reply


def _with_outages_joined(marks: list[Mark]) -> list[Mark]:
    """Sensors that lack readings for the same shares of the time, as behind one bridge, are one mark."""
    joined: dict[Hashable, Mark] = {}
    for position, mark in enumerate(marks):
        shares = round(mark.during, SAME_DECIMALS), round(mark.otherwise, SAME_DECIMALS)
        key = (shares, mark.spans, mark.look_back) if _is_outage(mark) else position
        first = joined.get(key)
        joined[key] = first._replace(conditions=first.conditions + mark.conditions) if first else mark
    return list(joined.values())


def _is_outage(mark: Mark) -> bool:
    return all(condition.column.state is NO_READING for condition in mark.conditions)


def _from_history(params: api.WhyParams, data: QueryData, budget: Budget) -> tuple[Question, Table]:
    history, question = data.history, _question(params, data, budget)
    step = days.usual_step(data.snapshot.select().times) or 1.0
    bounds = history.start, history.end + step / 2
    if params.id or params.item or params.spans:
        since, until = data.period(params)
        bounds = max(bounds[0], since), min(bounds[1], until)
    spans = clipped(question.spans, bounds)
    if not spans:
        return question, Table(np.empty(0), np.empty(0, np.bool_), np.empty(0, np.bool_), iter(()), 0)
    start, end = max(bounds[0], spans[0][0] - NEARBY), min(bounds[1], spans[-1][1] + NEARBY)

    names = [
        name
        for name, info in history.sensors.items()
        if info.makes_items and not (question.item and name in question.sensors)
    ]
    names.sort(key=lambda name: name not in question.sensors)  # so that these are among those combined
    most_rows = np.clip(MOST_VALUES // max(len(names), 1), FEWEST_ROWS, MOST_ROWS)
    step *= math.ceil((end - start) / step / most_rows)
    times = np.arange(start + (history.start - start) % step, end, step)
    if len(spans) <= FEW_SPANS or not within(times, spans).any():
        times = _with_a_row_in_each(times if len(times) else np.array([start]), spans)
    asked, known = within(times, spans), ~within(times, union(history.outages))
    # A log may give the last reading of a span as its end, so that moment counts for neither kind of time.
    is_left_out = within(times, union(question.left_out)) | np.isin(times, [last for _, last in spans])
    otherwise = ~asked & known & ~is_left_out
    columns = (column for name in names if not budget.stopped for column in _columns(history, name, times))
    return question, Table(times, asked & known, otherwise, columns, len(names))


def _with_a_row_in_each(times: Floats, spans: list[Period]) -> Floats:
    starts, ends = np.array(spans).T
    missed = times.searchsorted(starts) == times.searchsorted(ends)
    times[times.searchsorted(starts[missed]).clip(max=len(times) - 1)] = starts[missed]
    return times


def _question(params: api.WhyParams, data: QueryData, budget: Budget) -> Question:
    if params.item is not None:
        return _while_it_holds(params.item, data.history)
    if params.id is not None:
        return _while_it_was_wrong(params.id, data, budget)
    if params.spans is None:
        return Question([data.period(params)], [])
    spans = [(data.moment(start, math.nan), data.moment(end, math.nan)) for start, end in params.spans]
    if backwards := [number for number, (start, end) in enumerate(spans, 1) if end < start]:
        raise GatewayError("bad_request", f"Span {backwards[0]:,} ends before it starts.")
    return Question(union(_lasting(*span) for span in spans), [])


def _while_it_was_wrong(alert_id: str, data: QueryData, budget: Budget) -> Question:
    """A fault that comes back would make itself look usual, so the times of like alerts are left out."""
    situation = situation_of(data, budget)
    if budget.stopped:
        raise GatewayError("limit", "The time ran out before that alert was found. Raise `timeout`.")

    def periods_of_trouble(alert: Alert) -> list[Period]:
        while_open = alert["since"], alert["cleared"] or math.inf
        return [_lasting(*period) for period in situation.periods.get(alert["id"]) or [while_open]]

    asked = alert_with_id(situation, alert_id)
    sensors = asked["sensors"]
    left_out = [
        period
        for other in situation.alerts
        if other is not asked and other.get("marked") != "normal" and set(other["sensors"]) & set(sensors)
        for period in periods_of_trouble(other)
    ]
    proven = [] if asked["kind"] in KINDS_WITHOUT_READINGS else sensors
    return Question(union(periods_of_trouble(asked)), sensors, left_out=left_out, proven=proven)


def _lasting(start: float, end: float) -> Period:
    """A moment is a span too."""
    return start, max(end, math.nextafter(start, math.inf))


def _while_it_holds(name: str, history: History) -> Question:
    sensor = max((each for each in history.sensors if name.startswith(f"{each}=")), key=len, default=None)
    if sensor is None:
        near = get_close_matches(name[:80].partition("=")[0], history.sensors, 1)
        hint = "".join(f" Did you mean the sensor {each}?" for each in near)
        raise _no_such_item(name, f"Write it as sensor=state, as the list of items does.{hint}")
    states, info = history.states(sensor), history.sensors[sensor]
    labels = list(map(meanings.label_of, states.items))
    codes = {info.words.get(label, label): code for code, label in enumerate(labels)}
    codes |= {label: code for code, label in enumerate(labels)}
    asked = name.removeprefix(f"{sensor}=")  # a file may say TRUE for what is listed as on
    if (code := codes.get(asked, codes.get(word_label(asked)))) is None:
        had = ", ".join(item.name for item in states.items[:MOST_STATES])
        raise _no_such_item(name, f"That sensor has had {had or 'no readings'}.")
    ends = np.append(states.times[1:], math.inf)
    if info.role == "event":
        moments = states.times[states.codes == code].tolist()
        return Question(union(map(_lasting, moments, moments)), [sensor], states.items[code])
    spans, unknown = (
        union(zip(states.times[rows].tolist(), ends[rows].tolist(), strict=True))
        for rows in (states.codes == code, states.codes < 0)
    )
    return Question(spans, [sensor], states.items[code], ((-math.inf, states.times[0]), *unknown))


def _no_such_item(name: str, advice: str) -> GatewayError:
    return GatewayError("bad_request", f"There is no item {name[:80]!r}. {advice}")


def _columns(history: History, sensor: str, times: Floats) -> Iterator[Column]:
    """A number is one column. Otherwise each state is, and so is having no reading."""
    period = times[0], math.nextafter(times[-1], math.inf)
    trace, is_event = history.trace(sensor, *period), history.sensors[sensor].role == "event"
    if not len(trace.times):
        return
    is_switch = np.isin(known_values(trace.numbers), (0, 1)).all()
    if not is_event and not is_switch:
        number = Column(sensor, sampled(trace, times))
        yield from filter(None, [number, stuck_column(number)])
        missing = np.isnan(number.values)
    else:
        states = history.states(sensor, *period)
        codes = np.append(-1, states.codes)[states.times.searchsorted(times, "right")]
        missing = (codes < 0) & (not is_event)
        counts = np.bincount(states.codes[states.codes >= 0])
        for code in np.argsort(-counts)[:MOST_STATES]:
            item, entered = states.items[code], _rows_after(states.times[states.codes == code], times)
            if is_event:
                yield Column(sensor, entered.astype(np.float64), item)
                continue
            entering = Column(sensor, np.where(missing, np.nan, entered), replace(item, kind="transition"))
            holds = (codes == code) | _rows_after(_brief_spells(states, code, times), times)
            yield Column(sensor, np.where(missing, np.nan, holds), item, entering)
    is_expected = (times >= trace.times[0]) & (times < end_mark(history, sensor))
    if (missing & is_expected).any():
        yield Column(sensor, np.where(is_expected, missing, np.nan), NO_READING)


def _brief_spells(states: States, code: int, times: Floats) -> Floats:
    """When a rare state came and went between two rows."""
    chosen = states.codes == code
    is_rare = np.diff(states.times)[chosen[:-1]].sum() < RARE * (times[-1] - times[0])
    is_over_by_next_row = np.diff(times.searchsorted(states.times), append=-1) == 0
    starts: Floats = states.times[chosen & is_over_by_next_row & is_rare]
    return starts


def _rows_after(moments: Floats, times: Floats) -> Bools:
    return np.bincount(times.searchsorted(moments[moments >= times[0]]), minlength=len(times)) > 0


def _from_window(params: api.WhyParams, data: QueryData, budget: Budget) -> tuple[Question, Table]:
    """Baskets and other transactions have no history, so their rows are the transactions."""
    view = data.snapshot.select()
    view = data.snapshot.before(view.slice(len(view), len(view)))
    if params.item is None:
        during(view, -math.inf, math.inf)  # refuses data that has no times
        question = _question(params, data, budget)
        asked = within(view.times, question.spans)
    elif (id_ := view.ids_by_name().get(params.item)) is None:
        raise _no_such_item(params.item, "The list of items shows their names.")
    else:
        if params.since is not None or params.until is not None:
            view = during(view, *data.period(params))
        question = Question([], [meanings.sensor_of(view.items[id_])], view.items[id_])
        asked = bits.unpack(view.bitmaps(np.array([id_], np.int32))[0], len(view))
    ids = np.argsort(-view.counts)[: min(MOST_ITEMS, len(view.present()))].astype(np.int32)
    columns = (
        Column(meanings.sensor_of(item), bits.unpack(bitmap, len(view)).astype(np.float64), item)
        for item, bitmap in zip([view.items[id_] for id_ in ids], view.bitmaps(ids), strict=True)
        if item.kind != "clock" and meanings.sensor_of(item) not in question.sensors and not budget.stopped
    )
    return question, Table(view.times, asked, ~asked, columns, len(ids))


def _row(mark: Mark, question: Question, spans: int, phrases: Phrases) -> api.Mark:
    is_rarer_at_like_hours = mark.otherwise > mark.at_like_hours + say.SAME_SHARE
    row = api.Mark(
        sensors=mark.sensors,
        sentence="",
        conditions=[_condition(condition) for condition in mark.conditions],
        during=mark.during,
        otherwise=mark.at_like_hours if is_rarer_at_like_hours else mark.otherwise,
        same_hours=mark.at_like_hours,
        spans=mark.spans,
        lead=mark.lead,
        within=mark.look_back,
        p_value=p_value(min(condition.evidence for condition in mark.conditions)),
    )
    clauses = [
        phrases.clause(state)
        if (state := condition.column.state) and "item" in described
        else say.condition_clause(phrases.sensor(condition.column.sensor), described)
        for condition, described in zip(mark.conditions, row["conditions"], strict=True)
    ]
    if len(clauses) > 1 and _is_outage(mark):
        clauses = [say.outage_clause([phrases.sensor(name) for name in mark.sensors])]
    held = phrases.clause(question.item) if question.item else None
    row["sentence"] = say.mark_sentence(row, clauses, spans, held, mark.otherwise, is_new=mark.is_new)
    return row


def _condition(condition: Condition) -> api.Condition:
    row = api.Condition(sensor=condition.column.sensor)
    if state := condition.column.state:
        if state is STUCK:
            row["stuck"] = True
        elif state is not NO_READING:
            row["item"] = state.name
    elif condition.is_zero:
        row["equals"] = 0.0
    else:
        if math.isfinite(condition.low):
            row["below"] = condition.low
        if math.isfinite(condition.high):
            row["above"] = condition.high
    return row
