"""When the running gateway replaces a number's built-in bins."""

import numpy as np
import pytest

from gateway.config import Config
from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.sensors.bins import learn_rule, propose_bins, sample_of
from gateway.sensors.items import Namer

random = np.random.default_rng(0)
ROWS = 1_000
BUSY = random.random(ROWS) < 0.3


def trace_of(values, times=None):
    times = 600.0 * np.arange(len(values)) if times is None else times
    return Trace(times, np.asarray(values, float), np.full(len(values), NUMBER, np.int32), [])


@pytest.mark.parametrize(
    ("field", "values", "learns"),
    [
        ("temperature", random.normal(21, 1.5, ROWS), False),
        ("humidity", random.uniform(40, 60, ROWS), False),
        ("illuminance", BUSY * random.uniform(100, 900, ROWS), False),
        ("valve", BUSY * random.uniform(60, 90, ROWS), False),
        ("humidity", random.uniform(41, 51, ROWS), True),
        ("flow", random.uniform(31, 38, ROWS), True),
        ("pulses", BUSY * random.uniform(10, 30, ROWS), True),
    ],
)
def test_bins_stay_if_they_see_a_number_vary_and_do_not_scatter_its_states(field, values, learns):
    trace = trace_of(values)
    proposed = propose_bins(Namer(Config()), SensorInfo(f"a.{field}", "a", field), trace, trace.times[-1])
    assert (proposed is not None) == learns


def test_brief_values_are_not_taken_for_a_few_levels():
    values = np.zeros(40)
    values[1::2] = np.arange(1, 21)
    times = np.cumsum(np.where(values == 0, 1.0, 50_000.0))
    meaning = Namer(Config()).meaning_of(SensorInfo("a.pir", "a", "pir"))
    rule = learn_rule("a.pir", sample_of(meaning, trace_of(values, times), times[-1] + 1).values)
    assert len(rule.edges) == 1
