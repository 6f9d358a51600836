"""Alerts on public data, with the default settings: labelled faults, planted faults and quiet recordings."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stdout
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.kit import Bench, Figure
from gateway.config import Config
from gateway.core.calendar import DAY, HOUR, MINUTE, WEEK
from gateway.history import History
from gateway.recordings import open_recording
from tests.findings.alerts.scoreboard import score
from tests.findings.alerts.sites import cut, held, history_of, play, played, pulses, rows_of

SEEDS = (0, 1, 2)
SKAB_BASELINE_ROWS = 400
HEALTH = ("silent", "offline", "stuck", "flapping", "battery")
HOMES = ("kasteren-a", "kasteren-c", "mavlab")
# Faults are planted this many days into a home, one at a time.
PLANTED_AT = (9.4, 12.8, 15.6)


def run(bench: Bench) -> Iterator[Figure]:
    if sites := bench.public("sites"):
        yield from _scoreboard(sites.parents[1])
    if faults := bench.public("faults"):
        yield from _skab(faults / "skab", bench.scratch)
        yield from _batadal(faults, bench.scratch, rounded=True)
        yield from _batadal(faults, bench.scratch, rounded=False)
        yield from _nab(faults)
    if folder := bench.public("homes"):
        homes = {name: _history(folder / f"{name}.history.csv") for name in HOMES}
        yield from _homes(homes)
        yield from _planted(homes)
    if folder := bench.public("sensors"):
        yield from _quiet(folder)


def _scoreboard(shared: Path) -> Iterator[Figure]:
    with redirect_stdout(io.StringIO()):
        totals = sum((score(shared, seed=seed) for seed in SEEDS), Counter())
    note = f"{totals['hit']} of {totals['planted']}, over {len(SEEDS)} seeds"
    yield Figure(
        "Planted faults caught in time", 100 * totals["hit"] / totals["planted"], "%", at_least=93, note=note
    )
    yield Figure("Real faults caught", 100 * totals["recall"] / totals["labelled"], "%", at_least=92)
    yield Figure("Needless alerts a week that are sent", totals["buzzing"] / totals["sites"], at_most=0.35)
    yield Figure("Needless alerts a week, with the low ones", totals["listed"] / totals["sites"], at_most=1)
    yield Figure("Sites with over 2 needless alerts a week", totals["noisy"] / len(SEEDS), at_most=0)


def _history(path: Path) -> History:
    return open_recording(path, Config(transactions={"timezone": "UTC"})).history()


def _rows(path: Path, delimiter: str = ",") -> list[list[str]]:
    return list(csv.reader(path.read_text().splitlines(), delimiter=delimiter, skipinitialspace=True))


def _history_of_rows(rows: list[list[str]], scratch: Path) -> History:
    (path := scratch / "unlabelled.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    return _history(path)


def _seconds(text: str, form: str = "%Y-%m-%d %H:%M:%S") -> float:
    return datetime.strptime(text, form).replace(tzinfo=UTC).timestamp()


def _spans(faults: Path, file: str) -> list[tuple[float, float]]:
    return [
        (_seconds(first), _seconds(last)) for name, first, last in _rows(faults / "spans.csv") if name == file
    ]


def _alarmed(alerts: list[dict], times: np.ndarray) -> np.ndarray:
    """A row is alarmed from an alert's `raised` until its `cleared`."""
    open_then = [(times >= alert["raised"]) & (times < (alert["cleared"] or math.inf)) for alert in alerts]
    return np.any([np.zeros(len(times), bool), *open_then], axis=0)


def _skab(folder: Path, scratch: Path) -> Iterator[Figure]:
    alarms, labels = [], []
    files = [path for path in sorted(folder.glob("*.csv")) if path.stem != "anomaly-free"]
    for path in files:
        table = _rows(path, ";")
        label = table[0].index("anomaly")
        scored = table[1 + SKAB_BASELINE_ROWS :]
        times = np.array([_seconds(row[0]) for row in scored])
        alarms += list(
            _alarmed(play(_history_of_rows([row[:label] for row in table], scratch), times[0]), times)
        )
        labels += [float(row[label]) > 0 for row in scored]
    alarmed, faulty = np.array(alarms), np.array(labels)
    f1 = 2 * (alarmed & faulty).sum() / (alarmed.sum() + faulty.sum())
    yield Figure(
        "SKAB, F1", f1, at_least=0.83, note=f"{len(files)} of its 34 files; best published on all: 0.78"
    )
    yield Figure(
        "SKAB, false alarms", 100 * alarmed[~faulty].mean(), "%", at_most=13.5, note="published: 13.6%"
    )


def _batadal(faults: Path, scratch: Path, rounded: bool) -> Iterator[Figure]:
    """The attacked file has two decimals, and the normal year has more unless it is `rounded`."""
    form = ".2f" if rounded else ""
    (header, *normal), (_, *attacked) = (
        _rows(faults / f"batadal/{name}.csv") for name in ("normal-year", "attacked")
    )
    times = np.array([_seconds(row[0], "%d/%m/%y %H") for row in normal + attacked])
    rows = [
        [datetime.fromtimestamp(time, UTC).isoformat(), *(f"{float(cell):{form}}" for cell in row[1:-1])]
        for time, row in zip(times, normal + attacked, strict=True)
    ]
    times = times[len(normal) :]
    alarmed = _alarmed(play(_history_of_rows([header[:-1], *rows], scratch), times[0]), times)
    attacks = [(times >= first) & (times <= last) for first, last in _spans(faults, "batadal/attacked.csv")]
    unnoticed = [
        alarmed[attack].argmax() / attack.sum() if alarmed[attack].any() else 1 for attack in attacks
    ]
    faulty = np.any(attacks, axis=0)
    classified = (alarmed[faulty].mean() + 1 - alarmed[~faulty].mean()) / 2
    note = "its training attacks; best published on the test file: 0.97"
    name = "BATADAL, S" if rounded else "BATADAL, S, with the normal year unrounded"
    yield Figure(name, (1 - np.mean(unnoticed) + classified) / 2, at_least=0.95, note=note)


def _nab(faults: Path) -> Iterator[Figure]:
    found = others = 0
    for file in ("nab/ambient.csv", "nab/machine.csv"):
        raised = np.array([alert["raised"] for alert in play(_history(faults / file))])
        within = np.array([(raised >= first) & (raised <= last) for first, last in _spans(faults, file)])
        found, others = found + within.any(axis=1).sum(), others + (~within.any(axis=0)).sum()
    yield Figure("NAB, temperature faults raised, of 6", found, at_least=4)
    yield Figure("NAB, other alerts", others, at_most=6)


def _homes(homes: dict[str, History]) -> Iterator[Figure]:
    alerts = {name: play(history) for name, history in homes.items()}
    weeks = sum(history.end - history.start for history in homes.values()) / WEEK
    note = "real faults included: " + ", ".join(f"{name} {len(each)}" for name, each in alerts.items())
    yield Figure("Alerts a week in a real home", sum(map(len, alerts.values())) / weeks, at_most=2, note=note)
    stuck = [
        alert["raised"] - alert["since"]
        for alert in alerts["kasteren-a"]
        if "microwave" in alert["sensors"][0]
    ]
    yield Figure("kasteren-a's stuck microwave", min(stuck, default=math.inf) / MINUTE, "min", at_most=30)


def _first_alert(history: History, sensor: str, since: float) -> float:
    """When the sensor is first blamed after `since`. The monitor has been running for a day by then."""
    monitor = played(cut(history, min(since + 3 * DAY, history.end)), judged=since - DAY)
    alerts = (case.alert for case in monitor.casebook.cases.values())
    return min(
        (a["raised"] for a in alerts if a["raised"] >= since and a["sensors"][0] == sensor), default=math.inf
    )


def _next_entry(history: History, sensor: str, word: str, days: float) -> float:
    rows = rows_of(history.trace(sensor))
    return next(time for time, value in rows if value == word and time > history.start + days * DAY)


def _planted(homes: dict[str, History]) -> Iterator[Figure]:
    home, fridge = homes["kasteren-a"], "binary_sensor.fridge"
    opened = [_next_entry(home, fridge, "on", days) for days in PLANTED_AT]
    waits = [_first_alert(held(home, fridge, "on", since), fridge, since) - since for since in opened]
    yield Figure("A fridge left open, slowest of 3", max(waits) / MINUTE, "min", at_most=20)

    home, motion = homes["kasteren-c"], "binary_sensor.bathtub_motion"
    died = [_next_entry(home, motion, "off", days) for days in PLANTED_AT]
    waits = [_first_alert(held(home, motion, "off", since), motion, since) - since for since in died]
    yield Figure("A dead motion sensor, slowest of 3", max(waits) / HOUR, "h", at_most=36)

    moves = np.array([time for time, word in rows_of(home.trace(motion)) if word == "on"])
    visits = moves[np.diff(moves, prepend=0) > 5 * MINUTE]
    light = pulses(visits + 1, 2 * MINUTE, start=home.start)
    misses = []
    for days in PLANTED_AT:
        since = home.start + days * DAY
        lit = held(history_of({**home.traces, "light": light}, home.end), "light", "off", since)
        misses.append(np.count_nonzero((visits >= since) & (visits < _first_alert(lit, "light", since))))
    yield Figure("A simulated motion light that stops, slowest of 3", max(misses), "misses", at_most=5)


def _quiet(folder: Path) -> Iterator[Figure]:
    for name in ("appliances.csv", "air-quality.csv"):
        history = _history(folder / name)
        kinds = [alert["kind"] for alert in play(history)]
        weekly = len(kinds) * WEEK / (history.end - history.start)
        note = f"of {len(kinds)} in all, {sum(kind in HEALTH for kind in kinds)} are on sensor health"
        yield Figure(f"Alerts a week, {name}", weekly, at_most=1, note=note)
    history = _history(folder / "building")
    since = history.start + 3 * DAY
    kinds = [alert["kind"] for alert in play(history) if alert["raised"] >= since]
    health = sum(kind in HEALTH for kind in kinds)
    daily = (len(kinds) - health) * DAY / (history.end - since)
    yield Figure(
        "Alerts a day after the third, building/", daily, at_most=3, note=f"and {health} on sensor health"
    )
