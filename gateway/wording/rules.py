"""Items and rules in an owner's names, units and words. The results are plain text."""

from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING

from gateway.api.findings import Rule
from gateway.core.readings import SensorInfo
from gateway.core.text import listed
from gateway.wording import readings
from gateway.wording.names import capitalised, the
from gateway.wording.sentences import counted, usual_share

if TYPE_CHECKING:
    from gateway.core.items import Item

_CLOCK = {"weekday": "a weekday", "weekend": "the weekend"}
_MOST_LISTED = 5
_AT_ONCE = 2.0  # seconds
_NEARLY_ALWAYS, _MOSTLY, _RARE = 0.95, 0.5, 0.2  # the shares of the time that these words stand for


class Phrases:
    """Words for items. A sensor of which nothing is known goes by its name in queries."""

    def __init__(self, sensors: Mapping[str, SensorInfo], appliances: Container[str] = ()) -> None:
        """`appliances` are meters with two bins, which say whether their appliance runs."""
        self._sensors, self._appliances = sensors, appliances

    def sensor(self, name: str) -> SensorInfo:
        return self._sensors.get(name) or SensorInfo(name, title=name)

    def clause(self, item: "Item") -> str:
        """An item as something that is the case."""
        if "label" not in item.attributes:
            return f"{item.name} is present"
        label = str(item.attributes["label"])
        if item.kind == "clock":
            return f"it is {_CLOCK.get(label, label)}"
        sensor = self.sensor(str(item.attributes["sensor"]))
        if sensor.name in self._appliances:
            verbs = ("stops", "starts") if item.kind == "transition" else ("is idle", "runs")
            return f"{the(sensor, appliance=True)} {verbs[float(item.attributes.get('low', 0)) > 0]}"
        name, state = the(sensor), readings.state(item, sensor)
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

    def rule(self, items: Sequence["Item"], rule: Rule, *, lasts: bool, within: float | None) -> str:
        """`lasts` is whether its conditions are states. It has a `within` if its counts are a habit's."""
        claim, tally = self.claim(items), _tally(rule)
        if not lasts:
            return f"{claim}{f' {_within(within)}' if within else ''}: on {tally}."
        if rule["confidence"] < _NEARLY_ALWAYS:
            claim += f" {'most' if rule['confidence'] >= _MOSTLY else 'some'} of the time"
        otherwise = " At other times that is rare." if _share_otherwise(rule) < _RARE else ""
        if within:
            return f"{claim}. It follows {_within(within)} on {tally}."
        if 2 * rule["held"] < rule["occasions"] and rule["confidence"] >= _MOSTLY:
            return f"{claim}. That is due to a few long spells: it held on only {tally}."
        return f"{claim}: on {tally}.{otherwise}"

    def together(self, items: Sequence["Item"], rule: Rule, *, set_points: bool) -> str:
        """A rule between two levels of one quantity."""
        other, one = (self.sensor(str(item.attributes["sensor"])) for item in items)
        move = "keep one schedule" if set_points else "rise and fall together"
        first, second = readings.state(items[1], one), readings.state(items[0], other)
        levels = f"When the first is {first}, the second is {second}"
        return f"{capitalised(the(one))} and {the(other)} {move}. {levels}: on {_tally(rule)}."

    def held_means(self, head: "Item", *, lasts: bool, within: float | None) -> str:
        when = _within(within) if within else "for at least half of it" if lasts else "at that time"
        return f"An occasion holds if {self.clause(head)} {when}."


def likewise(preposition: str, others: Sequence[str]) -> str:
    """A further sentence for the rooms or sensors that repeat a finding, if there are any."""
    return f" Likewise {preposition} {listed(others, _MOST_LISTED)}." if others else ""


def _tally(rule: Rule) -> str:
    return f"{rule['held']:,} of {counted(rule['occasions'], 'occasion')}"


def _within(seconds: float) -> str:
    return "at once" if seconds <= _AT_ONCE else f"within {readings.length(seconds, at_most=True)}"


def _share_otherwise(rule: Rule) -> float:
    """Of the time in which the conditions do not hold."""
    without = rule["known"] - rule["count"] / rule["confidence"]
    return max(usual_share(rule) * rule["known"] - rule["count"], 0) / max(without, 1)
