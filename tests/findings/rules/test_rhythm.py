"""Sensors that only keep the same hours are not linked, and those that are linked still are."""

import numpy as np
import pytest

from benchmarks.kit.shifting import Shifts, shifted_history, shifted_transactions
from gateway.config import Config
from gateway.recordings import open_recording
from tests.findings import recorded
from tests.findings.streams import DAY, about, ask_rules, slow, snapshots


def timetable(random, days, one_day):
    """The same spells every day, each day up to a minute early or late."""
    return np.concatenate([np.roll(one_day, random.integers(-6, 7)) for _ in range(days)])


@pytest.mark.parametrize("days", [2, 4, 9])
def test_a_shared_timetable_is_no_link_but_what_departs_from_it_together_is(days):
    random = np.random.default_rng(days)
    weekday, weekend = slow(random, DAY, 300), slow(random, DAY, 300)
    at_weekend = np.arange(days * DAY) // DAY % 7 >= 5
    bell, pump = (
        np.where(at_weekend, timetable(random, days, weekend), timetable(random, days, weekday)) for _ in "ab"
    )
    reply = ask_rules({"bell.s": bell, "pump.s": pump})
    assert not reply["rules"]
    assert "same hours" in reply["note"]
    visits = slow(random, days * DAY, 100, 0.2)
    assert about(ask_rules({"bell.s": bell | visits, "pump.s": pump | visits})) == [{"bell.s", "pump.s"}]


def test_hours_that_move_with_the_seasons_are_no_link(tmp_path):
    random, hours = np.random.default_rng(0), np.arange(24 * 364)
    daylight = (12 - 4 * np.cos(2 * np.pi * hours / len(hours))) / 2 - abs(hours % 24 - 12)
    roof, yard = (np.where(daylight + random.normal(0, 0.5, len(hours)) > 0, "lit", "dim") for _ in "ab")
    rules = recorded.table(tmp_path, 3_600, roof=roof, yard=yard).call("rules")["rules"]
    assert not [rule for rule in rules if len(rule["sensors"]) > 1]


def test_a_single_day_says_that_it_cannot_tell():
    door = slow(np.random.default_rng(0), DAY, 50)
    assert "no other days" in ask_rules({"door.s": door, "lamp.s": door})["note"]


def test_shifting_moves_each_sensor_by_its_own_whole_days():
    random = np.random.default_rng(0)
    columns = {name: slow(random, 3 * DAY + 1, 50) for name in ("a.s", "b.s", "c.s")}
    batch = shifted_transactions([snapshots(columns)], seed=1)
    names = np.array([item.name for item in batch.items])[batch.rows.items].reshape(3 * DAY, 3)
    moved_by = [
        days
        for name, column in columns.items()
        for days in range(3)
        if ((names == f"{name}=on").any(axis=1) == np.roll(column[:-1], days * DAY)).all()
    ]
    assert sorted(moved_by) == [0, 1, 2]


def test_a_shifted_history_reads_as_the_real_one_did_on_another_day(tmp_path):
    recorded.spells(tmp_path, 260_000, a=[(80_000, 90_000)], b=[(100, 200), (170_000, 180_000)], c=[(5, 9)])
    recording = open_recording(tmp_path / "history.csv", Config())
    list(recording.batches())
    real = recording.history()
    shifted, shifts = shifted_history(real, 0), Shifts.drawn(real.sensors, real.start, real.end, 0)
    times = np.arange(shifted.start, shifted.end, 7)
    for name in real.sensors:
        now, then = shifted.states(name), real.states(name)
        expected = then.codes[np.searchsorted(then.times, shifts.source(name, times), "right") - 1]
        assert (now.codes[np.searchsorted(now.times, times, "right") - 1] == expected).all()


@pytest.mark.parametrize("name", ["air-quality.csv", "appliances.csv"])
def test_real_series_shifted_weeks_apart_are_not_linked(shared, name):
    batches = list(
        open_recording(shared / "data/sensors" / name, Config(transactions={"timezone": "UTC"})).batches()
    )
    replies = [ask_rules(shifted_transactions(batches, seed), limit=100) for seed in range(6)]
    assert sum(any(len(rule["sensors"]) > 1 for rule in reply["rules"]) for reply in replies) <= 1


def test_two_switches_that_are_quicker_than_a_slot_still_pass():
    random = np.random.default_rng(0)
    up, down = slow(random, 2 * DAY, 6), slow(random, 2 * DAY, 6)
    assert about(ask_rules({"up.s": up, "down.s": down, "lamp.s": up ^ down})) == [
        {"up.s", "down.s", "lamp.s"}
    ]
