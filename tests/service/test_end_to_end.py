"""From a real broker to answers on the socket."""

import csv
import random

import pytest

from tests import oracle
from tests.harness import ITEMS, MESSAGES, Broker, free_port, publish, wait_until


def test_the_window_agrees_with_brute_force_as_it_slides_and_after_a_restart(broker, start_gateway):
    gateway = start_gateway(ITEMS, window={"block_size": 10, "blocks": 3, "baseline_blocks": 1})
    generator, rows = random.Random(1), []
    for step in range(12):
        new = [generator.sample("abcdefgh"[step % 3 :], generator.randint(0, 5)) for _ in range(7)]
        broker.publish(("lab/rows", row) for row in new)
        rows += new
        gateway.wait_for(transactions=len(rows))
        window = rows[max(0, len(rows) // 10 - 3) * 10 :]
        reply = gateway.call("mine", min_count=2)
        assert reply["itemsets"] == oracle.mine(oracle.count_all(window), 2)
        assert reply["window"]["transactions"] == len(window)

    tree = gateway.call("tree")
    assert gateway.stop() == 0
    gateway.start()
    assert gateway.call("mine", min_count=2) == reply
    assert gateway.call("tree") == tree
    assert "Traceback" not in gateway.log


@pytest.mark.parametrize("qos", [0, 1])
def test_a_burst_of_20000_messages_loses_none_on_a_default_mosquitto(mosquitto, start_gateway, qos):
    gateway = start_gateway(MESSAGES)
    mosquitto.publish(((f"lab/mote{n % 50}", {"door": "open"}) for n in range(20_000)), qos)
    gateway.wait_for(transactions=20_000)
    assert gateway.call("count", itemsets=[["door=open"], ["device=lab/mote7"]])["counts"] == [20_000, 400]


@pytest.mark.parametrize("name", ["mushroom", "chess", "T10I4D100K", "retail", "appliances", "building"])
def test_public_data_gives_the_known_counts(shared, mosquitto, start_gateway, name):
    gateway = start_gateway(ITEMS, window={"block_size": 1000, "blocks": 100})
    lines = (shared / f"data/fimi/{name}.dat").read_text().splitlines()
    for start in range(0, len(lines), 20_000):  # what the broker holds, should this machine be busy
        part = lines[start : start + 20_000]
        mosquitto.publish((("lab/rows", line.split()) for line in part), qos=int(len(lines) < 20_000))
        gateway.wait_for(transactions=start + len(part))
    with (shared / "data/known-counts.csv").open() as file:
        cases = [row for row in csv.DictReader(file) if row["file"] == f"{name}.dat"]
    assert cases
    for case in cases:
        size = int(case["max_size"]) if case["max_size"] else None
        reply = gateway.call("mine", min_count=int(case["min_count"]), max_size=size, limit=0, timeout=300)
        assert (reply["total"], reply["complete"]) == (int(case["all"]), True)


def test_office_readings_give_itemsets_that_a_person_can_read(shared, mosquitto, start_gateway):
    gateway = start_gateway(
        MESSAGES, sensors=[{"match": "*.light", "edges": [300], "labels": ["dark", "lit"]}]
    )
    with (shared / "data/sensors/occupancy.csv").open() as file:
        names, *rows = csv.reader(file)
    readings = [dict(zip(map(str.lower, names[1:]), map(float, row[2:]), strict=True)) for row in rows]
    mosquitto.publish(("office", reading) for reading in readings)
    gateway.wait_for(transactions=len(rows))
    reply = gateway.call("mine", top=1, where='has("light=lit") and has("occupancy=*")')
    (itemset,) = reply["itemsets"]
    both = sum(reading["light"] >= 300 and reading["occupancy"] == 1 for reading in readings)
    assert len(itemset["items"]) == 2
    assert itemset["count"] == pytest.approx(both, rel=0.01)  # the dead band holds a few readings back


def test_snapshots_hold_each_sensor_and_go_on_after_a_restart(broker, start_gateway):
    def readings():
        """Without what the monitor says, which comes a moment after a sensor does."""
        return [row | {"role": None, "monitoring_note": None} for row in gateway.call("sensors")["sensors"]]

    gateway = start_gateway(transactions={"every": "20ms"}, sensors=[{"match": "*", "stale_after": "1h"}])
    assert gateway.call("status")["transactions"] == 0
    broker.publish([("hall", {"door": "open"}), ("attic/fan", "fast")])
    gateway.wait_for(lambda status: status["sensors"] == 2)
    sensors = readings()
    assert gateway.stop() == 0

    before = gateway.start().call("status")["transactions"]
    assert readings() == sensors
    gateway.wait_for(transactions=before + 2)
    assert {"hall.door=open", "attic.fan=fast"} <= set(gateway.call("export")["transactions"][-1])


def test_a_bad_message_is_counted_and_stops_nothing(broker, start_gateway):
    gateway = start_gateway(ITEMS)
    bad = ['{"not": "a list"}', "[" * 5000, b"x" * 3_000_000]
    broker.publish([*(("lab/bad", payload) for payload in bad), ("lab/good", ["a"])])
    status = gateway.wait_for(lambda status: status["messages"]["received"] == 4)
    assert status["messages"] == {"received": 4, "accepted": 1, "skipped": 0, "rejected": 3}
    assert {problem["topic"] for problem in status["problems"]} == {"lab/bad"}


def test_overlapping_sources_deliver_once_and_a_removed_source_not_at_all(mosquitto, start_gateway):
    sources = [{"topic": topic, "profile": "items"} for topic in ("lab/+/x", "lab/a/+", "lab/a/x", "old/#")]
    gateway = start_gateway(MESSAGES, sources=sources)
    gateway.stop()
    gateway.configure(sources=sources[:-1])
    gateway.start()
    mosquitto.publish(
        [("lab/a/x", ["both"]), ("old/a", ["old"]), ("lab/b/y", ["neither"]), ("lab/b/x", ["end"])]
    )
    status = gateway.wait_for(transactions=2)
    assert gateway.call("export")["transactions"] == [["both"], ["end"]]
    assert "old/a" not in {problem["topic"] for problem in status["problems"]}


def test_the_embedded_broker_feeds_the_daemon_and_asks_for_its_login(make_gateway):
    port = free_port()
    gateway = make_gateway(
        port, ITEMS, mqtt={"embedded": True, "username": "u", "password": "hunter2"}
    ).start()
    with pytest.raises(AssertionError, match="refused"):
        publish(port, [("lab/a", ["stranger"])], prepare=lambda client: client.username_pw_set("u", "no"))
    publish(port, [("lab/a", ["x"])] * 30, prepare=lambda client: client.username_pw_set("u", "hunter2"))
    gateway.wait_for(transactions=30)
    assert gateway.call("export")["transactions"] == [["x"]] * 30
    assert gateway.stop() == 0
    assert "hunter2" not in gateway.log
    assert "Traceback" not in gateway.log


def test_garbage_is_collected_while_a_query_runs(broker, make_gateway):
    """paho leaves a reference cycle behind for each message."""
    program = """
import gc, gateway.__main__ as entry
from gateway.queries import Query
Query.run_lazily = lambda *_: {"collecting": gc.isenabled()}
entry.main()
"""
    gateway = make_gateway(broker.port, ITEMS).start(program=("-c", program))
    assert gateway.call("items") == {"collecting": True}


@pytest.mark.parametrize(("qos", "version"), [(0, "p2"), (1, "p5")])
def test_mqtt_5_is_chosen_only_where_it_helps(mosquitto, tmp_path, make_gateway, qos, version):
    log = tmp_path / "broker.log"
    with Broker(tmp_path, f"allow_anonymous true\nlog_dest file {log}") as broker:
        make_gateway(broker.port, ITEMS, mqtt={"qos": qos, "client_id": "attic"}).start()
        wait_until(lambda: "as attic" in log.read_text())
        assert f"as attic ({version}," in log.read_text()


def test_a_small_in_flight_window_is_never_left_waiting_for_the_timer(mosquitto, make_gateway):
    """Each turn of reading runs out of time, even when it has taken the last message."""
    program = "import gateway.service.mqtt.connection as c, gateway.__main__ as m\n"
    program += "c._READING_TURN = 0; m.main()"
    gateway = make_gateway(mosquitto.port, ITEMS, mqtt={"protocol": "3.1.1"}, storage={"sync_every": "1h"})
    gateway.start(program=("-c", program))
    mosquitto.publish([("lab/a", ["x"])] * 500)
    gateway.wait_for(transactions=500, durable=491)
