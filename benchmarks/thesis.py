"""The six experiment sets of Khan's DSSTree thesis (2006), at its sizes. Plots go to results/thesis.png.

Its figures are for C on a 1 GHz Pentium III. Queries here are timed over the socket on one core, and the
tree's upkeep in this process. The baskets are simulated, with the thesis's 1,000 items and 10 a transaction.
Our tree always prunes, so the runs without pruning (Experiment 5.8) have no counterpart.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure as Sheet

from benchmarks.kit import Bench, Figure, best_time, selectivity, timed
from benchmarks.kit.daemon import holding
from benchmarks.kit.data import fimi, quest
from benchmarks.kit.windows import feed, size_of, window_for
from gateway.client import Client
from gateway.core.items import Batch

SUPPORT = 0.000125
MIN_COUNT = 125  # that support, in 1,000,000 transactions


class Plot(NamedTuple):
    title: str
    across: str
    steps: Sequence[float]
    lines: Mapping[str, Sequence[float]]
    unit: str = "seconds"


Plots = list[Plot]


def run(bench: Bench) -> Iterator[Figure]:
    plots: Plots = []
    baskets = selectivity.priced(quest(1_000_000))
    path = bench.public("fimi/mushroom.dat")
    mushroom = fimi(path).slice(0, 8000) if path else None
    with holding(baskets, bench.scratch, cores=1) as daemon:
        yield _support(plots, daemon.client, "baskets", [0.01, 0.025, 0.1, 0.25, 0.5])
        yield _window_size(plots, daemon.client, "baskets", baskets, SUPPORT)
        yield from _blocks(plots, baskets)
        yield from _selectivity(plots, daemon.client, baskets)
        yield from _memory(plots, baskets, mushroom)
        yield _interactive(plots, daemon.client, baskets)
    if mushroom:
        with holding(mushroom, bench.scratch, cores=1) as daemon:
            yield _support(plots, daemon.client, "mushroom", [3, 4, 5, 6, 7, 8, 9, 10])
            yield _window_size(plots, daemon.client, "mushroom", mushroom, 0.1)
    _draw(sorted(plots, key=lambda plot: plot.title), bench.results / "thesis.png")


def _draw(plots: Plots, path: Path) -> None:
    sheet = Sheet(figsize=(18, 11), layout="constrained")
    for place, plot in enumerate(plots, 1):
        axes = sheet.add_subplot(3, 4, place)
        for label, values in plot.lines.items():
            axes.plot(plot.steps, values, marker="o", label=label)
        axes.set(title=plot.title, xlabel=plot.across, ylabel=plot.unit, ylim=(0, None))
        axes.legend()
    sheet.savefig(path, dpi=90)


def _mining(client: Client, min_support: float, **params: Any) -> float:
    seconds, reply = best_time(partial(client.mine, min_support=min_support, limit=0, **params), patience=0.2)
    assert reply["complete"], reply["note"]
    return seconds


def _building(stream: Batch, blocks: int = 1) -> float:
    return best_time(lambda: feed(window_for(len(stream), blocks), stream), patience=0.3)[0]


def _support(plots: Plots, client: Client, data: str, percents: list[float]) -> Figure:
    times = [_mining(client, percent / 100) for percent in percents]
    plots.append(Plot(f"Set 1: support, {data}", "minimum support, %", percents, {"mining": times}))
    note = f"{times[-1]:.3g} s at {percents[-1]}%; the thesis: falls as the support rises"
    return Figure(f"Set 1: mining {data} at {percents[0]}%", times[0], "s", note=note)


def _window_size(plots: Plots, client: Client, data: str, stream: Batch, support: float) -> Figure:
    tenths = [1, 2, 4, 7, 10]
    sizes = [len(stream) * tenth // 10 for tenth in tenths]
    mining = [_mining(client, support, last=tenth) for tenth in tenths]
    building = [_building(stream.slice(len(stream) - size, len(stream))) for size in sizes]
    plots.append(
        Plot(f"Set 2: window size, {data}", "transactions", sizes, {"mining": mining, "building": building})
    )
    name = f"Set 2: building and mining {data}, {sizes[-1]:,} against {sizes[0]:,}"
    growth = (mining[-1] + building[-1]) / (mining[0] + building[0])
    return Figure(name, growth, "x", note="the thesis: linear for baskets, uneven for mushroom")


def _blocks(plots: Plots, stream: Batch) -> Iterator[Figure]:
    counts, half = [1, 2, 5, 10], len(stream) // 2
    filling, sliding = [], []
    for blocks in counts:
        window = window_for(half, blocks)
        filling.append(timed(partial(feed, window, stream.slice(0, half)))[0])
        sliding.append(timed(partial(feed, window, stream.slice(half, len(stream))))[0])
    slide = [seconds / blocks for seconds, blocks in zip(sliding, counts, strict=True)]
    lines = {"filling the window": filling, "one slide, with pruning": slide}
    plots.append(
        Plot(
            f"Set 3: blocks in a window of {half:,}\nthe thesis: filling 10 takes 1.169x of 1",
            "blocks",
            counts,
            lines,
        )
    )
    yield Figure(
        "Set 3: filling 10 blocks against 1", filling[-1] / filling[0], "x", note="the thesis: 1.169x"
    )
    note = "the thesis: 3,451, and 41,494 without pruning"
    yield Figure("Set 3: upkeep with pruning", half / sliding[-1], "transactions/s", note=note)


def _selectivity(plots: Plots, client: Client, baskets: Batch) -> Iterator[Figure]:
    percents = [10, 50, 100]
    for kind, thesis in (("succinct", "2.87x"), ("anti-monotone", "about 6.2x")):
        chosen = [selectivity.selections(baskets, percent)[kind] for percent in percents]
        pushed = [selectivity.pushed(client, MIN_COUNT, selection)[0] for selection in chosen]
        filtered = [selectivity.filtered(client, baskets, MIN_COUNT, selection)[0] for selection in chosen]
        lines = {"pushed into the search": pushed, "mining, then filtering": filtered}
        plots.append(Plot(f"Set 4: {kind}\nthe thesis: {thesis} at 10%", "selectivity, %", percents, lines))
        name = f"Set 4: {kind} at 10% selectivity, against mining then filtering"
        yield Figure(name, filtered[0] / pushed[0], "x", note=f"the thesis: {thesis}")


def _memory(plots: Plots, baskets: Batch, mushroom: Batch | None) -> Iterator[Figure]:
    sizes, lines = [2000, 4000, 6000, 8000], {}
    stated = [
        ("baskets", baskets, "2,757,080 bytes, 68,927 nodes"),
        ("mushroom", mushroom, "794,520 bytes, 19,863 nodes, on a file with 22 items a row, not 23"),
    ]
    for data, stream, thesis in stated:
        if stream:
            windows = [feed(window_for(size, 10), stream.slice(0, size)) for size in sizes]
            lines[data] = [size_of(window, "bytes") / 1000 for window in windows]
            note = f"{size_of(windows[-1], 'nodes'):,} nodes; the thesis: {thesis}"
            yield Figure(f"Set 5: 8,000 rows of {data}", size_of(windows[-1], "bytes"), "bytes", note=note)
    plots.append(
        Plot(
            "Set 5: memory, 10 blocks\nthe thesis: 2,757 and 795 kB at 8,000",
            "transactions",
            sizes,
            lines,
            "kB",
        )
    )


def _interactive(plots: Plots, client: Client, baskets: Batch) -> Figure:
    supports = [0.005, 0.004, 0.003, 0.002, 0.001]
    for direction, order in (("falling", supports), ("rising", supports[::-1])):
        kept = list(accumulate(_mining(client, support) for support in order))
        runs = range(1, len(order) + 1)
        building = accumulate((_building(baskets) for _ in order[1:]), initial=0)
        rebuilt = [sum(parts) for parts in zip(kept, building, strict=True)]
        plots.append(
            Plot(f"Set 6: {direction} support", "runs", runs, {"one tree": kept, "rebuilding it": rebuilt})
        )
    note = "with no answer reused; the thesis: faster either way"
    return Figure(
        "Set 6: five supports on one tree, against rebuilding it", rebuilt[-1] / kept[-1], "x", note=note
    )
