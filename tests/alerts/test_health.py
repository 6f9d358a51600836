"""Lost sensors and low batteries."""

import pytest

from gateway.core.calendar import MINUTE
from gateway.core.readings import OFFLINE, SILENT, UNKNOWN
from tests.alerts.sites import at, history_of, play, trace_of


def away(code, since, until):
    return trace_of([(at(0), 20.0), (since, code), (until, 21.0)])


def test_a_bridge_that_goes_offline_is_one_alert():
    traces = {f"room{n}": away(OFFLINE, at(0, 5) + n / 10, at(0, 6) + n) for n in range(30)}
    [alert] = play(history_of(traces, at(1)))
    assert (alert["kind"], sorted(alert["sensors"])) == ("offline", sorted(traces))
    assert (alert["since"], alert["cleared"]) == (at(0, 5), at(0, 6) + 29)
    assert alert["sentence"] == "room0, room1 and 28 others have been offline since 05:00 on 3 March."


def test_sensors_that_fall_silent_one_after_another_are_one_alert():
    traces = {f"room{n}": away(SILENT, at(0, 5) + n * 5 * MINUTE, at(0, 9)) for n in range(5)}
    [alert] = play(history_of(traces, at(1)))
    assert (alert["kind"], alert["cleared"]) == ("silent", at(0, 9))


@pytest.mark.parametrize("straggler", ["a", "c"])
def test_a_device_that_stays_away_when_the_rest_are_back_gets_an_alert_of_its_own(straggler):
    traces = {name: away(OFFLINE, at(0, 5), at(2) if name == straggler else at(0, 6)) for name in "abc"}
    together, alone = play(history_of(traces, at(1)))
    assert together["cleared"] == alone["raised"] == at(0, 6) + 10 * MINUTE
    assert (alone["sensors"], alone["since"], alone["cleared"]) == ([straggler], at(0, 5), None)
    assert alone["sentence"] == f"{straggler} has been offline since 05:00 on 3 March."


def test_sensors_lost_hours_apart_are_two_alerts():
    traces = {"a": away(OFFLINE, at(0, 1), at(0, 9)), "b": away(OFFLINE, at(0, 5), at(0, 9))}
    assert [alert["sensors"] for alert in play(history_of(traces, at(1)))] == [["a"], ["b"]]


def test_a_quick_reconnection_an_unknown_reading_and_an_outage_raise_nothing():
    traces = {
        "blip": away(OFFLINE, at(0, 1), at(0, 1) + 2),
        "unknown": away(UNKNOWN, at(0, 2), at(0, 20)),
        "unheard": away(SILENT, at(0, 5), at(0, 8)),
    }
    assert play(history_of(traces, at(1), outages=[(at(0, 4.9), at(0, 8))])) == []


def test_a_device_that_is_off_every_night_stops_alerting_until_it_stays_away():
    nights = [row for day in range(8) for row in [(at(day, 1), OFFLINE), (at(day, 7), "on")]]
    alerts = play(history_of({"tv": trace_of([(at(0), "on"), *nights, (at(8, 1), OFFLINE)])}, at(9)))
    assert [alert["raised"] for alert in alerts] == [*(at(day, 1) + 5 for day in range(3)), at(8, 13)]


def test_a_battery_that_wavers_is_one_alert_until_it_is_replaced():
    levels = trace_of([(at(0, hour), level) for hour, level in enumerate([30.0, 14.0, 19.0, 12.0, 100.0])])
    [alert] = play(
        history_of({"cell": levels}, at(1), cell={"role": "battery", "device": "door", "field": "battery"})
    )
    assert (alert["kind"], alert["raised"], alert["cleared"]) == ("battery", at(0, 1), at(0, 4))
    assert alert["sentence"] == "The battery of door is down to 14%."


@pytest.mark.parametrize(
    ("good", "low", "label"), [("off", "on", "on"), ("on", "off", "off"), (1.0, 0.0, "0")]
)
def test_a_battery_flag_is_read_by_its_word_for_low(good, low, label):
    flag = trace_of([(at(0), good), (at(0, 1), low), (at(0, 2), good)])
    [alert] = play(history_of({"cell": flag}, at(1), cell={"role": "battery", "words": {label: "low"}}))
    assert (alert["raised"], alert["cleared"], alert["sentence"]) == (
        at(0, 1),
        at(0, 2),
        "The battery of cell is low.",
    )


def test_a_voltage_is_not_taken_for_a_share():
    volts = trace_of([(at(0), 3.0)])
    assert play(history_of({"cell": volts}, at(1), cell={"role": "battery", "unit": "V"})) == []


@pytest.mark.parametrize("unit", ["V", "%"])
def test_a_voltage_is_low_once_it_has_sagged_even_if_nothing_says_that_it_is_one(unit):
    volts = trace_of([(at(day), level) for day, level in enumerate([3.05, 3.0, 2.7, 2.4, 2.5, 3.1])])
    [alert] = play(history_of({"cell": volts}, at(6), cell={"role": "battery", "unit": unit}))
    assert (alert["raised"], alert["cleared"]) == (at(3), at(5))
    assert alert["sentence"] == "The battery of cell is down to 2.4 V, from 3.05 V."


def test_a_sagging_voltage_is_passed_over_where_the_device_gives_a_share():
    traces = {"volts": trace_of([(at(0), 3.1), (at(1), 2.3)]), "share": trace_of([(at(0), 80.0)])}
    gauge = {"role": "battery", "device": "door"}
    assert play(history_of(traces, at(2), volts={**gauge, "unit": "V"}, share={**gauge, "unit": "%"})) == []


def test_brief_lapses_all_over_a_poor_network_soon_stop_alerting():
    traces = {f"room{n}": away(SILENT, at(0, n + 1), at(0, n + 1.2)) for n in range(12)}
    traces["lost"] = away(SILENT, at(0, 20), at(2))
    alerts = play(history_of(traces, at(1)))
    assert [alert["sensors"] for alert in alerts] == [["room0"], ["room1"], ["room2"], ["lost"]]
    assert alerts[-1]["raised"] == pytest.approx(at(0, 20.4))


def test_a_restart_of_home_assistant_raises_nothing_but_an_entity_that_stays_away_is_raised():
    traces = {"back": away(OFFLINE, at(0, 1), at(0, 1) + 90), "gone": away(OFFLINE, at(0, 1), at(0, 9))}
    entities = {name: {"on_change": True, "entity_id": f"sensor.{name}"} for name in traces}
    [alert] = play(history_of(traces, at(1), **entities))
    assert (alert["sensors"], alert["raised"]) == (["gone"], at(0, 1) + 5 * MINUTE)
