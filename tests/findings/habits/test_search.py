import random
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from gateway.config import Config
from gateway.core.calendar import DAY, HOUR
from gateway.core.errors import GatewayError
from gateway.local.offline import Offline
from tests.habits.homes import Home

DOOR, MOTION, LIGHT = "binary_sensor.door", "binary_sensor.motion", "light.hall"


def follows(recording, **params):
    return recording.habits(kind="follows", **params)["habits"]


def door_then_motion(seed=0):
    chance, home = random.Random(seed), Home()
    for time in home.moments(chance):
        home.pulse(DOOR, time)
        home.pulse(MOTION, time + chance.uniform(35, 55), 30)
    return home


def test_a_delayed_step_is_one_habit_with_its_figures(tmp_path):
    [habit] = follows(door_then_motion().open(tmp_path))
    assert habit["sensors"] == [DOOR, MOTION]
    assert (habit["held"], habit["occasions"], habit["within"]) == (112, 112, 60)
    assert 40 < habit["delay"] < 50
    assert "112 of 112 times" in habit["sentence"]
    assert not habit["automated"]


def brute_force(rows, cause, outcome, within, end):
    """The documented definition, a row at a time."""
    (cause, entered), (outcome, reached) = cause.split("="), outcome.split("=")
    changes = [(time, state) for entity, time, state in sorted(rows) if entity == cause]
    following = [time for time, _ in changes[2:]] + [float("inf")]
    onsets = [
        time
        for (time, state), left in zip(changes[1:], following, strict=True)
        if state == entered and (state == "on" or left - time >= 120)
    ]
    states = [(time, state) for entity, time, state in sorted(rows) if entity == outcome]
    results = []
    for time in onsets:
        crowded = any(0 < time - other <= max(within, 120) for other in onsets)
        if not crowded and [state for at, state in states if at < time][-1] != reached:
            held = any(time <= at <= time + within and state == reached for at, state in states)
            results += [held] if held or time + within <= end else []
    return sum(results), len(results)


@pytest.mark.parametrize("seed", range(8))
def test_counts_agree_with_brute_force(tmp_path, seed):
    chance, home = random.Random(seed), Home(days=14)
    reach, pulses = chance.choice([20, 100, 600]), {DOOR: [], LIGHT: []}
    for time in home.moments(chance, 6):
        pulses[DOOR] += [time + chance.randrange(400) * again for again in range(chance.randint(1, 3))]
        pulses[LIGHT] += [time + chance.randrange(reach)] * (chance.random() < 0.85)
        pulses[LIGHT] += [time - chance.randrange(HOUR)] * (chance.random() < 0.5)
    for entity, starts in pulses.items():
        free = 0
        for start in sorted(starts):
            if start > free:
                length = chance.randint(1, 20 if entity == DOOR else 300)
                home.pulse(entity, start, length)
                free = start + length
    found = [habit for habit in follows(home.open(tmp_path)) if "condition" not in habit]
    assert found
    end = max(time for _, time, _ in home.rows)
    for habit in found:
        assert (habit["held"], habit["occasions"]) == brute_force(
            home.rows, *habit["items"], habit["within"], end
        )


def test_a_chain_is_one_entry_and_its_outcomes_can_still_be_asked_for(tmp_path):
    chance, home = random.Random(1), Home()
    names = [f"binary_sensor.{name}" for name in ("stairs", "landing", "bathroom", "tap")]
    for time in home.moments(chance, 2):
        for name in names:
            home.pulse(name, time := time + chance.uniform(15, 50))
    recording = home.open(tmp_path)
    [chain] = follows(recording)
    assert (chain["sensors"], chain["held"]) == (names, 56)
    assert [habit["sensors"] for habit in follows(recording, then="*landing")] == [names[:2]]


def test_lights_that_are_switched_together_are_not_listed_pair_by_pair(tmp_path):
    chance, home = random.Random(9), Home()
    for time in home.moments(chance):
        for number in range(4):
            if chance.random() < 0.65:
                home.pulse(f"light.lamp{number}", time, 600)
    habits = follows(home.open(tmp_path))
    assert len(habits) <= 3
    assert len({name for habit in habits for name in habit["sensors"]}) == 4


def test_one_condition_is_added_where_it_matters(tmp_path):
    chance, home = random.Random(2), Home()
    home.sun()
    for time in home.moments(chance, 6):
        home.pulse(DOOR, time)
        day, seconds = divmod(time - home.start, DAY)
        if not 0 <= seconds - 7 * HOUR - 20 * day < 12 * HOUR:
            home.pulse(LIGHT, time + chance.uniform(4, 25), 200)
    recording = home.open(tmp_path)
    [habit] = follows(recording)
    assert (habit["condition"], habit["condition_sensor"]) == ("after dark", "sun.sun")
    assert habit["held"] == habit["occasions"]
    assert not [each for each in recording.habits()["habits"] if each["sensors"] == ["sun.sun"]]


def test_a_number_takes_part_through_an_edge(tmp_path):
    chance, home = random.Random(3), Home()
    home.set("sensor.bath_humidity", 52, home.start)
    for time in home.moments(chance, 1):
        home.pulse("binary_sensor.shower", time, 600)
        for minutes, value in ((1, 54.5), (3, 88), (20, 52)):
            home.set("sensor.bath_humidity", value, time + 60 * minutes)
    config = Config(sensors=[{"match": "*humidity", "edges": [70]}], transactions={"every": "10m"})
    [habit] = follows(Offline(home.write(tmp_path), config, {}))
    assert "passes 70" in habit["sentence"]
    assert "within 5 minutes" in habit["sentence"]


def test_what_a_machine_does_is_marked_and_comes_after_what_people_do(tmp_path):
    chance, home = random.Random(4), door_then_motion()
    for time in home.moments(chance, 8):
        home.pulse("binary_sensor.cellar", time, 60)
        home.pulse("light.cellar", time + 0.3, 120)
    assert [(habit["sensors"][0], habit["automated"]) for habit in follows(home.open(tmp_path))] == [
        (DOOR, False),
        ("binary_sensor.cellar", True),
    ]


@pytest.mark.parametrize("weekdays", [range(7), range(5), (5, 6), (0,)])
def test_things_done_at_the_same_hour_are_not_linked(tmp_path, weekdays):
    chance, home = random.Random(5), Home(days=140 if len(weekdays) == 1 else 56)
    for day in range(home.days):
        for name, at in (("switch.kettle", 7 * HOUR), ("switch.radio", 7 * HOUR + 200)):
            if day % 7 in weekdays:
                home.pulse(name, home.start + day * DAY + at + chance.uniform(-60, 60), 300)
    assert follows(home.open(tmp_path)) == []


def test_routines_go_by_the_wall_clock_across_midnight_and_a_clock_change(tmp_path):
    chance, home, zone = random.Random(6), Home(days=42), ZoneInfo("Europe/Berlin")
    for day in range(1, 41):  # the clocks go forward on day 27
        midnight = datetime(2026, 3, 2, tzinfo=zone) + timedelta(days=day)
        coffee = 6.75 if midnight.weekday() < 5 else 9.5
        for name, hours in (("switch.coffee", coffee), ("switch.night_lamp", 24)):
            home.pulse(name, (midnight + timedelta(hours=hours)).timestamp() + chance.uniform(-300, 300), 600)
    routines = home.open(tmp_path, "Europe/Berlin").habits(kind="routine")["habits"]
    found = {(each["sensors"][0], each["days"], round(each["at"] / 900) % 96 / 4) for each in routines}
    assert found == {
        ("switch.coffee", "weekdays", 6.75),
        ("switch.coffee", "weekends", 9.5),
        ("switch.night_lamp", "all", 0),
    }
    assert all(each["occasions"] - each["held"] <= 1 for each in routines)


def test_a_sensor_that_is_busy_all_day_has_no_routine(tmp_path):
    chance, home = random.Random(7), Home()
    for second in chance.sample(range(0, home.days * DAY, 10), 30 * home.days):
        home.pulse(MOTION, home.start + second)
    reply = home.open(tmp_path).habits(kind="routine")
    assert reply["habits"] == []
    assert "chance" in reply["note"]


def test_a_length_is_usual_despite_one_freak(tmp_path):
    chance, home = random.Random(8), Home()
    *usual, freak = home.moments(chance, 2)
    for time in usual:
        home.pulse(DOOR, time, chance.randint(2, 6))
    home.pulse(DOOR, freak, 5 * HOUR)
    [habit] = home.open(tmp_path).habits(kind="duration")["habits"]
    assert (habit["usual"], habit["longest"], habit["held"], habit["occasions"]) == (4, 5 * HOUR, 55, 56)


def test_periods_constraints_and_evidence(tmp_path):
    home = door_then_motion()
    recording = home.open(tmp_path)
    [half] = follows(recording, since=home.start + 14 * DAY)
    assert half["occasions"] == 56
    [whole] = recording.habits(id=half["id"])["habits"]
    assert whole["evidence"]["times"] == sorted(
        time for name, time, state in home.rows if (name, state) == (DOOR, "on")
    )
    assert follows(recording, where='has("*door*")')
    assert not follows(recording, where='not has("*door*")')
    with pytest.raises(GatewayError, match="No habit or rule has the id"):
        recording.habits(id="h-0")


@pytest.mark.parametrize(
    ("home", "pair"),
    [
        ("a", ("flush", "bathroom_door")),
        ("a", ("freezer", "fridge")),
        ("c", ("sink_upstairs", "bathtub_motion")),
    ],
)
def test_known_habits_of_real_homes(shared, home, pair):
    path = shared / "data" / "homes" / f"kasteren-{home}.history.csv"
    habits = Offline(path, Config(transactions={"every": "10m"}), {}).habits(limit=10)["habits"]
    assert [f"binary_sensor.{name}" for name in pair] in [habit["sensors"] for habit in habits]
