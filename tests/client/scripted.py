"""A socket that a test answers by hand, to put the clients in situations that a daemon rarely makes."""

import asyncio
from contextlib import asynccontextmanager

import msgpack


class Peer:
    def __init__(self):
        self.requests = asyncio.Queue()
        self.writers = []

    async def serve(self, reader, writer):
        self.writers.append(writer)
        unpacker = msgpack.Unpacker()
        while data := await reader.read(1 << 16):
            unpacker.feed(data)
            for _, request_id, method, [params] in unpacker:
                self.requests.put_nowait((request_id, method, params))

    async def next_request(self):
        return await asyncio.wait_for(self.requests.get(), 30)

    def send(self, *messages):
        self.writers[-1].write(b"".join(map(msgpack.packb, messages)))

    def hang_up(self):
        for writer in self.writers:
            writer.close()


@asynccontextmanager
async def scripted(path):
    peer = Peer()
    async with await asyncio.start_unix_server(peer.serve, path):
        try:
            yield peer
        finally:
            peer.hang_up()
            await asyncio.sleep(0)
