"""What a part of the daemon may offer, and what the daemon offers it in return.

Parts are made once the window is loaded. Everything here is called on the event loop.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar, NamedTuple, Protocol

from gateway.api.status import SensorRow, Status
from gateway.config import Config
from gateway.core.calendar import Calendar
from gateway.findings.muting import Muted
from gateway.history import History
from gateway.service.rpc.server import Handler
from gateway.window import Window


class Part:
    """One job of the daemon, such as watching or alerting. It overrides only what it needs."""

    prefix: ClassVar[str] = ""  # put before each of its keys in the store, as in "alerts/"

    async def run(self) -> None:
        """Runs until the daemon stops. It may return early. If it raises, the daemon stops."""

    def changed_state(self) -> Mapping[str, bytes | None]:
        """Held state that changed since the last call, for the commit that is starting. None deletes a key.

        The store keeps what it is given until a write succeeds, so nothing need be given twice.
        """
        return {}

    def handlers(self) -> Iterable[Handler]:
        """The socket methods that it answers. Each outranks a query of the same name."""
        return ()

    def add_status(self, status: Status) -> None:
        """Put its own keys in the reply to `status`."""

    def warnings(self) -> list[str]:
        return []

    def window_replaced(self) -> None:
        """Transactions were replaced and numbered afresh, and the window's `seal_listeners` were cleared."""

    def history_imported(self) -> None:
        """The history's past has changed, as after an import."""

    def clock_moved(self, moved: Callable[[float], float]) -> None:
        """A clock that was ahead has been put right. `moved` gives the right time for one that it gave."""

    def sensors_renamed(self, names: Mapping[str, str]) -> None:
        """These sensors' past has been carried over to their new names."""


class SourceState(NamedTuple):
    """A source of readings that the daemon is meant to be listening to."""

    title: str  # for the middle of a sentence, as in "the broker"
    connected: bool
    is_filling: bool = False  # it may be about to add readings of a time that has passed


class Host(Protocol):
    """The daemon, as a part sees it."""

    config: Config
    calendar: Calendar

    @property
    def window(self) -> Window: ...

    def now(self) -> float:
        """The gateway's time, which also stamps the readings."""

    def sources(self) -> list[SourceState]: ...

    def stored(self, prefix: str) -> dict[str, bytes]:
        """The held state that was found under a prefix at the start, by key without the prefix."""

    def sensor_rows(self) -> list[SensorRow]:
        """Every live sensor as it is now."""

    def open_history(self) -> History:
        """The history as it stands, with what is not yet committed. Opening is cheap; read it in a thread."""

    def is_renaming(self) -> bool:
        """Whether the history that was last opened has a renamed sensor's past still under its old name."""

    def muted(self) -> Muted: ...

    async def commit(self) -> None:
        """Store all that has changed, or raise GatewayError. After a failure the daemon goes on trying."""

    def commit_soon(self) -> None: ...

    async def kernels_loaded(self) -> None:
        """Wait until queries can run. Before that, a call into the miner would hold up the loop."""
