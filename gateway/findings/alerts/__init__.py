"""The monitor: it plays a history forwards, learns what is usual, and raises an alert for what is not.

Each detector looks for one sort of trouble in the sensors whose role it suits, and takes its thresholds from
the one rule in `thresholds`. The casebook gathers the troubles of one cause into one alert. Whatever is
decided about a moment uses only the readings up to that moment, so a recording and the daemon raise the
same alerts.
"""

from gateway.findings.alerts.cases import Case
from gateway.findings.alerts.detector import Trouble
from gateway.findings.alerts.monitor import Monitor, Monitoring

__all__ = ["Case", "Monitor", "Monitoring", "Trouble"]
