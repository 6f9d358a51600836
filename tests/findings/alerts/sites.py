"""Simulated homes and plants, faults to plant in any history, and ways to play one."""

from dataclasses import replace
from datetime import UTC

import numpy as np

from gateway.core.calendar import DAY, HOUR, MINUTE, Calendar
from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.findings.alerts import Monitor
from gateway.history import MemoryHistory
from gateway.mining.budget import Budget

CALENDAR = Calendar(UTC)
START = 20_150.0 * DAY  # Monday 3 March 2025


def at(day, hour=0.0):
    return START + day * DAY + hour * HOUR


def trace_of(rows):
    """From (time, value) pairs. A value is a word, a float, or a negative code such as OFFLINE."""
    rows = sorted(rows, key=lambda row: row[0])
    words = sorted({value for _, value in rows if isinstance(value, str)})
    codes = [words.index(v) if isinstance(v, str) else NUMBER if isinstance(v, float) else v for _, v in rows]
    numbers = [value if isinstance(value, float) else np.nan for _, value in rows]
    return Trace(
        np.array([time for time, _ in rows], float), np.array(numbers), np.array(codes, np.int32), words
    )


def rows_of(trace):
    values = (trace.value(row) for row in range(len(trace.times)))
    return [
        (time, code if value is None else value)
        for time, code, value in zip(trace.times.tolist(), trace.codes.tolist(), values, strict=True)
    ]


def numbers(times, values):
    moved = np.diff(values, prepend=np.inf) != 0
    return Trace(times[moved], values[moved], np.full(moved.sum(), NUMBER, np.int32), [])


def pulses(starts, lengths, words=("off", "on"), start=START):
    rows = [(start, words[0])]
    for time, length in zip(starts, np.broadcast_to(lengths, len(starts)), strict=True):
        if time > rows[-1][0]:
            rows += [(float(time), words[1]), (float(time + length), words[0])]
    return trace_of(rows)


def history_of(traces, end, outages=(), **described):
    """`described` gives a sensor's further SensorInfo fields, by its name."""
    sensors = {name: SensorInfo(name, **described.get(name, {})) for name in traces}
    return cut(MemoryHistory(sensors, traces, None, end, outages), end)


def cut(history, end):
    traces = {
        name: trace.between(-np.inf, np.nextafter(end, np.inf)) for name, trace in history.traces.items()
    }
    sensors = {name: history.sensors[name] for name, trace in traces.items() if len(trace.times)}
    outages = [(first, min(last, end)) for first, last in history.outages if first < end]
    return replace(history, sensors=sensors, traces=traces, end=end, outages=outages)


def held(history, name, value, since, until=np.inf):
    """The sensor keeps one value for a period, and then goes on as it would have."""
    rows = rows_of(history.traces[name])
    before, after = [row for row in rows if row[0] < since], [row for row in rows if row[0] > until]
    resumed = [(until, [value for time, value in rows if time <= until][-1])] if until < np.inf else []
    rows = [*before, (since, value), *resumed, *after]
    rows = [row for row, last in zip(rows, [(0, None), *rows], strict=False) if row[1] != last[1]]
    return replace(history, traces={**history.traces, name: trace_of(rows)})


def moved(history, name, by, since, until=np.inf):
    trace = history.traces[name]
    shifted = trace.numbers + by * ((trace.times >= since) & (trace.times < until))
    return replace(history, traces={**history.traces, name: trace._replace(numbers=shifted)})


def home(days, seed=0):
    """Someone is about from 07:00 to 23:00. The light follows motion, and coffee is made at 06:45."""
    random = np.random.default_rng(seed)

    def visits(a_day):
        return np.sort(
            [at(day, hour) for day in range(days) for hour in random.uniform(7, 23, a_day)]
        ).round()

    passes, meals, outings = visits(14), visits(8), visits(4)
    passes = passes[np.diff(passes, prepend=0) > 10 * MINUTE]
    traces = {
        "motion": pulses(passes, 30),
        "light": pulses(passes + 1, random.integers(60, 300, len(passes))),
        "fridge": pulses(meals, random.integers(3, 50, len(meals)), ("closed", "open")),
        "door": pulses(outings, random.integers(3, 20, len(outings)), ("closed", "open")),
        "coffee": pulses([at(day, 6.75) + random.integers(-200, 200) for day in range(days)], 240),
    }
    return history_of(traces, at(days))


def plant(days, step=10 * MINUTE, seed=0):
    """A pump's current follows its flow, a bearing holds steady, and the lamps are on by day."""
    random = np.random.default_rng(seed)
    times = np.arange(START, at(days), step)

    def noise(spread):
        return random.normal(0, spread, len(times))

    flow = 50 + np.convolve(noise(2), np.ones(12), "same")
    values = {
        "flow": flow + noise(0.2),
        "current": flow / 5 + noise(0.05),
        "bearing": 20 + noise(0.3),
        "lamps": 20 + 400 * (np.abs(times % DAY / HOUR - 13) < 5) + noise(3),
    }
    traces = {name: numbers(times, each.round(2)) for name, each in values.items()}
    return history_of(traces, float(times[-1]), bearing={"unit": "°C"})


def rooms(days, names="abcde", seed=0, step=10 * MINUTE):
    """Temperatures that follow the day and the weather together, each at its own level."""
    random, times = np.random.default_rng(seed), np.arange(START, at(days), step)
    common = np.sin(2 * np.pi * times / DAY) + 1.5 * np.sin(2 * np.pi * times / (9 * DAY))
    traces = {
        f"{name}.temperature": numbers(
            times, (20 + n / 3 + common + random.normal(0, 0.15, len(times))).round(1)
        )
        for n, name in enumerate(names)
    }
    return history_of(traces, float(times[-1]), **{name: {"unit": "°C"} for name in traces})


def cycling(days, run=20 * MINUTE, rest=40 * MINUTE, draw=80.0, seed=0):
    """A fridge's power, read each minute."""
    random, times = np.random.default_rng(seed), np.arange(START, at(days), MINUTE)
    edges = START + np.cumsum(
        np.tile([rest, run], int(days * DAY / (run + rest)) + 99) * random.uniform(0.8, 1.2)
    )
    running = np.searchsorted(edges, times) % 2
    return numbers(times, (running * (draw + random.normal(0, draw / 40, len(times)))).round(1))


def taps(days, seed=0):
    """Litres in each minute, and those minutes. Water is drawn by day, for a few minutes at a time."""
    random, times = np.random.default_rng(seed), np.arange(START, at(days), MINUTE)
    starts = (random.random(len(times)) < 0.02) & (times % DAY > 6 * HOUR)
    return times, (np.convolve(starts, np.ones(3), "same") > 0) * random.integers(2, 12, len(times)).astype(
        float
    )


def inverters(days, count=5):
    random, times = np.random.default_rng(0), np.arange(START, at(days), 15 * MINUTE)
    sun = np.maximum(-np.cos(2 * np.pi * times / DAY), 0) * random.uniform(0.6, 1, len(times))
    outputs = ((900 + 100 * n) * sun * random.normal(1, 0.01, len(times)) for n in range(count))
    return history_of(
        {f"unit{n}": numbers(times, each.round()) for n, each in enumerate(outputs)}, float(times[-1])
    )


def described(history, name, **fields):
    return replace(history, sensors={**history.sensors, name: replace(history.sensors[name], **fields)})


def first_words(history, baseline_until=None):
    """The sentence with which each alert was raised."""
    return [case.troubles[0].sentence for case in played(history, baseline_until).casebook.cases.values()]


def alerts_of(monitor):
    return [case.alert for case in monitor.casebook.cases.values()]


def played(history, baseline_until=None, judged=None, sensitivity="normal"):
    monitor = Monitor(CALENDAR, baseline_until, judged=judged or baseline_until, sensitivity=sensitivity)
    monitor.advance(history, Budget())
    return monitor


def play(history, baseline_until=None):
    return alerts_of(played(history, baseline_until))
