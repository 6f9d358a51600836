"""A daemon whose state directory already holds a window."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from gateway.core.items import Batch
from gateway.store import Store
from tests.harness import Broker, Gateway


@contextmanager
def filled(batch: Batch, scratch: Path, *layers: dict[str, Any]) -> Iterator[tuple[Broker, Gateway]]:
    """The daemon is not started yet."""
    with Broker(scratch) as broker, Gateway(tempfile.mkdtemp(dir=scratch), broker.port, *layers) as gateway:
        with closing(Store(gateway.state)) as store:
            store.commit([batch], {}, first_kept=1)
        yield broker, gateway
