"""A table in columns, which every tabular format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path

from gateway.config.ingest import LayoutName, Recordings
from gateway.core.sheets import file_error
from gateway.recordings.baskets import Lot
from gateway.recordings.columns import TableColumn
from gateway.recordings.tabular import column_names as named
from gateway.recordings.tabular.header import Row, position_of
from gateway.recordings.tabular.time_columns import (
    TimeColumns,
    check_one_clock,
    joined,
    start_and_end,
    time_columns,
    with_zone,
)
from gateway.recordings.times import Times
from gateway.recordings.zones import zone_named_in

# A binary file may unpack to any size. This many cells take about 1 GB while they are read.
MAX_CELLS = 30_000_000
# InfluxDB 2 writes these about the query, beside the data.
_ABOUT_THE_QUERY = {"result", "table", "_start", "_stop"}


@dataclass
class Table:
    """The times of its rows, and its other columns."""

    path: Path
    names: list[str]  # of all the file's columns, in order
    columns: list[TableColumn] = field(default_factory=list)
    rows: int = 0
    times: list[Times] = field(default_factory=list)  # none, one, or a start and an end
    time_names: list[str] = field(default_factory=list)
    lot: Lot | None = None  # if a column holds a list of items in each cell
    ends_by_clock: bool = False  # an end has no date of its own, so it may be on the next day
    has_header: bool = True
    shares_file: bool = False  # with other tables
    decimal: str = "."
    too_long: int = 0  # rows that were left out for their extra cells
    # What the file says of itself.
    layout: LayoutName | None = None
    on_change: bool = False  # it has a row only when a sensor changes
    zone: tzinfo | None = None
    date_order: str | None = None
    tags: list[str] = field(default_factory=list)  # the columns that InfluxDB grouped it by
    titles: dict[str, str] = field(default_factory=dict)  # of sensors that it lists by number

    def column(self, wanted: str) -> TableColumn:
        name = self.names[position_of(self.path, self.names, wanted)]
        for column in self.columns:
            if column.name == name:
                return column
        raise file_error(self.path, f"the column {wanted!r} holds times. Name another one.")

    def choose_times(
        self, sample: Sequence[Row], settings: Recordings
    ) -> tuple[list[TimeColumns], list[int]]:
        """From the tidy cells of each column's first rows: the row's times, and the columns that remain."""
        names = self.names
        found = time_columns(self.path, names, sample)
        spent = {at for each in found for at in each.columns}
        if "_value" in names or "_time" in names:
            spent |= {at for at, name in enumerate(names) if name in _ABOUT_THE_QUERY}
            found = [each for each in found if names[each.columns[0]] not in _ABOUT_THE_QUERY] or found
        if settings.time_column:
            given = [position_of(self.path, names, name) for name in settings.time_column]
            chosen = self._as_given(given, found, settings)
        elif settings.layout in (None, "intervals") and (chosen := start_and_end(found, names, sample)):
            self.ends_by_clock = chosen[0].columns[0] == chosen[1].columns[0]
        elif settings.layout == "intervals":
            chosen = sorted(found)[:2]
        else:
            check_one_clock(self.path, found, names, sample)
            chosen = found[:1]
        for at in [at for at, name in enumerate(names) if name in named.TIME_ZONE and chosen][:1]:
            chosen = [with_zone(each, at, sample) for each in chosen]
            self.zone = zone_named_in(sample[at][0]) if len(set(sample[at])) == 1 else None
            spent.add(at)
        spent |= {at for each in chosen for at in each.columns}
        self.times = [Times() for _ in chosen]
        self.time_names = [
            " and ".join(repr(names[at] or f"column{at + 1}") for at in each.columns) for each in chosen
        ]
        return chosen, [at for at, name in enumerate(names) if name and at not in spent]

    @staticmethod
    def _as_given(given: list[int], found: list[TimeColumns], settings: Recordings) -> list[TimeColumns]:
        if settings.layout == "intervals" and len(given) % 2 == 0:
            return [joined(given[: len(given) // 2]), joined(given[len(given) // 2 :])]
        return [next((each for each in found if each.columns == given), joined(given))]


def setting_hint(key: str, value: str) -> str:
    """How to give a setting. It is for the command line and for Python alike."""
    return f'--{key.replace("_", "-")} {value} (or recordings.{key} = "{value}")'


def check_cells(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise file_error(path, f"it has more than {MAX_CELLS:,} cells, the limit. Export a shorter period.")
