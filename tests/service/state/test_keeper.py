"""Nothing is acknowledged or let go before it is stored, whatever fails on the way."""

import asyncio
import json
import random
import shutil
import threading

import msgpack
import pytest

from gateway.service.state import committer, retention
from gateway.service.state.corrections import Renaming
from gateway.store import records
from gateway.store.database import Database
from tests.harness import ITEMS
from tests.service.inside import DAY, HOUR, START, Clocks

AWKWARD = [
    *[
        2**64 - 1,
        2**64,
        -(2**63) - 1,
        10**400,
        1e308,
        -1e308,
        5e-324,
        -0.0,
        float("inf"),
        float("nan"),
        0,
        1,
        21.5,
    ],
    *[
        "",
        "on",
        "\ud800",
        "a\0b",
        "é" * 400,
        "1e999",
        "unavailable",
        "18446744073709551616",
        None,
        True,
        [],
        {},
    ],
]
FIELDS = ["temperature", "action", "battery", "value", "power", "state", "\udfff", "", "a.b=c"]
TOPICS = ["hall", "zigbee2mqtt/plug", "tele/x/SENSOR", "till/1", "barn", "homeassistant/sensor/x/config"]


def awkward_payload(generator):
    def value():
        return generator.choice(AWKWARD)

    shapes = [
        value,
        lambda: [value(), value()],
        lambda: {generator.choice(FIELDS): value() for _ in range(3)},
        lambda: [{"bn": "barn/", "bv": value(), "bt": value(), "n": "level", "v": value(), "u": value()}],
        lambda: [{"bn": "barn/", "bv": 2**64 - 1, "n": "level", "v": 1}],
        lambda: {
            "state_topic": "hall",
            "name": value(),
            "unit_of_measurement": value(),
            "expire_after": value(),
        },
    ]
    made = generator.choice(shapes)()
    try:
        data = msgpack.packb(made) if generator.random() < 0.3 else json.dumps(made).encode()
    except (OverflowError, ValueError):
        data = json.dumps(made).encode()
    return data[: generator.randrange(len(data))] if generator.random() < 0.05 else data


@pytest.mark.parametrize("mode", ["snapshot", "message"])
@pytest.mark.parametrize("seed", range(2))
async def test_no_payload_stops_a_commit_or_is_changed_by_a_restart(inside, clocks, mode, seed):
    generator, before = random.Random(seed), None
    baskets = [{"topic": "till/#", "profile": "items"}] if mode == "message" else []
    settings = {"transactions": {"mode": mode}, "sources": [*baskets, {"topic": "#"}]}

    def held(gateway):
        history = gateway.daemon.open_history()
        rows = {name: history.trace(name) for name in history.sensors}
        return {name: [each.value(row) for row in range(len(each.times))] for name, each in rows.items()}

    for _ in range(3):
        async with inside(**settings) as gateway:
            assert before in (None, (held(gateway), gateway.daemon.window.transactions))
            gateway.intake.listen()
            for _ in range(25):
                for _ in range(20):
                    clocks.elapsed += 61
                    gateway.hear(generator.choice(TOPICS), awkward_payload(generator))
                gateway.tick()
                await gateway.daemon.commit()
            await gateway.part(Renaming).look()  # a changed unit renames a past, in the background
            await gateway.daemon.commit()
            status = await gateway.call("status")
            assert not [line for line in status["warnings"] if "fault" in line]
            assert not [problem for problem in status["problems"] if "fault" in problem["reason"]]
            assert status["durable"] == status["transactions"] > 0
            await gateway.call("history"), await gateway.call("sensors", at="now")
            before = held(gateway), status["transactions"]


@pytest.mark.parametrize("broken", ["flush", "pack_item", "encode", "append"])
async def test_a_fault_on_the_way_to_the_disk_acknowledges_nothing_and_loses_nothing(
    inside, monkeypatch, broken
):
    def fail(*_):
        raise OverflowError

    async with inside() as gateway:
        await gateway.daemon.commit()
        acknowledged = []
        gateway.keeper.held.add_receipts(lambda: ({}, lambda: acknowledged.append(True)))
        gateway.listen_until(START + 300, [(START, "hall", "door", "open")])
        with monkeypatch.context() as patch:
            patch.setattr({"flush": gateway.intake, "append": Database}.get(broken, records), broken, fail)
            assert not await gateway.keeper.committer.commit()
        assert (acknowledged, gateway.daemon.status()["durable"]) == ([], 0)
        assert "OverflowError" in gateway.daemon.status()["storage"]["error"]
        assert await gateway.keeper.committer.commit()
        assert acknowledged
    async with inside() as gateway:
        assert (len(await gateway.window()), await gateway.history()) == (6, {"hall.door": [(START, "open")]})


async def test_held_state_that_cannot_be_packed_costs_no_transaction(inside):
    async with inside() as gateway:
        gateway.keeper.held.add_holder("broken/", lambda: msgpack.packb(2**64))
        gateway.listen_until(START + 300, [(START, "hall", "door", "open")])
        await gateway.daemon.commit()
        status = gateway.daemon.status()
        assert (status["durable"], "(broken) was not stored" in status["warnings"][0]) == (6, True)


async def test_a_write_that_hangs_is_reported_and_holds_nobody_up(inside, monkeypatch):
    released, append = threading.Event(), Database.append
    monkeypatch.setattr(committer, "HUNG_AFTER", 0.05)
    async with inside() as gateway:
        await gateway.keeper.committer.commit_patiently()
        monkeypatch.setattr(Database, "append", lambda *given: (released.wait(), append(*given)))
        gateway.listen_until(START + 300, [(START, "hall", "door", "open")])
        try:
            async with asyncio.timeout(60):
                assert [await gateway.keeper.committer.commit() for _ in range(2)] == [False, False]
                status = await gateway.call("status")
                assert (status["durable"], list(await gateway.history())) == (0, ["hall.door"])
            assert "has not finished" in status["storage"]["error"]
        finally:
            released.set()
        assert await gateway.keeper.committer.commit_patiently()
        assert gateway.daemon.status()["durable"] == 6


def test_a_deleted_state_directory_is_written_again(broker, start_gateway):
    gateway = start_gateway(ITEMS, storage={"sync_every": "50ms"})
    broker.publish([("lab/n", [number]) for number in range(20)])
    gateway.wait_for(durable=20)
    gateway.state.rename(
        gateway.directory / "going"
    )  # so that the daemon cannot refill it while it is emptied
    shutil.rmtree(gateway.directory / "going")
    assert "were deleted" in gateway.wait_for(lambda status: status["warnings"])["warnings"][0]
    gateway.kill()
    assert gateway.start().call("status")["window"]["transactions"] == 20


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr("gateway.store.segments.SEGMENT_CODES", 100)


@pytest.mark.usefixtures("small_segments")
async def test_a_window_comes_back_whole_after_any_run_of_smaller_ones(inside):
    small = {"block_size": 10, "blocks": 2, "baseline_blocks": 0}
    timed = {"block_duration": "10m", "blocks": 1, "baseline_blocks": 0}
    for turn, shape in enumerate([{}, small, timed, small | {"blocks": 1}, timed | {"blocks": 9}, {}]):
        async with inside(window=shape) as gateway:
            if turn == 5:
                assert len(await gateway.window()) == 1 + 5 * 120
            gateway.listen_until(
                START + (turn + 1) * 2 * HOUR, [(gateway.clocks.time(), "hall", "door", "open")]
            )
            assert turn in (0, 5) or "blocks = 168" in gateway.daemon.status()["warnings"][0]


@pytest.mark.usefixtures("small_segments")
async def test_what_no_longer_fits_goes_after_a_week_of_running(inside, monkeypatch):
    monkeypatch.setattr(retention, "time", running := Clocks())
    large = {"transactions": {"every": "1h"}}
    small = large | {
        "window": {"block_size": 10, "blocks": 1, "baseline_blocks": 0},
        "history": {"keep": "1d"},
    }
    async with inside(**large) as gateway:
        gateway.listen_until(
            START + 20 * DAY, [(START + day * DAY, "hall", "power", day) for day in range(20)]
        )
    for days, is_whole in ((6, True), (8, False)):
        for _ in range(2):
            async with inside(**small) as gateway:
                running.elapsed += days / 2 * DAY
                assert bool(gateway.daemon.status()["warnings"]) == (is_whole or _ == 0)
        async with inside(**large) as gateway:
            assert (len(await gateway.window()) == 481) == is_whole
            assert (len((await gateway.history())["hall.power"]) == 20) == is_whole
