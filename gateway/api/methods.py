"""The queries: the methods that only read, and so answer for a daemon and a recording alike."""

from typing import Any

from gateway.api.alerts import ALERTS, DIGEST
from gateway.api.declaration import Method
from gateway.api.findings import CHANGES, RULES, WHY
from gateway.api.habits import AUTOMATION, HABITS
from gateway.api.history import HISTORY, SENSORS
from gateway.api.mining import COUNT, EXPORT, ITEMS, MINE, TREE

_ON_THE_WINDOW: list[Method[..., Any, Any]] = [ITEMS, MINE, COUNT, TREE, EXPORT, RULES, CHANGES]
_ON_THE_HISTORY: list[Method[..., Any, Any]] = [HISTORY, SENSORS, HABITS, AUTOMATION, ALERTS, DIGEST, WHY]

QUERIES = {method.name: method for method in _ON_THE_WINDOW + _ON_THE_HISTORY}
# These never look at the window, so a recording answers them without making one.
WITHOUT_WINDOW = {method.name for method in (HISTORY, HABITS, ALERTS, DIGEST)}
