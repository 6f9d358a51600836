"""Logging to standard error, at a rate that cannot fill the journal."""

import logging
import os
from dataclasses import dataclass

from gateway.core.text import printable

LINES_A_PERIOD = 5  # from one place in the code
PERIOD = 600.0
# The journal reads a line's priority from its prefix.
_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}


@dataclass
class _Period:
    start: float
    lines: int = 0


class RateLimit(logging.Filter):
    """Passes a few lines a period from each place, and then says how many it held back."""

    def __init__(self) -> None:
        super().__init__()
        self._periods: dict[tuple[str, int], _Period] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = record.pathname, record.lineno
        period = self._periods.setdefault(place, _Period(record.created))
        if abs(record.created - period.start) > PERIOD:
            if period.lines > LINES_A_PERIOD:
                record.msg = f"{record.msg} ({period.lines - LINES_A_PERIOD} like this were not logged)"
            period.start, period.lines = record.created, 0
        period.lines += 1
        return period.lines <= LINES_A_PERIOD


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        text = printable(record.message)
        if "JOURNAL_STREAM" in os.environ:
            return f"<{_PRIORITY.get(record.levelno, 3)}>{text}"
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname.lower()}: {text}"


def start_logging(level: int | str = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(RateLimit())
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("gateway").setLevel(level)
