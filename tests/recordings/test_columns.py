import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.core.sheets import all_numbers
from tests.recordings.decoding import readings_in, series_in
from tests.recordings.reading import write
from tests.recordings.samples import (
    ROW,
    both,
    hourly,
    lines,
)


@pytest.mark.parametrize(
    ("cells", "numbers", "unit"),
    [
        (["40 W", "2.04 kW", "900 mW", "1 kW"], [40_000, 2_040_000, 900, 1_000_000], "mW"),
        (["40 W", "2.04 kW", "41 W", "1 kW"], [40, 2_040, 41, 1_000], "W"),
        (["1.5 kW", "2 kW", "1 kW", "3 kW"], [1.5, 2, 1, 3], "kW"),
        (["20 °C", "68 °F", "21°C", "22 °C"], [20, 20, 21, 22], "°C"),
        (["900", "1.5 K", "2.1 Mil", "3"], [900, 1_500, 2_100_000, 3], None),
        (["3 V", "2 A", "4 V", "5 V"], [3, None, 4, 5], "V"),
    ],
)
def test_a_series_has_one_unit(tmp_path, cells, numbers, unit):
    found = series_in(write(tmp_path, "time,x\n" + lines("{time},{value}", cells)))["x"]
    assert (found.readings, found.info.unit) == (hourly(numbers), unit)


def test_units_come_from_headers_unit_rows_and_unit_columns(tmp_path):
    wide = series_in(write(tmp_path, "time,a (kW),b (left),c\n,,,m/s\n" + lines("{time},1,2,{value}")))
    assert [each.info.unit for each in wide.values()] == ["kW", None, "m/s"]
    text = "time,sensor,value,unit\n" + lines("{time},p,{value}", ["5,W", "2,kW", "7,W", "8,W"])
    assert readings_in(write(tmp_path, text)) == {"p": hourly([5, 2_000, 7, 8])}


def test_a_unit_may_be_spelt_out_or_serve_a_whole_row(tmp_path):
    spelt = series_in(write(tmp_path, "time,Temperature_Fahrenheit\n" + lines(ROW)))
    shared = series_in(write(tmp_path, "time,sensor,unit,min,max\n" + both("{time},@,kW,1,{value}")))
    assert [each.info.unit for each in (*spelt.values(), *shared.values())] == ["°F", *["kW"] * 4]


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("Imported kWh (B)", "kWh"),
        ("Voltage (A)", None),
        ("Power (C) [kW]", "kW"),
        ("Current (A)", "A"),
        ("Loft temp (F)", "F"),
        ("Valve MV in bay", None),
    ],
)
def test_a_phases_letter_is_no_unit(tmp_path, name, unit):
    assert series_in(write(tmp_path, f"time,{name}\n" + lines(ROW)))[name].info.unit == unit


@pytest.mark.parametrize("decimal", ".,")
@given(cells=st.lists(st.text('0123456789.,-e +truefals[]"', max_size=5), min_size=1, max_size=4))
def test_numbers_read_as_one_array_agree_with_float(cells, decimal):
    numbers = all_numbers(cells, decimal)
    if numbers is not None:
        assert not any({".": ",", ",": "."}[decimal] in cell for cell in cells)
        expected = [float(cell.replace(",", ".")) for cell in cells]
        assert numbers.tolist() == expected
