"""What the names of files say: which in a folder are recordings, and of which device and day."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

_SUFFIXES = frozenset(
    {".csv", ".tsv", ".txt", ".dat", ".log", ".jsonl", ".ndjson", ".basket", ".fimi", ".arff"}
    | {".parquet", ".xlsx"}
)
_NOTES = re.compile(r"(?i)[._~]|read ?me|licen[cs]e")
_ROTATED = re.compile(r"(?i)(\.\d{1,3})?(\.gz)?$")  # events.log.2.gz
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
NAMED_DAY = re.compile(rf"(?<!\d)({_YEAR})[-_./]?({_MONTH})[-_./]?({_DAY})")
_DATE_IN_NAME = re.compile(
    rf"(?:year=|month=|date=|dt=)?(?:{NAMED_DAY.pattern}(?:[-_T ]?\d\d(?:[-_:.h]?\d\d){{0,2}}Z?)?"
    rf"|(?<!\d)(?:{_DAY}[-_.]{_DAY}[-_.]{_YEAR}|{_YEAR}[-_./]?{_MONTH}|{_YEAR}-?W\d\d))(?!\d)"
)


def recordings_in(folder: Path) -> list[Path]:
    def in_natural_order(path: Path) -> list[str]:
        return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]

    found = [each for each in folder.rglob("*") if not any(map(_NOTES.match, each.relative_to(folder).parts))]
    suffixes = {each: plain_name(each).suffix.lower() for each in found if each.is_file()}
    # Beside other recordings, a .json file only describes them.
    wanted = _SUFFIXES.intersection(suffixes.values()) or {".json"}
    return sorted((each for each in suffixes if suffixes[each] in wanted), key=in_natural_order)


def device_in(folder: Path, path: Path, first_time: float) -> str:
    """Files that differ only by a date are one device's."""
    name = str(plain_name(path.relative_to(folder)).with_suffix(""))
    undated = re.sub(_spellings_of_day(first_time), "\0", _DATE_IN_NAME.sub("\0", name))
    parts = (re.sub(r"[-_. ]*\0[-_. \0]*", "_", part).strip("_") for part in undated.split("/"))
    return name if undated == name else "/".join(filter(None, parts)) or folder.resolve().name


def _spellings_of_day(time: float) -> str:
    """A pattern. 260316 may as well be a serial number, so it is a date only if the file starts on it."""
    days = [datetime.fromtimestamp(time, UTC) + timedelta(days=shift) for shift in (-1, 0, 1)]
    orders = ("%y %m %d", "%d %m %y", "%m %d %y", "%d %m %Y", "%m %d %Y")
    spellings = (day.strftime(order).replace(" ", "[-_.]?") for day in days for order in orders)
    return rf"(?<!\d)(?:{'|'.join(spellings)}|{time // 1e6:.0f}\d{{6}}(?:\d{{3}})?)(?!\d)"


def plain_name(path: Path) -> Path:
    """Without the endings that log rotation and gzip add."""
    plain = _ROTATED.sub("", path.name, count=1)
    return path.with_name(plain) if plain.strip(".") else path
