"""Tables whose times run across the top, with a row for each sensor, as in Home Assistant's energy data."""

from collections.abc import Sequence
from itertools import zip_longest

from gateway.recordings import times
from gateway.recordings.tabular import column_names as named
from gateway.recordings.tabular.header import Row, time_position

_FEWEST_TIMES = 3  # a row of data may have a start and an end


def has_times_across(rows: Sequence[Row]) -> bool:
    """The first row ends in a run of dates, and no row below it has one."""
    start = time_position(rows[0])
    dates = rows[0][start:] if start else ()
    is_run = len(dates) >= _FEWEST_TIMES and all(map(times.is_date, dates))
    return is_run and len(rows) > 1 and all(time_position(row) is None for row in rows[1:])


def turned(rows: Sequence[Row]) -> list[Row]:
    """With a column for each sensor, named by its row's labels."""
    header, *body = rows
    start = time_position(header) or 0
    units = [at for at in range(start) if header[at] in named.UNIT]
    labels = [[cell for at, cell in enumerate(row[:start]) if cell and at not in units] for row in body]
    names = ["".join(each[:1]) for each in labels]
    if len(set(filter(None, names))) < len(names):
        names = [".".join(each) for each in labels]
    columns = list(zip_longest(*rows, fillvalue=""))
    return [["time", *names], *(["", *columns[at][1:]] for at in units[:1]), *columns[start:]]
