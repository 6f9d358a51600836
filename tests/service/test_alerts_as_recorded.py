"""The daemon, which hears messages one by one and is restarted, against the same messages in a file."""

import json
import math
import random

import gateway
from gateway.core.calendar import MINUTE
from gateway.service.alerts import Alerting
from gateway.service.daemon import Daemon
from tests.service.inside import DAY, HOUR, START

BEAT, DAYS = 10 * MINUTE, 6
ROOMS = ("hall", "study", "kitchen", "attic")


def messages_of_a_house():
    """In its last two days the fridge stops, a room goes cold, a sensor falls silent, and there is a leak."""
    chance = random.Random(0)
    for step in range(DAYS * DAY // BEAT):
        time, day = START + step * BEAT, step * BEAT / DAY
        is_running = step % 6 < 2 and not 4.2 < day < 4.7
        yield time + 1, "fridge", {"power": round(chance.gauss(80, 3), 1) if is_running else 0}
        yield time + 2, "cellar", {"water_leak": 4.9 < day < 5.2, "battery": 80 if day < 5.5 else 9}
        for number, room in enumerate(ROOMS):
            degrees = (
                chance.gauss(20, 0.1) + math.sin(day * math.tau) - 9 * (room == "study" and 4.6 < day < 5.4)
            )
            if room != "attic" or day < 5.3:
                yield time + 3 + number, room, {"temperature": round(degrees, 1)}


async def hear(daemon, messages):
    daemon.intake.listen()
    judged = messages[0][0]
    for time, device, payload in messages:
        daemon.clocks.run_to(time)
        daemon.hear(f"zigbee2mqtt/{device}", payload)
        if time > judged + 5 * HOUR or time == messages[-1][0]:
            judged = time
            daemon.tick()
            await daemon.part(Alerting)._run_round()


async def test_the_daemon_raises_the_alerts_of_the_recording(inside, tmp_path, monkeypatch):
    messages = list(messages_of_a_house())
    lines = (
        json.dumps({"time": time, "topic": f"zigbee2mqtt/{device}", "payload": json.dumps(payload)})
        for time, device, payload in messages
    )
    (file := tmp_path / "house.jsonl").write_text("\n".join(lines))
    (config := tmp_path / "config.toml").write_text('transactions.timezone = "UTC"')
    recorded = gateway.load(file, config=config).alerts()
    assert [each["kind"] for each in recorded["alerts"]] == [
        "battery",
        "silent",
        "alarm",
        "unusual",
        "stopped",
    ]

    monkeypatch.setattr(Daemon, "sources", lambda _: [])
    leak = next(row for row, (_, _, payload) in enumerate(messages) if payload.get("water_leak"))
    for run in messages[: leak + 1], messages[leak + 1 :]:
        async with inside(transactions={"every": BEAT}) as daemon:
            await hear(daemon, run)
            live = await daemon.call("alerts")
    assert (live["alerts"], live["overall"]) == (recorded["alerts"], recorded["overall"])
