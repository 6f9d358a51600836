import re
import shlex
import subprocess
import sys
import urllib.request
from itertools import islice, takewhile

from gateway.cli.demo import TO_TRY
from gateway.demo.house import FAULTS, HABITS, PUMP, RULES, SENSOR_RULES
from tests.harness import PATIENCE, ROOT, clean_environment

DEMO = [sys.executable, "-m", "gateway", "demo"]


def sensors_in_rows(output, heading):
    lines = output.splitlines()
    start = next(at for at, line in enumerate(lines) if line.startswith(heading))
    rows = takewhile(bool, lines[start + 2 :])
    # A sentence calls a plug by its appliance.
    titles = {rule["match"]: rule["title"].removesuffix(" power") for rule in SENSOR_RULES}
    named = {name: re.compile(rf"{title}(?! light| temperature)") for name, title in titles.items()}
    # The freezer's temperature may have joined its alert by now.
    claims = (row.partition("Freezer temperature is affected")[0] for row in rows)
    return [frozenset(name for name, title in named.items() if title.search(row)) for row in claims]


def test_it_finds_the_habits_and_the_fault_and_leaves_nothing(short_path):
    real_state = short_path / "real"
    environment = clean_environment(TMPDIR=str(short_path), GATEWAY_STORAGE__DIRECTORY=str(real_state))
    done = subprocess.run(DEMO, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    for heading, planted in (("rules", RULES), ("alerts", FAULTS)):
        assert set(sensors_in_rows(done.stdout, f"$ gateway {heading}")) == {each.sensors for each in planted}
    assert {each.sensors for each in HABITS} <= set(sensors_in_rows(done.stdout, "$ gateway habits"))
    assert PUMP.sensors in sensors_in_rows(done.stdout, "$ gateway changes")
    assert "entity_id: switch.coffee_machine" in done.stdout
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
                assert shlex.split(line)[0] == "top" or re.search(
                    r"\d%|Wrote|all ok|monitored|\d\d:\d\d", run(line).stdout
                )
            address = next(line for line in demo.stdout if "http://" in line).split()[-1]
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as page:
                assert b"The simulated house" in page.read()
        finally:
            demo.terminate()
    assert demo.returncode == 0
    assert [path.name for path in short_path.iterdir()] == ["house.html"]
