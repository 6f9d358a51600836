"""`gateway alerts --file`, and the settings."""

import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from pydantic import ValidationError

from gateway.cli.alerts import command
from gateway.config.alerts import AlertSettings
from gateway.core.errors import GatewayError
from tests.alerts.sites import START, at, moved, plant


@pytest.fixture(scope="module")
def pump(tmp_path_factory):
    """A thousand seconds of a bearing that is hot twice, and still is at the end."""
    history = plant(1000 / 86_400, step=1.0)
    trace = moved(moved(history, "bearing", 9, at(0) + 500, at(0) + 600), "bearing", 9, at(0) + 900).traces[
        "bearing"
    ]
    rows = zip(trace.times, trace.numbers, strict=True)
    file = tmp_path_factory.mktemp("alerts") / "pump.csv"
    file.write_text(
        "time,bearing\n" + "".join(f"{datetime.fromtimestamp(t, UTC)},{v:.2f}\n" for t, v in rows)
    )
    return file


def ask(file, *flags, baseline_until=START + 400):
    words = ["--file", file, "--baseline-until", baseline_until, *flags]
    return CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("flags", "raised"),
    [
        ((), [900, 500]),
        (("--open",), [900]),
        (("--limit", 1), [900]),
        (("--until", at(0) + 700), [500]),
        (("--since", at(0) + 550), [900, 500]),
        (("--since", at(0) + 700), [900]),
    ],
)
def test_alerts_come_newest_first_and_can_be_narrowed(pump, flags, raised):
    alerts = json.loads(ask(pump, "--format", "json", *flags).stdout)["alerts"]
    assert [alert["raised"] - at(0) for alert in alerts] == pytest.approx(raised, abs=1)


def test_the_table_shows_which_is_open(pump):
    heading, newest, oldest = ask(pump).stdout.splitlines()
    assert heading.split() == ["Id", "Raised", "Cleared", "Kind", "Alert"]
    assert (" open " in newest, " open " in oldest) == (True, False)
    assert "bearing has been high since" in newest


def test_a_baseline_outside_the_recording_is_refused(pump):
    with pytest.raises(GatewayError, match=r"must lie within the recording, which runs from .* March 2025"):
        ask(pump, baseline_until="2020-01-01")


def test_the_daemons_baseline_is_a_fixed_time():
    assert AlertSettings(baseline_until=datetime(2026, 3, 17, 14)).baseline_until == "2026-03-17T14:00:00"
    with pytest.raises(ValidationError, match="write a date"):
        AlertSettings(baseline_until="yesterday")
