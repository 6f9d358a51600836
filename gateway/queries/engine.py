"""Routes a request to its query. The daemon, `--file` and the tests all come through here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from gateway.errors import GatewayError
from gateway.mining.budget import Budget
from gateway.protocol import Params
from gateway.queries import changes, listings, mine, raw_rules, rules, tree
from gateway.queries import params as models
from gateway.queries.memo import Memo
from gateway.queries.replies import Itemsets
from gateway.window import Snapshot

Answer = Callable[[Any, Snapshot, Budget], Mapping[str, Any]]

_MEMO_BYTES = 16 << 20
_BYTES_A_ROW = 1024


@dataclass(frozen=True)
class Query:
    params: models.QueryParams
    answer: Answer

    @property
    def timeout(self) -> float:
        """The caller keeps the clock, and stops the budget when this many seconds have passed."""
        return self.params.timeout

    def run(self, snapshot: Snapshot, budget: Budget) -> Params:
        reply = self.run_lazily(snapshot, budget)
        return {key: value[:] if isinstance(value, Itemsets) else value for key, value in reply.items()}

    def run_lazily(self, snapshot: Snapshot, budget: Budget) -> Params:
        """As `run`, but `itemsets` is a Sequence to take in slices. It outlives the snapshot."""
        reply = dict(self.answer(self.params, snapshot, budget))
        if budget.reason == "cancelled":
            raise GatewayError("cancelled", "The query was cancelled.")
        return reply


class Engine:
    """Serves one window: its answers are remembered by their transaction numbers."""

    METHODS = ("items", "mine", "count", "rules", "changes", "tree", "export")

    def __init__(self, reuse: bool = True) -> None:
        self._memo = Memo(_MEMO_BYTES if reuse else 0)
        self._methods: dict[str, tuple[type[models.QueryParams], Answer]] = {
            "items": (models.QueryParams, listings.items),
            "mine": (models.MineParams, partial(mine.answer, memo=self._memo)),
            "count": (models.CountParams, listings.count),
            "rules": (models.RulesParams, partial(self._remembered, _rules)),
            "changes": (models.ChangesParams, partial(self._remembered, changes.answer)),
            "tree": (models.TreeParams, tree.answer),
            "export": (models.ExportParams, listings.export),
        }

    def prepare(self, method: str, params: Params) -> Query:
        if method not in self._methods:
            raise GatewayError(
                "unknown_method", f"There is no query {method[:60]!r}. Try {', '.join(self.METHODS)}."
            )
        model, answer = self._methods[method]
        return Query(models.validate(model, method, params), answer)

    def _remembered(
        self, answer: Answer, params: models.QueryParams, snapshot: Snapshot, budget: Budget
    ) -> Params:
        view = snapshot.select(params.sealed, params.last)
        asked = params.model_dump_json(exclude={"timeout"}, exclude_unset=True)
        key = type(params), asked, snapshot.before(view).start, view.start, view.stop
        reply: Params | None = self._memo.get(key)
        if reply is None:
            reply = dict(answer(params, snapshot, budget))
            if reply["complete"]:
                rows = sum(len(value) for value in reply.values() if isinstance(value, list))
                self._memo.put(key, reply, rows * _BYTES_A_ROW)
        return reply


def _rules(params: models.RulesParams, snapshot: Snapshot, budget: Budget) -> Mapping[str, Any]:
    if params.raw:
        return raw_rules.answer(params, snapshot, budget)
    if params.explain or params.kind != "all":
        raise GatewayError(
            "bad_request", "rules: explain and kind describe the search behind raw rules. Add raw."
        )
    return rules.answer(params, snapshot, budget)
