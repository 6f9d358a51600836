"""The `[alerts]` section."""

from pydantic import Field, SecretStr

from gateway.config.base import Section


class AlertSettings(Section):
    """What the monitor learns from, and whom it tells."""

    notify: list[SecretStr] = Field(default_factory=list)  # Apprise URLs
    baseline_until: str | float | None = None
