"""State directories that released daemons wrote. Never regenerate them.

The one of format 1 has a secret that its daemon let through. The one of format 2 has four simulated days,
with an import, alerts, mutes, learnt bins and a notification ledger. Beside each is what its daemon answered.
"""

import asyncio
import hashlib
import json
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from gateway.service.state.overlay import everything_in
from gateway.store import records
from tests.service.inside import HOUR, write_csv
from tests.store import test_formats

EXPORTED = json.loads(Path(test_formats.__file__).with_name("released-daemon.json").read_text())
SHOWN = [(moment, [item for item in items if "wifipassword" not in item]) for moment, items in EXPORTED]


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


def summary(rows):
    return [len(rows), hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]]


@pytest.mark.filterwarnings("ignore:.imghdr. is deprecated")  # Apprise imports it
async def test_format_2_opens_whole_with_the_ids_that_users_hold(inside, clocks, short_path, monkeypatch):
    released = json.loads(Path(test_formats.__file__).with_name("format-2-daemon.json").read_text())
    test_formats.restore_dump("format-2-daemon.sql", short_path / "state")
    clocks.run_to(released["now"] + 1)
    sent = []
    monkeypatch.setattr("time.time", clocks.time)
    monkeypatch.setattr("apprise.Apprise.notify", lambda _, body, *more, **named: sent.append(body) or True)
    monkeypatch.setattr("gateway.service.notify.notifier.GATHERING", 0)
    settings = {
        "transactions": {"every": 1800},
        "sensors": [{"match": "button.action", "event": True}],
        "alerts": {"notify": ["json://127.0.0.1:9/hook"]},  # the ledger's key; nothing is sent to it
    }
    for _ in range(2):  # the second start reads what today's code has stored
        async with inside(**settings) as gateway:
            alerts = {alert["id"]: alert for alert in (await gateway.call("alerts", since=0))["alerts"]}
            for old in released["alerts"]:
                for key in ("kind", "sensors", "since", "raised"):
                    assert alerts[old["id"]][key] == old[key]
                if old["cleared"] or old["kind"] in ("silent", "battery"):
                    assert alerts[old["id"]]["cleared"] == old["cleared"]
            muted = (await gateway.call("mute"))["muted"]
            assert [{key: each[key] for key in ("target", "until")} for each in muted] == released["muted"]
            status = await gateway.call("status")
            assert [(each["sensor"], each["edges"]) for each in status["learnt"]] == [
                (each["sensor"], each["edges"]) for each in released["learnt"]
            ]
            assert status["warnings"] == []
            history = await gateway.history(until=released["now"])
            assert {name: summary(rows) for name, rows in history.items()} == released["history"]
            assert summary(await gateway.window()) == released["window"]
            await asyncio.sleep(0.1)
    still_open = [old for old in released["alerts"] if not alerts[old["id"]]["cleared"]]
    assert not [old for old in still_open if alerts[old["id"]]["sentence"] in "".join(sent)]
