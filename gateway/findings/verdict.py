"""The one verdict: whether some sensors are well, in trouble, or beyond telling. Every view shows this."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from gateway.api.alerts import PRIORITIES, Alert, MonitoringState, Overall
from gateway.core.text import listed
from gateway.findings.muting import matcher
from gateway.history.periods import Period
from gateway.wording.names import as_words
from gateway.wording.sentences import counted_are

# A promise in the manual. While sensors are being learnt, this share must be monitored for all to be well.
_LEAST_MONITORED = 1 / 4
_MOST_GLOBS_QUOTED = 3
_LONGEST_QUOTE = 60


class SensorStatus(NamedTuple):
    """What the monitor makes of one sensor."""

    title: str  # for sentences
    device: str
    role: str
    monitoring: MonitoringState
    note: str
    group: Sequence[str] = ()


class HealthFault(NamedTuple):
    """A period in which the monitor found a sensor stuck or flapping."""

    sensor: str
    health: str
    start: float
    end: float


@dataclass(frozen=True)
class Situation:
    """All that the monitor knows at one moment, in a daemon or at the end of a recording."""

    at: float
    alerts: Sequence[Alert] = ()  # all that are remembered, the muted too
    sensors: Mapping[str, SensorStatus] = field(default_factory=dict)
    learning: Sequence[str] = ()
    faults: Sequence[HealthFault] = ()
    unheard: Collection[str] = ()  # the sensors that have no recent reading
    doubts: Sequence[str] = ()  # sentences on why nothing can be vouched for, as when a source is away
    periods: Mapping[str, Sequence[Period]] = field(default_factory=dict)  # of each alert's troubles, by id
    since: float = -math.inf  # the time before this was not judged, or its alerts are forgotten

    def device_titles(self, names: Iterable[str]) -> list[str]:
        """What to call the devices of these sensors, each once."""
        devices = dict.fromkeys(map(self.device_of, names))
        return [self.sensors[each].title if each in self.sensors else as_words(each) for each in devices]

    def device_of(self, name: str) -> str:
        """A sensor that belongs to no device is one itself."""
        return (self.sensors[name].device if name in self.sensors else "") or name

    def alerts_about(self, globs: Collection[str] | None) -> list[Alert]:
        """A battery's alert is about every sensor of its device, and a source's is about all."""
        if globs is None:
            return list(self.alerts)
        named, matches = self._matching(globs), matcher(globs)
        devices = {self.sensors[name].device for name in named} - {""}
        batteries = (name for name, sensor in self.sensors.items() if sensor.role == "battery")
        concerned = {*named, *(name for name in batteries if self.sensors[name].device in devices)}
        return [
            alert
            for alert in self.alerts
            if any(name in concerned or matches(name) for name in alert["sensors"])
            or (named and not alert["sensors"])
        ]

    def overall(self, globs: Collection[str] | None = None) -> Overall:
        """The verdict on the sensors that match, or on the whole site."""
        still_open = [alert for alert in self.alerts_about(globs) if alert["cleared"] is None]
        shown = gravest_first(alert for alert in still_open if not alert.get("muted"))
        muted = len(still_open) - len(shown)
        if shown:
            return {"state": "trouble", "sentence": self._trouble(shown, muted)}
        if self.doubts:
            return {"state": "unsure", "sentence": " ".join(self.doubts)}
        if muted:
            return {"state": "unsure", "sentence": f"{counted_are(muted, 'alert')} still open, but muted."}
        names = self._matching(globs)
        unmatched = _matching_none(globs or (), names)
        if unmatched or not names:
            return {"state": "unsure", "sentence": _nothing_matches(unmatched if globs is not None else None)}
        return self._without_alerts(names)

    def coverage(self, names: Iterable[str]) -> dict[str, list[SensorStatus]]:
        """These sensors under `on`, `learning`, `off` and `unheard`.

        Batteries count only among themselves: a full one says nothing of what its device measures.
        """
        chosen = {name: self.sensors[name] for name in names}
        measuring = {name: sensor for name, sensor in chosen.items() if sensor.role != "battery"}
        found: dict[str, list[SensorStatus]] = {"on": [], "learning": [], "off": [], "unheard": []}
        for name, sensor in (measuring or chosen).items():
            is_unheard = name in self.unheard and sensor.monitoring != "off"
            found["unheard" if is_unheard else sensor.monitoring].append(sensor)
        return found

    def _matching(self, globs: Collection[str] | None) -> list[str]:
        return list(self.sensors if globs is None else filter(matcher(globs), self.sensors))

    def _trouble(self, shown: Sequence[Alert], muted: int) -> str:
        sentences = [shown[0]["sentence"]]
        if len(shown) > 1:
            sentences.append(f"{counted_are(len(shown) - 1, 'other alert')} open too.")
        if muted:
            sentences.append(f"{counted_are(muted, 'more alert')} muted.")
        is_about_a_source = not shown[0]["sensors"]
        return " ".join(sentences if is_about_a_source else [*sentences, *self.doubts])

    def _without_alerts(self, names: Sequence[str]) -> Overall:
        coverage = self.coverage(names)
        counts = {state: len(sensors) for state, sensors in coverage.items() if sensors}
        monitored = counts.pop("on", 0)
        if not counts:
            return {"state": "well", "sentence": "All is well."}
        gaps = listed([_gap(state, count) for state, count in counts.items()])
        those = "the one monitored sensor" if monitored == 1 else f"the {monitored:,} monitored sensors"
        if is_enough(coverage):
            return {"state": "well", "sentence": f"All is well with {those}. Of the others, {gaps}."}
        if monitored:
            sentence = f"Too few sensors are monitored to tell: {gaps}. No alert is open on {those}."
        elif sum(counts.values()) > 1:
            sentence = f"No sensor is monitored{'' if 'unheard' in counts else ' yet'}: {gaps}."
        else:
            [state], reason = counts, "It has no recent reading."
            [sensor] = coverage[state]
            sentence = (
                f"The gateway cannot judge {sensor.title}. {reason if state == 'unheard' else sensor.note}"
            )
        return {"state": "unsure", "sentence": sentence}


def is_enough(coverage: Mapping[str, Sized]) -> bool:
    """Whether the monitored sensors may speak for the whole. One leak sensor does not for a new house."""
    monitored, learning, unheard = (len(coverage[state]) for state in ("on", "learning", "unheard"))
    return monitored >= max(1, unheard, _LEAST_MONITORED * (monitored + learning))


def gravest_first(alerts: Iterable[Alert]) -> list[Alert]:
    """By priority, and then the newest first."""
    return sorted(
        alerts, key=lambda alert: (PRIORITIES.index(alert["priority"]), alert["raised"]), reverse=True
    )


def _gap(state: str, count: int) -> str:
    one, many = {
        "learning": ("is still being learnt", "are still being learnt"),
        "off": ("is not monitored", "are not monitored"),
        "unheard": ("has no recent reading", "have no recent reading"),
    }[state]
    return f"{count:,} {one if count == 1 else many}"


def _matching_none(globs: Collection[str], names: Sequence[str]) -> list[str]:
    """The first few globs that match no name, since a misspelt one must not pass as well."""
    known = set(names)
    unmatched = (glob for glob in globs if glob not in known and not any(map(matcher([glob]), names)))
    return list(islice(unmatched, _MOST_GLOBS_QUOTED))


def _nothing_matches(globs: Collection[str] | None) -> str:
    if globs is None:
        return "No sensor has been heard yet, so nothing is monitored."
    quoted = listed([repr(glob[:_LONGEST_QUOTE]) for glob in globs])
    return f"No sensor matches {quoted}." if quoted else "No sensor was named."
