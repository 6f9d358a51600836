"""A change as it is found, before it is put into words."""

from typing import NamedTuple

from gateway.api.findings import ChangeKind
from gateway.core.arrays import Ints


class Values(NamedTuple):
    """A number's median in the baseline, and since it changed."""

    before: float
    now: float


class Difference(NamedTuple):
    """One way in which the current period differs from the baseline."""

    kind: ChangeKind
    itemset: Ints  # a broken rule has its head first
    before: float  # supports, among the transactions in which its sensors are known
    now: float
    evidence: float  # corrected for the number of tests
    onset: int = 0  # the transaction from which it seems to hold
    name: str | None = None  # of the sensor or device that came or went
    values: Values | None = None
    end: int | None = None  # the transaction at which a level was back within its earlier range
