"""The `[alerts]` section."""

from datetime import date, datetime, time
from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr, field_validator

from gateway.config.base import Duration, Section
from gateway.core.durations import is_bare_number


class AlertSettings(Section):
    """What the monitor learns from, and whom it tells."""

    notify: list[SecretStr] = Field(default_factory=list)  # Apprise URLs
    notify_file: Path | None = None  # more of them, one a line
    notify_every: Duration = 300.0  # the least time between two notifications to a service, after a burst
    notify_cleared: bool = True
    quiet_hours: str | None = None  # such as "22:00-07:00", in which only high alerts are sent
    remind_after: Duration = 3600.0  # when a high alert that stays open is first sent again
    digest: Literal["weekly", "daily", "off"] = "weekly"
    sensitivity: Literal["low", "normal", "high"] = "normal"
    baseline_until: str | float | None = None

    def is_quiet_at(self, clock: time) -> bool:
        if not self.quiet_hours:
            return False
        start, end = _clock_times(self.quiet_hours)
        return start <= clock < end if start < end else not end <= clock < start

    @field_validator("quiet_hours")
    @classmethod
    def _two_times_of_day(cls, given: str | None) -> str | None:
        if given:
            _clock_times(given)
        return given

    @field_validator("baseline_until", mode="before")
    @classmethod
    def _fixed_time(cls, given: object) -> object:
        """Words such as "yesterday" are refused, since they would mean another time at each start."""
        if isinstance(given, date):  # TOML has dates of its own
            return given.isoformat()
        if given is None or (not isinstance(given, bool) and _is_fixed(str(given))):
            return given
        raise ValueError('write a date, like "2026-03-17" or "2026-03-17 14:05", or Unix seconds')


def _clock_times(text: str) -> tuple[time, time]:
    try:
        start, end = (datetime.strptime(part.strip(), "%H:%M").time() for part in text.split("-"))
    except ValueError:
        raise ValueError('write two times of day, like "22:00-07:00"') from None
    if start == end:
        raise ValueError('the quiet hours must end at another time than they begin, like "22:00-07:00"')
    return start, end


def _is_fixed(text: str) -> bool:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return is_bare_number(text)
    return True
