"""What habits and rules make of the sensors' roles, in simulated homes with a reading each minute."""

import numpy as np
import pytest

from tests.findings import recorded
from tests.findings.streams import slow

DAYS, A_DAY = 21, 1440
MINUTES = np.arange(DAYS * A_DAY)


def running(random, a_day, shape):
    """An appliance that goes through `shape`, in watts by the minute, at random times."""
    power = np.zeros(len(MINUTES), int)
    for day in range(DAYS):
        for hour in random.choice(range(1, 21, 4), a_day, replace=False):
            start = day * A_DAY + 60 * hour + random.integers(60)
            power[start : start + len(shape)] = shape
    return power


def findings(recording):
    return [*recording.call("habits")["habits"], *recording.call("rules")["rules"]]


@pytest.fixture(scope="module")
def metered(tmp_path_factory):
    random = np.random.default_rng(0)
    programme = np.repeat([70, 2200, 70, 2200, 0, 30], [20, 15, 60, 15, 25, 5])
    plugs = {
        "kettle.power (W)": running(random, 4, [2400] * 3),
        "dishwasher.power (W)": running(random, 1, programme),
        "fridge.power (W)": 90 * (MINUTES % 66 < 29),
    }
    house = 120 + sum(plugs.values()) + 40 * slow(random, len(MINUTES), 50)
    return recorded.table(tmp_path_factory.mktemp("metered"), 60, **plugs, **{"house.power (W)": house})


def test_loads_are_things_that_run(metered):
    assert {habit["sentence"] for habit in metered.call("habits", kind="duration")["habits"]} == {
        "The fridge runs for about 29 minutes and rests for 37 minutes.",
        "The dishwasher runs for about 2 h 20 min, about once a day.",
        "The kettle runs for about 3 minutes, about 4 times a day.",
    }


def test_a_part_and_its_total_are_no_finding(metered):
    assert not [
        each for each in findings(metered) if "house.power" in each["sensors"] and each["sensors"][1:]
    ]
    assert not metered.call("rules", then="house*", where='has("kettle*")')["rules"]


def test_daylight_in_two_rooms_and_two_thermometers_in_one_are_no_findings(tmp_path):
    random, rows = np.random.default_rng(1), len(MINUTES) // 10
    clouds, warmth, damp = (np.convolve(slow(random, rows, 30), np.ones(6) / 6, "same") for _ in range(3))

    def reading(values, noise):
        return np.round(values + random.normal(0, noise, rows), 1)

    columns = {f"{room}.illuminance (lx)": reading(50 + 400 * clouds, 30) for room in ("hall", "study")}
    columns |= {f"hall.{name} (°C)": reading(18 + 4 * warmth, 0.4) for name in ("temperature", "valve_temp")}
    columns |= {f"{room}.humidity (%)": reading(45 + 20 * damp, 2) for room in ("attic", "bath", "cellar")}
    recording = recorded.table(tmp_path, 600, **columns)
    assert not findings(recording)
    [finding] = recording.call("rules", then="*", max_size=2)["rules"]
    assert sorted(finding["rooms"]) == ["attic", "bath", "cellar"]
    assert "rise and fall together" in finding["sentence"]
    assert {each["sensor"] for each in finding["thresholds"]} == set(finding["sensors"])


def test_one_schedule_is_one_line(tmp_path):
    hours = MINUTES[::10] % A_DAY / 60
    heated = ((hours >= 6.5) & (hours < 9)) | ((hours >= 17) & (hours < 22.5))
    columns = {f"{room}.setpoint (°C)": np.where(heated, 21, 16) for room in ("hall", "study", "bath")}
    [habit] = recorded.table(tmp_path, 600, **columns).call("habits")["habits"]
    assert len(habit["repeats"]) == 3 * 4 - 1
    assert "goes to 21 °C at about 06:30" in habit["sentence"]
    assert "to 16 °C at about 22:30" in habit["sentence"]


def test_each_room_that_repeats_a_finding_has_its_own_figures_and_sentence(tmp_path):
    random, columns = np.random.default_rng(2), {}
    for room in ("attic", "hall"):
        busy = slow(random, 7 * A_DAY, 40, 0.3)
        columns |= {
            f"{room}.motion": np.where(busy, "on", "off"),
            f"{room}.lamp": np.where(np.roll(busy, 1), "on", "off"),
        }
    recording = recorded.table(tmp_path, 60, **columns)
    for method in ("habits", "rules"):
        finding = recording.call(method, evidence=True)[method][0]
        [repeat] = finding["repeats"]
        room = finding["rooms"][1]
        assert repeat["sensors"] == [f"{room}.motion", f"{room}.lamp"]
        assert f"the {room} lamp" in repeat["sentence"]
        assert repeat["occasions"] == len(repeat["evidence"]["times"]) != finding["occasions"]


def test_two_effects_of_a_listed_cause_are_no_rule(tmp_path):
    random, rows = np.random.default_rng(3), len(MINUTES) // 10
    busy = slow(random, rows, 30)
    air = np.convolve(busy, np.ones(3) / 3)[:rows] + random.normal(0, 0.1, (2, rows))
    columns = {
        "hall.co2 (ppm)": (450 + 400 * air[0]).round(),
        "hall.humidity (%)": (45 + 15 * air[1]).round(1),
    }
    [alone] = recorded.table(tmp_path, 600, **columns).call("rules")["rules"]
    assert set(alone["sensors"]) == set(columns)
    columns["hall.occupancy"] = np.where(busy & slow(random, rows, 30, 0.9), "on", "off")
    rules = recorded.table(tmp_path, 600, **columns).call("rules")["rules"]
    assert rules
    assert all("hall.occupancy" in rule["sensors"] for rule in rules)


def test_routines_in_one_part_of_the_day_have_their_own_ids(tmp_path):
    starts = [3600 * (24 * day + hour) + 7 * day for day in range(DAYS) for hour in (1, 5, 13, 17)]
    recording = recorded.spells(tmp_path, DAYS * 86_400, hall=[(start, start + 60) for start in starts])
    ids = [habit["id"] for habit in recording.call("habits", kind="routine")["habits"]]
    assert len(set(ids)) == len(ids) == 4
