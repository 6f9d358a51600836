"""Recorded MQTT traffic: JSON Lines from `gateway record`, and what `mosquitto_sub -v` prints."""

import math
from collections.abc import Iterator
from functools import cached_property
from heapq import merge
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from gateway.api import status
from gateway.config import Config
from gateway.core import sheets
from gateway.core.items import Batch
from gateway.core.sheets import file_error
from gateway.ingest import Pipeline
from gateway.ingest.pipeline import Counters
from gateway.recordings import pacing
from gateway.recordings.files import LOG_LINE, Files
from gateway.recordings.learning import Sample, learn
from gateway.recordings.recording import Message, Recording, without_times
from gateway.recordings.survey import Survey
from gateway.recordings.times import read_time

_TIME_KEYS = ("time", "tst", "timestamp", "ts")
_TRANSACTIONS_A_BATCH = 2_000
_RAW_BYTES = "surrogateescape"  # `mosquitto_sub` prints binary payloads as they are


class Log(Recording):
    """Read twice: once to learn the bins, and once for the transactions."""

    def __init__(self, files: Files, config: Config) -> None:
        super().__init__(files, config)
        self._pipeline = Pipeline(config)
        self._now = 0.0

    @cached_property
    def _survey(self) -> Survey:
        survey = Survey(self.config)
        for message in self.messages():
            survey.receive(message)
        return survey

    def samples(self) -> list[Sample]:
        return self._survey.samples()

    def batches(self) -> Iterator[Batch]:
        self.files.passes = 2
        learnt = learn(self.samples(), self.mode == "message")
        step = pacing.step_for(self.config.transactions, self._survey.sensors, self._survey.covered)
        settings = self.config.transactions.model_copy(update={"every": step})
        self._pipeline = Pipeline(self.config.model_copy(update={"transactions": settings}), learnt)
        start = self._survey.start
        for _ in self._untimed() if start is None else self._timed(start, step):
            if self._pipeline.pending >= _TRANSACTIONS_A_BATCH:
                yield from filter(None, [self._pipeline.drain()])
        yield from filter(None, [self._pipeline.drain()])
        if rejected := self.counters()["messages"]["rejected"]:
            self.files.warn(
                self.files.path, f"messages were rejected ({rejected:,}); `gateway status` says why."
            )

    def _timed(self, start: float, step: float) -> Iterator[None]:
        """Feed the pipeline, pausing after each message and tick."""
        pipeline, self._now, due = self._pipeline, start, start + step
        for message in self.messages():
            before, self._now = self._now, max(self._now, message.time or 0)
            if self._now - before > pacing.PAUSE:
                pipeline.tick(due)
                due = self._now + step
            while due < self._now:
                pipeline.tick(due)
                yield None
                due += step
            pipeline.receive(message.topic, message.payload, message.retained, self._now)
            yield None
        pipeline.tick(self._now)

    def _untimed(self) -> Iterator[None]:
        """With no clock, a snapshot follows each message that was taken in, or every few in a long log."""
        pipeline, waiting = self._pipeline, 0
        stride = self._survey.taken / pacing.most_ticks(self._survey.sensors)
        for message in self.messages():
            waiting += pipeline.receive(message.topic, message.payload, message.retained, 0)
            if waiting > stride:
                pipeline.tick(0, clock=False)
                waiting = 0
            yield None
        if waiting:
            pipeline.tick(0, clock=False)

    def messages(self) -> Iterator[Message]:
        return merge(*map(self._read, self.files.paths), key=lambda message: message.time or 0)

    def _read(self, path: Path) -> Iterator[Message]:
        unread = first = read = 0
        for number, line in enumerate(chain.from_iterable(self.files.chunks(path, _RAW_BYTES)), 1):
            text = line.strip(" \t\n")
            if message := self._from_json(text) if text.startswith("{") else self._from_text(text):
                read += 1
                yield message
            elif text and not sheets.is_comment(line):
                unread, first = unread + 1, first or number
        if not read:
            example = '{"time": 1773133200, "topic": "lab/desk", "payload": "21.5"}'
            raise file_error(path, f"line {first} is not a message. Each line should be like {example}")
        if unread:
            self.files.warn(
                path, f"lines that are not messages were left out ({unread:,}, from line {first})."
            )

    def _from_json(self, line: str) -> Message | None:
        try:
            entry: dict[str, Any] = orjson.loads(line)
            topic, payload = entry["topic"], entry.get("payload")
            if "payload_hex" in entry:
                payload = bytes.fromhex(entry["payload_hex"])
            elif not isinstance(payload, str):
                payload = b"" if entry["payload"] is None else orjson.dumps(payload)
        except (ValueError, TypeError, KeyError):
            return None
        time = next((entry[key] for key in _TIME_KEYS if entry.get(key) is not None), None)
        return self._message(topic, payload, entry.get("retain") in (True, "true"), time)

    def _from_text(self, line: str) -> Message | None:
        match = None if sheets.is_comment(line) else LOG_LINE.fullmatch(line)
        if match is None or not match["topic"].isprintable():
            return None
        payload = "" if match["payload"] == "(null)" else match["payload"]
        return self._message(match["topic"], payload, False, match["time"])

    def _message(self, topic: object, payload: str | bytes, retained: bool, time: object) -> Message | None:
        seconds = None
        if isinstance(time, int | float) and 0 <= time < 4e9:
            seconds = float(time)
        elif time is not None:
            # Mosquitto writes both "Z" and an offset.
            seconds = read_time(
                str(time).replace("Z+", "+").replace("Z-", "-"), self.config.transactions.timezone
            )
        if not isinstance(topic, str) or not topic or (seconds is not None and math.isnan(seconds)):
            return None
        data = payload.encode(errors=_RAW_BYTES) if isinstance(payload, str) else payload
        return Message(topic, data, retained, seconds)

    def sensors(self) -> list[status.SensorRow]:
        described = self._pipeline.sensors(self._now)
        return without_times(described) if self._survey.start is None else described

    def counters(self) -> Counters:
        return self._pipeline.counters()
