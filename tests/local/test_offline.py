import stat

import pytest
from click.testing import CliRunner
from pyarrow import parquet

from gateway.cli import export, sensors
from gateway.local.offline import Offline
from tests.ingest.feeding import config_of
from tests.recordings.decoding import SHOP, baskets_in
from tests.recordings.reading import write
from tests.recordings.samples import (
    LISTS,
    lines,
)


def test_the_list_of_sensors_comes_with_what_was_left_out(tmp_path):
    path = write(tmp_path, "time,t\n" + lines("{time},{value}") + "Total,84\n")
    result = CliRunner().invoke(sensors.command, ["--file", path, "--time-column", "1"])
    [how], warning = result.stderr.splitlines(), result.stdout.splitlines()[-1]
    assert how.startswith("Read data.csv as a wide table")
    assert "1 of 5 rows have no readable time" in warning


def test_the_whole_file_is_the_window_unless_flags_say_otherwise(tmp_path):
    path, progress = write(tmp_path, "a b\n" * 5 + "a\n" * 2, "a.dat"), []
    whole = Offline(
        path, config_of(window={"block_size": 2, "blocks": 1}), {}, lambda *done: progress.append(done)
    )
    assert whole.call("count", itemsets=[["a"], ["a", "b"]])["counts"] == [7, 5]
    assert progress[-1] == (24, 24)
    last = Offline(path, config_of(), {"block_size": 2, "blocks": 1})
    assert last.call("status")["window"] == {"first": 5, "last": 7, "transactions": 3}


def test_a_query_on_a_file_ends_at_its_deadline(tmp_path):
    rows = (" ".join(str(item) for item in range(60) if item != row) for row in range(60))
    offline = Offline(write(tmp_path, "\n".join(rows), "a.dat"), config_of(), {})
    assert offline.call("mine", min_count=20, timeout=0.05)["complete"] is False


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.json"])
def test_an_export_is_for_its_owner_only(tmp_path, name):
    source, output = write(tmp_path, "\n".join(map(" ".join, LISTS)), "a.dat"), write(tmp_path, "old", name)
    output.chmod(0o644)
    result = CliRunner().invoke(export.command, ["--file", source, "--output", output])
    assert (result.stdout, result.stderr) == ("", "Read a.dat as baskets, one on each line (text).\n")
    assert stat.S_IMODE(output.stat().st_mode) == 0o600
    if name == "out.parquet":
        assert list(map(set, parquet.read_table(output)["items"].to_pylist())) == baskets_in(output) == SHOP
    else:
        assert output.read_text().count("tea") == 4


def test_rows_with_no_times_are_given_no_dates(tmp_path):
    offline = Offline(write(tmp_path, "level,fan\n1.5,on\n2.5,off\n"), config_of(), {})
    reply = offline.call("history", sensors=["level"])
    assert (reply["series"], "with times" in reply["note"]) == ([], True)
