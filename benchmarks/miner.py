"""`mine` against PyFIM, rusket and mlxtend. Ours is timed at the client, over the socket, counting only."""

import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from statistics import geometric_mean
from typing import Any

from benchmarks.kit import Bench, Figure, best_time, peers
from benchmarks.kit.daemon import CORES, holding
from benchmarks.kit.data import categories, fimi, quest, sensors
from benchmarks.kit.figures import number
from gateway.client import Client
from gateway.core.items import Batch
from gateway.jit.instructions import VECTOR_WORDS

KINDS = {"all": "s", "closed": "c", "maximal": "m"}  # with PyFIM's letters
# Up to this many itemsets, the answers are compared by size and count as well as by number.
MAX_COMPARED = 600_000
MEAN_TARGET, MEAN_TARGET_WITH_128_BITS = 9, 7


@dataclass
class Case:
    data: str
    kind: str
    min_count: int
    max_size: int | None = None
    total: int | None = None  # known beforehand, or else from the first answer
    ours: dict[int, float] = field(default_factory=dict)  # seconds, by cores
    pyfim: peers.Run | None = None
    listers: dict[str, peers.Run | None] = field(default_factory=dict)

    @property
    def params(self) -> dict[str, Any]:
        return {"min_count": self.min_count, "kind": self.kind, "max_size": self.max_size, "timeout": 300}

    def agree(self, who: str, total: float) -> None:
        assert self.total in (None, total), f"{self}: {who} found {total:,}, not {self.total:,}"
        self.total = int(total)

    def speedup(self, cores: int) -> float:
        """A lower bound, where PyFIM was cut off."""
        return (self.pyfim.seconds if self.pyfim else peers.PYFIM_SECONDS) / self.ours[cores]

    def __str__(self) -> str:
        size = f", at most {self.max_size} items" if self.max_size else ""
        return f"{self.data} at {self.min_count:,}{size}, {self.kind}"


def run(bench: Bench) -> Iterator[Figure]:
    measured: list[Case] = []
    for batch, cases in _suites(bench):
        if chosen := [case for case in cases if bench.only.lower() in str(case).lower()]:
            _measure(bench, batch, chosen)
            yield from map(_figure, chosen)
            measured += chosen
    if not bench.only:
        yield from _summary(measured)


def _summary(measured: list[Case]) -> Iterator[Figure]:
    target = MEAN_TARGET if VECTOR_WORDS > 2 else MEAN_TARGET_WITH_128_BITS
    for cores in measured[0].ours:
        speedups = [case.speedup(cores) for case in measured]
        worst = min(measured, key=lambda case: case.speedup(cores))
        on = "one core" if cores == 1 else f"{cores} cores"
        yield Figure(f"Against PyFIM on {on}, geometric mean", geometric_mean(speedups), "x", at_least=target)
        yield Figure(f"Against PyFIM on {on}, worst case", min(speedups), "x", at_least=2.5, note=str(worst))


def _suites(bench: Bench) -> Iterator[tuple[Batch, list[Case]]]:
    if known := bench.public("known-counts.csv"):
        for name, rows in groupby(csv.DictReader(known.read_text().splitlines()), itemgetter("file")):
            if path := bench.public(f"fimi/{name}"):
                yield fimi(path), [case for row in rows for case in _known_cases(path.stem, row)]
    generated = [
        ("Simulated T10I4", quest(100_000), 50),
        ("Simulated T25I10", quest(30_000, length=25, pattern_length=10), 150),
        ("Simulated 30 sensors", sensors(60_480, count=30), 4_500),
        ("Simulated dense table", categories(50_000), 35_000),
    ]
    for name, batch, min_count in generated:
        yield batch, [Case(name, kind, min_count) for kind in KINDS]


def _known_cases(data: str, row: dict[str, str]) -> list[Case]:
    max_size = int(row["max_size"]) if row["max_size"] else None
    return [Case(data, kind, int(row["min_count"]), max_size, int(row[kind])) for kind in KINDS if row[kind]]


def _measure(bench: Bench, batch: Batch, cases: list[Case]) -> None:
    rows = peers.merged(batch)
    for case in cases:
        size = {"zmax": case.max_size} if case.max_size else {}
        case.pyfim = peers.pyfim(rows, case.min_count, target=KINDS[case.kind], **size)
        if case.pyfim:
            case.agree("PyFIM", sum(case.pyfim.answer.values()))
    for cores in sorted({1, len(CORES)}):
        with holding(batch, bench.scratch, cores=cores) as daemon:
            for case in cases:
                _time_ours(daemon.client, case, cores)
    _time_listers(batch, [case for case in cases if case.kind == "all"])


def _time_ours(client: Client, case: Case, cores: int) -> None:
    case.ours[cores], reply = best_time(lambda: client.mine(limit=0, **case.params), patience=0.5)
    assert reply["complete"], f"{case}: {reply['note']}"
    case.agree("the gateway", int(reply["total"]))
    if cores == len(CORES) and case.pyfim and int(reply["total"]) <= MAX_COMPARED:
        found: Any = client.mine(limit=MAX_COMPARED, packed=True, **case.params)["itemsets"]
        spectrum = Counter(zip(found.sizes, found.counts, strict=True))
        assert dict(spectrum) == case.pyfim.answer, f"{case}: the sizes or counts differ from PyFIM's"


def _time_listers(batch: Batch, cases: list[Case]) -> None:
    """The cases get harder, so a peer that fails one is spared the rest."""
    for peer in peers.LISTERS:
        for case in cases:
            table = peers.frequent_columns(batch, case.min_count)
            case.listers[peer] = listed = peers.listing(peer, table, case.min_count, case.max_size)
            if not listed:
                break
            case.agree(peer, listed.answer)


def _figure(case: Case) -> Figure:
    ours = ", ".join(f"{_ms(seconds)} on {cores}" for cores, seconds in case.ours.items())
    notes = [
        f"{case.total:,} itemsets",
        f"ours by cores: {ours}",
        _peer("PyFIM", case.pyfim, peers.PYFIM_SECONDS),
    ]
    notes += [_peer(peer, listed, peers.LISTING_SECONDS) for peer, listed in case.listers.items()]
    return Figure(f"{case}, on one core", case.speedup(1), "x", at_least=2.5, note="; ".join(notes))


def _peer(name: str, result: peers.Run | None, limit: float) -> str:
    return f"{name} {result.name} {_ms(result.seconds)}" if result else f"{name} over {limit:g} s"


def _ms(seconds: float) -> str:
    return f"{number(seconds * 1000)} ms"
