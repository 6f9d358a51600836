"""`export`: the window's transactions, a page at a time."""

from gateway.api.mining import ExportParams, ExportReply
from gateway.core.errors import GatewayError
from gateway.mining.budget import Budget
from gateway.queries.data import QueryData
from gateway.queries.replies import NamedRows


def answer(params: ExportParams, data: QueryData, budget: Budget) -> ExportReply:
    view = data.view(params)
    first = view.start + 1 if params.start is None else params.start
    if first <= view.start:
        raise GatewayError(
            "unavailable", f"Transaction {first:,} has left the window. Start the export again."
        )
    start = min(first - 1 - view.start, len(view))
    end = max(start, len(view) if params.stop is None else min(params.stop - view.start, len(view)))
    stop = min(end, start + view.tree.turn_size, start + (params.limit or len(view)))
    page = view.slice(start, stop)
    return {
        "window": view.span(),
        "start": first,
        "transactions": [sorted(row) for row in NamedRows(page, page.rows()).lists(0, len(page))],
        "times": page.times.tolist(),
        "next": page.stop + 1 if stop < end else None,
    }
