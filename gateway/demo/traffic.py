"""The house's reports as MQTT messages: its past as a recording to import, and its present to a broker."""

import asyncio
import json
import time
from itertools import chain
from pathlib import Path

import aiomqtt

from gateway.core.calendar import DAY
from gateway.demo.house import Devices, HouseMessage, simulate

DAYS = 14  # the default window and its baseline


class HouseTraffic:
    """One run of the house, from two weeks before `now`."""

    def __init__(self, now: float) -> None:
        self._now = now
        self._reports = simulate(now - DAYS * DAY, now)
        self._latest: Devices = {}

    def record_past(self, path: Path) -> None:
        """Write what `gateway record` would have, had it been listening."""
        with path.open("w", encoding="utf-8") as file:
            for report in self._reports:
                if report.time >= self._now:
                    self._reports = chain([report], self._reports)
                    break
                self._latest[report.topic] = report.fields
                print(
                    json.dumps({"time": report.time, "topic": report.topic, "payload": report.fields}),
                    file=file,
                )
            # The recording runs right up to now, as if each device had just been asked.
            for topic, fields in self._latest.items():
                print(json.dumps({"time": self._now, "topic": topic, "payload": fields}), file=file)

    async def tell_states(self, client: aiomqtt.Client) -> int:
        """Every device says how it stands, as when a bridge starts. Returns how many spoke."""
        for topic, fields in self._latest.items():
            await _publish(client, HouseMessage(self._now, topic, fields))
        return len(self._latest)

    async def live(self, client: aiomqtt.Client) -> None:
        """Carry on in real time, until cancelled."""
        for report in self._reports:
            await asyncio.sleep(report.time - time.time())
            await _publish(client, report)


async def _publish(client: aiomqtt.Client, report: HouseMessage) -> None:
    await client.publish(report.topic, json.dumps(report.fields), qos=1)
