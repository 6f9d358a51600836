"""The socket, spoken to by hand."""

import random
import socket
import tempfile
from contextlib import ExitStack, suppress

import msgpack
import pytest

from tests.harness import ITEMS, PATIENCE, Broker, Gateway, wait_until

# Too many to list or count: no item is in every row, and nearly every set of items is in some row.
ENDLESS = {"min_count": 1, "kind": "closed", "limit": 0, "timeout": 3600}
LONG = {"min_count": 1, "max_size": 2, "limit": 100_000}


@pytest.fixture(scope="module")
def running():
    with tempfile.TemporaryDirectory(prefix="gw") as directory, Broker(directory) as broker:
        server = {"max_connections": 8, "max_queries": 2, "query_threads": 1, "reuse_answers": False}
        with Gateway(directory, broker.port, ITEMS, {"server": server}) as gateway:
            gateway.start()
            generator = random.Random(0)
            broker.publish(("lab/a", generator.sample(range(220), 200)) for _ in range(100))
            gateway.wait_for(transactions=100)
            yield gateway
            assert "Traceback" not in gateway.log


@pytest.fixture
def gateway(running):
    running.wait_for(lambda status: status["queries"]["running"] == 0)
    return running


class Wire:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(str(path))
        self._unpacker = msgpack.Unpacker()

    def ask(self, request_id, method, **params):
        self.socket.sendall(msgpack.packb([0, request_id, method, [params]]))

    def read(self):
        """The next message, or None once the daemon has hung up."""
        with suppress(ConnectionResetError):
            while (message := next(self._unpacker, None)) is None and (data := self.socket.recv(1 << 16)):
                self._unpacker.feed(data)
            return message


@pytest.fixture
def connect(gateway):
    with ExitStack() as stack:

        def new():
            wire = Wire(gateway.socket)
            stack.enter_context(wire.socket)
            return wire

        yield new


def test_pipelined_requests_are_all_answered_even_after_the_client_stops_sending(connect):
    wire = connect()
    requests = [
        [0, n, *(("status", []) if n % 2 else ("count", [{"itemsets": [["1"]]}]))] for n in range(300)
    ]
    wire.socket.sendall(b"".join(map(msgpack.packb, requests)))
    wire.socket.shutdown(socket.SHUT_WR)
    replies = list(iter(wire.read, None))
    assert sorted(reply[1] for reply in replies) == list(range(300))
    assert {(reply[2], reply[3]["window"]["last"]) for reply in replies} == {(None, 100)}


@pytest.mark.parametrize(
    ("request_", "code", "words"),
    [
        ([0, 5, "mien", [{}]], "unknown_method", "Did you mean mine?"),
        ([0, 5, "mine", [{"min_suport": 0.1}]], "bad_request", "min_support"),
        ([0, 5, "mine", {"top": 1}], "bad_request", "params one map"),
        ([0, 5, "mine", [{b"top": 1}]], "bad_request", "params one map"),
        ([0, 5, "cancel", [{"id": [1]}]], "bad_request", "cancel: id: should be"),
    ],
)
def test_a_wrong_request_is_explained_and_the_connection_lives(connect, request_, code, words):
    wire = connect()
    wire.socket.sendall(msgpack.packb(request_))
    _, request_id, error, result = wire.read()
    assert (request_id, error["code"], result) == (5, code, None)
    assert words in error["message"]
    wire.ask(6, "status")
    assert wire.read()[1:3] == [6, None]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "bad_request"),
        (b"\x91" * 5000, "bad_request"),
        (b"\xdd\xff\xff\xff\xff", "bad_request"),
        (msgpack.packb([0, 1, "count", [{"itemsets": [["x" * 100]] * 50_000}]]), "limit"),
    ],
    ids=["http", "deep", "long array", "large"],
)
def test_what_is_no_request_or_too_large_is_refused(connect, data, code):
    wire = connect()
    with suppress(ConnectionError):
        wire.socket.sendall(data)
    assert wire.read()[2]["code"] == code
    assert wire.read() is None


def test_garbled_requests_never_cause_a_fault(gateway):
    generator = random.Random(0)
    methods = {"mine": {"top": 2, "max_size": 1}, "cancel": {"id": 1}, "watch": {"min_support": 1.0}}
    for _ in range(300):
        method, params = generator.choice(list(methods.items()))
        data = bytearray(msgpack.packb([0, 1, method, [params]]))
        data[generator.randrange(len(data))] = generator.randrange(256)
        wire = Wire(gateway.socket)
        with wire.socket:
            wire.socket.sendall(data)
            wire.socket.shutdown(socket.SHUT_WR)
            assert all(not reply[2] or reply[2]["code"] != "internal" for reply in iter(wire.read, None))


def test_a_connection_past_the_limit_is_told_so(connect):
    error = [connect() for _ in range(9)][-1].read()[2]
    assert "server.max_connections" in error["message"]


def test_an_endless_query_ends_at_its_deadline_while_status_answers(connect):
    wire = connect()
    wire.ask(1, "mine", **ENDLESS | {"timeout": 1, "progress": True})
    wire.ask(2, "status")
    *earlier, reply = until(wire, 1)
    assert reply[3]["complete"] is False
    assert {message[1] for message in earlier} == {2, "progress"}


def until(wire, request_id):
    messages = [wire.read()]
    while messages[-1][1] != request_id:
        messages.append(wire.read())
    return messages


def test_queries_past_the_limit_wait_and_can_be_cancelled_running_or_waiting(gateway, connect):
    wire = connect()
    for number in (1, 2, 3):
        wire.ask(number, "mine", **ENDLESS)
    wire.ask(4, "items", timeout=0.01)
    assert "server.max_queries" in wire.read()[2]["message"]
    assert gateway.call("cancel", id=1) == {"cancelled": False}  # another client's
    for number in (3, 1):
        wire.ask(9, "cancel", id=number)
        replies = {reply[1]: reply for reply in (wire.read(), wire.read())}
        assert (replies[9][3], replies[number][2]["code"]) == ({"cancelled": True}, "cancelled")
    wire.socket.close()
    wait_until(lambda: gateway.call("status")["queries"]["running"] == 0)


def test_a_client_that_stops_reading_harms_nobody_and_later_gets_everything(gateway, connect):
    wire, before = connect(), gateway.call("status")["queries"]["answered"]
    for number in range(10):
        wire.ask(number, "mine", **LONG)
        wire.ask(100 + number, "status")
    gateway.wait_for(lambda status: status["queries"]["answered"] > before)
    expected = gateway.call("mine", **LONG)
    assert len(expected["itemsets"]) == 220 * 221 // 2
    assert gateway.call("status")["queries"]["answered"] - before < 6
    replies = {reply[1]: reply[3] for reply in (wire.read() for _ in range(20))}
    assert all(replies[number] == expected for number in range(10))


def test_a_watch_ends_with_its_connection(gateway, connect):
    wire = connect()
    wire.ask(1, "watch", min_support=1.0, max_size=1)
    watch_id = wire.read()[3]["id"]
    assert [watch["id"] for watch in gateway.call("status")["watches"]] == [watch_id]
    wire.socket.close()
    gateway.wait_for(lambda status: status["watches"] == [])
