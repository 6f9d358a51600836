"""An alert depends only on the past: not on where a recording ends, how it is fed, or a restart."""

import numpy as np
import pytest

from gateway.core.readings import OFFLINE
from gateway.findings.alerts import Monitor
from gateway.mining.budget import Budget
from gateway.service import alert_records
from tests.alerts.sites import (
    CALENDAR,
    alerts_of,
    at,
    cut,
    held,
    history_of,
    home,
    moved,
    plant,
    play,
    played,
)

DAYS = 11


def troubled(seed):
    """A home and a plant with faults of each sort, at random times in the last days."""
    random = np.random.default_rng(seed)
    history = history_of(home(DAYS, seed).traces | plant(DAYS, 1800.0, seed).traces, at(DAYS))

    def period():
        since = round(at(random.uniform(7.5, DAYS - 1)))
        return float(since), since + round(random.uniform(0.2, 2) * 86_400.0)

    for name, value in [("fridge", "open"), ("light", "off"), ("door", OFFLINE), ("lamps", 33.3)]:
        history = held(history, name, value, *period())
    return moved(moved(history, "bearing", 9, *period()), "current", 1.5, *period()), random


def as_known_at(moment, alerts):
    return [
        {**alert, "cleared": alert["cleared"] if (alert["cleared"] or np.inf) <= moment else None}
        for alert in alerts
        if alert["raised"] <= moment
    ]


@pytest.mark.parametrize("baseline_until", [None, at(7)])
@pytest.mark.parametrize("seed", range(3))
def test_cutting_a_recording_short_changes_no_earlier_alert(seed, baseline_until):
    history, random = troubled(seed)
    whole = play(history, baseline_until)
    assert len({alert["kind"] for alert in whole}) >= 3
    for moment in [*at(random.uniform(7.5, DAYS, 3)), random.choice([alert["raised"] for alert in whole])]:
        assert play(cut(history, moment), baseline_until) == as_known_at(moment, whole)


@pytest.mark.parametrize("seed", range(3))
def test_small_steps_raise_what_one_long_step_does(seed):
    history, random = troubled(seed)
    whole, monitor = play(history), Monitor(CALENDAR)
    around = [alert["raised"] + offset for alert in whole for offset in (-2, 0, 2)]
    for moment in sorted([*at(random.uniform(7, DAYS, 150)), *around, history.end]):
        monitor.advance(cut(history, moment), Budget())
    assert alerts_of(monitor) == whole


@pytest.mark.parametrize("seed", range(3))
def test_restarts_raise_nothing_twice_and_lose_nothing(seed):
    history, random = troubled(seed)
    monitor = Monitor(CALENDAR)
    for moment in sorted([*at(random.uniform(8, DAYS, 6)), history.end]):
        cases = [
            alert_records.decode_case(alert_records.encode_case(case))
            for case in monitor.casebook.cases.values()
        ]
        monitor = Monitor(CALENDAR, cases=cases, judged=monitor.judged)
        monitor.advance(cut(history, moment), Budget())

    def outline(alerts):
        return sorted((alert["kind"], sorted(alert["sensors"]), alert["cleared"] is None) for alert in alerts)

    assert outline(alerts_of(monitor)) == outline(play(history))


def test_an_import_is_learnt_from_and_only_what_is_still_wrong_is_raised():
    history = held(held(home(12), "fridge", "open", at(9), at(9, 5)), "light", "off", at(11))
    monitor = Monitor(CALENDAR, judged=at(11, 23))
    for _ in range(2):
        monitor.learn_again()
        monitor.advance(history, Budget())
    assert [(alert["kind"], alert["raised"]) for alert in alerts_of(monitor)] == [("missed", at(11, 23))]


def test_a_clock_that_was_far_ahead_does_not_stop_the_judging():
    history, monitor = held(home(12), "fridge", "open", at(11, 2)), Monitor(CALENDAR, judged=at(400))
    for moment in (at(11), at(11, 3)):
        monitor.advance(cut(history, moment), Budget())
    assert [alert["since"] for alert in alerts_of(monitor)] == [at(11, 2)]


def test_years_without_readings_are_passed_over():
    history = history_of(home(1).traces, at(5000), outages=[(at(1), at(4999))])
    assert played(history).trainings < 12


def test_the_stopwatch_agrees_with_counting_the_seconds():
    random = np.random.default_rng(0)
    for _ in range(50):
        stops = [(first, first + random.integers(1, 15)) for first in random.integers(0, 100, 5).tolist()]
        running = [not any(first <= second < last for first, last in stops) for second in range(300)]
        start, seconds = int(random.integers(0, 100)), int(random.integers(0, 60))
        stopwatch = Stopwatch(stops)
        assert np.diff(stopwatch.read(np.array([start, 200.0])))[0] == sum(running[start:200])
        assert stopwatch.after(start, seconds) == start + np.flatnonzero(running[start:])[seconds]
