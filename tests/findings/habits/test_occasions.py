"""A habit, its rule and its alert count the same occasions, and replies say all that a view needs."""

import math
import random
from dataclasses import replace
from datetime import UTC
from itertools import pairwise

import numpy as np
import pytest

from gateway.config import Config
from gateway.core.calendar import DAY, HOUR, MINUTE, Calendar
from gateway.findings.habits import HabitSearch, occasions_of
from gateway.local.offline import Offline
from gateway.mining.budget import Budget
from tests.habits.homes import Home

TANK, PUMP, COFFEE, DOOR = "binary_sensor.tank", "switch.pump", "switch.coffee", "binary_sensor.door"
CALENDAR = Calendar(UTC)


def garden(days=14, a_day=6):
    """The pump starts for nine low tanks in ten, and the coffee is made at about seven."""
    chance, home = random.Random(0), Home(days)
    for time in home.moments(chance, a_day):
        home.pulse(TANK, time, 25 * MINUTE)
        if chance.random() < 0.9:
            home.pulse(PUMP, time + chance.uniform(5, 50), 25 * MINUTE)
    for day in range(days):
        if day != 5:
            home.pulse(COFFEE, home.start + day * DAY + 7 * HOUR + chance.randint(-400, 400), 300)
    home.set(DOOR, "off", home.start + days * DAY)
    return home


def search(history):
    return HabitSearch(history, CALENDAR, -math.inf, math.inf, Budget())


@pytest.mark.parametrize("seed", range(3))
def test_judging_a_little_at_a_time_gives_the_counts_of_the_search(tmp_path, seed):
    history = garden().open(tmp_path).recording.history()
    history = replace(history, outages=[(history.start + 3 * DAY, history.start + 3.6 * DAY)])
    cuts = np.sort(np.random.default_rng(seed).uniform(history.start, history.end, 60)).tolist()
    found = search(history)
    assert found.links
    assert found.routines
    for habit in (*found.links, *found.routines):
        stretches = pairwise([-math.inf, *cuts, math.inf])
        parts = [occasions_of(habit, history, CALENDAR, *stretch) for stretch in stretches]
        assert np.concatenate([part.times for part in parts]).tolist() == habit.record.times.tolist()
        assert np.concatenate([part.held for part in parts]).tolist() == habit.record.held.tolist()


def test_an_outcome_that_may_have_come_during_an_outage_is_no_failure(tmp_path):
    history = garden().open(tmp_path).recording.history()
    [habit] = search(history).listed("follows")
    failed = habit.record.times[~habit.record.held]
    [fewer] = search(replace(history, outages=[(time + 2, time + 99) for time in failed])).listed("follows")
    assert (fewer.held, fewer.occasions) == (habit.held, habit.occasions - len(failed))


def test_a_rule_gives_the_counts_of_its_habit(tmp_path):
    recording = garden().open(tmp_path)
    [habit] = recording.habits(kind="follows", evidence=True)["habits"]
    [rule] = recording.call("rules", then="*pump=on", max_size=2, evidence=True)["rules"]
    assert rule["habit"] == habit["id"]
    for key in ("occasions", "held", "evidence", "last_failed"):
        assert rule[key] == habit[key]
    assert f"{habit['held']} of {habit['occasions']}" in rule["sentence"]
    assert "%" not in rule["sentence"] + habit["sentence"]


def test_a_p_value_is_corrected_for_the_pairs_that_were_tried(tmp_path):
    home = garden(a_day=2)
    [alone] = home.open(tmp_path).habits(kind="follows")["habits"]
    chance = random.Random(1)
    for number in range(6):
        for time in home.moments(chance, 1):
            home.pulse(f"light.lamp{number}", time)
    [among_many] = home.open(tmp_path).habits(kind="follows")["habits"]
    assert among_many["p_value"] / alone["p_value"] == pytest.approx((18 / 6) ** 2)


def test_a_routine_gives_the_real_time_of_each_day_and_when_a_missed_one_was_due(tmp_path):
    home = garden()
    [routine] = home.open(tmp_path).habits(kind="routine", evidence=True)["habits"]
    made = [time for name, time, state in home.rows if (name, state) == (COFFEE, "on")]
    missed = home.start + 5 * DAY + routine["at"]
    assert routine["evidence"]["times"] == sorted([*made, missed])
    assert routine["last_failed"] == missed


def test_a_rule_about_a_moment_gives_the_moment_and_not_the_next_snapshot(tmp_path):
    home = garden()
    rules = home.open(tmp_path).call("rules", then="*tank=on", where='has("*pump->on")', evidence=True)[
        "rules"
    ]
    started = {time for name, time, state in home.rows if (name, state) == (PUMP, "on")}
    assert set(rules[0]["evidence"]["times"]) == started


def test_totals_and_the_last_failure_cover_occasions_that_are_not_listed(tmp_path):
    chance, home = random.Random(2), Home(days=110)
    first, *others = home.moments(chance, 10)
    home.pulse(DOOR, first, HOUR / 2)
    for time in others:
        home.pulse(DOOR, time, chance.randint(3, 9))
    [habit] = home.open(tmp_path).habits(kind="duration", evidence=True)["habits"]
    assert (habit["held"], habit["occasions"], habit["last_failed"]) == (1099, 1100, first)
    assert (len(habit["evidence"]["times"]), habit["evidence"]["omitted"]) == (1000, 100)


def test_a_door_that_stands_open_now_has_broken_its_habit(tmp_path):
    chance, home = random.Random(3), Home(days=10)
    for time in home.moments(chance, 3):
        home.pulse(DOOR, time, chance.randint(5, 25))
    home.set(DOOR, "on", opened := home.start + 10 * DAY)
    home.set(PUMP, "off", opened + 30 * MINUTE)
    [habit] = home.open(tmp_path).habits(kind="duration")["habits"]
    assert (habit["held"], habit["occasions"], habit["last_failed"]) == (30, 31, opened)
    assert "30 minutes so far" in habit["sentence"]


def test_an_event_is_a_cause_each_time_that_it_is_sent(tmp_path):
    chance, home = random.Random(4), Home(days=14)
    for time in (presses := home.moments(chance, 3)):
        home.set("sensor.button", "single", time)
        home.pulse(PUMP, time + 5, 60)
    config = Config(sensors=[{"match": "*button", "event": True}], transactions={"timezone": "UTC"})
    history = Offline(home.write(tmp_path), config, {}).recording.history()
    [habit] = search(history).listed("follows")
    assert habit.record.times[habit.record.held].tolist() == presses
    assert occasions_of(habit, history, CALENDAR, presses[10], math.inf).times.tolist() == presses[10:]
