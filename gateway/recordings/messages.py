"""Recorded MQTT traffic: JSON Lines from `gateway record`, and what `mosquitto_sub -v` prints."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from heapq import merge
from pathlib import Path
from typing import Any

import orjson

from gateway.api import status
from gateway.config import Config
from gateway.core import sheets
from gateway.core.items import Batch
from gateway.core.sheets import file_error
from gateway.history import History
from gateway.history.history import NO_HISTORY
from gateway.ingest import Pipeline
from gateway.ingest.listener import TrafficListener
from gateway.recordings.files import Files
from gateway.recordings.recording import Message, Recording, without_times
from gateway.recordings.timestamps import LAST_UNIX, read_time
from gateway.sensors.bins import Sample
from gateway.sensors.problems import Counters
from gateway.sensors.recorded import RecordedSensors, even_ticks, most_ticks

# What `mosquitto_sub -v` prints, after a time if it was asked for one.
_LOG_LINE = re.compile(
    r"(?:(?P<time>\d{10}(?:\.\d+)?|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*(?:Z|[-+][\d:]+)?)[ \t])?"
    r"(?P<topic>[^{\"]+?(?= \{)|[^\s/]*(?:/(?:[^/{\"]{0,60}/)*+\S*)?) (?P<payload>.*)"
)
_TIME_KEYS = ("time", "tst", "timestamp", "ts")
_TRANSACTIONS_A_BATCH = 2_000
_RAW_BYTES = "surrogateescape"  # `mosquitto_sub` prints binary payloads as they are


class MessageRecording(Recording):
    """Its snapshots come from its history. Other transactions take a second reading, with the learnt bins."""

    def __init__(self, files: Files, config: Config) -> None:
        super().__init__(files, config)
        self._listener = TrafficListener(config)

    @cached_property
    def _recorded(self) -> RecordedSensors:
        listener = self._listener
        self.files.passes = 2 if self.mode == "message" else 1
        for message in self.messages():
            listener.receive(message)
        recorded, self.timed = listener.recorded(), listener.timed
        listener.pipeline.policy.adopt(recorded.learnt)
        if rejected := self.counters()["messages"]["rejected"]:
            self.files.warn(
                self.files.path, f"messages were rejected ({rejected:,}); `gateway status` says why."
            )
        self.unmatched_rules = listener.pipeline.unmatched_rules()
        return recorded

    def samples(self) -> list[Sample]:
        return self._recorded.samples

    def history(self) -> History:
        recorded = self._recorded
        return recorded.history if self.timed else NO_HISTORY

    def batches(self) -> Iterator[Batch]:
        recorded = self._recorded
        if self.timed and self.mode == "snapshot":
            yield from recorded.snapshots(even_ticks(recorded.history, self.config.transactions))
            return
        pipeline = Pipeline(self.config, recorded.learnt)
        for now in self._feed(pipeline):
            if pipeline.pending >= _TRANSACTIONS_A_BATCH:
                pipeline.take_readings(now)
                yield from filter(None, [pipeline.drain()])
        yield from filter(None, [pipeline.drain()])

    def _feed(self, pipeline: Pipeline) -> Iterator[float]:
        """With no clock, a snapshot follows each message that was taken in, or every few in a long log."""
        now, waiting = float(self._recorded.times[0]) if self.timed else 0.0, 0
        stride = self._listener.taken / most_ticks(len(self._recorded.sensors))
        for message in self.messages():
            now = max(now, message.time or 0.0)
            waiting += pipeline.receive(message.topic, message.payload, message.retained, now)
            if waiting > stride:
                pipeline.tick(now, clock=False)
                waiting = 0
            yield now
        if waiting:
            pipeline.tick(now, clock=False)

    def messages(self) -> Iterator[Message]:
        return merge(*map(self._read, self.files.paths), key=lambda message: message.time or 0)

    def _read(self, path: Path) -> Iterator[Message]:
        unread, has_messages = [], False
        for number, line in enumerate(self.files.streamed_lines(path, _RAW_BYTES), 1):
            text = line.strip(" \t\n")
            if message := self._from_json(text) if text.startswith("{") else self._from_text(text):
                has_messages = True
                yield message
            elif text and not sheets.is_comment(line):
                unread.append(number)
        if not has_messages:
            example = '{"time": 1773133200, "topic": "lab/desk", "payload": "21.5"}'
            raise file_error(
                path, f"line {min(unread, default=1)} is not a message. Each line should be like {example}"
            )
        self.files.warn_of_lines(path, unread, "messages")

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
        match = None if sheets.is_comment(line) else _LOG_LINE.fullmatch(line)
        if match is None or not match["topic"].isprintable():
            return None
        payload = "" if match["payload"] == "(null)" else match["payload"]
        return self._message(match["topic"], payload, False, match["time"])

    def _message(self, topic: object, payload: str | bytes, retained: bool, time: object) -> Message | None:
        seconds = None
        if isinstance(time, int | float) and 0 <= time < LAST_UNIX:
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
        end = self._recorded.end
        described = self._listener.pipeline.sensors(end)
        return described if self.timed else without_times(described)

    def counters(self) -> Counters:
        return self._listener.pipeline.counters()
