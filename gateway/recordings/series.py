"""The series of a recording's tables, each under its own name and in order of time."""

import re
from collections.abc import Iterator

import numpy as np

from gateway.config import Config
from gateway.config.ingest import Recordings
from gateway.core import sheets
from gateway.core.arrays import Bools, Floats, Ints
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.core.readings import Nature
from gateway.core.sheets import Labels, Vocabulary, file_error, setting_hint
from gateway.core.states import is_active
from gateway.core.text import lowered_words
from gateway.recordings import column_names as named
from gateway.recordings.columns import TableColumn, in_one_unit
from gateway.recordings.files import Files
from gateway.recordings.layout import Grouping, Layout, LayoutFinder, interval_layout
from gateway.recordings.table import Table, describe_times, times_of
from gateway.recordings.timestamps import RowTimes
from gateway.sensors import home_assistant
from gateway.sensors.columns import BLANK, WORD, Cells, Decoded, RawSeries
from gateway.sensors.fields import Origin, sensor_name
from gateway.sensors.secrets import is_private_tag
from gateway.sensors.values import interpret

_INFLUX_TAG = re.compile(r"((?:[^=,\\]|\\.)+)=((?:[^,\\]|\\.)*)")  # version 1 writes "floor=1,room=attic"
_SECONDS_IN = {
    **dict.fromkeys(("ms", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), MINUTE),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), HOUR),
    **dict.fromkeys(("d", "day", "days"), DAY),
}
_CLOCK = re.compile(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)$")
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]*)")
_LONGEST_INTERVAL = 366 * DAY  # beyond this are only fill values, such as 4294967295
_SHORTEST_INTERVAL = 0.5  # one that starts and ends in the same second did happen
_OFF_BEFORE = 1.0  # every sensor is off this long before the first interval, so that its start is a change


def series_of(files: Files, tables: list[Table], config: Config, format_title: str) -> Decoded:
    times, order = times_of(files, tables, config)
    gatherer = _SeriesGatherer(files, config, since=min(float(np.nanmin(each[0].seconds)) for each in times))
    for table, own_times in zip(tables, times, strict=True):
        shape, details = gatherer.add(table, own_times, is_alone=len(tables) == 1 and not files.is_folder)
        if table is tables[0]:
            files.say(f"{shape} ({format_title}): {describe_times(table, order, config)}{details}")
        table.columns.clear()  # so that only one table is held twice at a time
    rows = sum(table.rows + table.too_long for table in tables)
    return Decoded(gatherer.finish(), bool(tables[0].times), gatherer.by_row, rows)


class _SeriesGatherer:
    """Gathers each series from the tables that hold a part of it. `since` is the first time of any."""

    def __init__(self, files: Files, config: Config, since: float) -> None:
        self._files, self._config, self._since = files, config, since
        self._vocabulary = Vocabulary()
        self._parts: dict[str, list[RawSeries]] = {}
        self.by_row = False  # whether each row is one transaction

    def add(self, table: Table, times: list[RowTimes], *, is_alone: bool) -> tuple[str, str]:
        """Returns the words for the table's shape, and for how it was read."""
        settings, starts = self._config.recordings, times[0]
        duration = duration_column(table, settings)
        intervals = interval_layout(table, settings, duration) if times[1:] or duration else None
        # Rows in the hour that comes twice are no evidence, since they share their times by accident.
        finder = LayoutFinder(table, np.where(starts.repeats_after, np.nan, starts.seconds), settings)
        layout = intervals or finder.layout()
        if starts.repeats_after.any():
            grouping = _with_repeated_hours_resolved(layout, starts)
        else:
            grouping = finder.grouping.by(layout.keys)
        self.by_row = is_alone and not (layout.keys or intervals)
        self._check_count(table, grouping.count)
        self._report(table, layout, grouping, duration if intervals else None)

        shape, ends, lasting = "a long table" if layout.is_long else "a wide table", None, ""
        if intervals:
            shape, ends = "intervals", times[-1].seconds
        if intervals and duration:
            ends = starts.seconds + seconds_of(duration, table)
            unit = "" if duration.texts else f" (in {_unit_of(duration)})"
            lasting = f", lasting for {duration.name!r}{unit}"
        for part in self._parts_of(table, layout, grouping, ends):
            self._parts.setdefault(part.origin.name, []).append(part)
        self._check_count(table, len(self._parts))
        return shape, f"{lasting}; {layout.describe(self._files.is_folder)}"

    def _check_count(self, table: Table, count: int) -> None:
        if count > (most := self._config.items.max_sensors):
            cause = f"it has more than {most:,} sensors"
            raise file_error(table.path, f"{cause}. If that is right, raise items.max_sensors.")

    def _report(self, table: Table, layout: Layout, grouping: Grouping, duration: TableColumn | None) -> None:
        for column in table.columns:
            if column not in (*layout.keys, *layout.values, layout.unit, duration):
                self._files.leave_out(column.name, "a column that holds no readings", table.rows)
            elif (column.cells.numbers == BLANK).all():
                self._files.leave_out(column.name, "an empty column", table.rows)
        # A switch may well go on and off within one tick of a coarse clock.
        has_numbers = any(np.isfinite(each.cells.numbers).any() for each in layout.values)
        if has_numbers and 2 * grouping.clashes >= table.rows and self._config.recordings.layout != "wide":
            cause = "many rows have the sensor and the time of another row. If they belong to several"
            hint = setting_hint("sensor_column", "NAME")
            self._files.warn(table.path, f"{cause}, name their columns with {hint}.")

    def _parts_of(
        self, table: Table, layout: Layout, grouping: Grouping, ends: Floats | None
    ) -> Iterator[RawSeries]:
        starts = grouping.seconds
        device = "" if self.by_row else self._files.device(table.path, float(np.nanmin(starts)))
        groups: list[tuple[Origin, Ints, Floats]] = []
        for rows in grouping.rows():
            if (origin := _named_by_row(table, layout, int(rows[0]), device)).name or not layout.keys:
                groups.append((origin, rows, starts[rows]))
            else:
                self._files.problems.drop(table.path.name, "rejected", "no sensor's name", len(rows))
                self._files.warn(table.path, "rows that name no sensor were left out.")
        if ends is not None and _only_says_on(layout, ~np.isnan(starts)):
            for origin, rows, times in groups:
                yield RawSeries(origin._replace(on_change=True), *self._on_and_off(times, ends[rows]), [])
            return
        for column in layout.values:
            is_reading = layout.is_long and column is layout.values[0]
            all_cells, units = column.readings(table.decimal, self._vocabulary)
            if layout.unit and (is_reading or not layout.is_long):
                units = layout.unit.labels
            for owner, rows, times in groups:
                cells = all_cells.select(rows)
                if not (filled := cells.numbers != BLANK).any():
                    continue
                # Beside other columns a blank is no reading. As a row's only value it says unknown.
                if not (is_reading or self.by_row or filled.all()):
                    rows, times, cells = rows[filled], times[filled], cells.select(filled)
                field = owner.field if is_reading else sensor_name(owner.field, column.name)
                origin = _origin(table, owner.device, field, may_be_entity=bool(owner.entity_id))
                unit = None if (cells.numbers == WORD).all() else column.unit or origin.unit
                part = RawSeries(origin._replace(unit=unit), times, cells, [])
                if units:
                    part = self._converted(part, Labels(units.codes[rows], units.names))
                yield part if ends is None else _known_until(part, ends[rows])

    def _on_and_off(self, starts: Floats, ends: Floats) -> tuple[Floats, Cells]:
        """On during each interval, and off between. Those that overlap are one, and one with no end lasts."""
        ends = np.where(ends <= starts, starts + _SHORTEST_INTERVAL, np.nan_to_num(ends, nan=np.inf))
        latest_end = np.maximum.accumulate(ends)
        begins = np.concatenate(([True], starts[1:] > latest_end[:-1]))
        changes = np.column_stack((starts[begins], latest_end[np.append(begins[1:], True)])).ravel()
        times = np.insert(changes[np.isfinite(changes)], 0, self._since - _OFF_BEFORE)
        return times, Cells(
            np.full(len(times), WORD), np.resize(self._vocabulary.numbers(["off", "on"]), len(times))
        )

    def _converted(self, series: RawSeries, units: Labels) -> RawSeries:
        numbers, unit = in_one_unit(series.cells.numbers, units, series.origin.unit)
        if np.isnan(numbers).sum() > np.isnan(series.cells.numbers).sum():
            cause = f"{series.origin.name!r} mixes units that do not convert"
            self._files.warn(self._files.path, f"{cause}. Readings not in {unit} are unknown.")
        return series._replace(
            origin=series.origin._replace(unit=unit), cells=Cells(numbers, series.cells.words)
        )

    def _joined(self, parts: list[RawSeries]) -> RawSeries:
        if len(parts) == 1:
            return parts[0]
        times = np.concatenate([each.times for each in parts])
        order = np.argsort(times, kind="stable")
        series = RawSeries(
            parts[0].origin, times[order], Cells.join([each.cells for each in parts]).select(order), []
        )
        codes, units = Labels.of(each.origin.unit or "" for each in parts)
        row_codes = np.repeat(codes, [len(each.times) for each in parts])[order]
        return self._converted(series, Labels(row_codes, units)) if len(units) > 1 else series

    def finish(self) -> list[RawSeries]:
        spellings: dict[str, str] = {}
        for name in self._parts:
            if (other := spellings.setdefault(name.casefold(), name)) != name:
                cause = f"{other!r} and {name!r} differ only in case, and were read as two sensors"
                self._files.warn(self._files.path, f"{cause}. If they are one, spell them alike.")
        words = list(self._vocabulary)
        return [self._joined(self._parts.pop(name))._replace(vocabulary=words) for name in list(self._parts)]


def _with_repeated_hours_resolved(layout: Layout, times: RowTimes) -> Grouping:
    """The order of a series' own rows tells the two passes through an hour apart."""
    row_numbers = np.arange(len(times.seconds), dtype=np.float64)
    for rows in Grouping(layout.keys, row_numbers).rows():
        times.resolve_repeated_hour(rows, are_one_series=True)
    return Grouping(layout.keys, times.seconds)


def _named_by_row(table: Table, layout: Layout, row: int, file_device: str) -> Origin:
    """What a row's keys name: a sensor in a long table, and a device in a wide one."""
    parts = [_label(key, row) for key in layout.keys] or [file_device]
    if [key.name for key in layout.keys[:2]] == ["domain", "entity_id"]:
        parts = [f"{parts[0]}.{parts[1]}", *(part for part in parts[2:] if part not in named.VALUE)]
    field = parts.pop() if layout.is_long and len(parts) > 1 else ""
    device = "/".join(filter(None, parts))
    return _origin(table, device, field, may_be_entity=bool(named.ENTITY.among(layout.keys)))


def _origin(table: Table, device: str, field: str, *, may_be_entity: bool) -> Origin:
    if may_be_entity and home_assistant.ENTITY_ID.fullmatch(device):
        if home_assistant.holds_readings(device, field):
            return home_assistant.origin_of(device, field, {})
        nature: Nature | None = None if home_assistant.holds_readings(device) else "setting"
        return Origin(device, field, nature=nature, on_change=True, entity_id=device)
    device, field = (device, field) if device else (field, "")
    return Origin(device, field, title=None if field else table.titles.get(device), on_change=table.on_change)


def _label(key: TableColumn, row: int) -> str:
    text = key.labels.names[int(key.labels.codes[row])]
    if key.name.lower() == "tags" and (tags := sorted(_INFLUX_TAG.findall(text))):
        shown = (value for tag, value in tags if value and not is_private_tag(tag, value))
        return "/".join(shown).replace("\\", "")
    text = text.removesuffix(":")
    # pandas writes whole numbers with a point once their column has a gap.
    return text.removesuffix(".0") if text.removesuffix(".0").isdecimal() else text


def _only_says_on(layout: Layout, rows: Bools) -> bool:
    said = {each.labels.names[code] for each in layout.values for code in np.unique(each.labels.codes[rows])}
    return all(is_active(text) or interpret(text) is None for text in said)


def _known_until(series: RawSeries, ends: Floats) -> RawSeries:
    """Each row's value until its end, and unknown from there to the next start."""
    starts = series.times
    gaps = ends[(starts < ends) & (ends < np.append(starts[1:], np.inf))]
    times = np.concatenate((starts, gaps))
    order = np.argsort(times, kind="stable")
    cells = Cells.join([series.cells, Cells(np.full(len(gaps), np.nan), None)])
    return series._replace(times=times[order], cells=cells.select(order))


def duration_column(table: Table, settings: Recordings) -> TableColumn | None:
    """Beside a plain time, a duration may be a reading like any other. Beside a start, it is not."""
    has_start = any(name in named.START for name in table.names)
    may_last = settings.layout == "intervals" or (has_start and not settings.layout)
    return named.DURATION.first(table.columns) if len(table.times) == 1 and may_last else None


def _unit_of(duration: TableColumn) -> str:
    """Of its plain numbers: the one in its name, or else seconds."""
    words = re.findall(r"[a-z]+", lowered_words(duration.name))
    return next((word for word in [*words, duration.unit] if word in _SECONDS_IN), None) or "seconds"


def seconds_of(duration: TableColumn, table: Table) -> Floats:
    """From 90, 1h 30m, 01:30:00 or pandas's "0 days 01:30:00". A cell with no number lasts no time."""
    (codes, texts), unit, lengths = duration.labels, _unit_of(duration), []
    for text in texts:
        spelt = _CLOCK.sub(r"\1h \2m \3s", sheets.plain_number(text, table.decimal).lower())
        amounts = [(float(number), own or unit) for number, own in _AMOUNT.findall(spelt)]
        if amounts and (":" in spelt or any(own not in _SECONDS_IN for _, own in amounts)):
            cause = f"{text!r} under {duration.name!r} is no clear duration"
            raise file_error(table.path, f"{cause}. Write it like 90s, 1h 30m or 01:30:00.")
        seconds = sum(number * _SECONDS_IN[own] for number, own in amounts)
        lengths.append(seconds if seconds < _LONGEST_INTERVAL else 0)
    return np.array(lengths, np.float64).take(codes)
