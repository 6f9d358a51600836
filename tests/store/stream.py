"""Numbered transactions, so that a test can tell exactly which ones a store gives back."""

import random
from contextlib import closing
from itertools import pairwise

from gateway.core.items import Batch, Item
from gateway.store import Store

POOL = [
    Item(f"sensor{number}=on", {"sensor": f"sensor{number}", "low": number / 10}) for number in range(300)
]


def transaction(number):
    generator = random.Random(number)
    return generator.sample(POOL, generator.randint(0, 12))


def batch(numbers):
    """Each transaction's time is its number."""
    return Batch.of([transaction(number) for number in numbers], list(numbers))


def fill(store, numbers, *, each=7, keep=None):
    for start in range(0, len(numbers), each):
        part = numbers[start : start + each]
        first_kept = part[-1] + 1 - keep if keep else 1
        store.commit([batch(part)], {"last": b"%d" % part[-1]}, first_kept=first_kept)


def numbers_in(store):
    """Also checks each transaction against the one that had that number."""
    found = []
    for stored in store.transactions(lambda item: item):
        for (start, stop), time in zip(pairwise(stored.rows.offsets), stored.times, strict=True):
            row = [stored.items[code] for code in stored.rows.items[start:stop]]
            expected = transaction(int(time))
            assert [(i.name, i.attributes) for i in row] == [(i.name, i.attributes) for i in expected]
            found.append(int(time))
    assert len(found) == store.durable + 1 - store.first
    return found


def opened(directory):
    return closing(Store(directory))
