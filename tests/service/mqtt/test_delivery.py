"""Every message counts once, through resets, reloads and stops."""

import signal
import socketserver
import threading
import time

import pytest

from tests.harness import HOST, ITEMS, Broker, free_port, publish, wait_until
from tests.service.relay import Relay

CONNECT, PUBREC, PUBCOMP, SUBSCRIBE, CLEAN_SESSION = 0x10, 0x50, 0x70, 0x82, 0x02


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


class Aedes(socketserver.StreamRequestHandler):
    """As version 0.51 does, it sends a retained message at its publisher's QoS 2, whatever was asked for.

    It then hangs up on a client with a lasting session. Such a client is sent a live message as it returns.
    """

    def handle(self):
        while header := self.rfile.read(2):
            kind, body = header[0], self.rfile.read(header[1])
            if kind == CONNECT:
                is_lasting = not body[7] & CLEAN_SESSION
                self.server.visits += is_lasting
                self.wfile.write(bytes([0x20, 2, is_lasting and self.server.visits > 1, 0]))
                if is_lasting and self.server.visits == 3:
                    self.wfile.write(b"\x34\x10\x00\x08hall/fan\x00\x08fast")
            elif kind == SUBSCRIBE:
                self.wfile.write(b"\x90\x03" + body[:2] + b"\x01")
                if b"#" in body:
                    self.wfile.write(b"\x35\x11\x00\x09hall/door\x00\x07open")
            elif kind == PUBREC and is_lasting and body == b"\x00\x07":
                return
            elif kind == PUBREC:
                self.wfile.write(b"\x62\x02" + body)
            elif kind == PUBCOMP:
                self.server.completed.append(body)


def test_messages_delivered_at_qos_2_are_read_and_completed(make_gateway):
    with socketserver.ThreadingTCPServer((HOST, 0), Aedes) as server:
        server.visits, server.completed = 0, []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            settings = {"mqtt": {"protocol": "3.1.1"}, "storage": {"sync_every": "1h"}}
            with make_gateway(server.server_address[1], settings).start(connected=False) as gateway:
                gateway.wait_for(lambda status: status["sensors"] == 2 and server.completed)
                values = {sensor["name"]: sensor["value"] for sensor in gateway.call("sensors")["sensors"]}
        finally:
            server.shutdown()
    assert (values, server.visits) == ({"hall.door": "open", "hall.fan": "fast"}, 3)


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
        yield "lab/a", ["end"]

    publish(port, until_reloaded(), qos)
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
