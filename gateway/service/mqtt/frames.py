"""Takes the MQTT bytes out of a WebSocket's frames, as they arrive.

paho holds a frame whole and copies it again for each piece that is read, so one large message would stall
the link for minutes. The layout is that of RFC 6455, section 5.2.
"""

from collections.abc import Callable

from gateway.service.mqtt.packets import MalformedPacketError

PONG = 0xA
_OPCODE, _CONTROL, _CLOSE, _PING = 0x0F, 0x8, 0x8, 0x9
_MASKED = 0x80
_SHORTEST_HEADER, _LONGEST_CONTROL = 2, 125
# These two lengths say that the real one follows, in so many bytes.
_LENGTH_FOLLOWS = {126: 2, 127: 8}


class FrameReader:
    """Takes bytes in pieces of any size. `is_closed` once the broker has said goodbye."""

    def __init__(self, on_ping: Callable[[bytes], None]) -> None:
        self.is_closed = False
        self._on_ping = on_ping
        self._unread = b""  # the start of a header, or of a control frame
        self._data_to_come = 0

    def data_in(self, piece: bytes) -> bytes:
        stream, position, found = self._unread + piece, 0, []
        while position < len(stream) and not self.is_closed:
            if self._data_to_come:
                found.append(data := stream[position : position + self._data_to_come])
                self._data_to_come -= len(data)
                position += len(data)
            elif (after := self._begin_frame(stream, position)) <= len(stream):
                position = after
            else:
                break
        self._unread = b"" if self.is_closed else stream[position:]
        return b"".join(found)

    def _begin_frame(self, stream: bytes, start: int) -> int:
        """Read a header, or a whole control frame. The position after it is past the end if it is cut."""
        body = start + _SHORTEST_HEADER
        if body > len(stream):
            return body
        opcode, length = stream[start] & _OPCODE, stream[start + 1]
        if length & _MASKED or (opcode & _CONTROL and length > _LONGEST_CONTROL):
            raise MalformedPacketError("a WebSocket frame has a header that no broker may send")
        if size := _LENGTH_FOLLOWS.get(length):
            length, body = int.from_bytes(stream[body : body + size]), body + size
        if not opcode & _CONTROL:
            self._data_to_come = length if body <= len(stream) else 0
            return body
        if body + length <= len(stream):
            self.is_closed = opcode == _CLOSE
            if opcode == _PING:
                self._on_ping(stream[body : body + length])
        return body + length
