"""`rules` and `changes`."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from gateway.api.declaring import Answer, Count, Method, Positive, Share, Span, Total, WindowParams
from gateway.api.mining import DEFAULT_LIMIT, Explanation, SearchParams


@dataclass(frozen=True, kw_only=True)
class RulesParams(SearchParams):
    min_confidence: Share | None = None
    then: str | None = None
    raw: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.raw and (self.explain or self.kind != "all"):
            raise ValueError("explain and kind describe the search behind raw rules. Add raw")


@dataclass(frozen=True, kw_only=True)
class ChangesParams(WindowParams):
    where: str | None = None
    max_size: Positive | None = None
    limit: Count = DEFAULT_LIMIT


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
    },
)


class RulesReply(Answer):
    rules: list[Rule]
    total: Total
    min_count: int
    complete: bool
    explain: NotRequired[Explanation]


class Change(TypedDict):
    kind: Literal["broken", "emerged", "faded", "added", "silent"]
    items: list[str]
    sensor: NotRequired[str]  # the one that was added or fell silent
    baseline_support: float
    current_support: float
    p_value: float


class BrokenRule(Rule):
    baseline_confidence: float
    current_confidence: float


class ChangesReply(Answer):
    baseline: Span
    changes: list[Change]
    broken_rules: list[BrokenRule]
    total: int
    complete: bool


RULES = Method("rules", RulesParams, RulesReply)
CHANGES = Method("changes", ChangesParams, ChangesReply)
