"""`gateway why`, on a file and over the socket."""

import json
import time

import numpy as np

from gateway.core.calendar import DAY, HOUR
from tests.findings.recorded import iso


def test_the_command_explains_the_spans_in_a_file(run, tmp_path):
    flow = np.random.default_rng(0).normal(32, 0.3, 900) - 5 * (np.arange(900) // 100 == 6)
    (tmp_path / "pump.csv").write_text(
        "time,flow\n" + "".join(f"{iso(at)},{value:.2f}\n" for at, value in enumerate(flow))
    )
    (tmp_path / "faults.csv").write_text(f"start,end\n{iso(600)},{iso(700)}\n")
    result = run(
        "why", "--file", tmp_path / "pump.csv", "--during", tmp_path / "faults.csv", "--format", "json"
    )
    (mark,) = json.loads(result.stdout)["marks"]
    assert (mark["conditions"], mark["during"], mark["otherwise"]) == (
        [{"sensor": "flow", "below": 30}],
        1,
        0,
    )


def test_the_end_of_an_imported_recording_marks_nothing(run, start_gateway, tmp_path):
    now = time.time()
    for name, end in (("old", now - DAY), ("new", now)):
        times = np.arange(now - 9 * DAY, end, 600)
        values = np.random.default_rng(0).normal(32, 0.3, len(times))
        rows = "".join(f"{at:.0f},{value:.2f}\n" for at, value in zip(times, values, strict=True))
        (tmp_path / f"{name}.csv").write_text(f"time,{name}_flow\n{rows}")
    socket = start_gateway(transactions={"every": "10m"}).socket
    for name in ("old", "new"):
        run("import", tmp_path / f"{name}.csv", "--socket", socket)
    reply = json.loads(run("why", "--socket", socket, "--since", "23h ago", "--format", "json").stdout)
    assert (reply["spans"], reply["marks"]) == (1, [])


def test_the_daemon_explains_a_log_in_its_own_zone(run, start_gateway, tmp_path):
    """The flow dips from 03:00 to 04:00 UTC yesterday, which is 12:00 to 13:00 in Tokyo."""
    midnight = time.time() // DAY * DAY
    times, dip = np.arange(midnight - 5 * DAY, midnight, 600), midnight - DAY + 3 * HOUR
    flow = np.random.default_rng(0).normal(32, 0.3, len(times)) - 5 * ((times >= dip) & (times < dip + HOUR))
    rows = "".join(f"{at:.0f},{value:.2f}\n" for at, value in zip(times, flow, strict=True))
    (tmp_path / "pump.csv").write_text(f"time,flow\n{rows}")
    day = time.strftime("%d/%m/%Y", time.gmtime(dip))
    (log := tmp_path / "faults.csv").write_text(f"from;to\n{day} 12:00;{day} 13:00\n")

    socket = start_gateway(transactions={"timezone": "Asia/Tokyo", "every": "10m"}).socket
    run("import", tmp_path / "pump.csv", "--socket", socket)
    result = run("why", "--socket", socket, "--during", log, "--date-order", "dmy", "--format", "json")
    (mark,) = json.loads(result.stdout)["marks"]
    assert (mark["conditions"], mark["during"]) == ([{"sensor": "flow", "below": 30}], 1)
