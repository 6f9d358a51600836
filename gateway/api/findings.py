"""`rules`, `changes` and `why`."""

from dataclasses import dataclass
from typing import Annotated, Literal, NotRequired, TypedDict

from gateway.api.declaration import (
    MAX_TIMEOUT,
    Answer,
    Count,
    Method,
    Noted,
    Positive,
    QueryParams,
    Range,
    Share,
    Span,
    Time,
    Total,
    WindowParams,
)
from gateway.api.habits import Occasions, Threshold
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


@dataclass(frozen=True, kw_only=True)
class WhyParams(QueryParams):
    """Which times to explain. Alone, `since` and `until` are those times. Otherwise they bound the search."""

    id: str | None = None  # an alert
    item: str | None = None  # the times at which it holds
    spans: list[list[Time]] | None = None  # each is a start and an end
    max_size: Annotated[int, Range(ge=1, le=4)] = 3
    limit: Count = 10
    timeout: Annotated[float, Range(gt=0, le=MAX_TIMEOUT)] = 300  # a recording is played to find an alert

    def __post_init__(self) -> None:
        ways = sum(way is not None for way in (self.id, self.item, self.spans))
        if ways > 1 or not (ways or self.since is not None or self.until is not None):
            raise ValueError("give the times in one way: `id`, `item`, `spans`, or `since` and `until`")
        if self.spans is not None and {len(span) for span in self.spans} != {2}:
            raise ValueError("spans: give at least one, each as a start and an end")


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
        "held_means": NotRequired[str],  # a sentence that says when an occasion holds
        "last_failed": NotRequired[float | None],  # the newest occasion that did not
        "habit": NotRequired[str],  # the id of the habit that says the same, whose occasions it then gives
        "within": NotRequired[float],  # that habit's
        "thresholds": NotRequired[list[Threshold]],
        "rooms": NotRequired[list[str]],  # where the same fact holds, if that is in several
        "repeats": NotRequired[list["Repeat | Rule"]],  # the other rooms' rules; whole with `evidence`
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
    until: NotRequired[float | None]  # when it ended, if it has
    sensor: NotRequired[str]  # the sensor or device that was added or fell silent
    baseline_value: NotRequired[float]  # a number's usual value before and since, if that is what moved
    current_value: NotRequired[float]
    unit: NotRequired[str | None]
    stuck: NotRequired[bool]  # the number stopped changing, at `current_value`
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


class Condition(TypedDict):
    """One sensor's part in a mark. A number is below `below` or above `above`, whichever are given."""

    sensor: str
    item: NotRequired[str]  # a state
    below: NotRequired[float]
    above: NotRequired[float]
    equals: NotRequired[float]
    stuck: NotRequired[bool]  # a number has stopped changing


class Mark(TypedDict):
    """Something that tells the given times from the others."""

    sensors: list[str]
    sentence: str
    conditions: list[Condition]
    during: float  # the share of the given times in which it is so
    otherwise: float  # that of the other times; of their like hours, if it is far more common at other hours
    same_hours: float  # that of the other times' like hours
    spans: int  # in how many of the spans it is so at some time
    lead: float | None  # the usual seconds by which it comes before a span begins
    within: float | None  # if given, `during` is of that many seconds before the spans, and not of them
    p_value: float


class WhyReply(Noted):
    """Marks, the most telling first."""

    marks: list[Mark]
    total: int
    spans: int  # how many separate spans were compared
    compared: str  # a sentence that names both kinds of time
    complete: bool


RULES = Method("rules", RulesParams, RulesReply)
CHANGES = Method("changes", ChangesParams, ChangesReply)
WHY = Method("why", WhyParams, WhyReply)
