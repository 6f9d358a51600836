"""Windows too large for brute force, against an independent miner."""

import numpy as np
import pytest

from gateway.mining.budget import Budget
from tests.windows import ask, window_of

fim = pytest.importorskip("fim", reason="PyFIM is not installed; it needs a C compiler")


def baskets(rng):
    """Skewed items, planted groups and many repeats."""
    items = rng.integers(50, 3000)
    groups = [rng.zipf(1.3, rng.integers(1, 7)) % items for _ in range(300)]
    rows = []
    for _ in range(4000):
        planted = [item for group in rng.integers(300, size=rng.integers(1, 4)) for item in groups[group]]
        rows.append([*planted, *rng.integers(items, size=rng.geometric(0.2) ** 2 // 20)])
    return [rows[row] for row in rng.integers(len(rows), size=6000)], int(rng.integers(12, 40))


def sensors(rng):
    """Each column is mostly in one state, and holds it for a while."""
    states = (rng.random((12_000, 22)) > rng.uniform(0.5, 1, 22)).astype(int)
    changes = rng.random(states.shape) < rng.choice([0.02, 0.3, 1])
    last_change = np.maximum.accumulate(changes * np.arange(len(states))[:, None])
    held = np.take_along_axis(states, last_change, axis=0)
    held[:, 0] = held[:, 1] & held[:, 2]
    return (held + 2 * np.arange(22)).tolist(), int(rng.integers(2600, 3600))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shape", [baskets, sensors])
def test_every_kind_agrees(shape, seed):
    rows, min_count = shape(np.random.default_rng(seed))
    rows = [[str(item) for item in set(row)] for row in rows]
    window = window_of(rows)
    for kind, target in {"all": "s", "closed": "c", "maximal": "m"}.items():
        # Without an empty row, PyFIM leaves out an item that every row has.
        theirs = fim.fpgrowth([*rows, []], target=target, supp=-min_count)
        expected = sorted((-count, len(items), sorted(items)) for items, count in theirs)
        reply = ask(window, "mine", budget=Budget(threads=2), kind=kind, min_count=min_count, limit=10**7)
        assert [(-i["count"], len(i["items"]), i["items"]) for i in reply["itemsets"]] == expected
