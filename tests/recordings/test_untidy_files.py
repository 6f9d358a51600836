"""Slips that people and spreadsheets make. Each once changed the readings without a word."""

import pytest

from gateway.core.errors import GatewayError
from tests.recordings.decoding import readings_in
from tests.recordings.reading import stamp, table, write
from tests.recordings.samples import COLD, WARM, hourly, lines


@pytest.mark.parametrize(
    ("header", "row"),
    [("time,t,", "r{n},{time},{value},"), ("time,t,empty", "r{n},{time},{value},")],
    ids=["a delimiter after each line", "an empty last column"],
)
def test_unnamed_row_names_do_not_shift_the_columns(tmp_path, header, row):
    assert readings_in(write(tmp_path, f"{header}\n{lines(row)}")) == {"t": hourly(WARM)}


def test_a_dotted_time_of_day_may_stand_before_its_date(tmp_path):
    text = "t;Time;Date\n" + lines("{value};{time}", form="%H.%M.%S;%d/%m/%Y")
    assert readings_in(write(tmp_path, text)) == {"t": hourly(WARM)}


def test_a_cell_with_its_own_decimal_mark_is_read_by_it(tmp_path):
    cells = ("4,5", "3,5", "5.250e0", "6.0")
    assert readings_in(write(tmp_path, "time;t\n" + lines("{time};{value}", cells))) == {"t": hourly(COLD)}


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (("900", "1.5 K", "2 K", "0"), (900, 1500, 2000, 0)),
        (("0", "2700 K", "3000 K", "0"), (0, 2700, 3000, 0)),
    ],
)
def test_k_is_a_thousand_only_where_it_shortens_a_number(tmp_path, cells, numbers):
    assert readings_in(write(tmp_path, "time,t\n" + lines("{time},{value}", cells))) == {"t": hourly(numbers)}


@pytest.mark.parametrize("last", ["Total,,,2", "2026-03-13 23:00,2026-03-13 23:01,lamp,n/a"])
def test_one_odd_row_leaves_intervals_as_on_and_off(tmp_path, last):
    rows = "".join(f"2026-03-13 22:{at}0,2026-03-13 22:{at}1,door,1\n" for at in range(2))
    door = readings_in(write(tmp_path, f"start,end,sensor,value\n{rows}{last}\n"))["door"]
    assert door == [(-1, "off"), (0, "on"), (60, "off"), (600, "on"), (660, "off")]


@pytest.mark.parametrize("duration", ["01:30", "2 weeks"])
def test_an_unclear_duration_is_refused(tmp_path, duration):
    path = write(tmp_path, "start,duration,sensor\n" + lines(f"{{time}},{duration},door"))
    with pytest.raises(GatewayError, match=f"'{duration}' under 'duration' is no clear duration"):
        readings_in(path)


@pytest.mark.parametrize("header", ["time,street,sensor,value", "time,street,probe,t"])
def test_series_that_only_an_address_tells_apart_are_not_joined(tmp_path, header):
    rows = [(stamp(60 * n), ("High Street", "Mill Lane")[n % 2], "t", n % 2 * 20 + n / 10) for n in range(20)]
    path = write(tmp_path, table(header, rows))
    with pytest.raises(GatewayError, match=r"'street' seems to name the sensors.*--sensor-column"):
        readings_in(path)
    assert len(readings_in(path, sensor_column=("street",))) >= 2
