"""A pipeline with a clock that the test steps."""

import json
from datetime import UTC, datetime

from gateway.config import Config
from gateway.ingest import Pipeline

MONDAY_NOON = datetime(2026, 3, 9, 12, tzinfo=UTC).timestamp()
HOUR = 3600


def config_of(mode="snapshot", transactions=(), **sections):
    return Config(transactions={"mode": mode, "timezone": "UTC", **dict(transactions)}, **sections)


def transactions_of(batch):
    offsets, codes = batch.rows
    return [
        {batch.items[code].name for code in codes[offsets[row] : offsets[row + 1]]}
        for row in range(len(batch))
    ]


def without_clock(names):
    return {name for name in names if not name.startswith("clock.")}


def payload_of(given):
    return (
        given
        if isinstance(given, bytes)
        else (given if isinstance(given, str) else json.dumps(given)).encode()
    )


class Feed:
    def __init__(self, mode="snapshot", **sections):
        self.pipeline = Pipeline(config_of(mode, **sections))
        self.now = MONDAY_NOON

    def send(self, topic, payload, *, retained=False, after=0.0):
        self.now += after
        return self.pipeline.receive(topic, payload_of(payload), retained, self.now)

    def rows(self):
        batch = self.pipeline.drain()
        return transactions_of(batch) if batch else []

    def snapshot(self, after=0.0):
        self.now += after
        self.pipeline.tick(self.now)
        return without_clock(set().union(*self.rows()))

    def items(self):
        self.pipeline.tick(self.now)
        return {item.name: item for item in self.pipeline.drain().items}

    def traces(self):
        return {info.name: trace for info, trace in self.pipeline.take_readings(self.now)}

    def column(self, key):
        return {sensor["name"]: sensor[key] for sensor in self.pipeline.sensors(self.now)}

    def reasons(self, kind):
        listed = self.pipeline.counters()["problems"]
        return {problem["topic"]: problem["reason"] for problem in listed if problem["kind"] == kind}
