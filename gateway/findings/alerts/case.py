"""An alert, the troubles behind it, and what counts as one cause."""

import math
from dataclasses import dataclass

from gateway.api.alerts import Alert, AlertKind
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.findings.alerts.trouble import Trouble
from gateway.findings.muting import Muted, finding_id
from gateway.wording import alerts as wording

# The kinds of open trouble that can account for a new one of each kind.
_ACCOUNTED_FOR_BY: dict[AlertKind, tuple[AlertKind, ...]] = {
    "unusual": ("unusual", "stuck", "missed"),
    "too_long": ("too_long", "unusual"),
    "missed": ("missed", "quiet", "too_long", "unusual", "stuck", "flapping", "silent", "offline"),
    "quiet": ("quiet", "missed", "unusual"),
    "silent": ("silent", "offline"),
    "offline": ("silent", "offline"),
    "stuck": ("stuck",),
    "flapping": ("flapping",),
    "battery": ("battery",),
}
# From this many sensors on, an alert for stillness is about the whole place, and takes in the rest.
_WHOLE_PLACE = 3
# The sensors of one cause recover over a while. After a holiday, some cupboards stay shut for days.
_LEAST_STRAGGLING = 10.0 * MINUTE
_STRAGGLING: dict[AlertKind, float] = {"unusual": 6.0 * HOUR, "quiet": 4.0 * DAY, "missed": 4.0 * DAY}


@dataclass
class Case:
    """An alert and the troubles behind it. Once the alert is raised, only its `cleared` changes."""

    alert: Alert
    troubles: list[Trouble]
    normal: bool = False  # the owner said so

    @classmethod
    def opened_by(cls, trouble: Trouble, moment: float) -> "Case":
        """It names its sensors once all the troubles of that moment are in it."""
        alert = Alert(
            id=finding_id("a", [trouble.key, repr(moment)]),
            kind=trouble.kind,
            sensors=[],
            sentence=trouble.sentence,
            since=trouble.since,
            raised=moment,
            cleared=None,
        )
        return cls(alert, [])

    def name_sensors(self) -> None:
        first, *others = self.troubles
        company = (name for trouble in self.troubles for name in trouble.company)
        self.alert["sensors"] = list(dict.fromkeys([*(each.sensor for each in self.troubles), *company]))
        untold = {each.sensor for each in others if each.sentence != first.sentence}
        if untold := untold - {first.sensor, *first.company}:
            self.alert["sentence"] += " " + wording.others_too(len(untold))

    def outdated_at(self) -> float:
        """When to stop waiting for the rest, if those that the sentence tells of have recovered."""
        left, first = self.open_troubles, self.troubles[0]
        if self.normal or not left or len(left) == len(self.troubles):
            return math.inf
        if any(each.sensor == first.sensor for each in left):
            told_of = {first.sensor, *first.company} if first.alone else {first.sensor}
            if 2 * len(told_of & {each.sensor for each in left}) > len(told_of):
                return math.inf
        latest = max(each.ended or each.noticed for each in self.troubles)
        return latest + max(max(_STRAGGLING.get(each.kind, _LEAST_STRAGGLING), each.nearby) for each in left)

    @property
    def open_troubles(self) -> list[Trouble]:
        return [trouble for trouble in self.troubles if trouble.ended is None]

    def is_hidden(self, muted: Muted) -> bool:
        """A muted sensor hides an alert only if no other sensor has a trouble of its own in it."""
        return self.alert["id"] in muted.targets or all(muted.hides_sensor(t.sensor) for t in self.troubles)

    def accounts_for(self, new: Trouble) -> bool:
        kinds = _ACCOUNTED_FOR_BY[new.kind]
        if any(old.ended is None and old.kind in kinds and _share_a_cause(old, new) for old in self.troubles):
            return True
        return "quiet" in kinds and sum(old.kind == "quiet" for old in self.open_troubles) >= _WHOLE_PLACE


def _share_a_cause(old: Trouble, new: Trouble) -> bool:
    if old.sensor == new.sensor or old.sensor in new.company:
        return True
    if new.sensor in old.company and old.kind != "missed":
        return True
    if "unusual" in (old.kind, new.kind) and old.kind != new.kind:  # a number's timing ties it to no state
        return False
    apart = abs(new.since - old.since)
    if new.kind == "unusual":  # when a number began to stray is only an estimate
        apart = min(apart, new.noticed - old.noticed)
    return apart < min(old.nearby, new.nearby)
