"""What is acknowledged, and what is remembered, as connections come and go."""

from types import SimpleNamespace
from unittest.mock import MagicMock, call

from paho.mqtt.client import MQTTMessage

from gateway.service.mqtt import inbox as receipts
from gateway.service.mqtt.inbox import Inbox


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
