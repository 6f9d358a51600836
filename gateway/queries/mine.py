"""The `mine` query."""

from dataclasses import replace

import numpy as np

from gateway.api.mining import MineParams, MineReply
from gateway.core.errors import GatewayError
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint
from gateway.mining.params import asked_count
from gateway.mining.search import Found, Goal, search
from gateway.queries import notes
from gateway.queries.data import QueryData
from gateway.queries.replies import Itemsets, explanation, total_of


def answer(params: MineParams, data: QueryData, budget: Budget) -> MineReply:
    view = data.view(params)
    min_count = asked_count(params, len(view))
    if min_count is None and params.top is None:
        raise GatewayError("bad_request", "mine: give min_support, min_count or top.")
    constraint = Constraint(params.where, view)
    goal = Goal(min_count or 1, params.kind, params.max_size, params.most_rows, params.top, constraint)
    key = "mine", view.start, view.stop, params.where, replace(goal, min_count=0, limit=0, constraint=None)
    found = None if params.explain else _reuse(data.memo.get(key), goal)
    if found is None:
        found = search(view, goal, budget)
        if found.complete:
            data.memo.put(key, (replace(goal, constraint=None), found), found.nbytes)
    itemsets = Itemsets(view, found.itemsets, found.counts)
    raised = params.top == len(found.counts)
    reply: MineReply = {
        "window": view.span(),
        "itemsets": [] if params.packed else itemsets,
        "total": total_of(found.total),
        "min_count": int(found.counts[-1]) if raised else goal.min_count,
        "complete": found.complete,
    }
    if params.packed:
        reply["packed"] = itemsets.packed()
    if params.explain:
        reply["explain"] = explanation(constraint, found)
    if not found.complete:
        reply["note"] = notes.incomplete(params, budget)
    elif not found.total:
        reply["note"] = notes.no_itemsets(view, params, goal.min_count, found)
    return reply


def _reuse(earlier: tuple[Goal, Found] | None, goal: Goal) -> Found | None:
    """Cut an earlier answer down to this goal, if it holds all that is needed."""
    if earlier is None:
        return None
    before, found = earlier
    if (goal.min_count, goal.limit) == (before.min_count, before.limit):
        return found
    # An itemset that is maximal at one support need not be at a higher one, nor the other way round.
    if (
        goal.top
        or goal.min_count < before.min_count
        or (goal.kind == "maximal" and goal.min_count != before.min_count)
    ):
        return None
    held = int(np.count_nonzero(found.counts >= goal.min_count))
    if held < len(found.counts) or held == found.total:
        total = held
    elif goal.min_count == before.min_count:
        total = found.total
    elif int(found.by_count.sum()) == found.total:
        total = int(found.by_count[goal.min_count :].sum())
    else:
        return None
    wanted = total if goal.limit is None else min(goal.limit, total)
    return replace(found.head(wanted), total=total) if total and wanted <= held else None
