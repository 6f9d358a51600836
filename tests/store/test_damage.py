import random
import shutil

import pytest

from gateway.core.errors import GatewayError
from tests.store.stream import batch, fill, numbers_in, opened

COUNT = 900
MAIN, LOG = "window.db", "window.db-wal"


@pytest.fixture
def crashed(tmp_path):
    """A state directory as a kill leaves it, with transactions in both the main file and the log."""
    for numbers in (range(1, 701), range(701, COUNT + 1)):
        with opened(tmp_path / "live") as store:
            fill(store, numbers)
            shutil.copytree(tmp_path / "live", tmp_path / "crashed", dirs_exist_ok=True)
    return tmp_path / "crashed"


def cut(data, at, generator):
    return data[:at]


def zeroed(data, at, generator):
    return (data[:at] + bytes(4096) + data[at + 4096 :])[: len(data)]


def garbled(data, at, generator):
    size = generator.choice([1, 8, 300])
    return (data[:at] + generator.randbytes(size) + data[at + size :])[: len(data)]


def recover(directory):
    """What is promised for any damage. Returns the numbers of the transactions that are left."""
    originals = {name: (directory / name).read_bytes() for name in (MAIN, LOG) if (directory / name).exists()}
    with opened(directory) as store:
        found, notices = numbers_in(store), store.notices
        store.commit([batch([COUNT + 1])], {}, first_kept=1)
    assert found == sorted(set(found))
    if notices:
        (aside,) = directory.glob("damaged-*")
        assert {name: (aside / name).read_bytes() for name in originals} == originals
        assert f"{len(found):,} transactions were recovered" in notices[0]
    else:
        assert found == list(range(1, COUNT + 1))
    with opened(directory) as store:
        assert (numbers_in(store), store.notices) == ([*found, COUNT + 1], [])
    return found


def test_a_kill_is_not_damage(crashed):
    assert len(recover(crashed)) == COUNT
    assert not list(crashed.glob("damaged-*"))


@pytest.mark.parametrize("written", [0, 16, 32, 33, 32 + 24, 500])
def test_a_kill_during_the_first_write_to_a_log_is_not_damage(tmp_path, written):
    live, killed = tmp_path / "live", tmp_path / "killed"
    with opened(live) as store:
        fill(store, range(1, COUNT + 1))
    shutil.copytree(live, killed)
    with opened(live) as store:
        store.commit([], {}, first_kept=1)
        shutil.copy(live / f"{MAIN}-shm", killed)
        (killed / LOG).write_bytes((live / LOG).read_bytes()[:written])
    assert len(recover(killed)) == COUNT
    assert not list(killed.glob("damaged-*"))


@pytest.mark.parametrize("name", [MAIN, LOG])
@pytest.mark.parametrize("harm", [cut, zeroed, garbled])
def test_harm_anywhere_is_survived_and_any_loss_is_told(crashed, tmp_path, name, harm):
    generator, data = random.Random(0), (crashed / name).read_bytes()
    places = [0, 20, *(generator.randrange(len(data)) for _ in range(5))]
    left = []
    for case, at in enumerate(places):
        copy = shutil.copytree(crashed, tmp_path / str(case))
        (copy / name).write_bytes(harm(data, at, generator))
        left.append(len(recover(copy)))
    assert max(left) > COUNT // 2


def test_one_bad_page_costs_one_segment(crashed):
    data = (crashed / MAIN).read_bytes()
    (crashed / MAIN).write_bytes(data[:20_480] + bytes(1024) + data[21_504:])
    with opened(crashed) as store:
        lost = COUNT - len(numbers_in(store))
        assert f"Lost: {lost} transactions from the middle." in store.notices[0]
        assert (store.durable, store.state) == (COUNT, {"last": b"900"})
    assert 0 < lost < 150


def test_a_lost_header_costs_nothing(tmp_path):
    with opened(tmp_path) as store:
        fill(store, range(1, COUNT + 1))
    with (tmp_path / MAIN).open("r+b") as file:
        file.write(bytes(1024))
    assert len(recover(tmp_path)) == COUNT


def test_a_missing_log_is_noticed(crashed):
    (crashed / LOG).unlink()
    with opened(crashed) as store:
        assert numbers_in(store) == list(range(1, 701))
        assert "Lost: 200 of the newest transactions." in store.notices[0]


def test_damage_that_a_write_finds_is_mended_without_a_restart(tmp_path):
    with opened(tmp_path) as store:
        fill(store, range(1, 301))
    with opened(tmp_path) as store:
        with (tmp_path / MAIN).open("r+b") as file:
            file.write(bytes(100))
        with pytest.raises(GatewayError):
            fill(store, range(301, 302))
        fill(store, range(302, 311))
        assert "was damaged" in store.notices[0]
    with opened(tmp_path) as store:
        assert numbers_in(store) == list(range(1, 311))
