"""Routes a request to its query, and compiles the queries' kernels ahead of the first.

Each query is the function `answer` in the module of its name. A module is imported when it is first asked,
so a short command does not pay for the others.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from gateway.api.declaration import QueryParams
from gateway.api.methods import QUERIES
from gateway.api.validation import validated
from gateway.client.pages import LazyList
from gateway.core.errors import GatewayError
from gateway.core.items import Batch, Item
from gateway.mining.budget import Budget
from gateway.queries.data import Memo, QueryData
from gateway.window import Window

_MEMO_BYTES = 16 << 20


@dataclass(frozen=True)
class Query:
    """A checked request, ready to run."""

    params: QueryParams
    answer: Callable[[QueryParams, QueryData, Budget], Mapping[str, object]]
    memo: Memo

    @property
    def timeout(self) -> float:
        """The caller keeps the clock, and stops the budget when this many seconds have passed."""
        return self.params.timeout

    def run(self, data: QueryData, budget: Budget) -> dict[str, Any]:
        reply = self.run_lazily(data, budget)
        return {key: list(value) if isinstance(value, LazyList) else value for key, value in reply.items()}

    def run_lazily(self, data: QueryData, budget: Budget) -> Mapping[str, object]:
        """As `run`, but a list that may be long is left as a LazyList, which outlives the snapshot."""
        reply = self.answer(self.params, replace(data, memo=self.memo), budget)
        if budget.reason == "cancelled":
            raise GatewayError("cancelled", "The query was cancelled.")
        return reply


class Engine:
    """Serves one window: its answers are remembered by their transaction numbers."""

    def __init__(self, reuse: bool = True) -> None:
        self._memo_bytes = _MEMO_BYTES if reuse else 0
        self._memo = Memo(self._memo_bytes)

    def forget(self) -> None:
        """Call this when the window is rebuilt, since its numbers then mean other transactions."""
        self._memo = Memo(self._memo_bytes)

    def prepare(self, method: str, params: Mapping[str, object]) -> Query:
        if method not in QUERIES:
            raise GatewayError(
                "unknown_method", f"There is no query {method[:60]!r}. Try {', '.join(QUERIES)}."
            )
        checked = validated(QUERIES[method], params)
        return Query(checked, import_module(f"gateway.queries.{method}").answer, self._memo)


_QUERIES: list[tuple[str, dict[str, object]]] = [
    ("mine", {"min_count": 1}),  # many rare items, so the search takes rows
    ("rules", {"min_count": 1, "raw": True}),
    ("count", {"itemsets": [["0"]]}),
    ("tree", {"limit": 1}),
]


def warm() -> None:
    items = [Item(str(number)) for number in range(2400)]
    rows = [[items[0], item] for item in items[1:]]
    window = Window(block_size=100, blocks=1, baseline_blocks=22)
    window.add(Batch.of(rows * 2, [0] * 2 * len(rows)))
    engine = Engine(reuse=False)
    with window.snapshot() as snapshot:
        for method, params in _QUERIES:
            engine.prepare(method, params).run(QueryData(snapshot), Budget())
    from gateway.findings.rules import dependence  # only now: a short command has no need of it

    dependence.warm()
