"""Alarms, the owner's own limits, and batteries."""

import pytest

from gateway.core.calendar import HOUR, MINUTE
from gateway.core.readings import UNKNOWN
from gateway.mining.budget import Budget
from tests.findings.alerts.sites import (
    alerts_of,
    at,
    cut,
    first_words,
    history_of,
    play,
    played,
    pulses,
    trace_of,
)

BATTERY = {"role": "battery", "unit": "%"}


@pytest.mark.parametrize(
    ("name", "fields", "values", "priority"),
    [
        ("cellar", {"device_class": "moisture"}, ("off", "on"), "high"),
        ("landing_smoke", {}, (0.0, 1.0), "high"),
        ("boiler_leak", {}, ("dry", "wet"), "high"),
        ("boiler_room_smoke", {}, ("off", "on"), "high"),
        ("stove_co_alarm", {}, ("off", "on"), "high"),
        ("water_detected", {}, ("false", "true"), "high"),
        ("x9", {}, ("dry", "wet"), "high"),
        ("boiler_room_co", {}, (0.0, 1.0), "high"),
        ("boiler_gas_detector", {}, (0.0, 1.0), "high"),
        ("sump_overflow", {}, (0.0, 1.0), "high"),
        ("pump_fault", {}, (0.0, 1.0), "normal"),
        ("fan_failure", {}, (0.0, 1.0), "normal"),
        ("tamper_switch", {}, ("off", "on"), "normal"),
        ("pump1_trip", {}, (0.0, 1.0), "normal"),
        ("door_tamper", {}, ("off", "on"), "normal"),
        ("leak_status", {}, ("dry", "error"), "normal"),
        ("input_7", {"stated_role": "alarm"}, ("off", "on"), "high"),
        ("smoke.tamper", {"device": "smoke", "field": "tamper"}, ("off", "on"), "normal"),
    ],
)
def test_an_alarm_is_raised_at_once_and_stays_open_while_it_is_unknown(name, fields, values, priority):
    off, on = values
    trace = trace_of([(at(0), off), (at(0) + 9, on), (at(0, 1), UNKNOWN), (at(0, 2), off)])
    [alert] = play(history_of({name: trace}, at(1), **{name: fields}))
    assert (alert["kind"], alert["priority"]) == ("alarm", priority)
    assert (alert["raised"], alert["cleared"]) == (at(0) + 9, at(0, 2))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("smoke_test", ("off", "on")),
        ("gas", (0.4, 1.0)),
        ("gas_boiler", ("off", "on")),
        ("flood_light", ("off", "on")),
        ("wet_room_door", ("off", "on")),
        ("fault_reset", ("off", "on")),
        ("alarm_switch", ("off", "on")),
        ("soil", ("dry", "wet")),
        ("fire_door", ("closed", "open")),
        ("smoke_status", ("off", "connected")),
    ],
)
def test_what_is_only_named_like_an_alarm_raises_nothing(name, values):
    assert play(history_of({name: trace_of([(at(0), values[0]), (at(0, 1), values[1])])}, at(1))) == []


def test_a_leak_that_was_called_normal_is_raised_the_next_time():
    history = history_of({"leak": pulses([at(0, 1), at(3)], HOUR)}, at(4))
    monitor = played(cut(history, at(1)))
    monitor.mark_normal(alerts_of(monitor)[0]["id"])
    monitor.advance(history, Budget())
    assert [alert["raised"] for alert in alerts_of(monitor)] == [at(0, 1), at(3)]


def test_the_owners_limit_must_be_passed_for_the_time_that_is_set():
    rows = [(0, -18.0), (1, -9.0), (1.2, -18.0), (3, -11.0), (3.2, -8.0), (5, -13.0), (7, -31.0)]
    limits = {
        "alert_above": -12,
        "alert_below": -30,
        "alert_after": 30 * MINUTE,
        "priority": "high",
        "unit": "°C",
    }
    history = history_of(
        {"chest": trace_of([(at(0, hour), value) for hour, value in rows])}, at(1), chest=limits
    )
    assert [(a["kind"], a["priority"], a["raised"], a["cleared"]) for a in play(history)] == [
        ("limit", "high", at(0, 3.5), at(0, 5)),
        ("limit", "high", at(0, 7.5), None),
    ]
    assert (
        first_words(history)[0]
        == "The chest is -8 °C, and has been above your limit of -12 °C since 03:00 on 3 March."
    )


def daily(levels):
    rows = [(at(day, hour), level) for day in range(7) for hour, level in levels]
    return history_of({"cell": trace_of(rows)}, at(7), cell=BATTERY)


def test_a_gauge_that_glitches_raises_nothing():
    blip = trace_of([(at(0), 88.0), (at(1), 0.0), (at(1) + 20, 88.0)])
    assert play(history_of({"cell": blip}, at(2), cell=BATTERY)) == []


def test_a_cell_that_sags_each_night_is_one_alert():
    [alert] = play(daily([(0, 55.0), (2, 10.0), (7, 54.0)]))
    assert (alert["raised"], alert["cleared"]) == (at(0, 2) + 10 * MINUTE, None)


def test_a_phone_is_not_raised_once_it_has_been_seen_to_charge():
    assert [alert["since"] for alert in play(daily([(7, 100.0), (15, 55.0), (22, 14.0)]))] == [at(0, 22)]


def test_a_battery_that_wavers_is_one_alert_until_it_is_replaced():
    levels = trace_of([(at(0, hour), level) for hour, level in enumerate([30.0, 14.0, 19.0, 12.0, 100.0])])
    history = history_of(
        {"cell": levels}, at(1), cell={"role": "battery", "device": "door", "field": "battery"}
    )
    [alert] = play(history)
    assert (alert["kind"], alert["raised"], alert["cleared"]) == ("battery", at(0, 1), at(0, 4))
    assert first_words(history) == ["The battery of door is down to 14%."]


@pytest.mark.parametrize(
    ("good", "low", "label"), [("off", "on", "on"), ("on", "off", "off"), (1.0, 0.0, "0")]
)
def test_a_battery_flag_is_read_by_its_word_for_low(good, low, label):
    flag = trace_of([(at(0), good), (at(0, 1), low), (at(0, 2), good)])
    [alert] = play(history_of({"cell": flag}, at(1), cell={"role": "battery", "words": {label: "low"}}))
    assert (alert["raised"], alert["cleared"], alert["sentence"]) == (
        at(0, 1),
        at(0, 2),
        "The battery of the cell was low for 60 minutes, from 01:00 on 3 March.",
    )


def test_a_voltage_is_not_taken_for_a_share():
    volts = trace_of([(at(0), 3.0)])
    assert play(history_of({"cell": volts}, at(1), cell={"role": "battery", "unit": "V"})) == []


@pytest.mark.parametrize("unit", ["V", "%"])
def test_a_voltage_is_low_once_it_has_sagged_even_if_nothing_says_that_it_is_one(unit):
    volts = trace_of([(at(day), level) for day, level in enumerate([3.05, 3.0, 2.7, 2.4, 2.5, 3.1])])
    history = history_of({"cell": volts}, at(6), cell={"role": "battery", "unit": unit})
    [alert] = play(history)
    assert (alert["raised"], alert["cleared"], alert["priority"]) == (at(3, 1), at(5), "low")
    assert first_words(history) == ["The battery of the cell is down to 2.4 V, from 3.05 V."]


def test_a_sagging_voltage_is_passed_over_where_the_device_gives_a_share():
    traces = {"volts": trace_of([(at(0), 3.1), (at(1), 2.3)]), "share": trace_of([(at(0), 80.0)])}
    gauge = {"role": "battery", "device": "door"}
    assert play(history_of(traces, at(2), volts={**gauge, "unit": "V"}, share={**gauge, "unit": "%"})) == []
