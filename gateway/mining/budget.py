"""What one query may spend, and the flag that stops it."""

from typing import Literal

import numpy as np

Reason = Literal["deadline", "memory", "cancelled"]

# With a window of a million transactions, this keeps the daemon under 400 MB.
DEFAULT_MEMORY = 256 << 20


class Budget:
    """Shared by the thread that searches and the one that times or cancels it."""

    def __init__(self, memory: int = DEFAULT_MEMORY, threads: int = 1, *, streams: bool = False) -> None:
        self.memory = memory  # bytes
        self.threads = threads
        self.streams = streams  # whether a long answer may be worked out while it is read
        self.flag = np.zeros(1, np.uint8)  # kernels poll flag[0]
        self.progress = np.zeros(1, np.float64)  # the search writes its share done, from 0 to 1
        self.reason: Reason | None = None

    def stop(self, reason: Reason) -> None:
        self.reason = self.reason or reason
        self.flag[0] = 1

    @property
    def stopped(self) -> bool:
        return self.reason is not None
