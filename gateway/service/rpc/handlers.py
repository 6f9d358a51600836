"""An entry in the table of socket methods."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from gateway.api.declaring import Method, Params
from gateway.api.validation import validated
from gateway.service.rpc.server import Peer, Request

Answered = TypeVar("Answered", bound=Mapping[str, object])


class Handler(NamedTuple):
    """A method's name, and what answers a request for it. `handler` makes one."""

    name: str
    answer: Callable[[Request], Awaitable[Mapping[str, object]]]


def handler(
    method: Method[..., Params, Answered], answer: Callable[[Params, Peer], Awaitable[Answered]]
) -> Handler:
    """`answer` is given the checked parameters and the caller's connection."""

    def answer_request(request: Request) -> Awaitable[Answered]:
        wants_progress = request.params.pop("progress", None)
        params: Any = validated(method, request.params)
        if wants_progress and hasattr(params, "on_progress"):
            params = replace(params, on_progress=request.report_progress)
        return answer(params, request.peer)

    return Handler(method.name, answer_request)
