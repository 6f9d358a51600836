"""What InfluxDB 1's shell prints: blocks of aligned columns, each below its measurement and tags."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from gateway.config import Config
from gateway.recordings.files import Files
from gateway.recordings.tabular.grid import tables_of, with_known_header
from gateway.recordings.tabular.table import Table


def read(files: Files, path: Path, config: Config) -> Iterator[Table]:
    return tables_of(files, path, _rows(files.lines(path)), with_known_header(config.recordings))


def _rows(lines: Iterator[str]) -> Iterator[list[str]]:
    """As the shell's own CSV has them."""
    name = tags = ""
    starts: list[int] = []
    for line in filter(str.strip, lines):
        if line.startswith("name: "):
            name, tags, starts = line.removeprefix("name: ").strip(), "", []
        elif line.startswith("tags: "):
            tags = line.removeprefix("tags: ").strip().replace(", ", ",")
        elif not starts:
            starts = [heading.start() for heading in re.finditer(r"\S+", line)]
            yield ["name", "tags", *line.split()]
        elif not line.startswith("----"):
            yield [name, tags, *(line[start:stop].strip() for start, stop in pairwise([*starts, len(line)]))]
