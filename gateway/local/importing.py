"""Reads a recording where its user can, and sends it to the daemon."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

import numpy as np

from gateway.api import importing as api
from gateway.api.declaring import OnProgress
from gateway.client import Client
from gateway.config import Config
from gateway.core.items import Batch
from gateway.history import History
from gateway.history.periods import gaps, start_of_last, union
from gateway.history.traces import picked, with_own_words
from gateway.recordings import Recording, open_recording

# Both keep a request well under the daemon's limit of 4 MiB.
_ROWS_A_REQUEST = 50_000
_ITEMS_A_REQUEST = 4_000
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
    for done, piece in enumerate(_pieces(history, terms["longest"]) if is_timed else ()):
        client.call(api.IMPORT_READINGS.name, **piece)
        on_progress(_READ + (_SENT - _READ) * min(done / len(history.sensors), 1))
    # The daemon makes the snapshots of timed readings itself, under its own bins.
    for batch in () if is_timed and config.transactions.mode == "snapshot" else recording.batches():
        for piece in _transaction_pieces(batch):
            client.call(api.IMPORT_TRANSACTIONS.name, **piece)
    on_read(recording)
    ending: dict[str, Any] = {"end": history.end, "outages": history.outages} if is_timed else {}
    reply = client.call(
        api.IMPORT_FINISH.name, **ending, on_progress=lambda share: on_progress(_SENT + (1 - _SENT) * share)
    )
    return cast(api.ImportReply, reply)


def _pieces(history: History, longest: float) -> Iterator[Mapping[str, Any]]:
    since = start_of_last(gaps(union(history.outages), (-math.inf, history.end)), longest)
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


def _transaction_pieces(batch: Batch) -> Iterator[Mapping[str, Any]]:
    """A batch is halved until it fits in a request."""
    used, codes = np.unique(batch.rows.items, return_inverse=True)
    if len(batch) > 1 and (len(used) > _ITEMS_A_REQUEST or len(codes) + len(batch) > 4 * _ROWS_A_REQUEST):
        yield from _transaction_pieces(batch.slice(0, len(batch) // 2))
        yield from _transaction_pieces(batch.slice(len(batch) // 2, len(batch)))
    elif batch:
        yield {
            "items": [asdict(batch.items[code]) for code in used.tolist()],
            "lengths": np.diff(batch.rows.offsets).astype("<i4").tobytes(),
            "codes": codes.astype("<i4").tobytes(),
            "times": batch.times.astype("<f8").tobytes(),
        }
