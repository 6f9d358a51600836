"""`mute` and `unmute`."""

from dataclasses import dataclass
from typing import TypedDict

from gateway.api.declaration import Method, Noted
from gateway.core.durations import parse_duration

_LONGEST_TARGET = 300  # as long as a sensor's name
_LONGEST_MUTE = parse_duration("3653d")


@dataclass(frozen=True, kw_only=True)
class UnmuteParams:
    id: str | None = None  # of an alert, a habit or a rule
    sensor: str | None = None  # a glob

    def __post_init__(self) -> None:
        if self.id and self.sensor:
            raise ValueError("give id or sensor, not both")
        if len(self.target or "") > _LONGEST_TARGET:
            raise ValueError(f"an id or glob may have at most {_LONGEST_TARGET} characters")

    @property
    def target(self) -> str | None:
        return self.id or self.sensor


@dataclass(frozen=True, kw_only=True)
class MuteParams(UnmuteParams):
    """With neither `id` nor `sensor`, nothing changes and the reply lists what is muted."""

    duration: float | str | None = None  # seconds, or text such as "2h"; None is for good

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seconds is not None and not 0 < self.seconds <= _LONGEST_MUTE:
            raise ValueError("duration: give a time of up to ten years, or none to mute for good")

    @property
    def seconds(self) -> float | None:
        return parse_duration(self.duration) if isinstance(self.duration, str) else self.duration


class Mute(TypedDict):
    target: str  # an id or a sensor glob
    sentence: str  # what is hidden
    sensors: list[str]  # those of a muted finding; empty for a glob
    until: float | None


class MutesReply(Noted):
    muted: list[Mute]


MUTE = Method("mute", MuteParams, MutesReply)
UNMUTE = Method("unmute", UnmuteParams, MutesReply)
