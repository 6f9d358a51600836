"""Packing, the socket's file and back-pressure, with no daemon."""

import asyncio

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.core.errors import GatewayError
from gateway.service.rpc import server
from gateway.service.rpc.server import reply_pieces
from gateway.service.rpc.socket_file import listening


@given(st.integers(0, 3000), st.integers(0, 300))
def test_the_pieces_of_a_reply_join_into_it(rows, width):
    result = {"total": 1, "rows": [[number, "x" * width] for number in range(rows)], "note": "n" * 200}
    assert msgpack.unpackb(b"".join(reply_pieces(7, result))) == [1, 7, None, result]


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
