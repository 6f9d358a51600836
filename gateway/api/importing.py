"""The steps of an import. The daemon cannot open its users' files, so a client reads one and sends it.

`import_begin`, then any number of `import_readings` and `import_transactions`, then `import_finish`, all on
one connection. Nothing changes before the last. Arrays travel as little-endian bytes.
"""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from gateway.api.declaration import Method, NoParams, Noted, OnProgress


class ImportTerms(TypedDict):
    """How the daemon wants the recording read."""

    settings: dict[str, Any]  # the sections of its configuration that name sensors and read files
    longest: float  # the most seconds of a recording that it can use, counted back from the end
    now: float  # what is dated later is left out, and does not count towards `longest`


@dataclass(frozen=True, kw_only=True)
class ReadingsParams:
    """Some rows of one sensor, which follow those sent before."""

    sensor: dict[str, Any]  # the fields of a SensorInfo
    times: bytes  # float64
    numbers: bytes  # float64
    codes: bytes  # int32, as in a Trace
    words: list[str]


@dataclass(frozen=True, kw_only=True)
class TransactionsParams:
    """Transactions that are not made from readings: baskets, or the messages of message mode."""

    items: list[dict[str, Any]]  # new ones, each with `name`, `attributes` and `kind`
    lengths: bytes  # int32: the number of items in each transaction
    codes: bytes  # int32: positions among all the items sent so far
    times: bytes  # float64, or zeros if the recording has no times


class Received(TypedDict):
    """The size of the upload so far."""

    bytes: int


@dataclass(frozen=True, kw_only=True)
class FinishParams:
    """When the recording ends, and the `[start, end]` of each stretch in which nothing was recorded."""

    end: float = 0.0
    outages: list[list[float]] = field(default_factory=list)
    on_progress: OnProgress | None = field(default=None, compare=False)


class ImportReply(Noted):
    """What an import did. It is on disk by the time this is sent."""

    changed: bool
    readings: int  # taken into the history
    transactions: int  # new to the window
    matched: list[str]  # the recording's sensors that the broker also reports
    unmatched: list[str]
    learnt: list[str]  # the sensors that were given bins of their own
    sentences: list[str]


IMPORT_BEGIN = Method("import_begin", NoParams, ImportTerms)
IMPORT_READINGS = Method("import_readings", ReadingsParams, Received)
IMPORT_TRANSACTIONS = Method("import_transactions", TransactionsParams, Received)
IMPORT_FINISH = Method("import_finish", FinishParams, ImportReply)
