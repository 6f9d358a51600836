"""The link against brokers that drop, refuse, or speak WebSockets, and against a disk that hangs."""

import json
import socket
import subprocess
import sys
import threading

import pytest

from gateway.service.mqtt.inbox import DropCount
from tests.harness import HOST, ITEMS, ROOT, Broker, clean_environment, free_port, wait_until

# Commits hang while the file named "hang" exists in the state's parent.
HANGING_DISK = """
import pathlib, sys, time, gateway.__main__ as entry, gateway.service.tasks as committing
from gateway.store import Store
committing.DISK_PATIENCE = 0.1
def commit(*arguments, commit=Store.commit, **options):
    while pathlib.Path(sys.argv[-1]).with_name("hang").exists():
        time.sleep(0.01)
    return commit(*arguments, **options)
Store.commit = commit
entry.main()
"""


def run_command(*arguments, stdout=subprocess.PIPE):
    output = {"stdout": stdout, "stderr": subprocess.PIPE, "text": True}
    return subprocess.run(
        [sys.executable, "-m", "gateway", *arguments], cwd=ROOT, env=clean_environment(), **output
    )


def test_messages_that_a_full_queue_dropped_are_counted(needs_mosquitto, tmp_path, make_gateway):
    with Broker(tmp_path, "allow_anonymous true\nmax_queued_messages 100\nsys_interval 1") as broker:
        gateway = make_gateway(broker.port, ITEMS).start()
        gateway.stop()
        broker.publish([("lab/a", ["x"])] * 500)
        # The broker's first total may be out of date, so the count can rise in steps.
        status = gateway.start().wait_for(lambda now: now["mqtt"]["dropped"] + now["transactions"] >= 500)
    # That total is a message too, once a second, and may be among those dropped.
    assert status["mqtt"]["dropped"] == pytest.approx(400, abs=10)
    assert status["messages"]["received"] == status["transactions"]
    assert "max_queued_messages" in gateway.log


@pytest.mark.parametrize(
    ("packet_ids", "total", "dropped"),
    [([1, 2, 3], b"70", 0), ([1, 51, 101], b"0", 0), ([1, 9], b"70", 7), ([1, 9], b"many", 0)],
)
def test_drops_need_both_a_gap_in_the_ids_and_a_rise_in_the_total(packet_ids, total, dropped):
    count = DropCount()
    count.new_session()
    for packet_id in packet_ids:
        count.saw(packet_id)
    assert count.confirmed_by(total, retained=False) == dropped


def test_ids_that_wrap_are_no_gap():
    count = DropCount()
    for packet_id in (65_534, 65_535, 1):
        count.saw(packet_id)
    assert count.confirmed_by(b"70", retained=False) == 0


def test_a_hung_disk_neither_stops_reconnecting_nor_is_blamed_on_the_broker(mosquitto, make_gateway):
    gateway = make_gateway(mosquitto.port, ITEMS).start(program=("-c", HANGING_DISK))
    (gateway.directory / "hang").touch()
    mosquitto.stop()
    mosquitto.start()
    status = gateway.wait_for(lambda status: status["mqtt"]["connections"] == 2)
    assert status["mqtt"]["error"] is None
    assert gateway.log.count("forgotten the gateway's session") == 1
    mosquitto.publish([("lab/a", ["x"])] * 10)
    assert gateway.wait_for(transactions=10)["durable"] == 0
    (gateway.directory / "hang").unlink()
    gateway.wait_for(durable=10)


def test_websockets_carry_small_and_large_messages(needs_mosquitto, tmp_path, make_gateway):
    port = free_port()
    settings = f"allow_anonymous true\nlistener {port} {HOST}\nprotocol websockets\nsocket_domain ipv4"
    with Broker(tmp_path, settings) as broker:
        gateway = make_gateway(
            port, ITEMS, mqtt={"transport": "websockets"}, storage={"sync_every": "100ms"}
        ).start()
        broker.publish([("lab/a", ["x"])] * 8 + [("lab/a", json.dumps(["y"]) + " " * 20_000)] * 2)
        assert gateway.wait_for(durable=10)["mqtt"]["connections"] == 1
        assert gateway.call("count", itemsets=[["x"], ["y"]])["counts"] == [8, 2]


@pytest.mark.parametrize("command", ["record", "init"])
def test_a_refused_subscription_ends_a_command_with_its_cause(tmp_path, command):
    def refuse(server):
        with server.accept()[0] as client:
            client.recv(1024)
            client.sendall(b"\x20\x02\x00\x00")  # CONNACK
            packet_id = client.recv(1024)[2:4]
            client.sendall(b"\x90\x03" + packet_id + b"\x80")  # SUBACK: failure
            client.recv(1024)

    with socket.create_server((HOST, 0)) as server:
        broker = threading.Thread(target=refuse, args=[server])
        broker.start()
        flags = ["--port", str(server.getsockname()[1]), "--duration", "1s", "--output", tmp_path / "out"]
        result = run_command(command, *flags)
        wait_until(lambda: not broker.is_alive())
    assert (result.returncode, "refused the subscription to #" in result.stderr) == (1, True)
    assert not (tmp_path / "out").exists()


def test_a_replay_that_the_access_rules_refuse_fails(needs_mosquitto, tmp_path):
    (tmp_path / "rules").write_text("topic read #\n")
    (tmp_path / "log.jsonl").write_text('{"time": 1, "topic": "hall", "payload": "open"}\n')
    with Broker(tmp_path, f"allow_anonymous true\nacl_file {tmp_path / 'rules'}") as broker:
        result = run_command("replay", tmp_path / "log.jsonl", "--port", str(broker.port))
    assert (result.returncode, "refused to publish" in result.stderr) == (1, True)


def test_a_recording_sent_to_a_file_by_the_shell_is_for_its_owner_only(broker, tmp_path):
    broker.publish([("hall", {"door": "open"})], retain=True)
    with (tmp_path / "log.jsonl").open("w") as file:
        (tmp_path / "log.jsonl").chmod(0o644)
        run_command("record", "--count", "1", "--port", str(broker.port), stdout=file)
    assert "door" in (tmp_path / "log.jsonl").read_text()
    assert (tmp_path / "log.jsonl").stat().st_mode & 0o777 == 0o600
