"""Numbers, and relations between numbers, that are outside what was learnt.

The numbers are sampled at even ticks (grid.py). Each is compared with four expectations (expectations.py).
Each difference is averaged over several spans and measured against how far it is known to reach (reach.py).
"""

from gateway.findings.alerts.numbers.unusual import UnusualNumbers

__all__ = ["UnusualNumbers"]
