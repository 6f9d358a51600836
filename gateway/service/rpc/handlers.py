"""An entry in the table of socket methods."""

from collections.abc import Awaitable, Callable, Mapping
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
    declared: Method[..., Params, Any] = method
    return Handler(method.name, lambda request: answer(validated(declared, request.params), request.peer))
