"""Kills, outages and bad disks, against a real broker."""

import random
import resource
import signal
import stat
import threading
import time
from itertools import count

from tests.harness import ITEMS, MESSAGES, Broker, publish, wait_until
from tests.service.relay import Relay

QUICK_SYNC = {"storage": {"sync_every": "50ms"}}


def numbered(numbers):
    return [("lab/n", [number]) for number in numbers]


def numbers_in(gateway):
    numbers, start = [], 1
    while start:
        page = gateway.call("export", start=start)
        numbers += [int(item) for (item,) in page["transactions"]]
        start = page["next"]
    return numbers


def set_room(gateway, size):
    """A limit on file size fails writes as a full disk does, and needs no privilege."""
    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_twenty_kills_during_a_stream_lose_nothing_and_count_nothing_twice(mosquitto, tmp_path, make_gateway):
    generator, sent, flowing, done = random.Random(0), count(), threading.Event(), threading.Event()

    def stream():
        while flowing.wait() and not done.is_set():
            yield "lab/n", [next(sent)]
            time.sleep(0.0005)

    with Broker(tmp_path, "allow_anonymous true\nmax_queued_messages 0") as broker:
        gateway = make_gateway(broker.port, ITEMS, window={"blocks": 10_000}).start()
        publisher = threading.Thread(target=publish, args=(broker.port, stream()))
        publisher.start()
        try:
            for _ in range(20):
                flowing.set()
                gateway.wait_for(
                    transactions=gateway.call("status")["transactions"] + generator.randint(5, 99)
                )
                gateway.kill()
                broker.publish(numbered([next(sent) for _ in range(30)]))
                flowing.clear()
                gateway.start()
        finally:
            done.set()
            flowing.set()
            publisher.join()
        last = next(sent)
        broker.publish(numbered([last]))
        wait_until(lambda: gateway.call("count", itemsets=[[last]])["counts"] == [1])
        assert sorted(numbers_in(gateway)) == list(range(last + 1))


def test_messages_whose_acknowledgements_were_lost_are_recognised(mosquitto, make_gateway):
    with Relay(mosquitto.port) as relay:
        gateway = make_gateway(relay.port, ITEMS, QUICK_SYNC).start()
        relay.deaf = True
        mosquitto.publish([("lab/n", [7])] * 15)
        gateway.wait_for(durable=15)
        relay.cut()
        gateway.wait_for(lambda status: status["mqtt"]["redelivered"] == 15 and status["mqtt"]["connected"])

        relay.deaf = True
        mosquitto.publish([("lab/n", [7])] * 4)
        gateway.wait_for(durable=19)
        gateway.kill()
        gateway.start()
        mosquitto.publish(numbered([8]))
        assert gateway.wait_for(transactions=20)["mqtt"]["redelivered"] >= 4
        assert numbers_in(gateway) == [7] * 19 + [8]


def test_a_broker_that_lost_its_sessions_may_repeat_ids_and_payloads(mosquitto, start_gateway):
    gateway = start_gateway(ITEMS, storage={"sync_every": "1h"})
    mosquitto.publish([("lab/n", [7])] * 10)
    gateway.wait_for(durable=10)
    mosquitto.stop()
    gateway.wait_for(lambda status: status["mqtt"]["error"])
    mosquitto.start()
    gateway.wait_for(lambda status: status["mqtt"]["connected"])

    # Too few for a commit, so after the kill they come again: marked as duplicates, with the old ids.
    mosquitto.publish([("lab/n", [7])] * 5)
    gateway.wait_for(transactions=15)
    gateway.kill()
    gateway.start()
    mosquitto.publish(numbered([8]))
    wait_until(lambda: 8 in numbers_in(gateway))
    assert numbers_in(gateway) == [7] * 15 + [8]


def test_a_broker_that_is_down_at_the_start_is_waited_for(broker, make_gateway):
    broker.stop()
    gateway = make_gateway(broker.port, ITEMS, storage={"sync_every": "1h"}).start(connected=False)
    assert "Is it running?" in gateway.wait_for(lambda status: status["mqtt"]["error"])["mqtt"]["error"]
    broker.start()
    gateway.wait_for(lambda status: status["mqtt"]["connected"])

    broker.publish(numbered(range(25)), qos=0)
    assert gateway.wait_for(transactions=25)["durable"] == 0
    assert gateway.stop() == 0
    assert numbers_in(gateway.start()) == list(range(25))


def test_a_full_disk_is_reported_and_loses_nothing(mosquitto, start_gateway):
    gateway = start_gateway(ITEMS, QUICK_SYNC)
    set_room(gateway, 0)
    mosquitto.publish(numbered(range(15)))
    status = gateway.wait_for(lambda status: status["storage"]["error"], transactions=15)
    assert status["durable"] == 0
    assert any("not acknowledged" in warning for warning in status["warnings"])
    assert numbers_in(gateway) == list(range(15))

    set_room(gateway, resource.RLIM_INFINITY)
    gateway.wait_for(lambda status: not status["warnings"], durable=15)

    set_room(gateway, 0)
    mosquitto.publish(numbered(range(15, 30)))
    gateway.wait_for(lambda status: status["storage"]["error"], transactions=30)
    assert gateway.stop() == 1
    gateway.start().wait_for(durable=30)
    assert numbers_in(gateway) == list(range(30))


def test_when_too_much_waits_for_the_disk_the_broker_holds_the_rest(mosquitto, make_gateway):
    small = (
        "import gateway.service.state.committer as c, gateway.__main__ as m; "
        "c.MOST_UNSTORED_BYTES = 100; m.main()"
    )
    gateway = make_gateway(mosquitto.port, ITEMS, QUICK_SYNC).start(program=("-c", small))
    set_room(gateway, 0)
    mosquitto.publish(numbered([0]))
    gateway.wait_for(lambda status: not status["mqtt"]["connected"])
    mosquitto.publish(numbered(range(1, 50)))
    assert gateway.call("status")["transactions"] == 1
    set_room(gateway, resource.RLIM_INFINITY)
    gateway.wait_for(durable=50)
    assert numbers_in(gateway) == list(range(50))


def test_a_damaged_database_is_set_aside_and_the_loss_is_told(broker, start_gateway):
    gateway = start_gateway(ITEMS, QUICK_SYNC)
    broker.publish(numbered(range(20)), qos=0)
    gateway.wait_for(durable=20)
    gateway.kill()
    (gateway.state / "window.db-wal").write_bytes(b"")
    (warning,) = gateway.start().call("status")["warnings"]
    assert "Lost: 20 of the newest transactions" in warning
    assert warning in gateway.log
    assert list(gateway.state.glob("damaged-*/window.db"))


def test_state_and_socket_are_private_and_have_one_daemon(broker, start_gateway, make_gateway):
    first = start_gateway()
    for path in (first.socket, first.state, *first.state.iterdir()):
        assert not path.stat().st_mode & stat.S_IRWXO, path
    for shared in ({"storage": {"directory": first.state}}, {"server": {"socket": first.socket}}):
        second = make_gateway(broker.port, shared)
        second.launch()
        assert second.process.wait() == 1
        assert "Another gateway is" in second.log
    first.client.close()
    assert first.call("status")["mqtt"]["connections"] == 1


def test_a_reload_applies_a_good_configuration_and_survives_a_bad_one(broker, start_gateway):
    gateway = start_gateway(ITEMS, window={"block_size": 10, "blocks": 10, "baseline_blocks": 0})
    broker.publish(numbered(range(100)))
    gateway.wait_for(transactions=100)

    def reload(condition, **sections):
        gateway.configure(**sections)
        gateway.process.send_signal(signal.SIGHUP)
        return gateway.wait_for(condition)

    assert "window.blocks" in reload(lambda status: status["warnings"], window={"blocks": 0})["warnings"][0]
    status = reload(lambda status: status["window"]["transactions"] == 10, window={"blocks": 1})
    assert "blocks = 10" in status["warnings"][0]
    status = reload(lambda status: status["window"]["transactions"] == 100, window={"blocks": 10})
    assert status["warnings"] == []
    reload(lambda status: "Going back" in gateway.log, storage={"directory": gateway.config / "x"})
    assert gateway.wait_for(transactions=100)["window"]["transactions"] == 100


def test_a_broker_without_mqtt_5_is_spoken_to_in_its_own_version(tmp_path, make_gateway):
    with Broker(tmp_path, binary=None) as broker:
        gateway = make_gateway(broker.port, ITEMS).start()
        broker.publish(numbered(range(20)))
        gateway.wait_for(durable=10, transactions=20)
        assert "warning" not in gateway.log


def test_new_bins_never_share_a_label_with_old_ones(broker, start_gateway):
    def rule(edge):
        return [{"match": "*.t", "edges": [edge], "labels": ["cold", "warm"]}]

    gateway = start_gateway(MESSAGES, sensors=rule(18))
    broker.publish([("hall", {"t": 19, "door": "open"})])
    gateway.wait_for(transactions=1)
    gateway.stop()
    gateway.configure(sensors=rule(22))
    gateway.start()
    broker.publish([("hall", {"t": 30, "door": "open"})])
    gateway.wait_for(transactions=2)
    assert gateway.call("count", itemsets=[["t=warm"], ["door=open"]])["counts"] == [1, 2]
