"""Builds windows from plain lists, and reads them back as plain lists."""

from itertools import pairwise

from gateway.core.items import Batch, Item
from gateway.mining.budget import Budget
from gateway.queries import Engine, QueryData
from gateway.window import Window


def batch_of(rows, attributes=None, times=None):
    items = {name: Item(name, (attributes or {}).get(name, {})) for row in rows for name in row}
    return Batch.of([[items[name] for name in row] for row in rows], times or [0] * len(rows))


def window_of(rows, attributes=None, times=None, **settings):
    window = Window(**{"blocks": None, **settings})
    window.add(batch_of(rows, attributes, times))
    return window


def names_of(view, rows):
    return [sorted(view.items[item].name for item in rows.items[a:b]) for a, b in pairwise(rows.offsets)]


def ask(window, method, *, engine=None, budget=None, **params):
    with window.snapshot() as snapshot:
        return (engine or Engine()).prepare(method, params).run(QueryData(snapshot), budget or Budget())
