"""An alert depends only on the past: not on where a recording ends, how it is fed, or a restart."""

import numpy as np
import pytest

from gateway.core.readings import OFFLINE
from gateway.findings.alerts import Monitor
from gateway.mining.budget import Budget
from gateway.service import alert_records
from tests.findings.alerts.sites import (
    CALENDAR,
    alerts_of,
    at,
    cut,
    cycling,
    held,
    history_of,
    home,
    inverters,
    moved,
    numbers,
    plant,
    play,
    played,
    pulses,
    rooms,
    taps,
    trace_of,
)

DAYS = 11


def troubled(seed):
    """A home and a plant with faults of each sort, at random times in the last days."""
    random = np.random.default_rng(seed)
    times, litres = taps(DAYS, seed)
    meters = {
        "freezer": cycling(DAYS, seed=seed),
        "water": numbers(times, litres.cumsum() + np.maximum(times - at(9), 0) // 200),
    }
    sites = home(DAYS, seed), plant(DAYS, 1800.0, seed), inverters(DAYS, 3), rooms(DAYS, "abc", seed)
    history = history_of(
        meters | {name: each for site in sites for name, each in site.traces.items()}, at(DAYS)
    )

    def period():
        since = round(at(random.uniform(7.5, DAYS - 1)))
        return float(since), since + round(random.uniform(0.2, 2) * 86_400.0)

    for name, value in [
        ("fridge", "open"),
        ("light", "off"),
        ("door", OFFLINE),
        ("lamps", 33.3),
        ("freezer", 0.0),
        ("unit1", 0.0),
        ("b.temperature", 3.0),
    ]:
        history = held(history, name, value, *period())
    return moved(moved(history, "bearing", 9, *period()), "current", 1.5, *period()), random


def as_known_at(moment, alerts):
    """What never changes once an alert is raised, and whether it had cleared."""
    return [
        (
            a["id"],
            a["kind"],
            a["priority"],
            a["sensors"][0],
            a["since"],
            (a["cleared"] or np.inf) <= moment and a["cleared"],
        )
        for a in alerts
        if a["raised"] <= moment
    ]


@pytest.mark.parametrize("baseline_until", [None, at(7)])
@pytest.mark.parametrize("seed", range(2))
def test_cutting_a_recording_short_changes_no_earlier_alert(seed, baseline_until):
    history, random = troubled(seed)
    whole = play(history, baseline_until)
    assert len({alert["kind"] for alert in whole}) >= 3
    for moment in [*at(random.uniform(7.5, DAYS, 3)), random.choice([alert["raised"] for alert in whole])]:
        assert as_known_at(moment, play(cut(history, moment), baseline_until)) == as_known_at(moment, whole)


@pytest.mark.parametrize("seed", range(2))
def test_small_steps_raise_what_one_long_step_does(seed):
    history, random = troubled(seed)
    whole, monitor = play(history), Monitor(CALENDAR)
    around = [alert["raised"] + offset for alert in whole for offset in (-2, 0, 2)]
    for moment in sorted([*at(random.uniform(7, DAYS, 60)), *around, history.end]):
        monitor.advance(cut(history, moment), Budget())
    assert alerts_of(monitor) == whole


@pytest.mark.parametrize("seed", range(2))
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


@pytest.mark.parametrize("told", [True, False])
def test_an_alert_that_was_raised_while_the_clock_was_ahead_gets_its_right_date(told):
    def leak(rows, end):
        return history_of({"leak": trace_of([(at(0), "off"), *rows])}, end)

    monitor = played(leak([(at(4, 1), "on")], at(4, 2)))
    if told:
        monitor.move_times(lambda moment: moment - 3 * 86_400 * (moment > at(3)))
    monitor.advance(leak([(at(1, 1), "on")], at(1, 2)), Budget())
    assert "01:00 on 4 March" in alerts_of(monitor)[0]["sentence"]
    monitor.advance(leak([(at(1, 1), "on"), (at(1, 3), "off")], at(1, 4)), Budget())
    [alert] = alerts_of(monitor)
    assert (alert["raised"], alert["cleared"]) == pytest.approx((at(1, 1), at(1, 3)), abs=1)


def test_marking_as_normal_is_undone():
    monitor = played(held(home(10), "fridge", "open", at(9, 20)))
    [before] = map(dict, alerts_of(monitor))
    monitor.mark_normal(before["id"])
    assert alerts_of(monitor) == [before | {"cleared": pytest.approx(at(10))}]  # the fridge is still open
    monitor.unmark(before["id"])
    assert alerts_of(monitor) == [before]


def test_each_sensor_says_whether_it_is_monitored():
    traces = rooms(2).traces | {
        "leak": pulses([], 0),
        "a.setpoint": trace_of([(at(0), 19.0)]),
        "fridge": cycling(2),
    }
    statuses = played(history_of(traces, at(2))).monitoring()
    assert {name: statuses[name][:2] for name in ("a.temperature", "leak", "a.setpoint", "fridge")} == {
        "a.temperature": ("level", "on"),
        "leak": ("alarm", "on"),
        "a.setpoint": ("input", "off"),
        "fridge": ("load", "learning"),
    }
    assert statuses["a.temperature"].group[:2] == ("a.setpoint", "b.temperature")


def test_evidence_shows_the_readings_leave_the_band_that_the_peers_give():
    history = moved(rooms(12), "c.temperature", -6, at(11))
    monitor = played(history)
    own, *peers = monitor.evidence(alerts_of(monitor)[0]["id"], history)
    times, below = np.array(own["times"]), np.array(own["values"]) < np.array(own["low"])
    assert below[times >= at(11)].all()
    assert below[times < at(11)].mean() < 0.1
    assert (
        [each["sensor"] for each in peers]
        == own["compared_with"]
        == [f"{name}.temperature" for name in "abde"]
    )


def test_evidence_of_a_missed_habit_marks_each_miss():
    history = held(home(11), "light", "off", at(10))
    monitor = played(history)
    occasions = monitor.evidence(alerts_of(monitor)[0]["id"], history)[0]["occasions"]
    assert occasions["held"] == [time < at(10) for time in occasions["times"]]
    assert not all(occasions["held"])
