"""A simulated house. The same seed and start give the same house; it reads no clock and does no I/O.

Apart from what is planted and a mild daily rhythm, its devices are independent, so any other finding is
false. Switches and contacts speak only when they change. Thermometers and plugs report every few
minutes.
"""

import heapq
import math
import random
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from gateway.core.calendar import DAY, HOUR, MINUTE, Calendar

Fields = dict[str, str | float | bool]
Devices = dict[str, Fields]  # by topic
_Settings = dict[str, object]

BEAT_MINUTES = 5
COFFEE_TIME = 6 * HOUR + 45 * MINUTE


class Planted(NamedTuple):
    """Something that the gateway should find without being told."""

    story: str
    sensors: frozenset[str]


def _planted(story: str, *sensors: str) -> Planted:
    return Planted(story, frozenset(sensors))


PUMP = _planted("The pump runs while the tank is low.", "garden/tank.level", "garden/pump.state")
RULES = (
    _planted("The hall light follows motion in the hall.", "hall/motion.occupancy", "hall/light.state"),
    _planted("The fan runs while the bathroom is humid.", "bathroom/air.humidity", "bathroom/fan.state"),
    _planted(
        "The study's heater runs while someone is there and the window is closed.",
        "study/desk.occupancy",
        "study/window.position",
        "study/heater.state",
    ),
    PUMP,
)
COFFEE = _planted("The coffee machine is started at about 06:45.", "kitchen/coffee.state")
HABITS = (
    _planted(
        "Whoever comes in by the porch opens the closet soon after.",
        "porch/door.position",
        "porch/closet.position",
    ),
    COFFEE,
)
FAULTS = (
    _planted("Five hours ago the freezer stopped.", "cellar/freezer.power"),
    _planted(
        "A day ago the pump stopped following the tank. It runs as much as before, at the wrong times.",
        *PUMP.sensors,
    ),
    _planted("Half an hour ago somebody left the fridge open.", "kitchen/fridge.position"),
)
_FREEZER_STOPPED, _PUMP_FAILED, _FRIDGE_LEFT_OPEN = 5 * HOUR, DAY, 30 * MINUTE  # this long before now

# What the house's owner calls each sensor.
_TITLES = {
    "bathroom/air.humidity": "Bathroom humidity",
    "bathroom/fan.state": "Bathroom fan",
    "bedroom/air.temperature": "Bedroom temperature",
    "cellar/freezer.power": "Freezer power",
    "cellar/freezer.temperature": "Freezer temperature",
    "garden/air.temperature": "Garden temperature",
    "garden/pump.state": "Garden pump",
    "garden/tank.level": "Garden tank",
    "hall/light.state": "Hall light",
    "hall/motion.occupancy": "Hall",
    "kitchen/coffee.state": "Coffee machine",
    "kitchen/fridge.position": "Fridge door",
    "kitchen/washer.state": "Washer",
    "lounge/air.temperature": "Lounge temperature",
    "lounge/tv.state": "Television",
    "porch/closet.position": "Coat closet",
    "porch/door.position": "Porch door",
    "study/desk.occupancy": "Study desk",
    "study/heater.state": "Study heater",
    "study/window.position": "Study window",
}
_INDOORS: _Settings = {"unit": "°C", "edges": [19, 21], "labels": ["cool", "mild", "warm"]}
_OTHER_SETTINGS: dict[str, _Settings] = {
    "bathroom/air.humidity": {
        "unit": "%",
        "edges": [70],
        "labels": ["dry", "humid"],
        "entity_id": "sensor.bathroom_humidity",
    },
    "cellar/freezer.power": {"unit": "W", "edges": [10], "labels": ["idle", "running"]},
    "cellar/freezer.temperature": {"unit": "°C", "edges": [-15], "labels": ["frozen", "thawing"]},
    "garden/air.temperature": {"unit": "°C", "edges": [8, 14], "labels": ["cold", "cool", "mild"]},
    "bedroom/air.temperature": _INDOORS,
    "lounge/air.temperature": _INDOORS,
    # An automation needs Home Assistant's name for each sensor in it.
    "bathroom/fan.state": {"entity_id": "fan.bathroom"},
    "garden/pump.state": {"entity_id": "switch.garden_pump"},
    "garden/tank.level": {"entity_id": "sensor.garden_tank"},
    "hall/light.state": {"entity_id": "light.hall"},
    "hall/motion.occupancy": {"entity_id": "binary_sensor.hall_occupancy"},
    "kitchen/coffee.state": {"entity_id": "switch.coffee_machine"},
}
# The house's `[[sensors]]` settings.
SENSOR_RULES = [
    {"match": name, "title": title, "room": name.partition("/")[0].title(), **_OTHER_SETTINGS.get(name, {})}
    for name, title in _TITLES.items()
]


class HouseMessage(NamedTuple):
    """One message of one device."""

    time: float
    topic: str
    fields: Fields


class Spell:
    """Something that is on for a while and off for a while. The lengths are averages, in minutes."""

    def __init__(self, chance: random.Random, on: float, off: float) -> None:
        self._chance = chance
        self._lengths = off, on
        self._on = False
        self._left = chance.uniform(0, off)

    def step(self, eagerness: float = 1.0) -> bool:
        """Move on a minute. Eagerness shortens the wait for the next spell."""
        self._left -= 1 if self._on else eagerness
        if self._left <= 0:
            self._on = not self._on
            self._left = self._lengths[self._on] * self._chance.uniform(0.3, 1.7)
        return self._on


class Drift:
    """A quantity that wanders around zero, `spread` to either side, and forgets in `memory` minutes."""

    def __init__(self, chance: random.Random, spread: float, memory: float) -> None:
        self._chance = chance
        self._keep = 1 - 1 / memory
        self._noise = spread * math.sqrt(1 - self._keep**2)
        self._value = 0.0

    def step(self) -> float:
        self._value = self._value * self._keep + self._chance.gauss(0, self._noise)
        return self._value


def simulate(start: float, now: float, seed: int = 1) -> Iterator[HouseMessage]:
    """Yield the messages in order, from `start` and for ever. The faults begin shortly before `now`."""
    chance = random.Random(seed)

    def dice() -> random.Random:
        return random.Random(chance.random())

    rooms = [_hall(dice()), _bathroom(dice()), _study(dice()), _background(dice(), start)]
    rooms.append(_garden(dice(), fault_minute=(now - _PUMP_FAILED - start) / MINUTE))
    streams = [_reports(room, start, dice()) for room in rooms]
    streams += [
        _porch(dice(), start),
        _coffee(dice(), start),
        _fridge(dice(), start, now - _FRIDGE_LEFT_OPEN),
        _freezer(dice(), start, now - _FREEZER_STOPPED),
    ]
    return heapq.merge(*streams, key=lambda report: report.time)


def _reports(room: Iterator[Devices], start: float, chance: random.Random) -> Iterator[HouseMessage]:
    """A room lives by the minute. Its devices tell of it at some second of that minute, one after another."""
    sent: Devices = {}
    for minute, devices in enumerate(room):
        time = start + minute * MINUTE + (chance.uniform(0, 50) if minute else 0)
        for topic, fields in devices.items():
            is_thermometer = topic.endswith("/air")
            due = is_thermometer and minute % BEAT_MINUTES == 0
            if due or (fields != sent.get(topic) and "temperature" not in fields):
                yield HouseMessage(time := time + 0.2, topic, fields)
        sent = devices


def _switch(on: bool) -> Fields:
    return {"state": "ON" if on else "OFF"}


def _door(is_open: bool) -> Fields:
    return {"position": "open" if is_open else "closed"}


def _opening(topic: str, time: float, seconds: float) -> list[HouseMessage]:
    return [HouseMessage(time, topic, _door(True)), HouseMessage(time + seconds, topic, _door(False))]


def _porch(chance: random.Random, time: float) -> Iterator[HouseMessage]:
    yield from (HouseMessage(time, topic, _door(False)) for topic in ("porch/door", "porch/closet"))
    while True:
        time += 10 * MINUTE + chance.expovariate(1 / (3 * HOUR))
        yield from _opening("porch/door", time, chance.uniform(4, 9))
        if chance.random() < 0.93:
            yield from _opening("porch/closet", time + chance.uniform(15, 50), chance.uniform(5, 15))


def _coffee(chance: random.Random, start: float) -> Iterator[HouseMessage]:
    calendar = Calendar()
    yield HouseMessage(start, "kitchen/coffee", _switch(False))
    for day in count(int((start + calendar.offset(start)) // DAY)):
        if (time := calendar.moment(day, COFFEE_TIME + chance.uniform(-6, 6) * MINUTE)) > start:
            yield HouseMessage(time, "kitchen/coffee", _switch(True))
            yield HouseMessage(time + chance.uniform(6, 9) * MINUTE, "kitchen/coffee", _switch(False))


def _fridge(chance: random.Random, time: float, left_open: float) -> Iterator[HouseMessage]:
    yield HouseMessage(time, "kitchen/fridge", _door(False))
    while (time := time + 2 * MINUTE + chance.expovariate(1 / (2 * HOUR))) < left_open - MINUTE:
        yield from _opening("kitchen/fridge", time, chance.uniform(4, 25))
    yield HouseMessage(left_open, "kitchen/fridge", _door(True))


def _freezer(chance: random.Random, time: float, stopped: float) -> Iterator[HouseMessage]:
    """Its thermostat runs the compressor from -18 °C down to -20 °C."""
    temperature, running = -19.0, False
    while True:
        running = time < stopped and temperature > (-20 if running else -18)
        temperature += chance.uniform(0.6, 1.4) * (-0.5 if running else 0.008 * (15 - temperature))
        power = round(chance.gauss(85, 2)) if running else 0
        yield HouseMessage(time, "cellar/freezer", {"power": power, "temperature": round(temperature, 1)})
        time += BEAT_MINUTES * MINUTE


def _hall(chance: random.Random) -> Iterator[Devices]:
    passing, left_on = Spell(chance, on=9, off=40), Spell(chance, on=10, off=900)
    while True:
        motion = passing.step()
        yield {"hall/motion": {"occupancy": motion}, "hall/light": _switch(left_on.step() or motion)}


def _bathroom(chance: random.Random) -> Iterator[Devices]:
    shower, humidity = Spell(chance, on=22, off=150), 55.0
    while True:
        running = humidity >= 70  # the fan answers to the last minute's reading
        humidity += ((90 if shower.step() else 55) - humidity) * 0.2
        yield {"bathroom/air": {"humidity": round(humidity)}, "bathroom/fan": _switch(running)}


def _study(chance: random.Random) -> Iterator[Devices]:
    working, airing = Spell(chance, on=45, off=55), Spell(chance, on=35, off=45)
    while True:
        occupied, window_open = working.step(), airing.step()
        yield {
            "study/desk": {"occupancy": occupied},
            "study/window": _door(window_open),
            "study/heater": _switch(occupied and not window_open),
        }


def _garden(chance: random.Random, fault_minute: float) -> Iterator[Devices]:
    tank, stray_timer = Spell(chance, on=16, off=48), Spell(chance, on=16, off=48)
    was_low = False
    for minute in count():
        low, stray = tank.step(), stray_timer.step()
        pumping = stray if minute >= fault_minute else was_low or (low and chance.random() < 0.7)
        was_low = low
        yield {"garden/tank": {"level": "low" if low else "full"}, "garden/pump": _switch(pumping)}


def _background(chance: random.Random, start: float) -> Iterator[Devices]:
    washer, television = Spell(chance, on=70, off=700), Spell(chance, on=60, off=260)
    weather, bedroom, lounge = Drift(chance, 3, 300), Drift(chance, 1.2, 120), Drift(chance, 1.2, 120)
    local_start = start + Calendar().offset(start)
    for minute in count():
        hour = (local_start + minute * MINUTE) % DAY / HOUR
        daytime = -math.cos((hour - 4) / 24 * math.tau)  # from -1 at 04:00 to 1 at 16:00
        yield {
            "kitchen/washer": _switch(washer.step()),
            "lounge/tv": _switch(television.step(1 + 0.5 * daytime)),
            "garden/air": {"temperature": round(11 + 1.5 * daytime + weather.step(), 1)},
            "bedroom/air": {"temperature": round(19.5 + bedroom.step(), 1)},
            "lounge/air": {"temperature": round(20.5 + lounge.step(), 1)},
        }
