"""The monitor in a real daemon, behind a real broker."""

import json
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest

from gateway.core.calendar import DAY, HOUR
from gateway.core.errors import GatewayError
from tests.harness import ROOT, clean_environment, wait_until


def command(gateway, *words):
    return [sys.executable, "-m", "gateway", *words, "--socket", str(gateway.socket)]


def run(gateway, *words):
    return subprocess.run(
        command(gateway, *words),
        cwd=ROOT,
        env=clean_environment(),
        check=True,
        capture_output=True,
        text=True,
    ).stdout


def test_an_alert_is_raised_once_across_a_kill_and_can_be_followed_muted_and_called_normal(
    broker, start_gateway
):
    gateway = start_gateway()
    broker.publish([("zigbee2mqtt/porch", {"battery": 9, "contact": True})])
    [alert] = wait_until(lambda: gateway.call("alerts")["alerts"])
    assert (alert["kind"], alert["sentence"]) == ("battery", "The battery of porch is down to 9%.")
    assert gateway.call("status")["alerts"]["open"] == 1

    gateway.call("mute", id=alert["id"])  # which also commits
    assert gateway.call("alerts")["alerts"] == []
    gateway.call("unmute", id=alert["id"])
    gateway.kill()
    gateway.start()
    assert gateway.call("alerts", open=True)["alerts"] == [alert]

    following = command(gateway, "alerts", "--follow", "--format", "json")
    with subprocess.Popen(following, cwd=ROOT, env=clean_environment(), stdout=subprocess.PIPE) as follower:
        try:
            assert json.loads(follower.stdout.readline()) == {"event": "raised", **alert}
            assert run(gateway, "normal", alert["id"]).startswith("Taken as normal: The battery of porch is")
            cleared = json.loads(follower.stdout.readline())
        finally:
            follower.kill()
    assert (cleared["event"], cleared["id"]) == ("cleared", alert["id"])
    assert gateway.call("alerts", open=True)["alerts"] == []
    assert (gateway.log.count(f"{alert['id']} raised"), gateway.log.count(f"{alert['id']} cleared")) == (1, 1)
    with pytest.raises(GatewayError, match="No alert has the id 'a-0'"):
        gateway.call("mark_normal", id="a-0")


def test_an_imported_past_is_learnt_and_its_faults_are_not_raised(broker, start_gateway, tmp_path):
    """The fridge was left open three days ago, which must not be learnt. Now it is open again."""
    gateway = start_gateway()
    broker.publish([("homeassistant/binary_sensor/fridge/state", "on")])
    gateway.wait_for(sensors=1)
    now = time.time()
    spells = [(now - hours * HOUR, 2 * HOUR if hours == 72 else 20) for hours in range(12 * 24, 3, -4)]
    rows = [row for start, length in spells for row in [(start, "on"), (start + length, "off")]]
    rows = [("fridge", *row) for row in [*rows, (now - HOUR, "on")]] + [
        ("hall", now - DAY, "on"),
        ("hall", now - 5, "off"),
    ]
    (file := tmp_path / "history.csv").write_text(
        "entity_id,state,last_changed\n"
        + "".join(
            f"binary_sensor.{name},{word},{datetime.fromtimestamp(at, UTC).isoformat()}\n"
            for name, at, word in rows
        )
    )
    run(gateway, "import", str(file))
    [alert] = wait_until(lambda: gateway.call("alerts")["alerts"])
    assert (alert["kind"], alert["since"]) == ("too_long", pytest.approx(now - HOUR, abs=1))
    assert alert["raised"] > now
