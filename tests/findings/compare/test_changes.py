"""Changes: what is planted in the last day is found once, and an unchanged house is left in peace."""

import numpy as np
import pytest

from gateway.mining.budget import Budget
from tests.findings.streams import (
    DAY,
    HOUR,
    UNRELATED,
    about,
    ask_changes,
    background,
    baskets,
    daily,
    noisy,
    slow,
    snapshots,
)

LENGTH = 8 * DAY
TODAY = np.arange(LENGTH) >= 7 * DAY


def kinds(reply):
    return [(change["kind"], *change["items"]) for change in reply["changes"]]


def failing_pump(random):
    """The pump runs as much as ever, at the wrong times."""
    tank = slow(random, LENGTH, 100, 0.4)
    pump = np.where(TODAY, slow(random, LENGTH, 100, 0.4), np.roll(tank, 1))
    return background(random, LENGTH, 10) | {"tank.low": tank, "pump.state": pump}


@pytest.mark.parametrize(
    ("regime", "last"),
    [
        ("held 5 to 200 ticks", "1d"),
        ("held 5 to 2,000 ticks", "6h"),
        ("daily hours", "1d"),
        ("daily activity", "3h"),
    ],
)
def test_unchanged_sensors_give_nothing_in_nine_runs_of_ten(regime, last):
    streams = [UNRELATED[regime](np.random.default_rng(seed), LENGTH - 5 * HOUR) for seed in range(10)]
    replies = [ask_changes(columns, last=last) for columns in streams]
    assert sum(reply["note"].startswith("Nothing") for reply in replies if not reply["changes"]) >= 9


@pytest.mark.parametrize("seed", range(4))
def test_a_dependency_that_breaks_is_the_first_finding(seed):
    columns = failing_pump(np.random.default_rng(seed))
    reply = ask_changes(columns, last="1d")
    assert kinds(reply) == [("broken", "pump.state=on", "tank.low=on")]
    (change,), (rule,) = reply["changes"], reply["broken_rules"]
    tank, pump = columns["tank.low"], columns["pump.state"]
    assert (rule["if"], rule["then"]) == (["tank.low=on"], ["pump.state=on"])
    assert rule["count"] == (tank & pump & TODAY).sum()
    assert rule["baseline_confidence"] == pytest.approx(pump[tank & ~TODAY].mean())
    assert rule["current_confidence"] == rule["confidence"] == pytest.approx(pump[tank & TODAY].mean())
    assert change["baseline_support"] == pytest.approx((tank & pump)[~TODAY].mean())
    assert change["current_support"] == pytest.approx((tank & pump)[TODAY].mean())


def test_a_rule_with_two_conditions_breaks():
    random = np.random.default_rng(0)
    up, down, stray = (slow(random, LENGTH, 50) for _ in range(3))
    reply = ask_changes({"up.s": up, "down.s": down, "lamp.s": np.where(TODAY, stray, up ^ down)}, last="1d")
    assert about(reply) == [{"up.s", "down.s", "lamp.s"}]
    assert len(reply["broken_rules"]) == 1


def test_a_new_dependency_emerges():
    random = np.random.default_rng(0)
    door = slow(random, LENGTH, 50)
    columns = {"door.s": door, "lamp.s": np.where(TODAY, door, slow(random, LENGTH, 50))}
    reply = ask_changes(background(random, LENGTH, 10) | columns, last="1d")
    assert kinds(reply) == [("emerged", "door.s=on", "lamp.s=on")]
    assert not reply["broken_rules"]


@pytest.mark.parametrize(("stuck", "kind"), [(True, "emerged"), (False, "faded")])
def test_one_stuck_sensor_is_one_finding(stuck, kind):
    random = np.random.default_rng(0)
    columns = background(random, LENGTH) | {"valve.s": np.where(TODAY, stuck, slow(random, LENGTH, 100))}
    assert kinds(ask_changes(columns, last="1d")) == [(kind, "valve.s=on")]


def test_a_stuck_sensor_breaks_its_many_rules_only_once():
    random = np.random.default_rng(0)
    sun = slow(random, LENGTH, 50)
    columns = {f"blind{number}.s": noisy(random, sun, 0.03) for number in range(8)}
    reply = ask_changes(columns | {"sun.s": sun & ~TODAY}, last="1d")
    assert [kind for kind, *_ in kinds(reply)] == ["broken", "faded"]
    assert all("sun.s" in sensors for sensors in about(reply))


def test_added_and_silent_sensors_are_reported_as_that():
    random = np.random.default_rng(0)
    cause = slow(random, LENGTH, 50)
    words, morning = np.where(cause, "on", "off"), np.arange(LENGTH) < 7.3 * DAY
    columns = {
        "hall.motion": cause,
        "hall.light": np.where(morning, words, ""),
        "new.state": np.where(TODAY, words, ""),
        "mote.warm": np.where(TODAY, "", words),
        "mote.damp": np.where(TODAY, "", words),
        "button.action": np.where(~TODAY & (random.random(LENGTH) < 1e-4), "single", ""),
    }
    reply = ask_changes(columns, last="1d")
    found = [(change["kind"], change["sensor"]) for change in reply["changes"]]
    assert found == [("silent", "hall.light"), ("silent", "mote"), ("added", "new.state")]
    assert not reply["broken_rules"]


def test_a_silent_sender_does_not_shift_the_others():
    random = np.random.default_rng(0)
    senders = [*random.choice(list("abc"), 2000), *random.choice(list("ab"), 1000)]
    rows = [[f"device={name}", f"warm={random.random() < (0.9 if name == 'c' else 0.2)}"] for name in senders]
    assert kinds(ask_changes(baskets(rows), block_size=1000, last=1)) == [("silent", "device=c")]


def test_a_few_hundred_baskets_without_times():
    random = np.random.default_rng(0)
    rows = [[name for name in "abcdef" if random.random() < 0.3] for _ in range(600)]
    assert not ask_changes(baskets(rows), block_size=100, last=3)["changes"]
    for position, row in enumerate(rows):
        row += ["old" if position < 300 else "new"] * (random.random() < 0.3)
    reply = ask_changes(baskets(rows), block_size=100, last=3)
    assert sorted(kinds(reply)) == [("emerged", "new"), ("faded", "old")]


def test_a_short_span_is_compared_with_the_same_hours():
    random = np.random.default_rng(0)
    evening = np.arange(LENGTH) % DAY >= 18 * HOUR
    columns = {
        "tv.s": evening & slow(random, LENGTH, 20),
        "clock.daypart": np.where(evening, "evening", "day"),
    }
    reply = ask_changes(columns, last="6h")
    assert not reply["changes"]
    assert reply["note"].startswith("Nothing stands out")
    usual = columns["tv.s"][evening & ~TODAY].mean()
    (change,) = ask_changes(columns | {"tv.s": columns["tv.s"] & ~TODAY}, last="6h")["changes"]
    assert (change["items"], change["baseline_support"]) == (["tv.s=on"], pytest.approx(usual))


def test_a_clock_item_is_never_a_finding():
    random = np.random.default_rng(0)
    columns = {"clock.day": np.where(TODAY, "weekend", "weekday"), "a.s": slow(random, LENGTH, 50)}
    assert not ask_changes(columns, last="1d")["changes"]


def test_a_saturday_is_compared_with_weekends():
    def house(days):
        weekend = np.arange(days * DAY) // DAY % 7 >= 5
        random = np.random.default_rng(0)
        return {
            "tv.s": np.where(weekend, slow(random, days * DAY, 20, 0.7), slow(random, days * DAY, 20, 0.1))
        }

    assert not ask_changes(house(13), last="1d")["changes"]
    assert "no day of this kind" in ask_changes(house(6), last="1d")["note"]


def test_a_daily_habit_that_stops_is_found_after_a_week_but_not_after_a_day():
    light = daily(np.random.default_rng(0), 14 * DAY, 18, 4) & (np.arange(14 * DAY) < 7 * DAY)
    assert kinds(ask_changes({"porch.light": light}, last="7d")) == [("faded", "porch.light=on")]
    assert not ask_changes({"porch.light": light[:LENGTH]}, last="1d")["changes"]


def test_too_little_history_is_said():
    random = np.random.default_rng(0)
    night_then_day = {"tv.s": slow(random, DAY // 2, 10) & (np.arange(DAY // 2) > 8 * HOUR)}
    for params in [{}, {"last": "1d"}, {"last": "4h"}]:
        reply = ask_changes(night_then_day, **params)
        assert not reply["changes"]
        assert reply["note"].startswith("Too little history")


def test_where_max_size_and_limit():
    random = np.random.default_rng(0)
    batch = snapshots(failing_pump(random) | {"valve.s": slow(random, LENGTH, 50) | TODAY})
    valve, pump = {"valve.s"}, {"tank.low", "pump.state"}
    assert about(ask_changes(batch, last="1d", where='has("valve*")')) == [valve]
    assert about(ask_changes(batch, last="1d", where='all(device != "valve")')) == [pump]
    assert about(ask_changes(batch, last="1d", max_size=1)) == [valve]
    reply = ask_changes(batch, last="1d", limit=1)
    assert (about(reply), reply["total"]) == ([pump], 2)


def test_a_stopped_search_says_so():
    budget = Budget()
    budget.stop("deadline")
    reply = ask_changes(failing_pump(np.random.default_rng(0)), budget, last="1d")
    assert not reply["complete"]
    assert "`timeout`" in reply["note"]


@pytest.mark.parametrize("seed", range(40))
def test_any_small_stream_is_answered(seed):
    random = np.random.default_rng(seed)
    names = ["a", "b", "x=1", "x=2", "y=on", "device=p", "device=q", "clock.day=weekend"]
    rows = []
    for _ in range(3):
        chances = random.choice([0, 0, 0.5, 1], len(names))
        rows += [
            list(np.compress(random.random(len(names)) < chances, names)) for _ in range(random.integers(60))
        ]
    reply = ask_changes(baskets(rows), block_size=int(random.integers(1, 70)), last=1)
    assert reply["changes"] or reply["note"]
    assert all(0 <= change[key] <= 1 for change in reply["changes"] for key in ("p_value", "current_support"))
