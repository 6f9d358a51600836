"""The ids of findings, and which findings the owner does not want to see."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import cached_property
from typing import NamedTuple

_ID_BYTES = 4
_WILDCARD = re.compile(r"[*?[]")
_NOTHING = "(?!)"


def finding_id(prefix: str, parts: Iterable[str]) -> str:
    """A short id that stays the same for as long as the finding says the same thing."""
    text = "\0".join(parts).encode(errors="surrogatepass")
    return f"{prefix}-{hashlib.blake2s(text, digest_size=_ID_BYTES).hexdigest()}"


def matcher(globs: Iterable[str]) -> Callable[[str], bool]:
    """Tells whether a name matches any of the globs. A name that holds a bracket also matches itself."""
    exact = frozenset(globs)
    pattern = re.compile("|".join(map(translate, filter(_WILDCARD.search, exact))) or _NOTHING)
    return lambda name: name in exact or pattern.match(name) is not None


class Symptom(NamedTuple):
    """A kind of trouble on one sensor. When it returns it is the same symptom, though in a new alert."""

    kind: str
    sensor: str
    is_urgent: bool = False  # muting a mild one does not hide the same at high priority

    @classmethod
    def of(cls, kind: str, sensor: str, priority: str) -> "Symptom":
        """A lost device is `silent` or `offline`, depending on who notices first."""
        return cls("offline" if kind == "silent" else kind, sensor, priority == "high")


@dataclass(frozen=True)
class Muted:
    """What is muted at one moment."""

    targets: frozenset[str] = frozenset()  # ids and sensor globs
    symptoms: frozenset[Symptom] = frozenset()  # those of the alerts among `targets`, when they were muted

    def hides(self, finding: str, sensors: Sequence[str]) -> bool:
        return finding in self.targets or any(map(self.hides_sensor, sensors))

    @cached_property
    def hides_sensor(self) -> Callable[[str], bool]:
        return matcher(self.targets)

    def hides_alert(self, alert_id: str, symptoms: Iterable[Symptom]) -> bool:
        """Only if all of it is muted, so that a sensor which joins a muted alert is not hidden in it."""
        if alert_id in self.targets:  # the same sensors may go wrong in more ways while it is open
            known = {symptom.sensor for symptom in self.symptoms}
            return all(each.sensor in known or self.hides_sensor(each.sensor) for each in symptoms)
        return bool(self.targets) and all(map(self._hides_symptom, symptoms))

    def _hides_symptom(self, symptom: Symptom) -> bool:
        as_grave_or_graver = (symptom, symptom._replace(is_urgent=True))
        return not self.symptoms.isdisjoint(as_grave_or_graver) or self.hides_sensor(symptom.sensor)
