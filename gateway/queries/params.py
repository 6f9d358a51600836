"""The parameters of each query, and their validation."""

from difflib import get_close_matches
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from gateway.durations import parse_duration
from gateway.errors import GatewayError
from gateway.mining.params import threshold
from gateway.protocol import Kind

MAX_TIMEOUT = 86_400
MAX_COUNT = 1 << 62


def _blocks_or_duration(last: Any) -> int | str:
    if isinstance(last, str) and last.isdecimal():
        last = int(last)
    if type(last) not in (int, str) or (parse_duration(last) if isinstance(last, str) else last) <= 0:
        raise ValueError('give a number of blocks from 1, or a duration such as "6h"')
    return last if isinstance(last, str) else int(last)


Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]
Positive = Annotated[int, Field(ge=1, le=MAX_COUNT)]
Last = Annotated[Any, AfterValidator(_blocks_or_duration)]


class QueryParams(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)

    sealed: bool = False
    last: Last | None = None
    timeout: Annotated[float, Field(gt=0, le=MAX_TIMEOUT)] = 30


class SearchParams(QueryParams):
    min_support: Annotated[float, Field(gt=0, le=1)] | None = None
    min_count: Positive | None = None
    top: Positive | None = None
    kind: Kind = "all"
    where: str | None = None
    max_size: Positive | None = None
    limit: Count = 1000
    explain: bool = False

    @model_validator(mode="after")
    def _one_threshold(self) -> Self:
        if self.min_support is not None and self.min_count is not None:
            raise ValueError("give min_support or min_count, not both")
        if self.kind == "maximal" and self.min_support is None and self.min_count is None:
            raise ValueError("maximal itemsets need min_support or min_count")
        return self

    def threshold(self, transactions: int) -> int | None:
        """The least count asked for, if any."""
        return self.min_count if self.min_support is None else threshold(self.min_support, transactions)


class MineParams(SearchParams):
    packed: bool = False


class RulesParams(SearchParams):
    min_confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    then: str | None = None
    raw: bool = False


class ChangesParams(QueryParams):
    where: str | None = None
    max_size: Positive | None = None
    limit: Count = 1000


class CountParams(QueryParams):
    itemsets: list[list[str | int]]
    by_block: bool = False
    parts: Annotated[int, Field(ge=1, le=10_000)] | None = None  # equal runs to count by, in place of blocks


class TreeParams(QueryParams):
    prefix: list[str] = []  # show only this path's node and those below it
    depth: Positive | None = None
    limit: Count = 1000


class ExportParams(QueryParams):
    start: Positive | None = None
    stop: Count | None = None
    limit: Positive | None = None  # a page also ends at a fixed number of items


Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], method: str, params: dict[str, Any]) -> Model:
    """Check a request's parameters. One that is nil counts as left out."""
    try:
        return model.model_validate({name: value for name, value in params.items() if value is not None})
    except ValidationError as error:
        problem = error.errors(include_url=False)[0]
        name = str(problem["loc"][0])[:60] if problem["loc"] else ""
        if problem["type"] == "extra_forbidden":
            near = get_close_matches(name, model.model_fields, 1)
            advice = f"Did you mean {near[0]}?" if near else f"It takes {', '.join(model.model_fields)}."
            raise GatewayError("bad_request", f"{method} has no parameter {name!r}. {advice}") from None
        cause = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
        raise GatewayError("bad_request", f"{method}: {name}{': ' if name else ''}{cause}.") from None
