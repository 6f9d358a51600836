"""Device profiles: TOML files that say how a family of devices lays out its topics and payloads."""

import re
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gateway.config.base import Section
from gateway.core.readings import Nature
from gateway.ingest.decoders import DECODERS
from gateway.ingest.placeholders import PLACEHOLDER, fill
from gateway.sensors.fields import Names

Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


def _known_decoder(name: str) -> str:
    if name not in DECODERS:
        raise ValueError(f"use one of {', '.join(DECODERS)}")
    return name


class TopicLayout(Section):
    """One kind of topic. docs/devices.md describes each key."""

    topic: Texts = Field(min_length=1)
    needs: Texts = ()
    skip: str | None = None
    online: Texts = ()
    offline: Texts = ()
    asleep: Texts = ()
    device: str = "{device}"
    field: str | None = None
    presence: str | None = None
    decoder: Annotated[str, AfterValidator(_known_decoder)] = "fields"
    carries: Literal["readings", "discovery", "device_list", "attribute", "homie", "sparkplug"] = "readings"
    nature: Nature | None = None
    unit: str | None = None
    entity: bool = False
    shared: bool = False
    root: str = ""
    records: tuple[str, str] = ("events", "component")
    unless: dict[str, str] = Field(default_factory=dict)
    only_with: Texts = ()
    keep: Texts = ()
    counter: str | None = None

    @cached_property
    def kept(self) -> Names:
        return Names(self.keep or ["*"])


class Profile(Section):
    """One family of devices. docs/devices.md describes each key."""

    name: str
    order: int = 50
    base: str = ""
    presence: str = "{device}"
    noise: Texts = ()
    noise_above: dict[str, float] = Field(default_factory=dict)
    events: Texts = ()
    batteries: Texts = ()
    units: dict[str, str] = Field(default_factory=dict)
    unit_keys: dict[str, str] = Field(default_factory=dict)
    suffix: re.Pattern[str] | None = None
    guesses: bool = False
    on_change: bool = False
    new_ids: bool = False
    receiver: str = ""
    sleepers: Texts = ()
    resends: bool = False
    repeats_within: float = 0.0
    labels: dict[str, dict[str, str]] = Field(default_factory=dict)
    routes: tuple[TopicLayout, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _topics_compile(self) -> Self:
        try:
            self.patterns(self.base)
        except re.error as error:
            raise ValueError(f"a topic or the base is not a regular expression: {error}") from None
        return self

    def patterns(self, base: str) -> list[tuple[re.Pattern[str], TopicLayout]]:
        def group(match: re.Match[str]) -> str:
            return f"(?P<{match[1]}>{base if match[1] == 'base' else '.+' if match[2] else '[^/]+'})"

        return [
            (re.compile(PLACEHOLDER.sub(group, topic), re.DOTALL), layout)
            for layout in self.routes
            for topic in layout.topic
        ]

    @cached_property
    def noisy(self) -> Names:
        return Names(self.noise)

    @cached_property
    def momentary(self) -> Names:
        return Names(self.events)

    @cached_property
    def battery_fields(self) -> Names:
        return Names(self.batteries)

    def without_suffix(self, field: str) -> str:
        return self.suffix.sub("", field) if self.suffix else field

    def sleeps(self, device: str) -> bool:
        return any(fnmatchcase(device.lower().rpartition("/")[2], pattern) for pattern in self.sleepers)


class TopicMatch(NamedTuple):
    """A topic, and the route of a profile that it fits."""

    topic: str
    layout: TopicLayout
    profile: Profile
    groups: dict[str, Any]  # what the topic's placeholders stood for
    prefix: str = ""  # what a replay put before the topic


def presence_path(match: TopicMatch, device: str) -> str:
    return fill(match.layout.presence or match.profile.presence, {**match.groups, "device": device})


def by_name(table: dict[str, str], field: str) -> str | None:
    """The entry of the first pattern that fits a field."""
    return next((entry for pattern, entry in table.items() if field in _names(pattern)), None)


@cache
def _names(pattern: str) -> Names:
    return Names([pattern])
