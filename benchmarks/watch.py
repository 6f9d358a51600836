"""What one slide of a standing query costs: blocks of 10,000 simulated T10 baskets, at 0.5%."""

from collections.abc import Iterator
from functools import partial
from statistics import mean

from benchmarks.kit import Bench, Figure, best_time, timed
from benchmarks.kit.data import quest
from benchmarks.kit.windows import window_for
from gateway.core.items import Batch
from gateway.lswim.question import Question, SlideBudget
from gateway.lswim.standing import MAX_ITEMSETS, StandingQuery

BLOCK = 10_000
SUPPORT = 0.005
SLIDES = 30


def run(bench: Bench) -> Iterator[Figure]:
    stream = quest((100 + SLIDES) * BLOCK)
    eager, mining = _slide_and_mining(stream, 100, delay=0)
    lazy, _ = _slide_and_mining(stream, 100, delay=99)
    small, _ = _slide_and_mining(stream, 10, delay=9)
    yield Figure("Mining a window of 1,000,000 again", mining * 1000, "ms")
    for name, seconds in (("no delay", eager), ("the laziest delay", lazy)):
        note = f"{seconds * 1000:.1f} ms, the mean of {SLIDES} slides"
        yield Figure(f"A slide with {name}, against that", 100 * seconds / mining, "%", at_most=10, note=note)
    note = f"from {small * 1000:.1f} ms"
    yield Figure("A lazy slide, window of 1,000,000 against 100,000", lazy / small, "x", at_most=2, note=note)
    # The worst case: new patterns keep nearing the threshold, and each needs the older blocks.
    for delay in (0, 99):
        drifting, _ = _slide_and_mining(stream, 100, delay, then=quest(SLIDES * BLOCK, seed=1))
        name = f"A slide with delay {delay} just after every pattern changed, against mining"
        yield Figure(name, 100 * drifting / mining, "%", note=f"{drifting * 1000:.1f} ms")


def _slide_and_mining(
    stream: Batch, blocks: int, delay: int, then: Batch | None = None
) -> tuple[float, float]:
    """Seconds for a mean slide of a full window, and for mining the last window, both on one thread."""
    question = Question(SUPPORT, delay=delay)
    query = StandingQuery(question, blocks)
    window = window_for(blocks * BLOCK, blocks)
    snapshot, times = window.snapshot(), []
    for block in range(blocks + SLIDES):
        source, start = (then, block - blocks) if then and block >= blocks else (stream, block)
        window.add(source.slice(start * BLOCK, (start + 1) * BLOCK))
        with snapshot:
            snapshot = window.snapshot()
            seconds, changes = timed(partial(query.slide, snapshot.select(sealed=True), SlideBudget()))
        times.append(seconds)
    with snapshot:
        mining, found = best_time(
            lambda: question.mine(snapshot.select(sealed=True), MAX_ITEMSETS, SlideBudget())
        )
    assert not query.fallback, query.fallback
    assert found is not None
    assert delay or found.total == changes["total"], "the watch and the miner disagree"
    return mean(times[-SLIDES:]), mining
