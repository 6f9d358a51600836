"""What a default rule says: its figures, words, id and rooms."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from gateway.config import Config
from gateway.core.items import Item
from gateway.core.readings import SensorInfo, States
from gateway.findings.muting import Muted
from gateway.history.history import NO_HISTORY
from gateway.history.traces import NO_ROWS
from gateway.local.offline import Offline
from gateway.wording.rules import Phrases
from tests.findings import recorded
from tests.findings.streams import DAY, MONDAY, about, ask_rules, baskets, item, noisy, slow, snapshots


def words(state):
    return np.where(state, "on", "off")


def knowing(*sensors):
    named, empty = {sensor.name: sensor for sensor in sensors}, NO_ROWS
    history = replace(
        NO_HISTORY,
        sensors=named,
        traces=dict.fromkeys(named, empty),
        end=2 * MONDAY,
        label=lambda *_: States(empty.times, empty.codes, []),
    )
    return {"open_history": lambda: history}


@pytest.mark.parametrize("seed", range(5))
def test_figures_leave_out_unknown_readings_and_agree_with_brute_force(seed):
    random = np.random.default_rng(seed)
    tank, heard = slow(random, DAY, 20), slow(random, DAY, 200)
    pump = tank & slow(random, DAY, 30, 0.9)
    batch = snapshots({"tank.low": tank, "pump.state": np.where(heard, words(pump), "")})
    (listed,) = ask_rules(batch, then="pump.state=on")["rules"]
    (rule,) = ask_rules(batch, id=listed["id"])["rules"]

    assert rule["confidence"] == pytest.approx(pump[tank & heard].mean())
    assert rule["lift"] == pytest.approx(pump[tank & heard].mean() / pump[heard].mean())
    assert (rule["support"], rule["known"]) == (pytest.approx((tank & pump & heard).mean()), heard.sum())
    runs = [list(ticks) for is_low, ticks in groupby(range(DAY), tank.__getitem__) if is_low]
    seen = {MONDAY + 10 * run[0]: pump[run][heard[run]] for run in runs if heard[run].any()}
    held = [bool(states.mean() >= 0.5) for states in seen.values()]
    assert ask_rules(batch, then="pump.state=on", evidence=True)["rules"] == [
        rule | {"p_value": listed["p_value"]}
    ]
    assert rule["evidence"] == {"times": list(seen), "held": held}
    assert (listed["occasions"], listed["held"]) == (len(held), sum(held))
    assert listed["sensors"] == ["tank.low", "pump.state"]
    assert f"on {sum(held)} of {len(held)} occasions" in listed["sentence"]


def test_occasions_between_two_snapshots_are_counted(tmp_path):
    starts = np.random.default_rng(0).permutation(np.arange(1, 400))[:100] * 3_000 + 11
    long, brief = [(at, at + 900) for at in starts[:15]], [(at, at + 2) for at in starts[15:]]
    recording = recorded.spells(tmp_path, 1_210_000, cups=long + brief, washer=long)
    (rule,) = recording.call("rules", then="*washer=on")["rules"]
    assert (rule["if"], rule["held"], rule["occasions"]) == (["binary_sensor.cups=on"], 15, 100)


def test_each_basket_is_an_occasion():
    random = np.random.default_rng(0)
    rows = [["tea", "jam"] if random.random() < 0.5 else ["oats"] * random.integers(2) for _ in range(300)]
    rule = ask_rules(baskets(rows), then="jam")["rules"][0]
    assert rule["occasions"] == rule["held"] == rule["count"] == rows.count(["tea", "jam"])


def test_a_device_may_be_called_clock():
    ringing = slow(np.random.default_rng(0), DAY, 50)
    assert about(ask_rules({"clock.ringing": ringing, "clock.lit": ringing})) == [
        {"clock.ringing", "clock.lit"}
    ]


def test_items_are_told_in_the_owners_words_whatever_their_names_hold():
    door = SensorInfo("a=b", title="Porch door", words={"on": "open"})
    phrases = Phrases({"a=b": door, "t": SensorInfo("temp", unit="°C")})
    opens = Item("a=b->on", {"sensor": "a=b", "label": "on"}, "transition")
    warm = Item("t=18..24", {"sensor": "t", "label": "18..24", "low": 18.0, "high": 24.0}, "state")
    assert phrases.claim([warm, opens, item("clock.day", "weekend")]) == (
        "When Porch door opens and it is the weekend, the temp is 18 to 24 °C"
    )
    assert phrases.clauses([Item("x->y"), Item("jam")]) == "x->y and jam are present"


def test_a_muted_rule_does_not_come_back_in_other_words():
    random = np.random.default_rng(0)
    door, tank = slow(random, DAY, 50), slow(random, DAY, 50)
    batch = snapshots({"door.s": door, "lamp.s": door, "tank.s": tank, "pump.s": tank})
    (reversed_,) = ask_rules(batch, then="door.s=off")["rules"]
    for target in [reversed_["id"], "lamp.*"]:
        given = {"muted": Muted(frozenset([target]))}
        assert about(ask_rules(batch, given=given)) == [{"tank.s", "pump.s"}]
        assert "may be muted" in ask_rules(batch, given=given, id=reversed_["id"])["note"]


def test_an_id_outlasts_the_window_and_reaches_a_rule_that_only_then_lists():
    random = np.random.default_rng(0)
    shower = slow(random, DAY, 20, 0.1)
    batch = snapshots(
        {"shower.s": shower, "fan.s": (shower & slow(random, DAY, 5, 0.4)) | slow(random, DAY, 5, 0.08)}
    )
    (rule,) = ask_rules(batch, then="fan.s=on")["rules"]
    assert rule["confidence"] < 0.5
    (found,) = ask_rules(batch, id=rule["id"], last="20h")["rules"]
    assert (found["if"], found["then"]) == (rule["if"], rule["then"])


def test_one_fact_in_many_rooms_comes_once():
    random = np.random.default_rng(0)
    columns, sensors = {}, []
    for room in ("attic", "hall", "study"):
        busy = slow(random, DAY, 50, 0.3)
        columns |= {f"{room}.motion": busy, f"{room}.light": noisy(random, busy, 0.01)}
        sensors += [SensorInfo(f"{room}.{field}", room=room.title()) for field in ("motion", "light")]
    (rule,) = ask_rules(columns)["rules"]
    assert sorted(rule["rooms"]) == ["attic", "hall", "study"]
    assert [each["sensors"][0].partition(".")[0] for each in rule["repeats"]] == rule["rooms"][1:]
    assert rule["sentence"].endswith(f"Likewise in {rule['rooms'][1]} and {rule['rooms'][2]}.")
    assert sorted(ask_rules(columns, given=knowing(*sensors))["rules"][0]["rooms"]) == [
        "Attic",
        "Hall",
        "Study",
    ]
    assert not ask_rules(columns, given={"muted": Muted(frozenset([rule["id"]]))})["rules"]


def test_off_while_something_else_is_on_ranks_last():
    random = np.random.default_rng(0)
    asleep, tank = slow(random, DAY, 50), slow(random, DAY, 50, 0.3)
    columns = {"bed.s": asleep, "sofa.s": ~asleep, "tank.s": tank, "pump.s": noisy(random, tank, 0.2)}
    assert about(ask_rules(columns)) == [{"tank.s", "pump.s"}, {"bed.s", "sofa.s"}]


def test_one_entity_that_is_heard_twice_is_no_rule():
    lit = slow(np.random.default_rng(0), DAY, 50)
    fields = [
        SensorInfo(f"climate.{name}", "climate.hall", name, entity_id="climate.hall")
        for name in ("fan", "heat")
    ]
    assert ask_rules({"climate.fan": lit, "climate.heat": lit}, given=knowing(*fields))["rules"]
    twins = [SensorInfo(name, entity_id="light.hall") for name in ("hall.state", "stream.hall")]
    assert not ask_rules({"hall.state": lit, "stream.hall": lit}, given=knowing(*twins))["rules"]


def test_a_quicker_tick_gives_the_same_rules_from_the_same_readings():
    random = np.random.default_rng(0)
    causes = [slow(random, 1_000, 6) for _ in range(6)]
    columns = {
        f"{side}{at}.s": noisy(random, cause, 0.15) for at, cause in enumerate(causes) for side in "ab"
    }
    by_row = ask_rules(columns)["rules"]
    held = ask_rules({name: np.repeat(column, 6) for name, column in columns.items()})["rules"]
    assert len(by_row) == len(causes)
    assert [(rule["id"], rule["p_value"], 6 * rule["count"]) for rule in by_row] == [
        (rule["id"], rule["p_value"], rule["count"]) for rule in held
    ]


def test_a_light_and_a_heater_are_not_one_fact_for_both_having_a_state():
    random = np.random.default_rng(0)
    columns, sensors = {}, []
    for room, thing in [("hall", "light"), ("attic", "light"), ("study", "heater")]:
        busy = slow(random, DAY, 50, 0.3)
        own = {f"{room}/pir.motion": busy, f"{room}/{thing}.state": noisy(random, busy, 0.01)}
        columns |= own
        sensors += [SensorInfo(name, room=room.title()) for name in own]
    rules = ask_rules(columns, given=knowing(*sensors))["rules"]
    assert sorted(sorted(rule.get("rooms", [])) for rule in rules) == [[], ["Attic", "Hall"]]


def test_an_office_is_lit_when_it_is_occupied(shared):
    rules = Offline(shared / "data/sensors/occupancy.csv", Config(), {}).call("rules")["rules"]
    assert rules[0]["if"] == ["Occupancy=1"]
    assert rules[0]["then"][0].startswith("Light=")
    assert not any(all("Humidity" in name for name in rule["if"] + rule["then"]) for rule in rules)


def test_columns_of_noise_are_in_no_rule(shared):
    rules = Offline(shared / "data/sensors/appliances.csv", Config(), {}).call("rules", limit=1000)["rules"]
    assert rules
    assert not [name for rule in rules for name in rule["if"] + rule["then"] if name.startswith("rv")]
