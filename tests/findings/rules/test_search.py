"""Default rules: what is planted is found, and nothing else."""

import numpy as np
import pytest

from gateway.core.items import Item
from gateway.mining.budget import Budget
from tests.findings.streams import (
    DAY,
    UNRELATED,
    about,
    ask_rules,
    background,
    baskets,
    daily,
    noisy,
    slow,
    snapshots,
)


def sentences(reply):
    return [(*rule["if"], *rule["then"]) for rule in reply["rules"]]


def planted(random, length=2 * DAY):
    motion, desk, shut, up, down, tank = (slow(random, length, 100) for _ in range(6))
    return background(random, length) | {
        "hall.motion": motion,
        "lamp.state": noisy(random, motion, 0.05),
        "desk.busy": desk,
        "window.shut": shut,
        "heater.state": desk & shut,
        "upstairs.switch": up,
        "downstairs.switch": down,
        "stairs.light": up ^ down,
        "tank.low": tank,
        "pump.state": np.roll(tank, 6),
    }


PLANTED = [
    {"hall.motion", "lamp.state"},
    {"desk.busy", "window.shut", "heater.state"},
    {"upstairs.switch", "downstairs.switch", "stairs.light"},
    {"tank.low", "pump.state"},
]


@pytest.fixture(scope="module")
def house():
    return snapshots(planted(np.random.default_rng(0)))


@pytest.mark.parametrize("regime", UNRELATED)
def test_unrelated_sensors_give_no_rule_in_nine_runs_of_ten(regime):
    days = 7 if "daily" in regime else 2
    replies = [ask_rules(UNRELATED[regime](np.random.default_rng(seed), days * DAY)) for seed in range(10)]
    empty = [reply for reply in replies if not reply["rules"]]
    assert len(empty) >= 9
    assert all(reply["complete"] and "`raw=true`" in reply["note"] for reply in empty)


@pytest.mark.parametrize("seed", range(5))
def test_planted_dependencies_come_first_and_once_each(seed):
    reply = ask_rules(planted(np.random.default_rng(seed)))
    assert sorted(map(sorted, about(reply))) == sorted(map(sorted, PLANTED))
    assert ("desk.busy=on", "window.shut=on", "heater.state=on") in sentences(reply)
    assert ("tank.low=on", "pump.state=on") in sentences(reply)


def test_two_switches_on_one_lamp_are_found_among_too_many_sensors_to_try_every_triple():
    random = np.random.default_rng(1)
    up, down = slow(random, DAY, 50), slow(random, DAY, 50)
    columns = background(random, DAY, count=300) | {"up.s": up, "down.s": down, "lamp.s": up ^ down}
    assert about(ask_rules(columns))[0] == {"up.s", "down.s", "lamp.s"}


def test_a_rule_that_tells_the_whole_story_replaces_its_pairs():
    random = np.random.default_rng(1)
    door, window = slow(random, DAY, 30, 0.3), slow(random, DAY, 30, 0.3)
    columns = {"door.s": door, "window.s": window, "draught.s": door | window}
    assert about(ask_rules(columns)) == [set(columns)]


def test_measures_are_exact():
    columns = planted(np.random.default_rng(0))

    def holds(names):
        parts = [name.split("=") for name in names]
        return np.all([columns[sensor] == (label == "on") for sensor, label in parts], axis=0)

    for rule in ask_rules(columns)["rules"]:
        body, head = holds(rule["if"]), holds(rule["then"])
        assert rule["count"] == (body & head).sum()
        assert rule["confidence"] == pytest.approx(head[body].mean())
        assert rule["lift"] == pytest.approx(head[body].mean() / head.mean())
        assert 0 < rule["p_value"] <= 0.05


def test_a_week_of_switching_twice_a_day_is_enough():
    random = np.random.default_rng(2)
    door = slow(random, 7 * DAY, 4000)
    assert about(ask_rules(background(random, 7 * DAY) | {"door.s": door, "lamp.s": door}))[0] == {
        "door.s",
        "lamp.s",
    }


def test_one_shared_episode_is_no_rule():
    once = (np.arange(DAY) > 1000) & (np.arange(DAY) < 4000)
    columns = background(np.random.default_rng(0), DAY) | {"a.s": once, "b.s": np.roll(once, 5)}
    assert not ask_rules(columns)["rules"]


def test_a_link_between_things_with_daily_hours_is_kept():
    random = np.random.default_rng(0)
    cooking = daily(random, 7 * DAY, 18, 2)
    columns = {"stove.s": cooking, "hood.s": cooking & slow(random, 7 * DAY, 100, 0.8)}
    assert about(ask_rules(columns)) == [{"stove.s", "hood.s"}]


def test_a_rare_event_predicts_a_state():
    random = np.random.default_rng(0)
    pressed, light = np.zeros((2, 7 * DAY), bool)
    for tick in random.choice(7 * DAY, 12):
        pressed[tick], light[tick : tick + random.integers(50, 500)] = True, True
    columns = {"button.action": np.where(pressed, "single", ""), "porch.light": light}
    reply = ask_rules(background(random, 7 * DAY) | columns)
    assert sentences(reply) == [("button.action=single", "porch.light=on")]


@pytest.mark.parametrize("seed", range(5))
def test_a_few_hundred_baskets_without_times(seed):
    random = np.random.default_rng(seed)
    rows = [[name for name in "abcdefghij" if random.random() < 0.3] for _ in range(300)]
    assert not ask_rules(baskets(rows))["rules"]
    rows = [row + ["x"] * (random.random() < (0.9 if "a" in row else 0.1)) for row in rows]
    rows = [row + ["y"] * ("b" in row and "c" in row) for row in rows]
    assert sorted(map(sorted, about(ask_rules(baskets(rows))))) == [["a", "x"], ["b", "c", "y"]]


@pytest.mark.parametrize("period", [2, 3, 100])
def test_a_plain_cycle_is_found(period):
    rows = [["a", "b"] if tick % period < period // 2 else [] for tick in range(1000)]
    assert about(ask_rules(baskets(rows))) == [{"a", "b"}]


def test_messages_of_slow_devices_are_not_independent_draws():
    random = np.random.default_rng(0)
    states = [[slow(random, 600, 150) for _ in range(3)] for _ in range(8)]
    rows = [
        [
            f"device=d{number}",
            f"warm={warm[tick]}",
            f"damp={damp[tick]}",
            f"lit={lit[tick]}",
            f"busy={lit[tick]}",
        ]
        for tick in range(600)
        for number, (warm, damp, lit) in enumerate(states)
    ]
    assert about(ask_rules(baskets(rows))) == [{"lit", "busy"}]


def test_sensors_that_are_offline_together_are_not_related():
    random = np.random.default_rng(0)
    online = slow(random, 2 * DAY, 100, 0.3)
    columns = {
        f"mote.{name}": np.where(online, slow(random, 2 * DAY, 20, 0.8).astype(str), "") for name in "abc"
    }
    assert not ask_rules(columns)["rules"]


def test_an_item_that_is_nearly_always_true_is_left_out():
    random = np.random.default_rng(0)
    fault = slow(random, 2 * DAY, 10, 0.04)
    columns = {"link.up": ~fault, "modem.up": ~fault}
    assert set(sentences(ask_rules(columns))[0]) == {"link.up=off", "modem.up=off"}
    assert "no more than 90%" in ask_rules(columns, then="link.up=on")["note"]


def test_one_quantity_under_two_names_is_no_rule_and_counts_once():
    warm = slow(np.random.default_rng(0), DAY, 50)
    columns = {"attic.tempc": warm, "attic.temperature_F": warm}
    assert "restates" in ask_rules(columns)["note"]
    assert len(ask_rules(columns | {"fan.state": warm})["rules"]) == 1
    assert ask_rules({"board.relay_c": warm, "board.relay_f": warm})["rules"]
    assert ask_rules({"attic.tempc": warm, "cellar.tempc": warm})["rules"]


def test_one_number_under_two_binnings_is_no_rule():
    random = np.random.default_rng(0)
    value = np.repeat(random.normal(size=400), 20)
    first = np.digitize(value, [-1, 0, 1])
    for spread, rules in [(0, 0), (0.5, 1)]:
        second = np.digitize(value + spread * np.repeat(random.normal(size=400), 20), [-0.9, 0.2, 1.1])
        assert len(ask_rules({"x": first, "y": second})["rules"]) == rules


def test_plain_names_for_opposite_states_give_no_mirror_image():
    state = slow(np.random.default_rng(0), DAY, 50)
    batch = snapshots({"a": state, "b": state}, make=lambda sensor, label: Item(f"{sensor}_{label}"))
    assert len(ask_rules(batch)["rules"]) == 1


def test_thirty_followers_of_one_thing_do_not_crowd_out_another_fact():
    random = np.random.default_rng(0)
    sun, tank = slow(random, 2 * DAY, 100), slow(random, 2 * DAY, 100)
    columns = {f"blind{number}.state": noisy(random, sun, 0.02) for number in range(30)}
    reply = ask_rules(columns | {"tank.low": tank, "pump.state": noisy(random, tank, 0.15)})
    assert {"tank.low", "pump.state"} in about(reply)[:3]
    assert len(reply["rules"]) <= 6


def test_a_clock_item_is_a_head_only_when_asked_for():
    evening = np.arange(7 * DAY) % DAY >= DAY * 3 // 4
    columns = {"clock.daypart": np.where(evening, "evening", "day"), "porch.light": evening}
    assert sentences(ask_rules(columns)) == [("clock.daypart=evening", "porch.light=on")]
    assert sentences(ask_rules(columns, then="clock.*")) == [("porch.light=on", "clock.daypart=evening")]


def test_then_chooses_the_head(house):
    assert sentences(ask_rules(house, then="tank*=off")) == [("pump.state=off", "tank.low=off")]
    assert sentences(ask_rules(house, then="heater*"))[0] == (
        "desk.busy=on",
        "window.shut=on",
        "heater.state=on",
    )
    assert "No item matches" in ask_rules(house, then="garage*")["note"]


def test_where_holds_for_the_whole_rule(house):
    assert about(ask_rules(house, where='has("pump*")')) == [{"tank.low", "pump.state"}]
    assert {"tank.low", "pump.state"} not in about(ask_rules(house, where='all(device != "pump")'))
    assert [len(sensors) for sensors in about(ask_rules(house, where="size >= 3"))] == [3, 3]


def test_thresholds(house):
    assert {len(sensors) for sensors in about(ask_rules(house, max_size=2))} == {2}
    assert {rule["confidence"] for rule in ask_rules(house, min_confidence=1)["rules"]} == {1}
    assert min(rule["support"] for rule in ask_rules(house, min_support=0.4)["rules"]) >= 0.4
    assert "two items" in ask_rules(house, max_size=1)["note"]
    assert "lower `min_support`" in ask_rules(house, min_support=0.99)["note"]


def test_three_conditions_need_a_larger_max_size():
    random = np.random.default_rng(0)
    inputs = {f"{name}.s": slow(random, DAY, 20) for name in "abc"}
    reply = ask_rules(inputs | {"y.s": np.all(list(inputs.values()), axis=0)}, max_size=4)
    assert sentences(reply)[0] == ("a.s=on", "b.s=on", "c.s=on", "y.s=on")


def test_the_list_is_short_unless_top_or_limit_says_otherwise():
    random = np.random.default_rng(0)
    causes = [slow(random, 2000, 10) for _ in range(25)]
    batch = snapshots({f"{side}{at}.s": cause for at, cause in enumerate(causes) for side in "ab"})
    everything = ask_rules(batch, limit=100)["rules"]
    for params, shown, total in [
        ({}, 20, 25),
        ({"limit": 0}, 0, 25),
        ({"top": 3}, 3, 3),
        ({"top": 23}, 23, 23),
    ]:
        reply = ask_rules(batch, **params)
        assert (reply["rules"], reply["total"]) == (everything[:shown], total)


def test_last_narrows_the_window():
    random = np.random.default_rng(0)
    cause = slow(random, 2 * DAY, 50)
    batch = snapshots({"a.s": cause, "b.s": np.append(cause[:DAY], slow(random, DAY, 50))})
    assert ask_rules(batch)["rules"]
    assert not ask_rules(batch, last="1d")["rules"]


def test_a_stopped_search_says_so(house):
    budget = Budget()
    budget.stop("deadline")
    reply = ask_rules(house, budget)
    assert not reply["complete"]
    assert "`timeout`" in reply["note"]


def test_too_little_memory_for_baskets_raises_the_count_and_says_so():
    random = np.random.default_rng(0)
    rows = [list(map(str, random.geometric(0.05, 5))) for _ in range(2000)]
    reply = ask_rules(baskets(rows), Budget(memory=40_000), min_count=5)
    assert reply["min_count"] > 5
    assert not reply["complete"]
    assert f"{reply['min_count']:,}" in reply["note"]


def test_too_little_memory_leaves_out_whole_sensors_and_where_reaches_them():
    random = np.random.default_rng(0)
    tank = slow(random, DAY, 20, 0.1)
    batch = snapshots(background(random, DAY) | {"tank.water": tank, "pump.water": tank})
    assert "did not fit" in ask_rules(batch, Budget(memory=100_000))["note"]
    reply = ask_rules(batch, Budget(memory=100_000), where='all(field == "water")')
    assert about(reply) == [{"tank.water", "pump.water"}]


@pytest.mark.parametrize("rows", [[], [[]], [["a"]], [["a", "b"]] * 64, [["a", "b"], []]])
def test_next_to_no_data_gives_a_reason(rows):
    reply = ask_rules(baskets(rows))
    assert not reply["rules"]
    assert reply["note"]


def test_a_rule_met_a_few_times_ranks_below_a_looser_one_met_often():
    random = np.random.default_rng(0)
    tank, rare = slow(random, DAY, 30), np.arange(DAY) % 1_000 == 500
    columns = {"tank.low": tank, "pump.state": noisy(random, tank, 0.12), "bell.push": rare, "dog.bark": rare}
    assert about(ask_rules(columns)) == [{"tank.low", "pump.state"}, {"bell.push", "dog.bark"}]
