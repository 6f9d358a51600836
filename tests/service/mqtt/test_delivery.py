"""Every message counts once, through resets, reloads and stops."""

import signal
import socket
import threading
import time

import pytest

from tests.harness import HOST, ITEMS, PATIENCE, Broker, free_port, publish, wait_until
from tests.service.relay import Relay


def numbered(count):
    return [("lab/a", [f"n{number}"]) for number in range(count)]


def test_resets_of_the_link_during_a_backlog_lose_nothing(needs_mosquitto, tmp_path, make_gateway):
    count = 6000
    with (
        Broker(tmp_path, "allow_anonymous true\nmax_queued_messages 0") as broker,
        Relay(broker.port) as relay,
    ):
        gateway = make_gateway(relay.port, ITEMS, window={"block_size": count}).start()
        gateway.stop()
        broker.publish(numbered(count))
        gateway.launch()
        for received in (1, count // 2, count):
            connections = gateway.wait_for(transactions=received)["mqtt"]["connections"]
            relay.cut(reset=True)
        gateway.wait_for(lambda status: status["mqtt"]["connections"] > connections)
        assert gateway.call("status")["transactions"] == count
        assert len(gateway.call("items")["items"]) == count
    assert "Traceback" not in gateway.log


def test_a_message_delivered_at_qos_2_is_read_and_completed_once_it_is_stored(make_gateway):
    """Aedes delivers at the publisher's QoS, whatever the subscription asked for."""
    replies = []

    def serve(server):
        with server.accept()[0] as client, client.makefile("rb") as stream:
            while header := stream.read(2):
                kind, body = header[0], stream.read(header[1])
                replies.append(kind)
                if kind == 0x10:  # CONNECT
                    client.sendall(b"\x20\x02\x00\x00")
                elif kind == 0x82:  # SUBSCRIBE
                    client.sendall(b"\x90\x03" + body[:2] + b"\x01")
                    if b"lab" in body:
                        client.sendall(b'\x34\x0e\x00\x05lab/a\x00\x07["x"]')
                elif kind == 0x50:  # PUBREC
                    client.sendall(b"\x62\x02" + body)

    with socket.create_server((HOST, 0)) as server:
        broker = threading.Thread(target=serve, args=[server])
        broker.start()
        settings = {"mqtt": {"protocol": "3.1.1"}, "storage": {"sync_every": "1h"}}
        gateway = make_gateway(server.getsockname()[1], ITEMS, settings).start()
        wait_until(lambda: 0x70 in replies)  # PUBCOMP
        status = gateway.call("status")
        gateway.stop()
        broker.join(PATIENCE)
    assert (status["durable"], status["mqtt"]["connections"]) == (1, 1)


@pytest.mark.parametrize(("qos", "embedded"), [(0, False), (1, False), (0, True)])
def test_a_reload_keeps_the_connection_and_loses_nothing(mosquitto, make_gateway, qos, embedded):
    port = free_port() if embedded else mosquitto.port
    gateway = make_gateway(port, ITEMS, mqtt={"embedded": embedded}).start()
    sent = []

    def until_reloaded():
        gateway.configure(window={"blocks": 100})
        gateway.process.send_signal(signal.SIGHUP)
        while gateway.log.count("Subscribed") < 2:
            sent.append([f"n{len(sent)}"])
            yield "lab/a", sent[-1]
            time.sleep(0.002)

    publish(port, until_reloaded(), qos)
    publish(port, [("lab/a", ["end"])], qos)
    wait_until(lambda: gateway.wait_for() and gateway.call("count", itemsets=[["end"]])["counts"] == [1])
    assert [row["items"] for row in gateway.client.export()] == [*sent, ["end"]]
    assert gateway.stop() == 0


def test_a_reload_moves_to_another_broker(mosquitto, tmp_path, start_gateway):
    gateway = start_gateway(ITEMS)
    with Broker(tmp_path) as other:
        gateway.configure(mqtt={"port": other.port})
        gateway.process.send_signal(signal.SIGHUP)
        wait_until(lambda: gateway.log.count("Subscribed") == 2)
        mosquitto.publish([("lab/a", ["old"])])
        other.publish([("lab/a", ["new"])])
        gateway.wait_for(transactions=1)
        assert gateway.call("export")["transactions"] == [["new"]]


def test_a_retained_value_that_went_back_during_a_stop_is_believed_and_a_left_over_one_is_not(
    mosquitto, start_gateway
):
    def values():
        return {sensor["name"]: sensor["value"] for sensor in gateway.call("sensors")["sensors"]}

    mosquitto.publish([("hall/door", "closed"), ("hall/mode", "eco")], qos=0, retain=True)
    gateway = start_gateway()
    mosquitto.publish([("hall/door", "open")], qos=0, retain=True)
    mosquitto.publish([("hall/mode", "boost")], qos=0)
    wait_until(lambda: values() == {"hall.door": "open", "hall.mode": "boost"})
    gateway.stop()
    mosquitto.publish([("hall/door", "closed")], qos=0, retain=True)
    gateway.start().wait_for(lambda status: status["messages"]["received"] >= 2)
    assert values() == {"hall.door": "closed", "hall.mode": "boost"}
