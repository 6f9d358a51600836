"""Asks the daemon, or a recording, for all that the report shows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gateway.api.findings import ChangesReply, RulesReply
from gateway.api.mining import Block, CountReply, ItemRow
from gateway.api.status import SensorRow, Status
from gateway.core.arrays import Ints
from gateway.report.timeline import Track, tracks_of
from gateway.wording.overview import recent_stretch

Call = Callable[..., Any]

MOST_RULES = 100
MOST_CHANGES = 20
MOST_TRACKS = 1_000  # each adds up to 2 kB to the page
COLUMNS = 168  # equal parts of the window; with the default settings, hours


@dataclass(frozen=True)
class Comparison:
    stretch: str  # what was compared with all before it
    reply: ChangesReply


@dataclass(frozen=True)
class Facts:
    status: Status
    sensors: list[SensorRow]
    items: dict[str, ItemRow]
    rules: RulesReply
    comparisons: list[Comparison]
    columns: list[Block]
    tracks: list[Track]
    tracks_left_out: int
    item_counts: dict[str, Ints]  # by column, as are the two below
    rule_counts: Ints
    condition_counts: Ints

    @property
    def complete(self) -> bool:
        return self.rules["complete"] and all(each.reply["complete"] for each in self.comparisons)


def gather(call: Call, params: dict[str, Any]) -> Facts:
    """`params` may hold `where`, `last` and `timeout`."""
    given = {name: value for name, value in params.items() if value is not None}
    unconstrained = {name: value for name, value in given.items() if name != "where"}
    status: Status = call("status")
    items = {item["name"]: item for item in call("items", **unconstrained)["items"]}
    rules: RulesReply = call("rules", limit=MOST_RULES, **given)
    blocks = call("count", itemsets=[], by_block=True, **unconstrained)["blocks"]
    comparisons = _comparisons(call, given, status, blocks)

    # One request for every count, so that all the trends share their columns while the window moves.
    every_track = tracks_of(items.values(), first=_items_in_findings(rules, comparisons))
    tracks = every_track[:MOST_TRACKS]
    names = [item["name"] for track in tracks for item in track.items]
    whole = [rule["if"] + rule["then"] for rule in rules["rules"]]
    itemsets = [*whole, *(rule["if"] for rule in rules["rules"]), *([name] for name in names)]
    counted: CountReply = call("count", itemsets=itemsets, by_block=True, parts=COLUMNS, **unconstrained)
    counts = np.array(counted["by_block"], np.int64).reshape(len(itemsets), len(counted["blocks"]))
    of_rules, of_conditions, of_items = np.split(counts, [len(whole), 2 * len(whole)])
    return Facts(
        status=status,
        sensors=call("sensors")["sensors"],
        items=items,
        rules=rules,
        comparisons=comparisons,
        columns=counted["blocks"],
        tracks=tracks,
        tracks_left_out=len(every_track) - len(tracks),
        item_counts=dict(zip(names, of_items, strict=True)),
        rule_counts=of_rules,
        condition_counts=of_conditions,
    )


def _comparisons(call: Call, params: dict[str, Any], status: Status, blocks: list[Block]) -> list[Comparison]:
    def compare(stretch: str, **more: Any) -> Comparison:
        return Comparison(stretch, call("changes", limit=MOST_CHANGES, **params, **more))

    if "last" in params:
        return [compare("this stretch")]
    last, name = recent_stretch(blocks)
    comparisons = [compare(name, last=last)]
    if status["tree"]["baseline_transactions"]:
        comparisons.append(compare("the whole window"))
    return comparisons


def _items_in_findings(rules: RulesReply, comparisons: list[Comparison]) -> list[str]:
    changed = [name for change in comparisons[0].reply["changes"][:3] for name in change["items"]]
    return changed + [name for rule in rules["rules"] for name in rule["if"] + rule["then"]]
