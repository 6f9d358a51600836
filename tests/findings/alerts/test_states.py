"""Long states, quiet sensors and missed habits, planted in a simulated home."""

from dataclasses import replace

import numpy as np
import pytest

from gateway.config import Config
from gateway.core.calendar import HOUR, MINUTE
from gateway.core.readings import UNKNOWN
from gateway.mining.budget import Budget
from gateway.recordings import open_recording
from tests.findings.alerts.sites import (
    alerts_of,
    at,
    cut,
    first_words,
    held,
    history_of,
    home,
    numbers,
    play,
    played,
    pulses,
    rows_of,
    trace_of,
)

HOME = home(14)


@pytest.mark.parametrize("seed", range(3))
def test_an_ordinary_home_raises_nothing(seed):
    assert play(home(16, seed)) == []


def test_a_fridge_left_open_is_raised_once_and_cleared_once():
    [alert] = play(held(HOME, "fridge", "open", at(10, 23), at(12, 7)))
    assert (alert["kind"], alert["sensors"]) == ("too_long", ["fridge"])
    assert (alert["since"], alert["raised"], alert["cleared"]) == (at(10, 23), at(10, 23) + 600, at(12, 7))
    assert alert["sentence"] == (
        "The fridge was open for 32 hours, from 23:00 on 13 March. It is usually closed again within 49 s."
    )
    assert first_words(held(HOME, "fridge", "open", at(10, 23)))[0].startswith(
        "The fridge has been open since 23:00 on 13 March. It is usually closed again within 4"
    )


def test_an_alert_stays_open_while_its_sensor_is_unknown():
    left_open = held(HOME, "fridge", "open", at(10, 23))
    [alert] = play(held(left_open, "fridge", UNKNOWN, at(11, 3), at(11, 5)))
    assert alert["cleared"] is None


def test_a_fault_that_recurs_is_not_learnt():
    history = HOME
    for day in (8, 9, 10, 11):
        history = held(history, "fridge", "open", at(day, 2), at(day, 4))
    assert [alert["since"] for alert in play(history)] == [at(day, 2) for day in (8, 9, 10, 11)]


def test_what_the_owner_calls_normal_is_not_raised_again():
    history = held(held(HOME, "fridge", "open", at(8, 2), at(8, 4)), "fridge", "open", at(9, 2), at(9, 4))
    monitor = played(cut(history, at(8, 3.5)))
    monitor.mark_normal(alerts_of(monitor)[0]["id"])
    monitor.advance(history, Budget())
    [alert] = alerts_of(monitor)
    assert alert["cleared"] == pytest.approx(at(8, 3.5))


def test_time_in_which_nobody_listened_does_not_count():
    history = held(HOME, "fridge", "open", at(10, 2), at(10, 5))
    [alert] = play(replace(history, outages=[(at(10, 2) + MINUTE, at(10, 4))]))
    assert alert["raised"] == at(10, 4) + 9 * MINUTE


def test_a_sensor_known_only_from_an_import_raises_nothing():
    history = held(HOME, "fridge", "open", at(10, 2))
    sensors = {**history.sensors, "fridge": replace(history.sensors["fridge"], live=False)}
    assert play(replace(history, sensors=sensors)) == []


def test_a_dead_sensor_is_quiet_within_36_hours():
    [alert] = play(held(HOME, "fridge", "closed", at(10, 12)))
    assert (alert["kind"], alert["sensors"], alert["cleared"]) == ("quiet", ["fridge"], None)
    assert alert["raised"] - alert["since"] <= 36 * HOUR


def test_a_light_that_stops_is_one_alert_by_its_fifth_miss():
    [alert] = play(held(HOME, "light", "off", at(10)))
    misses = [time for time, word in rows_of(HOME.traces["motion"]) if time > at(10) and word == "on"]
    assert (alert["kind"], alert["sensors"], alert["cleared"]) == ("missed", ["light", "motion"], None)
    assert alert["since"] == misses[0]
    assert misses[1] < alert["raised"] < misses[4]


def test_a_habit_that_comes_back_clears_its_alert():
    [alert] = play(held(HOME, "light", "off", at(10), at(11)))
    assert at(11, 7) < alert["cleared"] < at(11, 14)


def test_a_routine_that_stops_is_missed_though_its_sensor_is_still_used():
    mornings = [at(day, 6.75 if day < 14 else 3) for day in range(19)]
    history = home(19)
    [alert] = play(replace(history, traces={**history.traces, "coffee": pulses(mornings, 240)}))
    assert (alert["kind"], alert["sensors"], alert["since"]) == ("missed", ["coffee"], at(14, 6.75))
    assert alert["sentence"].startswith("The coffee has failed to turn on at its usual time of about 06:45")


def test_a_rule_that_stops_holding_stays_one_alert():
    """The pump runs as much as before, at the wrong times."""
    random = np.random.default_rng(1)
    lows, strays = (at(0) + np.cumsum(random.integers(30, 100, 400)) * 60.0 for _ in range(2))
    runs = np.concatenate([lows[lows < at(8)] + 60, strays[strays > at(8, 1)]])
    traces = {"tank": pulses(lows, 900, ("full", "low")), "pump": pulses(runs, 840)}
    [alert] = play(history_of(traces, at(13)))
    assert (alert["kind"], alert["sensors"][0], alert["cleared"]) == ("missed", "pump", None)
    assert alert["raised"] < at(8, 8)


@pytest.mark.parametrize(("sign", "cause"), [(1, "level passes 7"), (-1, "level falls below -")])
def test_a_switch_that_stops_following_a_number_is_missed(sign, cause):
    times, random = np.arange(at(0), at(11), 60.0), np.random.default_rng(3)
    level, filling = np.zeros(len(times)), np.ones(len(times), bool)
    for row in range(1, len(times)):
        filling[row] = level[row - 1] < (70 if filling[row - 1] else 30)
        level[row] = level[row - 1] + random.uniform(0, 1.5) * (1 if filling[row] else -1)
    starts = times[:-1][filling[:-1] & ~filling[1:]]
    starts = np.where(starts < at(9), starts, starts + 2400)
    traces = {"level": numbers(times, sign * level.round(1)), "fan": pulses(starts, 600)}
    [alert] = play(history_of(traces, at(11)))
    assert (alert["kind"], alert["sensors"], alert["cleared"]) == ("missed", ["fan", "level"], None)
    assert f"The fan has failed to turn on after the {cause}" in alert["sentence"]
    assert alert["raised"] < at(9, 10)


@pytest.mark.parametrize("machine", [False, True])
def test_a_holiday_is_one_alert(machine):
    history = home(22)
    for name, trace in history.traces.items():
        history = held(history, name, trace.value(0), at(12, 9), at(19, 18))
    if machine:
        history = history_of(
            {**history.traces, "boiler": pulses(np.arange(at(0, 1), at(22), 4000), 900)}, at(22)
        )
    [alert] = play(history)
    assert alert["kind"] == "quiet"
    assert alert["raised"] < at(14)
    assert at(19, 18) < alert["cleared"] < at(22)


def test_a_contact_that_chatters_is_flapping():
    chatter = [(at(9, 3) + 5 * beat, ("open", "closed")[beat % 2]) for beat in range(1000)]
    door = trace_of([*rows_of(HOME.traces["door"]), *chatter])
    [alert] = play(replace(HOME, traces={**HOME.traces, "door": door}))
    assert (alert["kind"], alert["since"], alert["raised"]) == ("flapping", at(9, 3), chatter[29][0])
    assert alert["cleared"] == chatter[-1][0] + HOUR


def test_it_says_what_it_is_still_learning():
    assert played(cut(HOME, at(5, 12))).learning() == [
        "Still learning how long states last for 5 sensors. That takes about 36 hours more."
    ]
    assert played(cut(HOME, at(0, 12))).learning()[0].startswith("Still learning 5 new sensors.")
    assert played(HOME).learning() == []


def test_the_real_stuck_microwave_is_raised_soon_and_stays_open(shared):
    recording = open_recording(shared / "data/homes/kasteren-a.history.csv", Config())
    list(recording.batches())
    [alert] = [each for each in play(recording.history()) if "microwave" in each["sensors"][0]]
    assert alert["raised"] - alert["since"] <= 30 * MINUTE
    assert alert["cleared"] - alert["since"] == 604_258


def test_a_holiday_is_told_as_one_and_blames_no_sensor_before_or_after():
    history = held(home(22), "door", "closed", at(11, 20), at(20, 12))
    for name, trace in history.traces.items():
        history = held(history, name, trace.value(0), at(12, 12), at(19, 18))
    [alert] = play(history)
    assert alert["sentence"].startswith("No sensor changed its state for")


def test_a_daily_thing_that_is_skipped_once_raises_nothing():
    assert play(held(HOME, "coffee", "off", at(10), at(11))) == []


def test_a_routine_that_stops_is_told_as_a_routine():
    [alert] = play(held(home(18), "coffee", "off", at(14)))
    assert (alert["kind"], alert["sensors"]) == ("missed", ["coffee"])


@pytest.mark.parametrize(("name", "alerts"), [("door", 2), ("bathroom_door", 1)])
def test_being_left_open_is_learnt_only_of_an_inner_door(name, alerts):
    history = held(held(home(15), "door", "open", at(8, 2), at(8, 5)), "door", "open", at(14, 2), at(14, 5))
    traces = {name if each == "door" else each: trace for each, trace in history.traces.items()}
    assert len(play(history_of(traces, history.end))) == alerts


def test_a_sensor_that_sticks_for_a_day_is_not_raised_again_at_once_but_is_later():
    stuck = held(home(15), "door", "open", at(8, 2), at(9, 4))
    soon, later = (play(held(stuck, "door", "open", at(day, 2), at(day, 3))) for day in (10, 14))
    assert (len(soon), len(later)) == (1, 2)


def test_someone_who_lingers_before_a_motion_sensor_raises_nothing():
    sensors = {**HOME.sensors, "motion": replace(HOME.sensors["motion"], device_class="motion")}
    history = held(replace(HOME, sensors=sensors), "motion", "on", at(9, 2), at(9, 3))
    [alert] = play(held(history, "motion", "on", at(11, 1), at(11, 6)))
    assert (alert["kind"], alert["raised"]) == ("too_long", at(11, 4))


@pytest.mark.parametrize(("device_class", "kinds"), [("motion", []), (None, ["flapping"])])
def test_a_busy_ten_minutes_is_no_flapping_for_a_motion_sensor(device_class, kinds):
    starts = np.sort([*np.arange(at(0, 1), at(10), 3 * HOUR), *(at(9, 2) + 20 * np.arange(20))])
    history = history_of({"hall": pulses(starts, 5)}, at(10), hall={"device_class": device_class})
    assert [alert["kind"] for alert in play(history)] == kinds


def test_a_routine_is_not_missed_while_the_place_is_empty():
    """An earlier trip makes the gateway slow to call the place empty, so the routine would speak first."""
    door = pulses([at(day, hour) for day in (0, *range(4, 16), 21) for hour in (9, 13, 18, 21)], 10)
    coffee = pulses([at(day, 7) + day for day in (*range(4, 16), 21)], 240, start=at(4))
    [alert] = play(history_of({"door": door, "coffee": coffee}, at(21, 22)))
    assert alert["sentence"].startswith("No sensor changed its state for")
