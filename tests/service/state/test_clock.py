"""Steps of the system clock."""

import asyncio
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.service.alerts import Alerting
from gateway.service.state.clock import SteadyClock
from gateway.service.state.corrections import ClockCorrecting
from gateway.service.state.intake import Intake
from tests.service.inside import DAY, HOUR, START, YEAR, Clocks

MINUTE = 60
TAKE_SNAPSHOTS = Intake.take_snapshots  # `inside` replaces it


@given(st.lists(st.sampled_from([0, 0, 30, -30, 3000, -3000]), max_size=8))
def test_the_clock_never_runs_back_or_leaps_far_and_meets_the_wall_clock_again(steps):
    clocks = Clocks()
    clock = SteadyClock(100, clocks, lambda before, after: None)
    before = clock.now()
    for step in steps:
        clocks.elapsed, clocks.offset = clocks.elapsed + 10, clocks.offset + step
        now = clock.now()
        assert 0 < now - before <= 110
        before = now
    for _ in range(1000):
        clocks.elapsed += 50
        now = clock.now()
    assert now == clocks.time()


@pytest.mark.parametrize("step", [YEAR, -YEAR])
async def test_a_clock_step_neither_empties_the_window_nor_adds_snapshots(monkeypatch, inside, clocks, step):
    listening_ticks = iter(range(20))

    async def sleep(seconds):
        clocks.elapsed += seconds
        clocks.offset += step * (next(listening_ticks) == 10)

    shape = {"block_duration": "1h", "blocks": 24, "baseline_blocks": 0}
    async with inside(window=shape, transactions={"every": 10}) as gateway:
        gateway.intake.listen()
        gateway.hear("hall", {"door": "open"})
        with monkeypatch.context() as patch:
            patch.setattr("gateway.service.state.intake.asyncio", SimpleNamespace(sleep=sleep))
            with pytest.raises(RuntimeError, match="StopIteration"):
                await TAKE_SNAPSHOTS(gateway.intake)
        assert (gateway.daemon.window.span()["transactions"], clocks.elapsed) == (20, 211)
        assert "364d23h" in gateway.intake.clock.warnings()[0]


def seconds_pass(gateway, count):
    """Each second has a change and a snapshot."""
    gateway.intake.listen()
    for _ in range(count):
        gateway.clocks.elapsed += 1
        gateway.hear("hall", {"door": ["open", "closed"][int(gateway.clocks.elapsed) % 2]})
        gateway.tick()


async def times_in(gateway):
    return [time for time, _ in await gateway.window()], [
        time for time, _ in (await gateway.history())["hall.door"]
    ]


async def test_a_clock_that_is_a_year_ahead_for_a_second_leaves_no_trace(inside, clocks):
    async with inside() as gateway:
        for step, seconds in ((0, 3), (YEAR, 1), (-YEAR, 3)):
            clocks.offset += step
            seconds_pass(gateway, seconds)
    async with inside() as gateway:
        seconds_pass(gateway, 2)
        assert await times_in(gateway) == ([START + second for second in range(1, 10)],) * 2


@pytest.mark.parametrize("restarts", [False, True])
async def test_times_from_a_clock_that_was_ahead_for_longer_are_moved_back(inside, clocks, restarts):
    async with inside() as gateway:
        seconds_pass(gateway, 30)
        clocks.offset += YEAR
        seconds_pass(gateway, 30)
        gateway.keeper.store.rewrite(None)  # a fold, which expires old runs
        await gateway.daemon.commit()
        assert gateway.keeper.now() == clocks.time()
        clocks.offset -= YEAR
        if not restarts:
            seconds_pass(gateway, 12)
            await gateway.part(ClockCorrecting).look()
    async with inside() as gateway:
        seconds_pass(gateway, 12 * restarts + 5)
        for times in await times_in(gateway):
            assert times == sorted(times)
            assert (len(times), times[:30], times[-1]) == (77, list(range(START + 1, START + 31)), START + 77)


async def test_a_clock_that_is_behind_after_a_boot_moves_nothing(inside, clocks):
    async with inside() as gateway:
        gateway.listen_until(START + 2 * HOUR, [(START, "hall", "door", "open")])
        before = await gateway.window()
    clocks.offset -= YEAR
    async with inside() as gateway:
        assert await gateway.window() == before
        assert "ahead of it" in (await gateway.call("status"))["warnings"][0]


@pytest.mark.parametrize("restarts", [False, True])
async def test_an_alert_raised_while_the_clock_was_ahead_gets_its_right_date(inside, clocks, restarts):
    async def alert_of(gateway, *, cleared):
        async with asyncio.timeout(120):
            while True:
                gateway.clocks.elapsed += 10
                gateway.part(Alerting).history_imported()  # so that it judges at once
                await asyncio.sleep(0.02)
                for alert in (await gateway.call("alerts", since=0))["alerts"]:
                    if alert["sensors"] == ["remote.battery"] and bool(alert["cleared"]) == cleared:
                        return alert

    async with inside() as gateway:
        seconds_pass(gateway, 30)
        clocks.offset += 3 * DAY
        seconds_pass(gateway, 30)
        gateway.hear("remote", {"battery": 3})
        ahead = await alert_of(gateway, cleared=False)
        clocks.offset -= 3 * DAY
        if not restarts:
            seconds_pass(gateway, 12)
            await gateway.part(ClockCorrecting).look()
            await asyncio.sleep(0.1)
    async with inside() as gateway:
        seconds_pass(gateway, 5)
        gateway.hear("remote", {"battery": 100})
        alert = await alert_of(gateway, cleared=True)
    assert (alert["id"], alert["raised"]) == (
        ahead["id"],
        pytest.approx(ahead["raised"] - 3 * DAY, abs=MINUTE),
    )
    assert alert["since"] <= alert["raised"] < alert["cleared"] <= clocks.time()


async def test_a_clock_that_was_ahead_from_the_start_of_a_run_leaves_earlier_sensors_alone(inside, clocks):
    async with inside() as gateway:
        gateway.listen_until(START + 60, [(START, "shed", "lamp", "on")])
    clocks.offset += YEAR
    async with inside() as gateway:
        seconds_pass(gateway, 30)
    clocks.offset -= YEAR
    async with inside() as gateway:
        seen = {row["name"]: row["last_seen"] for row in (await gateway.call("sensors"))["sensors"]}
    assert seen == {"shed.lamp": START, "hall.door": pytest.approx(clocks.time(), abs=1)}
