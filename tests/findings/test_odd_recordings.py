"""Every finder answers whatever is recorded: very short, very quick, constant, or full of gaps."""

import numpy as np
import pytest

from tests.findings import recorded
from tests.findings.streams import MONDAY, slow

NAMES = ["hall.light", "hall.motion", "kettle.power (W)", "hall.temperature (°C)", "hall.setpoint (°C)", "x"]


def odd_column(random, cause):
    rows = len(cause)
    own = slow(random, rows, random.choice([2, 5, 50]), random.choice([0.05, 0.5]))
    state = np.roll(cause, random.integers(2)) if random.random() < 0.7 else own
    kinds = [
        np.where(state, "on", "off"),
        state * random.choice([1, 2_000]),
        (20 + 5 * state + random.normal(0, 0.3, rows)).round(1),
        np.where(np.arange(rows) < random.integers(rows), random.normal(0, 1e6, rows).round(), 7),
        np.full(rows, 3),
    ]
    is_missing = slow(random, rows, 20, random.choice([0, 0, 0.3, 0.9]))
    return np.where(is_missing, "unavailable", kinds[random.integers(len(kinds))].astype(str))


@pytest.mark.parametrize("seed", range(20))
def test_each_finder_gives_findings_or_a_reason(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows, step = int(random.choice([4, 30, 200, 600])), int(random.choice([1, 60, 900, 86_400]))
    cause = slow(random, rows, random.choice([3, 20]))
    recording = recorded.table(tmp_path, step, **{name: odd_column(random, cause) for name in NAMES})
    starts = MONDAY + step * random.uniform(0, rows, random.choice([1, 2, 8]))
    spans = np.column_stack([starts, starts + step * random.choice([0, 3, rows / 4])]).tolist()
    for method, key, params in [
        ("habits", "habits", {}),
        ("rules", "rules", {}),
        ("changes", "changes", {}),
        ("changes", "changes", {"since": spans[0][0]}),
        ("why", "marks", {"spans": spans}),
    ]:
        reply = recording.call(method, **params)
        assert reply[key] or reply["note"]
        assert not any(word in each["sentence"].split() for each in reply[key] for word in ("nan", "None"))


def test_sensors_that_never_rest_for_long_still_give_their_rule(tmp_path):
    lit = np.where(slow(np.random.default_rng(0), 300, 4), "on", "off")
    recording = recorded.table(tmp_path, 1, **{"hall.light": lit, "hall.motion": lit})
    for label in ("on", "off"):
        (rule,) = recording.call("rules", then=f"hall.light={label}")["rules"]
        assert rule["confidence"] == 1
