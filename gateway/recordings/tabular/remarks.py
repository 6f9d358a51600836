"""What a header and the lines around it say: the zone, the order of dates, tags, titles and units."""

import re
from collections.abc import Sequence

from gateway.recordings.dates import order_named_in
from gateway.recordings.tabular.header import Row, is_data
from gateway.recordings.tabular.table import Table
from gateway.recordings.tabular.time_columns import TimeColumns
from gateway.recordings.zones import zone_named_in
from gateway.sensors.secrets import is_secret

_SPEAKS_OF_ZONE = re.compile(r"(?i)time ?_?zone|\btz\b|times? (are )?in\b|(utc|gmt)[ _]?offset")


def read_remarks(table: Table, times: list[TimeColumns], above: Sequence[Row], below: Sequence[Row]) -> None:
    """`below` holds the rows between the names and the data, each as wide as the table."""
    lines = [", ".join(filter(None, row)) for row in above]
    of_time = [row[at] for each in times for at in each.columns for row in (table.names, *below)]
    # The zone may stand on the line after the word, where metadata has a header of its own.
    of_zone = [" ".join(lines[at : at + 2]) for at, line in enumerate(lines) if _SPEAKS_OF_ZONE.search(line)]
    table.zone = next(filter(None, map(zone_named_in, [" ".join(of_time), *of_zone])), table.zone)
    table.date_order = next(filter(None, map(order_named_in, [*of_time, *lines])), None)
    if grouped := next((line.split(",") for line in lines if line.startswith("group,")), None):
        flagged = (name for name, flag in zip(table.names, grouped, strict=False) if flag == "true")
        table.tags = sorted(name for name in flagged if not name.startswith("_") and not is_secret(name))
    table.titles = _titles_in(lines)


def units_in(below: Sequence[Row]) -> dict[int, str]:
    """By column, from the row just below the names."""
    units = [cell.strip("()[]") if cell.strip("-=+: ") else "" for cell in below[0]] if below else []
    return {at: unit for at, unit in enumerate(units) if unit and not is_data(unit)}


def _titles_in(lines: Sequence[str]) -> dict[str, str]:
    """A key above the table, with lines like `[5] 'Back door'` or `5: Back door`."""
    entries = (re.fullmatch(r"""(?:\[(\d+)\]|(\d+) ?[:=]) *['"]?(.+?)['"]?""", line) for line in lines)
    return {entry[1] or entry[2]: entry[3] for entry in entries if entry}
