"""The `[recordings]` section."""

from typing import Literal

from gateway.config.base import Section


class Recordings(Section):
    """Answers for the CSV files that could be read in two ways."""

    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
