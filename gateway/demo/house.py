"""A simulated house. The same seed and start give the same house; it reads no clock and does no I/O.

Apart from its habits and a mild daily rhythm, its devices are independent, so any other rule is a false one.
"""

import math
import random
import time
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

MINUTE, HOUR, DAY = 60, 3_600, 86_400

Readings = dict[str, str | float | bool]  # by field
Devices = dict[str, Readings]  # by topic


class Habit(NamedTuple):
    story: str
    sensors: frozenset[str]


def _habit(story: str, *sensors: str) -> Habit:
    return Habit(story, frozenset(sensors))


PUMP = _habit("The pump runs while the tank is low.", "garden/tank.level", "garden/pump.state")
HABITS = (
    _habit("The hall light follows motion in the hall.", "hall/motion.occupancy", "hall/light.state"),
    _habit("The fan runs while the bathroom is humid.", "bathroom/air.humidity", "bathroom/fan.state"),
    _habit(
        "The study's heater runs while someone is there and the window is closed.",
        "study/desk.occupancy",
        "study/window.position",
        "study/heater.state",
    ),
    PUMP,
)
FAULT = "A day ago the pump stopped following the tank. It runs as much as before, at the wrong times."

# The house's `[[sensors]]` settings.
SENSOR_RULES = (
    {"match": "bathroom/air.humidity", "edges": [70], "labels": ["dry", "humid"]},
    {"match": "garden/air.temperature", "edges": [8, 14], "labels": ["cold", "cool", "mild"]},
    {"match": "*.temperature", "edges": [19, 21], "labels": ["cool", "mild", "warm"]},
)


class Moment(NamedTuple):
    time: float
    devices: Devices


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


def simulate(start: float, *, seed: int = 1, fault_at: float = math.inf) -> Iterator[Moment]:
    """Yield every device's readings, once a minute from `start`, for ever."""
    # Only the background follows the clock. With dice of their own, the habits play out alike at any hour.
    chance, other_chance = random.Random(seed), random.Random(f"background {seed}")
    rooms = [_hall(chance), _bathroom(chance), _study(chance), _background(other_chance, start)]
    rooms.append(_garden(chance, fault_minute=(fault_at - start) / MINUTE))
    for minute in count():
        devices: Devices = {}
        for room in rooms:
            devices |= next(room)
        yield Moment(start + minute * MINUTE, devices)


def _switch(on: bool) -> Readings:
    return {"state": "ON" if on else "OFF"}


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
            "study/window": {"position": "open" if window_open else "closed"},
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
    fridge, washer = Spell(chance, on=15, off=30), Spell(chance, on=70, off=700)
    television, door = Spell(chance, on=60, off=260), Spell(chance, on=3, off=120)
    weather, bedroom, lounge = Drift(chance, 3, 300), Drift(chance, 1.2, 120), Drift(chance, 1.2, 120)
    for minute in count():
        hour = time.localtime(start + minute * MINUTE).tm_hour
        daytime = -math.cos((hour - 4) / 24 * math.tau)  # from -1 at 04:00 to 1 at 16:00
        yield {
            "kitchen/fridge": _switch(fridge.step()),
            "kitchen/washer": _switch(washer.step()),
            "lounge/tv": _switch(television.step(1 + 0.5 * daytime)),
            "porch/door": {"position": "open" if door.step(1 + 0.5 * daytime) else "closed"},
            "garden/air": {"temperature": _halves(11 + 1.5 * daytime + weather.step())},
            "bedroom/air": {"temperature": _halves(19.5 + bedroom.step())},
            "lounge/air": {"temperature": _halves(20.5 + lounge.step())},
        }


def _halves(value: float) -> float:
    return round(value * 2) / 2
