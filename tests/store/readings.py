"""Seeded histories as plain lists of (time, value), to check a store against."""

import math

import numpy as np

from gateway.core.readings import NUMBER, OFFLINE, UNKNOWN, Trace

START = 1.7e9
# A value is a float, a word, or a code for no reading.
VALUES = {
    "temperature": lambda generator: round(generator.gauss(20, 3), 2),
    "wild": lambda generator: generator.choice([generator.random(), -1e300, 5e-324, 2.0**63, 0.0, UNKNOWN]),
    "door\ud800": lambda generator: generator.choice(["open", "closed", "", "é\0", OFFLINE, 1.0]),
}


def trace_of(rows):
    words = sorted({value for _, value in rows if isinstance(value, str)})
    codes = [words.index(v) if isinstance(v, str) else NUMBER if isinstance(v, float) else v for _, v in rows]
    numbers = [value if isinstance(value, float) else math.nan for _, value in rows]
    times = [time for time, _ in rows]
    return Trace(np.array(times, float), np.array(numbers, float), np.array(codes, np.int32), words)


def rows_of(trace):
    values = (int(code) if code < NUMBER else trace.value(row) for row, code in enumerate(trace.codes))
    return list(zip(trace.times.tolist(), values, strict=True))


def read(store, name, since=-math.inf, until=math.inf):
    return rows_of(store.archive.read(name, since, until))


def add_rows(store, expected, generator, count, step=60):
    for name in generator.sample(list(VALUES), generator.randint(1, len(VALUES))):
        rows = expected.setdefault(name, [])
        now, new = rows[-1][0] if rows else START, []
        for _ in range(count):
            now += generator.choice([step, step * generator.random(), round(generator.random(), 3) + 0.001])
            new.append((now, VALUES[name](generator)))
        rows += new
        store.archive.add(name, trace_of(new))


def commit(store, **options):
    store.commit([], {}, first_kept=1, readings=store.archive.take_changes(), **options)
