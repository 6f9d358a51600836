import re
import subprocess
import sys
import urllib.request
from itertools import takewhile

from gateway.cli.demo import TO_TRY
from gateway.demo.house import FAULTS, HABITS, PUMP, RULES, SENSOR_RULES
from tests.harness import ROOT, clean_environment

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


def test_it_finds_what_was_planted_stays_up_and_leaves_nothing(run, short_path, monkeypatch):
    monkeypatch.chdir(short_path)
    environment = clean_environment(
        TMPDIR=str(short_path), GATEWAY_STORAGE__DIRECTORY=str(short_path / "real")
    )
    with subprocess.Popen(
        [*DEMO, "--stay"], cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            output = ""
            while "http://" not in output:
                output += next(demo.stdout)
            check_the_answers(output)
            check_the_suggestions(output, run)
        finally:
            demo.terminate()
    assert demo.returncode == 0
    assert [path.name for path in short_path.iterdir()] == ["house.html"]


def check_the_answers(output):
    for heading, planted in (("rules", RULES), ("alerts", FAULTS)):
        assert set(sensors_in_rows(output, f"$ gateway {heading}")) == {each.sensors for each in planted}
    assert {each.sensors for each in HABITS} <= set(sensors_in_rows(output, "$ gateway habits"))
    assert PUMP.sensors in sensors_in_rows(output, "$ gateway changes")
    assert "entity_id: switch.coffee_machine" in output


def check_the_suggestions(output, run):
    suggestions = re.findall(r" -m gateway (.* --socket .*)", output)
    assert len(suggestions) == len(TO_TRY)
    for line in suggestions:
        if not line.startswith("top "):
            assert re.search(r"\d%|Wrote|all ok|monitored|\d\d:\d\d", run(line).stdout)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(output.split()[-1]) as page:
        assert b"The simulated house" in page.read()
