"""The `history` and `sensors` queries of a daemon, and the bins that it learns."""

import csv
import io
import json
import random
import shutil

import pytest
from click.testing import CliRunner

from gateway.cli.main import gateway as command
from gateway.core.errors import GatewayError
from gateway.service.state.corrections import BinLearning
from tests.service.inside import DAY, HOUR, START, write_csv

READINGS = [
    (START + 10, "hall", "door", "open"),
    (START + 20.25, "hall", "temperature", 19.5),
    (START + 100, "hall", "door", "open"),
    (START + 200, "hall", "action", "single"),
    (START + 300, "hall", "door", "unavailable"),
    (START + 400, "hall", "door", "closed"),
    (START + 500, "hall", "action", "single"),
    (START + 600, "hall", "temperature", 23.25),
]


@pytest.fixture
async def hall(inside):
    async with inside() as gateway:
        gateway.listen_until(START + HOUR, READINGS)
        yield gateway


async def test_the_history_has_each_change_at_its_time_before_and_after_a_restart(inside):
    expected = {
        "hall.action": [(START + 200, "single"), (START + 500, "single")],
        "hall.door": [(START + 10, "open"), (START + 300, None), (START + 400, "closed")],
        "hall.temperature": [(START + 20.25, 19.5), (START + 600, 23.25)],
    }
    for readings in (READINGS, [], []):
        async with inside() as gateway:
            gateway.listen_until(gateway.clocks.time() + HOUR, readings)
            assert await gateway.history() == expected


async def test_a_period_starts_with_the_value_in_force_and_leaves_out_its_end(hall):
    assert await hall.history(since=START + 250, until=START + 600) == {
        "hall.action": [(START + 500, "single")],
        "hall.door": [(START + 250, "open"), (START + 300, None), (START + 400, "closed")],
        "hall.temperature": [(START + 250, 19.5)],
    }
    assert list(await hall.history(sensors=["*.d??r", "hall.action"])) == ["hall.action", "hall.door"]
    assert "Did you mean hall.door?" in (await hall.call("history", sensors=["hal.door"]))["note"]


async def test_sensors_at_a_moment_say_since_when_they_had_their_values(hall):
    async def at(**params):
        rows = (await hall.call("sensors", **params))["sensors"]
        return {row["name"][5:]: (row["value"], row["label"], row["last_changed"] - START) for row in rows}

    assert await at(at=START + 20) == {"door": ("open", "open", 10)}
    assert (await at(at="today 12:05"))["door"] == (None, None, 300)
    assert (await at(until=START + 600))["temperature"] == (19.5, "18..20", 20.25)
    assert list(await at(since=START + 310, until=START + 390)) == ["temperature"]
    assert "begins later" in (await hall.call("sensors", at="yesterday 03:00"))["note"]
    with pytest.raises(GatewayError, match="not a time"):
        await hall.call("sensors", at="teatime")


async def test_the_command_pages_through_what_one_answer_cannot_hold(hall, monkeypatch, tmp_path):
    monkeypatch.setattr("gateway.queries.history._BYTES_A_ROW", 10**8)
    assert (await hall.call("history"))["remaining"] == ["hall.door", "hall.temperature"]

    async def run(*arguments):
        given = ["history", "--socket", str(hall.socket), *map(str, arguments)]
        result = await hall.with_client(lambda _: CliRunner().invoke(command, given))
        assert result.exit_code == 0, result.output
        return result.stdout

    rows = list(csv.DictReader(io.StringIO(await run("--format", "csv"))))
    assert [row["value"] for row in rows] == ["single", "single", "open", "", "closed", "19.5", "23.25"]
    assert len(json.loads(await run("--format", "json"))["series"]) == 3
    assert "unknown" in await run("*door")
    parquet = pytest.importorskip("pyarrow.parquet")
    await run("--output", tmp_path / "out.parquet")
    assert parquet.read_table(tmp_path / "out.parquet")["number"].to_pylist()[-3:] == [None, 19.5, 23.25]


async def test_a_fast_number_keeps_its_lowest_highest_and_last_however_often_it_is_committed(inside, clocks):
    values = [5, 6, 2, 7, 9, 8, 7, 6, 5, 4]
    async with inside() as gateway:
        gateway.listen_until(START, [(START, "pump", "flow", 3)])
        await gateway.daemon.commit()
        for second, value in enumerate(values, 61):
            clocks.run_to(START + second)
            gateway.hear("pump", {"flow": value})
            await gateway.daemon.commit()
        assert [value for _, value in (await gateway.history())["pump.flow"]] == [3, 2, 9, 4]


async def test_readings_are_shown_for_keep_and_a_pinned_baseline_for_longer(inside):
    days = [(START + day * DAY, "hall", "temperature", 10 + day) for day in range(10)]
    settings = {"history": {"keep": "2d"}, "transactions": {"every": "6h"}}
    async with inside(alerts={"baseline_until": START + 3 * DAY}, **settings) as gateway:
        for day, reading in enumerate(days):
            gateway.listen_until(START + day * DAY + HOUR, [reading])
            gateway.keeper.store.rewrite(None)
            await gateway.daemon.commit()
        reply = await gateway.call("history")
        assert reply["series"][0]["values"] == [11, 12, 17, 18, 19]
        assert reply["outages"] == [[START + 3 * DAY, reply["end"] - 2 * DAY]]
    async with inside(**settings) as gateway:
        assert [value for _, value in (await gateway.history())["hall.temperature"]] == [17, 18, 19]


async def test_bins_are_learnt_for_a_number_that_the_built_in_ones_cannot_see_vary(inside):
    generator = random.Random(0)
    levels = {"flow": (25, 42), "owned": (25, 42), "temperature": (17, 25)}
    readings = [
        (START + time, "pump", field, round(pair[time // HOUR % 2] + generator.random(), 2))
        for time in range(0, 8 * HOUR, 120)
        for field, pair in levels.items()
    ]
    rules = [{"match": "pump.owned", "edges": [1000]}]

    def others(window):
        return [(time, [item for item in items if "flow" not in item]) for time, items in window]

    async with inside(sensors=rules) as gateway:
        gateway.listen_until(START + 8 * HOUR - 60, readings)
        before = await gateway.window()
        await gateway.part(BinLearning).look()
        gateway.listen_until(START + 8 * HOUR)
    async with inside(sensors=rules) as gateway:
        (learnt,), after = (await gateway.call("status"))["learnt"], await gateway.window()
        await gateway.part(BinLearning).look()
        assert await gateway.window() == after
    assert learnt["sensor"] == "pump.flow"
    assert others(after[:-1]) == others(before)
    flows = [[item for item in items if "flow=" in item] for _, items in after]
    assert len({item for _, items in before for item in items if "flow=" in item}) == 1
    assert {len(items) for items in flows} == {1}
    low, high = ({items[0] for at, items in enumerate(flows[:-1]) if at // 60 % 2 == half} for half in (0, 1))
    assert not low & high
    assert flows[-1] == flows[-2]


async def test_numbers_that_were_queued_during_a_stop_are_all_kept_in_order(inside, clocks):
    numbers = random.Random(0).sample(range(2, 500), 50)
    async with inside() as gateway:
        gateway.listen_until(START + 60)
    clocks.run_to(START + HOUR)
    async with inside() as gateway:
        gateway.intake.listen()
        for number in numbers:
            gateway.hear("pump", {"flow": number})
        gateway.listen_until(
            START + HOUR + 300, [(START + HOUR + 200 + n, "pump", "flow", 600 + n) for n in range(9)]
        )
    for _ in range(2):  # from the journal, and then from a run
        async with inside() as gateway:
            gateway.listen_until(clocks.time() + 60, [(clocks.time(), "pump", "flow", 608)])
            times, values = zip(*(await gateway.history())["pump.flow"], strict=True)
            assert (list(values), list(times)) == ([*numbers, 600, 608], sorted(set(times)))


def called_a_diagnostic(gateway):
    description = {"state_topic": "hall", "value_template": "{{ value_json.light }}", "unique_id": "light"}
    gateway.hear("homeassistant/sensor/hall/light/config", description | {"entity_category": "diagnostic"})


def joined_by_a_second_device(gateway):
    for number in range(4):
        gateway.hear("hall", {"id": f"lamp{number % 2}", "light": "on"})


def crowded_out(gateway):
    for number in range(300):
        gateway.clocks.elapsed += 1
        gateway.hear(f"junk/{number:012x}", {"level": number})
        gateway.daemon.open_history()


@pytest.mark.parametrize("trouble", [called_a_diagnostic, joined_by_a_second_device, crowded_out])
async def test_a_sensor_that_leaves_the_registry_keeps_its_history(inside, clocks, tmp_path, trouble):
    past = [(START + 1800 * number, "hall", "light", ["on", "off"][number % 2]) for number in range(48)]
    clocks.run_to(START + DAY)
    async with inside(items={"max_sensors": 20}) as gateway:
        await gateway.import_file(write_csv(tmp_path / "past.csv", past))
        gateway.listen_until(START + DAY + 60, [(START + DAY, "hall", "light", "on")])
        trouble(gateway)
        assert len(gateway.daemon.open_history().sensors) <= 60
    async with inside() as gateway:
        assert (await gateway.history())["hall.light"][:48] == [(time, value) for time, *_, value in past]


async def test_a_sensor_that_was_heard_for_a_moment_is_not_listed_as_an_imported_one(inside, tmp_path):
    async with inside() as gateway:
        gateway.intake.listen()
        gateway.hear("hall", {"light": "on"})
        gateway.clocks.elapsed += 1
        called_a_diagnostic(gateway)
        await gateway.import_file(write_csv(tmp_path / "past.csv", [(START - HOUR, "shed", "door", "open")]))
        assert [row["name"] for row in gateway.daemon.sensor_rows()] == ["shed.door"]


async def test_a_crowded_history_takes_a_new_sensor_whole_once_it_has_stayed(inside, clocks):
    async with inside(items={"max_sensors": 20}) as gateway:
        crowded_out(gateway)
        first = clocks.time() + 120
        gateway.listen_until(
            first + 60, [(first, "hall", "door", "open"), (first + 30, "hall", "door", "closed")]
        )
        assert "gateway forget" in str((await gateway.call("status"))["warnings"])
        gateway.listen_until(first + 2 * HOUR)
        assert (await gateway.history())["hall.door"] == [(first, "open"), (first + 30, "closed")]


async def test_the_last_events_before_a_kill_count_as_heard(inside, clocks, tmp_path, short_path):
    """A burst shares one time, which was also where the listening ended, so an import took it for unheard."""
    async with inside() as gateway:
        gateway.listen_until(START + 70, [(START + 10, "hall", "action", "single")])
        for _ in range(49):
            gateway.hear("hall", {"action": "single"})
        await gateway.daemon.commit()
        async with gateway.keeper.committer.turn:
            shutil.copytree(short_path / "state", short_path / "killed")
    clocks.run_to(START + HOUR)
    async with inside("killed") as gateway:
        past = [(START - 100, "hall", "action", "double"), (START + 200, "shed", "lamp", "on")]
        await gateway.import_file(write_csv(tmp_path / "past.csv", past))
        assert [value for _, value in (await gateway.history())["hall.action"]] == ["double"] + [
            "single"
        ] * 50


async def test_presses_between_quick_restarts_all_count(inside, tmp_path):
    """None is an echo of the one before the restart, or one that an import has brought already."""
    for restart in range(4):
        async with inside() as gateway:
            gateway.intake.listen()
            for _ in range(3):
                gateway.hear("hall", {"action": "single"})
            gateway.clocks.elapsed += 0.5
            await gateway.import_file(write_csv(tmp_path / "past.csv", [(START - 99, "shed", "lamp", "on")]))
            assert len((await gateway.history())["hall.action"]) == 3 * (restart + 1)
