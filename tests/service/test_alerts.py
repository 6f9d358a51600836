"""The verdict, mutes and marks in a daemon whose clock and broker the test plays."""

import asyncio
import json
from contextlib import asynccontextmanager

import msgpack
import pytest
from click.testing import CliRunner

from gateway.cli.main import gateway as cli
from gateway.core.errors import GatewayError
from gateway.service import alert_records
from gateway.service import alerts as service
from gateway.service.daemon import Daemon
from gateway.service.parts import SourceState
from gateway.service.state.corrections import Renaming
from tests.harness import PATIENCE
from tests.service.inside import DAY, HOUR, START, write_csv

# An open alert, as release 0.2.0 stored it.
RELEASED_CASE = {
    "alert": {
        "id": "a-4d4011ef",
        "kind": "too_long",
        "sensors": ["fridge"],
        "sentence": "Fridge has been open since 23:00 on 6 March.",
        "since": 100.0,
        "raised": 700.0,
        "cleared": None,
    },
    "troubles": [
        {"key": "spell/fridge", "kind": "too_long", "sensor": "fridge", "since": 100.0, "noticed": 700.0}
        | {"sentence": "Fridge has been open.", "alone": "", "company": [], "state": "on", "expected": None}
        | {"blame": 0.0, "nearby": 0.0, "ended": None, "slight": False}
    ],
    "normal": False,
}


def test_a_released_record_opens_and_is_stored_again_under_the_same_keys():
    case = alert_records.decode_case(msgpack.packb(RELEASED_CASE | {"from a later release": 1}))
    assert case.alert == RELEASED_CASE["alert"] | {"priority": "normal"}
    stored = msgpack.unpackb(alert_records.encode_case(case))
    assert stored["alert"] == case.alert
    assert {key: stored["troubles"][0][key] for key in ("key", "sensor", "noticed", "state")} == {
        "key": "spell/fridge",
        "sensor": "fridge",
        "noticed": 700.0,
        "state": "on",
    }


class House:
    """A leak sensor and a door, which are heard at the start."""

    def __init__(self, gateway, sources):
        self.gateway, self.call, self.sources = gateway, gateway.call, sources
        self.alerting = gateway.part(service.Alerting)

    async def passes(self, seconds, *messages):
        """Returns the open alerts."""
        self.gateway.intake.listen()
        for topic, payload in messages:
            self.gateway.clocks.elapsed += 1
            self.gateway.hear(f"zigbee2mqtt/{topic}", payload)
        for step in (0, seconds):
            self.gateway.clocks.elapsed += step
            self.gateway.tick()
            self.alerting.check_sources()
            await self.alerting._run_round()
        return (await self.call("alerts", open=True))["alerts"]

    async def verdict(self, *globs):
        return (await self.call("alerts", sensors=list(globs) or None))["overall"]["state"]

    async def command(self, *words):
        words = [*words, "--socket", str(self.gateway.socket)]
        return (await asyncio.to_thread(CliRunner().invoke, cli, words, catch_exceptions=False)).stdout


DRY, WET = (("cellar", {"water_leak": wet}) for wet in (False, True))
ONLINE, OFFLINE = (("porch/availability", {"state": state}) for state in ("online", "offline"))
DOOR = ("porch", {"contact": True, "temperature": 8})
FULL, FLAT = (("porch", {"contact": True, "battery": percent}) for percent in (100, 4))


@pytest.fixture
def house(inside, monkeypatch):
    sources = [SourceState("the broker", connected=True)]
    monkeypatch.setattr(Daemon, "sources", lambda _: sources)

    @asynccontextmanager
    async def running(**sections):
        async with inside(**sections) as gateway:
            yield House(gateway, sources)

    return running


async def test_the_verdict_follows_what_is_known(house):
    async with house() as home:
        await home.passes(1)
        assert await home.verdict() == "unsure"
        await home.passes(1, DRY, DOOR)
        assert [await home.verdict(glob) for glob in ("*", "cellar*", "porch*", "attic")] == [
            *("well", "well", "unsure", "unsure")
        ]
        rows = {row["name"]: row for row in (await home.call("sensors"))["sensors"]}
        assert (rows["cellar.water_leak"]["role"], rows["cellar.water_leak"]["monitoring"]) == ("alarm", "on")
        assert rows["porch.temperature"]["monitoring"] == "learning"

        [leak] = await home.passes(1, WET)
        assert (await home.call("status"))["alerts"]["overall"] == {
            "state": "trouble",
            "sentence": leak["sentence"],
        }
        assert "An alert is open on cellar.water_leak." in await home.command("sensors")
        assert f"Open: {leak['sentence']}" in await home.command("digest")
        await home.call("mute", id=leak["id"])
        assert await home.verdict() == "unsure"
        assert [each["id"] for each in (await home.call("alerts", muted=True))["alerts"]] == [leak["id"]]


async def test_a_source_that_is_away_is_never_well_and_is_one_alert_across_a_restart(house, caplog):
    async with house() as home:
        await home.passes(1, DRY, DOOR)
        home.sources[0] = SourceState("the broker", connected=False)
        assert (await home.passes(1), await home.verdict("cellar*")) == ([], "unsure")
        [listed] = await home.passes(40, OFFLINE)
        [sent] = await home.passes(600)
        assert (listed["priority"], sent) == ("low", listed | {"priority": "normal"})
    async with house() as home:
        assert await home.passes(1) == [sent]
        home.sources[0] = SourceState("the broker", connected=True)
        assert await home.passes(1, ONLINE, DOOR, DRY) == []
        [over] = (await home.call("alerts"))["alerts"]
        assert over["sentence"] == "The broker was out of reach for 11 minutes from 12:00 on 2 March."
    assert [line for line in caplog.messages if " raised: " in line] == [
        f"Alert {sent['id']} raised: {sent['sentence']}"
    ]


@pytest.mark.parametrize("method", ["mute", "mark_normal"])
@pytest.mark.parametrize(("trouble", "recovery"), [(OFFLINE, [ONLINE, DOOR]), (FLAT, [FULL])])
async def test_a_mute_or_a_mark_holds_when_the_trouble_returns_and_can_be_undone(
    house, method, trouble, recovery
):
    async with house() as home:
        await home.passes(1, DRY, DOOR, FULL, ONLINE)
        [first] = await home.passes(DAY, trouble)
        await home.call(method, id=first["id"])
        assert await home.passes(HOUR) == []
    async with house() as home:
        assert await home.passes(3 * DAY, *recovery) == []
        assert await home.passes(DAY, trouble) == []
        listed = await home.command("mute" if method == "mute" else "normal")
        assert first["id"] in listed
        assert "porch" in listed.lower()
        await home.command("unmute" if method == "mute" else "unmark", first["id"])
        assert [each["kind"] for each in await home.passes(DAY)] == [first["kind"]]


async def test_a_confirmed_alert_stays_open_and_is_listed(house):
    async with house() as home:
        [leak] = await home.passes(1, DRY, WET)
        assert (await home.command("confirm", leak["id"])).startswith("Taken as a real fault: ")
        assert await home.passes(1) == [leak | {"marked": "confirmed"}]
        assert leak["id"] in await home.command("confirm")
        assert "marked" not in await home.call("unmark", id=leak["id"])
        [explained] = json.loads(await home.command("alerts", "--id", leak["id"], "--format", "json"))[
            "alerts"
        ]
        assert explained["evidence"][0]["sensor"] == "cellar.water_leak"
        with pytest.raises(GatewayError, match="No alert has the id"):
            await home.call("confirm", id="a-0")


async def test_renaming_a_wet_sensor_neither_clears_its_alert_nor_raises_another(house):
    def named(name):
        return "bridge/devices", [{"ieee_address": "0x1", "friendly_name": name}]

    async with house() as home:
        [leak] = await home.passes(1, named("cellar"), DRY, WET)
        await home.passes(1, named("boiler"), ("boiler", WET[1]))
        await home.gateway.part(Renaming).look()
        await home.passes(1)
        assert (await home.call("alerts"))["alerts"] == [leak | {"sensors": ["boiler.water_leak"]}]

        await home.passes(1, named("loft"), ("loft", DRY[1]), ("loft", WET[1]))  # before its past is moved
        await home.gateway.part(Renaming).look()
        [again] = await home.passes(1)
        assert (again["id"] != leak["id"], again["sensors"]) == (True, ["loft.water_leak"])


async def test_the_alerts_of_a_removed_device_clear_and_it_leaves_no_gap(house):
    def paired(*names):
        return "bridge/devices", [{"ieee_address": name, "friendly_name": name} for name in names]

    async with house() as home:
        assert len(await home.passes(HOUR, paired("cellar", "porch"), DRY, FLAT, OFFLINE)) == 2
        assert await home.passes(HOUR, paired("cellar")) == []
        assert (await home.call("alerts"))["overall"] == {"state": "well", "sentence": "All is well."}


async def test_it_is_not_well_when_the_monitor_is_behind_or_a_device_is_long_unheard(house):
    async with house() as home:
        await home.passes(1, DRY)
        home.gateway.clocks.elapsed += HOUR
        assert home.alerting.situation().doubts == ["The monitor has judged nothing since 12:00 on 2 March."]
        await home.passes(6 * DAY)
        assert await home.verdict() == "well"
        await home.passes(DAY)
        assert await home.verdict() == "unsure"
        assert "No recent reading: the cellar water leak." in await home.command("digest")


async def test_a_digest_does_not_call_an_imported_past_quiet_and_gives_the_latest_reading(house, tmp_path):
    past = [(START - 600 * step, "porch", "temperature", 8 + step % 5 / 10) for step in range(1000, 0, -1)]
    async with house() as home:
        await home.passes(1, DRY)
        await home.gateway.import_file(write_csv(tmp_path / "past.csv", past))
    async with house() as home:
        await home.passes(60, DOOR)
        summary, gap, _ = (await home.call("digest"))["sentences"]
        assert ("cannot say" in summary, gap) == (True, "Alerts are known only from 12:00 on 2 March.")
        for degrees in (60, 61, 122):
            await home.passes(4 * HOUR, ("porch", {"temperature": degrees}))
        assert "The porch temperature is high: 122 °C" in await home.command("digest")


async def test_tables_tell_the_time_in_the_daemons_zone(house):
    async with house(transactions={"timezone": "Asia/Kathmandu"}) as home:
        [leak] = await home.passes(60, DRY, WET)
        for command in ("history", "export", "status"):
            assert "2026-03-02 17:4" in await home.command(command)
        assert f"{leak['id']}  2026-03-02 17:45" in await home.command("alerts")
        assert "2026-03-02 18:46" in await home.command("mute", leak["id"], "--for", "1h")


async def test_an_alarm_does_not_wait_for_the_end_of_a_long_pause(house, monkeypatch):
    monkeypatch.setattr(service, "_SHORTEST_PAUSE", 0.01)
    monkeypatch.setattr(service, "_LONGEST_PAUSE", DAY)
    monkeypatch.setattr(service, "_SHARE_OF_A_CORE", 1e-12)
    async with house() as home:
        await home.passes(1, DRY)
        await asyncio.sleep(0.1)
        home.gateway.clocks.elapsed += 1
        home.gateway.hear("zigbee2mqtt/cellar", WET[1])
        async with asyncio.timeout(PATIENCE):
            while await home.verdict() != "trouble":
                await asyncio.sleep(0.01)
