"""Splicing against a second-by-second account of who knows what."""

import math
import random

import pytest

from gateway.core.calendar import DAY
from gateway.core.readings import UNKNOWN
from gateway.history.periods import union
from gateway.history.splicing import spliced
from tests.store.readings import rows_of, trace_of


def value_at(rows, moment):
    return ([UNKNOWN] + [value for time, value in rows if time <= moment])[-1]


@pytest.mark.parametrize("events", [False, True])
def test_the_recording_holds_in_its_span_except_where_the_sensor_was_heard(events):
    generator = random.Random(0)

    def some_rows(times, least):
        chosen = sorted(generator.sample(times, generator.randint(least, 6)))
        return [(float(time), generator.choice(["on", "off", 2.0])) for time in chosen]

    for _ in range(300):
        held, recorded, end = some_rows(range(40), 0), some_rows(range(5, 25), 1), 25.0
        live = union(tuple(sorted(generator.sample(range(40), 2))) for _ in range(generator.randint(0, 2)))
        once = spliced(trace_of(held), trace_of(recorded), (0, end), live, events=events).trace
        rows = rows_of(once)
        later = [time for time, _ in held if time >= end] + [
            max(since, end) for since, until in live if until > end
        ]
        for moment in range(45):
            is_recorded = recorded[0][0] <= moment < end and not any(a <= moment < b for a, b in live)
            source = recorded if is_recorded else held
            if events:
                assert [row for row in rows if row[0] == moment] == [
                    row for row in source if row[0] == moment
                ]
            elif moment < end or moment >= min(later, default=math.inf):
                assert value_at(rows, moment) == value_at(source, moment)
        assert rows_of(spliced(once, trace_of(recorded), (0, end), live, events=events).trace) == rows


@pytest.mark.parametrize(("heard", "between"), [(100.0, []), (2.0 * DAY, [(10, UNKNOWN)])])
def test_a_recordings_last_value_holds_only_across_a_short_gap(heard, between):
    held, recorded = trace_of([(heard, "off")]), trace_of([(1.0, "on")])
    trace = spliced(held, recorded, (0, 10), [(heard, math.inf)], events=False).trace
    assert rows_of(trace) == [(1, "on"), *between, (heard, "off")]
