"""`digest`: a period in about ten lines, on what is open, what came and went, and what is not monitored."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from gateway.api.alerts import Alert, DigestReply, MonitorParams
from gateway.core.calendar import HOUR, WEEK, Calendar
from gateway.core.text import listed
from gateway.findings.verdict import SensorStatus, Situation, gravest_first, is_enough
from gateway.history import History
from gateway.history.periods import clipped
from gateway.mining.budget import Budget
from gateway.queries.alerts import extent, played
from gateway.queries.data import QueryData
from gateway.wording.readings import length, moment
from gateway.wording.sentences import counted, counted_are

# With the first line and the last, these keep a digest to about ten lines.
_MOST_ALERT_LINES = 7
_MOST_NAMED = 3
_MOST_BATTERIES_NAMED = 10
_GAP_WORTH_TELLING = HOUR


def answer(params: MonitorParams, data: QueryData, budget: Budget) -> DigestReply:
    since, until = data.period(params)
    _, situation, note = played(params, data, budget, until)
    reply = digest(situation, data.calendar, since, until, data.history)
    return {**reply, "complete": False, "note": note} if note else reply


def digest(
    situation: Situation, calendar: Calendar, since: float, until: float, history: History
) -> DigestReply:
    """With no `since` it covers a week. It claims nothing about the time before the history began."""
    until = min(until, situation.at)
    since = max(until - WEEK if since == -math.inf else since, history.start)
    if since > until and situation.sensors:
        sentences = [
            f"Nothing was recorded in that period. The history runs from {extent(history, calendar)}."
        ]
        return {"since": until, "until": until, "sentences": sentences, "complete": True}
    since = min(since, until)
    alerts = [
        alert
        for alert in gravest_first(situation.alerts)
        if alert["raised"] <= until
        and (alert["cleared"] or math.inf) >= since
        and alert.get("marked") != "normal"
    ]
    shown = [alert for alert in alerts if not alert.get("muted")]
    still_open = [alert for alert in shown if alert["cleared"] is None]
    over = [alert for alert in shown if alert["cleared"] is not None]
    muted = [alert for alert in alerts if alert.get("muted")]
    coverage = situation.coverage(situation.sensors)
    period = _period(calendar.datetime(since), calendar.datetime(until))
    judged_from = min(max(since, situation.since), until)
    unrecorded = sum(last - first for first, last in clipped(history.outages, (judged_from, until)))
    judged = until - judged_from - unrecorded
    is_vouched_for = is_enough(coverage) and not situation.doubts and 2 * judged >= until - since
    sentences = [f"{period}: {_summary(still_open, over, muted, is_vouched_for)}.", *situation.doubts]
    if judged_from - since >= _GAP_WORTH_TELLING:
        sentences.append(f"Alerts are known only from {moment(calendar.datetime(situation.since))}.")
    if unrecorded >= _GAP_WORTH_TELLING:
        sentences.append(f"Nothing was recorded for {length(unrecorded)} of that time.")
    sentences += [
        *_alert_lines(still_open, over),
        *_batteries(still_open, situation),
        _coverage(coverage),
    ]
    return {"since": since, "until": until, "sentences": sentences, "complete": True}


def _period(since: datetime, until: datetime) -> str:
    if since.date() == until.date():
        return f"From {since:%H:%M} to {moment(until)}"
    if (until - since).days < 2:
        return f"From {moment(since)} to {moment(until)}"
    return f"From {since.day} {since:%B} to {until.day} {until:%B}"


def _summary(
    still_open: Sequence[Alert], over: Sequence[Alert], muted: Sequence[Alert], is_vouched_for: bool
) -> str:
    muted_open = sum(alert["cleared"] is None for alert in muted)
    counts = [
        (len(still_open), f"{counted_are(len(still_open), 'alert')} open"),
        (len(over), f"{counted(len(over), 'alert')} came and went"),
        (muted_open, f"{counted_are(muted_open, 'open alert')} muted"),
        (len(muted) - muted_open, f"{counted(len(muted) - muted_open, 'muted alert')} came and went"),
    ]
    if parts := [words for count, words in counts if count]:
        return listed(parts)
    if is_vouched_for:
        return "all was quiet"
    return "no alert was raised, but the gateway cannot say that all is well"


def _alert_lines(still_open: Sequence[Alert], over: Sequence[Alert]) -> list[str]:
    sections = [
        [f"Open: {alert['sentence']}" for alert in still_open if alert["kind"] not in ("drift", "battery")],
        [f"Slow change: {alert['sentence']}" for alert in still_open if alert["kind"] == "drift"],
        _over_lines(over),
    ]
    # Each section keeps its first line, and the room that is left goes to the earlier ones.
    room, lines = _MOST_ALERT_LINES - sum(map(bool, sections)), []
    for section in filter(None, sections):
        further = section[1 : 1 + room]
        lines += [section[0], *further]
        room -= len(further)
    if left_out := sum(map(len, sections)) - len(lines):
        lines.append(f"And {left_out:,} more. See: gateway alerts")
    return lines


def _over_lines(over: Sequence[Alert]) -> list[str]:
    """A trouble that came again and again takes one line."""
    repeats: dict[tuple[str, ...], list[Alert]] = defaultdict(list)
    for alert in over:
        repeats[alert["kind"], *alert["sensors"][:1]].append(alert)
    return [
        f"Over: {first['sentence']}" + (f" It happened {len(others) + 1:,} times in all." if others else "")
        for first, *others in repeats.values()
    ]


def _batteries(still_open: Sequence[Alert], situation: Situation) -> list[str]:
    low = [alert for alert in still_open if alert["kind"] == "battery"]
    names = [name for alert in low for name in alert["sensors"]]
    if len(low) <= 1:
        return [f"To replace: {alert['sentence']}" for alert in low]
    titles = situation.device_titles(names)
    return [f"Batteries to replace: {listed(titles, _MOST_BATTERIES_NAMED)}."]


def _coverage(coverage: dict[str, list[SensorStatus]]) -> str:
    total, monitored = sum(map(len, coverage.values())), len(coverage["on"])
    if not total:
        return "No sensor has been heard yet."
    if monitored == total:
        return "The one sensor is monitored." if total == 1 else f"All {total:,} sensors are monitored."
    headings = {"unheard": "No recent reading", "learning": "Still being learnt", "off": "Not monitored"}
    gaps = [
        f"{heading}: {listed(titles, _MOST_NAMED)}."
        for state, heading in headings.items()
        if (titles := [sensor.title for sensor in coverage[state] if sensor.role != "input"])
    ]
    if inputs := [sensor.title for sensor in coverage["off"] if sensor.role == "input"]:
        gaps.append(f"Used only to explain others: {listed(inputs, 1)}.")
    return " ".join(
        [f"{monitored:,} of {counted(total, 'sensor')} {'is' if monitored == 1 else 'are'} monitored.", *gaps]
    )
