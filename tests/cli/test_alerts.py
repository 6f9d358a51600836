"""`gateway alerts --file`, and the settings."""

import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from pydantic import ValidationError

import gateway
from gateway.cli.alerts import command
from gateway.cli.main import gateway as cli
from gateway.config.alerts import AlertSettings
from gateway.core.errors import GatewayError
from tests.findings.alerts.sites import START, at, moved, plant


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


def test_sensors_of_a_large_recording_plays_only_its_last_days_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("gateway.queries.sensors._MOST_SENSOR_DAYS", 0)
    wet = {(2, 0), (19, 23)}
    rows = (
        f"{at(day, hour)},{'on' if (day, hour) in wet else 'off'}" for day in range(20) for hour in range(24)
    )
    (file := tmp_path / "cellar.csv").write_text("\n".join(["time,leak", *rows]))
    recording = gateway.load(file)
    quick, earlier = recording.sensors(), recording.sensors(at=at(2, 0.5))
    last, first = recording.alerts()["alerts"]
    assert [each["sensors"][0]["alerts"] for each in (quick, earlier)] == [[last["id"]], [first["id"]]]
    assert "from only 4 days" in quick["note"]
    assert recording.sensors() == {"sensors": quick["sensors"], "window": quick["window"]}


def test_the_table_shows_which_is_open(pump):
    heading, newest, oldest, _, verdict = ask(pump).stdout.splitlines()
    assert heading.split() == ["Id", "Raised", "Cleared", "Kind", "Priority", "Alert"]
    assert (" open " in newest, " open " in oldest) == (True, False)
    assert verdict.startswith("Verdict at the end of the recording: Trouble. ")
    assert verdict.split("Trouble. ")[1] in newest


def run(*words):
    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False).stdout


def test_the_verdict_evidence_digest_and_sensors_of_a_recording_agree(pump):
    recording = gateway.load(pump)
    pinned = {"baseline_until": START + 400}
    still_open, over = recording.alerts(**pinned)["alerts"]
    assert recording.alerts(sensors=["nothing"], **pinned)["overall"]["state"] == "unsure"
    with pytest.raises(GatewayError, match="at most 2,000 globs"):
        recording.alerts(sensors=["*"] * 2001)
    [explained] = recording.alerts(id=over["id"], **pinned)["alerts"]
    assert [each["sensor"] for each in explained.pop("evidence")] == ["bearing"]
    assert explained == over
    assert "bearing read" in ask(pump, "--id", over["id"]).stdout
    assert run("digest", "--file", pump, "--baseline-until", START + 400).splitlines()[1:3] == [
        f"Open: {still_open['sentence']}",
        f"Over: {over['sentence']}",
    ]
    earlier = recording.digest(until=at(0) + 550, **pinned)["sentences"]
    assert earlier[0].endswith(": 1 alert is open.")
    assert recording.digest(until=START - 99)["sentences"][0].startswith(
        "Nothing was recorded in that period."
    )
    # With no pinned baseline, a thousand seconds are too few to learn from.
    assert recording.alerts()["overall"]["state"] == "unsure"
    assert [row["monitoring"] for row in recording.sensors()["sensors"]] == ["learning"]


@pytest.mark.parametrize("text", ["bread,milk\nmilk,eggs\n", "flow,level\n1.5,2.5\n1.7,2.1\n1.2,2.2\n"])
@pytest.mark.parametrize("method", ["alerts", "digest"])
def test_data_with_no_times_is_refused_with_the_cause(tmp_path, text, method):
    (file := tmp_path / "data.csv").write_text(text)
    recording = gateway.load(file)
    with pytest.raises(GatewayError, match="readings with times"):
        recording.call(method)
    assert all(row["monitoring"] == "off" for row in recording.sensors()["sensors"])


def test_a_baseline_outside_the_recording_is_refused(pump):
    with pytest.raises(GatewayError, match=r"must lie within the recording, which runs from .* March 2025"):
        ask(pump, baseline_until="2020-01-01")


def test_the_daemons_baseline_is_a_fixed_time():
    assert AlertSettings(baseline_until=datetime(2026, 3, 17, 14)).baseline_until == "2026-03-17T14:00:00"
    with pytest.raises(ValidationError, match="write a date"):
        AlertSettings(baseline_until="yesterday")
