"""One sensor's readings in a table, turned into items all at once."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gateway.core.arrays import Bools, Floats, Ids
from gateway.core.items import Item
from gateway.recordings.columns import BLANK, WORD, Cells
from gateway.recordings.learning import MIN_VALUES, allowed
from gateway.sensors import fields
from gateway.sensors.naming import Meaning
from gateway.sensors.rhythm import KEPT, Habit
from gateway.sensors.sensor import FLAP_PERIOD, SAME_REPORT, EventSensor, Origin, Sensor, Site
from gateway.sensors.values import Reading, is_switch, word_label

UNKNOWN = -1


@dataclass
class Series:
    device: str
    field: str
    times: Floats  # rising
    cells: Cells
    vocabulary: list[str]  # "" stands for text that cannot be a label

    @cached_property
    def numeric(self) -> bool:
        numbers = self.cells.numbers
        return bool(np.isfinite(numbers).sum() >= (numbers == WORD).sum())

    def numbers(self) -> Floats:
        return self.cells.numbers[np.isfinite(self.cells.numbers)]

    def value(self, row: int) -> Reading:
        number = float(self.cells.numbers[row])
        if number == WORD and self.cells.words is not None:
            return self.vocabulary[self.cells.words[row]] or None
        if not np.isfinite(number):
            return None
        return int(number) if number.is_integer() and abs(number) < 2**53 else number

    def labels(self) -> dict[int, int]:
        """How often each word occurs, the commonest first."""
        words = self.cells.words
        if words is None:
            return {}
        return dict(Counter(words[self.cells.numbers == WORD].tolist()).most_common())

    def why_not_a_sensor(self, max_labels: int) -> str | None:
        name = self.field or self.device
        if fields.is_diagnostic(name):
            return "a diagnostic or a setting"
        if not self.numeric:
            counts = [count for word, count in self.labels().items() if self.vocabulary[word]]
            varied = 2 * sum(counts[:max_labels]) < np.sum(self.cells.numbers == WORD)
            return "free text, ids or times" if varied else None
        steps = np.diff(self.numbers())
        even = len(steps) >= MIN_VALUES and steps[0] and (steps == steps[0]).all()
        if even and not fields.is_quantity(name):
            return "row numbers or elapsed time"
        rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        return "a counter" if name in fields.COUNTERS and rises > 10 * falls else None


class Coded:
    """A series as positions in `items`, or UNKNOWN."""

    def __init__(self, series: Series, meaning: Meaning, site: Site) -> None:
        self.series, self.meaning, self._site = series, meaning, site
        numbers = series.cells.numbers
        self._usable = np.isfinite(numbers) & allowed(meaning, numbers)
        self.discrete = bool(np.isin(numbers[self._usable], (0, 1)).all())
        self.is_event = series.field in fields.EVENTS if meaning.rule.event is None else meaning.rule.event
        bins, found = np.unique(
            np.searchsorted(meaning.scale.cuts, numbers[self._usable], "right"), return_inverse=True
        )
        self.items: list[Item] = [meaning.bin(int(index)) for index in bins]
        self.codes: Ids = np.full(len(numbers), UNKNOWN, np.int32)
        self.codes[self._usable] = found
        self._code_words()
        self.lost_words = int(np.sum((numbers == WORD) & (self.codes == UNKNOWN)))
        self.invalid = int(np.isfinite(numbers).sum() - self._usable.sum())

    def _code_words(self) -> None:
        series = self.series
        if series.cells.words is None:
            return
        codes = {}
        spellings: dict[str, str] = {}  # typed by hand, a word takes its commonest spelling
        for word in series.labels():
            typed = series.vocabulary[word]
            text = spellings.setdefault(typed.casefold().rstrip("."), typed)
            fits = text and (self.discrete or not series.numeric or is_switch(text))
            if item := fits and self.meaning.word(word_label(text)):
                self.items += [] if item in self.items else [item]
                codes[word] = self.items.index(item)
        worded = series.cells.numbers == WORD
        self.codes[worded] = [codes.get(word, UNKNOWN) for word in series.cells.words[worded].tolist()]

    def changes(self) -> Bools:
        """The readings that enter a label from another."""
        before, after = self.codes[:-1], self.codes[1:]
        return np.concatenate(([False], (before != after) & (before != UNKNOWN) & (after != UNKNOWN)))

    def sensor(self) -> Sensor:
        """The live sensor that these readings would have left, with its habits."""
        series = self.series
        rows = np.flatnonzero(series.cells.numbers != BLANK)
        times, codes = series.times[rows], self.codes[rows]
        values = np.where(self._usable[rows], series.cells.numbers[rows], codes)
        moved = times[np.concatenate(([True], values[1:] != values[:-1]))]
        kind = EventSensor if self.is_event else Sensor
        sensor = kind(self.meaning, Origin(series.device, series.field), self._site, float(times[0]))
        sensor.take(series.value(rows[-1]) if codes[-1] != UNKNOWN else None)
        sensor.seen, sensor.changed, sensor.heard = float(times[-1]), float(moved[-1]), True
        gaps = np.diff(times)
        gaps = gaps[gaps > SAME_REPORT]
        repeats = not self.discrete or 2 * len(moved) <= len(times)
        if repeats and is_steady(gaps):
            sensor.periodic = True
            gaps = gaps[gaps <= 2 * np.median(gaps)]  # the longer ones are outages
        _recall(sensor.gaps, gaps, np.full(len(gaps), sensor.seen))
        _recall(sensor.spells, np.diff(moved), moved[1:])
        periods, flaps = np.unique(series.times[self.changes()] // FLAP_PERIOD, return_counts=True)
        _recall(sensor.flaps, flaps[:-1].astype(np.float64), (periods[:-1] + 1) * FLAP_PERIOD)
        if len(flaps):
            sensor.flaps_since, sensor.flaps_now = float(periods[-1] * FLAP_PERIOD), int(flaps[-1])
        return sensor


def is_steady(gaps: Floats) -> bool:
    return len(gaps) >= KEPT and bool(np.quantile(gaps, 0.9) <= 1.5 * np.median(gaps))


def _recall(habit: Habit, amounts: Floats, times: Floats) -> None:
    largest = np.argpartition(amounts, -KEPT)[-KEPT:] if len(amounts) > KEPT else slice(None)
    habit.restore(list(zip(amounts[largest].tolist(), times[largest].tolist(), strict=True)))
