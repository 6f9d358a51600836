"""`items`, `mine`, `count`, `tree` and `export`: the exact queries on the window."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, NotRequired, TypedDict

from gateway.api.declaration import (
    MAX_COUNT,
    Answer,
    Count,
    Method,
    Positive,
    Range,
    Span,
    Support,
    Total,
    WindowParams,
)

Kind = Literal["all", "closed", "maximal"]
DEFAULT_LIMIT = 1000
SIZE_BYTES, COUNT_BYTES = 2, 4  # of a packed itemset
ALL = MAX_COUNT  # as a limit: no answer reaches it


@dataclass(frozen=True, kw_only=True)
class SearchParams(WindowParams):
    """What `mine` and `rules` both take."""

    min_support: Support | None = None
    min_count: Positive | None = None
    top: Positive | None = None
    kind: Kind = "all"
    where: str | None = None
    max_size: Positive | None = None
    limit: Count | None = None
    explain: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_support is not None and self.min_count is not None:
            raise ValueError("give min_support or min_count, not both")
        if self.kind == "maximal" and self.min_support is None and self.min_count is None:
            raise ValueError("maximal itemsets need min_support or min_count")

    @property
    def most_rows(self) -> int:
        return DEFAULT_LIMIT if self.limit is None else self.limit


@dataclass(frozen=True, kw_only=True)
class MineParams(SearchParams):
    """What `mine` takes."""

    packed: bool = False
    first_look: bool = False  # leave out single items, and items that are nearly always true


@dataclass(frozen=True, kw_only=True)
class CountParams(WindowParams):
    """What `count` takes."""

    itemsets: list[list[str | int]]
    by_block: bool = False
    parts: Annotated[int, Range(ge=1, le=10_000)] | None = None  # equal runs to count by, in place of blocks


@dataclass(frozen=True, kw_only=True)
class TreeParams(WindowParams):
    """What `tree` takes."""

    prefix: list[str] = field(default_factory=list)  # show only this path's node and those below it
    depth: Positive | None = None
    limit: Count = DEFAULT_LIMIT


@dataclass(frozen=True, kw_only=True)
class ExportParams(WindowParams):
    """What `export` takes. `start` and `stop` are the numbers of the first and last transactions."""

    start: Positive | None = None
    stop: Count | None = None
    limit: Positive | None = None  # a page also ends at a fixed number of items


class ItemRow(TypedDict):
    """An item, and how many transactions have it."""

    name: str
    count: int
    attributes: dict[str, str | int | float]


class ItemsReply(Answer):
    """The items, commonest first."""

    items: list[ItemRow]


class Itemset(TypedDict):
    """Items in name order, and how many transactions have them all."""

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
    """How a constraint was used, and how much was searched."""

    parts: list[ExplainedPart]  # one for each part of `where` under its top-level `and`
    frequent_items: int
    searched_items: int  # those that the constraint lets in
    visited: int  # branches of the search that were opened
    pruned: int  # branches that the constraint closed unopened


class MineReply(Answer):
    """Itemsets by falling count, then rising size, then name."""

    itemsets: Sequence[Itemset]  # empty when `packed` was asked for
    total: Total
    min_count: int
    complete: bool
    packed: NotRequired[Packed]
    explain: NotRequired[Explanation]


class Block(Span):
    """One block's transactions."""

    start: float | None  # Unix times of its first and last transactions; None when empty or without a clock
    end: float | None


class CountReply(Answer):
    """A count for each itemset that was given."""

    counts: list[int]
    blocks: NotRequired[Sequence[Block]]  # with `by_block`, oldest first
    by_block: NotRequired[Sequence[list[int]]]  # for each itemset, its count in each block


class TreeNode(TypedDict):
    """The transactions whose items, in name order, begin with a path."""

    path: list[str]  # from the root
    count: int
    counts: list[int]  # in each block, oldest first


class TreeReply(Answer):
    """The nodes of the DSSTree, and the blocks that their counts are for."""

    nodes: Sequence[TreeNode]  # parents before children, siblings by name
    blocks: Sequence[Block]
    truncated: bool  # `limit` or `depth` left nodes out


class ExportReply(Answer):
    """One page. Ask again with `start` = `next` and `stop` = the first page's `window.last`."""

    start: int  # the number of the first transaction here
    transactions: list[list[str]]
    times: list[float]
    next: int | None


class Transaction(TypedDict):
    """One transaction of an export."""

    number: int
    time: float | None
    items: list[str]


ITEMS = Method("items", WindowParams, ItemsReply)
MINE = Method("mine", MineParams, MineReply)
COUNT = Method("count", CountParams, CountReply)
TREE = Method("tree", TreeParams, TreeReply)
EXPORT = Method("export", ExportParams, ExportReply)
