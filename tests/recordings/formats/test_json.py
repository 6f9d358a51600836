import json
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gateway.core.errors import GatewayError
from gateway.recordings import open_recording
from tests.recordings.decoding import SHOP, UNIX, baskets_in, config_with, readings_in, series_in
from tests.recordings.reading import write
from tests.recordings.samples import (
    COLD,
    HOURS,
    TIMES,
    WARM,
    hourly,
    moment,
    points,
)


def pairs(values):
    return [[UNIX + at, str(value)] for at, value in zip(HOURS, values, strict=True)]


BOTH = (("a", WARM), ("b", COLD))

DOCUMENTS = {
    "an array": ([*points(WARM, device="a"), *points(COLD, device="b")], "{}.t"),
    "a wrapper": (
        {"ok": 1, "about": {"id": 5}, "feeds": points(WARM, node="a") + points(COLD, node="b")},
        "{}.t",
    ),
    "a list for each device": ({name: points(values) for name, values in BOTH}, "{}.t"),
    "sensors with their readings": (
        [{"sensor": name, "updated": TIMES[-1], "data": points(values, "value")} for name, values in BOTH],
        "{}",
    ),
    "columns": ({"latitude": 1.5, "hourly": {"time": TIMES, "a": WARM, "b": COLD}}, "{}"),
    "rows": ([["time", "a", "b"], *zip(TIMES, WARM, COLD, strict=True)], "{}"),
    "prometheus": (
        {"data": {"result": [{"metric": {"id": name}, "values": pairs(values)} for name, values in BOTH]}},
        "{}",
    ),
    "influx": (
        {
            "results": [
                {
                    "statement_id": 0,
                    "series": [
                        {
                            "name": "air",
                            "tags": {"room": name},
                            "columns": ["time", "t"],
                            "values": pairs(values),
                        }
                        for name, values in BOTH
                    ],
                }
            ]
        },
        "air/{}.t",
    ),
}

WORDS = st.sampled_from(
    ["time", "value", "state", "entity_id", "attributes", "columns", "values", "tags", "7", *TIMES]
)

ANY_JSON = st.recursive(
    st.none() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=12,
)


def test_json_lines_may_nest_and_gain_names(tmp_path):
    records = [{"time": UNIX, "air": {"t": 1.5}}, {"time": UNIX + 1, "air": {"t": None}, "door": True}]
    found = readings_in(write(tmp_path, "\n".join(map(json.dumps, records)), "a.jsonl"))
    assert found == {"air.t": [(0, 1.5), (1, None)], "door": [(0, None), (1, "True")]}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("shape", DOCUMENTS)
def test_the_records_are_found_within_a_document(tmp_path, shape, indent):
    document, name = DOCUMENTS[shape]
    path = write(tmp_path, json.dumps(document, indent=indent), "a.json")
    assert readings_in(path) == {name.format(each): hourly(values) for each, values in BOTH}


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
def test_what_pandas_writes_is_read(tmp_path, orient):
    frame = pd.DataFrame(dict(BOTH), pd.to_datetime(TIMES))
    path = write(tmp_path, frame.to_json(orient=orient, date_format="iso"), "a.json")
    assert readings_in(path) == {name: hourly(values) for name, values in BOTH}


def test_home_assistants_history_api_gives_entities_with_units_and_no_password(tmp_path):
    def states(entity_id, values, **attributes):
        first, *later = ({"state": str(v), "last_changed": t} for t, v in zip(TIMES, values, strict=True))
        return [first | {"entity_id": entity_id, "attributes": attributes}, *later]

    document = [
        states("sensor.den", WARM, unit_of_measurement="°C"),
        states("text.safe", COLD, mode="password"),
    ]
    found = series_in(write(tmp_path, json.dumps(document), "a.json"))
    assert {name: (each.info.unit, each.readings) for name, each in found.items()} == {
        "sensor.den": ("°C", hourly(WARM))
    }


@pytest.mark.parametrize(
    "document",
    [
        list(map(sorted, SHOP)),
        [
            {"order_id": number, "created": moment(number), "lines": [{"product": each} for each in basket]}
            for number, basket in enumerate(SHOP)
        ],
    ],
)
def test_a_document_may_hold_baskets(tmp_path, document):
    assert baskets_in(write(tmp_path, "// saved by hand\n" + json.dumps(document), "a.json")) == SHOP


@settings(max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.dictionaries(WORDS, ANY_JSON, min_size=1) | st.lists(ANY_JSON), min_size=1, max_size=3))
def test_any_document_is_read_or_refused_with_a_message(tmp_path, document):
    path = write(tmp_path, json.dumps(document), "a.json")
    with suppress(GatewayError):  # any other error fails the test
        list(open_recording(path, config_with()).batches())


def test_a_unit_beside_the_records_of_a_document_is_theirs(tmp_path):
    path = write(tmp_path, json.dumps({"meter": {"unit": "kWh", "points": points(WARM, "value")}}), "a.json")
    assert {name: each.info.unit for name, each in series_in(path).items()} == {"value": "kWh"}
