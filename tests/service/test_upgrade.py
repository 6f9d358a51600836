"""A state directory that the first release's daemon wrote, with a secret in it that it let through."""

import json
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

from gateway.service.state.overlay import everything_in
from gateway.store import records
from tests.service.inside import HOUR, write_csv
from tests.store import test_formats

EXPORTED = json.loads(Path(test_formats.__file__).with_name("released-daemon.json").read_text())
SHOWN = [(time, [item for item in items if "wifipassword" not in item]) for time, items in EXPORTED]


async def test_it_opens_whole_and_its_secret_is_gone(inside, clocks, short_path):
    state = test_formats.restore_dump("released-daemon.sql", short_path / "state")
    clocks.run_to(SHOWN[-1][0] + HOUR)
    for _ in range(2):
        async with inside() as gateway:
            gateway.intake.listen()
            assert await gateway.window() == SHOWN
            assert (await gateway.call("status"))["warnings"] == []
            held = {"hall.door": "closed", "hall.temperature": 25, "lock.state": "locked"}
            sensors = {row["name"]: row["value"] for row in (await gateway.call("sensors"))["sensors"]}
            assert sensors == held | {"button.action": "single"}
            history = await gateway.history(sensors=["hall*", "lock*"])
            assert {name: value for name, [(_, value)] in history.items()} == held
            with gateway.daemon.window.snapshot() as snapshot:
                kinds = {item.name: item.kind for item in everything_in(snapshot).items}
            names = ["hall.door=open", "hall.door->closed", "button.action=single", "clock.day=weekend"]
            assert [kinds[name] for name in names] == ["state", "transition", "event", "clock"]
    with closing(sqlite3.connect(state / "window.db")) as connection:
        stored = [
            records.decode(data)
            for (data,) in connection.execute("SELECT record FROM segments UNION SELECT record FROM journal")
        ]
    texts = [item for record in stored for item in record.items]
    texts += [
        zlib.decompress(value)
        for record in stored
        for key, value in record.state.items()
        if value and "ingest/" in key
    ]
    assert b"locked" in b"".join(texts)
    assert b"hunter" not in b"".join(texts)


async def test_an_import_fills_its_transactions_out_and_overrules_none(inside, clocks, short_path):
    test_formats.restore_dump("released-daemon.sql", short_path / "state")
    start, end = int(SHOWN[0][0]) - 5, int(SHOWN[-1][0]) + 5
    clocks.run_to(end + HOUR)
    readings = [
        (time, *each) for time in (start, end) for each in (("hall", "door", "ajar"), ("shed", "lamp", "on"))
    ]
    async with inside() as gateway:
        await gateway.import_file(write_csv(short_path / "past.csv", readings))
        window = dict(await gateway.window())
    assert [window[time] for time, _ in SHOWN] == [[*items, "shed.lamp=on"] for _, items in SHOWN]
