"""The history in the store, against plain lists of rows."""

import math
import random
import shutil
import threading
from contextlib import nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.core.errors import GatewayError
from gateway.core.readings import UNKNOWN
from gateway.store.runs import decode_run, encode_run
from tests.store.readings import START, add_rows, commit, read, rows_of, trace_of
from tests.store.stream import fill, numbers_in, opened
from tests.store.test_damage import cut, garbled, zeroed
from tests.store.test_store import no_room

DAY = 86_400
FLOATS = st.floats(allow_nan=False) | st.decimals(-1000, 1000, places=2).map(float)


@pytest.fixture(autouse=True)
def frequent_folds(monkeypatch):
    monkeypatch.setattr("gateway.store.store.JOURNAL_BYTES", 300)
    monkeypatch.setattr("gateway.store.runs._ENOUGH_ROWS", 60)


def filled(store, commits=60):
    expected, generator = {}, random.Random(0)
    for _ in range(commits):
        add_rows(store, expected, generator, 20)
        commit(store)
    return expected


def everything(store):
    return {name: read(store, name) for name in store.archive.extents()}


@given(st.lists(st.tuples(st.floats(0, 4e9), FLOATS | st.text() | st.integers(-4, -2)), min_size=1))
def test_a_run_gives_back_exactly_what_it_was_given(rows):
    rows.sort(key=lambda row: row[0])
    assert rows_of(decode_run(encode_run("a", trace_of(rows)))) == rows


@pytest.mark.parametrize("seed", range(3))
def test_the_history_survives_any_mix_of_commits_failures_drops_and_restarts(tmp_path, seed):
    generator, expected = random.Random(seed), {}
    for _ in range(4):
        with opened(tmp_path) as store:
            assert (everything(store), store.notices) == (expected, [])
            for _ in range(25):
                if expected and generator.random() < 0.03:
                    store.archive.drop(name := generator.choice(list(expected)))
                    del expected[name]
                add_rows(store, expected, generator, generator.choice([1, 3, 40]))
                rows = expected[name := generator.choice(list(expected))]
                since, until = sorted(generator.choice(rows)[0] + generator.choice([0, 0.5]) for _ in "ab")
                in_force = max(at for at, (time, _) in enumerate(rows) if time <= since)
                assert read(store, name, since, until) == [row for row in rows[in_force:] if row[0] < until]
                fails = generator.random() < 0.2
                with (
                    no_room() if fails else nullcontext(),
                    pytest.raises(GatewayError) if fails else nullcontext(),
                ):
                    commit(store)
            commit(store)


def test_only_the_newest_rows_are_in_memory_and_small_runs_are_merged(tmp_path):
    with opened(tmp_path) as store:
        expected = filled(store)
        runs = store.archive.runs()
        assert not any(run.data for run in runs)
        assert len(runs) < 30 < sum(run.rows for run in runs) / 60
        store.archive._fetch = lambda ids: pytest.fail("the disk was read")
        for name, rows in expected.items():
            assert read(store, name, rows[-2][0]) == rows[-2:]


def test_old_runs_expire_but_not_the_value_in_force(tmp_path):
    with opened(tmp_path) as store:
        store.archive.add("leak", trace_of([(START, "dry")]))
        for day in range(40):
            store.archive.add("t", trace_of([(START + day * DAY + row, row / 3) for row in range(100)]))
            commit(store, history_kept=[(START + (day - 5) * DAY, math.inf)])
    with opened(tmp_path) as store:
        assert read(store, "leak", START + 39 * DAY) == [(START, "dry")]
        assert START + 31 * DAY <= read(store, "t")[0][0] <= START + 34 * DAY


def test_a_reader_sees_every_row_while_folds_merge_the_runs(tmp_path):
    with opened(tmp_path) as store:
        seen, done = [], threading.Event()

        def keep_reading():
            while not done.is_set():
                seen.append(read(store, "temperature"))

        reader = threading.Thread(target=keep_reading)
        reader.start()
        try:
            rows = filled(store, 40)["temperature"]
        finally:
            done.set()
            reader.join()
        assert seen
        assert all(each == rows[: len(each)] for each in seen)
        assert store.notices == []


@pytest.mark.parametrize("harm", [cut, zeroed, garbled])
def test_harm_to_the_history_is_told_and_invents_no_value(tmp_path, harm):
    with opened(tmp_path / "whole") as store:
        expected = filled(store)
    generator, data, kept = random.Random(1), (tmp_path / "whole/window.db").read_bytes(), []
    for case in range(6):
        copy = shutil.copytree(tmp_path / "whole", tmp_path / str(case))
        (copy / "window.db").write_bytes(harm(data, generator.randrange(len(data)), generator))
        with opened(copy) as store:
            found, notices = everything(store), store.notices
            commit(store)
        assert found == expected or "was damaged" in notices[0]
        for name, rows in found.items():
            assert {row for row in rows if row[1] != UNKNOWN} <= set(expected[name])
        kept.append(sum(map(len, found.values())))
        with opened(copy) as store:
            assert (everything(store), store.notices) == (found, [])
    assert max(kept) > sum(map(len, expected.values())) / 2


def spoil_a_run(store, directory):
    """Flip a byte of the second run of the temperature, and return that run."""
    run = [run for run in store.archive.runs() if run.sensor == "temperature"][1]
    record = store.archive._fetch([run.id])[run.id]
    with (directory / "window.db").open("r+b") as file:
        file.seek(file.read().index(record[:24]) + 2)
        file.write(bytes([record[2] ^ 1]))
    return run


@pytest.mark.parametrize("while_running", [False, True])
def test_a_lost_run_is_a_stretch_with_no_reading(tmp_path, while_running):
    with opened(tmp_path) as store:
        expected = filled(store)
    with opened(tmp_path) as store:
        run = spoil_a_run(store, tmp_path)
        if while_running:
            read(store, "temperature")
            commit(store)
            assert "Lost: part of the history of temperature." in store.notices[0]
    rows = [row for row in expected["temperature"] if not run.first <= row[0] <= run.last]
    expected["temperature"] = sorted([*rows, (run.first, UNKNOWN)], key=lambda row: row[0])
    with opened(tmp_path) as store:
        assert everything(store) == expected
        assert while_running or "Lost: part of the history of temperature." in store.notices[0]


@pytest.mark.parametrize("gone", ["directory", "moved", "window.db", "window.db-wal"])
def test_deleted_files_are_written_again_with_all_that_they_held(tmp_path, gone):
    state = tmp_path / "state"
    with opened(state) as store:
        expected = filled(store, 20)
        fill(store, range(1, 301))
        if gone == "directory":
            shutil.rmtree(state)
        elif gone == "moved":
            state.rename(tmp_path / "elsewhere")
        else:
            (state / gone).unlink()
        assert everything(store) == expected
        fill(store, range(301, 311))
        assert "deleted" in store.notices[0]
        with pytest.raises(GatewayError, match="Another gateway"), opened(state):
            pass
        killed = shutil.copytree(state, tmp_path / "killed")
    for directory in (state, killed):
        with opened(directory) as store:
            assert (numbers_in(store), everything(store), store.notices) == (
                list(range(1, 311)),
                expected,
                [],
            )
