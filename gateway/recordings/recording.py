"""What every kind of recording offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gateway.api import status
from gateway.config import Config
from gateway.core.items import Batch
from gateway.core.readings import Message as Message
from gateway.history import History
from gateway.history.history import NO_HISTORY
from gateway.recordings.files import Files
from gateway.sensors.problems import Counters

if TYPE_CHECKING:
    from gateway.sensors.bins import Sample


def without_times(sensors: list[status.SensorRow]) -> list[status.SensorRow]:
    return [{**sensor, "last_seen": None, "last_changed": None} for sensor in sensors]


class Recording(ABC):
    """A file or folder, opened."""

    def __init__(self, files: Files, config: Config) -> None:
        self.files, self.config = files, config
        self.mode: str = config.transactions.mode
        self.problems = files.problems
        self.rows_read = 0
        self.unmatched_rules: list[str] = []  # a sentence for each `[[sensors]]` rule that fits nothing here
        self.timed = False  # whether its rows have times. It is known once the history or batches are

    @property
    def warnings(self) -> list[str]:
        return self.files.warnings + self.unmatched_rules

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """The transactions, in order. Sensors and counters are known once these have been read."""

    @abstractmethod
    def messages(self) -> Iterator[Message]:
        """The recording as MQTT traffic."""

    def history(self) -> History:
        """Each sensor's changes."""
        return NO_HISTORY

    def samples(self) -> list["Sample"]:
        """What its numeric sensors read."""
        return []

    def sensors(self) -> list[status.SensorRow]:
        return []

    def counters(self) -> Counters:
        return self.problems.counters(self.rows_read)
