"""Turns the pages of `export` into one run of transactions."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from gateway.client.types import Transaction
from gateway.errors import GatewayError
from gateway.protocol import ExportReply, Params


class Pages:
    """Keeps to the span of the first page, however the window moves on meanwhile."""

    def __init__(self, params: Params) -> None:
        self.request: Params | None = params  # for the next page; None after the last

    def read(self, page: ExportReply) -> Iterator[Transaction]:
        assert self.request is not None
        if page["start"] > (wanted := self.request.get("start") or page["start"]):
            lost = f"Transactions {wanted:,} to {page['start'] - 1:,}"
            raise GatewayError("unavailable", f"{lost} left the window during the export. Export again.")
        stop = self.request.get("stop") or page["window"]["last"]
        self.request = {"start": page["next"], "stop": stop} if page["next"] else None
        rows = zip(count(page["start"]), page["times"], page["transactions"])
        return ({"number": number, "time": time or None, "items": items} for number, time, items in rows)


def exported(call: Callable[..., Any], params: Params) -> Iterator[Transaction]:
    pages = Pages(params)
    while pages.request is not None:
        yield from pages.read(call("export", **pages.request))
