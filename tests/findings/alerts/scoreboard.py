"""The alert scoreboard that lies beside the public data, run in this process."""

import runpy
import tempfile
import warnings
from pathlib import Path
from zoneinfo import ZoneInfo

from gateway.config import Config
from gateway.core.calendar import Calendar
from gateway.findings.alerts import Monitor
from gateway.mining.budget import Budget
from gateway.recordings import open_recording


def score(shared, sites=(), seed=0):
    """Its totals over these sites, or over all. It prints each site's figures."""
    tool = runpy.run_path(str(shared / "tools/score-alerts"))

    def alerts(label, site, zone, form):
        config = Config(transactions={"timezone": zone})
        with tempfile.TemporaryDirectory() as folder:
            path, called = tool["write"](site, form, Path(folder))
            history = open_recording(path, config).history()
        monitor = Monitor(Calendar(ZoneInfo(zone)))
        monitor.advance(history, Budget())
        names = {theirs: name for name, theirs in called.items()}
        found = (case.alert for case in monitor.casebook.cases.values())
        return [alert | {"sensors": [names.get(each, each) for each in alert["sensors"]]} for alert in found]

    with warnings.catch_warnings(action="ignore", category=ResourceWarning):  # the tool leaves files open
        return tool["score"](shared / "data/sites", alerts, sites, seed)
