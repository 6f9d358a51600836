"""`gateway record` masks what only another message shows to be a secret."""

import json
import subprocess
import sys

import pytest

from gateway.recordings import Message
from gateway.recordings.redaction import Context, json_line
from tests.harness import PATIENCE, ROOT, clean_environment
from tests.ingest.test_sparkplug import payload

DESCRIPTION = {"state_topic": "panel", "value_template": "{{ value_json.entry.word }}", "mode": "password"}
MESSAGES = [
    ("panel", {"entry": {"word": "swordfish"}, "fan": "on"}),
    ("ha/input_text/door/state", "swordfish"),
    ("homeassistant/text/panel/word/config", DESCRIPTION | {"command_topic": "panel/set"}),
    ("ha/input_text/door/mode", '"password"'),
    ("panel", {"entry": {"word": "swordfish"}, "fan": "off"}),
]


@pytest.mark.parametrize("output", ["house.jsonl", "-"])
def test_a_secret_that_is_described_later_is_masked(broker, tmp_path, output):
    path = tmp_path / output
    target = path if output != "-" else output
    command = [sys.executable, "-m", "gateway", "record", target, "--count", "5", "--port", str(broker.port)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, env=clean_environment(), **pipes) as recorder:
        assert "Ctrl-C" in recorder.stderr.readline()
        broker.publish(MESSAGES)
        recorded = recorder.communicate(timeout=PATIENCE)[0] or path.read_text()
    lines = [json.loads(line) for line in recorded.splitlines()]
    assert [line["topic"] for line in lines] == [topic for topic, _ in MESSAGES]
    assert json.loads(lines[0]["payload"]) == {"entry": {"word": "***"}, "fan": "on"}
    assert "swordfish" not in recorded


def test_a_sparkplug_number_that_is_sent_by_alias_is_judged_by_its_name():
    context = Context()
    birth = payload({"name": "Lock/PIN", "alias": 1, "int": 4711}, {"name": "Tilt", "alias": 2, "int": 3})
    json_line(Message("spBv1.0/mill/DBIRTH/edge/door", birth), context)
    data = payload({"alias": 1, "int": 4711}, {"alias": 2, "int": 4}, {"alias": 9, "int": 4711})
    line = json.loads(json_line(Message("spBv1.0/mill/DDATA/edge/door", data), context))
    assert line["payload"].encode() == payload({"alias": 1}, {"alias": 2, "int": 4}, {"alias": 9})
