import re
import shlex
import subprocess
import sys
from itertools import islice, takewhile

from gateway.cli.demo import TO_TRY
from gateway.demo.house import HABITS, PUMP
from tests.harness import PATIENCE, ROOT, clean_environment

DEMO = [sys.executable, "-m", "gateway", "demo"]


def sensors_in_rows(output, heading):
    lines = output.splitlines()
    rows = takewhile(bool, lines[lines.index(heading) + 2 :])
    return [frozenset(re.findall(r"\w+/\w+\.\w+", row)) for row in rows]


def test_it_finds_the_habits_and_the_fault_and_leaves_nothing(short_path):
    real_state = short_path / "real"
    environment = clean_environment(TMPDIR=str(short_path), GATEWAY_STORAGE__DIRECTORY=str(real_state))
    done = subprocess.run(DEMO, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    first_rules = sensors_in_rows(done.stdout, "$ gateway rules")[: len(HABITS)]
    assert set(first_rules) == {habit.sensors for habit in HABITS}
    assert sensors_in_rows(done.stdout, "$ gateway changes --last 1d") == [PUMP.sensors]
    assert list(short_path.iterdir()) == []


def test_it_stays_up_for_the_commands_that_it_suggests(run, short_path, monkeypatch):
    monkeypatch.chdir(short_path)
    environment = clean_environment(TMPDIR=str(short_path))
    with subprocess.Popen(
        [*DEMO, "--stay"], cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            suggestions = (line.partition(" -m gateway ")[2] for line in demo.stdout if "--socket" in line)
            for line in islice(suggestions, len(TO_TRY)):
                assert shlex.split(line)[0] == "top" or re.search(r"\d%|Wrote|all ok", run(line).stdout)
        finally:
            demo.terminate()
    assert demo.returncode == 0
    assert [path.name for path in short_path.iterdir()] == ["house.html"]
