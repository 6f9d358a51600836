import json
import stat
import subprocess
import sys
import tomllib

import msgpack
import pytest
from click.testing import CliRunner

from gateway.cli.main import gateway
from gateway.config import load_config
from gateway.recordings import Message
from gateway.recordings.redaction import json_line
from tests.harness import PATIENCE, ROOT, clean_environment, free_port
from tests.recordings.reading import Read, stamp, table, write


def run(*arguments):
    return CliRunner().invoke(gateway, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def listening(broker):
    """Starts a command, and returns once it has subscribed."""
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "gateway", *map(str, arguments), "--port", str(broker.port)]
        process = subprocess.Popen(
            command, cwd=ROOT, env=clean_environment(), stderr=subprocess.PIPE, text=True
        )
        processes.append(process)
        assert "Ctrl-C" in process.stderr.readline()
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_record_keeps_readings_for_its_owner_and_no_secret(broker, listening, tmp_path):
    path = tmp_path / "house.jsonl"
    recorder = listening("record", path, "--count", 2)
    broker.publish(
        [
            ("cmnd/plug/Backlog", "Password1 hunter"),
            ("lab/cut", '{"token": "hunter'),
            ("lab/a", {"fan": "on", "net": {"wifi_password": "hunter"}}),
            ("lab/b", msgpack.packb({"fan": False})),
        ]
    )
    assert recorder.wait(PATIENCE) == 0
    assert "hunter" not in path.read_text()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert Read(path, "message").rows == [{"device=lab/a", "fan=on"}, {"device=lab/b", "fan=off"}]


@pytest.mark.parametrize(
    "payload",
    [
        b'{"cam": "rtsp://me:hunter@cam/1"}',
        b'{"list": [{"apiKey": "hunter"}]}',
        b'{"inner": "{\\"password\\": \\"hunter\\"}"}',
        b'[{"n": "token", "vs": "hunter"}]',
        b"Bearer hunter",
        msgpack.packb({b"secret": "hunter", "blob": b"hunter"}),
    ],
)
def test_secrets_are_masked_wherever_they_stand(payload):
    line = json_line(Message("a", payload, time=1.0))
    assert "hunter" not in line
    assert "payload_hex" not in line


def test_replay_publishes_under_its_own_prefix(broker, listening, tmp_path):
    source = write(
        tmp_path, table("time,fan,flow", [(stamp(0), "on", 2.5), (stamp(3_600), "off", "")]), "rig.csv"
    )
    recorder = listening("record", tmp_path / "out.jsonl", "--count", 4)
    assert run("replay", source, "--port", broker.port, "--speed", "max").exit_code == 0
    assert run("replay", source, "--port", broker.port, "--speed", 18_000, "--prefix", "").exit_code == 0
    assert recorder.wait(PATIENCE) == 0
    lines = lines_of(tmp_path / "out.jsonl")
    assert [line["topic"] for line in lines] == ["replay/rig", "replay/rig", "rig", "rig"]
    assert [json.loads(line["payload"]) for line in lines[:2]] == [{"fan": "on", "flow": 2.5}, {"fan": "off"}]


def test_init_listens_until_it_is_stopped(broker, listening, tmp_path):
    path = tmp_path / "config.toml"
    process = listening("init", "--output", path, "--duration", "1h")
    process.terminate()
    assert process.wait(PATIENCE) == 0
    assert load_config(path).mqtt.port == broker.port


def test_init_writes_the_bins_that_the_file_was_read_with(tmp_path):
    rows = [(stamp(600 * n), -200 if n % 9 == 0 else n % 40, n % 2) for n in range(200)]
    source, path = write(tmp_path, table('time,"gas [""x""]",fan', rows)), tmp_path / "config.toml"
    logins = 'mqtt = {username = "me", password = "hunter"}\n'
    base = write(tmp_path, logins + 'home_assistant = {url = "http://ha", token = "hunter"}', "base.toml")
    assert run("init", source, "--output", path, "--config", base).exit_code == 0
    written = tomllib.loads(path.read_text())
    assert [rule["missing"] for rule in written["sensors"]] == [[-200]]
    assert (written["mqtt"]["username"], written["home_assistant"]) == ("me", {"url": "http://ha"})
    assert "hunter" not in path.read_text()
    few_rows = write(tmp_path, table('time,"gas [""x""]",fan', rows[:15]), "few.csv")
    assert Read(few_rows, sensors=load_config(path).sensors).rows == Read(source).rows[:15]


def test_init_does_not_learn_a_range_that_it_has_barely_seen(tmp_path):
    source = write(tmp_path, table("time,temperature", [(stamp(n), 21 + n / 200) for n in range(60)]))
    assert "sensors" not in tomllib.loads(run("init", source, "--output", "-").stdout)


@pytest.mark.parametrize("command", ["init", "record"])
def test_nothing_is_overwritten_unasked_or_for_a_broker_that_is_down(tmp_path, command):
    path = write(tmp_path, "mine", "kept")
    arguments = (command, "--output", path, "--port", free_port())
    assert "--force" in run(*arguments).output
    assert "Cannot use the broker" in run(*arguments, "--force").output
    assert path.read_text() == "mine"
