"""The shapes of query replies, shared by the server and the client."""

from typing import Any, Literal, NotRequired, TypedDict

Kind = Literal["all", "closed", "maximal"]

# A count beyond 64 bits travels as decimal text.
Total = int | str


class Span(TypedDict):
    """Transactions `first` to `last`, numbered from 1. An empty span has `last` just before `first`."""

    first: int
    last: int
    transactions: int


class Answer(TypedDict):
    window: Span
    note: NotRequired[str]  # why the answer is empty or incomplete, and what to try


class ItemRow(TypedDict):
    name: str
    count: int
    attributes: dict[str, str | int | float]


class ItemsReply(Answer):
    items: list[ItemRow]


class Itemset(TypedDict):
    items: list[str]
    count: int


class Packed(TypedDict):
    """Itemsets in order, as little-endian unsigned arrays. Itemset i is the next `sizes[i]` of `items`."""

    names: list[str]  # not all need be used
    item_bytes: int  # 1, 2 or 4: the width of an entry in `items`
    items: bytes  # positions in `names`
    sizes: bytes  # 2 bytes each
    counts: bytes  # 4 bytes each


ExplainedPart = TypedDict("ExplainedPart", {"text": str, "class": str, "use": str})


class Explanation(TypedDict):
    parts: list[ExplainedPart]  # one for each part of `where` under its top-level `and`
    frequent_items: int
    searched_items: int  # those that the constraint lets in
    visited: int  # branches of the search that were opened
    pruned: int  # branches that the constraint closed unopened


class MineReply(Answer):
    itemsets: list[Itemset]  # empty when `packed` was asked for
    total: Total
    min_count: int
    complete: bool
    packed: NotRequired[Packed]
    explain: NotRequired[Explanation]


class Block(Span):
    start: float | None  # Unix times of its first and last transactions; None when empty or without a clock
    end: float | None


class CountReply(Answer):
    counts: list[int]
    blocks: NotRequired[list[Block]]  # with `by_block`, oldest first
    by_block: NotRequired[list[list[int]]]  # for each itemset, its count in each block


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


class TreeNode(TypedDict):
    path: list[str]  # from the root
    count: int
    counts: list[int]  # in each block, oldest first


class TreeReply(Answer):
    nodes: list[TreeNode]  # parents before children, siblings by name
    blocks: list[Block]
    truncated: bool  # `limit` or `depth` left nodes out


class ExportReply(Answer):
    """One page. Ask again with `start` = `next` and `stop` = the first page's `window.last`."""

    start: int  # the number of the first transaction here
    transactions: list[list[str]]
    times: list[float]
    next: int | None


Params = dict[str, Any]
