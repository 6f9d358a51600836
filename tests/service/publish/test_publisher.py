"""A real daemon and a real broker, heard by a subscriber."""

import json
import re
from contextlib import contextmanager
from random import Random

import paho.mqtt.client as paho
import pytest

from gateway.client import Client
from tests.harness import HOST, MESSAGES, PATIENCE, Broker, wait_until
from tests.watches.streams import apply, drifting_block, frequent_in

# The gateway hears every topic, its own included.
SETTINGS = {
    **MESSAGES,
    "sources": [{"topic": "#", "profile": "items"}],
    "window": {"block_size": 10, "blocks": 1},
    "watches": [{"name": "busy", "min_support": 0.5, "max_size": 1, "hysteresis": 0.4}],
}
EVENTS, STATE = "gateway/watch/busy/event", "gateway/watch/busy/state"


class Heard(list):
    def on(self, topic):
        return [payload for heard, payload in self if heard == topic]

    def events(self):
        events = map(json.loads, self.on(EVENTS))
        return [(event["event_type"], [found["items"][0] for found in event["itemsets"]]) for event in events]

    def wait_for(self, event):
        wait_until(lambda: event in self.events())


@contextmanager
def listening(broker):
    heard, subscribed = Heard(), []
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, message: heard.append(
        (message.topic, message.payload.decode(errors="replace"))
    )
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.connect(HOST, broker.port)
    client.subscribe("#", qos=1)
    client.loop_start()
    try:
        wait_until(lambda: subscribed)
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


def send_block(broker, **counts):
    broker.publish(("lab/a", [name for name, count in counts.items() if row < count]) for row in range(10))


def test_a_broker_is_never_told_that_it_is_out_of_reach(broker, start_gateway):
    with listening(broker) as heard:
        start_gateway(publish={"enabled": True})
        wait_until(lambda: "No sensor has been heard" in str(heard.on("gateway/alerts/state")))
    assert "out of reach" not in str(heard)


def test_events_reach_a_client_over_the_socket(broker, start_gateway):
    gateway = start_gateway(SETTINGS, window={"blocks": 3})
    random = Random(3)
    rows = [row for block in range(30) for row in drifting_block(random, block, 10)]
    with Client(gateway.socket, patience=PATIENCE) as client:
        events = client.watch(min_support=0.3, now=True)
        held = apply(set(), next(events))
        broker.publish(("lab/a", row) for row in rows)
        for last in range(10, len(rows) + 1, 10):
            held = apply(held, next(events))
            assert held == frequent_in(rows[max(0, last - 30) : last], 0.3).keys()
    gateway.wait_for(lambda status: [watch["name"] for watch in status["watches"]] == ["busy"])


def test_nothing_is_published_unless_enabled(broker, start_gateway):
    with listening(broker) as heard:
        gateway = start_gateway(SETTINGS)
        send_block(broker, a=9)
        wait_until(lambda: '"entered"' in gateway.log)
        gateway.stop()
        broker.publish([("lab/end", "[]")])
        wait_until(lambda: heard.on("lab/end"))
    assert {topic for topic, _ in heard} == {"lab/a", "lab/end"}


def test_an_itemset_at_the_threshold_is_announced_once(broker, start_gateway):
    with listening(broker) as heard:
        gateway = start_gateway(SETTINGS, publish={"enabled": True})
        for count in (5, 4, 5, 3, 5, 4, 2, 4):
            send_block(broker, a=count)
        send_block(broker, end=10)
        heard.wait_for(("entered", ["end"]))
        assert heard.events() == [("entered", ["a"]), ("left", ["a"]), ("entered", ["end"])]
        assert [json.loads(event)["window"]["last"] for event in heard.on(EVENTS)] == [10, 70, 90]
        assert json.loads(heard.on(STATE)[-1]) == {
            "origin": "dss-gateway",
            "total": 1,
            "itemsets": [{"items": ["end"]}],
            "error": None,
        }
        assert gateway.call("status")["transactions"] == 90


def test_a_restart_announces_only_what_is_new(broker, start_gateway):
    with listening(broker) as heard:
        gateway = start_gateway(SETTINGS, publish={"enabled": True})
        send_block(broker, a=9, b=8, c=7)
        send_block(broker, a=9, b=4, c=7)
        gateway.wait_for(transactions=20)
        wait_until(lambda: '"entered"' in gateway.log)
        assert gateway.stop() == 0
        gateway.start()
        send_block(broker, a=9, b=4, d=6)
        heard.wait_for(("left", ["c"]))
        assert heard.events() == [("entered", ["a", "b", "c"]), ("entered", ["d"]), ("left", ["c"])]
        gateway.kill()
        wait_until(lambda: heard.on("gateway/availability") == ["online", "offline"] * 2)


def test_a_broker_that_forgot_everything_is_told_the_state_again(mosquitto, start_gateway):
    gateway = start_gateway(SETTINGS, publish={"enabled": True})
    send_block(mosquitto, a=9)
    wait_until(lambda: '"entered"' in gateway.log)
    mosquitto.stop()
    mosquitto.start()
    with listening(mosquitto) as heard:
        wait_until(lambda: heard.on(STATE) and heard.on("gateway/availability"))
        assert json.loads(heard.on(STATE)[0])["itemsets"] == [{"items": ["a"]}]
        assert heard.events() == []


def test_home_assistant_learns_of_a_watch_and_of_its_removal(broker, start_gateway):
    publish = {"enabled": True, "home_assistant": True, "alerts": False, "prefix": "my house/gw"}
    with listening(broker) as heard:
        gateway = start_gateway(SETTINGS, publish=publish)
        send_block(broker, a=9)
        wait_until(lambda: heard.on("my house/gw/watch/busy/event"))
        entities = {topic: json.loads(text) for topic, text in heard if topic.startswith("homeassistant/")}
        assert len(entities) == 4
        assert all(re.fullmatch(r"homeassistant/\w+/[\w-]+/[\w-]+/config", topic) for topic in entities)
        busy = {topic: entity for topic, entity in entities.items() if "busy" in topic}
        for entity in busy.values():
            assert heard.on(entity["availability_topic"]) == ["online"]
            event = json.loads(heard.on(entity["state_topic"])[-1])
            assert event.get("event_type") in entity.get("event_types", [None])
        gateway.stop()
        gateway.configure(watches=[])
        gateway.start()
        cleared = {*busy, "my house/gw/watch/busy/state"}
        wait_until(lambda: {topic for topic, payload in heard if not payload} >= cleared)


def test_a_silent_sensor_and_its_recovery_are_announced(broker, start_gateway):
    def events():
        return [
            (event["event_type"], event["sensors"])
            for event in map(json.loads, heard.on("gateway/health/event"))
        ]

    def kept_reporting():
        broker.publish([("lab/hall", {"co2": 640})])
        return len(events()) > 1

    with listening(broker) as heard:
        start_gateway(
            sensors=[{"match": "*", "stale_after": "1s"}], publish={"enabled": True, "recover_after": "100ms"}
        )
        broker.publish([("lab/hall", {"co2": 640})])
        wait_until(events)
        wait_until(kept_reporting)
        silent = [{"name": "lab/hall.co2", "health": "silent"}]
        assert events()[:2] == [("troubled", silent), ("recovered", silent)]


@pytest.mark.parametrize(
    ("limits", "protocol"),
    [
        ("retain_available false", "auto"),
        ("max_qos 0", "auto"),
        ("retain_available false\nmax_qos 0", "3.1.1"),
    ],
)
def test_a_broker_with_no_retain_or_no_qos_1_is_read_and_published_to(
    needs_mosquitto, tmp_path, make_gateway, limits, protocol
):
    with Broker(tmp_path, f"allow_anonymous true\n{limits}") as broker, listening(broker) as heard:
        settings = {"mqtt": {"protocol": protocol}, "publish": {"enabled": True}}
        gateway = make_gateway(broker.port, SETTINGS, settings).start()
        broker.publish([("lab/a", ["a"])] * 10, qos=0)
        heard.wait_for(("entered", ["a"]))
        status = gateway.call("status")
        said = " ".join(status["warnings"])
        assert status["mqtt"]["connections"] == 1
        assert ("not retain" in said, "QoS 0" in said) == ("retain" in limits, "qos" in limits)
        gateway.kill()
        wait_until(lambda: heard.on("gateway/availability") == ["online", "offline"])


def test_a_publish_that_the_access_rules_refuse_is_said(needs_mosquitto, tmp_path, make_gateway):
    (tmp_path / "rules").write_text("topic read #\ntopic write lab/#\n")
    with Broker(tmp_path, f"allow_anonymous true\nacl_file {tmp_path / 'rules'}") as broker:
        gateway = make_gateway(broker.port, SETTINGS, publish={"enabled": True}).start()
        gateway.wait_for(lambda status: "refused to publish gateway/" in " ".join(status["warnings"]))
        send_block(broker, a=9)
        gateway.wait_for(transactions=10)
    assert "Not authorized" in gateway.log


def test_a_second_gateway_takes_nothing_that_the_first_publishes_for_a_sensor(broker, start_gateway):
    with listening(broker) as heard:
        start_gateway(SETTINGS, publish={"enabled": True, "home_assistant": True, "prefix": "attic"})
        second = start_gateway()
        send_block(broker, a=9)
        wait_until(lambda: heard.on("attic/watch/busy/event"))
        broker.publish([("hall", {"door": "open"})])
        wait_until(lambda: "hall.door" in str(second.call("sensors")))
    assert "attic" not in str(second.call("sensors"))


def test_a_sparkplug_node_is_asked_for_a_rebirth_with_publishing_off(broker, start_gateway):
    with listening(broker) as heard:
        start_gateway(sources=[{"topic": "#", "rebirth": True}])
        only_an_alias = b"\x12\x04\x10\x01\x50\x07"
        broker.publish([("spBv1.0/mill/DDATA/edge/press", only_an_alias)])
        [request] = wait_until(lambda: heard.on("spBv1.0/mill/NCMD/edge"))
    assert "Node Control/Rebirth" in request
