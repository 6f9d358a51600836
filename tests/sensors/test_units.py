import pytest

from gateway.core.units import conversion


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
