"""Splits what a broker sends into packets, and reads the messages among them.

paho takes three system calls and several objects for each message, which costs more than all the rest of
ingest. It is left the other packets. The layout is that of MQTT 5, sections 2.1 and 3.3.
"""

import struct
from collections.abc import Callable, Iterable

# Given the topic, the payload, the packet id (0 at QoS 0), and whether it is retained and a resend.
OnMessage = Callable[[bytes, bytes, int, bool, bool], None]

# The first byte of a packet.
_TYPE, _PUBLISH, PUBACK = 0xF0, 0x30, 0x40
_RETAINED, _QOS_1, _QOS_2, _RESENT = 0x01, 0x02, 0x04, 0x08
# A length has seven bits in each of up to four bytes.
_MORE_BYTES, _LENGTH_BYTES = 0x80, 4
_SHORTEST_PACKET = 2
_ACKNOWLEDGEMENT = struct.Struct("!BBH")
# Before MQTT 5 a broker cannot be told this, and may send 256 MiB. Ingest rejects any payload near this size.
LARGEST_PACKET = 17 << 20


class MalformedPacketError(Exception):
    """The bytes are not MQTT, so nothing after them can be read."""


def acknowledgements(packet_ids: Iterable[int]) -> bytes:
    return b"".join([_ACKNOWLEDGEMENT.pack(PUBACK, 2, packet_id) for packet_id in packet_ids])


class PacketReader:
    """Takes bytes in pieces of any size, and passes on each packet once it is whole.

    A message over `LARGEST_PACKET` is passed on cut short, so that it is still counted and acknowledged.
    """

    def __init__(self, on_message: OnMessage, on_other: Callable[[bytes], None], *, mqtt_5: bool) -> None:
        self._on_message, self._on_other = on_message, on_other
        self._mqtt_5 = mqtt_5
        self._unread = bytearray()
        self._needed = _SHORTEST_PACKET  # before the first unread packet can be whole
        self._to_skip = 0  # the rest of a message that was cut short

    def feed(self, piece: bytes) -> None:
        if self._to_skip >= len(piece):
            self._to_skip -= len(piece)
            return
        self._unread += piece[self._to_skip :]
        self._to_skip = 0
        if len(self._unread) < self._needed:
            return
        data = bytes(self._unread)
        start = end = 0
        while start + _SHORTEST_PACKET <= len(data):
            length, body = data[start + 1], start + 2
            if length & _MORE_BYTES:
                length, body = _length_at(data, start + 1)
            end = body + (length if length < LARGEST_PACKET else LARGEST_PACKET)
            if end > len(data):
                break
            if data[start] & _TYPE == _PUBLISH:
                self._read_message(data[start], data[body:end])
            elif length > LARGEST_PACKET:
                raise MalformedPacketError("a packet that is no message is far too long")
            else:
                self._on_other(data[start:end])
            start = end = body + length
        self._needed, self._to_skip = end - start, max(0, start - len(data))
        del self._unread[:start]

    def _read_message(self, flags: int, body: bytes) -> None:
        if flags & _QOS_2:
            raise MalformedPacketError("a message has a higher QoS than was asked for")
        try:
            payload = topic_end = 2 + (body[0] << 8 | body[1])
            packet_id = 0
            if flags & _QOS_1:
                packet_id = body[payload] << 8 | body[payload + 1]
                payload += 2
            if self._mqtt_5:  # no property bears on a reading, and we allow no topic alias
                length, properties = _length_at(body, payload) if body[payload] else (0, payload + 1)
                payload = properties + length
            if payload > len(body):
                raise IndexError
        except IndexError:
            raise MalformedPacketError("a message is shorter than its header says") from None
        self._on_message(
            body[2:topic_end], body[payload:], packet_id, flags & _RETAINED > 0, flags & _RESENT > 0
        )


def _length_at(data: bytes, start: int) -> tuple[int, int]:
    """A length and the position after it. One that is cut short gives a position past the end."""
    length = 0
    for place, byte in enumerate(data[start : start + _LENGTH_BYTES]):
        length |= (byte & ~_MORE_BYTES) << 7 * place
        if not byte & _MORE_BYTES:
            return length, start + place + 1
    if start + _LENGTH_BYTES <= len(data):
        raise MalformedPacketError("a length has more than four bytes")
    return 0, len(data) + 1
