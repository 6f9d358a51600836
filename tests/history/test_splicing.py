"""Splicing, against plain lists."""

import math
import random
from collections import Counter

import pytest

from gateway.core.calendar import DAY
from gateway.core.readings import SILENT, UNKNOWN
from gateway.history.periods import union
from gateway.history.splicing import Backlog, Circumstances, spliced
from tests.store.readings import rows_of, trace_of


def value_at(rows, moment):
    return ([UNKNOWN] + [value for time, value in rows if time <= moment])[-1]


def splice(stored, recorded, end, **given):
    return rows_of(spliced(trace_of(stored), trace_of(recorded), Circumstances((0, end), **given)).trace)


@pytest.mark.parametrize("events", [False, True])
def test_no_stored_reading_is_lost_and_the_recording_adds_what_was_not_heard(events):
    generator = random.Random(0)

    def some_rows(times, least):
        chosen = sorted(generator.sample(times, generator.randint(least, 6)))
        return [
            (10.0 * time, generator.choice(["on", "off", 2.0] + [UNKNOWN] * (not events))) for time in chosen
        ]

    for _ in range(500):
        stored, recorded = some_rows(range(40), 0), some_rows(range(5, 25), 1)
        live = union(sorted(generator.sample(range(3, 400, 10), 2)) for _ in range(generator.randint(0, 2)))
        rows = splice(stored, recorded, 250, live=live, events=events)
        unheard = [row for row in recorded if not any(since <= row[0] < until for since, until in live)]
        if events:
            assert Counter(rows) == Counter(stored) | Counter(unheard)
        else:
            readings = {time: value for time, value in stored + unheard if value != UNKNOWN}
            assert {time: value_at(rows, time) for time in readings} == readings
            for moment in (moment for since, until in live for moment in range(since + 5, until)):
                assert value_at(rows, moment) == value_at(stored, moment)
        if any(value == UNKNOWN and time in dict(stored) for time, value in recorded):
            continue  # it contradicts a stored row, which may since have gone as a repeat
        again = splice(rows, recorded, 250, live=live, events=events)
        assert [value_at(again, moment) for moment in range(400)] == [
            value_at(rows, moment) for moment in range(400)
        ]
        assert len(again) <= len(rows)


@pytest.mark.parametrize(("heard", "between"), [(100.0, []), (2.0 * DAY, [(10, UNKNOWN)])])
def test_a_recordings_last_value_holds_only_across_a_short_gap(heard, between):
    rows = splice([(heard, "off")], [(1.0, "on")], 10, live=[(heard, math.inf)])
    assert rows == [(1, "on"), *between, (heard, "off")]


def test_a_gap_in_a_recording_takes_nothing_from_what_is_stored():
    stored = [(0, "on"), (50, UNKNOWN), (60, "on"), (70, "off"), (90, "on"), (100, UNKNOWN)]
    assert splice(stored, [(0, "on"), (20, SILENT), (90, "on")], 100) == stored


def test_a_complete_recording_fills_the_time_in_which_its_source_was_away():
    rows = splice([(0, "on"), (50, UNKNOWN), (100, "off")], [(0, "on"), (70, "off")], 100, complete=True)
    assert rows == [(0, "on"), (70, "off")]


def test_each_of_several_quick_presses_counts_once():
    stored = [(10.0, "single"), (10.3, "single")]
    recorded = [(time, "single") for time in (10.1, 10.4, 10.7)]
    assert splice(stored, recorded, 20, events=True) == [*stored, recorded[2]]


def test_queued_changes_take_their_true_times():
    recorded = [(20, "open"), (40, "shut"), (60, "open")]
    stored = [(0, "shut"), (100.1, "open"), (100.2, "shut"), (100.3, "open"), (102, "ajar")]
    given = {"live": [(0, 10), (100, math.inf)], "backlogs": [Backlog(10, 100, 105)]}
    assert splice(stored, recorded, 70, **given) == [stored[0], *recorded, stored[-1]]


@pytest.mark.parametrize(
    ("changes", "arrivals", "killed"),
    [
        pytest.param([5, 20, 40, 60, 103, 104], [5, None, None, 100.1, 103, 104], None, id="retained"),
        pytest.param([5, 99.2, 99.4, 99.6, 101], [5, 100.1, 100.2, 100.3, 101], None, id="just before"),
        pytest.param([9.3, 9.8, 10.2, 40], [9.31, 9.81, 100.1, 100.2], None, id="just after a stop"),
        pytest.param([5, 20, 40, 101.5, 101.9], [5, 100.1, 100.2, None, None], 100.25, id="killed again"),
    ],
)
def test_a_door_changes_as_often_as_it_did_though_its_values_repeat(changes, arrivals, killed):
    values = ["open", "shut"] * 3
    stored = [(time, value) for time, value in zip(arrivals, values, strict=False) if time]
    recorded = [(time, value) for time, value in zip(changes, values, strict=False) if time < 102]
    given = {"live": [(0, 10), (100, killed or math.inf)], "backlogs": [Backlog(10, 100, 105)]}
    times, merged = zip(*splice(stored, recorded, 102, **given), strict=True)
    assert (list(times), list(merged)) == (pytest.approx(changes, abs=0.02), values[: len(changes)])
