import random
import threading
from collections import Counter

import numpy as np
import pytest

from gateway.core.errors import GatewayError
from gateway.window import Window
from tests.windows import batch_of, names_of, window_of


def assert_holds(view, rows):
    assert names_of(view, view.rows()) == [sorted(set(row)) for row in rows]
    ids = view.present()
    names = [view.items[item].name for item in ids]
    assert dict(zip(names, view.counts[ids], strict=True)) == Counter(n for row in rows for n in set(row))
    bits = np.unpackbits(view.bitmaps(ids[:5]).view(np.uint8), axis=1, bitorder="little")
    assert [line.nonzero()[0].tolist() for line in bits] == [
        [t for t, row in enumerate(rows) if name in row] for name in names[:5]
    ]


def drifting_rows(rng, count, alphabet, longest):
    """Items vanish and return, as the part of the alphabet in use moves round."""
    return [
        [f"i{(t // 9 + rng.randrange(alphabet)) % (2 * alphabet)}" for _ in range(rng.randint(0, longest))]
        for t in range(count)
    ]


@pytest.mark.parametrize("seed", range(24))
def test_every_view_matches_a_plain_list_after_every_batch(seed):
    rng = random.Random(seed)
    size, blocks, baseline = rng.randint(1, 30), rng.randint(1, 4), rng.randint(0, 3)
    rows = drifting_rows(rng, 300, *rng.choice([(4, 4), (30, 60), (20_000, 40)]))
    window = Window(block_size=size, blocks=blocks, baseline_blocks=baseline)
    done = 0
    while done < len(rows):
        part = rows[done : done + rng.randint(1, 40)]
        window.add(batch_of(part))
        done += len(part)
        sealed = done // size * size
        start, kept = max(sealed - blocks * size, 0), max(sealed - (blocks + baseline) * size, 0)
        assert window.span() == {"first": start + 1, "last": done, "transactions": done - start}
        assert window.describe()["items"] == len({name for row in rows[kept:done] for name in row})
        with window.snapshot() as snapshot:
            assert_holds(snapshot.select(), rows[start:done])
            assert_holds(snapshot.select(sealed=True), rows[start:sealed])
            assert_holds(snapshot.select(last=1), rows[max(sealed - size, 0) : done])
            assert_holds(snapshot.before(snapshot.select()), rows[kept:start])


def test_a_long_window_fed_in_pieces_of_any_size_keeps_every_transaction_and_time():
    rng = random.Random(4)
    rows = drifting_rows(rng, 40_000, 30, 3)
    window, done = Window(block_size=100, blocks=80, baseline_blocks=0), 0
    while done < len(rows):
        part = rows[done : done + rng.choice([1, 7, 30, 90, 1500])]
        window.add(batch_of(part, times=list(range(done, done + len(part)))))
        done += len(part)
        with window.snapshot() as snapshot:
            view = snapshot.select()
            assert view.times.tolist() == list(range(view.start, done))
            assert np.diff(view.rows().offsets).tolist() == [len(set(row)) for row in rows[view.start : done]]


def test_pruning_frees_every_node():
    rows = drifting_rows(random.Random(1), 5000, 300, 30)
    window = window_of(rows, block_size=100, blocks=50, baseline_blocks=0)
    assert window.describe()["nodes"] > 4000
    window.add(batch_of([[]] * 5000))
    assert (window.describe()["nodes"], window.describe()["items"]) == (0, 0)


def test_a_large_block_is_out_of_every_answer_before_it_is_out_of_the_tree():
    window = window_of(
        [["a", "b"]] * 100_000 + [["c"]] * 100_000, block_size=100_000, blocks=1, baseline_blocks=0
    )
    assert window.describe()["items"] == 3
    with window.snapshot() as snapshot:
        view = snapshot.select()
        assert [view.items[item].name for item in view.present()] == ["c"]
    for _ in range(10):
        window.advance(0)
    assert window.describe()["items"] == 1


def test_a_snapshot_keeps_its_transactions_while_another_thread_slides_past_them():
    rows = drifting_rows(random.Random(2), 4000, 50, 12)
    window = window_of(rows[:200], block_size=50, blocks=4, baseline_blocks=0)
    writer = threading.Thread(target=lambda: [window.add(batch_of([row])) for row in rows[200:]])
    with window.snapshot() as snapshot:
        writer.start()
        while writer.is_alive():
            assert_holds(snapshot.select(), rows[:200])
        assert_holds(snapshot.select(), rows[:200])
    window.advance(0)
    assert window.describe()["items"] == len({name for row in rows[-200:] for name in row})


def test_time_blocks_include_empty_ones():
    window = window_of(["a", "b", "c", "d"], times=[100, 109, 110, 145], block_duration=10, blocks=4)
    with window.snapshot() as snapshot:
        assert snapshot.select().bounds.tolist() == [0, 2, 3, 3, 3, 4]
        assert_holds(snapshot.select(last="36s"), ["c", "d"])
    window.advance(150)
    assert window.span() == {"first": 3, "last": 4, "transactions": 2}
    window.advance(1e9)
    assert window.span() == {"first": 5, "last": 4, "transactions": 0}


def test_a_window_that_starts_late_seals_on_the_same_numbers():
    window = Window(block_size=10, blocks=2, first=18)
    seals = []
    window.seal_listeners.append(lambda: seals.append(window.transactions))
    window.add(batch_of(["a"] * 25))
    assert seals == [20, 30, 40]


def test_a_duration_needs_times():
    with window_of(["a"]).snapshot() as snapshot, pytest.raises(GatewayError, match="no times"):
        snapshot.select(last="1h")


@pytest.mark.parametrize("seed", range(40))
def test_replacing_transactions_gives_the_window_that_would_have_been_fed_them(seed):
    rng = random.Random(seed)
    shape = rng.choice([{"block_size": 7}, {"block_duration": 9}]) | {
        "blocks": 4,
        "baseline_blocks": seed % 3,
    }
    rows, times = drifting_rows(rng, 90, 30, 9), [float(time) for time in range(1, 180, 2)]
    window = window_of(rows, times=times, **shape)
    for _ in range(4):
        start = rng.randrange(window.first_kept, window.transactions)
        stop = rng.randint(start, window.transactions)
        new_times = sorted(times[start:stop] + [times[start]] * rng.randint(start == stop, 12))
        new_rows = drifting_rows(rng, len(new_times), 30, 9)
        with window.snapshot() as earlier:
            seen = rows[earlier.select().start :]
            window.replace(start, stop, batch_of(new_rows, times=new_times))
            assert_holds(earlier.select(), seen)
        rows[start:stop], times[start:stop] = new_rows, new_times
        window.advance(times[-1])
        fed = window_of(rows, times=times, **shape)
        assert (window.span(), window.first_kept) == (fed.span(), fed.first_kept)
        assert window.describe()["items"] == fed.describe()["items"]
        with window.snapshot() as snapshot:
            assert_holds(snapshot.select(), rows[fed.span()["first"] - 1 :])


def test_a_read_of_many_turns_keeps_empty_short_and_very_long_transactions_apart():
    rng = random.Random(7)
    sizes = [rng.choice([0, 0, 1, 15, 16, 17, 32, 33, 3000]) for _ in range(700)]
    rows = [[f"i{number}" for number in rng.sample(range(20_000), size)] for size in sizes]
    with window_of(rows).snapshot() as snapshot:
        assert_holds(snapshot.select(), rows)
