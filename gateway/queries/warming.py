"""Compiles or loads every kernel ahead of the first real query."""

from gateway.core.items import Batch, Item
from gateway.mining.budget import Budget
from gateway.queries.data import QueryData
from gateway.queries.engine import Engine
from gateway.window import Window

_QUERIES: list[tuple[str, dict[str, object]]] = [
    ("mine", {"min_count": 1}),  # many rare items, so the search takes rows
    ("rules", {"min_count": 1, "raw": True}),
    ("count", {"itemsets": [["0"]]}),
    ("tree", {"limit": 1}),
]


def warm() -> None:
    items = [Item(str(number)) for number in range(2400)]
    rows = [[items[0], item] for item in items[1:]]
    window = Window(block_size=100, blocks=1, baseline_blocks=22)
    window.add(Batch.of(rows * 2, [0] * 2 * len(rows)))
    engine = Engine(reuse=False)
    with window.snapshot() as snapshot:
        for method, params in _QUERIES:
            engine.prepare(method, params).run(QueryData(snapshot), Budget())
    from gateway.findings import kernels  # only now: a short command has no need of them

    kernels.warm()
