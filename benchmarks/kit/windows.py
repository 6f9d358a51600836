"""Windows in this process, for what cannot be seen through the socket."""

from gateway.core.items import Batch
from gateway.window import Window


def window_for(transactions: int, blocks: int) -> Window:
    return Window(block_size=transactions // blocks, blocks=blocks, baseline_blocks=0)


def feed(window: Window, stream: Batch) -> Window:
    """Add the stream a block at a time."""
    for start in range(0, len(stream), window.block_size):
        window.add(stream.slice(start, start + window.block_size))
    return window


def size_of(window: Window, unit: str) -> int:
    """Its "bytes" or its "nodes"."""
    return int(window.describe()[unit] or 0)
