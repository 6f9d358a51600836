"""The one exception that reaches users, on the socket and on the command line."""

from typing import Literal

Code = Literal[
    "bad_request",  # the caller's parameters, flags or constraint
    "bad_input",  # a configuration or data file
    "unknown_method",
    "limit",  # past a stated limit
    "cancelled",
    "unavailable",  # the daemon, the broker, the disk or an optional package
    "internal",  # our fault
]


class GatewayError(Exception):
    """A failure whose message names the thing, the cause and the way out."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
