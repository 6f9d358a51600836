"""One sensor of a recording, a column at a time: the array counterpart of sensor.py."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from gateway.core.arrays import Bools, Floats, Ids, Ints
from gateway.core.readings import NUMBER, SILENT, UNKNOWN, Trace
from gateway.core.states import is_resting
from gateway.sensors import fields
from gateway.sensors.bins import MIN_VALUES
from gateway.sensors.fields import Origin
from gateway.sensors.items import Meaning
from gateway.sensors.presence import GAPS_KEPT, SAMPLE_PERIOD, Beat
from gateway.sensors.problems import Problems
from gateway.sensors.secrets import SECRET
from gateway.sensors.sensor import INVALID, NO_LABEL, is_switch_only, spelling_for
from gateway.sensors.values import UNAVAILABLE, Reading, as_written, is_switch

BLANK = math.inf  # no reading, where NaN is a reading of unknown
WORD = -math.inf

# Tuned on meters. A counter is reset now and then, but rises at least this many times as often as it falls.
_RISES_A_FALL = 10
_TIME_OR_NO_UNIT = (None, "ms", "s", "sec", "min", "h")


class Cells(NamedTuple):
    """A run of cells. Each is a number, a word, unknown or blank."""

    numbers: Floats  # or BLANK, NaN or WORD
    words: Ids | None  # positions in the vocabulary, where the number is WORD

    def select(self, rows: Ints | Bools) -> Self:
        return type(self)(self.numbers[rows], None if self.words is None else self.words[rows])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        numbers = np.concatenate([part.numbers for part in parts])
        if all(part.words is None for part in parts):
            return cls(numbers, None)
        words = [
            np.zeros(len(part.numbers), np.int32) if part.words is None else part.words for part in parts
        ]
        return cls(numbers, np.concatenate(words))


class RawSeries(NamedTuple):
    """One series as the file has it."""

    origin: Origin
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


def value_at(series: RawSeries, row: int) -> Reading:
    number = float(series.cells.numbers[row])
    if number == WORD and series.cells.words is not None:
        return series.vocabulary[series.cells.words[row]] or None
    return as_written(number) if np.isfinite(number) else None


def without_unavailable(series: RawSeries) -> tuple[RawSeries, Ints]:
    """The series with unknown in place of that word, and the rows in which it stood."""
    numbers, words = series.cells
    used = [] if words is None else np.unique(words[numbers == WORD]).tolist()
    word = next((each for each in used if series.vocabulary[each] == UNAVAILABLE), None)
    if word is None:
        return series, np.empty(0, np.int64)
    found = (numbers == WORD) & (words == word)
    return series._replace(cells=Cells(np.where(found, np.nan, numbers), words)), np.flatnonzero(found)


def first_value(series: RawSeries) -> Reading:
    numbers = series.cells.numbers
    return value_at(series, int(np.argmax((numbers != BLANK) & ~np.isnan(numbers))))


def is_numeric(series: RawSeries) -> bool:
    return bool(np.isfinite(series.cells.numbers).sum() >= (series.cells.numbers == WORD).sum())


def why_no_readings(series: RawSeries, max_labels: int) -> str | None:
    """A wide table also has columns that no device would send: notes, and its own row numbers."""
    origin, (numbers, words) = series.origin, series.cells
    if words is not None and not is_numeric(series):
        found, counts = np.unique(words[numbers == WORD], return_counts=True)
        labels = np.sort(counts[[bool(series.vocabulary[word]) for word in found]])
        return "free text, ids or times" if 2 * labels[-max_labels:].sum() < counts.sum() else None
    steps = np.diff(numbers[np.isfinite(numbers)])
    even = len(steps) >= MIN_VALUES and steps[0] and (steps == steps[0]).all()
    measures = fields.is_quantity(origin.subject) or origin.unit not in _TIME_OR_NO_UNIT
    return "row numbers or elapsed time" if even and not measures else None


def rises_and_falls(series: RawSeries) -> bool:
    """Whether a column is no counter, whatever it is called."""
    steps = np.diff(series.cells.numbers[np.isfinite(series.cells.numbers)])
    return bool(np.count_nonzero(steps > 0) <= _RISES_A_FALL * np.count_nonzero(steps < 0))


def readings_of(
    series: RawSeries, meaning: Meaning, max_labels: int, problems: Problems, *, wide: bool
) -> Trace:
    """A row for each row of the series, as a live sensor would take its values in turn."""
    origin, numbers = series.origin, series.cells.numbers
    given = np.isfinite(numbers)
    if is_switch_only(origin):
        given &= (numbers == 0) | (numbers == 1)
    usable = given & meaning.allowed(numbers)
    usable[usable] = ~meaning.glitches(numbers[usable])
    if invalid := int(given.sum() - usable.sum()):
        problems.note(meaning.name, "skipped", INVALID, invalid)
    codes = np.where(usable, NUMBER, UNKNOWN).astype(np.int32)
    labels: dict[str, int] = {}
    if series.cells.words is not None:
        measured = usable & (numbers != 0) & (numbers != 1)
        first_measured = int(np.argmax(measured)) if measured.any() else len(numbers)
        if wide and measured.any() and is_numeric(series):
            first_measured = -1  # a column is judged whole
        spelling = spelling_for(origin, meaning, max_labels)
        rows = np.flatnonzero(numbers == WORD)
        words, firsts, word_of = np.unique(series.cells.words[rows], return_index=True, return_inverse=True)
        word_codes, counts = np.full(len(words), UNKNOWN, np.int32), np.bincount(word_of)
        for at in np.argsort(firsts):
            text, numeric = series.vocabulary[words[at]], bool(rows[firsts[at]] > first_measured)
            if not text or (is_switch_only(origin) and not is_switch(text)):
                problems.note(meaning.name, "skipped", SECRET if text else NO_LABEL, int(counts[at]))
            elif (label := spelling.label(text, numeric)) is None:
                problems.note(meaning.name, "skipped", str(spelling.refusal(numeric)), int(counts[at]))
            else:
                word_codes[at] = labels.setdefault(label, len(labels))
        codes[rows] = word_codes[word_of]
    return Trace(series.times, np.where(usable, numbers, np.nan), codes, list(labels))


def with_silences(
    readings: Trace, end: float, stale_after: float | None, least_timeout: float, *, is_total: bool = False
) -> tuple[Trace, float | None]:
    """The readings with SILENT rows among them, and the beat that they end with."""
    times, numbers, codes = readings.times, readings.numbers, readings.codes
    resting_codes = [code for code, word in enumerate(readings.words) if is_resting(word)]
    resting = (numbers == 0) | np.isin(codes, resting_codes) | is_total
    measured = np.logical_or.accumulate((codes == NUMBER) & (numbers != 0) & (numbers != 1))
    beats = _beats(readings, resting)
    timeout = np.full(len(times), stale_after or np.inf)
    for (start, beat), (stop, _) in pairwise([] if stale_after else [*beats, (len(times), Beat())]):
        moving = beat.would_repeat(False, False) | (measured[start:stop] & beat.would_repeat(False, True))
        repeats = np.where(resting[start:stop], beat.would_repeat(True, False), moving)
        timeout[start:stop][repeats] = max(beat.timeout, least_timeout)
    late = np.flatnonzero(np.diff(times, append=end) > timeout)
    silent = Trace(
        np.insert(times, late + 1, np.nextafter(times[late] + timeout[late], np.inf)),
        np.insert(numbers, late + 1, np.nan),
        np.insert(codes, late + 1, SILENT),
        readings.words,
    )
    return silent, beats[-1][1].seconds


def _beats(readings: Trace, resting: Bools) -> list[tuple[int, Beat]]:
    """Each row from which more is known of the beat, with what is known then."""
    times = readings.times
    rows = np.flatnonzero(np.diff(times // SAMPLE_PERIOD) > 0) + 1
    numbers, codes = readings.numbers, readings.codes
    repeats = np.where(
        codes[rows] == NUMBER, numbers[rows] == numbers[rows - 1], codes[rows] == codes[rows - 1]
    )
    gaps = times[rows] - times[rows - 1]
    # Once a beat has been given only one gap for a while, more of the same tell it nothing new.
    changes = np.cumsum(np.diff(gaps, prepend=0) != 0)
    is_new = np.ones(len(rows), bool)
    is_new[GAPS_KEPT:] = changes[GAPS_KEPT:] != changes[:-GAPS_KEPT]
    for repeated_rows in (repeats, repeats & resting[rows]):
        is_new[np.flatnonzero(repeated_rows)[:1]] = True
    samples = [column[is_new] for column in (rows, gaps, repeats, resting[rows])]
    beat = Beat()
    beats = [(0, copy(beat))]
    for row, gap, repeated, at_rest in zip(*(column.tolist() for column in samples), strict=True):
        if beat.note(gap, repeated, at_rest):
            beats.append((row, copy(beat)))
    return beats
