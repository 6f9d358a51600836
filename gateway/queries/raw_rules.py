"""The `rules` query with `raw`."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import cast

import numpy as np

from gateway.api.findings import Rule, RulesParams, RulesReply
from gateway.client.pages import LazyList, Streamed
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint, matching
from gateway.mining.measures import asked_count, rule_row
from gateway.mining.raw_rules import RawRules, most_rules, raw_rules
from gateway.mining.search import Found, Goal, search
from gateway.queries import notes
from gateway.queries.data import QueryData
from gateway.queries.replies import MOST_STREAMED, explanation
from gateway.window import View

DEFAULT_CONFIDENCE = 0.5
DEFAULT_ITEMSETS = 10_000  # with no support, rules come from those as frequent as the last of this many
_MOST_AS_A_LIST = 10_000  # a rule takes about a kilobyte once it has its names and measures


def answer(params: RulesParams, data: QueryData, budget: Budget) -> RulesReply:
    view = data.view(params)
    constraint = Constraint(params.where, view)
    heads = view.counts > 0
    if params.then is not None:
        constraint.require(params.then)
        heads &= np.array(matching(params.then, [item.name for item in view.items[: len(heads)]]), np.bool_)
    min_count = asked_count(params, len(view)) or _default_count(view, params, constraint, budget)
    found = search(view, Goal(min_count, params.kind, params.max_size, constraint=constraint), budget)
    confidence = DEFAULT_CONFIDENCE if params.min_confidence is None else params.min_confidence
    strongest = partial(raw_rules, view, found, heads, confidence)
    limit, most = min(params.most_rows, params.top or params.most_rows), most_rules(found, budget)
    first, total = strongest(min(limit, most), budget)
    length = min(limit, total)

    def pages(page: RawRules) -> Iterator[_Rules]:
        yield _Rules(view, found, page)
        for done in range(most, length, most):
            page, _ = strongest(min(most, length - done), budget, page.pick(np.array([-1])))
            yield _Rules(view, found, page)

    rules: Collection[Rule] | Streamed[Rule] = _Rules(view, found, first)
    if length <= _MOST_AS_A_LIST:
        rules = list(rules)
    if length > most:
        if budget.streams and not budget.stopped and length <= MOST_STREAMED:
            rules = Streamed(length, pages(first))
        else:
            budget.stop("memory")
    reply: RulesReply = {
        "window": view.span(),
        "rules": cast(list[Rule], rules),
        "total": min(total, params.top or total),
        "min_count": min_count,
        "complete": not budget.stopped,
    }
    if params.explain:
        reply["explain"] = explanation(constraint, found)
    if budget.stopped:
        reply["note"] = notes.incomplete(params, budget)
    elif len(view) and params.then is not None and not heads.any():
        reply["note"] = f"No item matches {params.then!r}. `gateway items` lists them; * matches any text."
    elif not found.total:
        reply["note"] = notes.no_itemsets(view, params, min_count, found)
    elif not total:
        reply["note"] = (
            f"{found.total:,} itemsets are frequent, but none gives a rule with a confidence of "
            f"{100 * confidence:g}%. Try a lower `min_confidence` or `min_support`."
        )
    return reply


def _default_count(view: View, params: RulesParams, constraint: Constraint, budget: Budget) -> int:
    goal = Goal(1, params.kind, params.max_size, top=DEFAULT_ITEMSETS, constraint=constraint)
    counts = search(view, goal, budget).counts
    # Just above the last, since any number of itemsets may tie with it.
    return 1 if len(counts) < DEFAULT_ITEMSETS else int(min(counts[-1] + 1, counts[0]))


class _Rules(LazyList[Rule]):
    """Rules that get their names and measures as they are read."""

    def __init__(self, view: View, found: Found, rules: RawRules) -> None:
        self._names = [item.name for item in view.items[: len(view.counts)]]
        self._item_counts, self._transactions = view.counts, len(view)
        self._found, self._rules = found, rules

    def __len__(self) -> int:
        return len(self._rules.head)

    def rows(self, start: int, stop: int) -> list[Rule]:
        rules, (offsets, items) = self._rules.pick(slice(start, stop)), self._found.itemsets
        columns = (
            offsets[rules.itemset],
            offsets[rules.itemset + 1],
            rules.head,
            self._found.counts[rules.itemset],
            rules.body_count,
            self._item_counts[items[rules.head]],
        )
        return list(map(self._row, *(column.tolist() for column in columns)))

    def _row(self, first: int, end: int, head: int, count: int, body_count: int, head_count: int) -> Rule:
        body = [self._names[item] for item in self._found.itemsets.items[first:end].tolist()]
        then = [body.pop(head - first)]
        return rule_row(
            body,
            then,
            count=count,
            body_count=body_count,
            head_count=head_count,
            transactions=self._transactions,
        )
