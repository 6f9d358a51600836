"""The packet reader, against messages that paho wrote and against rubbish."""

import tracemalloc
from contextlib import suppress
from itertools import pairwise

import paho.mqtt.client as paho
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from gateway.ingest.payloads import MAX_DEVICE_LIST
from gateway.service.mqtt import packets
from gateway.service.mqtt.frames import FrameReader
from gateway.service.mqtt.packets import MalformedPacketError, PacketReader

PING_REPLY = b"\xd0\x00"
# Either side of where a length needs another byte.
sizes = st.sampled_from([0, 1, 100, 120, 130, 16_370, 16_390])
messages = st.tuples(
    st.text(min_size=1, max_size=9).map(str.encode),
    sizes.flatmap(lambda size: st.binary(min_size=1, max_size=1).map(lambda byte: byte * size)),
    st.sampled_from([0, 1, 256, 65_535]),
    st.booleans(),
    st.booleans(),
)


def written_by_paho(message, mqtt_5, property_size):
    topic, payload, packet_id, retained, resent = message
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5 if mqtt_5 else paho.MQTTv311)
    properties, written = Properties(PacketTypes.PUBLISH), []
    if property_size:
        properties.UserProperty = ("name", "v" * property_size)
    client._sock, client._packet_queue = object(), lambda _, packet, *__: written.append(bytes(packet))
    client._send_publish(packet_id, topic, payload, min(packet_id, 1), retained, resent, None, properties)
    client._sock = None
    return written[0]


@settings(max_examples=40)
@given(st.lists(messages | st.just(PING_REPLY), max_size=5), st.booleans(), sizes, st.data())
def test_packets_come_out_whole_however_the_bytes_are_cut(sent, mqtt_5, property_size, data):
    stream = b"".join(
        each if each == PING_REPLY else written_by_paho(each, mqtt_5, property_size) for each in sent
    )
    cuts = data.draw(st.sets(st.integers(0, len(stream)) | st.integers(0, 4), max_size=8))
    heard = []
    reader = PacketReader(lambda *message: heard.append(message), heard.append, mqtt_5=mqtt_5)
    for start, stop in pairwise([0, *sorted(cuts), None]):
        reader.feed(stream[start:stop])
    assert heard == sent


@given(
    st.lists(st.binary(max_size=6) | st.sampled_from([b"\x30\x04", b"\x32\x05\x00", b"\xff"])), st.booleans()
)
def test_rubbish_raises_nothing_but_its_own_error(pieces, mqtt_5):
    heard = []
    reader = PacketReader(
        lambda topic, payload, *_: heard.append(topic + payload), heard.append, mqtt_5=mqtt_5
    )
    with suppress(MalformedPacketError):
        for piece in pieces:
            reader.feed(piece)
    assert sum(map(len, heard)) <= sum(map(len, pieces))


@pytest.mark.parametrize(
    "packet",
    [
        b"\x30\x00",
        b"\x30\x03\x00\x09a",
        b"\x32\x03\x00\x01a",
        b"\x30\x04\x00\x01a\x05",
        b"\x30\xff\xff\xff\xff",
    ],
)
def test_a_packet_that_contradicts_itself_is_refused(packet):
    with pytest.raises(MalformedPacketError):
        PacketReader(print, print, mqtt_5=True).feed(packet)


@pytest.mark.parametrize("piece_size", [1000, 16_384, 1 << 30])
def test_a_huge_message_is_cut_short_and_what_follows_is_read(monkeypatch, piece_size):
    assert packets.LARGEST_PACKET > MAX_DEVICE_LIST + (1 << 16)  # so that what is cut is always rejected
    monkeypatch.setattr(packets, "LARGEST_PACKET", 20_000)
    huge, small = (b"camera", bytes(500_000), 7, True, False), (b"door", b"open", 8, False, False)
    stream = b"".join(written_by_paho(each, False, 0) for each in (huge, small, huge, small))
    heard = []
    reader = PacketReader(lambda *message: heard.append(message), heard.append, mqtt_5=False)
    tracemalloc.start()
    for start in range(0, len(stream), piece_size):
        reader.feed(stream[start : start + piece_size])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert heard == [(b"camera", bytes(19_990), 7, True, False), small] * 2
    assert peak < 200_000 + 3 * piece_size


BINARY, CLOSE, PING, PONG = 0x2, 0x8, 0x9, 0xA
frames = st.tuples(
    st.sampled_from([0, BINARY]), st.sampled_from([0, 1, 125, 126, 65_535, 65_536])
) | st.tuples(st.sampled_from([PING, PONG]), st.sampled_from([0, 3, 125]))


def framed_by_paho(opcode, payload):
    return bytes(paho._WebsocketWrapper._create_frame(None, opcode, bytearray(payload), do_masking=0))


@settings(max_examples=60)
@given(st.lists(frames, max_size=6), st.data())
def test_websocket_frames_give_their_data_however_the_bytes_are_cut(shapes, data):
    sent = [(opcode, bytes([number]) * size) for number, (opcode, size) in enumerate(shapes)]
    stream = b"".join(framed_by_paho(*frame) for frame in [*sent, (CLOSE, b"\x03\xe8"), (BINARY, b"late")])
    cuts = data.draw(st.sets(st.integers(0, len(stream)) | st.integers(0, 12), max_size=12))
    pings = []
    reader = FrameReader(pings.append)
    found = [reader.data_in(stream[start:stop]) for start, stop in pairwise([0, *sorted(cuts), None])]
    assert b"".join(found) == b"".join(payload for opcode, payload in sent if opcode <= BINARY)
    assert pings == [payload for opcode, payload in sent if opcode == PING]
    assert reader.is_closed


def test_a_long_frame_is_passed_on_before_it_ends():
    assert FrameReader(print).data_in(b"\x82\x7f" + (1 << 28).to_bytes(8) + b"start") == b"start"


@given(st.lists(st.binary(max_size=12)))
def test_rubbish_in_a_websocket_raises_nothing_but_its_own_error(pieces):
    reader = FrameReader(lambda payload: None)
    with suppress(MalformedPacketError):
        assert sum(len(reader.data_in(piece)) for piece in pieces) <= sum(map(len, pieces))
