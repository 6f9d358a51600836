"""Reads a paho client's socket for it, in large pieces, and writes its acknowledgements together.

It uses five of paho's private names, so paho's minor version is pinned and tests guard each.
"""

import asyncio
import io
import select
import socket
import ssl
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from gateway.service.mqtt.frames import PONG, FrameReader
from gateway.service.mqtt.packets import PUBACK, OnMessage, PacketReader, acknowledgements

# How long one wake-up may read before the rest of the loop has its turn.
_READING_TURN = 0.005
# About 150 small messages, or two milliseconds of work. It is also the size of a TLS record.
_PIECE = 16 << 10
# A wake-up costs more than a message. When they come closer together than this, messages are left to gather.
_GATHERING = 0.005
# What the kernel may hold for us, unread: about 100,000 small messages that a broker would otherwise drop.
_ROOM_FOR_A_BURST = 8 << 20


class Wire:
    """The traffic of one connection. After each turn of reading, `on_read` is told whether more waits."""

    def __init__(
        self,
        paho: Any,
        *,
        mqtt_5: bool,
        on_message: OnMessage,
        on_read: Callable[[bool], None],
        on_unreadable: Callable[[Exception], None],
    ) -> None:
        self._paho = paho
        self._on_read, self._on_unreadable = on_read, on_unreadable
        self._packets = PacketReader(on_message, self._hand_to_paho, mqtt_5=mqtt_5)
        self._frames = FrameReader(self._answer_ping) if paho.transport == "websockets" else None
        self._loop = asyncio.get_running_loop()
        self._woken_at = 0.0
        self._listening = True
        self._let_paho_read, paho.loop_read = paho.loop_read, self.read

    def take_over(self) -> None:
        """Replace aiomqtt's watch on the socket, once connected."""
        # aiomqtt would do this a turn later, when the socket may be closed and its number reused.
        self._paho.on_socket_register_write = lambda client, _, link: self._loop.add_writer(
            link.fileno(), client.loop_write
        )
        if link := self._paho.socket():
            _make_room(link.fileno())
        self._listen()

    def stop_listening(self) -> None:
        """Throw away what still comes. None of it is acknowledged, so the broker sends it again."""
        self._listening = False

    def acknowledge(self, packet_ids: Iterable[int]) -> None:
        if packets := acknowledgements(packet_ids):
            self._paho._packet_queue(PUBACK, packets, 0, 1)

    def read(self) -> bool:
        """Read for one turn. Return whether more is waiting."""
        try:
            more = self._read_for_a_turn()
        except Exception as error:  # paho lets through whatever a malformed packet causes
            more = self._listening = False
            self._on_unreadable(error)
        self._on_read(more)
        return more

    def _read_for_a_turn(self) -> bool:
        deadline = time.monotonic() + _READING_TURN
        while link := self._paho.socket():
            piece = _receive(link._socket if self._frames else link)
            if piece == b"":
                self._hand_to_paho(piece)  # which sees the end, and closes
                break
            if piece and not self._listening:
                self._paho.disconnect()  # again, if this is the late answer to an attempt that was given up
            elif piece:
                self._paho._last_bytes_received = time.monotonic()  # for its keep-alive
                self._feed(piece)
            # Bytes that TLS has already decrypted wake nobody, so they cannot wait for the next turn.
            if self._paho.socket() and hasattr(link, "pending") and link.pending():
                continue
            if not piece:
                break
            if time.monotonic() > deadline:
                return self._has_more()
        return False

    def _feed(self, piece: bytes) -> None:
        self._packets.feed(self._frames.data_in(piece) if self._frames else piece)
        if self._frames and self._frames.is_closed:
            self._hand_to_paho(b"")

    def _answer_ping(self, payload: bytes) -> None:
        link = self._paho.socket()
        with suppress(OSError):  # a link that is full or broken shows itself elsewhere
            link._socket.send(link._create_frame(PONG, bytearray(payload)))

    def _hand_to_paho(self, packet: bytes) -> None:
        unread = io.BytesIO(packet)

        def receive(size: int) -> bytes:
            if packet and unread.tell() == len(packet):
                raise BlockingIOError
            return unread.read(size)

        self._paho._sock_recv = receive
        self._let_paho_read()

    def _has_more(self) -> bool:
        poll = select.poll()
        if link := self._paho.socket():
            poll.register(link.fileno(), select.POLLIN)
        return bool(poll.poll(0))

    def _listen(self) -> None:
        if link := self._paho.socket():
            self._loop.add_reader(link.fileno(), self._wake, link.fileno())

    def _wake(self, descriptor: int) -> None:
        before, self._woken_at = self._woken_at, time.monotonic()
        more = self.read()
        if self._woken_at - before < 2 * _GATHERING and not more and self._paho.socket():
            self._loop.remove_reader(descriptor)
            self._loop.call_later(_GATHERING, self._listen)


def _receive(link: Any) -> bytes | None:
    """None when nothing is waiting, and no bytes when the connection has ended."""
    try:
        return bytes(link.recv(_PIECE))
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        return None
    except OSError:
        return b""


def _make_room(descriptor: int) -> None:
    """Linux grows a socket's buffer to fit its low-water mark. SO_RCVBUF usually stops at 208 KiB."""
    with suppress(OSError), socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as link:
        for mark in (_ROOM_FOR_A_BURST, 1):
            link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, mark)
