"""What a reader of readings hands to the sensor policy."""

from dataclasses import dataclass
from typing import NamedTuple

from gateway.core.arrays import Floats
from gateway.core.readings import SensorInfo
from gateway.recordings.columns import Cells
from gateway.sensors.problems import Problems


class RawSeries(NamedTuple):
    """One series as the file has it. `info` holds its name's parts, and what else the file says of it."""

    info: SensorInfo
    times: Floats  # rising
    cells: Cells
    vocabulary: list[str]  # "" stands for text that cannot be a label


@dataclass
class Decoded:
    """All the series of a recording."""

    series: list[RawSeries]
    timed: bool
    by_row: bool  # the series share their rows, and each row is one transaction
    rows_read: int
    problems: Problems
