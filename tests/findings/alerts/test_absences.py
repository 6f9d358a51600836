"""Sensors that go offline or fall silent."""

import numpy as np
import pytest

from gateway.core.calendar import MINUTE
from gateway.core.readings import OFFLINE, SILENT, UNKNOWN
from tests.findings.alerts.sites import at, history_of, numbers, play, rows_of, trace_of


def away(code, since, until):
    return trace_of([(at(0), 20.0), (since, code), (until, 21.0)])


def test_a_bridge_that_goes_offline_is_one_alert():
    traces = {f"room{n}": away(OFFLINE, at(0, 5) + n / 10, at(0, 6) + n) for n in range(30)}
    [alert] = play(history_of(traces, at(1)))
    assert (alert["kind"], sorted(alert["sensors"])) == ("offline", sorted(traces))
    assert (alert["since"], alert["cleared"]) == (at(0, 5), at(0, 6) + 29)
    assert alert["sentence"] == (
        "Room 0, room 1, room 2 and 27 more were offline for 60 minutes, from 05:00 on 3 March."
    )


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
    assert alone["sentence"] == f"The {straggler} has been offline since 05:00 on 3 March."


@pytest.mark.parametrize(
    ("device", "lost", "priority"),
    [("hall", "a", "low"), ("hall", "abc", "normal"), ("freezer", "a", "normal")],
)
def test_one_silent_reading_of_a_device_that_is_still_heard_can_wait(device, lost, priority):
    steady = trace_of([(at(0), 20.0)])
    traces = {
        f"{device}.{each}": away(SILENT, at(0, 5), at(0, 9)) if each in lost else steady for each in "abc"
    }
    [alert] = play(history_of(traces, at(1), **{name: {"beat": 60.0} for name in traces}))
    assert alert["priority"] == priority


@pytest.mark.parametrize(("name", "hours"), [("hall.temperature", 20), ("freezer.temperature", 2)])
def test_a_probe_that_sends_only_errors_is_raised(name, hours):
    history = history_of({name: away(UNKNOWN, at(2), at(4))}, at(5), **{name: {"beat": 60.0}})
    [alert] = play(history)
    assert (alert["kind"], alert["raised"], alert["cleared"]) == ("silent", at(2, hours), at(4))
    assert "sent no valid reading" in alert["sentence"]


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


def test_brief_lapses_all_over_a_poor_network_soon_stop_alerting():
    traces = {f"room{n}": away(SILENT, at(0, n + 1), at(0, n + 1.2)) for n in range(12)}
    traces["lost"] = away(SILENT, at(0, 20), at(2))
    alerts = play(history_of(traces, at(1)))
    assert [alert["sensors"] for alert in alerts] == [["room0"], ["lost"]]
    assert alerts[-1]["raised"] == pytest.approx(at(0, 20.4))


def test_a_restart_of_home_assistant_raises_nothing_but_an_entity_that_stays_away_is_raised():
    traces = {"back": away(OFFLINE, at(0, 1), at(0, 1) + 90), "gone": away(OFFLINE, at(0, 1), at(0, 9))}
    entities = {name: {"on_change": True, "entity_id": f"sensor.{name}"} for name in traces}
    [alert] = play(history_of(traces, at(1), **entities))
    assert (alert["sensors"], alert["raised"]) == (["gone"], at(0, 1) + 5 * MINUTE)


@pytest.mark.parametrize(
    ("last", "alerts"), [([400.0, 300.0, 200.0, 3.0, 12.0], 0), ([900.0, 880.0, 0.0, 1.0, 2.0], 1)]
)
def test_an_inverter_may_sleep_at_night_but_not_fall_silent_at_full_power(last, alerts):
    rows = rows_of(numbers(at(0, 12) + 600 * np.arange(7), np.array([950.0, 1000.0, *last])))
    power = trace_of([*rows, (at(0, 18), SILENT), (at(1, 6), 2.0)])
    assert len(play(history_of({"roof.power": power}, at(1, 7)))) == alerts


def test_a_report_with_no_valid_reading_ends_a_silence():
    trace = trace_of([(at(0), 20.0), (at(0, 1), SILENT), (at(0, 2), UNKNOWN)])
    assert [alert["cleared"] for alert in play(history_of({"probe": trace}, at(1)))] == [at(0, 2)]


def test_a_whole_sites_outage_is_one_alert_however_seldom_each_sensor_reports():
    beats = {"quick": 60.0, "slow": 3600.0, "slowest": 7200.0}
    traces = {name: away(SILENT, at(1) + 3.1 * beat, at(2)) for name, beat in beats.items()}
    [alert] = play(history_of(traces, at(3), **{name: {"beat": beat} for name, beat in beats.items()}))
    assert alert["sensors"] == list(beats)


def test_a_device_that_is_back_leaves_an_alert_that_stays_open_for_another():
    traces = {"a": away(SILENT, at(0, 5), at(2)), "b": away(SILENT, at(0, 5.1), at(0, 6))}
    sensors = [play(history_of(traces, end))[0]["sensors"] for end in (at(0, 5.9), at(1), at(3))]
    assert sensors == [["a", "b"], ["a"], ["a", "b"]]


@pytest.mark.parametrize(("minutes", "alerts"), [(9, 0), (11, 1)])
def test_a_sensor_that_is_overdue_is_given_one_more_beat(minutes, alerts):
    trace = away(SILENT, at(0, 5), at(0, 5) + minutes * MINUTE)
    assert len(play(history_of({"probe": trace}, at(1), probe={"beat": 10 * MINUTE}))) == alerts


@pytest.mark.parametrize(("days", "alerts"), [(2, 1), (4, 2)])
def test_a_probe_that_has_sent_only_errors_before_may_do_so_for_twice_as_long(days, alerts):
    rows = [(at(0), 20.0), (at(2), UNKNOWN), (at(3.5), 21.0), (at(10), UNKNOWN), (at(10 + days), 20.0)]
    assert len(play(history_of({"probe": trace_of(rows)}, at(15), probe={"beat": 60.0}))) == alerts
