from itertools import groupby

import numpy as np
import pytest

from gateway.core.readings import NUMBER, OFFLINE, Trace
from gateway.history.spells import spells_of, value_codes

END = 200


@pytest.mark.parametrize("seed", range(40))
def test_spells_agree_with_counting_each_second(seed):
    random = np.random.default_rng(seed)
    times = np.unique(random.integers(END, size=random.integers(30)))
    states = random.choice([0, 1, 2, OFFLINE], len(times), p=[0.4, 0.3, 0.15, 0.15])
    outages = [(start, start + random.integers(1, 15)) for start in random.integers(END, size=seed % 4)]
    at_second = np.append(OFFLINE, states)[np.searchsorted(times, np.arange(END), "right")]
    known = [second for second in range(END) if at_second[second] >= 0]
    runs = [list(seconds) for _, seconds in groupby(known, at_second.__getitem__)]

    spells = spells_of(times.astype(float), states, END, outages)

    assert spells.starts.tolist() == [run[0] for run in runs]
    assert spells.lengths.tolist() == [
        sum(not any(start <= second < end for start, end in outages) for second in run) for run in runs
    ]
    assert spells.whole.tolist() == [
        set(range(run[0] - 1, run[-1] + 2)) <= set(known)
        and not any(start <= run[-1] + 1 and end >= run[0] for start, end in outages)
        for run in runs
    ]


def test_each_number_and_each_word_is_a_state():
    numbers = np.array([5, np.nan, 5, 6, np.nan])
    trace = Trace(np.arange(5.0), numbers, np.array([NUMBER, OFFLINE, NUMBER, NUMBER, 0], np.int32), ["hot"])
    assert spells_of(trace.times, value_codes(trace), 9).lengths.tolist() == [2, 1, 5]
