"""What a client has sent of a recording, checked and held compressed."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from gateway.api.importing import ReadingsParams, TransactionsParams
from gateway.core.arrays import rows_of_sizes
from gateway.core.errors import GatewayError
from gateway.core.items import Batch, Item
from gateway.core.readings import NUMBER, OFFLINE, SensorInfo, Trace
from gateway.history.periods import Period
from gateway.history.traces import joined
from gateway.sensors.policy import MAX_SENSOR_NAME
from gateway.store.batches import without_missing
from gateway.store.runs import decode_run, encode_runs

Checked = TypeVar("Checked")

# About 30 million readings. The upload and its result are both in memory until they are committed.
MOST_BYTES = 128 << 20
# One sensor's rows are merged whole, at about 100 bytes each.
MOST_ROWS_A_SENSOR = 2_000_000
_BYTES_AN_ITEM = 500
_LAST_TIME = 1e11  # in the year 5138
_SENSOR, _ITEM = TypeAdapter(SensorInfo), TypeAdapter(Item)
_IN_PARTS = "Import it in parts, such as a week at a time."


class Upload:
    """`restate` gives an item as the daemon would have made it, or None for a secret."""

    def __init__(self, most_sensors: int, restate: Callable[[Item], Item | None]) -> None:
        self.infos: dict[str, SensorInfo] = {}
        self.batches: list[Batch] = []
        self.size = 0
        self.digest = hashlib.blake2s()  # of the transactions
        self._most_sensors, self._restate = most_sensors, restate
        self.extents: dict[str, Period] = {}  # the times of each sensor's first and last rows
        self._runs: dict[str, list[bytes]] = {}
        self._rows: Counter[str] = Counter()
        self._items: list[Item | None] = []

    def add_readings(self, given: ReadingsParams) -> None:
        info = _checked(_SENSOR, given.sensor)
        times, numbers = _array(given.times, "<f8"), _array(given.numbers, "<f8")
        codes = _array(given.codes, "<i4")
        _require(0 < len(times) == len(numbers) == len(codes), "times, numbers and codes differ in length")
        self.add_trace(info, Trace(times, numbers, codes, given.words))

    def add_trace(self, info: SensorInfo, trace: Trace) -> None:
        """Rows of one sensor, which follow those given before."""
        name, (times, numbers, codes, words) = info.name, trace
        _require(0 < len(name) <= MAX_SENSOR_NAME, "a sensor's name is empty or too long")
        _require(((codes >= OFFLINE) & (codes < len(words))).all(), "a code has no word")
        _require(np.isfinite(numbers[codes == NUMBER]).all(), "a number is not finite")
        first, last = self.extents.get(name, (float(times[0]), 0.0))
        _require_rising(times, last)
        if name not in self.infos and len(self.infos) >= self._most_sensors:
            message = f"The recording has more than {self._most_sensors:,} sensors. Raise items.max_sensors."
            raise GatewayError("limit", message)
        self._rows[name] += len(times)
        if self._rows[name] > MOST_ROWS_A_SENSOR:
            raise GatewayError("limit", f"{name} has more than {MOST_ROWS_A_SENSOR:,} readings. {_IN_PARTS}")
        runs = list(encode_runs(name, trace))
        self._grow(sum(map(len, runs)))
        self._runs.setdefault(name, []).extend(runs)
        self.infos[name], self.extents[name] = info, (first, float(times[-1]))

    def take_trace(self, name: str) -> Trace:
        """A sensor's rows, which are then let go."""
        return joined([decode_run(data) for data in self._runs.pop(name)])

    def add_transactions(self, given: TransactionsParams) -> None:
        lengths, codes = _array(given.lengths, "<i4"), _array(given.codes, "<i4")
        times = _array(given.times, "<f8")
        self._grow(codes.nbytes + 2 * times.nbytes + _BYTES_AN_ITEM * len(given.items))
        self._items += [self._restated(_checked(_ITEM, each)) for each in given.items]
        _require(len(times) == len(lengths), "times and lengths differ in length")
        _require(
            (lengths >= 0).all() and lengths.sum() == len(codes), "the lengths do not add up to the codes"
        )
        _require(((codes >= 0) & (codes < len(self._items))).all(), "a code has no item")
        _require_rising(times, float(self.batches[-1].times[-1]) if self.batches else 0)
        if len(times):
            used, own_codes = np.unique(codes, return_inverse=True)
            rows = rows_of_sizes(lengths, own_codes)
            self.batches.append(without_missing([self._items[code] for code in used.tolist()], rows, times))
        self.digest.update(
            repr([each["name"] for each in given.items]).encode() + given.lengths + given.codes
        )

    def _restated(self, item: Item) -> Item | None:
        try:
            return self._restate(item)
        except (KeyError, ValueError):
            raise GatewayError(
                "bad_request", f"import: the item {item.name[:60]!r} has wrong attributes."
            ) from None

    def _grow(self, size: int) -> None:
        self.size += size
        if self.size > MOST_BYTES:
            raise GatewayError(
                "limit", f"An import may take {MOST_BYTES >> 20} MiB once compressed. {_IN_PARTS}"
            )


def periods_of(pairs: Sequence[Sequence[float]]) -> list[Period]:
    _require(all(len(pair) == 2 and pair[0] <= pair[1] for pair in pairs), "an outage is not [start, end]")
    return [(start, end) for start, end in pairs]


def _checked(kind: TypeAdapter[Checked], given: Mapping[str, Any]) -> Checked:
    try:
        return kind.validate_python(given)
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
        raise GatewayError("bad_request", f"import: {first['loc'][0]}: {first['msg']}.") from None


def _array(data: bytes, kind: str) -> NDArray[Any]:
    _require(len(data) % np.dtype(kind).itemsize == 0, "an array is cut short")
    return np.frombuffer(data, kind).astype(kind[1:])


def _require_rising(times: NDArray[Any], after: float) -> None:
    in_range = ((times >= 0) & (times < _LAST_TIME)).all()
    _require(in_range and (np.diff(times, prepend=after) >= 0).all(), "times must rise, from 1970 on")


def _require(holds: bool | np.bool_, complaint: str) -> None:
    if not holds:
        raise GatewayError("bad_request", f"import: {complaint}.")
