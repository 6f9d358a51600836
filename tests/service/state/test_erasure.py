"""Secrets, positions and what the user names leave the history, the window and the file."""

import re
import zlib
from contextlib import suppress

import pytest

from gateway.core.errors import GatewayError
from gateway.service.state.erasure import SecretErasing
from tests.service.inside import HOUR, START, write_csv

DESCRIPTION = {
    "name": "Wifi password",
    "unique_id": "router_note",
    "state_topic": "router",
    "value_template": "{{ value_json.note }}",
}


def readable_in(directory):
    """All that can be unpacked from the files' bytes, free pages included."""
    found = [file.read_bytes() for file in directory.iterdir()]
    for data in found:  # it grows, since held state is compressed within compressed records
        for start in re.finditer(rb"\x78[\x01\x9c]", data):
            with suppress(zlib.error):
                found.append(zlib.decompressobj().decompress(data[start.start() : start.start() + 900]))
    return b"".join(found)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("mode", ["snapshot", "message"])
async def test_only_the_secret_leaves_the_window(inside, short_path, mode, restart):
    heard = [(START + 1, "router", "note", "hunter"), (START + 2, "router", "link", "up")]
    heard += [(START + 3, "fridge", "note", "milk"), (START + 70, "router", "note", "swordfish")]
    async with inside(transactions={"mode": mode}) as gateway:
        gateway.listen_until(START + 180, heard)
        before = await gateway.window()
        await gateway.daemon.commit()
        assert b"swordfish" in readable_in(short_path / "state")
        gateway.hear("homeassistant/sensor/router/note/config", DESCRIPTION)
        if not restart:
            await gateway.part(SecretErasing).look()
    async with inside(transactions={"mode": mode}) as gateway:
        if restart:
            await gateway.part(SecretErasing).look()
        after = await gateway.window()
        await gateway.daemon.commit()
        assert set(await gateway.history()) == {"router.link", "fridge.note"}
        assert not re.search(b"hunter|swordfish", readable_in(short_path / "state"))
    assert all(word in str(before) for word in ("hunter", "swordfish", "milk"))
    assert after == [
        (time, [item for item in items if not item.endswith(("hunter", "swordfish"))])
        for time, items in before
    ]


async def test_a_position_that_an_earlier_release_stored_is_erased_at_the_start(inside, short_path):
    heard = [(START + 1, "phone", "street", "Elmhurst"), (START + 2, "hall", "door", "open")]
    async with inside(sensors=[{"match": "phone.*", "ignore": False}]) as gateway:  # as that release kept it
        gateway.listen_until(START + 180, heard)
    assert b"Elmhurst" in readable_in(short_path / "state")
    async with inside() as gateway:
        assert "Elm" not in str([await gateway.window(), await gateway.history()])
        assert len(await gateway.window()) == 3
    assert b"Elmhurst" not in readable_in(short_path / "state")


async def test_forget_deletes_what_it_is_told_to_and_no_more(inside, clocks, tmp_path, short_path):
    past = [(START + 600 * number, "shed", "lamp", ["dim", "glaring"][number % 2]) for number in range(6)]
    doors = [
        (START + HOUR + 600 * number, "hall", "door", ["open", "closed"][number % 2]) for number in range(6)
    ]
    clocks.run_to(START + HOUR)
    async with inside() as gateway:
        await gateway.import_file(write_csv(tmp_path / "past.csv", past))
        gateway.listen_until(START + 2 * HOUR, doors)
        before = await gateway.history()
        assert (await gateway.call("forget", sensors=["shed.*"], dry_run=True))["readings"] == 6
        for wrong in (
            {"sensors": ["attic.*"]},
            {"sensors": []},
            {"sensors": ["*"], "since": START + 9 * HOUR},
        ):
            with pytest.raises(GatewayError):
                await gateway.call("forget", **wrong)
        assert await gateway.history() == before
        await gateway.call("forget", sensors=["shed.*"])
        assert b"glaring" not in readable_in(short_path / "state")
        since, until = START + HOUR + 900, START + HOUR + 2100
        assert (await gateway.call("forget", sensors=["hall.door"], since=since, until=until))[
            "readings"
        ] == 2
    async with inside() as gateway:
        rows = before["hall.door"]
        assert await gateway.history() == {
            "hall.door": [*rows[:2], (since, None), (until, "closed"), *rows[4:]]
        }
        assert [row["name"] for row in (await gateway.call("sensors"))["sensors"]] == ["hall.door"]
        for time, items in await gateway.window():
            assert ("hall" in str(items), "shed" in str(items)) == (
                time >= START + HOUR and not since <= time < until,
                False,
            )
        await gateway.call("forget", sensors=["hall.door"])
        assert (await gateway.history())["hall.door"] == [(clocks.time(), "closed")]
