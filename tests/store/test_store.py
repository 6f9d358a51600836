import random
import resource
import sqlite3
from contextlib import closing, contextmanager

import pytest

from gateway.core.errors import GatewayError
from gateway.core.items import Batch, Item
from gateway.store import Store
from tests.store.stream import batch, fill, numbers_in, opened


@contextmanager
def no_room():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("seed", range(3))
def test_transactions_and_state_survive_any_mix_of_commits_failures_and_restarts(tmp_path, seed):
    generator, count, state = random.Random(seed), 0, {}
    for _ in range(6):
        with opened(tmp_path) as store:
            assert (numbers_in(store), store.state, store.notices) == (list(range(1, count + 1)), state, [])
            for last in [False] * generator.randint(0, 15) + [True]:
                new = range(count + 1, count + 1 + generator.choice([1, 1, 5, 200]))
                changes = {generator.choice("abc"): generator.choice([None, b"", generator.randbytes(9)])}
                if not last and generator.random() < 0.3:
                    durable = store.durable
                    with no_room(), pytest.raises(GatewayError, match="Cannot write"):
                        store.commit([batch(new)], changes, first_kept=1)
                    assert store.durable == durable
                else:
                    store.commit([batch(new[:2]), batch(new[2:])], changes, first_kept=1)
                    assert store.durable == new[-1]
                count = new[-1]
                state = {key: value for key, value in (state | changes).items() if value is not None}


def test_the_file_stops_growing_once_blocks_expire(tmp_path):
    sizes = []
    for turn in range(6):
        with opened(tmp_path) as store:
            fill(store, range(turn * 2000 + 1, turn * 2000 + 2001), each=50, keep=500)
        sizes.append((tmp_path / "window.db").stat().st_size)
    assert sizes[-1] <= 1.2 * sizes[0]
    with opened(tmp_path) as store:
        kept = numbers_in(store)
    assert kept[-500:] == list(range(11_501, 12_001))
    assert len(kept) < 750


def test_two_items_of_one_name_stay_apart_until_they_are_restated(tmp_path):
    with opened(tmp_path) as store:
        for high in (18, 20):
            store.commit([Batch.of([[Item("t=cold", {"high": high})]], [0])], {}, first_kept=1)
    with opened(tmp_path) as store:
        history = store.transactions(lambda item: Item(f"{item.name}<{item.attributes['high']}"))
        names = [stored.items[code].name for stored in history for code in stored.rows.items]
    assert names == ["t=cold<18", "t=cold<20"]


def test_odd_names_and_numbers_are_stored(tmp_path):
    item = Item("a\ud800\0=b", {"huge": 10**30, "negative": -0.1})
    with opened(tmp_path) as store:
        store.commit([Batch.of([[item]], [0])], {}, first_kept=1)
    with opened(tmp_path) as store:
        (stored,) = next(store.transactions(lambda item: item)).items
    assert (stored.name, stored.attributes) == (item.name, item.attributes)


def test_a_second_store_on_one_directory_is_refused(tmp_path):
    with opened(tmp_path), pytest.raises(GatewayError, match="Another gateway is using"):
        Store(tmp_path)


def test_a_later_format_is_refused_and_left_alone(tmp_path):
    with opened(tmp_path) as store:
        fill(store, range(1, 10))
    with closing(sqlite3.connect(tmp_path / "window.db")) as connection:
        connection.execute("PRAGMA user_version = 3")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(GatewayError, match="format 3, from a later release"):
        Store(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
