"""The monitor: it plays a history forwards, learns what is usual, and raises an alert for what is not.

Detectors each look for one sort of trouble. The casebook gathers the troubles of one cause into one alert.
Whatever is decided about a moment uses only the readings up to that moment, so a recording and the daemon
raise the same alerts.
"""

from gateway.findings.alerts.case import Case
from gateway.findings.alerts.monitor import Monitor

__all__ = ["Case", "Monitor"]
