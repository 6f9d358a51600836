"""`cancel`, which ends a request or a watch that the same connection started."""

from dataclasses import dataclass
from typing import TypedDict

from gateway.api.declaring import Method


@dataclass(frozen=True, kw_only=True)
class CancelParams:
    """One of the two is given."""

    id: int | None = None  # of a request
    watch: int | str | None = None

    def __post_init__(self) -> None:
        if self.id is None and self.watch is None:
            raise ValueError("give `id`, the id of a request, or `watch`, that of a watch")


class CancelReply(TypedDict):
    """`cancelled` is false if there was nothing to end."""

    cancelled: bool


CANCEL = Method("cancel", CancelParams, CancelReply)
