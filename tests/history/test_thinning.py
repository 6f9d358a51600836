import random

import pytest

from gateway.core.readings import UNKNOWN
from gateway.history.traces import thinned_to
from tests.store.readings import rows_of, trace_of


@pytest.mark.parametrize("seed", range(20))
def test_thinning_keeps_the_ends_the_extremes_and_a_gap(seed):
    generator = random.Random(seed)
    times = sorted(generator.sample(range(100_000), generator.randint(200, 3000)))
    rows = [(float(time), generator.gauss(0, 1)) for time in times]
    if seed % 2:
        at = generator.randrange(len(rows))
        rows[at] = rows[at][0], UNKNOWN
    points = generator.choice([6, 50, 150])
    shown = rows_of(thinned_to(trace_of(rows), points))
    numbers = sorted((row for row in rows if row[1] != UNKNOWN), key=lambda row: row[1])
    assert points / 4 < len(shown) <= points
    assert shown == [row for row in rows if row in shown]
    assert {rows[0], rows[-1], numbers[0], numbers[-1], *(set(rows) - set(numbers))} <= set(shown)


def test_a_brief_state_is_still_seen():
    rows = [(float(time), ["closed", "open"][time % 2]) for time in range(1000)]
    assert {value for _, value in rows_of(thinned_to(trace_of(rows), 10))[1:-1]} == {"open", "closed"}
