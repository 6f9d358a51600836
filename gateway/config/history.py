"""The `[history]` section."""

from gateway.config.base import Duration, Section
from gateway.core.durations import parse_duration


class HistorySettings(Section):
    """How long readings are kept."""

    keep: Duration = parse_duration("35d")
