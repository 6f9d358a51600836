"""`rules` and `changes`."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from gateway.api.declaration import Answer, Count, Method, Positive, Share, Span, Time, Total, WindowParams
from gateway.api.habits import Occasions
from gateway.api.mining import DEFAULT_LIMIT, Explanation, SearchParams


@dataclass(frozen=True, kw_only=True)
class RulesParams(SearchParams):
    """Which rules to look for."""

    min_confidence: Share | None = None
    then: str | None = None
    raw: bool = False
    id: str | None = None  # only this rule, with the time of each occasion
    evidence: bool = False  # those times for every rule, but only the newest 1,000 of each

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.raw and (self.explain or self.kind != "all"):
            raise ValueError("explain and kind describe the search behind raw rules. Add raw")
        if self.raw and (self.id is not None or self.evidence):
            raise ValueError("raw rules have no id or evidence. Leave out raw")


@dataclass(frozen=True, kw_only=True)
class ChangesParams(WindowParams):
    """Which two periods to compare, and what to look at."""

    where: str | None = None
    max_size: Positive | None = None
    limit: Count = DEFAULT_LIMIT
    baseline_since: Time | None = None  # the period to compare with; by default, all that came before
    baseline_until: Time | None = None


Repeat = TypedDict("Repeat", {"id": str, "if": list[str], "then": list[str], "sensors": list[str]})

Rule = TypedDict(
    "Rule",
    {
        "if": list[str],
        "then": list[str],
        "count": int,
        "support": float,
        "confidence": float,
        "lift": float,
        "leverage": float,
        "conviction": float | None,  # None at confidence 1, where it is infinite
        "p_value": float | None,  # None in a raw list, which is not tested
        # The rest are only in default rules, whose measures leave out the times when a sensor is unknown.
        "id": NotRequired[str],
        "sentence": NotRequired[str],
        "sensors": NotRequired[list[str]],  # those of the conditions, then that of the head
        "known": NotRequired[int],  # the transactions in which all of them have a reading
        "occasions": NotRequired[int],  # how many separate times the conditions came about
        "held": NotRequired[int],  # in how many of those the head was so for at least half of the time
        "rooms": NotRequired[list[str]],  # where the same fact holds, if that is in several
        "repeats": NotRequired[list[Repeat]],  # the rules for the other rooms, best first
        "evidence": NotRequired[Occasions],  # when `id` or `evidence` was given
    },
)


class RulesReply(Answer):
    """Rules, best first."""

    rules: list[Rule]
    total: Total
    min_count: int
    complete: bool
    explain: NotRequired[Explanation]


ChangeKind = Literal["level", "broken", "silent", "emerged", "faded", "added"]  # in the order listed


class Change(TypedDict):
    """One way in which the current period differs from the baseline."""

    kind: ChangeKind
    items: list[str]
    sensors: list[str]
    sentence: str
    since: float | None  # when it seems to have begun; None if the data has no times
    until: NotRequired[float | None]  # when a level came back within its earlier range, if it has
    sensor: NotRequired[str]  # the sensor or device that was added or fell silent
    baseline_value: NotRequired[float]  # a number's usual value before and since, if that is what moved
    current_value: NotRequired[float]
    unit: NotRequired[str | None]
    baseline_support: float
    current_support: float
    p_value: float


class BrokenRule(Rule):
    """A rule that no longer holds, with its measures in the current period."""

    baseline_confidence: float
    current_confidence: float


class ChangesReply(Answer):
    """How `window` differs from `baseline`."""

    baseline: Span
    compared: str  # a sentence that names both periods
    changes: list[Change]
    broken_rules: list[BrokenRule]
    total: int
    complete: bool


RULES = Method("rules", RulesParams, RulesReply)
CHANGES = Method("changes", ChangesParams, ChangesReply)
