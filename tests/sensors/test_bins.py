"""How bins are learnt, and when the running gateway replaces the built-in ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.config import Config
from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.sensors.bins import codes_for, learn_rule, propose_bins, sample_of
from gateway.sensors.items import Namer
from tests.recordings.reading import Read, stamp, table, write

generator = np.random.default_rng(5)
DARK_OR_LIT = np.concatenate([generator.uniform(0, 8, 700), generator.normal(430, 20, 300)])
ROOM = generator.normal(21, 1.5, 1000)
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


def test_two_states_are_cut_once_in_the_gap_at_a_round_number():
    assert learn_rule("x", DARK_OR_LIT).edges in [(10,), (50,), (100,), (200,), (500,)]


def test_a_spread_gets_three_fair_bins_whatever_its_glitches():
    edges = learn_rule("x", np.append(ROOM, [394, 394])).edges
    shares = np.bincount(np.searchsorted(edges, ROOM, "right")) / len(ROOM)
    assert len(shares) == 3
    assert shares.min() > 0.15


def test_a_few_levels_are_named_after_themselves():
    assert learn_rule("x", np.tile([0.0, 30, 60], 10)).labels == ("0", "30", "60")


@pytest.mark.parametrize(
    ("values", "code"), [(ROOM - 21, -200), (np.abs(ROOM * 90 - 1800), -200), (ROOM, 9999)]
)
def test_an_error_code_is_not_a_level_even_when_it_is_most_of_the_column(values, code):
    assert learn_rule("x", np.append(values, [code] * 3000)).missing == (code,)


@pytest.mark.parametrize("values", [np.round(ROOM - 21), np.tile([-1.0, 0, 1], 20), ROOM - 220, DARK_OR_LIT])
def test_real_negative_values_are_not_error_codes(values):
    assert learn_rule("x", values).missing == ()


@given(st.lists(st.floats(-1e300, 1e300) | st.integers(-3, 3), min_size=20, max_size=60))
def test_every_learnt_bin_holds_a_value(values):
    rule = learn_rule("x", np.array(values, np.float64))
    if rule and rule.edges:
        kept = [value for value in values if value not in rule.missing]
        assert set(np.searchsorted(rule.edges, kept, "right")) == set(range(len(rule.edges) + 1))


def test_the_owners_edges_win_over_learnt_ones(tmp_path):
    path = write(tmp_path, table("time,a,b", [(stamp(n), value, value) for n, value in enumerate(ROOM)]))
    names = Read(path, sensors=[{"match": "a", "edges": [21], "labels": ["low", "high"]}]).names
    assert sorted(name[0] for name in names - {"a=low", "a=high"}) == ["b"] * 3


@pytest.mark.parametrize(
    ("name", "rows", "sensors"),
    [("occupancy.csv", 8143, 6), ("air-quality.csv", 9357, 13), ("appliances.csv", 19735, 28)],
)
def test_public_recordings_are_read_whole(shared, name, rows, sensors):
    read = Read(shared / "data/sensors" / name)
    assert (len(read.rows), len(read.recording.sensors()), read.warnings) == (rows, sensors, "")
    assert not [name for name in read.names if "-200" in name]


@pytest.mark.parametrize(
    ("name", "steady"), [("x", -2500), ("x", -1), ("battery_power", -200), ("grid_w", -999)]
)
def test_a_steady_negative_reading_is_no_error_code(name, steady):
    values = np.append(ROOM * 20, [steady] * 500)
    assert learn_rule(name, values, codes_for(SensorInfo(name))).missing == ()
