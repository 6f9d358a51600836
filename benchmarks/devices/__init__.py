"""What is kept of Zigbee2MQTT's devices, and how each decoder's time grows with its payload.

The first part needs Node.js and npm, with which it installs Zigbee2MQTT into a temporary folder.
"""

import shutil
from collections.abc import Iterator

from benchmarks.devices import converters, decoders
from benchmarks.kit import Bench, Figure


def run(bench: Bench) -> Iterator[Figure]:
    yield from decoders.growth()
    if shutil.which("npm"):
        yield from converters.kept_shares(converters.published(bench.scratch))
    else:
        print("  skipped: there is no npm", flush=True)
