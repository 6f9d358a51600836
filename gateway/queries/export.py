"""`export`: the window's transactions, a page at a time."""

from itertools import pairwise

from gateway.api.mining import ExportParams, ExportReply
from gateway.core.errors import GatewayError
from gateway.mining.budget import Budget
from gateway.queries.data import QueryData
from gateway.queries.replies import named


def answer(params: ExportParams, data: QueryData, budget: Budget) -> ExportReply:
    view = data.view(params)
    first = view.start + 1 if params.start is None else params.start
    if first <= view.start and params.stop is not None:  # a later page, of a period that reaches further back
        view = data.snapshot.before(view.slice(len(view), len(view)))
    if first <= view.start:
        raise GatewayError(
            "unavailable", f"Transaction {first:,} has left the window. Start the export again."
        )
    start = min(first - 1 - view.start, len(view))
    end = max(start, len(view) if params.stop is None else min(params.stop - view.start, len(view)))
    stop = min(end, start + view.tree.turn_size, start + (params.limit or len(view)))
    page = view.slice(start, stop)
    names, (offsets, items) = named(page, page.rows())
    flat = list(map(names.__getitem__, items.tolist()))
    return {
        "window": view.span(),
        "start": first,
        "transactions": [sorted(flat[begin:end]) for begin, end in pairwise(offsets.tolist())],
        "times": page.times.tolist(),
        "next": page.stop + 1 if stop < end else None,
    }
