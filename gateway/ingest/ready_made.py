"""Items that arrive with their names: the `items` profile and basket files."""

from collections.abc import Callable
from functools import lru_cache

from gateway.core.items import Item
from gateway.sensors.naming import Namer
from gateway.sensors.problems import RejectedError

# Five times the snapshot of the largest site that the gateway is made for.
MAX_ITEMS = 5_000
MAX_NAME = 500
_CACHED = 50_000

ItemMaker = Callable[[str | int], Item | None]


def item_maker(namer: Namer) -> ItemMaker:
    """Gives the item of a name, or None for one that the owner ignores."""

    @lru_cache(maxsize=_CACHED)
    def item_of(key: str | int) -> Item | None:
        name = str(key)
        if not 0 < len(name) <= MAX_NAME:
            raise RejectedError(f"an item's name is empty or longer than {MAX_NAME} characters")
        return None if namer.rule(name.partition("=")[0]).ignore else namer.ready_made(name)

    return item_of
