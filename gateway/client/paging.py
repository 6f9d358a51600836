"""`export` comes in pages. These keep to the first page's span, however the window moves on meanwhile."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from gateway.api.mining import ExportReply, Transaction


def next_request(request: dict[str, Any], page: ExportReply) -> dict[str, Any] | None:
    stop = request.get("stop") or page["window"]["last"]
    return {"start": page["next"], "stop": stop} if page["next"] else None


def pages(call: Callable[..., ExportReply], params: dict[str, Any]) -> Iterator[ExportReply]:
    request: dict[str, Any] | None = params
    while request is not None:
        page = call("export", **request)
        request = next_request(request, page)
        yield page


def transactions_of(page: ExportReply) -> Iterator[Transaction]:
    for number, time, items in zip(count(page["start"]), page["times"], page["transactions"]):
        yield {"number": number, "time": time or None, "items": items}
