"""Which devices the rules tie together, in an order that keeps each group side by side."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from gateway.api.findings import Rule
from gateway.api.mining import ItemRow

# The map stays within about two screens of a phone. The strongest rules get their devices in first.
MOST_DEVICES = 60


class Link(NamedTuple):
    devices: tuple[str, str]
    rule: Rule  # the strongest between them
    closest: bool  # for one of the two, no link is stronger


def links_of(rules: Sequence[Rule], items: Mapping[str, ItemRow]) -> list[Link]:
    def devices(names: list[str]) -> list[str]:
        found = (str(items[name]["attributes"].get("device", name)) for name in names if name in items)
        return [device for device in found if device != "clock"]

    links: dict[frozenset[str], Link] = {}
    shown: set[str] = set()
    for rule in rules:
        for one, other in product(devices(rule["if"]), devices(rule["then"])):
            if one != other and len(shown | {one, other}) <= MOST_DEVICES:
                link = Link((one, other), rule, closest=not {one, other} <= shown)
                links.setdefault(frozenset((one, other)), link)
                shown |= {one, other}
    return list(links.values())


def groups_of(links: Sequence[Link]) -> list[list[str]]:
    """Devices joined by their closest links, largest group first. All links would make one tangle.

    A depth-first order within a group keeps its arcs short.
    """
    neighbours: dict[str, list[str]] = {}
    for one, other in (link.devices for link in links if link.closest):
        neighbours.setdefault(one, []).append(other)
        neighbours.setdefault(other, []).append(one)

    def visit(device: str) -> list[str]:
        if device not in neighbours:
            return []
        return [device, *(reached for near in neighbours.pop(device) for reached in visit(near))]

    ends_first = sorted(neighbours, key=lambda device: len(neighbours[device]))
    return sorted(filter(None, map(visit, ends_first)), key=len, reverse=True)
