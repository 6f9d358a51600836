"""The house's readings as MQTT messages: its past straight into a pipeline, and its present to a broker."""

import asyncio
import json
import time
from collections.abc import Iterator
from itertools import cycle, islice

import aiomqtt

from gateway.core.items import Batch
from gateway.demo.house import DAY, MINUTE, Devices, Moment, simulate
from gateway.ingest import Pipeline

DAYS = 14  # the default window and its baseline
HEARTBEAT_MINUTES = 20
# So that there is traffic to see, one device or another repeats itself this often.
LIVE_PAUSE = 0.25


class Traffic:
    def __init__(self, now: float, seed: int = 1) -> None:
        self._moments = simulate(now - DAYS * DAY, seed=seed, fault_at=now - DAY)
        self._sent: Devices = {}

    def past(self, pipeline: Pipeline, every: float) -> Batch:
        """Live through the days before now, taking a snapshot every so many seconds."""
        for minute, moment in enumerate(islice(self._moments, DAYS * DAY // MINUTE)):
            for topic in moment.devices if minute % HEARTBEAT_MINUTES == 0 else self._changed(moment):
                pipeline.receive(topic, json.dumps(moment.devices[topic]).encode(), False, moment.time)
            self._sent = moment.devices
            for tick in range(int(MINUTE / every)):
                pipeline.tick(moment.time + tick * every)
        batch = pipeline.drain()
        assert batch
        return batch

    async def present(self, client: aiomqtt.Client) -> None:
        """Carry on from there in real time, until cancelled."""
        repeating = cycle(self._sent)
        for moment in self._moments:
            due = list(self._changed(moment))
            self._sent = moment.devices
            while due or time.time() < moment.time + MINUTE:
                topic = due.pop() if due else next(repeating)
                await client.publish(topic, json.dumps(moment.devices[topic]))
                await asyncio.sleep(0 if due else LIVE_PAUSE)

    def _changed(self, moment: Moment) -> Iterator[str]:
        return (topic for topic, readings in moment.devices.items() if readings != self._sent.get(topic))
