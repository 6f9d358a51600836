"""Loads that stop or never stop, meters' totals, supplies, and numbers that are stuck."""

import numpy as np
import pytest

from gateway.core.calendar import HOUR, MINUTE
from gateway.core.readings import SILENT
from gateway.findings.alerts.spells import time_after
from gateway.mining.budget import Budget
from tests.findings.alerts.sites import (
    alerts_of,
    at,
    cut,
    cycling,
    held,
    history_of,
    numbers,
    plant,
    play,
    played,
    taps,
)

PLANT = plant(12)
FRIDGE = history_of({"fridge.power": cycling(20)}, at(20), **{"fridge.power": {"unit": "W"}})


@pytest.mark.parametrize("name", ["fridge.power", "x7"])
@pytest.mark.parametrize(("value", "kind"), [(0.0, "stopped"), (81.0, "running")])
def test_a_fridge_that_stops_or_never_stops_is_raised_whatever_it_is_called(name, value, kind):
    [alert] = play(held(history_of({name: cycling(12)}, at(12)), name, value, at(8), at(11)))
    assert (alert["kind"], alert["priority"] == "high") == (kind, (name, kind) == ("fridge.power", "stopped"))
    assert at(8, 1) < alert["raised"] < at(8, 4)
    assert at(11) <= alert["cleared"] < at(11, 1)


def test_a_fridge_that_stops_every_other_day_is_raised_each_time():
    history = FRIDGE
    for day in range(5, 20, 2):
        history = held(history, "fridge.power", 0.0, at(day), at(day, 5))
    assert len(play(history)) == 8


@pytest.mark.parametrize("name", ["house.power", "x7"])
def test_a_house_whose_power_stays_high_is_raised(name):
    times, litres = taps(12)
    watts = (
        100 + 300 * litres + np.random.default_rng(0).integers(0, 80, len(times)) + 2000 * (times > at(11))
    )
    [alert] = play(history_of({name: numbers(times, watts)}, at(12)))
    assert (alert["kind"], alert["raised"]) == ("running", pytest.approx(at(11, 8), abs=10 * MINUTE))
    assert "has stayed high since" in alert["sentence"]


@pytest.mark.parametrize(("hours", "alerts"), [(4, 0), (10, 1)])
def test_a_coarse_energy_meter_may_turn_for_an_evening(hours, alerts):
    times, litres = taps(12)
    watts = np.where((times > at(11)) & (times < at(11, hours)), 2000, 50 + 300 * litres)
    total = np.floor(np.cumsum(watts) / 6000) / 10
    assert len(play(history_of({"meter": numbers(times, total)}, at(12), meter={"unit": "kWh"}))) == alerts


def test_a_rest_that_is_called_normal_may_recur_but_a_far_longer_one_may_not():
    history = FRIDGE
    for day, hours in [(6, 5), (9, 6), (12, 20)]:
        history = held(history, "fridge.power", 0.0, at(day), at(day, hours))
    monitor = played(cut(history, at(7)))
    monitor.mark_normal(alerts_of(monitor)[0]["id"])
    monitor.advance(history, Budget())
    assert [round((alert["raised"] - at(0)) / 86_400) for alert in alerts_of(monitor)] == [6, 12]


def test_a_tap_that_rests_through_a_holiday_raises_nothing():
    times, litres = taps(16)
    assert play(history_of({"x7": numbers(times, litres * (times < at(10)))}, at(16))) == []


@pytest.mark.parametrize("role", ["total", "state"])
@pytest.mark.parametrize("leak", [0.0, 0.1, 2.0])
def test_a_meters_total_shows_a_leak_through_a_reset_and_a_new_meter(role, leak):
    times, litres = taps(12)
    total = 81_000 + np.cumsum(litres + leak * (times >= at(11, 1)))
    total -= (times >= at(4)) * total[times >= at(4)][0] - (times >= at(7)) * 5_000_000
    history = history_of(
        {"water": numbers(times, np.floor(total))}, at(12), water={"role": role, "unit": "L"}
    )
    alerts = [(alert["kind"], alert["priority"], alert["raised"] < at(11, 4)) for alert in play(history)]
    assert alerts == [("running", "high", True)] * (leak > 0)


def house(days, standby=0.0):
    times, litres = taps(days)
    fridge = 70 * (times % HOUR < 25 * MINUTE)
    watts = (
        80
        + fridge
        + 300 * litres
        + np.random.default_rng(0).normal(0, 1, len(times))
        + standby * (times > at(18))
    )
    return history_of({"x7": numbers(times, watts.round())}, at(days))


@pytest.mark.parametrize(("value", "kind"), [(0.0, "stopped"), (151.0, "stuck")])
def test_a_supply_that_is_at_zero_or_frozen_is_raised(value, kind):
    [alert] = play(held(house(8), "x7", value, at(7)))
    assert (alert["kind"], alert["raised"]) == (kind, at(7, 2))


def test_a_standby_load_that_doubles_is_a_low_alert():
    [alert] = play(house(23, standby=80))
    assert (alert["kind"], alert["priority"], alert["raised"]) == ("drift", "low", at(20))


def test_a_number_that_freezes_is_stuck():
    [alert] = play(held(PLANT, "bearing", 20.011, at(10), at(10, 8)))
    assert (alert["kind"], alert["since"], alert["cleared"]) == ("stuck", at(10), at(10, 8))
    assert alert["raised"] <= at(10) + 2 * HOUR


def test_humidity_may_stay_at_the_top_of_its_scale():
    times = np.arange(at(0), at(5), 30 * MINUTE)
    fog = history_of(
        {"humidity": numbers(times, np.random.default_rng(0).integers(93, 100, len(times)) * 1.0)}, at(5)
    )
    assert play(held(fog, "humidity", 100.0, at(4), at(4, 20))) == []


def test_the_time_after_pauses_agrees_with_counting_the_seconds():
    random = np.random.default_rng(0)
    for _ in range(50):
        stops = [(first, first + random.integers(1, 15)) for first in random.integers(0, 100, 5).tolist()]
        running = [not any(first <= second < last for first, last in stops) for second in range(300)]
        start, seconds = int(random.integers(0, 100)), int(random.integers(0, 60))
        assert time_after(start, seconds, stops) == start + np.flatnonzero(running[start:])[seconds]


def test_a_number_that_stands_still_while_the_site_is_away_is_not_stuck():
    history = held(PLANT, "bearing", 20.011, at(10), at(10, 8))
    for name in ("flow", "current", "lamps"):
        history = held(history, name, SILENT, at(10, 1), at(10, 8))
    assert [alert["kind"] for alert in play(history)] == ["silent"]
