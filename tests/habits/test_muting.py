import math
import random

import pytest

from gateway.client import Client
from gateway.config import Config
from gateway.core.errors import GatewayError
from gateway.findings.muting import Muted
from gateway.mining.budget import Budget
from gateway.queries import Engine, QueryData
from gateway.recordings import open_recording
from tests.habits.homes import Home
from tests.harness import wait_until
from tests.windows import window_of


def test_a_mute_hides_by_id_or_by_sensor(tmp_path):
    chance, home = random.Random(0), Home()
    for time in home.moments(chance):
        home.pulse("binary_sensor.door", time)
        home.pulse("light.hall", time + 20, 100)
    recording = open_recording(home.write(tmp_path), Config(transactions={"every": "10m"}))
    list(recording.batches())

    def listed(*muted):
        with window_of([["a"]]).snapshot() as snapshot:
            data = QueryData(snapshot, recording.history, muted=Muted(frozenset(muted)))
            return Engine().prepare("habits", {}).run(data, Budget())["habits"]

    first, *rest = listed()
    assert listed(first["id"]) == rest
    assert [habit["sensors"] for habit in listed("light.*")] == [["binary_sensor.door"]]


def test_mutes_survive_a_kill_and_run_out(start_gateway):
    gateway = start_gateway()
    with Client(gateway.socket) as client:
        assert "No sensor matches" in client.mute(sensor="garden/*")["note"]
        client.mute(id="h-12ab", duration="2h")
        client.mute(id="h-34cd", duration=0.01)
        for wrong in ("soon", -1, math.nan):
            with pytest.raises(GatewayError, match="duration"):
                client.mute(id="h-1", duration=wrong)
    gateway.kill()
    with Client(gateway.start().socket) as client:
        wait_until(lambda: [mute["target"] for mute in client.mute()["muted"]] == ["garden/*", "h-12ab"])
        [left] = client.unmute(id="h-12ab")["muted"]
        assert (left["target"], left["until"]) == ("garden/*", None)
        with pytest.raises(GatewayError, match="not muted"):
            client.unmute(id="h-12ab")
