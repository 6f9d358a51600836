"""Unusual numbers, planted in a simulated plant."""

import re
from dataclasses import replace

import numpy as np
import pytest

from gateway.core.calendar import HOUR, MINUTE
from gateway.core.readings import UNKNOWN
from gateway.mining.budget import Budget
from tests.alerts.sites import alerts_of, at, cut, held, history_of, moved, numbers, plant, play, played

PLANT = plant(16)


@pytest.mark.parametrize("seed", range(3))
def test_an_ordinary_plant_raises_nothing(seed):
    assert play(plant(20, seed=seed)) == []


def test_a_level_is_told_in_real_units_and_is_not_learnt_while_it_lasts():
    [alert] = play(moved(PLANT, "bearing", 60, at(4, 12)))
    assert (alert["kind"], alert["sensors"], alert["cleared"]) == ("unusual", ["bearing"], None)
    assert at(4, 12) <= alert["since"] <= alert["raised"] <= at(4, 12) + 10 * MINUTE
    assert re.fullmatch(
        r"bearing has been high since 12:\d0 on 7 March, and reads [78]\d\.?\d? °C\. "
        r"It is usually between 19\.\d and 2\d\.\d °C\.",
        alert["sentence"],
    )


def test_one_wild_reading_is_passed_over():
    assert play(moved(PLANT, "bearing", 374, at(9), at(9) + MINUTE)) == []


def test_a_sensor_that_sends_the_largest_float_is_raised_and_cleared():
    [alert] = play(moved(PLANT, "bearing", 1.7e308, at(9), at(9, 1)))
    assert alert["raised"] < at(9, 1) < alert["cleared"] < at(9, 4)


def test_a_broken_relation_names_both_sides():
    [alert] = play(moved(PLANT, "current", 0.8, at(10, 12), at(10, 18)))
    assert set(alert["sensors"]) == {"current", "flow"}
    assert "out of step with" in alert["sentence"]
    assert alert["raised"] < at(10, 13) < at(10, 18) < alert["cleared"] < at(10, 21)


def test_a_daytime_level_is_unusual_at_night():
    [alert] = play(moved(PLANT, "lamps", 400, at(10, 1), at(10, 4)))
    assert alert["sensors"] == ["lamps"]
    assert "high for the time of day" in alert["sentence"]


def test_one_fault_that_moves_several_sensors_is_one_alert():
    history = moved(moved(PLANT, "bearing", 30, at(10, 12), at(11)), "flow", -45, at(10, 12.5), at(11))
    [alert] = play(history)
    assert alert["sensors"][0] == "bearing"


def test_faults_that_begin_far_apart_are_two_alerts():
    history = moved(moved(PLANT, "bearing", 30, at(9)), "lamps", 2000, at(12))
    assert [alert["sensors"] for alert in play(history)] == [["bearing"], ["lamps"]]


def test_a_fault_is_not_learnt_until_it_recurs():
    history = PLANT
    for day in range(9, 15):
        history = moved(history, "bearing", 30, at(day, 2), at(day, 4))
    assert [int(alert["raised"] - at(0)) // 86_400 for alert in play(history)] == [9, 10]


@pytest.mark.parametrize("baseline_until", [None, at(8)])
def test_what_the_owner_calls_normal_is_not_raised_again(baseline_until):
    history = moved(moved(PLANT, "bearing", 30, at(9, 2), at(9, 6)), "bearing", 30, at(11, 2), at(11, 6))
    monitor = played(cut(history, at(9, 5)), baseline_until)
    monitor.mark_normal(alerts_of(monitor)[-1]["id"])
    monitor.advance(history, Budget())
    assert [alert["sensors"][0] for alert in alerts_of(monitor)] == ["bearing"]


def test_a_missing_sensor_raises_nothing_and_hides_nothing():
    history = held(held(PLANT, "flow", UNKNOWN, at(3), at(4)), "flow", UNKNOWN, at(9))
    [alert] = play(moved(history, "bearing", 30, at(9, 6)))
    assert alert["sensors"] == ["bearing"]


def test_a_sensor_that_comes_later_is_learnt():
    late = replace(PLANT, traces={**PLANT.traces, "bearing": PLANT.traces["bearing"].between(at(9), np.inf)})
    [alert] = play(moved(late, "bearing", 30, at(12)))
    assert at(12) <= alert["raised"] < at(12, 1)


def test_a_meter_that_only_counts_up_is_never_unusual():
    times = np.arange(at(0), at(12), 10 * MINUTE)
    use = np.random.default_rng(0).uniform(0, 1, len(times))
    assert play(history_of({"energy": numbers(times, use.cumsum())}, times[-1]), at(3)) == []


def test_a_number_that_freezes_is_stuck():
    [alert] = play(held(PLANT, "bearing", 20.011, at(10), at(10, 8)))
    assert (alert["kind"], alert["since"], alert["cleared"]) == ("stuck", at(10), at(10, 8))
    assert alert["raised"] <= at(10) + 2 * HOUR


def test_a_pinned_baseline_of_a_few_hundred_rows_finds_a_slight_shift():
    history = plant(1200 / 86_400, step=1.0)
    [alert] = play(moved(history, "bearing", 0.9, at(0) + 700, at(0) + 1000), at(0) + 400)
    assert alert["sensors"][0] == "bearing"
    assert 700 <= alert["raised"] - at(0) < 720
    assert 1000 <= alert["cleared"] - at(0) < 1020


def test_nothing_after_a_pinned_baseline_is_learnt():
    history = PLANT
    for day in range(9, 15):
        history = moved(history, "bearing", 30, at(day, 2), at(day, 4))
    assert len(play(history, at(8))) == 6


def test_related_sensors_are_found_among_many():
    times, random = PLANT.traces["flow"].times, np.random.default_rng(2)
    others = {f"extra{n}": numbers(times, random.normal(size=len(times))) for n in range(110)}
    history = history_of({**PLANT.traces, **others}, at(9, 6))
    [alert] = play(moved(history, "current", 1.0, at(9, 1)))
    assert set(alert["sensors"][:2]) == {"current", "flow"}


def test_the_regression_agrees_with_least_squares():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(500, 4)) @ random.normal(size=(4, 4)) + random.normal(size=(500, 4))
    errors = Moments.of(inputs).regression(np.ones(4, bool), 4).errors(inputs)
    others = np.column_stack([inputs[:, 1:], np.ones(500)])
    residual = inputs[:, 0] - others @ np.linalg.lstsq(others, inputs[:, 0], rcond=None)[0]
    assert errors[:, 0] == pytest.approx(residual / residual.std(), abs=0.01)


def test_a_fault_that_outlasts_the_monitors_memory_stays_open_until_it_ends():
    [alert] = play(moved(plant(50, step=HOUR), "bearing", 30, at(9), at(45)))
    assert (alert["sensors"][0], alert["cleared"]) == ("bearing", at(45))


def test_readings_that_lose_their_decimals_are_no_fault_and_hide_none():
    times = np.arange(at(0), at(40), HOUR)
    pressure = 2.98 + np.random.default_rng(0).normal(0, 0.002, len(times))
    pressure[times >= at(35)] += 0.05
    pressure[times == at(20)] = 2.974
    rounded = np.where(times >= at(20), pressure.round(2), pressure)
    [alert] = play(history_of({"pressure": numbers(times, rounded)}, times[-1]), at(20))
    assert (alert["kind"], alert["raised"]) == ("unusual", at(35))


def test_a_pinned_baseline_is_learnt_once_more_when_the_readings_lose_their_decimals():
    times = np.arange(at(0), at(60), HOUR)
    level = np.random.default_rng(0).normal(5, 1, len(times))
    histories = (
        history_of({"level": numbers(times, np.where(times >= at(20), later, level))}, times[-1])
        for later in (level, level.round(2))
    )
    assert [played(history, at(20)).trainings for history in histories] == [1, 2]


def test_a_shift_that_is_smaller_than_the_scatter_is_no_everyday_news():
    assert play(moved(plant(12), "bearing", 0.14, at(9))) == []
