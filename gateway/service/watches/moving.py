"""Until the daemon has moved over to the parts."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from gateway.api.validation import validated
from gateway.api.watches import WATCH
from gateway.service.publishing import Publisher
from gateway.service.publishing.health import HealthPublishing
from gateway.service.tasks import first_of
from gateway.service.watches.watching import Watches


class OldWatches(Publisher):
    def __init__(self, config: Any, window: Any, sensors: Any, stored: Mapping[str, bytes]) -> None:
        async def loaded() -> None: ...

        found = {key[8:]: value for key, value in stored.items() if key.startswith("watches/")}
        host: Any = SimpleNamespace(config=config, window=window, sensor_rows=sensors, stored=lambda _: found)
        host.kernels_loaded, host.commit_soon = loaded, lambda: None
        super().__init__(host)
        self._watches, self._health = Watches(host, self), HealthPublishing(host, self, lambda: True)
        self.cancel, self.block_sealed = self._watches.cancel, lambda: None
        self.status: Any = self._watches.status

    async def run(self) -> None:
        import asyncio

        await first_of(
            self._watches.run(), asyncio.gather(super().run(), self._health.run(), asyncio.Future())
        )

    def subscribe(self, params: Any, send: Any) -> Mapping[str, Any]:
        return self._watches.subscribe(validated(WATCH, params), send)

    def changed_state(self) -> dict[str, bytes | None]:
        return {self.prefix + key: value for key, value in super().changed_state().items()}

    def warnings(self) -> list[str]:
        return super().warnings() + self._watches.warnings()
