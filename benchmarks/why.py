"""`why`: first marks against raw data, marks at times with no fault, and time on a 200-sensor house."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import gateway
from benchmarks.kit import Bench, Figure, best_time
from benchmarks.kit.house import house, topic_of
from gateway.core.calendar import DAY, HOUR, MINUTE

FLOW = "Volume Flow RateRMS"
MOVES = [days for days in range(-20, 21) if days]
RANDOM_RUNS = 40
SETTLING_SECONDS, IDLE_PERCENT = 3, 10
NO_LABELS = pd.DataFrame({"start": [], "end": []})
# The raw rows and the gateway's evenly spaced moments may disagree by this share.
TOLERANCE = 0.05
# A stretch of SKAB's fault-free run has about the length of a valve file, with a span where its fault is.
STRETCH_ROWS, SPAN_ROWS = 1_100, (560, 950)


def run(bench: Bench) -> Iterator[Figure]:
    if folder := bench.public("faults/skab"):
        yield from _valves(folder)
    for site in ("waterworks", "solar"):
        if path := bench.public(f"sites/{site}.parquet"):
            yield from _labelled_site(path)
    for site in ("flat", "rooms", "metered-house", "thermostat", "plugs"):
        if path := bench.public(f"sites/{site}.parquet"):
            yield _random_spans(path, pd.read_csv(path.with_suffix(".spans.csv")))
    for site in ("waterworks", "solar", "motes", "metered-house"):
        if path := bench.public(f"sites/{site}.parquet"):
            yield _single_spans(path)
    for home in ("kasteren-a", "kasteren-c", "mavlab"):
        if path := bench.public(f"homes/{home}.history.csv"):
            yield _random_spans(path, NO_LABELS)
    yield from _house(bench.scratch)


def is_right(mark: dict, raw: pd.DataFrame, spans: np.ndarray) -> bool:
    """Whether the raw rows give the mark's share of the spans, and far less at the same hours otherwise."""
    raw = raw.dropna(subset=mark["sensors"])
    holds, times = np.ones(len(raw), bool), raw.index.to_numpy()
    for each in mark["conditions"]:
        values = raw[each["sensor"]].to_numpy()
        beyond = (values < each.get("below", -np.inf)) | (values > each.get("above", np.inf))
        holds &= beyond | (values == each.get("equals"))
    inside = ((times[:, None] >= spans[:, 0]) & (times[:, None] < spans[:, 1])).any(axis=1)
    hours = times % DAY // HOUR
    like_hours = ~inside & np.isin(hours, hours[inside])
    during = holds[inside].mean()
    return bool(abs(during - mark["during"]) < TOLERANCE and holds[like_hours].mean() < during / 2)


def _skab(path: Path) -> pd.DataFrame:
    """Indexed by Unix seconds."""
    raw = pd.read_csv(path, sep=";", parse_dates=["datetime"], index_col="datetime")
    return raw.set_axis((raw.index - pd.Timestamp(0)).total_seconds().rename("time"))


def _valves(folder: Path) -> Iterator[Figure]:
    right, paths = 0, sorted(folder.glob("valve*.csv"))
    for path in paths:
        raw = _skab(path)
        span = raw.index[raw["anomaly"] == 1][[0, -1]].to_numpy()
        data = gateway.load(raw.drop(columns=["anomaly", "changepoint"]).reset_index())
        marks = data.why(spans=[span.tolist()])["marks"]
        right += bool(marks) and marks[0]["sensors"][0] == FLOW and is_right(marks[0], raw, span[None])
    yield Figure(f"SKAB valve files of {len(paths)} whose first mark is the flow", right, at_least=len(paths))

    raw = _skab(folder / "anomaly-free.csv")
    stretches = [raw[first:][:STRETCH_ROWS] for first in range(0, len(raw) - STRETCH_ROWS, STRETCH_ROWS // 5)]
    replies = [
        gateway.load(stretch.reset_index()).why(spans=[stretch.index[list(SPAN_ROWS)].tolist()])
        for stretch in stretches
    ]
    yield _false_share("stretches of SKAB's fault-free run", replies)


def _labelled_site(path: Path) -> Iterator[Figure]:
    data, labels = gateway.load(path), pd.read_csv(path.with_suffix(".spans.csv"))
    raw = pd.read_parquet(path).pivot(index="time", columns="sensor", values="value")
    faults = labels[labels["required"] == "yes"]
    spans = faults[["start", "end"]].to_numpy()
    first = data.why(spans=spans.tolist())["marks"][0]
    name = f"{path.stem}: the first mark is right"
    yield Figure(name, is_right(first, raw, spans), at_least=1, note=first["sentence"])

    by_sensor = {sensor: own[["start", "end"]].to_numpy() for sensor, own in faults.groupby("sensor")}
    if by_sensor:
        firsts = {sensor: data.why(spans=own.tolist())["marks"][:1] for sensor, own in by_sensor.items()}
        right = sum(
            mark["sensors"][0] == sensor and is_right(mark, raw, by_sensor[sensor])
            for sensor, marks in firsts.items()
            for mark in marks
        )
        name = f"{path.stem}: sensors of {len(by_sensor)} that are the first mark of their own faults"
        yield Figure(name, right, at_least=len(by_sensor))

    moved = [_without_faults(spans + days * DAY, labels, raw.index[[0, -1]]) for days in MOVES]
    yield _false_share(f"moves by whole days, {path.stem}", [data.why(spans=each) for each in moved if each])


def _single_spans(path: Path) -> Figure:
    """Each labelled fault by itself. A label that names no sensor is found by a mark on any."""
    data, labels = gateway.load(path), pd.read_csv(path.with_suffix(".spans.csv"))
    faults, found = labels[labels["required"] == "yes"].head(RANDOM_RUNS), 0
    for fault in faults.itertuples():
        marks = data.why(since=fault.start, until=fault.end)["marks"]
        found += any(pd.isna(fault.sensor) or fault.sensor in mark["sensors"] for mark in marks)
    return Figure(f"{path.stem}: single faults of {len(faults)} with a mark on their sensor", found)


def _random_spans(path: Path, labels: pd.DataFrame) -> Figure:
    """One span or eight, of 20 minutes, 2 hours or 12 hours."""
    data, random, replies = gateway.load(path), np.random.default_rng(1), []
    history = data.recording.history()
    extent = [history.start, history.end]
    while len(replies) < RANDOM_RUNS:
        starts = random.uniform(*extent, random.choice([1, 8]))
        spans = np.column_stack([starts, starts + random.choice([20 * MINUTE, 2 * HOUR, 12 * HOUR])])
        if chosen := _without_faults(spans, labels, extent):
            replies.append(data.why(spans=chosen))
    return _false_share(f"sets of random spans, {path.stem}", replies)


def _without_faults(spans: np.ndarray, labels: pd.DataFrame, extent: list[float]) -> list[list[float]]:
    return [
        [start, end]
        for start, end in spans.tolist()
        if extent[0] <= start
        and end <= extent[1]
        and not ((labels["start"] <= end) & (labels["end"] >= start)).any()
    ]


def _false_share(name: str, replies: list[dict]) -> Figure:
    found = sum(bool(reply["marks"]) for reply in replies)
    return Figure(
        f"Runs with a mark, {name}",
        100 * found / len(replies),
        "%",
        at_most=5,
        note=f"{found} of {len(replies)}",
    )


def _house(scratch: Path) -> Iterator[Figure]:
    with house(scratch) as (_, daemon, _):
        daemon.start()
        now, process = time.time(), psutil.Process(daemon.process.pid)
        while process.cpu_percent(interval=SETTLING_SECONDS) > IDLE_PERCENT:  # it learns from the history
            pass
        starts = np.random.default_rng(0).uniform(now - 34 * DAY, now - HOUR, 30).tolist()
        questions = {
            "one hour": {"since": now - 2 * HOUR, "until": now - HOUR},
            "30 spans": {"spans": [[start, start + 20 * MINUTE] for start in starts]},
            "an item": {"item": f"{topic_of(7)}.occupancy=on"},
        }
        for name, params in questions.items():
            seconds, reply = best_time(partial(daemon.call, "why", **params))
            before = sum(process.cpu_times()[:2])
            daemon.call("why", **params)
            yield Figure(
                f"The daemon's processor time for {name}", sum(process.cpu_times()[:2]) - before, "s"
            )
            note = " ".join(mark["sentence"] for mark in reply["marks"][:1]) or reply["note"]
            yield Figure(
                f"Simulated house of 200 sensors, {name}, over the socket", seconds, "s", at_most=2, note=note
            )
