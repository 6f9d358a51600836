"""The quick part of the alert scoreboard, and the invented cases. `make bench TOPICS=faults` runs it all."""

import pytest

from gateway.config import Config
from gateway.recordings import open_recording
from tests.findings.alerts.scoreboard import score
from tests.findings.alerts.sites import play


def test_no_score_drops_on_the_small_sites(shared):
    totals = score(
        shared, ("plugs", "solar", "thermostat", "heat-pump", "node", "waterworks", "flat", "motes")
    )
    assert totals["hit"] == totals["planted"] == 11
    assert totals["recall"] / totals["labelled"] >= 0.97
    assert totals["buzzing"] / totals["sites"] <= 0.3
    assert totals["listed"] / totals["sites"] <= 0.4
    assert totals["noisy"] == 0


@pytest.mark.parametrize(
    ("file", "kinds"),
    [
        ("leak-and-smoke.jsonl", ["alarm", "alarm"]),
        ("battery-blip.csv", []),
        ("battery-bounce.csv", ["battery"]),
        ("battery-phone.csv", ["battery"]),
        ("daily-reading.csv", []),
        ("fog.csv", []),
        ("opendtu-nights.jsonl", []),
        ("three-answers.csv", ["unusual"]),
    ],
)
def test_the_invented_cases(shared, file, kinds):
    recording = open_recording(shared / "cases/alerts" / file, Config(transactions={"timezone": "UTC"}))
    assert [alert["kind"] for alert in play(recording.history())] == kinds
