"""Slow numbers are linked by how their readings move, which their bins seldom show."""

import numpy as np
import pytest

from gateway.config import Config
from gateway.local.offline import Offline
from tests.findings.streams import MONDAY, about, slow

STEP = 600
A_DAY = 144
ROWS = 7 * A_DAY


def rules_of(folder, tables, **params):
    for name, columns in tables.items():
        table = np.column_stack([MONDAY + STEP * np.arange(ROWS), *columns.values()])
        np.savetxt(
            folder / f"{name}.csv", table, "%.12g", ",", header=",".join(["time", *columns]), comments=""
        )
    return Offline(folder, Config(transactions={"timezone": "UTC"}), {}).call("rules", max_size=2, **params)


def wandering(random):
    return np.cumsum(random.normal(0, 0.05, ROWS))


def spell(lag):
    """One warm spell in the week, which takes a number through its bins just twice."""
    return 3 * np.sin(np.linspace(0, np.pi, ROWS) - lag)


def test_two_slow_numbers_that_move_together_are_linked(tmp_path):
    random = np.random.default_rng(0)
    weather = wandering(random)
    columns = {
        "roof": weather + spell(0),
        "shade": -weather - spell(0.4),
        "cellar": wandering(random) + spell(0),
    }
    columns = {name: np.round(values, 3) for name, values in columns.items()}
    links = [each for each in about(rules_of(tmp_path, {"a": columns})) if "clock" not in str(each)]
    assert links == [{"a.roof", "a.shade"}]


def test_two_numbers_that_only_rise_are_not_taken_for_one_quantity(tmp_path):
    random = np.random.default_rng(0)
    weather = wandering(random) + np.linspace(0, 20, ROWS)
    columns = {name: np.round(weather + wandering(random), 3) for name in ("roof", "shade")}
    assert {"a.roof", "a.shade"} in about(rules_of(tmp_path, {"a": columns}))


def test_a_switch_is_linked_to_the_number_that_rises_while_it_is_on(tmp_path):
    random = np.random.default_rng(0)
    heater, warmth = slow(random, ROWS, 40, 0.3), [0.0]
    for on in heater[1:]:
        warmth.append(warmth[-1] * 0.97 + 0.2 * on)
    reply = rules_of(tmp_path, {"a": {"heater": heater, "room": np.round(np.add(warmth, 18), 2)}})
    assert {"a.heater", "a.room"} in about(reply)


@pytest.mark.parametrize("seed", range(3))
def test_numbers_that_only_share_the_day_are_not_linked(tmp_path, seed):
    random = np.random.default_rng(seed)
    sun = 3 * np.sin(2 * np.pi * np.arange(ROWS) / A_DAY)
    columns = {f"wall_{letter}": np.round(20 + sun + wandering(random), 2) for letter in "abcdef"}
    assert all(len(rule["sensors"]) == 1 for rule in rules_of(tmp_path, {"a": columns})["rules"])


def test_the_room_whose_readings_move_most_closely_is_the_example(tmp_path):
    random, tables = np.random.default_rng(0), {}
    for room, blur in [("attic", 0.8), ("hall", 0.1), ("study", 0.8)]:
        shared = wandering(random)
        tables[room] = {
            "co2": np.round(500 + 20 * (shared + spell(0) + blur * wandering(random)), 2),
            "humidity": np.round(40 + shared + spell(0.4) + blur * wandering(random), 3),
        }
    rooms = rules_of(tmp_path, tables)["rules"][0]["rooms"]
    assert rooms[0] == "hall"
