"""`gateway why`, and the file of spans that it reads."""

import json
from contextlib import suppress

import numpy as np
import pytest

from gateway.cli.why import spans_in
from gateway.core.errors import GatewayError
from tests.findings.recorded import iso

A, B = "2026-03-17 14:05", "2026-03-17T14:30:00+01:00"


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        (f"{A},{B}\n", [[A, B]]),
        (f"ticket;from;to;cause\n\n17;{A};{B};belt\n", [[A, B]]),
        ("# trips\nstart,end\n1589535900,1589546700.5\n", [["1589535900", "1589546700.5"]]),
        (f"when\n{A}\n{B}\n", [[A, A], [B, B]]),
    ],
)
def test_the_columns_with_times_are_found(tmp_path, text, spans):
    (path := tmp_path / "spans.csv").write_text(text)
    assert spans_in(path) == spans


@pytest.mark.parametrize(("text", "words"), [("", "no times"), (f"start,end\n{A},{B}\n{A},\n", "line 3")])
def test_a_bad_file_is_explained(tmp_path, text, words):
    (path := tmp_path / "spans.csv").write_text(text)
    with pytest.raises(GatewayError, match=words):
        spans_in(path)


def test_any_file_gives_spans_or_an_explanation(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "spans.csv"
    for _ in range(200):
        path.write_text("".join(random.choice([A, "1589535900", ",", ",", "\n", "\n", '"', "x", "é"], 12)))
        with suppress(GatewayError):
            assert {len(span) for span in spans_in(path)} == {2}


def test_the_command_explains_the_spans_in_a_file(run, tmp_path):
    flow = np.random.default_rng(0).normal(32, 0.3, 900) - 5 * (np.arange(900) // 100 == 6)
    (tmp_path / "pump.csv").write_text(
        "time,flow\n" + "".join(f"{iso(at)},{value:.2f}\n" for at, value in enumerate(flow))
    )
    (tmp_path / "faults.csv").write_text(f"start,end\n{iso(600)},{iso(700)}\n")
    result = run(
        "why", "--file", tmp_path / "pump.csv", "--during", tmp_path / "faults.csv", "--format", "json"
    )
    (mark,) = json.loads(result.stdout)["marks"]
    assert (mark["conditions"], mark["during"], mark["otherwise"]) == (
        [{"sensor": "flow", "below": 30}],
        1,
        0,
    )
