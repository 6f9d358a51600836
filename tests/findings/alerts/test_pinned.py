"""Numbers that are held to a pinned baseline."""

import numpy as np
import pytest

from gateway.core.calendar import HOUR, MINUTE
from gateway.findings.alerts.pinned import Regression
from tests.findings.alerts.sites import at, history_of, moved, numbers, plant, play, played, rooms

PLANT = plant(16)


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


def test_the_regression_agrees_with_least_squares():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(500, 4)) @ random.normal(size=(4, 4)) + random.normal(size=(500, 4))
    errors = Regression.of(inputs, np.ones(4, bool), 4).residuals(inputs)
    others = np.column_stack([inputs[:, 1:], np.ones(500)])
    residual = inputs[:, 0] - others @ np.linalg.lstsq(others, inputs[:, 0], rcond=None)[0]
    assert errors[:, 0] == pytest.approx(residual / residual.std(), abs=0.01)


def test_a_meter_that_only_counts_up_is_never_unusual():
    times = np.arange(at(0), at(12), 10 * MINUTE)
    use = np.random.default_rng(0).uniform(0, 1, len(times))
    assert play(history_of({"energy": numbers(times, use.cumsum())}, times[-1]), at(3)) == []


def test_a_device_that_goes_wrong_later_has_its_own_alert_and_its_partners_have_none():
    history = moved(rooms(3, step=MINUTE), "a.temperature", 8, at(2, 1), at(2, 2))
    history = moved(history, "b.temperature", 8, at(2, 1) + 5 * MINUTE, at(2, 2))
    assert [alert["sensors"] for alert in play(history, at(2))] == [["a.temperature"], ["b.temperature"]]


def test_an_input_is_never_blamed():
    history = moved(plant(6), "bearing", 30, at(5))
    renamed = {"outdoor" if name == "bearing" else name: trace for name, trace in history.traces.items()}
    assert play(history, at(4))
    assert play(history_of(renamed, history.end), at(4)) == []
