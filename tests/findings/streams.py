"""Simulated sensors, and the queries on them. A column is an array of labels; an empty label is unknown."""

from datetime import UTC

import numpy as np

from gateway.api.findings import ChangesParams, RulesParams
from gateway.core.arrays import Rows
from gateway.core.calendar import Calendar
from gateway.core.items import Batch, Item
from gateway.mining.budget import Budget
from gateway.queries import QueryData, changes, rules
from gateway.window import Window

HOUR = 360  # ticks
DAY = 24 * HOUR
MONDAY = 1_704_067_200.0  # 1 January 2024, 00:00 UTC
KINDS = {"clock.day": "clock", "clock.daypart": "clock", "device": "sender", "button.action": "event"}


def slow(random, length, hold, share=0.5):
    """On for `share` of the time. At one half, each state lasts `hold` ticks on average."""
    spell = np.cumsum(random.random(length) < 2 / max(hold, 2))
    return (random.random(spell[-1] + 1) < share)[spell]


def levels(random, length, hold, count):
    spell = np.cumsum(random.random(length) < 1 / hold)
    return random.integers(count, size=spell[-1] + 1)[spell]


def noisy(random, state, share):
    return state ^ (random.random(len(state)) < share)


def daily(random, length, start, hours, jitter=0.5, chance=1.0, weekend_start=None):
    """On once a day at about the same hour."""
    state = np.zeros(length, bool)
    for day in range(-1, length // DAY + 1):
        hour = start if weekend_start is None or day % 7 < 5 else weekend_start
        edges = day * DAY + (random.normal([hour, hour + hours], jitter) * HOUR).astype(int)
        state[slice(*edges.clip(0))] = random.random() < chance
    return state


def background(random, length, count=20, holds=(5, 200)):
    return {f"s{at}.state": slow(random, length, hold) for at, hold in enumerate(np.geomspace(*holds, count))}


def routine(random, length, count=20):
    """Independent sensors that each keep their own hours, and other hours at the weekend."""
    starts = random.uniform(5, 20, count)
    return {
        f"h{at}.state": daily(random, length, start, random.uniform(1, 8), 0.5, 0.9, start + at % 3)
        for at, start in enumerate(starts)
    }


def polled(random, length, every):
    """Read every so many ticks, at the same ticks as others."""
    return np.repeat(random.random(length // every + 1) < 0.5, every)[:length]


def flapping(random, length, memory):
    """Three bins of a noisy number that drifts."""
    kernel = np.exp(-np.arange(5 * memory) / memory) * np.sqrt(2 / memory)
    shocks = np.fft.rfft(random.normal(size=length + len(kernel)))
    drift = np.fft.irfft(shocks * np.fft.rfft(kernel, length + len(kernel)), length + len(kernel))[:length]
    return np.digitize(drift + random.normal(0, 0.1, length), [-0.6, 0.6])


def busy_by_day(random, length):
    awake = daily(random, length, 8, 12, jitter=0.1)
    return np.where(awake, slow(random, length, 40), slow(random, length, 40, 0.03))


def several(make, count=20):
    return lambda random, length: {f"s{at}.state": make(random, length) for at in range(count)}


# Sensors that are independent of each other and never change their ways.
UNRELATED = {
    "held 5 to 200 ticks": background,
    "held 5 to 2,000 ticks": lambda random, length: background(random, length, holds=(5, 2000)),
    "unequal frequencies": several(
        lambda random, length: slow(random, length, random.choice([20, 200, 1000]), random.uniform(0.03, 0.5))
    ),
    "four states": several(lambda random, length: levels(random, length, random.choice([20, 200, 1000]), 4)),
    "polled together": several(lambda random, length: polled(random, length, random.choice([5, 50, 200]))),
    "drifting numbers": several(
        lambda random, length: flapping(random, length, random.choice([100, 1000, 3000]))
    ),
    "daily hours": routine,
    "daily activity": several(busy_by_day, 10),  # all their triples reach the slowest test
}


def labelled(column):
    return np.where(column, "on", "off") if column.dtype == bool else column.astype(str)


def item(sensor, label):
    device, _, field = sensor.partition(".")
    attributes = {"sensor": sensor, "device": device, "field": field, "label": label}
    kind = KINDS.get(sensor, "state")
    return Item(f"{sensor}={label}", attributes | ({"low": int(label)} if label.isdecimal() else {}), kind)


def snapshots(columns, make=item):
    items, codes = [], []
    for sensor, column in columns.items():
        values, positions = np.unique(column, return_inverse=True)
        unknown = labelled(values) == ""
        codes.append(np.where(unknown[positions], -1, positions + len(items)).astype(np.int32))
        items += [make(sensor, str(label)) for label in labelled(values)]
    table = np.column_stack(codes)
    rows = Rows(np.append(0, np.cumsum((table >= 0).sum(axis=1))), table[table >= 0])
    return Batch(items, rows, MONDAY + 10.0 * np.arange(len(table)))


def baskets(rows):
    made = {name: item(*name.split("=")) if "=" in name else Item(name) for row in rows for name in row}
    return Batch.of([[made[name] for name in row] for row in rows], np.zeros(len(rows)))


def window_of(data, block_size=HOUR):
    window = Window(block_size=block_size, blocks=None)
    window.add(snapshots(data) if isinstance(data, dict) else data)
    return window


def query_data(snapshot, **given):
    return QueryData(snapshot, **{"calendar": Calendar(UTC), **given})


def ask_rules(data, budget=None, given=None, **params):
    with window_of(data).snapshot() as snapshot:
        return rules.answer(RulesParams(**params), query_data(snapshot, **given or {}), budget or Budget())


def ask_changes(data, budget=None, block_size=HOUR, given=None, **params):
    with window_of(data, block_size).snapshot() as snapshot:
        return changes.answer(
            ChangesParams(**params), query_data(snapshot, **given or {}), budget or Budget()
        )


def sensors_in(names):
    return {name.partition("=")[0] for name in names}


def about(reply):
    """The sensors of each rule or change, in order."""
    if "rules" in reply:
        return [sensors_in(rule["if"] + rule["then"]) for rule in reply["rules"]]
    return [sensors_in(change["items"]) for change in reply["changes"]]
