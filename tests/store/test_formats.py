"""Databases that earlier code wrote. Never regenerate the dumps."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from gateway.core.errors import GatewayError
from gateway.core.readings import UNKNOWN
from tests.store.readings import commit, read
from tests.store.stream import opened
from tests.store.test_store import no_room


def restore_dump(name, directory):
    directory.mkdir(exist_ok=True)
    with closing(sqlite3.connect(directory / "window.db")) as connection:
        connection.executescript(Path(__file__).with_name(name).read_text())
    return directory


def format_of(directory):
    with closing(sqlite3.connect(directory / "window.db")) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def test_format_1_opens_and_is_rewritten_by_the_first_commit_that_succeeds(tmp_path):
    restore_dump("format-1.sql", tmp_path)
    for version in (1, 2, 2):
        with opened(tmp_path) as store:
            batches = list(store.transactions(lambda item: item))
            assert (store.first, store.durable, store.state, store.notices) == (1, 4, {"kept": b"\x01"}, [])
            if version == 1:
                with no_room(), pytest.raises(GatewayError):
                    commit(store)
            else:
                commit(store)
        assert format_of(tmp_path) == version
        names = [stored.items[code].name for stored in batches for code in stored.rows.items]
        assert names == ["door=open", "t=18..20", "door=open", "t=18..20", "lamp=on"]
        assert [stored.rows.offsets.tolist() for stored in batches] == [[0, 2, 2], [0, 1, 3]]
        assert [stored.times.tolist() for stored in batches] == [[10.5, 20.5], [30.5, 40.5]]
        assert batches[0].items[1].attributes == {"sensor": "t", "low": 18, "high": 20.0}
    assert not list(tmp_path.glob("damaged-*"))


def test_a_log_that_a_killed_daemon_of_format_1_left_is_not_applied_to_the_new_file(tmp_path):
    live = restore_dump("format-1.sql", tmp_path / "live")
    with closing(sqlite3.connect(live / "window.db", isolation_level=None)) as connection:
        (last,) = connection.execute("DELETE FROM journal WHERE id = 3 RETURNING record").fetchall()[0]
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("INSERT INTO journal VALUES (3, ?)", (last,))
        killed = shutil.copytree(live, tmp_path / "killed")
    for _ in range(2):
        with opened(killed) as store:
            assert (store.durable, store.notices) == (4, [])
            commit(store)


def test_a_damaged_file_of_format_1_is_salvaged(tmp_path):
    with closing(sqlite3.connect(tmp_path / "window.db")) as connection:
        # A salvage needs the tables on the pages that a daemon gives them, which a dump does not keep.
        connection.executescript(
            "PRAGMA page_size = 1024; CREATE TABLE segments (id INTEGER PRIMARY KEY, record BLOB);"
        )
        dump = Path(__file__).with_name("format-1.sql").read_text()
        connection.executescript(dump.replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS"))
    with (tmp_path / "window.db").open("r+b") as file:
        file.write(bytes(1024))
    with opened(tmp_path) as store:
        assert "4 transactions were recovered. Lost: nothing known." in store.notices[0]


def test_format_2_opens(tmp_path):
    with opened(restore_dump("format-2.sql", tmp_path)) as store:
        assert (store.first, store.durable, store.state, store.notices) == (1, 3, {"kept": b"\x01"}, [])
        items = [
            each.items[code] for each in store.transactions(lambda item: item) for code in each.rows.items
        ]
        assert [item.kind for item in items] == ["state", "transition", "state"]
        assert {name: read(store, name) for name in store.archive.extents()} == {
            "t": [(10.5, 18.25), (20.5, UNKNOWN), (1 / 3 + 21, 0.1 + 0.2), (30.5, -4.0)],
            "door": [(30.5, "open")],
        }
