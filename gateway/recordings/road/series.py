"""One series of a table, put through the policy a column at a time."""

import numpy as np

from gateway.core.arrays import Ints
from gateway.core.readings import NUMBER, UNKNOWN, Trace
from gateway.recordings.columns import BLANK, WORD, Cells
from gateway.recordings.readers.decoded import RawSeries
from gateway.sensors import fields
from gateway.sensors.held_value import INVALID, is_switch_only, spelling_for
from gateway.sensors.learning import MIN_VALUES
from gateway.sensors.meaning import Meaning
from gateway.sensors.origin import Origin
from gateway.sensors.problems import Problems
from gateway.sensors.values import UNAVAILABLE, Reading, as_written, is_switch

# A counter is reset now and then, but rises at least this many times as often as it falls.
_RISES_A_FALL = 10
_TIME_OR_NO_UNIT = (None, "ms", "s", "sec", "min", "h")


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


def why_no_readings(series: RawSeries, origin: Origin, max_labels: int) -> str | None:
    """A wide table also has columns that no device would send: notes, and its own row numbers."""
    numbers, words = series.cells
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
    series: RawSeries, origin: Origin, meaning: Meaning, max_labels: int, problems: Problems, *, wide: bool
) -> Trace:
    """A row for each row of the series, as a live sensor would take its values in turn."""
    numbers = series.cells.numbers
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
                continue
            if (label := spelling.label(text, numeric)) is None:
                problems.note(meaning.name, "skipped", str(spelling.refusal(numeric)), int(counts[at]))
            else:
                word_codes[at] = labels.setdefault(label, len(labels))
        codes[rows] = word_codes[word_of]
    return Trace(series.times, np.where(usable, numbers, np.nan), codes, list(labels))
