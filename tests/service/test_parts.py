"""The parts of the service that need no process."""

import asyncio
import logging
from itertools import product
from types import SimpleNamespace

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from gateway.core.errors import GatewayError
from gateway.service.mqtt import inbox
from gateway.service.mqtt.client import without_overlap
from gateway.service.mqtt.inbox import Receipts
from gateway.service.rpc import server
from gateway.service.rpc.listener import listening
from gateway.service.rpc.server import reply_pieces
from gateway.service.system import process

TOPICS = ["/".join(levels) for depth in (1, 2, 3, 4) for levels in product("abc", repeat=depth)]
filters = st.builds(
    lambda levels, last: "/".join([*levels, last]),
    st.lists(st.sampled_from("ab+"), max_size=2),
    st.sampled_from("ab+#"),
)


@given(st.lists(filters, min_size=1, max_size=5))
def test_subscriptions_match_each_wanted_topic_exactly_once(wanted):
    subscribed = without_overlap(wanted)
    matches = [
        [sum(topic_matches_sub(f, topic) for f in each) for topic in TOPICS] for each in (wanted, subscribed)
    ]
    assert all(min(asked, 1) <= got <= 1 for asked, got in zip(*matches, strict=True))
    if max(matches[0]) == 1:
        assert subscribed == sorted(wanted)


@given(st.integers(0, 3000), st.integers(0, 300))
def test_the_pieces_of_a_reply_join_into_it(rows, width):
    result = {"total": 1, "rows": [[number, "x" * width] for number in range(rows)], "note": "n" * 200}
    assert msgpack.unpackb(b"".join(reply_pieces(7, result))) == [1, 7, None, result]


def saved(known, stored):
    return {key: value for key, value in (stored | known.take_changes()).items() if value is not None}


def test_only_a_resent_message_with_the_same_id_and_content_is_old():
    before = Receipts({}, delivery_time=60)
    before.is_new(1, b"a", b"x", False)
    stored = saved(before, {})
    for message, new in [
        ((1, b"a", b"x", True), False),
        ((1, b"a", b"x", False), True),
        ((2, b"a", b"x", True), True),
        ((1, b"b", b"x", True), True),
        ((1, b"a", b"y", True), True),
    ]:
        assert Receipts(stored, delivery_time=60).is_new(*message) == new


def test_an_id_is_forgotten_before_it_comes_round_again():
    known, stored = Receipts({}, delivery_time=60), {}
    for packet_id in range(1, 65_536):
        known.is_new(packet_id, b"a", b"x", False)
    stored = saved(known, stored)
    for packet_id, new in [(inbox.MOST_IN_FLIGHT, True), (65_536 - inbox.MOST_IN_FLIGHT, False)]:
        assert Receipts(stored, delivery_time=60).is_new(packet_id, b"a", b"x", True) == new


def test_a_receipt_expires_only_once_its_acknowledgement_must_have_arrived(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 1.0)
    monkeypatch.setattr(inbox, "time", clock)
    known, stored, positions = Receipts({}, delivery_time=60), {}, []
    for packet_id in (1, 2):
        known.is_new(packet_id, b"a", b"x", False)
        stored = saved(known, stored)
        positions.append(known.position)
    known.acknowledged(positions[0])
    clock.monotonic = lambda: 62.0
    known.acknowledged(positions[1])
    assert list(saved(known, stored)) == ["receipts/1"]


def test_a_repeated_log_line_is_held_back_and_counted():
    limit = process.RateLimit()
    records = [
        logging.makeLogRecord({"msg": "again", "created": time}) for time in [0] * 100 + [process.PERIOD + 1]
    ]
    passed = [record.msg for record in records if limit.filter(record)]
    assert passed == ["again"] * 5 + ["again (95 like this were not logged)"]


@pytest.mark.parametrize(("name", "words"), [("notes.txt", "not a socket"), ("s" * 120, "longer than")])
def test_a_path_that_cannot_be_the_socket_is_refused(short_path, name, words):
    (short_path / "notes.txt").write_text("mine")
    with pytest.raises(GatewayError, match=words), listening(short_path / name):
        pass
    assert (short_path / "notes.txt").read_text() == "mine"


async def test_a_client_that_reads_nothing_is_dropped(short_path, monkeypatch):
    monkeypatch.setattr(server, "STALL_SECONDS", 0.01)
    dropped = asyncio.Event()

    async def endless(request):
        request.peer.on_close["test"] = dropped.set
        return {"rows": range(1 << 30)}

    with listening(short_path / "s") as listener:
        async with server.serving(listener, endless, 1):
            _, writer = await asyncio.open_unix_connection(short_path / "s")
            writer.write(msgpack.packb([0, 1, "endless", []]))
            await asyncio.wait_for(dropped.wait(), 60)
            writer.close()
