"""What is acknowledged, and what is remembered, as connections come and go."""

from types import SimpleNamespace
from unittest.mock import MagicMock, call

from paho.mqtt.client import MQTTMessage

from gateway.service.mqtt import inbox as receipts
from gateway.service.mqtt.inbox import Inbox, Receipts


def message(packet_id, resent=False):
    made = MQTTMessage(packet_id, b"a")
    made.payload, made.qos, made.dup = b"x", 1, resent
    return made


def connected_inbox():
    intake = MagicMock()
    inbox = Inbox(intake, {}, delivery_time=60, total_is_a_source=False)
    inbox.connected(session_lost=True, session_kept=False)
    return inbox, intake


def test_a_commit_acknowledges_only_what_it_holds_and_only_on_the_same_connection():
    (inbox, _), acknowledged = connected_inbox(), []
    inbox.receive(message(1))
    _, on_stored = inbox.checkpoint(acknowledged.extend)
    inbox.receive(message(2))
    on_stored()
    _, on_stored = inbox.checkpoint(acknowledged.extend)
    inbox.connected(session_lost=True, session_kept=False)
    on_stored()
    assert acknowledged == [(1, 1)]


def test_a_resend_is_recognised_however_long_the_broker_was_away(monkeypatch):
    inbox, intake = connected_inbox()
    inbox.receive(message(1))
    inbox.disconnected()
    for now in (1, 1000, 2000):
        monkeypatch.setattr(receipts, "time", SimpleNamespace(monotonic=lambda now=now: now))
        _, on_stored = inbox.checkpoint(list)
        on_stored()
    inbox.connected(session_lost=False, session_kept=True)
    inbox.receive(message(1, resent=True))
    assert (intake.receive.call_count, inbox.redelivered) == (1, 1)


def test_the_sensors_are_told_of_each_connection_and_of_a_broker_that_forgot():
    inbox, intake = connected_inbox()
    inbox.disconnected()
    inbox.disconnected()  # an attempt that failed
    inbox.connected(session_lost=False, session_kept=True)
    assert intake.mock_calls == [
        call.listen(broker_forgot=True),
        call.stop_listening(),
        call.listen(broker_forgot=False),
    ]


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
    for packet_id, new in [(receipts.MOST_IN_FLIGHT, True), (65_536 - receipts.MOST_IN_FLIGHT, False)]:
        assert Receipts(stored, delivery_time=60).is_new(packet_id, b"a", b"x", True) == new


def test_a_receipt_expires_only_once_its_acknowledgement_must_have_arrived(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 1.0)
    monkeypatch.setattr(receipts, "time", clock)
    known, stored, positions = Receipts({}, delivery_time=60), {}, []
    for packet_id in (1, 2):
        known.is_new(packet_id, b"a", b"x", False)
        stored = saved(known, stored)
        positions.append(known.position)
    known.acknowledged(positions[0])
    clock.monotonic = lambda: 62.0
    known.acknowledged(positions[1])
    assert list(saved(known, stored)) == ["receipts/1"]
