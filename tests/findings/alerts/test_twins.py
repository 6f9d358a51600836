"""One sensor against the many that are like it, and slow drift."""

from dataclasses import replace

import numpy as np
import pytest

from gateway.core.calendar import DAY, HOUR
from tests.findings.alerts.sites import at, first_words, held, inverters, moved, play, rooms


def test_the_inverter_that_trips_every_day_is_blamed_every_day():
    history = inverters(9)
    for day in range(9):
        history = held(history, "unit2", 0.0, at(day, 11), at(day, 13))
    alerts = [(alert["sensors"], alert["since"]) for alert in play(history)]
    assert alerts == [(["unit2"], at(day, 11)) for day in range(1, 9)]


def test_an_inverter_that_was_dead_from_the_first_day_is_one_alert_that_stays_open():
    history = held(inverters(6), "unit2", 0.0, at(0))
    history = replace(
        history, sensors={name: replace(each, unit="W") for name, each in history.sensors.items()}
    )
    [alert] = play(history)
    assert (alert["kind"], alert["sensors"], alert["cleared"]) == ("stopped", ["unit2"], None)


def test_a_thermometer_that_was_wrong_from_the_first_day_is_blamed():
    [alert] = play(moved(rooms(4, "abcdefghi"), "d.temperature", 50, at(0)))
    assert (alert["sensors"], alert["cleared"]) == (["d.temperature"], None)
    assert "while 8 like it read about" in alert["sentence"]


def changed(history, name, change):
    trace = history.traces[name]
    days = np.maximum(trace.times - at(16), 0) / DAY
    return replace(
        history, traces={**history.traces, name: trace._replace(numbers=change(trace.numbers, days))}
    )


def test_an_inverter_that_fades_is_a_drift():
    [sentence] = first_words(changed(inverters(28), "unit1", lambda output, days: output * (1 - 0.02 * days)))
    assert sentence.startswith("Unit 1 is fading")


@pytest.mark.parametrize("slope", [0.25, -0.25])
def test_a_room_that_creeps_away_from_its_peers_is_a_low_alert(slope):
    first, *_ = play(
        changed(rooms(28, step=HOUR), "b.temperature", lambda degrees, days: degrees + slope * days)
    )
    assert (first["kind"], first["priority"], first["sensors"]) == ("drift", "low", ["b.temperature"])


@pytest.mark.parametrize(("by", "blamed"), [(110, [["c.temperature"]]), (-40, [])])
def test_among_three_thermometers_only_an_impossible_one_is_faulty_from_the_start(by, blamed):
    alerts = play(moved(rooms(3, "abc"), "c.temperature", by, at(0)))
    assert [alert["sensors"] for alert in alerts] == blamed
