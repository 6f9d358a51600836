"""A TCP relay in front of a server, to lose acknowledgements and drop the link."""

import select
import socket
import struct
import threading
from contextlib import suppress

from tests.harness import HOST


class Relay:
    def __init__(self, target):
        """`target` is a port, or the path of a Unix socket."""
        self.deaf = False  # what the client sends is thrown away
        self._target, self._resets = target, False
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._cut, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._closed.set()
        self._cut.set()
        self._thread.join()
        self._listener.close()

    def cut(self, *, reset=False):
        """`reset` ends the link as a router or a crashed broker does, with no orderly close."""
        self._resets = reset
        self._cut.set()

    def _serve(self):
        is_port = isinstance(self._target, int)
        family, address = (
            (socket.AF_INET, (HOST, self._target)) if is_port else (socket.AF_UNIX, str(self._target))
        )
        while not self._closed.is_set():
            if select.select([self._listener], [], [], 0.02)[0]:
                client, _ = self._listener.accept()
                with client, suppress(OSError), socket.socket(family) as broker:
                    broker.connect(address)
                    self._pass_bytes(client, broker)
                    if self._resets:
                        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self._cut.clear()
                self.deaf = False

    def _pass_bytes(self, client, broker):
        while not self._cut.is_set():
            for source in select.select([client, broker], [], [], 0.02)[0]:
                if not (data := source.recv(1 << 16)):
                    return
                if source is broker:
                    client.sendall(data)
                elif not self.deaf:
                    broker.sendall(data)
