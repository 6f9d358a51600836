"""openHAB's events.log, from version 2 on. Only an item's changes of state are readings."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from gateway.config import Config
from gateway.core.sheets import file_error
from gateway.recordings.files import Files
from gateway.recordings.tabular.grid import tables_of, with_known_header
from gateway.recordings.tabular.table import Table

# A long logger's name is cut from the left, as in "[hab.event.GroupItemStateChangedEvent]".
_CHANGE = re.compile(
    r"(?P<time>[-\d]{10} [\d:.]+) [^\n]{0,80}?ItemStateChangedEvent *\] - (?:Item )?'?(?P<item>\w+)'?"
    r" changed from (?P<before>.{0,200}?) to (?P<after>.{0,200}?)(?: through \w+)?(?: \(source: .*\))?$"
)
_NO_STATE = {"NULL": "unknown", "UNDEF": "unknown"}


def read(files: Files, path: Path, config: Config) -> Iterator[Table]:
    changes = _changes(files, path)
    if (first := next(changes, None)) is None:
        raise file_error(path, "this log of openHAB's has no line in which an item changes. Give events.log.")
    rows = chain([["time", "item", "value"], first], changes)
    for table in tables_of(files, path, rows, with_known_header(config.recordings)):
        table.on_change = True
        yield table


def _changes(files: Files, path: Path) -> Iterator[list[str]]:
    """An item's first change also tells its state from the first change in the log until then."""
    start, seen = "", set()
    for match in filter(None, map(_CHANGE.match, files.lines(path))):
        time, item, before, after = match.groups()
        start = start or time
        if item not in seen and time != start and before not in _NO_STATE:
            yield [start, item, before]
        seen.add(item)
        yield [time, item, _NO_STATE.get(after, after)]
