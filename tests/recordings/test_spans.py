"""Tables of spans, as people save them."""

from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pytest

from gateway.config import Config
from gateway.core.errors import GatewayError
from gateway.recordings.files import Files
from gateway.recordings.spans import read_spans

START = int(datetime(2026, 3, 17, 14, 5, tzinfo=UTC).timestamp())
END = START + 25 * 60


@pytest.fixture
def read(tmp_path):
    def spans_in(text, **recordings):
        (path := tmp_path / "spans.csv").write_text(text)
        return read_spans(Files(path), Config(transactions={"timezone": "UTC"}, recordings=recordings))

    return spans_in


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-17 14:05,2026-03-17T15:30:00+01:00\n",
        "Failures of pump 2\n\nticket;from;to;cause\n17;17.03.2026 14:05;17.03.2026 14:30;belt\n",
        "logged\tstart\tend\n3/18/2026 9:00 AM\t3/17/2026 2:05 PM\t3/17/2026 2:30 PM\n",
        "date,start,end\n17 Mar 2026,14:05,14:30\n",
        "start,duration (min)\n2026-03-17 14:05,25\n",
        f"start,end,sensor,what,required\n{START},{END},inverter04.power,0 kW in sunshine,yes\n",
        f"{START},{END}\n",
        f"first,last\n{START},{END}\n",
        f"pump,first,last\nA,{START}000,{END}000\n",
    ],
)
def test_the_starts_and_ends_are_found(read, text):
    assert read(text) == [[START, END]]


def test_one_column_of_times_gives_moments(read):
    assert read("when\n2026-03-17 14:05\n2026-03-17 14:30\n") == [[START, START], [END, END]]


def test_a_date_that_could_be_read_two_ways_needs_its_order(read):
    text = "start,end\n03/04/2026 10:00,03/04/2026 11:00\n"
    with pytest.raises(GatewayError, match="--date-order"):
        read(text)
    assert read(text, date_order="dmy")[0][0] == datetime(2026, 4, 3, 10, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no column of times"),
        ("pump,cause\nA,belt\n", "no column of times"),
        ("start,end\n" + f"{START},{END}\n" * 9 + f"{START},\n", "span 10 has no end"),
        (f"start,end\n{START},soon\n", "cannot be read"),
        (f"start,end\n{END},{START}\n", "span 1 ends before"),
    ],
)
def test_a_bad_file_is_explained(read, text, words):
    with pytest.raises(GatewayError, match=words):
        read(text)


def test_any_file_gives_spans_or_an_explanation(read):
    random = np.random.default_rng(0)
    pieces = ["2026-03-17 14:05", str(START), "end", ",", ",", "\n", "\n", '"', "x", "é"]
    for _ in range(300):
        with suppress(GatewayError):
            assert all(start <= end for start, end in read("".join(random.choice(pieces, 12))))
