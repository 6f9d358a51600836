"""Device profiles: TOML files that say how a family of devices lays out its topics and payloads."""

import re
import tomllib
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from gateway.config.base import Section
from gateway.config.ingest import TopicSource
from gateway.core.errors import GatewayError
from gateway.core.readings import Nature
from gateway.ingest.formats import DECODERS
from gateway.sensors.fields import Names

PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w.]*)(\+?)\}")

Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]

_BUILT_IN = Path(__file__).with_name("profiles")
GENERIC = "generic"


def lookup(data: Any, path: str) -> Any:
    for key in path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data


def fill(template: str, groups: dict[str, Any], data: Any = None) -> str:
    """Put topic levels and payload values in a template. A missing one takes its level out."""

    def value(match: re.Match[str]) -> str:
        found = groups[match[1]] if match[1] in groups else lookup(data, match[1])
        return str(found) if isinstance(found, str | int) else "\0"

    return "/".join(level for level in PLACEHOLDER.sub(value, template).split("/") if "\0" not in level)


def reads_payload(template: str, groups: dict[str, Any]) -> bool:
    return any(name not in groups for name, _ in PLACEHOLDER.findall(template))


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
    carries: Literal["readings", "discovery", "device_list", "attribute", "status", "homie", "sparkplug"] = (
        "readings"
    )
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
    totals: Texts = ()
    classes: dict[str, str] = Field(default_factory=dict)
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

    def labels_of(self, device: str, field: str) -> dict[str, str]:
        """A key of `labels` is a field's name, or a glob over the sensor's whole name."""
        globbed = (labels for key, labels in self.labels.items() if fnmatchcase(f"{device}.{field}", key))
        return self.labels.get(field) or next(globbed, {})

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
    return next((entry for pattern, entry in table.items() if field in names_like((pattern,))), None)


@cache
def names_like(patterns: tuple[str, ...]) -> Names:
    return Names(patterns)


def load_profile(path: Path) -> Profile:
    try:
        return Profile.model_validate({"name": path.stem, **tomllib.loads(path.read_text("utf-8-sig"))})
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
    except OSError as error:
        cause = error.strerror or str(error)
    except ValueError as error:
        cause = str(error)
    raise GatewayError("bad_input", f"{path}: not a usable device profile. {cause}.")


@cache
def built_in() -> dict[str, Profile]:
    profiles = sorted(map(load_profile, _BUILT_IN.glob("*.toml")), key=lambda each: (each.order, each.name))
    return {profile.name: profile for profile in profiles}


def layouts_for(source: TopicSource) -> list[tuple[re.Pattern[str], TopicLayout, Profile]]:
    """The topic patterns to try, in order. A chosen profile also fits the source's own prefix."""
    known = built_in()
    chosen = [load_profile(source.profile_file)] if source.profile_file else []
    if source.profile in known:
        chosen.append(known[source.profile])
    elif source.profile != "auto":
        choices = ", ".join(["auto", "items", *sorted(known)])
        raise GatewayError(
            "bad_input", f'sources: no profile is named "{source.profile}". Use one of: {choices}.'
        )
    prefix = re.escape(re.split(r"/?[+#]", source.topic)[0])
    bases = [(each, "|".join(filter(None, [each.base, prefix]))) for each in chosen]
    others = known.values() if source.profile == "auto" else [known[GENERIC]]
    return [
        (pattern, layout, profile)
        for profile, base in [*bases, *((each, each.base) for each in others)]
        for pattern, layout in profile.patterns(base)
    ]
