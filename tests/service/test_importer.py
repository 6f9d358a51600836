"""`gateway import`, clause by clause, against a daemon that listened."""

import asyncio
import json
import random
import shutil
import sqlite3
import threading
import tracemalloc
from contextlib import AsyncExitStack, closing

import numpy as np
import pytest

from gateway.core.errors import GatewayError
from gateway.core.readings import SensorInfo
from gateway.service.importer.importer import Importer
from gateway.service.state import rewriter
from tests.ingest.feeding import MONDAY_NOON
from tests.sensors import test_columns as columns
from tests.service.inside import DAY, HOUR, START, write_csv
from tests.store.readings import trace_of
from tests.store.test_store import no_room


def door(*changes):
    return [(START + time, "hall", "door", value) for time, value in changes]


def busy(start, end, device="hall"):
    """A door that changes every ten minutes, and a temperature that changes every five."""
    doors = [
        (START + time, device, "door", ["open", "closed"][time // 600 % 2]) for time in range(start, end, 600)
    ]
    levels = [
        (START + time + 1, device, "temperature", 17 + time // 300 % 7) for time in range(start, end, 300)
    ]
    return sorted(doors + levels)


@pytest.mark.parametrize("seed", range(3))
async def test_an_import_gives_the_sensors_history_and_items_of_a_daemon_that_listened(
    inside, clocks, tmp_path, seed
):
    made, end = columns.readings(seed), MONDAY_NOON + columns.SPAN

    async def known(gateway):
        rows = (await gateway.call("sensors", at=end))["sensors"]
        sensors = [(row["name"], row["value"], row["label"], row["last_changed"]) for row in rows]
        return sensors, await gateway.history(), await gateway.window()

    clocks.offset = MONDAY_NOON - clocks.elapsed
    async with inside("listened", sensors=columns.EDGES) as gateway:
        gateway.listen_until(end, made)
        sensors, history, window = await known(gateway)
    assert len(sensors) > 8
    assert any("hall.door->closed" in items for _, items in window)
    clocks.run_to(end + HOUR)
    for path in columns.write_files(made, tmp_path):
        async with inside(path.stem, sensors=columns.EDGES) as gateway:
            await gateway.import_file(path)
        async with inside(path.stem, sensors=columns.EDGES) as gateway:
            assert await known(gateway) == (sensors, history, window)


async def test_live_data_wins_and_the_recording_fills_what_was_not_heard(inside, clocks, tmp_path):
    recorded = door((0, "closed"), (1000, "open"), (4000, "ajar"), (8000, "closed"), (11_500, "ajar"))
    recorded += [(START + 30, "shed", "lamp", "on"), (START + 5000, "shed", "lamp", "off")]
    clocks.run_to(START + HOUR)
    async with inside() as gateway:
        gateway.listen_until(START + 2 * HOUR, door((HOUR, "closed"), (5000, "open")))
    clocks.run_to(START + 3 * HOUR)
    async with inside() as gateway:
        gateway.listen_until(START + 4 * HOUR)
        assert (await gateway.call("history"))["outages"] == [[START + 2 * HOUR + 0.5, START + 3 * HOUR]]
        reply = await gateway.import_file(write_csv(tmp_path / "past.csv", sorted(recorded)))
        assert (reply["matched"], reply["unmatched"]) == (["hall.door"], ["shed.lamp"])
        history, window = await gateway.history(), dict(await gateway.window())
        assert (await gateway.call("history"))["outages"] == []
    assert [(time - START, value) for time, value in history["hall.door"]] == [
        *[(0, "closed"), (1000, "open"), (HOUR, "closed"), (5000, "open")],
        *[(8000, "closed"), (3 * HOUR, "open")],
    ]
    assert list(window) == list(range(START, START + 4 * HOUR + 1, 60))
    for time, items in window.items():
        expected = {
            f"{name}={[value for since, value in rows if since <= time][-1]}"
            for name, rows in history.items()
            if rows[0][0] <= time and (name == "hall.door" or time < START + 11_560)
        }
        assert {item for item in items if "=" in item and not item.startswith("clock")} == expected


@pytest.mark.parametrize("seed", range(4))
async def test_importing_again_changes_nothing(inside, clocks, tmp_path, seed):
    generator = random.Random(seed)
    shape = generator.choice(
        [{}, {"block_size": 7, "blocks": 3, "baseline_blocks": 1}, {"block_duration": "1h", "blocks": 2}]
    )
    spans = [sorted(generator.sample(range(0, 8 * HOUR, 600), 2)) for _ in range(2)]
    files = [write_csv(tmp_path / f"{number}.csv", busy(*span)) for number, span in enumerate(spans)]
    clocks.run_to(START + 5 * HOUR)
    async with inside(window=shape, history={"keep": generator.choice(["35d", "6h"])}) as gateway:
        gateway.listen_until(START + 6 * HOUR, door((5 * HOUR + 9, "ajar")))
        gateway.intake.stop_listening()
        clocks.run_to(START + 9 * HOUR)
        for path in files:
            await gateway.import_file(path)
        before = await gateway.history(), await gateway.window()
        assert len(before[0]["hall.temperature"]) > 1
        for path in files[::-1]:
            await gateway.import_file(path)
            assert (await gateway.history(), await gateway.window()) == before
        assert not (await gateway.import_file(files[0]))["changed"]


@pytest.fixture
def held_up(monkeypatch):
    """Makes an import wait while it builds the new window."""
    building, go_on, build = threading.Event(), threading.Event(), rewriter.segments_of
    monkeypatch.setattr(
        rewriter, "segments_of", lambda *given: (building.set(), go_on.wait(), build(*given))[-1]
    )
    yield building, go_on
    go_on.set()


async def test_a_kill_leaves_all_or_nothing_and_no_live_message_is_lost(
    inside, clocks, tmp_path, short_path, held_up
):
    building, go_on = held_up
    clocks.run_to(START + HOUR)
    async with inside() as gateway:
        gateway.listen_until(START + HOUR + 60, door((HOUR, "ajar")))
        importing = asyncio.ensure_future(
            gateway.import_file(write_csv(tmp_path / "past.csv", busy(0, HOUR)))
        )
        await asyncio.to_thread(building.wait)
        gateway.listen_until(START + HOUR + 300, door((HOUR + 100, "open"), (HOUR + 200, "closed")))
        gateway.keeper.store.rewrite(None)  # so that the commit folds, as one now and then does
        await gateway.daemon.commit()
        live = await gateway.history(), await gateway.window()
        async with gateway.keeper.committer.turn:
            shutil.copytree(short_path / "state", short_path / "during")
        gateway.hear("hall", {"door": "ajar"})
        go_on.set()
        await importing
        async with gateway.keeper.committer.turn:
            shutil.copytree(short_path / "state", short_path / "after")
        whole = await gateway.history(), await gateway.window()
    assert whole[0]["hall.door"][6:] == [*live[0]["hall.door"], (START + HOUR + 300.5, "ajar")]
    assert [time for time, _ in whole[1]] == [
        *range(START, START + 57 * 60, 60),
        *range(START + HOUR, START + HOUR + 301, 60),
    ]
    assert whole[1][-3:] == live[1][-3:]
    for name, expected in (("during", live), ("after", whole)):
        async with inside(name) as gateway:
            assert (await gateway.history(), await gateway.window()) == expected
            assert (await gateway.call("status"))["warnings"] == []


async def test_an_import_that_the_disk_refuses_is_whole_or_absent(inside, clocks, tmp_path, short_path):
    path = write_csv(tmp_path / "past.csv", busy(0, HOUR))
    clocks.run_to(START + HOUR)
    async with inside() as gateway:
        await gateway.daemon.commit()
        async with AsyncExitStack() as stack:
            with no_room():
                with pytest.raises(GatewayError, match="will be stored when a write succeeds"):
                    await gateway.import_file(path)
                # No retry may change the files between the refusal and the end of their copying.
                await stack.enter_async_context(gateway.keeper.committer.turn)
            shutil.copytree(short_path / "state", short_path / "killed")
        await gateway.daemon.commit()
    for name, transactions in (("killed", 0), ("state", 57)):
        async with inside(name) as gateway:
            assert (len(await gateway.window()), len(await gateway.history())) == (
                transactions,
                2 * bool(transactions),
            )


async def test_sensors_that_match_no_live_one_raise_no_alarm_and_carry_on_once_heard(
    inside, clocks, tmp_path
):
    clocks.run_to(START + 3 * DAY)
    async with inside() as gateway:
        reply = await gateway.import_file(write_csv(tmp_path / "past.csv", busy(0, DAY)))
        assert "raise no alarm" in reply["sentences"][1]
        gateway.listen_until(START + 3 * DAY + 2 * HOUR, [(START + 3 * DAY, "shed", "lamp", "on")])
        then = (await gateway.call("sensors", at=START + 2 * DAY))["sensors"]
        assert (then[0]["value"], then[0]["last_changed"]) == ("closed", START + DAY - 600)
        assert {row["health"] for row in (await gateway.call("sensors"))["sensors"]} == {"ok"}
        assert not [item for item in (await gateway.window())[-1][1] if item.startswith("hall")]
        gateway.hear("hall", {"door": "closed"})
        *_, ended, heard = (await gateway.history())["hall.door"]
        assert (ended, heard) == ((START + DAY - 239, None), (clocks.time(), "closed"))


async def test_watches_and_remembered_answers_follow_the_new_window(inside, clocks, tmp_path):
    watch = {"name": "often", "min_support": 0.9, "max_size": 1, "where": 'has("*.*=o*")'}
    clocks.run_to(START + HOUR)
    async with inside(window={"block_size": 10}, watches=[watch]) as gateway:

        async def watched(count):
            async with asyncio.timeout(60):
                while (await gateway.call("status"))["watches"][0]["itemsets"] != count:
                    await asyncio.sleep(0.01)

        lamps = [(START + time, "shed", "lamp", "on") for time in (HOUR, 2 * HOUR)]
        gateway.listen_until(START + 2 * HOUR, lamps)
        await watched(1)
        asked = {"min_support": 0.9, "max_size": 1, "where": 'has("hall*")'}
        assert list((await gateway.call("mine", **asked))["itemsets"]) == []
        fan = [(START + time, "hall", "fan", "on") for time in range(HOUR, 2 * HOUR + 1, 60)]
        assert (await gateway.import_file(write_csv(tmp_path / "past.csv", fan)))["transactions"] == 0
        assert len((await gateway.call("mine", **asked))["itemsets"]) == 1
        await watched(2)
        gateway.intake.flush()
        assert gateway.daemon.window.replaced_transactions == 0


async def test_an_import_keeps_what_a_smaller_window_has_set_aside(inside, clocks, tmp_path):
    async with inside() as gateway:
        gateway.listen_until(START + 3 * HOUR, busy(0, 3 * HOUR))
        before = await gateway.window()
    async with inside(window={"block_size": 10, "blocks": 2, "baseline_blocks": 0}) as gateway:
        assert (await gateway.import_file(write_csv(tmp_path / "a.csv", busy(0, 3 * HOUR, "shed"))))[
            "changed"
        ]
    async with inside() as gateway:
        after = await gateway.window()
    assert [(time, [item for item in items if "shed" not in item]) for time, items in after] == before
    assert "shed.door=closed" in after[-5][1]


async def test_what_is_too_old_or_in_the_future_is_told(inside, clocks, tmp_path):
    clocks.run_to(START + 2 * HOUR)
    async with inside(history={"keep": "1h"}) as gateway:
        reply = await gateway.import_file(write_csv(tmp_path / "past.csv", busy(0, 3 * HOUR)))
        times = [time for rows in (await gateway.history()).values() for time, _ in rows]
    assert "18 readings older than 1h" in reply["note"]
    assert "18 rows dated in the future" in reply["note"]
    assert START + HOUR == min(times) < max(times) <= START + 2 * HOUR


async def test_baskets_and_message_mode_are_imported_once(inside, clocks, tmp_path):
    (baskets := tmp_path / "shop.dat").write_text("bread milk\nbread\nbread milk\n")
    heard = [(START + time, "hall", "door", "open") for time in (10, 10, 500)]
    lines = [
        json.dumps({"time": time + 0.2, "topic": "hall", "payload": {"door": "open"}}) for time, *_ in heard
    ]
    (log := tmp_path / "log.jsonl").write_text("\n".join(lines))
    clocks.run_to(START + 400)
    for _ in range(2):
        async with inside(transactions={"mode": "message"}) as gateway:
            if not await gateway.window():
                gateway.listen_until(START + HOUR, heard[2:])
            for path in (baskets, log):
                await gateway.import_file(path)
            counts = (await gateway.call("count", itemsets=[["bread"], ["bread", "milk"], ["door=open"]]))[
                "counts"
            ]
            assert (counts, len(await gateway.window())) == ([3, 2, 3], 6)


async def test_a_wrong_piece_is_refused_and_ends_the_upload(inside):
    def packed(kind, *values):
        return np.array(values, kind).tobytes()

    piece = {"sensor": {"name": "a.b"}, "words": ["on"], "codes": packed("<i4", 0, -1)}
    piece |= {"times": packed("<f8", START - 9, START - 5), "numbers": packed("<f8", 0, 1)}
    basket = {
        "items": [{"name": "a"}],
        "lengths": packed("<i4", 1),
        "codes": packed("<i4", 0),
        "times": packed("<f8", 0),
    }
    wrong = [
        *({"sensor": sensor} for sensor in ({}, {"name": ""}, {"name": "a", "role": "x"}, {"name": 5})),
        *({"times": packed("<f8", *times)} for times in ([2, 1], [-1, 1], [1, np.nan], [1, np.inf], [1], [])),
        *({"codes": packed("<i4", 0, code)} for code in (1, -5)),
        {"numbers": packed("<f8", 0, np.inf)},
        {"times": b"abc"},
    ]
    cases = [("import_readings", piece | change) for change in wrong] + [
        ("import_transactions", basket | change)
        for change in ({"items": []}, {"lengths": packed("<i4", 2)}, {"items": [{"name": "a", "kind": "x"}]})
    ]

    def try_each(client):
        for method, params in cases:
            client.call("import_begin")
            for call, given in ((method, params), ("import_finish", {})):
                with pytest.raises(GatewayError) as refusal:
                    client.call(call, **given)
                assert refusal.value.code == "bad_request", params
        client.call("import_begin")
        client.call("import_readings", **piece)
        client.call("import_readings", **piece | {"sensor": {"name": "lock.password"}})
        return client.call("import_finish")

    async with inside() as gateway:
        assert (await gateway.with_client(try_each))["unmatched"] == ["a.b"]
        assert await gateway.history() == {"a.b": [(START - 9, "on"), (START - 5, 1)]}


async def test_many_baskets_travel_in_pieces_that_name_each_item_once(inside, tmp_path, monkeypatch):
    for name, size in (("_ITEMS_A_REQUEST", 7), ("_CODES_A_REQUEST", 40)):
        monkeypatch.setattr(f"gateway.local.importing.{name}", size)
    monkeypatch.setattr("gateway.service.importer.upload.MOST_BYTES", 30_000)
    generator = random.Random(0)
    baskets = [sorted(f"i{number}" for number in generator.sample(range(30), 5)) for _ in range(100)]
    (path := tmp_path / "shop.dat").write_text("\n".join(map(" ".join, baskets)))
    async with inside() as gateway:
        await gateway.import_file(path)
        assert [items for _, items in await gateway.window()] == baskets
        path.write_text(
            "\n".join(" ".join([*baskets[number][: 1 + number % 4], f"new{number}"]) for number in range(100))
        )
        with pytest.raises(GatewayError, match="Import it in parts"):
            await gateway.import_file(path)
        assert len(await gateway.window()) == 100


async def test_a_short_tick_takes_only_the_snapshots_that_the_window_can_hold(inside, clocks, tmp_path):
    clocks.run_to(START + 30 * DAY)
    path = write_csv(
        tmp_path / "past.csv", door(*((day * DAY, ["open", "closed"][day % 2]) for day in range(30)))
    )
    shape = {"block_size": 10, "blocks": 5, "baseline_blocks": 0}
    async with inside(transactions={"every": "10ms"}, window=shape) as gateway:
        tracemalloc.start()
        try:
            reply = await gateway.import_file(path)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert (reply["readings"], 49 <= reply["transactions"] <= 50, peak < 100e6) == (30, True, True)


async def test_a_live_sensor_has_had_its_value_since_the_recording_says(inside, clocks, tmp_path):
    clocks.run_to(START + HOUR)
    async with inside() as gateway:
        gateway.listen_until(START + 2 * HOUR, door((HOUR, "open")))
        await gateway.import_file(write_csv(tmp_path / "past.csv", door((0, "closed"), (600, "open"))))
        for changed in (START + 600, clocks.time()):
            assert (await gateway.call("sensors"))["sensors"][0]["last_changed"] == changed
            gateway.hear("hall", {"door": "closed"})


@pytest.mark.parametrize("ahead", [[], [(START + DAY, "hall", "door", "ajar")]])
async def test_a_recording_that_reaches_the_present_changes_nothing_the_second_time(
    inside, clocks, tmp_path, ahead
):
    path = write_csv(tmp_path / "past.csv", [*busy(0, HOUR), *door((HOUR - 1, "ajar")), *ahead])
    clocks.run_to(START + HOUR)
    async with inside() as gateway:
        await gateway.import_file(path)
        before = await gateway.history(), await gateway.window()
        clocks.run_to(START + HOUR + 200)
        assert not (await gateway.import_file(path))["changed"]
        assert (await gateway.history(), await gateway.window()) == before


async def test_a_longer_recording_counts_only_the_readings_that_are_new(inside, clocks, tmp_path):
    clocks.run_to(START + 3 * HOUR)
    async with inside() as gateway:
        await gateway.import_file(write_csv(tmp_path / "first.csv", busy(0, HOUR)))
        reply = await gateway.import_file(write_csv(tmp_path / "second.csv", busy(0, 2 * HOUR)))
    assert reply["readings"] == len(busy(HOUR, 2 * HOUR))


@pytest.mark.parametrize("whole_names", [False, True])
async def test_in_message_mode_too_live_data_wins(inside, clocks, tmp_path, whole_names):
    recorded = door((10, "ajar"), (2000, "ajar"))
    recorded += [(START + 2100, "hall", "lamp", "on"), (START + 2200, "shed", "door", "ajar")]
    path = write_csv(tmp_path / "past.csv", recorded)
    if whole_names:
        lines = [f"{time},{device}.{field},{value}\n" for time, device, field, value in recorded]
        path.write_text("time,sensor,value\n" + "".join(lines))
    async with inside(transactions={"mode": "message"}) as gateway:
        gateway.listen_until(START + HOUR, door((1000, "open"), (3000, "closed")))
        await gateway.import_file(path)
        assert [time - START for time, _ in await gateway.window()] == [10, 1000, 2100, 2200, 3000]


async def test_rows_in_the_future_take_no_room_from_the_past(inside, clocks, tmp_path):
    clocks.run_to(START + 4 * HOUR)
    shape = {"block_size": 10, "blocks": 2, "baseline_blocks": 1}
    async with inside(history={"keep": "5h"}, window=shape) as gateway:
        await gateway.import_file(write_csv(tmp_path / "past.csv", busy(0, 8 * HOUR)))
        assert (await gateway.history())["hall.door"][0] == (START, "open")


async def test_a_stray_row_in_the_future_does_not_stretch_a_recording_to_the_present(
    inside, clocks, tmp_path
):
    clocks.run_to(START + 5 * DAY)
    async with inside() as gateway:
        await gateway.import_file(write_csv(tmp_path / "later.csv", busy(2 * DAY, 2 * DAY + HOUR)))
        later = (await gateway.history())["hall.door"]
        rows = [*busy(0, 6 * HOUR), *door((3000 * DAY, "ajar"))]
        await gateway.import_file(write_csv(tmp_path / "earlier.csv", rows))
        assert (await gateway.history())["hall.door"][-len(later) :] == later


async def test_the_first_live_event_is_not_doubled_by_a_recorder_that_heard_it_sooner(
    inside, clocks, tmp_path
):
    presses = [(START + time, "hall", "action", "single") for time in (100, 1000, 2000)]
    async with inside(sensors=[{"match": "*.action", "event": True}]) as gateway:
        gateway.listen_until(START + HOUR, presses[1:])
        recorded = [(time - 0.25, *rest) for time, *rest in presses]
        await gateway.import_file(write_csv(tmp_path / "past.csv", recorded))
        assert [time - START for time, _ in (await gateway.history())["hall.action"]] == [99.75, 1000, 2000]


async def test_a_recording_takes_the_spelling_that_the_sensor_already_has(inside, clocks, tmp_path):
    clocks.run_to(START + HOUR)
    async with inside() as gateway:
        gateway.listen_until(START + 2 * HOUR, door((HOUR, "AJAR")))
        path = write_csv(tmp_path / "past.csv", door((0, "Ajar"), (600, "Shut"), (1200, "Ajar")))
        await gateway.import_file(path)
        assert [word for _, word in (await gateway.history())["hall.door"]] == ["AJAR", "Shut", "AJAR"]
        assert not any("hall.door=Ajar" in items for _, items in await gateway.window())
        assert not (await gateway.import_file(path))["changed"]


@pytest.mark.parametrize(("days", "other_days"), [({0, 9}, set()), ({4}, set(range(10)))])
async def test_an_import_removes_no_reading(inside, clocks, tmp_path, days, other_days):
    def light(device, days):
        times = (time for time in range(0, 10 * DAY, 1800) if time // DAY in days)
        return [(START + time, device, "light", ["on", "off"][time // 1800 % 2]) for time in times]

    def lit(window):
        return [(time, own) for time, items in window if (own := [each for each in items if "hall" in each])]

    clocks.run_to(START + 10 * DAY + HOUR)
    async with inside(transactions={"every": 600}) as gateway:
        await gateway.import_file(write_csv(tmp_path / "whole.csv", light("hall", range(10))))
        rows, window = (await gateway.history())["hall.light"], await gateway.window()
        await gateway.import_file(
            write_csv(tmp_path / "part.csv", sorted(light("hall", days) + light("shed", other_days)))
        )
        assert (len(rows), (await gateway.history())["hall.light"]) == (480, rows)
        assert lit(await gateway.window()) == lit(window)


@pytest.mark.parametrize(
    ("mode", "queued_first"), [("snapshot", True), ("message", True), ("snapshot", False)]
)
async def test_presses_that_were_both_queued_and_imported_count_once(
    inside, clocks, tmp_path, mode, queued_first
):
    presses = [(START + HOUR + 300 * number, "hall", "action", "single") for number in range(1, 7)]
    path, settings = write_csv(tmp_path / "past.csv", presses), {"transactions": {"mode": mode}}
    async with inside(**settings) as gateway:
        gateway.listen_until(START + HOUR, door((0, "open")))
    clocks.run_to(START + 2 * HOUR + 1)
    async with inside(**settings) as gateway:
        if not queued_first:
            await gateway.import_file(path)
        gateway.listen_until(START + 3 * HOUR, [(clocks.time(), *press[1:]) for press in presses])
        for _ in range(2):
            await gateway.import_file(path)
            rows = (await gateway.history())["hall.action"]
            assert [time for time, value in rows if value] == [press[0] for press in presses]
            if queued_first:
                assert str(await gateway.window()).count("action=single") == 6


async def test_a_source_fills_its_own_gap_once_though_the_broker_was_heard(inside, clocks):
    async def pieces():
        yield SensorInfo("hall.door"), trace_of([(START + 600.0, "open"), (START + 900.0, "closed")])
        yield SensorInfo("hall.door"), trace_of([(START + 1200.0, "open")])

    async with inside() as gateway:
        gateway.listen_until(START + HOUR, door((0, "open"), (600, "unavailable"), (1800, "open")))
        for changed in (True, False):
            assert (await gateway.part(Importer).fill(pieces(), START + 600, START + 1800))[
                "changed"
            ] == changed
        assert (await gateway.history())["hall.door"] == [
            (START, "open"),
            (START + 900, "closed"),
            (START + 1200, "open"),
        ]
        assert "hall.door=closed" in dict(await gateway.window())[START + 960]


async def test_a_small_import_rewrites_only_its_own_part_of_the_window(
    inside, clocks, tmp_path, monkeypatch, short_path
):
    def records():
        with closing(sqlite3.connect(short_path / "state" / "window.db")) as connection:
            return set(connection.execute("SELECT record FROM segments"))

    monkeypatch.setattr("gateway.store.segments.SEGMENT_CODES", 200)
    async with inside() as gateway:
        gateway.listen_until(START + DAY, busy(0, DAY))
        await gateway.daemon.commit()
        before = records()
        await gateway.import_file(write_csv(tmp_path / "past.csv", busy(5 * HOUR, 5 * HOUR + 900, "shed")))
        assert len(before - records()) <= 2 < len(before) / 10
        assert gateway.daemon.window.edition == 1


async def test_a_large_import_never_has_two_windows_in_the_tree(inside, clocks, tmp_path, monkeypatch):
    monkeypatch.setattr("gateway.store.segments.SEGMENT_CODES", 200)
    monkeypatch.setattr(rewriter, "_MOST_REPLACED_ITEMS", 1000)
    async with inside(watches=[{"name": "often", "min_support": 0.9}]) as gateway:
        gateway.listen_until(START + DAY, busy(0, DAY))
        window, replace, doubled = gateway.daemon.window, gateway.daemon.window.replace, []
        window.replace = lambda *given: (replace(*given), doubled.append(window.replaced_transactions))
        await gateway.import_file(write_csv(tmp_path / "past.csv", busy(0, DAY, "shed")))
        assert 0 < max(doubled) < window.transactions / 4
