"""Traffic, stops, kills, imports, renames and new bins in a seeded order, against a model of the history.

A kill is a copy of the state directory between two commits. For a long run, set GATEWAY_TEST_SEEDS=500.
"""

import asyncio
import os
import random
import shutil
from collections import Counter
from contextlib import AsyncExitStack
from typing import NamedTuple

import pytest

from gateway.service.state.corrections import BinLearning, Renaming
from tests.service.inside import write_csv

SEEDS = int(os.environ.get("GATEWAY_TEST_SEEDS", 2))
STEPS = 30
EVERY = 300
DEVICES = range(3)
SETTINGS = {"transactions": {"every": EVERY}, "window": {"block_size": 16, "blocks": 500}}


class Report(NamedTuple):
    """No two reports have the same flow, so each can be found again. Some come with a button press."""

    time: float
    device: int
    flow: float
    pressed: bool


class Site:
    """The devices, the broker and the daemon. `stored` is the model: the reports that must be kept."""

    def __init__(self, seed, inside, clocks, directory):
        self.random, self.inside, self.clocks, self.directory = random.Random(seed), inside, clocks, directory
        self.names = {device: f"pump{device}" for device in DEVICES}
        self.happened, self.stored, self.unacknowledged = [], set(), []
        self.stack, self.starts = AsyncExitStack(), 0

    def new_reports(self):
        time, reports = self.clocks.time() + 10, []
        for _ in range(self.random.choice([1, 4, 40])):
            time += EVERY + self.random.randrange(600)
            flow = self.random.choice([25, 42]) + (len(self.happened) + len(reports)) / 10_000
            reports.append(
                Report(time, self.random.choice(DEVICES), round(flow, 4), self.random.random() < 0.5)
            )
        self.happened += reports
        return reports

    def deliver(self, report):
        payload = {"flow": report.flow} | ({"action": "single"} if report.pressed else {})
        self.gateway.hear(f"zigbee2mqtt/{self.names[report.device]}", payload)
        self.unacknowledged.append(report)

    def receipts(self):
        received = set(self.unacknowledged)

        def acknowledge():
            self.stored |= received
            self.unacknowledged = [report for report in self.unacknowledged if report not in received]

        return {}, acknowledge

    async def start(self, *, session_kept=True):
        self.gateway = await self.stack.enter_async_context(self.inside(f"run{self.starts}", **SETTINGS))
        self.gateway.keeper.held.add_receipts(self.receipts)
        self.gateway.intake.listen(broker_forgot=not session_kept)
        queued, self.unacknowledged = self.unacknowledged, []
        if not session_kept:
            await self.gateway.daemon.commit()  # as the daemon does before it subscribes
        for report in queued if session_kept else ():
            self.deliver(report)
        self.list_devices()
        self.gateway.listen_until(
            self.clocks.time() + self.random.choice([2, 90])
        )  # within the backlog or not

    def list_devices(self):
        devices = [
            {"ieee_address": f"0x{device:016x}", "friendly_name": name} for device, name in self.names.items()
        ]
        self.gateway.hear("zigbee2mqtt/bridge/devices", devices)

    async def traffic(self):
        for report in self.new_reports():
            self.gateway.listen_until(report.time)
            self.deliver(report)
        self.gateway.listen_until(self.clocks.time() + EVERY)

    async def commit(self):
        if self.random.random() < 0.5:
            self.gateway.keeper.store.rewrite(None)  # a fold
        await self.gateway.daemon.commit()

    async def reload(self):
        await self.stack.aclose()
        await self.start()

    async def stop(self):
        await self.stack.aclose()
        await self.start_after_outage()

    async def kill(self, during=None):
        async with self.gateway.keeper.committer.turn:
            shutil.copytree(self.directory / f"run{self.starts}", self.directory / f"run{self.starts + 1}")
            at_the_kill = set(self.stored), list(self.unacknowledged)
        if during:
            await during
        await self.stack.aclose()
        self.starts += 1
        self.stored, self.unacknowledged = at_the_kill
        await self.start_after_outage()

    async def start_after_outage(self):
        self.unacknowledged += (missed := self.new_reports())
        self.clocks.run_to(missed[-1].time + 30)
        await self.start(session_kept=self.random.random() < 0.7)

    def recording(self):
        """One or two stretches of some devices, by a recorder whose clock is a little different."""
        devices, reports = self.random.sample(DEVICES, self.random.randint(1, 3)), set()
        for _ in range(self.random.randint(1, 2)):
            start = self.random.randrange(len(self.happened))
            reports |= {each for each in self.happened[start : start + 60] if each.device in devices}
        reports, late = reports or {self.happened[0]}, self.random.choice([0.25, 0.75])
        rows = [(each.time + late, self.names[each.device], "flow", each.flow) for each in reports]
        rows += [
            (each.time + late, self.names[each.device], "action", "single")
            for each in reports
            if each.pressed
        ]
        return write_csv(self.directory / "past.csv", sorted(rows)), reports

    async def import_file(self):
        path, reports = self.recording()
        await self.gateway.import_file(path)
        await self.gateway.daemon.commit()
        self.stored |= reports

    async def import_with_traffic(self):
        importing = asyncio.ensure_future(self.import_file())
        await asyncio.sleep(self.random.random() / 50)
        await self.traffic()
        await importing

    async def kill_during_import(self):
        path, reports = self.recording()
        importing = asyncio.ensure_future(self.gateway.import_file(path))
        await asyncio.sleep(self.random.random() / 20)
        await self.kill(during=importing)
        flows = {value for rows in (await self.gateway.history()).values() for _, value in rows}
        new = reports - self.stored - set(self.unacknowledged)
        assert len({report.flow in flows for report in new}) <= 1, "an import is stored whole or not at all"
        self.stored |= {report for report in new if report.flow in flows}

    async def rename(self):
        await self.gateway.daemon.commit()  # a message that is sent again would have its old topic
        one, other = self.random.sample(DEVICES, 2)
        if self.random.random() < 0.3:
            self.names[one], self.names[other] = self.names[other], self.names[one]
        else:
            self.names[one] = f"pump{self.random.randrange(10**6)}"
        self.list_devices()
        await self.gateway.daemon.commit()
        if self.random.random() < 0.3:
            await self.kill()
        await self.gateway.part(Renaming).look()

    async def learn_bins(self):
        await self.gateway.part(BinLearning).look()

    async def check(self):
        history, expected = await self.gateway.history(), self.stored | set(self.unacknowledged)
        now = {row["name"]: row["value"] for row in (await self.gateway.call("sensors"))["sensors"]}
        for device, name in self.names.items():
            assert history[f"{name}.flow"][-1][1] == now[f"{name}.flow"]
            own = [report for report in expected if report.device == device]
            flows = {value for _, value in history.pop(f"{name}.flow", [])} - {None}
            assert flows == {report.flow for report in own}, name
            presses = [value for _, value in history.pop(f"{name}.action", []) if value]
            assert len(presses) == sum(report.pressed for report in own), name
        assert history == {}

    async def check_window(self):
        """It has only today's names, its counts agree with its transactions, and it is what the disk has."""
        window = await self.gateway.window()
        assert [time for time, _ in window] == sorted(time for time, _ in window)
        counts = Counter(item for _, items in window for item in items)
        assert {item.split(".")[0] for item in counts} <= {"clock", *self.names.values()}
        listed = (await self.gateway.call("items"))["items"]
        assert {row["name"]: row["count"] for row in listed} == counts
        await self.reload()
        assert (await self.gateway.window())[: len(window)] == window


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_whatever_was_acknowledged_or_imported_is_stored_once(
    inside, clocks, short_path, monkeypatch, seed
):
    monkeypatch.setattr("gateway.store.segments.SEGMENT_CODES", 200)
    monkeypatch.setattr("gateway.service.state.rewriter._SEGMENT_BYTES_IN_MEMORY", 2000)
    monkeypatch.setattr("gateway.store.runs.LONGEST", 3 * 3600)
    monkeypatch.setattr("gateway.service.alerts.Alerting.run", lambda _: asyncio.sleep(0))
    site = Site(seed, inside, clocks, short_path)
    steps = [site.traffic, site.traffic, site.commit, site.reload, site.stop, site.kill, site.rename]
    steps += [site.import_file, site.import_with_traffic, site.kill_during_import, site.learn_bins]
    async with site.stack:
        await site.start(session_kept=False)
        for device in DEVICES:
            site.happened.append(Report(clocks.time(), device, 20.0 + device, True))
            site.deliver(site.happened[-1])
        await site.traffic()
        await site.commit()
        for step in site.random.choices(steps, k=STEPS):
            print(step.__name__, clocks.time())  # shown if it fails
            await step()
            await site.check()
        await site.check_window()
