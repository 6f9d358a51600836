"""Unusual levels, planted in a simulated plant and in simulated rooms."""

import re
from dataclasses import replace

import numpy as np
import pytest

from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.core.readings import UNKNOWN
from gateway.mining.budget import Budget
from tests.findings.alerts.sites import (
    alerts_of,
    at,
    cut,
    described,
    first_words,
    held,
    history_of,
    moved,
    numbers,
    plant,
    play,
    played,
    rooms,
    trace_of,
)

PLANT, ROOMS = plant(16), rooms(16)


@pytest.mark.parametrize("seed", range(3))
def test_an_ordinary_plant_raises_nothing(seed):
    assert play(plant(20, seed=seed)) == []


def test_a_level_is_told_in_real_units_and_is_not_learnt_while_it_lasts():
    [alert] = play(moved(PLANT, "bearing", 60, at(4, 12)))
    assert (alert["kind"], alert["sensors"], alert["cleared"]) == ("unusual", ["bearing"], None)
    assert at(4, 12) <= alert["since"] <= alert["raised"] <= at(4, 12) + 10 * MINUTE
    assert re.match(r"The bearing is high: [78]\d\.?\d? °C, though it is usually about", alert["sentence"])
    [first] = first_words(cut(moved(PLANT, "bearing", 60, at(4, 12)), at(4, 12.5)))
    assert re.fullmatch(r"The bearing jumped from [\d.]+ °C to [\d.]+ °C at 12:\d0 on 7 March\.", first)


def test_an_open_alert_gives_the_latest_reading_and_a_closed_one_the_worst():
    history = moved(moved(PLANT, "bearing", 30, at(8), at(8, 9)), "bearing", 50, at(8, 3), at(8, 6))
    readings = [
        float(re.search(r"([\d.]+) °C", play(cut(history, at(8, hour)))[0]["sentence"])[1])
        for hour in (2, 5, 8.5, 15)
    ]
    assert readings == pytest.approx([50, 100, 50, 100], abs=1.5)


def test_a_whole_house_that_goes_colder_than_it_has_ever_been_is_one_alert():
    history = rooms(16)
    for name in history.traces:
        history = moved(history, name, -4, at(15, 12))
    [alert] = play(history)
    assert sorted(alert["sensors"]) == sorted(history.traces)


def test_one_wild_reading_is_passed_over():
    assert play(moved(PLANT, "bearing", 374, at(9), at(9) + MINUTE)) == []


def test_a_sensor_that_sends_the_largest_float_is_raised_and_cleared():
    [alert] = play(moved(PLANT, "bearing", 1.7e308, at(9), at(9, 1)))
    assert alert["raised"] < at(9, 1) < alert["cleared"] < at(9, 4)


def test_a_broken_relation_names_both_sides():
    [alert] = play(moved(PLANT, "current", 0.8, at(10, 12), at(10, 18)))
    assert set(alert["sensors"]) == {"current", "flow"}
    assert "was out of step with" in alert["sentence"]
    assert alert["raised"] < at(10, 13) < at(10, 18) < alert["cleared"] < at(10, 20)


def test_the_owner_may_have_a_load_judged_as_a_level():
    history = described(moved(PLANT, "lamps", 1000, at(10, 1), at(10, 4)), "lamps", stated_role="level")
    assert [alert["sensors"] for alert in play(history)] == [["lamps"]]


def test_one_fault_that_moves_several_sensors_is_one_alert():
    history = moved(moved(PLANT, "bearing", 30, at(10, 12), at(11)), "flow", -45, at(10, 12.5), at(11))
    [alert] = play(history)
    assert alert["sensors"][0] == "bearing"


def test_faults_that_begin_far_apart_are_two_alerts():
    history = moved(moved(PLANT, "bearing", 30, at(9)), "flow", 200, at(12))
    assert [alert["sensors"][0] for alert in play(history)] == ["bearing", "flow"]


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


def test_related_sensors_are_found_among_many():
    times, random = PLANT.traces["flow"].times, np.random.default_rng(2)
    others = {f"extra{n}": numbers(times, random.normal(size=len(times))) for n in range(110)}
    history = history_of({**PLANT.traces, **others}, at(9, 6))
    [alert] = play(moved(history, "current", 1.0, at(9, 1)))
    assert set(alert["sensors"][:2]) == {"current", "flow"}


def test_a_fault_that_outlasts_the_monitors_memory_stays_open_until_it_ends():
    [alert] = play(moved(plant(50, step=HOUR), "bearing", 30, at(9), at(45)))
    assert (alert["sensors"][0], alert["cleared"]) == ("bearing", at(45, 2))


def test_a_shift_that_is_smaller_than_the_scatter_is_no_everyday_news():
    assert play(moved(plant(12), "bearing", 0.14, at(9))) == []


def test_a_fault_that_recurs_is_raised_each_time():
    history = PLANT
    for day in range(6, 15):
        history = moved(history, "bearing", 30, at(day, 2), at(day, 4))
    assert [int(alert["raised"] - at(0)) // DAY for alert in play(history)] == list(range(6, 15))


def test_a_fault_that_repeats_within_hours_is_folded():
    history = PLANT
    for hour in range(0, 18, 3):
        history = moved(history, "bearing", 30, at(9, hour), at(9, hour + 0.5))
    *_, folded = alerts = play(history)
    assert len(alerts) == 3
    assert folded["cleared"] == folded["raised"] + 12 * HOUR
    assert "on 4 occasions" in folded["sentence"]


def test_readings_that_jump_about_are_raised():
    history = plant(9, step=MINUTE)
    for minute in range(0, 30, 2):
        history = moved(
            history, "bearing", 14, at(8, 1) + minute * MINUTE + 60, at(8, 1) + minute * MINUTE + 61
        )
    trace = history.traces["bearing"]
    calm_at_ticks = np.where(trace.times % 300, trace.numbers, 20.0)
    [sentence] = first_words(
        replace(history, traces={**history.traces, "bearing": numbers(trace.times, calm_at_ticks)})
    )
    assert "jumping about" in sentence


def cooling(history, names, by, since):
    for hour in range(1, 11):
        for name in names:
            history = moved(history, name, -by / 10, since + hour * HOUR)
    return history


def test_the_room_that_differs_from_its_peers_is_blamed():
    [alert] = play(cooling(ROOMS, ["c.temperature"], 4.5, at(12)))
    assert (alert["sensors"], alert["cleared"]) == (["c.temperature"], None)
    assert "though the others are about" in alert["sentence"]


def test_rooms_that_move_together_are_one_alert_and_only_if_they_go_far():
    assert play(cooling(ROOMS, ROOMS.sensors, 3, at(12))) == []
    [alert] = play(cut(cooling(ROOMS, ROOMS.sensors, 14, at(12)), at(14)))
    assert sorted(alert["sensors"]) == sorted(ROOMS.sensors)


def test_each_device_that_fails_has_its_own_alert_and_the_last_healthy_ones_have_none():
    history = ROOMS
    for day, name in enumerate("abc", 10):
        history = moved(history, f"{name}.temperature", 100, at(day))
    assert [alert["sensors"] for alert in play(history)] == [[f"{name}.temperature"] for name in "abc"]


@pytest.mark.parametrize(("setting", "alerts"), [(20.0, 1), (12.0, 0)])
def test_a_cold_room_is_no_fault_if_it_was_turned_down(setting, alerts):
    history = cooling(ROOMS, ["a.temperature"], 7, at(12))
    traces = {**history.traces, "a.setpoint": trace_of([(at(0), 19.5), (at(12), setting)])}
    sentences = first_words(history_of(traces, at(13), **{name: {"unit": "°C"} for name in traces}))
    assert ["it is set to 20 °C" in each for each in sentences] == [True] * alerts


def test_a_lone_room_is_held_to_its_set_point():
    traces = {"a.temperature": cooling(ROOMS, ["a.temperature"], 6, at(11)).traces["a.temperature"]}
    assert play(history_of(traces, at(12))) == []
    assert len(play(history_of({**traces, "a.setpoint": trace_of([(at(0), 19.5)])}, at(12)))) == 1


@pytest.mark.parametrize("confirmed", [False, True])
def test_a_new_level_is_accepted_with_a_word_unless_the_fault_is_confirmed(confirmed):
    history = moved(rooms(26, step=30 * MINUTE), "c.temperature", -3.6, at(10))
    monitor = played(cut(history, at(11)))
    if confirmed:
        monitor.confirm(alerts_of(monitor)[0]["id"])
    monitor.advance(history, Budget())
    alert = alerts_of(monitor)[0]
    assert (alert["cleared"] is None, "now taken as usual" in alert["sentence"]) == (confirmed, not confirmed)


def test_sensitivity_moves_the_threshold():
    def count(by, site="normal", **own):
        history = described(moved(cut(ROOMS, at(11)), "c.temperature", -by, at(10)), "c.temperature", **own)
        return len(alerts_of(played(history, sensitivity=site)))

    assert (count(2.6), count(2.6, "high"), count(2.6, "low", sensitivity="high")) == (0, 1, 1)
    assert (count(3.8), count(3.8, "low")) == (1, 0)


def test_a_fault_that_outgrows_what_was_called_normal_is_raised_afresh():
    history = moved(moved(PLANT, "bearing", 12, at(9)), "bearing", 60, at(9, 8))
    monitor = played(cut(history, at(9, 4)))
    monitor.mark_normal(alerts_of(monitor)[0]["id"])
    monitor.advance(history, Budget())
    _, worse = alerts_of(monitor)
    assert at(9, 8) <= worse["raised"] < at(9, 9)
    assert worse["cleared"] is None


def test_a_fridge_that_warms_by_a_few_degrees_is_urgent():
    history = history_of({"fridge.temperature": PLANT.traces["bearing"]}, PLANT.end)
    [alert] = play(moved(moved(history, "fridge.temperature", -16, at(0)), "fridge.temperature", 5, at(15)))
    assert alert["priority"] == "high"


def test_a_sensor_that_swings_from_far_too_high_to_far_too_low_has_not_recovered():
    history = moved(moved(plant(45, step=HOUR), "bearing", 100, at(9)), "bearing", -160, at(42))
    assert [alert["cleared"] for alert in play(history)] == [None]


def test_a_sensor_that_flips_between_two_wrong_readings_does_not_widen_its_own_thresholds():
    times = PLANT.traces["bearing"].times
    values = np.where(
        times < at(6), PLANT.traces["bearing"].numbers, 122.0 - 120 * (np.arange(len(times)) % 2)
    )
    history = history_of({"bearing": numbers(times, np.where(times < at(13), values, 2.0))}, at(15))
    assert [alert["cleared"] for alert in play(history) if alert["kind"] == "unusual"] == [None]


def test_a_room_with_half_of_the_thermometers_does_not_hide_among_its_peers():
    history = rooms(12, "abcdef")
    for name in "abc":
        history = moved(history, f"{name}.temperature", -4.5, at(11, 4), at(11, 7))
    [alert] = play(history)
    assert sorted(alert["sensors"]) == ["a.temperature", "b.temperature", "c.temperature"]


def test_a_level_may_stay_where_the_season_has_taken_it():
    times = np.arange(at(0), at(70), 30 * MINUTE)
    spring = 0.5 * np.maximum(times - at(30), 0) / DAY + 3 * np.sin(2 * np.pi * times / DAY)
    history = history_of({"shed": numbers(times, spring.round(1))}, at(70), shed={"unit": "°C"})
    assert {alert["kind"] for alert in play(history)} <= {"drift"}
