"""The `rules` query with `raw`."""

import numpy as np

from gateway.api.findings import Rule, RulesParams, RulesReply
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint, matching
from gateway.mining.measures import rule_row
from gateway.mining.params import asked_count
from gateway.mining.raw_rules import RawRules, raw_rules
from gateway.mining.search import Found, Goal, search
from gateway.queries import notes
from gateway.queries.data import QueryData
from gateway.queries.replies import explanation
from gateway.window import View

DEFAULT_CONFIDENCE = 0.5
DEFAULT_ITEMSETS = 10_000  # with no support, rules come from those as frequent as the last of this many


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
    rules, total = raw_rules(
        view, found, heads, confidence, min(params.most_rows, params.top or params.most_rows), budget
    )
    reply: RulesReply = {
        "window": view.span(),
        "rules": _rows(view, found, rules),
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


def _rows(view: View, found: Found, rules: RawRules) -> list[Rule]:
    offsets, items = found.itemsets
    rows = []
    for itemset, head, body_count in zip(*(column.tolist() for column in rules), strict=True):
        names = [view.items[item].name for item in items[offsets[itemset] : offsets[itemset + 1]].tolist()]
        then = [names.pop(head - offsets[itemset])]
        count, head_count = int(found.counts[itemset]), int(view.counts[items[head]])
        rows.append(
            rule_row(
                names, then, count=count, body_count=body_count, head_count=head_count, transactions=len(view)
            )
        )
    return rows
