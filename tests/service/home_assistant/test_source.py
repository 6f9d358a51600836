"""A daemon in this process, against the stand-in."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest

from gateway.client import AsyncClient
from gateway.config import Config, load_config
from gateway.config.service import Mqtt
from gateway.core.errors import GatewayError
from gateway.service.daemon import Daemon
from gateway.service.home_assistant import source
from gateway.service.home_assistant.recorder import MissedPeriod
from gateway.service.system.checks import check
from gateway.wording.overview import overview
from tests.harness import PATIENCE, free_port
from tests.service.home_assistant.stand_in import TOKEN, StandIn

HOUR, DAY = 3600, 86_400
DOOR, BUTTON = "binary_sensor.door", "event.button"


@pytest.fixture
async def home():
    running = await StandIn().start()
    yield running
    await running.stop()


@pytest.fixture
def config_for(home, short_path):
    def config(token=TOKEN, **sections):
        # As if nothing were said of a broker, but with a port at which there surely is none.
        no_broker = Mqtt.model_construct(_fields_set=set(), port=free_port())
        own = {"mqtt": no_broker, "home_assistant": {"url": home.url, "token": token}}
        own |= {"server": {"socket": short_path / "s"}, "storage": {"directory": short_path / "state"}}
        return Config(**own | {"transactions": {"every": 60}} | sections)

    return config


class Running:
    def __init__(self, daemon, client):
        self.daemon, self.call = daemon, client.call

    async def until(self, condition):
        async with asyncio.timeout(PATIENCE):
            while not condition(status := self.daemon.status()):
                await asyncio.sleep(0.01)
        return status

    async def caught_up(self):
        return await self.until(
            lambda now: (home := now["home_assistant"])["connected"] and not home["importing"]
        )

    def values(self):
        return {row["name"]: row["value"] for row in self.daemon.sensor_rows()}

    async def sees(self, name, value):
        await self.until(lambda status: self.values().get(name) == value)

    async def rows(self, name):
        (series,) = (await self.call("history", sensors=[name], since=0))["series"]
        return list(zip(series["times"], series["values"], strict=True))

    async def readings(self, name):
        return [
            (pytest.approx(time, abs=0.002, rel=0), value)
            for time, value in await self.rows(name)
            if value is not None
        ]


@pytest.fixture
def running(config_for):
    @asynccontextmanager
    async def run(**settings):
        config = config_for(**settings)
        async with Daemon(config) as daemon, AsyncClient(config.server.socket) as client:
            yield Running(daemon, client)

    return run


async def press(home, kind, at=None):
    await asyncio.sleep(0.001)  # an event's state is its time in milliseconds
    at = at or time.time()
    await home.set(
        BUTTON, datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds"), at=at, event_type=kind
    )
    return at, kind


async def test_each_change_is_there_once_with_its_own_time_through_stops_on_both_sides(home, running):
    door, presses = [], []

    async def use(at=None):
        state = "off" if len(door) % 2 else "on"
        door.append((await home.set(DOOR, state, at=at, device_class="door"), state))
        presses.append(await press(home, "press", at))

    await home.set("sensor.steady", "3", at=time.time() - 3 * DAY)
    for hours in (50, 30, 2):
        await use(time.time() - hours * HOUR)
    async with running() as gateway:
        status = await gateway.caught_up()
        assert status["history"]["start"] == pytest.approx(time.time() - 3 * DAY, abs=120, rel=0)
        assert "Broker" not in overview(status)
        await use()
        await gateway.sees(DOOR, "off")
    for _ in range(3):
        await use()
    async with running() as gateway:
        await gateway.caught_up()
        await home.stop()
        await gateway.sees(DOOR, None)
        assert [source.title for source in gateway.daemon.sources() if not source.connected] == [
            "Home Assistant"
        ]
        for _ in range(3):
            await use()
        await home.start()
        await gateway.caught_up()
        await use()
        await gateway.sees(DOOR, "on")
        assert await gateway.readings(DOOR) == door
        assert await gateway.readings(BUTTON) == presses
        assert [value for _, value in await gateway.rows("sensor.steady")] == [3]
    assert all(
        command.startswith(("get_", "subscribe_", "history/")) or command.endswith("/list")
        for command in home.commands
    )


async def test_a_leak_is_dated_from_the_recorder_and_one_during_a_stop_is_raised(home, running):
    async def leaks(gateway):
        await gateway.caught_up()
        await gateway.until(lambda status: "reading the history" not in str(status["alerts"]["learning"]))
        return {each["sensors"][0]: each["since"] for each in (await gateway.call("alerts"))["alerts"]}

    for name in ("cellar", "attic"):
        await home.set(f"binary_sensor.{name}", "off", at=time.time() - DAY, device_class="moisture")
    began = await home.set("binary_sensor.cellar", "on", at=time.time() - HOUR, device_class="moisture")
    async with running() as gateway:
        assert await leaks(gateway) == {"binary_sensor.cellar": pytest.approx(began, abs=0.002, rel=0)}
    for state in ("on", "off"):
        await home.set("binary_sensor.attic", state, device_class="moisture")
    async with running() as gateway:
        assert (await leaks(gateway)).keys() == {"binary_sensor.cellar", "binary_sensor.attic"}


async def test_a_failed_first_attempt_leaves_no_trace(home, running):
    opened = await home.set(DOOR, "on", at=time.time() - HOUR)
    async with running(token="wrong-token") as gateway:
        await gateway.until(lambda status: status["home_assistant"]["error"])
    async with running() as gateway:
        await gateway.caught_up()
        listed = [(row["name"], row["last_changed"]) for row in gateway.daemon.sensor_rows()]
        assert listed == [(DOOR, pytest.approx(opened, abs=0.002, rel=0))]


async def test_the_last_event_before_a_stop_is_not_taken_in_again(home, running):
    await home.set(DOOR, "on", at=time.time() - HOUR)
    presses = [await press(home, "single", time.time() - HOUR)]
    async with running() as gateway:
        await gateway.caught_up()
        presses.append(await press(home, "double", round(time.time(), 6) - 4e-7))  # a query rounds it up
        await gateway.sees(BUTTON, "double")
    presses.append(await press(home, "single"))
    async with running() as gateway:
        await gateway.caught_up()
        assert await gateway.readings(BUTTON) == presses


async def test_an_event_after_a_stop_is_not_taken_for_one_that_the_broker_had_queued(
    home, running, mosquitto, monkeypatch
):
    monkeypatch.setattr(source, "_BROKERS_HEAD_START", 0)
    presses = []
    for _ in range(2):
        presses.append(await press(home, "single"))
        async with running(mqtt={"port": mosquitto.port}) as gateway:
            await gateway.until(lambda status: status["mqtt"]["connected"])
            await gateway.caught_up()
            presses += [await press(home, "single"), await press(home, "last")]
            await gateway.sees(BUTTON, "last")
            assert await gateway.readings(BUTTON) == presses


async def test_what_is_kept_of_entities_and_what_is_not(home, running, short_path):
    home.areas, home.devices = (
        [{"area_id": "a", "name": "Cellar"}],
        [{"id": "d", "area_id": "a"}, {"id": "g", "model": "dss-gateway"}],
    )
    await home.register("binary_sensor.leak", device_id="d")
    await home.register("sensor.leak_level", device_id="d", entity_category="diagnostic")
    await home.register("sensor.leak_channel", entity_category="diagnostic")
    await home.register("switch.leak_led", entity_category="config")
    await home.register("binary_sensor.renamed_alerts", device_id="g")
    states = {
        "binary_sensor.leak": ("on", {"device_class": "moisture", "friendly_name": "Boiler leak"}),
        "sensor.leak_level": ("9", {"device_class": "battery", "unit_of_measurement": "%"}),
        "sensor.leak_channel": ("11", {}),
        "switch.leak_led": ("on", {}),
        "binary_sensor.renamed_alerts": ("on", {}),
        "climate.hall": ("heat", {"current_temperature": 19.5, "temperature": 21, "hvac_action": "heating"}),
        "light.desk": ("off", {"brightness": None}),
        "sun.sun": ("above_horizon", {"elevation": 12.5, "azimuth": 120}),
        "weather.home": ("rainy", {"temperature": 4, "temperature_unit": "°C"}),
        "person.anna": ("home", {"latitude": 52.370216, "longitude": 4.895168}),
        "sensor.phone_geocoded_location": ("Hidden Lane 4", {}),
        "input_text.gate": ("swordfish", {"mode": "password"}),
        "input_text.note": ("unavailable", {}),
        "automation.morning": ("on", {}),
    }
    await home.set("input_text.note", "swordfish", at=time.time() - DAY, mode="password")
    for entity_id, (state, attributes) in states.items():
        await home.set(entity_id, state, at=time.time() - HOUR, **attributes)
    async with running() as gateway:
        await gateway.caught_up()
        assert gateway.values() == {
            "binary_sensor.leak": "on",
            "climate.hall": "heat",
            "climate.hall.current_temperature": 19.5,
            "climate.hall.temperature": 21,
            "climate.hall.hvac_action": "heating",
            "light.desk": "off",
            "light.desk.brightness": 0,
            "sun.sun": "above_horizon",
            "sun.sun.elevation": 12.5,
            "weather.home": "rainy",
            "weather.home.temperature": 4,
            "person.anna": "home",
            "input_text.note": None,
        }
        described = gateway.daemon.open_history().sensors
        leak = described["binary_sensor.leak"]
        assert (leak.title, leak.room, leak.entity_id) == ("Boiler leak", "Cellar", "binary_sensor.leak")
        assert described["sensor.leak_level"].role == "battery"
        assert described["climate.hall.temperature"].unit == "°C"
        assert described.keys() == {*gateway.values(), "sensor.leak_level"}
        told = json.dumps([gateway.daemon.status(), await gateway.call("history", sensors=["*"], since=0)])
    stored = b"".join(file.read_bytes() for file in (short_path / "state").iterdir()) + told.encode()
    assert not [secret for secret in (b"swordfish", b"Hidden", TOKEN.encode()) if secret in stored]


async def test_a_past_in_another_unit_is_converted(home, running):
    now = time.time()
    for hours, state, unit in [(3, "50", "°F"), (2, "68", "°F"), (1, "21", "°C")]:
        await home.set("sensor.attic", state, at=now - hours * HOUR, unit_of_measurement=unit)
    async with running() as gateway:
        await gateway.caught_up()
        assert [value for _, value in await gateway.rows("sensor.attic")] == pytest.approx([10, 20, 21])


async def test_a_rename_carries_the_past_over_even_during_a_stop(home, running):
    await home.register(DOOR)
    past = [(await home.set(DOOR, "on", at=time.time() - HOUR), "on")]
    async with running() as gateway:
        await gateway.caught_up()
        home.recorded[DOOR].clear()  # so that only the gateway has it
        await home.rename(DOOR, "binary_sensor.gate")
        await gateway.sees("binary_sensor.gate", "on")
    await home.rename("binary_sensor.gate", "binary_sensor.hatch")
    async with running() as gateway:
        await gateway.caught_up()
        assert gateway.values() == {"binary_sensor.hatch": "on"}
        await gateway.until(
            lambda status: list(gateway.daemon.open_history().sensors) == ["binary_sensor.hatch"]
        )
        assert await gateway.readings("binary_sensor.hatch") == past


async def test_a_rename_while_the_gap_is_being_filled_loses_nothing(home, running, monkeypatch):
    is_renamed = asyncio.Event()
    monkeypatch.setattr(MissedPeriod, "wait_for_the_recorder", lambda _: is_renamed.wait())
    await home.register(DOOR)
    past = [(await home.set(DOOR, "off", at=time.time() - 2 * HOUR), "off")]
    past.append((await home.set(DOOR, "on", at=time.time() - HOUR), "on"))
    async with running() as gateway:
        await gateway.sees(DOOR, "on")
        await home.rename(DOOR, "binary_sensor.gate")
        await gateway.sees("binary_sensor.gate", "on")
        is_renamed.set()
        await gateway.caught_up()
        await gateway.until(lambda status: not gateway.daemon.is_renaming())
        assert await gateway.readings("binary_sensor.gate") == past


async def test_a_device_that_is_heard_on_both_is_one_sensor_and_gains_its_past(home, running, broker):
    discovery = {
        "state_topic": "zigbee2mqtt/hall",
        "value_template": "{{ value_json.contact }}",
        "unique_id": "0x1_c",
    }
    discovery |= {"device_class": "door", "payload_on": False, "payload_off": True}
    retained = [
        ("homeassistant/binary_sensor/0x1/contact/config", discovery),
        ("zigbee2mqtt/hall", {"contact": True}),
    ]
    broker.publish([*retained, ("homeassistant/binary_sensor/front/state", "on")], retain=True)
    await home.register("binary_sensor.front", platform="mqtt", unique_id="0x1_c")
    opened = await home.set("binary_sensor.front", "on", at=time.time() - 2 * HOUR, device_class="door")
    closed = await home.set("binary_sensor.front", "off", at=time.time() - HOUR, device_class="door")
    async with running(mqtt={"port": broker.port}) as gateway:
        await gateway.caught_up()
        assert list(gateway.values()) == ["hall.contact"]
        assert await gateway.readings("hall.contact") == [(opened, "open"), (closed, "closed")]
        assert gateway.daemon.open_history().sensors["hall.contact"].entity_id == "binary_sensor.front"


async def test_a_thermostat_and_a_converted_value_are_no_second_sensors_whatever_their_ids(
    home, running, broker
):
    thermostat = {"name": "Den", "unique_id": "trv", "current_temperature_topic": "den/temperature"}
    load = {"name": "Load", "unique_id": "load", "state_topic": "den"}
    load["value_template"] = "{{ value_json.power / 1000 }}"
    retained = [("homeassistant/climate/den/config", thermostat), ("homeassistant/sensor/load/config", load)]
    broker.publish([*retained, ("den/temperature", "19"), ("den", {"power": 1500})], retain=True)
    home.areas = [{"area_id": "a", "name": "Office"}]
    await home.register("climate.office", platform="mqtt", unique_id="trv", area_id="a")
    await home.register("sensor.heater", platform="mqtt", unique_id="load", area_id="a")
    await home.set("climate.office", "heat", current_temperature=19)
    await home.set("sensor.heater", "1.5", unit_of_measurement="kW")
    async with running(mqtt={"port": broker.port}) as gateway:
        await gateway.caught_up()
        assert gateway.values() == {"climate.office": "heat", "den.temperature": 19, "den.power": 1500}
        assert {row["room"] for row in gateway.daemon.sensor_rows()} == {"Office"}


async def test_a_change_is_a_transaction_in_message_mode_and_no_history_is_only_a_warning(home, running):
    home.has_history = False
    await home.set(DOOR, "off")
    async with running(transactions={"mode": "message"}) as gateway:
        assert "recorder" in (await gateway.caught_up())["warnings"][0]
        await home.set(DOOR, "on")
        await gateway.until(lambda status: status["transactions"])
        assert (await gateway.call("count", itemsets=[[f"device={DOOR}"]]))["counts"] == [1]


async def test_a_wrong_token_or_address_is_named(home, running, config_for):
    async def verdicts(config):
        return [f"{level} {text}" async for level, text in check(config, 0, None, notify=False)]

    await home.set(DOOR, "on")
    lines = await verdicts(config_for())
    assert f"ok Home Assistant 2026.12.4 at {home.url} works. Entities: 1. Sensors among them: 1." in lines
    assert "broker" not in str(lines)
    assert "failed Cannot use Home Assistant" in str(lines := await verdicts(config_for("wrong-token")))
    assert ("refused the token" in str(lines), "wrong-token" in str(lines)) == (True, False)
    elsewhere = {"url": f"127.0.0.1:{free_port()}", "token": TOKEN}
    assert "connection refused" in str(await verdicts(config_for(home_assistant=elsewhere)))
    async with running(token="wrong-token") as gateway:
        status = await gateway.until(lambda status: status["home_assistant"]["error"])
    assert "refused the token" in overview(status)["Home"]


def test_the_token_is_found_beside_the_configuration_and_never_shown(tmp_path):
    (tmp_path / "home-assistant-token").write_text(TOKEN)
    (path := tmp_path / "config.toml").write_text('home_assistant.url = "https://home:8123/lovelace/0"')
    settings = load_config(path).home_assistant
    assert (settings.url, settings.token_file) == ("https://home:8123", tmp_path / "home-assistant-token")
    path.write_text('home_assistant.url = "http://me:swordfish@home"')
    with pytest.raises(GatewayError, match="no login") as refusal:
        load_config(path)
    assert "swordfish" not in refusal.value.message
