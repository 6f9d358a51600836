import csv
import io
import json
import random
from itertools import combinations

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gateway.cli import output
from gateway.cli.errors import with_flags
from gateway.client import AsyncClient
from tests.cli.shop import BASKETS, COMMA, ESCAPE, FORMULA


def rows_of(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.mark.parametrize(
    ("line", "params"),
    [
        ("items --last 1", {"last": 1}),
        (
            "mine --min-support 50% --kind closed --explain",
            {"min_support": 0.5, "kind": "closed", "explain": True},
        ),
        ("mine --min-count 1 --limit 0", {"min_count": 1, "limit": 0}),
        ("mine --top 4 --where 'size > 1' --sealed", {"top": 4, "where": "size > 1", "sealed": True}),
        ("count a,b c --by-block", {"itemsets": [["a", "b"], ["c"]], "by_block": True}),
        ("rules --raw --min-count 3 --then a", {"raw": True, "min_count": 3, "then": "a"}),
        ("changes --last 1", {"last": 1}),
        ("tree --prefix a,b --depth 3", {"prefix": ["a", "b"], "depth": 3}),
        ("export", {}),
        ("sensors", {}),
    ],
)
def test_json_is_the_reply_of_the_method(ask, shop, monkeypatch, line, params):
    monkeypatch.setattr(output, "LOT", 2)
    assert json.loads(ask(f"{line} --format json").stdout) == shop.call(line.split()[0], **params)


@pytest.mark.parametrize("form", ["table", "csv"])
@pytest.mark.parametrize(
    "line",
    [
        "items",
        "mine --min-count 1",
        "rules --raw --min-count 1",
        "tree",
        "export",
        f"count '{FORMULA},{ESCAPE}a'",
    ],
)
def test_names_stay_text(ask, line, form):
    result = ask(f"{line} --format {form}")
    assert FORMULA in result.stdout
    assert r"x\x1b[2J\n" in result.stdout
    if form == "csv":
        assert not [cell for row in rows_of(result) for cell in row.values() if cell.startswith("=")]


def test_csv_has_every_itemset_with_its_count(ask, monkeypatch):
    monkeypatch.setattr(output, "LOT", 3)
    expected = {
        " & ".join(itemset): sum(set(itemset) <= set(basket) for basket in BASKETS)
        for size in range(1, 6)
        for itemset in combinations("abcde", size)
    }
    rows = rows_of(ask("mine --min-count 2 --limit all --format csv"))
    assert {row["items"]: int(row["count"]) for row in rows} == {k: n for k, n in expected.items() if n >= 2}
    assert all(float(row["support"]) == int(row["count"]) / 6 for row in rows)


def test_mine_with_no_flags_shows_combinations_of_what_varies(ask):
    assert ask("mine").stdout.splitlines()[:3] == [
        "Count  Support  Items",
        "    4      67%  c, d",
        "    3      50%  b, c",
    ]
    assert "leaves out 1 item that is true over 90% of the time. --min-support" in ask("mine").stdout


@pytest.mark.parametrize("flags", ["--min-support 50%", "--where 'size > 1'", "--top 5"])
def test_mine_keeps_what_is_nearly_always_true_when_asked_for_anything(ask, flags):
    assert "83%  a, c" in ask(f"mine {flags}").stdout


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_a_long_list_prints_as_a_short_one_does(run, tmp_path, monkeypatch, form):
    names = ["-5", "=1+2", "a,b", 'say "hi"', "\u00e9\u4e16", "x\x1b[2J", "long" * 40, *"ab"]
    chance, path = random.Random(0), tmp_path / "baskets.tsv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(
            chance.sample(names, chance.randint(1, 9)) for _ in range(40)
        )
    line = f"mine --min-count 1 --limit all --format {form} --file {path}"
    short = run(line).stdout
    assert "=1+2" in short
    assert short.count("longlong" * 20) == 2**8
    monkeypatch.setattr("gateway.cli.mine.MOST_ROW_BY_ROW", 0)
    monkeypatch.setattr("gateway.cli.output.itemsets._LINES_AT_ONCE", 7)
    assert run(line).stdout == short
    monkeypatch.setattr("gateway.queries.mine._MOST_REMEMBERED", 0)
    monkeypatch.setattr("gateway.mining.search.pages.PAGE", 50)
    assert run(line).stdout == short


def test_a_cut_list_says_how_long_it_is(ask):
    assert "These are the first 2." in ask("mine --min-count 2 --limit 2").stdout


def test_an_empty_answer_says_why(ask):
    line = "mine --min-count 7"
    assert ask(line).stdout.startswith("No itemset")
    as_csv = ask(f"{line} --format csv")
    assert as_csv.stdout == "items,count,support\n"
    assert as_csv.stderr.startswith("No itemset")


def test_a_rule_reads_as_a_sentence(ask):
    sentence = "When b, then a: 100% of the time, against 100% overall."
    assert sentence in ask("rules --raw --min-count 4").stdout


def test_the_tree_shows_counts_by_block(ask):
    assert ask("tree --prefix a,b --depth 2").stdout.splitlines()[1].split() == ["4", "2:1:1", "b"]


def test_count_shows_a_trend_and_takes_a_comma_in_a_name(ask):
    lines = ask("count a,b --by-block").stdout.splitlines()
    assert lines[1].split() == ["4", "67%", "█▅▅", "a,", "b"]
    rows = rows_of(ask(r"count 'a, y\,z' --by-block --format csv"))
    assert [(row["items"], row["first"], row["count"]) for row in rows] == [
        (f"a & {COMMA}", first, count) for first, count in (("1", "0"), ("3", "0"), ("5", "1"))
    ]


def test_status_names_what_was_rejected(ask):
    shown = ask("status").stdout
    assert "6 transactions (1 to 6)" in shown
    assert shown.splitlines()[-1].split()[:3] == ["1", "rejected", "lab/broken"]
    assert {"name": "messages.rejected", "value": "1"} in rows_of(ask("status --format csv"))


def test_metrics(ask, run, tmp_path):
    def samples(result):
        families = text_string_to_metric_families(result.stdout)
        return {sample.name: sample.value for family in families for sample in family.samples}

    found = samples(ask("status --format prometheus"))
    assert (
        found["gateway_up"]
        == found["gateway_mqtt_connected"]
        == found["gateway_messages_rejected_total"]
        == 1
    )
    assert found["gateway_transactions_total"] == 6
    assert samples(run("status --format prometheus --socket", tmp_path / "no", status=1)) == {"gateway_up": 0}


def test_the_configuration_names_the_socket(run, shop):
    assert json.loads(run("status --format json --config", shop.config).stdout)["transactions"] == 6


def test_watch_starts_with_what_is_frequent_now(ask):
    line = "watch --min-support 80% --max-size 1 --events 1"
    assert [row.split() for row in ask(line).stdout.splitlines()[1:]] == [
        ["+", "100%", "a"],
        ["+", "83%", "c"],
        ["+", "83%", "d"],
    ]
    assert [row["items"] for row in rows_of(ask(f"{line} --format csv"))] == ["a", "c", "d"]


def test_a_bad_constraint_is_bad_usage(ask):
    assert "size <" in ask("mine --where 'size <'", status=2).stderr


async def test_both_clients_export_page_by_page(shop):
    expected = [(number, sorted(basket)) for number, basket in enumerate(BASKETS, 1)]
    assert [(row["number"], row["items"]) for row in shop.client.export(limit=4)] == expected
    async with AsyncClient(shop.socket) as client:
        assert [(row["number"], row["items"]) async for row in client.export(limit=4)] == expected
        packed = await client.mine(min_count=2, packed=True)
    assert list(packed["itemsets"]) == shop.client.mine(min_count=2)["itemsets"]


@pytest.mark.parametrize(
    ("note", "shown"),
    [
        ("Try `max_size=3` or a higher `min_support`.", "Try --max-size 3 or a higher --min-support."),
        ("Try `min_support=0.0007`, `min_confidence=0.5`", "Try --min-support 0.07%, --min-confidence 50%"),
        ("Add `raw=true` and `last=1d`.", "Add --raw and --last 1d."),
        ("`gateway items` lists `porch` too.", "`gateway items` lists `porch` too."),
    ],
)
def test_a_parameter_in_a_note_is_shown_as_its_flag(note, shown):
    assert with_flags(note) == shown
