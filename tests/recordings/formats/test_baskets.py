import random
import subprocess
import sys

import pytest

from gateway.core.errors import GatewayError
from tests.recordings.decoding import SHOP, baskets_in, readings_in
from tests.recordings.reading import Read, write
from tests.recordings.samples import (
    FORMATS,
    lines,
    moment,
)


def basket_lines(line, width=0, padding=""):
    padded = (
        [*sorted(basket, reverse=n == 2), *[padding] * (width - len(basket))] for n, basket in enumerate(SHOP)
    )
    return "".join(line.format(n=n, items=",".join(items)) + "\n" for n, items in enumerate(padded, 1))


COLUMNS = ("tea", "jam", "oats", "figs")

BASKETS = {
    "after a date": basket_lines("2026-03-1{n},{items}"),
    "after a label": basket_lines("T{n}: {items}"),
    "padded": ",0,1,2\n" + basket_lines("{n},{items}", 3, "NaN"),
    "below one name": "Products\n" + basket_lines('"{items}"'),
    "one-hot with times": f"receipt,time,{','.join(COLUMNS)}\n"
    + "".join(
        f"{n},{moment(n)},{','.join(str(int(i in each)) for i in COLUMNS)}\n" for n, each in enumerate(SHOP)
    ),
}


@pytest.mark.parametrize("delimiter", [" ", "\t"])
def test_zeros_and_ones_with_no_times_are_one_hot_unless_said_to_be_wide(tmp_path, delimiter):
    text = "door lamp fan\n1 0 1\n0 0 1\n1 1 1\n0 1 0\n".replace(" ", delimiter)
    path = write(tmp_path, text, "a.txt")
    assert Read(path).rows[0] == {"door", "fan"}
    assert Read(path, recordings={"layout": "wide"}).rows[0] == {"door=1", "lamp=0", "fan=1"}


def test_a_grid_of_switches_is_a_table_and_not_numbered_items(tmp_path):
    found = readings_in(write(tmp_path, "0 0 1\n0 1 1\n1 1 0\n", "a.txt"))
    assert [value for _, value in found["column2"]] == [0, 1, 1]


def test_a_date_in_words_starts_a_row_and_not_a_basket(tmp_path):
    text = "".join(lines(f'"{{time}}",{name},on', form="%B %d, %Y at %I:%M%p") for name in "ab")
    assert set(readings_in(write(tmp_path, text))) == {"a", "b"}


@pytest.mark.parametrize("shape", BASKETS)
def test_what_stands_around_a_basket_is_no_item(tmp_path, shape):
    found = baskets_in(write(tmp_path, BASKETS[shape]))
    assert [{item for item in basket if not item.startswith("clock.")} for basket in found] == SHOP


def test_spmfs_turns_are_no_items(tmp_path):
    assert baskets_in(write(tmp_path, "1 2|1\n2 3 4|2\n", "a.txt")) == [{"1", "2"}, {"2", "3", "4"}]


@pytest.mark.parametrize("kind", FORMATS)
def test_every_way_to_write_baskets_gives_the_same_ones(tmp_path, kind):
    assert baskets_in(write(tmp_path, FORMATS[kind])) == SHOP


@pytest.mark.parametrize(
    ("text", "layouts"),
    [
        ("ham,rye\ntea,jam\njam,tea\nfigs,tea\njam,figs\n", ("wide", "baskets")),
        ("who,what\n1,tea\n1,jam\n2,tea\n", ("item-rows", "wide")),
    ],
)
def test_two_plausible_readings_are_both_named_and_can_be_chosen(tmp_path, text, layouts):
    path = write(tmp_path, text)
    with pytest.raises(GatewayError, match="--layout {} or --layout {}".format(*layouts)):
        baskets_in(path)
    first, second = (baskets_in(path, layout=layout) for layout in layouts)
    assert first != second


def test_numbered_items_read_as_arrays_agree_with_splitting_the_lines(tmp_path, monkeypatch):
    monkeypatch.setattr("gateway.recordings.formats.baskets._FIMI_CHUNK", 40)
    generator = random.Random(5)
    pieces = ["0", "7", "10", "345", "9999", " ", " ", " ", "\t", "\n", "\n", "\r\n"]
    for _ in range(60):
        text = "1 " + "".join(generator.choices(pieces, k=60))
        expected = [set(line.split()) for line in text.splitlines() if line.split()]
        assert baskets_in(write(tmp_path, text, "a.dat")) == expected


def test_spmf_utilities_are_no_items_and_its_sequences_are_refused(tmp_path):
    assert baskets_in(write(tmp_path, "3 5:30:10 20\n5:4:4\n", "a.txt")) == [{"3", "5"}, {"5"}]
    with pytest.raises(GatewayError, match="sequences"):
        baskets_in(write(tmp_path, "1 2 -1 3 -1 -2\n4 -1 -2\n", "a.txt"))


def test_a_basket_file_imports_no_other_reader(tmp_path):
    program = (
        "import sys; from gateway.config import Config; from gateway.recordings import open_recording;"
        "list(open_recording(sys.argv[1], Config()).batches()); print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, write(tmp_path, "1 2\n2 3\n", "a.dat")]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert "gateway.recordings.formats.baskets" in loaded
    assert not loaded & {
        "charset_normalizer",
        "clevercsv",
        "pyarrow",
        "openpyxl",
        "sqlite3",
        "gateway.recordings.table",
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.dat", "1 2 3 \n\n2\t3\r\n3"),
        ("a.txt", "# sales\n1 2 3\n2 3\n3\n"),
        ("a.csv", "1,2,3\n2,3,\n3,,\n"),
        ("a.basket", '1; 2;"3"\n2;3\n3\n'),
    ],
)
def test_a_basket_file_has_a_transaction_on_each_line(tmp_path, name, text):
    assert Read(write(tmp_path, text, name)).rows == [{"1", "2", "3"}, {"2", "3"}, {"3"}]


def test_named_items_may_have_spaces_and_be_ignored(tmp_path):
    path = write(tmp_path, "rye bread,milk,bag\nbag\nmilk,jam\n")
    read = Read(path, sensors=[{"match": "bag", "ignore": True}])
    assert read.rows == [{"rye bread", "milk"}, set(), {"milk", "jam"}]


def test_a_basket_past_the_limit_is_refused(tmp_path):
    with pytest.raises(GatewayError, match="5,001 items"):
        Read(write(tmp_path, " ".join(map(str, range(5_001))), "a.dat"))


@pytest.mark.parametrize(
    ("name", "title", "baskets"),
    [
        ("a.dat", "Sales, week 2\n", "1 2 3\n2 3\n3\n"),
        ("a.csv", "Corner shop,,\n,,\n", "tea,jam,\njam,,\nham,tea,jam\n"),
        ("a.txt", "Corner shop\nMarch\n\n", "tea,jam\njam\nham,tea,jam\nham\n\n"),
        ("a.csv", "Item 1,Item 2,Item 3\n", "tea,jam,\njam,,\nham,tea,jam\n"),
    ],
)
def test_a_title_is_no_basket(tmp_path, name, title, baskets):
    titled, plain = Read(write(tmp_path, title + baskets, name)), Read(write(tmp_path, baskets, name))
    assert titled.rows == plain.rows
    assert "left out" in titled.warnings


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("7 8\n\n1 2\n2 3\n3\n", {"7", "8"}),
        ("tea,jam\n\njam\nham,tea\nham\n", {"tea", "jam"}),
        ("tea,jam,\nham,rye,egg\nrye,,\n", {"tea", "jam"}),
        ("door=open,lamp=on\ndoor=shut,lamp=off\n", {"door=open", "lamp=on"}),
    ],
)
def test_a_first_basket_is_neither_title_nor_header(tmp_path, text, first):
    assert Read(write(tmp_path, text, "a.txt")).rows[0] == first
