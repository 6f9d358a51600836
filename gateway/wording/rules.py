"""Items and rules in an owner's names, units and words. The results are plain text."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from gateway.api.findings import Rule
from gateway.core.readings import SensorInfo
from gateway.wording import readings
from gateway.wording.sentences import counted, listed, percent, usual_share

if TYPE_CHECKING:
    from gateway.core.items import Item

_CLOCK = {"weekday": "a weekday", "weekend": "the weekend"}
_ROOMS_SHOWN = 5
_MOSTLY = 0.5


class Phrases:
    """Words for items. A sensor of which nothing is known goes by its name in queries."""

    def __init__(self, sensors: Mapping[str, SensorInfo]) -> None:
        self._sensors = sensors

    def sensor(self, name: str) -> SensorInfo:
        return self._sensors.get(name) or SensorInfo(name)

    def clause(self, item: "Item") -> str:
        """An item as something that is the case."""
        if "label" not in item.attributes:
            return f"{item.name} is present"
        label = str(item.attributes["label"])
        if item.kind == "clock":
            return f"it is {_CLOCK.get(label, label)}"
        sensor = self.sensor(str(item.attributes["sensor"]))
        name, state = readings.title(sensor), readings.state(item, sensor)
        if item.kind == "transition":
            return f"{name} {readings.becoming(state)}"
        return f"{name} {'reports' if item.kind == 'event' else 'is'} {state}"

    def clauses(self, items: Sequence["Item"]) -> str:
        if len(items) > 1 and not any("label" in item.attributes for item in items):
            return f"{listed([item.name for item in items])} are present"
        return listed([self.clause(item) for item in items])

    def claim(self, rule: Sequence["Item"]) -> str:
        """A rule, given as its head and then its conditions."""
        head, *conditions = rule
        return f"When {self.clauses(conditions)}, {self.clause(head)}"


def tested_rule_sentence(claim: str, rule: Rule, other_rooms: Sequence[str], *, lasts: bool) -> str:
    """`lasts` is whether its conditions are states. A moment has occasions, but no share of the time."""
    tally, usual = f"{rule['held']:,} of {counted(rule['occasions'], 'occasion')}", percent(usual_share(rule))
    # Snapshots may all agree, and yet a brief failure fell between them.
    share = (
        "nearly all"
        if rule["confidence"] == 1 > rule["held"] / max(rule["occasions"], 1)
        else percent(rule["confidence"])
    )
    if not lasts:
        sentence = f"{claim}: on {tally}, against {usual} of the time overall."
    elif 2 * rule["held"] < rule["occasions"] and rule["confidence"] >= _MOSTLY:
        sentence = f"{claim}: on only {tally}, but {share} of the time, against {usual} overall."
    else:
        sentence = f"{claim}: on {tally} and {share} of the time, against {usual} overall."
    where = "in" if len(other_rooms) + 1 == len(rule.get("rooms", ())) else "with"  # it links two rooms
    return f"{sentence} Likewise {where} {listed(other_rooms, _ROOMS_SHOWN)}." if other_rooms else sentence
