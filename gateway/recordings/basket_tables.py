"""Tables that hold baskets: one-hot, a row for each item, or an item in each cell."""

from collections.abc import Sequence

import numpy as np

from gateway.config import Config
from gateway.config.ingest import LayoutName, Recordings
from gateway.core.arrays import Bools, Floats, Ids, offsets_of, rows_of_sizes
from gateway.core.sheets import Vocabulary, file_error, setting_hint
from gateway.recordings import column_names as named
from gateway.recordings.baskets import ONE_HOT, BasketChunk
from gateway.recordings.columns import TableColumn
from gateway.recordings.files import Files
from gateway.recordings.formats.baskets import LIST_MARKS, PRINTED_LIST, is_item_rows
from gateway.recordings.layout import is_row_id, series_numbers
from gateway.recordings.table import Table, describe_times, times_of
from gateway.sensors.columns import WORD
from gateway.sensors.fields import is_quantity

_PRESENT = frozenset({"true", "t", "1", "x", "y", "yes", "wahr", "vrai"})
_ABSENT = frozenset({"false", "f", "0", "?", "n", "no", "na", "falsch", "faux"})
_TICKS = _PRESENT | _ABSENT
_ROWS_JUDGED = 300


def basket_layout(table: Table, settings: Recordings) -> LayoutName | None:
    """None for a table of readings."""
    if stated := settings.layout or table.layout or ("item-rows" if settings.basket_column else None):
        return stated if stated in ("baskets", "item-rows", "one-hot") else None
    if table.baskets:
        return "baskets"
    if settings.sensor_column:
        return None
    columns = _item_columns(table)
    names = [each.name for each in columns]
    if _basket_columns(table) and _item_column(table) and not any(name in named.VALUE for name in names):
        return "item-rows"
    has_basket_ids = len(columns) < len(table.columns) and table.columns[0].name in named.BASKET
    if not columns or (table.times and not has_basket_ids):
        return None
    if named.are_places(names) or (named.are_positions(names) and all(each.is_text for each in columns)):
        return "baskets"
    holds_items = _holds_counts if has_basket_ids and not table.times else _holds_ticks
    if table.has_header and len(columns) > 1 and all(map(holds_items, columns)):
        return "one-hot"
    if len(columns) == 1 and names[0] in named.ITEM_NAME:
        return "item-rows"
    if len(table.columns) == 2 and is_item_rows(_first_rows(table.columns)):
        if table.has_header:
            cause = f"it could have a basket for each {names[0]!r}, or a transaction in each row"
            raise file_error(table.path, f"{cause}. Say which with --layout item-rows or --layout wide.")
        return "item-rows"
    return None


def holds_only_counts(table: Table) -> bool:
    """It has no times, and only whole numbers, among them 0, under names that say nothing else of them."""
    names = [each.name for each in table.columns]
    is_named = any(named.may_hold_names(name) or name in named.VALUE or is_quantity(name) for name in names)
    if table.times or len(names) < 2 or is_named or named.are_positions(names) or named.are_places(names):
        return False
    has_zeros = any((each.cells.numbers == 0).any() for each in table.columns)
    only_ticks = all(map(_holds_ticks, _item_columns(table)))
    return has_zeros and all(map(_holds_counts, table.columns)) and not only_ticks


def baskets_of(
    files: Files, table: Table, layout: LayoutName, config: Config, format_title: str
) -> BasketChunk:
    [[times, *_]], order = times_of(files, [table], config)
    chunk, how = _baskets(files, table, layout, times.seconds if table.times else None, config.recordings)
    files.say(f"{how} ({format_title}): {describe_times(table, order, config)}")
    return chunk


def _baskets(
    files: Files, table: Table, layout: LayoutName, times: Floats | None, settings: Recordings
) -> tuple[BasketChunk, str]:
    """The baskets, and the words for how they were read."""
    if table.baskets:
        is_timed = times is not None and bool(np.all(np.diff(times) >= 0))
        return table.baskets._replace(times=times if is_timed else None), "baskets, a list in each row"
    if layout == "item-rows":
        return _from_item_rows(files, table, times, settings)
    columns = list(map(table.column, settings.value_column)) or _item_columns(table)
    _report_unused(files, table, columns)
    names = Vocabulary()
    items_in = _ticked_items if layout == "one-hot" else _named_items
    grid = np.array([items_in(each, names) for each in columns], np.int32).reshape(-1, table.rows).T
    # A row with no item is an empty basket, as mlxtend counts it.
    if times is not None:
        rows = _in_time_order(times)
        grid, times = grid[rows], times[rows]
    chunk = BasketChunk(list(names), rows_of_sizes((grid >= 0).sum(axis=1), grid[grid >= 0]), times)
    return chunk, ONE_HOT if layout == "one-hot" else "baskets, one in each row"


def _report_unused(files: Files, table: Table, used: list[TableColumn]) -> None:
    for column in table.columns:
        if column not in used:
            files.leave_out(column.name, "a column that holds no items", table.rows)


def _in_time_order(times: Floats) -> Ids:
    return np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))].astype(np.int32)


def _item_columns(table: Table) -> list[TableColumn]:
    """Item1, Item2 and so on if there are such, and otherwise all but the one that names each row."""
    places = named.ITEM_PLACE.among(table.columns)
    if len(places) > 1 and all(each.is_text for each in places if each.texts):
        return places
    return [each for each in table.columns if not _names_the_rows(each, table)]


def _names_the_rows(column: TableColumn, table: Table) -> bool:
    is_id = column.name in named.BASKET or column.name in named.CUSTOMER
    is_basket_id = is_id and column.variety == table.rows
    return (is_basket_id or is_row_id(column, table)) and not _holds_ticks(column)


def _holds_counts(column: TableColumn) -> bool:
    return _holds_ticks(column) or (
        not column.texts and column.is_whole and not (column.cells.numbers < 0).any()
    )


def _first_rows(columns: list[TableColumn]) -> list[tuple[str, ...]]:
    labels = ([each.labels.names[code] for code in each.labels.codes[:_ROWS_JUDGED]] for each in columns)
    return list(zip(*labels, strict=True))


def _holds_ticks(column: TableColumn) -> bool:
    numbers = column.cells.numbers
    ticks = all(text.lower() in _TICKS for text in column.texts)
    return ticks and bool(np.isin(numbers[np.isfinite(numbers)], (0, 1)).all())


def _ticked_items(column: TableColumn, names: Vocabulary) -> Ids:
    """Each row's item, or -1. A count is a tick, and a column of other words gives items like size=large."""
    numbers, words = column.cells
    if not all(text.lower() in _TICKS for text in column.texts):
        codes, labels = column.labels
        return np.array([names[f"{column.name}={text}"] if text.strip("?") else -1 for text in labels])[codes]
    present: Bools = np.isfinite(numbers) & (numbers > 0)
    if words is not None and column.texts:
        present |= (numbers == WORD) & np.array([text.lower() in _PRESENT for text in column.texts])[words]
    return np.where(present, names[column.name], -1)


def _named_items(column: TableColumn, names: Vocabulary) -> Ids:
    codes, labels = column.labels
    return np.array([names[text] if text else -1 for text in labels])[codes]


def _basket_columns(table: Table) -> list[TableColumn]:
    return (named.BASKET.among(table.columns) or named.CUSTOMER.among(table.columns))[:1]


def _item_column(table: Table) -> TableColumn | None:
    return named.ITEM_NAME.first(table.columns) or named.ITEM_CODE.first(table.columns)


def _from_item_rows(
    files: Files, table: Table, times: Floats | None, settings: Recordings
) -> tuple[BasketChunk, str]:
    keys = list(map(table.column, settings.basket_column)) or _basket_columns(table)
    item = table.column(settings.value_column[0]) if settings.value_column else _item_column(table)
    rest = [each for each in table.columns if each not in keys and each is not item]
    if len(rest) == (not keys) + (not item):  # what is left over has only one part to play
        keys, item = keys or rest[:1], item or rest[-1]
    if item is None or (not keys and len(table.columns) > 1):
        hints = f"{setting_hint('basket_column', 'NAME')} and {setting_hint('value_column', 'NAME')}"
        raise file_error(table.path, f"name the columns of baskets and of items with {hints}.")
    _report_unused(files, table, [*keys, item])
    baskets = series_numbers(keys, table.rows) if keys else np.arange(table.rows)
    by = " and ".join(repr(each.name) for each in keys) or "row"
    if times is not None and keys and keys[0].name in named.CUSTOMER and not settings.basket_column:
        visits = np.unique(times, return_inverse=True)[1]
        baskets, by = baskets * table.rows + visits, f"{by} and time"
    rows = np.arange(table.rows) if times is None else _in_time_order(times)
    _, firsts, baskets = np.unique(baskets[rows], return_index=True, return_inverse=True)
    rows = rows[np.argsort(firsts[baskets], kind="stable")]  # baskets keep the order of their first rows
    starts = offsets_of(np.bincount(baskets)[np.argsort(firsts)])
    names, counts, items = _listed_items(item, item.labels.codes[rows], one_row_each=len(firsts) == len(rows))
    sizes = np.diff(offsets_of(counts)[starts])
    chunk = BasketChunk(
        names, rows_of_sizes(sizes, items), None if times is None else times[rows[starts[:-1]]]
    )
    return chunk, f"baskets, one for each {by}, of the items in {item.name!r}"


def _listed_items(column: TableColumn, codes: Ids, *, one_row_each: bool) -> tuple[Sequence[str], Ids, Ids]:
    """The items' names, how many each cell has, and those items end to end.

    Where every basket has one row, a cell lists its items.
    """
    labels = column.labels.names
    marks = ",;| " if column.name.lower().endswith(("items", "list")) else ",;|"
    mark = next((mark for mark in marks if one_row_each and any(mark in text for text in labels)), None)
    names = Vocabulary()
    lists = [
        [part.strip(LIST_MARKS if PRINTED_LIST.fullmatch(text) else " ") for part in text.split(mark)]
        if mark
        else [text]
        for text in labels
    ]
    lists = [list(filter(None, parts)) for parts in lists]
    sizes = np.array(list(map(len, lists)), np.int32)
    flat = names.numbers(part for parts in lists for part in parts)
    counts = sizes[codes]
    shifts = offsets_of(sizes)[codes] - offsets_of(counts)[:-1]
    return list(names), counts, flat[np.repeat(shifts, counts) + np.arange(counts.sum())]
