"""A secret that only its description gives away leaves the window, however late that comes."""

import pytest

from gateway.service.state.erasure import SecretErasing
from tests.service.inside import START

DESCRIPTION = {
    "name": "Wifi password",
    "unique_id": "router_note",
    "state_topic": "router",
    "value_template": "{{ value_json.note }}",
}


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("mode", ["snapshot", "message"])
async def test_only_the_secret_leaves_the_window(inside, mode, restart):
    heard = [(START + 1, "router", "note", "hunter"), (START + 2, "router", "link", "up")]
    heard += [(START + 3, "fridge", "note", "milk"), (START + 70, "router", "note", "swordfish")]
    async with inside(transactions={"mode": mode}) as gateway:
        gateway.listen_until(START + 180, heard)
        before = await gateway.window()
        gateway.hear("homeassistant/sensor/router/note/config", DESCRIPTION)
        if not restart:
            await gateway.part(SecretErasing).look()
    async with inside(transactions={"mode": mode}) as gateway:
        if restart:
            await gateway.part(SecretErasing).look()
        after = await gateway.window()
    assert all(word in str(before) for word in ("hunter", "swordfish", "milk"))
    assert after == [
        (time, [item for item in items if not item.endswith(("hunter", "swordfish"))])
        for time, items in before
    ]
