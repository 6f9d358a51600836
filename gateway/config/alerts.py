"""The `[alerts]` section."""

from datetime import date, datetime
from pathlib import Path

from pydantic import Field, SecretStr, field_validator

from gateway.config.base import Duration, Section
from gateway.core.durations import is_bare_number


class AlertSettings(Section):
    """What the monitor learns from, and whom it tells."""

    notify: list[SecretStr] = Field(default_factory=list)  # Apprise URLs
    notify_file: Path | None = None  # more of them, one a line
    notify_every: Duration = 300.0  # the least time between two notifications to a service, after a burst
    notify_cleared: bool = True
    baseline_until: str | float | None = None

    @field_validator("baseline_until", mode="before")
    @classmethod
    def _fixed_time(cls, given: object) -> object:
        """Words such as "yesterday" are refused, since they would mean another time at each start."""
        if isinstance(given, date):  # TOML has dates of its own
            return given.isoformat()
        if given is None or (not isinstance(given, bool) and _is_fixed(str(given))):
            return given
        raise ValueError('write a date, like "2026-03-17" or "2026-03-17 14:05", or Unix seconds')


def _is_fixed(text: str) -> bool:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return is_bare_number(text)
    return True
