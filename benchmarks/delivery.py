"""500,000 or more itemsets delivered to the Python client, against PyFIM's list."""

from collections.abc import Iterator

from benchmarks.kit import Bench, Figure, best_time, peers
from benchmarks.kit.daemon import EVERYTHING, holding
from benchmarks.kit.data import fimi, quest
from gateway.core.items import Batch


def run(bench: Bench) -> Iterator[Figure]:
    if path := bench.public("fimi/mushroom.dat"):
        yield from _deliver(bench, "mushroom", fimi(path), 813)
    yield from _deliver(bench, "Simulated T10I4", quest(100_000), 8)


def _deliver(bench: Bench, data: str, batch: Batch, min_count: int) -> Iterator[Figure]:
    query = {"min_count": min_count, "limit": EVERYTHING}
    with holding(batch, bench.scratch) as daemon:
        packed, ours = best_time(lambda: daemon.client.mine(**query, packed=True)["itemsets"])
        objects, _ = best_time(lambda: len(daemon.client.mine(**query, packed=False)["itemsets"]))
    theirs = peers.pyfim(peers.merged(batch), min_count, report="a")
    assert theirs, "PyFIM did not finish"
    peers.check_same(ours, theirs.answer, batch)
    name, note = f"{data}, {len(ours):,} itemsets", f"against {theirs.seconds * 1000:.0f} ms"
    yield Figure(
        f"{name}, packed", theirs.seconds / packed, "x", at_least=2, note=f"{packed * 1000:.0f} ms {note}"
    )
    yield Figure(
        f"{name}, as dicts: times slower",
        objects / theirs.seconds,
        "x",
        at_most=3,
        note=f"{objects * 1000:.0f} ms {note}",
    )
