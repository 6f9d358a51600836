"""What is worth announcing: an itemset enters at once, and leaves only when it is clearly over."""

from collections.abc import Iterable

from gateway.api.watches import WatchChanges
from gateway.core.arrays import rows_of
from gateway.lswim.question import SlideBudget, count_in
from gateway.service.publishing.announced import Member, Posting
from gateway.window import View


class ItemsetLatch:
    """Holds a frequent itemset until its count is a share `hysteresis` below the threshold."""

    def __init__(self, held: Iterable[Member], hysteresis: float) -> None:
        self._held = dict.fromkeys(held, 0)
        self._frequent: set[Member] = set()
        self._hysteresis = hysteresis

    def update(self, changes: WatchChanges, window: View, budget: SlideBudget) -> Posting:
        entered = {tuple(itemset["items"]): itemset["count"] for itemset in changes["entered"]}
        self._frequent.difference_update(map(tuple, changes["left"]))
        self._frequent.update(entered)
        late = {tuple(itemset["items"]) for itemset in changes["late"]}
        doubtful = sorted((self._held.keys() | late) - self._frequent)
        release = max(1, int(changes["min_count"] * (1 - self._hysteresis)))

        self._held = self._held | entered  # a copy: the last posting may still wait for the broker
        for itemset, count in _counts(doubtful, window, budget).items():
            if count >= release:
                self._held[itemset] = count
            else:
                self._held.pop(itemset, None)
        return Posting(self._held, changes["window"])


def _counts(itemsets: list[Member], window: View, budget: SlideBudget) -> dict[Member, int]:
    if not itemsets:
        return {}
    ids = window.ids_by_name()
    possible = [itemset for itemset in itemsets if all(name in ids for name in itemset)]
    counts = count_in(window, rows_of([[ids[name] for name in itemset] for itemset in possible]), budget)
    return dict.fromkeys(itemsets, 0) | dict(zip(possible, counts.tolist(), strict=True))
