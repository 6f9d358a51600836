"""The `mine` query."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from gateway.api.mining import COUNT_BYTES, Itemset, MineParams, MineReply, Packed
from gateway.client.pages import PackedItemsets, Streamed
from gateway.core.errors import GatewayError
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint
from gateway.mining.measures import NEARLY_ALWAYS, asked_count
from gateway.mining.search import Found, Goal, search
from gateway.mining.search.pages import PAGE, Listed, listed
from gateway.queries import notes
from gateway.queries.data import QueryData
from gateway.queries.replies import MOST_STREAMED, explanation, joined, named, names_of, packed, total_of
from gateway.window import View

_MOST_REMEMBERED = 50_000  # itemsets: a longer answer stays in pages
_COPIES_OF_A_REPLY = 4  # that may exist at once on its way out
_PAGES_ONCE_STOPPED = 32  # so that an answer comes soon after its deadline


def answer(params: MineParams, data: QueryData, budget: Budget) -> MineReply:
    view = data.view(params)
    min_count = asked_count(params, len(view))
    if min_count is None and params.top is None:
        raise GatewayError("bad_request", "mine: give min_support, min_count or top.")
    constraint = Constraint(params.where, view)
    goal = Goal(min_count or 1, params.kind, params.max_size, params.most_rows, params.top, constraint)
    if params.first_look:
        if params.max_size != 1:
            constraint.require_size(2)
        goal = replace(goal, left_out=_nearly_always_true(view))
    found, itemsets = _find(view, goal, params, data, budget)
    if goal.left_out and found.complete and not found.total:  # then they are all that there is to show
        goal = replace(goal, left_out=())
        found, itemsets = _find(view, goal, params, data, budget)
    raised = params.top == len(found.counts)
    reply: MineReply = {
        "window": view.span(),
        "itemsets": [],
        "total": total_of(found.total),
        "min_count": int(found.counts[-1]) if raised else goal.min_count,
        "complete": found.complete,
    }
    if isinstance(itemsets, Streamed):
        reply["itemsets"] = cast(Sequence[Itemset], itemsets)
    elif params.packed:
        reply["packed"] = itemsets
    else:
        reply["itemsets"] = PackedItemsets(itemsets)
    if params.explain:
        reply["explain"] = explanation(constraint, found)
    if not found.complete:
        reply["note"] = notes.incomplete(params, budget)
    elif not found.total:
        reply["note"] = notes.no_itemsets(view, params, goal.min_count, found)
    elif goal.left_out:
        reply["note"] = notes.left_out(len(goal.left_out))
    return reply


def _nearly_always_true(view: View) -> tuple[int, ...]:
    """A sensor's state is judged over the transactions in which that sensor is known."""
    ids = view.present().tolist()
    counts = view.counts[ids].tolist()
    sensors = [
        item.attributes.get("sensor") if item.kind == "state" else None
        for item in map(view.items.__getitem__, ids)
    ]
    known: Counter[object] = Counter()
    for sensor, count in zip(sensors, counts, strict=True):
        known[sensor] += count
    known[None] = len(view)
    judged = zip(ids, sensors, counts, strict=True)
    return tuple(item for item, sensor, count in judged if count > NEARLY_ALWAYS * known[sensor])


def _find(
    view: View, goal: Goal, params: MineParams, data: QueryData, budget: Budget
) -> tuple[Found, Packed | Streamed[Itemset]]:
    asked = params.where, params.first_look, replace(goal, min_count=0, limit=0, constraint=None)
    key = "mine", view.start, view.stop, asked
    found = None if params.explain else _reuse(data.memo.get(key), goal)
    if found is None:
        if goal.top or params.most_rows <= PAGE:
            found = search(view, goal, budget)
        else:
            listing = listed(view, goal, params.most_rows, budget)
            length = min(params.most_rows, listing.found.total)
            if length > _MOST_REMEMBERED:
                return _long_answer(view, listing, length, budget)
            found = listing.whole()
        if found.complete:
            data.memo.put(key, (replace(goal, constraint=None), found), found.nbytes)
    return found, packed(*named(view, found.itemsets), found.counts)


def _long_answer(
    view: View, listing: Listed, length: int, budget: Budget
) -> tuple[Found, Packed | Streamed[Itemset]]:
    """Streamed if the budget allows that, or else as much as fits in one reply."""
    found, names = listing.found, names_of(view, listing.ids)
    pages = (packed(names, *page) for page in listing.pages)
    if budget.streams and found.complete and length <= MOST_STREAMED:
        return found, Streamed(length, map(PackedItemsets, pages))
    taken = [packed(names, found.itemsets, found.counts)]  # none yet
    room, late_pages = budget.memory // _COPIES_OF_A_REPLY, 0
    for page in pages:
        taken.append(page)
        length -= len(page["counts"]) // COUNT_BYTES
        room -= len(page["items"]) + len(page["sizes"]) + len(page["counts"])
        late_pages += budget.reason in ("deadline", "cancelled")
        if length and (room < 0 or late_pages > _PAGES_ONCE_STOPPED):
            budget.stop("memory")  # an earlier reason stands
            break
    return replace(found, complete=found.complete and not length), joined(taken)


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
