"""Constraints pushed into the search against mining then filtering, at 0.0125% and 10% selectivity."""

from collections.abc import Iterator

from benchmarks.kit import Bench, Figure, peers, selectivity
from benchmarks.kit.daemon import holding
from benchmarks.kit.data import fimi, quest

MIN_COUNT = 13
OVER_OUR_FILTER = {"succinct": 4, "anti-monotone": 12}
OVER_PYFIM = {"succinct": 15, "anti-monotone": 20}


def run(bench: Bench) -> Iterator[Figure]:
    path = bench.public("fimi/T10I4D100K.dat")
    data, batch = (path.stem, fimi(path)) if path else ("Simulated T10I4", quest(100_000))
    batch = selectivity.priced(batch)
    rows = peers.merged(batch)
    with holding(batch, bench.scratch) as daemon:
        for kind, selection in selectivity.selections(batch, 10).items():
            pushed, itemsets = selectivity.pushed(daemon.client, MIN_COUNT, selection)
            filtered, passing = selectivity.filtered(daemon.client, batch, MIN_COUNT, selection)
            looped = selectivity.filtered_in_python(daemon.client, batch, MIN_COUNT, selection)
            theirs = peers.pyfim(rows, MIN_COUNT, selectivity.list_filter(batch, selection), report="a")
            assert theirs, "PyFIM did not finish"
            assert passing == len(itemsets), "the filter and the constraint disagree"
            peers.check_same(itemsets, theirs.answer, batch)
            rivals = [
                ("ours then a NumPy filter", filtered, OVER_OUR_FILTER[kind]),
                ("ours then a Python filter", looped, OVER_OUR_FILTER[kind]),
                ("PyFIM then a Python filter", theirs.seconds, OVER_PYFIM[kind]),
            ]
            ours = f"{selection.where}: {passing:,} itemsets, packed, in {pushed * 1000:.1f} ms"
            for rival, seconds, target in rivals:
                note = f"{ours} against {seconds * 1000:.0f}"
                yield Figure(
                    f"{data}, {kind}, against {rival}", seconds / pushed, "x", at_least=target, note=note
                )
