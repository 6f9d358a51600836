"""Which items a query takes when not all of them fit in its memory."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Bools, Floats, Ids, Ints
from gateway.core.items import Item
from gateway.findings.series import meanings
from gateway.mining.budget import Budget

# Every pair of items is counted, so time grows with the square of this. It holds 1,000 sensors of 8 labels.
MAX_ITEMS = 8192

# A query holds its items' bitmaps, those of where they switch, and those of where sensors are known.
BITMAP_COPIES = 3
# The share of a query's memory that is left for them. The rest is for working arrays.
BITMAP_SHARE = 0.75


class Afforded(NamedTuple):
    """The items that fit, and what did not."""

    ids: Ids
    heaviest_name_left_out: float  # the weight of the heaviest bare name, such as a thing in a basket
    sensors_left_out: int


def afforded(
    items: list[Item], weights: Floats | Ints, allowed: Bools, transactions: int, budget: Budget
) -> Afforded:
    """The arguments are by id. A sensor is taken whole, or its other labels would look like no reading."""
    by_sensor: dict[str, list[int]] = defaultdict(list)
    for id_ in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist():
        by_sensor[meanings.sensor_of(items[id_])].append(id_)

    def worth(ids: list[int]) -> tuple[bool, float]:
        """Every sensor has a common label. It is the next one that says whether it ever changes."""
        needed = items[ids[0]].kind == "sender" or bool(allowed[ids].any())
        if len(ids) == 1:
            return needed, 0.0 if items[ids[0]].kind == "state" else float(weights[ids[0]])
        return needed, float(weights[ids[1]])

    bytes_an_item = BITMAP_COPIES * (transactions // 8 + 1)
    room = min(MAX_ITEMS, int(BITMAP_SHARE * budget.memory) // bytes_an_item + 1)
    taken: list[int] = []
    heaviest_name, sensors_left_out = 0.0, 0
    for ids in sorted(by_sensor.values(), key=worth, reverse=True):
        if len(taken) + len(ids) <= room:
            taken += ids
        elif allowed[ids].any() and meanings.is_bare(items[ids[0]]):
            heaviest_name = max(heaviest_name, float(weights[ids[0]]))
        elif allowed[ids].any():
            sensors_left_out += 1
    return Afforded(np.array(taken, np.int32), heaviest_name, sensors_left_out)
