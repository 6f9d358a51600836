"""A table's columns: their cells as arrays, and the numbers, words and units in them."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from gateway.core import sheets
from gateway.core.arrays import Floats
from gateway.core.sheets import Labels, Vocabulary, all_numbers
from gateway.core.units import UNITS, conversion, scale_of_unit
from gateway.recordings import timestamps
from gateway.sensors.columns import BLANK, WORD, Cells
from gateway.sensors.values import LARGEST, UNAVAILABLE, UNREADABLE, interpret

_PLAIN_NUMBERS = {
    mark: re.compile(rf"(?i)[-+]?(?:\d+(?:\{mark}\d*)?|\{mark}\d+)(?:e[-+]?\d+)?|nan") for mark in ".,"
}
_CELLS_JUDGED = 30
_MULTIPLES = {"K": 1e3, "Mil": 1e6, "Bil": 1e9}  # Grafana writes a plain number as "1.5 K" or "2.1 Mil"
_SPELT_OUT = {"celsius": "°C", "fahrenheit": "°F"}
# These need no brackets, as in "Energy Wh (A)", since they mean nothing else.
_UNITS_AS_WORDS = {"Wh", "kWh", "MWh", "kW", "kVA", "mA", "mV", "°C", "°F", "hPa", "kPa", "ppm"}
_UNIT_IN_NAME = re.compile(r"[(\[] *([^()\[\]]{1,8}?) *[)\]]|, *([^\s,()]{1,8})")
_UNIT_IN_CELL = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?\s*(.*)")
# These letters also name phases and channels, so each is a unit only in a name that says what it measures.
_LETTER_UNITS = {
    "A": re.compile(r"(?i)curr|amp|strom|courant|corrente|corriente|(?<![a-z])i(?![a-z])"),
    "B": re.compile(r"(?i)byte|size|mem|disk"),
    **dict.fromkeys(
        "CF", re.compile(r"(?i)temp|therm|dew|chill|heat index|feels|set ?point|(?<![a-z])t(?![a-z])")
    ),
}


def is_data(cell: str) -> bool:
    return bool(sheets.decimal_marks(cell)) or timestamps.is_date(cell) or timestamps.is_time_of_day(cell)


def mostly(cells: Iterable[str], test: Callable[[str], object]) -> bool:
    """Whether at least half of the first filled cells pass."""
    filled = list(islice(filter(None, cells), _CELLS_JUDGED))
    return bool(filled) and 2 * sum(map(bool, map(test, filled))) >= len(filled)


@dataclass(eq=False)
class TableColumn:
    """One column of a table. What is not a plain number is still the text that the file has."""

    name: str
    cells: Cells
    texts: list[str]  # what the cells' words point to
    unit: str | None = None

    @cached_property
    def labels(self) -> Labels:
        numbers, words = self.cells
        is_word = numbers == WORD
        different, positions = np.unique(numbers[~is_word], return_inverse=True)
        codes = np.zeros(len(numbers), np.int32) if words is None else words.copy()
        codes[~is_word] = positions + len(self.texts)
        spelt = [f"{number:.17g}" if number.is_integer() else str(number) for number in different.tolist()]
        return Labels(codes, self.texts + ["" if text in ("inf", "nan") else text for text in spelt])

    @cached_property
    def variety(self) -> int:
        """How many different cells it has."""
        return int(np.count_nonzero(np.bincount(self.labels.codes)))

    @cached_property
    def is_text(self) -> bool:
        has_numbers = np.isfinite(self.cells.numbers).any() or mostly(self.texts, is_data)
        return bool(self.texts) and not has_numbers

    @property
    def is_whole(self) -> bool:
        """Whether none of its plain numbers has a fraction."""
        return bool(np.all(self.cells.numbers[np.isfinite(self.cells.numbers)] % 1 == 0))

    def readings(self, decimal: str, vocabulary: Vocabulary) -> tuple[Cells, Labels | None]:
        """Its cells with the words numbered by `vocabulary`, and each row's unit if any cell names one."""
        numbers, words = self.cells
        if words is None or not self.texts:
            return Cells(numbers, None), None
        units = Vocabulary({"": 0})
        read = [_read_cell(text, decimal, vocabulary, units) for text in self.texts]
        number_of, word_of, unit_of = map(np.array, zip(*read, strict=True))
        is_text = numbers == WORD
        cells = Cells(
            np.where(is_text, number_of[words], numbers),
            word_of.astype(np.int32)[words] if WORD in number_of else None,
        )
        if len(units) == 1:
            return cells, None
        return cells, Labels(np.where(is_text, unit_of[words], 0).astype(np.int32), list(units))


def _read_cell(text: str, decimal: str, vocabulary: Vocabulary, units: Vocabulary) -> tuple[float, int, int]:
    """Its number or a marker, its word, and its unit."""
    plain = sheets.plain_number(text, decimal)
    value = text if text == UNAVAILABLE else interpret(plain)  # the policy tells that from other unknowns
    if value is None:
        return math.nan, 0, 0
    if value is UNREADABLE:
        return WORD, vocabulary[""], 0
    if isinstance(value, str):
        return WORD, vocabulary[value], 0
    unit = _UNIT_IN_CELL.fullmatch(plain)
    return float(value) if abs(value) < LARGEST else math.nan, 0, units[unit[1] if unit else ""]


class ColumnBuilder:
    """Gathers a column. One that may hold names keeps their spelling, so that 007 does not become 7."""

    def __init__(self, keeps_spelling: bool) -> None:
        self.keeps_spelling = keeps_spelling
        self._parts: list[Cells] = []
        self._texts = Vocabulary()

    def add(self, texts: Sequence[str], decimal: str) -> None:
        if not self.keeps_spelling and (numbers := all_numbers(texts, decimal)) is not None:
            self._parts.append(Cells(np.where(np.abs(numbers) < LARGEST, numbers, np.nan), None))
            return
        different = Vocabulary()
        positions = different.numbers(texts)
        numbers, words = np.full(len(different), WORD), np.zeros(len(different), np.int32)
        for position, text in enumerate(map(sheets.tidy, different)):
            if not text:
                numbers[position] = BLANK
            elif not self.keeps_spelling and _PLAIN_NUMBERS[decimal].fullmatch(text):
                number = float(text.replace(",", "."))
                numbers[position] = number if abs(number) < LARGEST else math.nan
            else:
                words[position] = self._texts[text]
        self._parts.append(Cells(numbers[positions], words[positions] if WORD in numbers else None))

    def finish(self, name: str, unit: str | None = None) -> TableColumn:
        cells, self._parts = Cells.join(self._parts), []
        return TableColumn(name, cells, list(self._texts), unit)


def unit_in_name(name: str) -> str | None:
    """The unit in "Power (kW)" or "Temp, °C". Other remarks stand there too, so it must be a known one."""
    marked = [bracketed or after_comma for bracketed, after_comma in _UNIT_IN_NAME.findall(name)]
    words = [word for word in name.split() if word in _UNITS_AS_WORDS]
    spelt = [unit for word, unit in _SPELT_OUT.items() if word in name.lower()]
    units = [unit for unit in marked + words + spelt if unit in UNITS]
    fitting = (unit for unit in units if unit not in _LETTER_UNITS or _LETTER_UNITS[unit].search(name))
    return next(fitting, None)


def in_one_unit(numbers: Floats, units: Labels, wanted: str | None) -> tuple[Floats, str | None]:
    """Convert to `wanted`, or else to the smallest unit that is used.

    Returns the numbers and their unit. Those in a unit that measures something else are now unknown.
    """
    is_number = np.isfinite(numbers)
    counts = np.bincount(units.codes[is_number], minlength=len(units.names))
    used = {units.names[code]: code for code in np.argsort(-counts, kind="stable") if counts[code]}
    named = [unit for unit in used if unit]
    # Shortened numbers never reach 1,000, which tells them from 2700 K, in kelvin.
    if "" in used and named and set(named) <= _MULTIPLES.keys() and np.abs(numbers[is_number]).max() <= 1_000:
        factors = np.array([_MULTIPLES.get(unit, 1) for unit in units.names])
        return numbers * factors[units.codes], wanted
    if not named:
        return numbers, wanted
    scales = {unit: scale_of_unit(unit) for unit in [*named, wanted or named[0]]}
    alike = [unit for unit in scales if scales[unit].base == scales[named[0]].base]
    if wanted is None or wanted not in alike:
        # Between degrees the commoner one stays, since neither is a multiple of the other.
        wanted = alike[0] if any(scales[unit].shift for unit in alike) else min(alike, key=scales.__getitem__)
    numbers = numbers.copy()
    for unit in named:
        if scales[unit] != scales[wanted]:
            rows, convert = is_number & (units.codes == used[unit]), conversion(unit, wanted)
            numbers[rows] = convert(numbers[rows]) if convert else np.nan
    return numbers, wanted
