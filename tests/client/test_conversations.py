import asyncio
import signal
import sys
from contextlib import aclosing, closing
from itertools import islice

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.client import AsyncClient, Client, GatewayError
from gateway.client.session import Session
from tests.client.scripted import scripted


@pytest.fixture
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("s") / "socket"


@pytest.fixture
async def peer(path):
    async with scripted(path) as peer:
        yield peer


@pytest.fixture(params=["blocking", "asyncio"])
async def call(request, path):
    """Starts a call on either client, and returns its task."""
    if request.param == "asyncio":
        async with AsyncClient(path) as client:
            yield lambda *args, **params: asyncio.create_task(client.call(*args, **params))
    else:
        with Client(path, patience=30) as client:
            yield lambda *args, **params: asyncio.create_task(asyncio.to_thread(client.call, *args, **params))


async def test_progress_is_asked_for_and_reported(peer, call):
    shares = []
    task = call("mine", top=3, where=None, on_progress=shares.append)
    request_id, method, params = await peer.next_request()
    assert (method, params) == ("mine", {"top": 3, "progress": True})
    peer.send(
        [2, "progress", [{"id": request_id, "done": 0.25}]],
        [2, "progress", [{"id": request_id + 1, "done": 0.5}]],
        [1, request_id, None, {"total": 3}],
    )
    assert await task == {"total": 3}
    assert shares == [0.25]


async def test_an_error_keeps_its_code_and_the_connection(peer, call):
    task = call("mine")
    request_id, _, _ = await peer.next_request()
    peer.send([1, request_id, {"code": "limit", "message": "Too much."}, None])
    with pytest.raises(GatewayError, match="Too much") as caught:
        await task
    assert caught.value.code == "limit"
    task = call("status")
    request_id, _, _ = await peer.next_request()
    peer.send([1, request_id, None, {}])
    assert await task == {}
    assert len(peer.writers) == 1


async def test_a_lost_connection_fails_one_call_and_the_next_reconnects(peer, call):
    task = call("status")
    await peer.next_request()
    peer.hang_up()
    with pytest.raises(GatewayError, match="closed the connection"):
        await task
    task = call("status")
    request_id, _, _ = await peer.next_request()
    peer.send([1, request_id, None, {"transactions": 1}])
    assert await task == {"transactions": 1}


async def test_no_daemon(path, call):
    with pytest.raises(GatewayError, match="No gateway is listening") as caught:
        await call("status")
    assert caught.value.code == "unavailable"


async def test_a_silent_daemon_wears_out_the_patience(peer, path):
    with Client(path, patience=0.05) as client, pytest.raises(GatewayError, match="has not answered"):
        await asyncio.to_thread(client.status)


async def test_replies_find_their_tasks_in_any_order(peer, path):
    async with AsyncClient(path) as client:
        tasks = [asyncio.create_task(client.call("count", n=n)) for n in range(5)]
        requests = [await peer.next_request() for _ in tasks]
        for request_id, _, params in reversed(requests):
            peer.send([1, request_id, None, params])
            assert await tasks[params["n"]] == params


async def test_cancelling_the_reading_task_cancels_its_query_and_spares_the_others(peer, path):
    async with AsyncClient(path) as client:
        slow = asyncio.create_task(client.call("mine"))
        slow_id, _, _ = await peer.next_request()
        other = asyncio.create_task(client.call("status"))
        other_id, _, _ = await peer.next_request()
        slow.cancel()
        assert (await peer.next_request())[1:] == ("cancel", {"id": slow_id})
        peer.send([1, slow_id, {"code": "cancelled", "message": ""}, None], [1, other_id, None, {"ok": 1}])
        assert await other == {"ok": 1}


async def test_ctrl_c_cancels_the_query_in_the_daemon(peer, path):
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "gateway", "rules", "--socket", path, stderr=asyncio.subprocess.PIPE
    )
    request_id, _, _ = await peer.next_request()
    process.send_signal(signal.SIGINT)
    assert (await peer.next_request())[1:] == ("cancel", {"id": request_id})
    _, errors = await process.communicate()
    assert (process.returncode, errors) == (130, b"")


async def first_two_blocking(path):
    def run():
        with Client(path, patience=30) as client, closing(client.watch(min_support=0.5)) as events:
            return list(islice(events, 2))

    return await asyncio.to_thread(run)


async def first_two_asyncio(path):
    async with AsyncClient(path) as client, aclosing(client.watch(min_support=0.5)) as events:
        return [await anext(events), await anext(events)]


@pytest.mark.parametrize("first_two", [first_two_blocking, first_two_asyncio])
async def test_a_watch_keeps_events_that_come_with_its_reply_and_ends_when_closed(peer, path, first_two):
    task = asyncio.create_task(first_two(path))
    request_id, _, _ = await peer.next_request()
    events = [{"id": 7, "total": 1}, {"id": 8, "total": 2}, {"id": 7, "total": 3}]
    peer.send([1, request_id, None, {"id": 7}], *([2, "watch", [event]] for event in events))
    assert await task == [events[0], events[2]]
    assert (await peer.next_request())[1:] == ("cancel", {"watch": 7})


@pytest.mark.parametrize("first_two", [first_two_blocking, first_two_asyncio])
async def test_a_watch_that_the_daemon_ends_raises(peer, path, first_two):
    task = asyncio.create_task(first_two(path))
    request_id, _, _ = await peer.next_request()
    error = {"code": "limit", "message": "Narrow it."}
    peer.send([1, request_id, None, {"id": 7}], [2, "watch", [{"id": 7, "error": error}]])
    with pytest.raises(GatewayError, match="Narrow it"):
        await task


@given(st.integers(1, 20))
def test_a_reply_may_arrive_in_pieces(size):
    session = Session("socket")
    request_id, _ = session.request("items", {})
    data = msgpack.packb([1, request_id, None, {"items": ["a" * 30, "b"]}])
    for start in range(0, len(data), size):
        assert not session.answered(request_id)
        session.feed(data[start : start + size])
    assert session.take_result(request_id) == {"items": ["a" * 30, "b"]}


def test_another_kind_of_server_is_named_as_that():
    with pytest.raises(GatewayError, match="not a gateway"):
        Session("socket").feed(b"HTTP/1.1 400 Bad Request\r\n")
