"""`export` comes in pages. These keep to the first page's span, however the window moves on meanwhile."""

from collections.abc import Callable, Iterator
from itertools import count

from gateway.client.types import Transaction
from gateway.protocol import ExportReply, Params


def next_request(request: Params, page: ExportReply) -> Params | None:
    stop = request.get("stop") or page["window"]["last"]
    return {"start": page["next"], "stop": stop} if page["next"] else None


def pages(call: Callable[..., ExportReply], params: Params) -> Iterator[ExportReply]:
    request: Params | None = params
    while request is not None:
        page = call("export", **request)
        request = next_request(request, page)
        yield page


def transactions_of(page: ExportReply) -> Iterator[Transaction]:
    for number, time, items in zip(count(page["start"]), page["times"], page["transactions"]):
        yield {"number": number, "time": time or None, "items": items}
