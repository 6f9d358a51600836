"""Reads a recording where its user can, and sends it to the daemon."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import numpy as np

from gateway.api import importing as api
from gateway.api.declaration import OnProgress
from gateway.client import Client
from gateway.config import Config
from gateway.core.items import Batch
from gateway.history import History
from gateway.history.periods import gaps, start_of_last, union
from gateway.history.traces import picked, with_own_words
from gateway.recordings import Recording, open_recording

# Each keeps a request well under the daemon's limit of 4 MiB.
_ROWS_A_REQUEST = 50_000
_ITEMS_A_REQUEST = 2_000
_CODES_A_REQUEST = 200_000
# How far the progress bar has got when the file has been read, and when it has been sent.
_READ, _SENT = 0.4, 0.5


def import_recording(
    client: Client,
    path: str | os.PathLike[str],
    *,
    configure: Callable[[Config], Config] = lambda config: config,
    on_read: Callable[[Recording], None] = lambda recording: None,
    on_progress: OnProgress = lambda share: None,
) -> api.ImportReply:
    """Add a recording to a running daemon. It is read by the daemon's settings, after `configure`."""
    terms = cast(api.ImportTerms, client.call(api.IMPORT_BEGIN.name))
    config = configure(Config(**terms["settings"]))
    recording = open_recording(
        Path(path), config, lambda done, size: on_progress(_READ * done / max(size, 1))
    )
    history = recording.history()
    is_timed = bool(history.sensors) and recording.timed
    for done, piece in enumerate(_pieces(history, terms) if is_timed else ()):
        client.call(api.IMPORT_READINGS.name, **piece)
        on_progress(_READ + (_SENT - _READ) * min(done / len(history.sensors), 1))
    # The daemon makes the snapshots of timed readings itself, under its own bins.
    if not (is_timed and config.transactions.mode == "snapshot"):
        for piece in _transaction_pieces(recording.batches()):
            client.call(api.IMPORT_TRANSACTIONS.name, **piece)
    on_read(recording)
    ending: dict[str, Any] = {"end": history.end, "outages": history.outages} if is_timed else {}
    reply = client.call(
        api.IMPORT_FINISH.name, **ending, on_progress=lambda share: on_progress(_SENT + (1 - _SENT) * share)
    )
    return cast(api.ImportReply, reply)


def _pieces(history: History, terms: api.ImportTerms) -> Iterator[Mapping[str, Any]]:
    recorded = gaps(union(history.outages), (-math.inf, min(history.end, terms["now"])))
    since = start_of_last(recorded, terms["longest"])
    for name, info in history.sensors.items():
        whole = history.trace(name, since)
        for start in range(0, len(whole.times), _ROWS_A_REQUEST):
            times, numbers, codes, words = with_own_words(
                picked(whole, slice(start, start + _ROWS_A_REQUEST))
            )
            yield {
                "sensor": asdict(info),
                "times": times.astype("<f8").tobytes(),
                "numbers": numbers.astype("<f8").tobytes(),
                "codes": codes.astype("<i4").tobytes(),
                "words": list(words),
            }


def _transaction_pieces(batches: Iterable[Batch]) -> Iterator[Mapping[str, Any]]:
    """Each item is sent once, before the transactions that have it."""
    positions: dict[str, int] = {}
    for batch in batches:
        new = list({item.name: item for item in batch.items if item.name not in positions}.values())
        positions.update((item.name, position) for position, item in enumerate(new, len(positions)))
        for start in range(0, len(new), _ITEMS_A_REQUEST):
            items = [asdict(item) for item in new[start : start + _ITEMS_A_REQUEST]]
            yield {"items": items, "lengths": b"", "codes": b"", "times": b""}
        codes = np.array([positions[item.name] for item in batch.items], "<i4")
        for part in _small_enough(batch):
            yield {
                "items": [],
                "lengths": np.diff(part.rows.offsets).astype("<i4").tobytes(),
                "codes": codes[part.rows.items].tobytes(),
                "times": part.times.astype("<f8").tobytes(),
            }


def _small_enough(batch: Batch) -> Iterator[Batch]:
    if len(batch) > 1 and len(batch.rows.items) + len(batch) > _CODES_A_REQUEST:
        yield from _small_enough(batch.slice(0, len(batch) // 2))
        yield from _small_enough(batch.slice(len(batch) // 2, len(batch)))
    else:
        yield batch
