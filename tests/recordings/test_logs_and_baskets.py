import json

import pytest

from gateway.core.errors import GatewayError
from gateway.local.offline import Offline
from tests.ingest.feeding import config_of
from tests.recordings.reading import START, Read, write

UNIX = START.timestamp()


def json_lines(*messages):
    return "".join(
        json.dumps({"time": UNIX + second, "topic": topic, "payload": payload}) + "\n"
        for second, topic, payload in messages
    )


@pytest.mark.parametrize(
    "text",
    [
        json_lines((0, "zigbee2mqtt/front door", '{"contact": false}'), (15, "hall/lamp", "ON")),
        f'{UNIX:.9f} zigbee2mqtt/front door {{"contact": false}}\n2026-03-13T22:00:15+0000 hall/lamp ON\n',
        '{"tst":"2026-03-13T22:00:00Z+0000","topic":"zigbee2mqtt/front door","payload":{"contact":false}}\n'
        '{"tst":"2026-03-13T22:00:15Z+0000","topic":"hall/lamp","retain":0,"payload_hex":"4f4e"}\n',
    ],
)
def test_a_log_is_played_on_its_own_times(tmp_path, text):
    read = Read(write(tmp_path, text, "house.log"))
    assert read.times == [0, 10, 20]
    assert read.rows == [{"front door.contact=open"}] * 2 + [{"front door.contact=open", "hall.lamp=on"}]


def test_a_log_without_times_gives_a_snapshot_after_each_reading(tmp_path):
    text = "hall/pir on\nhall/lamp/set off\nhall/gone (null)\nhall/temp 19.4 °C\n"
    read = Read(write(tmp_path, text, "house.txt"))
    assert read.with_clock == [{"hall.pir=on"}, {"hall.pir=on", "hall.temp=18..20"}]


def test_a_folder_of_logs_is_merged_and_a_cut_line_is_reported(tmp_path):
    write(tmp_path, json_lines((0, "a/x", "on"), (2, "a/x", "off")) + '{"time": 17', "a.jsonl")
    write(tmp_path, json_lines((1, "b/x", "on")), "b.jsonl")
    read = Read(tmp_path, "message")
    assert read.rows == [{"device=a", "x=on"}, {"device=b", "x=on"}, {"device=a", "x=off"}]
    assert "line 3" in read.warnings


def test_bins_are_learnt_from_a_log(tmp_path):
    messages = [(10 * n, "a/x", str(100 + n % 7 + 60 * (n // 20))) for n in range(40)]
    assert Read(write(tmp_path, json_lines(*messages), "a.jsonl")).names == {"a.x=<150", "a.x=150+"}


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


def test_the_whole_file_is_the_window_unless_flags_say_otherwise(tmp_path):
    path, progress = write(tmp_path, "a b\n" * 5 + "a\n" * 2, "a.dat"), []
    whole = Offline(
        path, config_of(window={"block_size": 2, "blocks": 1}), {}, lambda *done: progress.append(done)
    )
    assert whole.call("count", itemsets=[["a"], ["a", "b"]])["counts"] == [7, 5]
    assert progress[-1] == (24, 24)
    last = Offline(path, config_of(), {"block_size": 2, "blocks": 1})
    assert last.call("status")["window"] == {"first": 5, "last": 7, "transactions": 3}


def test_a_query_on_a_file_ends_at_its_deadline(tmp_path):
    rows = (" ".join(str(item) for item in range(60) if item != row) for row in range(60))
    offline = Offline(write(tmp_path, "\n".join(rows), "a.dat"), config_of(), {})
    assert offline.call("mine", min_count=20, timeout=0.05)["complete"] is False


def test_binary_payloads_do_not_spoil_a_log(tmp_path):
    text = b"hall/pir on\nhall/camera \xff\xd8\n\xfe \x01\nhall/air \x81\xa3co2\xcd\x02\x80\n"
    assert Read(write(tmp_path, text, "house.log")).rows[-1] == {"hall.pir=on", "hall/air.co2=600..800"}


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


def test_a_first_line_without_a_time_takes_the_next_one(tmp_path):
    read = Read(write(tmp_path, f"hall/pir on\n{UNIX:.0f} hall/lamp on\n", "house.log"))
    assert (read.times, read.rows) == ([0], [{"hall.pir=on", "hall.lamp=on"}])
