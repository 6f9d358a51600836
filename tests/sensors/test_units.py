import pytest

from gateway.core.units import conversion
from tests.ingest.feeding import Feed


@pytest.mark.parametrize(
    ("unit", "wanted", "result"),
    [
        ("MW", "mW", 8e9),
        ("kb/s", "kB/s", 1),
        ("ml", "L", 0.008),
        ("KWH", "Wh", 8_000),
        ("deg C", "°F", 46.4),
        ("Bq", "BQ", 8),
    ],
)
def test_eight_of_one_unit_in_another(unit, wanted, result):
    assert conversion(unit, wanted)(8) == pytest.approx(result)


@pytest.mark.parametrize(("unit", "wanted"), [("W", "Wh"), ("mw", "W")])
def test_other_quantities_and_unclear_prefixes_do_not_convert(unit, wanted):
    assert conversion(unit, wanted) is None


@pytest.mark.parametrize("wrapped", [str, lambda text: {"power": text}], ids=["bare", "in a map"])
def test_a_unit_in_the_payloads_text_is_followed(wrapped):
    feed = Feed()
    for text in ("800 W", "0.81 kW", "820 W"):
        feed.send("pump/power" if wrapped is str else "pump", wrapped(text), after=60)
    assert feed.traces()["pump.power"].numbers.tolist() == [800, 810, 820]
    assert feed.column("unit") == {"pump.power": "W"}
