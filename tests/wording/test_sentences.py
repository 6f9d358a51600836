from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.core.text import parse_share, printable, spreadsheet_text
from gateway.wording.sentences import percent, rule_sentence, sparkline


def test_a_raw_rule_gives_its_confidence_and_what_is_usual():
    rule = {"if": ["tank=low"], "then": ["pump=on"], "confidence": 0.9, "lift": 3.6}
    assert rule_sentence(rule) == "When tank=low, then pump=on: 90% of the time, against 25% overall."


@given(st.integers(1, 10**9).flatmap(lambda total: st.tuples(st.integers(0, total), st.just(total))))
def test_a_percentage_is_near_and_says_all_or_none_only_when_true(fraction):
    count, total = fraction
    shown = float(percent(count / total).removesuffix("%"))
    assert abs(shown - 100 * count / total) <= 0.5001
    assert (shown == 0, shown == 100) == (count == 0, count == total)


def test_a_sparkline_pools_shares_and_leaves_gaps():
    assert sparkline([0, 5, 0, 20], [10, 10, 0, 20], 10) == "▁▅ █"
    assert sparkline([0, 0, 9, 1], [10, 10, 10, 10], 2) == "▁█"
    assert sparkline([], [], 5) == ""


@given(st.decimals(0, 100, places=4))
def test_a_percentage_is_read_as_its_exact_decimal(number):
    assert Decimal(repr(parse_share(f"{number}%"))) == number / 100


@given(st.text() | st.from_regex(r"-?(\d+|nan|inf|sNaN)(e-?\d+)?%?", fullmatch=True))
def test_any_text_is_a_share_or_a_value_error(text):
    try:
        share = parse_share(text)
    except ValueError:
        return
    assert 0 <= share <= 1


@given(st.text(st.characters()))
def test_printable_text_is_one_line_with_no_controls(text):
    shown = printable(text)
    assert len(f"<{shown}>".splitlines()) == 1
    assert not any(ord(char) < 32 or 127 <= ord(char) < 160 or char == "\u202e" for char in shown)


def test_ordinary_names_are_left_alone():
    assert printable("Küche/温度\u00a0°C") == "Küche/温度\u00a0°C"
    assert [spreadsheet_text(text) for text in ("a=b", "-3.5")] == ["a=b", "-3.5"]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "  =1"])
def test_formulas_are_quoted(text):
    assert spreadsheet_text(text) == f"'{text}"
