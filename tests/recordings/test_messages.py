import json

import pytest

from tests.recordings.decoding import UNIX
from tests.recordings.reading import Read, write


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


def test_binary_payloads_do_not_spoil_a_log(tmp_path):
    text = b"hall/pir on\nhall/camera \xff\xd8\n\xfe \x01\nhall/air \x81\xa3co2\xcd\x02\x80\n"
    assert Read(write(tmp_path, text, "house.log")).rows[-1] == {"hall.pir=on", "hall/air.co2=600..800"}


def test_a_first_line_without_a_time_takes_the_next_one(tmp_path):
    read = Read(write(tmp_path, f"hall/pir on\n{UNIX:.0f} hall/lamp on\n", "house.log"))
    assert (read.times, read.rows) == ([0], [{"hall.pir=on", "hall.lamp=on"}])
