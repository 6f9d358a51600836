"""What is kept of Zigbee2MQTT's devices, and how each decoder's time grows with its payload.

The first part needs Node.js, and `npm install zigbee2mqtt` in the folder zigbee2mqtt of the public data.
"""

from collections.abc import Iterator

from benchmarks.devices import converters, decoders
from benchmarks.kit import Bench, Figure


def run(bench: Bench) -> Iterator[Figure]:
    yield from decoders.growth()
    if installed := bench.public("zigbee2mqtt"):
        yield from converters.kept_shares(converters.published(installed))
