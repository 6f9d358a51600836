"""What each sensor is (its role), and which sensors belong together (its groups).

A role comes from the owner's setting, then from what the source declares, then from the name, and last from
how the sensor behaves. Groups come from names and behaviour together.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np

from gateway.core.arrays import Bools, Floats
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.core.readings import NUMBER, SensorInfo, StatedRole, Trace
from gateway.core.states import ALARM_CLASSES
from gateway.history import History

SensorRole = StatedRole | Literal["state", "event", "battery"]
InputKind = Literal["set_point", "weather", "daylight", "mode", ""]
Group = tuple[str, ...]
# A broken sensor may send the largest float there is, which no sum or square could hold.
LARGEST = 1e15


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# The quantity that a unit, one of Home Assistant's classes or a word of the name stands for.
_QUANTITY_OF = {
    word: quantity
    for quantity, words in {
        "temperature": "°c °f temperature temp temperatur temperatura dewpoint",
        "humidity": "humidity hum rh",
        "power": "w kw wh kwh mwh power apower watts energy",
        "current": "amps amperage",
        "voltage": "voltage volts",
        "gas": "gas",
        "water": "l/min l/h gal/min gal water",
        "illuminance": "lx w/m² kw/m² illuminance lux irradiance irradiation",
        "carbon_dioxide": "carbon_dioxide co2",
    }.items()
    for word in words.split()
}
_METERED = _set("power current water gas")
HAZARDS = _set(
    "moisture smoke gas carbon_monoxide leak leaking leakage flood flooding overflow wet fire co monoxide "
    "sos panic rauchmelder wassermelder"
)
_FAULTS = _set(
    "tamper tampered problem safety alarm fault failure error trip tripped overheat overheated overload"
)
# Beside an alarm's name, these words mean one of its controls or diagnostics.
_NOT_ALARMS = _set(
    "test mute muted silence silenced enable enabled armed clock set online connected led sound reset ack "
    "ready ok free"
)
# These do so only at the end of a name: a flood light is no alarm, but a fan's fault is.
_FITTINGS = _set("light lights fan tv")
# A gas boiler, a fire door, a safety valve and moist soil are no alarms, though a boiler's fault is.
_AMBIGUOUS = _set("gas fire co safety moisture wet")
_EVERYDAY = _set("valve boiler heater pump burner hob stove door place pit soil plant leaf rain switch")
_SET_POINTS = _set("setpoint target sp desired soll sollwert solltemperatur")
_SET_POINT_QUALIFIERS = _set(
    "set point heat heating cool cooling current occupied unoccupied high low sensor number climate input "
    "temp temperature"
)
_WEATHER = _set(
    "outdoor outdoors outside out exterior weather forecast wind windspeed gust rain rainfall precipitation "
    "visibility barometer uv aussen aussentemperatur"
)
_MODES = _set("mode schedule preset brightness price tariff")
_CLIMATE_CONTROL = _set("heat heating cool cooling")  # its demand is an order, unlike that for water or power
_SUPPLIES = _set("house household home mains grid aggregate site building")
COOLERS = _set("fridge refrigerator freezer")
MACHINES = COOLERS | _set("pump heatpump compressor inverter solar pv aerator")
# What these measure is no weather, though they stand outdoors or are named after it.
_EQUIPMENT = MACHINES | _set("tank barrel turbine lamp unit coil pool boiler")
_WORD = re.compile(r"[Cc][Oo]2|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")


class Parameters:
    """How behaviour is read. Each is tuned on the alert scoreboard's sites, unless it says otherwise."""

    SAMPLES = 1000  # a resource limit: the moments at which a period is sampled
    # A load spends this share of the time at its floor, which is under this share of its daily peak.
    IDLE_SHARE, LOW_FLOOR = 0.2, 0.1
    # It runs above this share of the way from floor to peak. A flow that stops dead has no standby to ignore.
    RUNNING, TRICKLE = 0.05, 0.005
    LEAST_WATTS = 3.0
    # A total has risen this often, and seldom falls.
    LEAST_RISES, FALLS_SHARE = 20, 0.05
    # A meter is taken to have stopped once its next step is this many times overdue.
    OVERDUE, LONGEST_STEP = 2.0, 1.0 * HOUR
    # A set-point that nothing names has a few round values, which it keeps for hours.
    MOST_SETTINGS, LEAST_SETTING = 12, 2.0 * HOUR
    # Peers move together, with spreads within this factor and medians within this many spreads.
    PEER_CORRELATION, PEER_SPREADS, PEER_DISTANCE, LEAST_PEERS = 0.5, 3.0, 2.0, 3
    NAMED_CORRELATION = 0.25  # is enough where they are known to be of one quantity
    # Twins run at the same times, and their ratio typically varies by less than this.
    TWIN_CORRELATION, TWIN_SCATTER, TWINS_BUSY = 0.7, 0.08, 0.25


@dataclass(frozen=True)
class Profile:
    """What one sensor is. A total's amounts are those of its rate."""

    role: SensorRole
    quantity: str = ""
    input_kind: InputKind = ""
    numeric: bool = False  # it reads amounts, and not words or a switch that is written as 0 and 1
    floor: float = math.nan  # what it reads when nothing is going on
    peak: float = math.nan  # its highest reading on a usual day of use
    on_above: float | None = None  # if it runs and rests, the reading above which it runs


@dataclass(frozen=True)
class Roles:
    """Every sensor's profile, and the groups."""

    profiles: Mapping[str, Profile] = field(default_factory=dict)
    peers: Sequence[Group] = ()  # levels of one quantity that move together
    twins: Sequence[Group] = ()  # machines whose outputs keep their ratio, such as inverters
    set_points: Mapping[str, Group] = field(default_factory=dict)  # by level
    loads: Mapping[str, Group] = field(default_factory=dict)  # by supply

    def group_of(self, name: str) -> Group:
        """Its set-points, peers, twins or loads."""
        alike = (each for group in (*self.peers, *self.twins) if name in group for each in group)
        others = (*self.set_points.get(name, ()), *alike, *self.loads.get(name, ()))
        return tuple(each for each in others if each != name)

    def readings(
        self, history: History, name: str, since: float = -math.inf, until: float = math.inf
    ) -> Trace:
        """As `history.trace`, but a meter's total comes as its rate."""
        return (
            rate_of(history, name, since, until) if self.is_total(name) else history.trace(name, since, until)
        )

    def is_total(self, name: str) -> bool:
        return name in self.profiles and self.profiles[name].role == "total"


def find_roles(history: History, since: float, until: float, names: Iterable[str] | None = None) -> Roles:
    """The roles and groups that a period shows, for these sensors or for all."""
    sensors = {name: history.sensors[name] for name in sorted(history.sensors if names is None else names)}
    moments = _sample_moments(history, max(since, history.start), min(until, history.end))
    profiles, samples = {}, {}
    for name, sensor in sensors.items():
        trace = history.trace(name, since, until)
        role = declared_role(sensor) or ("total" if _only_rises(trace) else None)
        if role == "total":
            trace = rate_of(history, name, since, until)
        samples[name] = sampled(trace, moments)
        profiles[name] = _profile(sensor, role, trace, samples[name])
    twins = _twins(sensors, profiles, samples)
    for name in (name for group in twins for name in group if profiles[name].role == "load"):
        profiles[name] = replace(profiles[name], role=sensors[name].stated_role or "level")
    loads = [name for name, each in profiles.items() if each.role == "load"]
    supplies = [name for name, each in profiles.items() if each.role == "supply"]
    return Roles(
        profiles,
        _peers(sensors, profiles, samples),
        twins,
        _set_points(sensors, profiles),
        {name: tuple(each for each in loads if _contains(samples[name], samples[each])) for name in supplies},
    )


def name_words(sensor: SensorInfo) -> frozenset[str]:
    """The lower-case words of its name and title."""
    return frozenset(_words(f"{sensor.name} {sensor.title or ''}"))


@lru_cache(maxsize=16_384)
def _words(text: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(text))


def device_of(sensor: SensorInfo) -> str:
    """Its device, or "" for a table's bare column. A table may also name it, as in `hall.temperature`."""
    if sensor.field or sensor.entity_id:
        return sensor.device
    return sensor.name.rpartition(".")[0]


def quantity_of(sensor: SensorInfo) -> str:
    """Such as "temperature", or "" if nothing says. The last telling word of a name counts."""
    if sensor.unit in ("A", "mA") or sensor.device_class == "current":
        return "current"
    words = _words(sensor.name)
    clues = [sensor.device_class or "", (sensor.unit or "").lower(), *reversed(words)]
    if words[:1] == ("t",) and not sensor.unit:  # as in "T1" and "T_air"
        clues.append("temperature")
    quantity = next((_QUANTITY_OF[clue] for clue in clues if clue in _QUANTITY_OF), "")
    if quantity == "water" and "gas" in words:
        return "gas"
    is_depth = quantity in ("water", "gas") and {"level", "pressure", "depth", "ph"} & set(words)
    return "" if is_depth else quantity


def declared_role(sensor: SensorInfo) -> SensorRole | None:
    """The role that needs no readings to be known. A two-state sensor may still be an alarm."""
    if sensor.stated_role:
        return sensor.stated_role
    if sensor.role != "state":
        return sensor.role
    return "input" if _input_kind(sensor) else None


def is_alarm(sensor: SensorInfo, trace: Trace) -> bool:
    """Whether it is on only when something is wrong. Soil moisture and a gas meter have amounts instead."""
    if sensor.stated_role:
        return sensor.stated_role == "alarm"
    says_wet = "wet" in trace.words and not name_words(sensor) & (_EVERYDAY | _WEATHER)
    return says_wet or (_named_as_alarm(sensor) and not has_amounts(trace))


def _named_as_alarm(sensor: SensorInfo) -> bool:
    if sensor.role != "state" or sensor.unit:
        return False
    if sensor.device_class:
        return sensor.device_class in ALARM_CLASSES
    if sensor.entity_id and not sensor.entity_id.startswith(("binary_sensor.", "sensor.")):
        return False
    in_order = _words(sensor.name if sensor.field in ("", "state", "value") else sensor.field)
    words = set(in_order) - {word for word, after in pairwise(in_order) if after == "room"}
    if words & _EVERYDAY and not words & {"detector", "detected"}:
        words -= _AMBIGUOUS
    if _FITTINGS.intersection(in_order[-1:]) or {"alarm", "switch"} <= words:
        return False
    return bool(words & (HAZARDS | _FAULTS) or {"water", "detected"} <= words) and not words & _NOT_ALARMS


def has_amounts(trace: Trace) -> bool:
    numbers = trace.numbers[trace.codes == NUMBER]
    mostly_numbers = len(numbers) > np.count_nonzero(trace.codes >= 0)
    return bool(mostly_numbers and np.any((numbers != 0) & (numbers != 1)))


def _input_kind(sensor: SensorInfo) -> InputKind:
    words, quantity = name_words(sensor), quantity_of(sensor)
    domain = (sensor.entity_id or "").partition(".")[0]
    is_target = domain in ("climate", "water_heater") and sensor.field == "temperature"
    if is_target or words & _SET_POINTS or {"set", "point"} <= words or {"set", "temp"} <= words:
        return "set_point"
    if quantity == "illuminance" or domain == "sun":
        return "daylight"
    is_amount = quantity in ("temperature", "humidity", "") and not sensor.words
    # "T_out" is outside, but "flow_out" and "boiler_out_temp" are outlets.
    is_outlet = words & _WEATHER == {"out"} and (len(words) > 2 or not quantity)
    is_weather = is_amount and words & _WEATHER and not is_outlet and not _named_as_alarm(sensor)
    if ((is_weather or sensor.unit in ("hPa", "inHg")) and not words & _EQUIPMENT) or domain == "weather":
        return "weather"
    is_order = words & _MODES or ("demand" in words and words & _CLIMATE_CONTROL and not quantity)
    is_mode = is_order and (sensor.unit or "").lower() not in _QUANTITY_OF
    return "mode" if is_mode or domain in ("number", "input_number", "select", "input_select") else ""


def sampled(trace: Trace, moments: Floats) -> Floats:
    """The number in force at each moment, or NaN."""
    numbers: Floats = np.append(np.nan, trace.numbers)[trace.times.searchsorted(moments, "right")]
    return numbers.clip(-LARGEST, LARGEST)


def _sample_moments(history: History, since: float, until: float) -> Floats:
    moments = np.linspace(since, max(since, until), Parameters.SAMPLES, endpoint=False)
    for first, last in history.outages:
        if last > since and first < until:
            moments = moments[(moments <= first) | (moments >= last)]
    return moments


def _only_rises(trace: Trace) -> bool:
    """A total falls only when it is reset to nothing or, once, when its meter is replaced."""
    numbers = trace.numbers[trace.codes == NUMBER]
    fell = numbers[1:] < numbers[:-1]
    falls = np.count_nonzero(fell)
    if len(fell) - falls < Parameters.LEAST_RISES or falls > Parameters.FALLS_SHARE * len(fell):
        return False
    resets = numbers[1:][fell] <= Parameters.FALLS_SHARE * numbers[:-1][fell]
    return bool(np.count_nonzero(~resets) <= 1 and trace.times[-1] - trace.times[0] >= DAY / 2)


def rate_unit(sensor: SensorInfo) -> tuple[str | None, float]:
    """The unit of a total's rate, and the seconds that the rate is reckoned over."""
    if sensor.unit in ("L", "gal"):
        return f"{sensor.unit}/min", MINUTE
    if sensor.unit in ("Wh", "kWh", "MWh"):
        return sensor.unit.removesuffix("h"), HOUR
    return f"{sensor.unit}/h" if sensor.unit else "an hour", HOUR


def rate_of(history: History, name: str, since: float, until: float) -> Trace:
    """A total's rate, as it was known at each time. A fall is a reset or a new meter, and is passed over."""
    longest = Parameters.LONGEST_STEP
    trace = history.trace(name, since - (4 + Parameters.OVERDUE) * longest, until)
    known = trace.codes == NUMBER
    times, steps = trace.times[known], np.diff(trace.numbers[known], prepend=np.nan)
    times, steps = times[steps > 0], steps[steps > 0]
    gaps = np.diff(times, prepend=-math.inf).clip(1.0, 2 * longest)
    # The first step after a rest is timed by the pace of the steps before the rest.
    pace = np.minimum(gaps, np.append(2 * longest, gaps[:-1]))
    holds = np.where(pace > longest, MINUTE, np.maximum(Parameters.OVERDUE * pace, MINUTE))
    rates = steps / np.minimum(gaps, holds) * rate_unit(history.sensors[name])[1]
    stops = (times + holds)[times + holds < np.append(times[1:], min(until, history.end))]
    changes = np.unique(np.concatenate([trace.times, stops]))
    last_step = times.searchsorted(changes, "right")
    flowing = changes < np.append(-math.inf, times + holds)[last_step]
    codes = np.minimum(trace.codes[trace.times.searchsorted(changes, "right") - 1], NUMBER)
    numbers = np.where(codes == NUMBER, np.append(0.0, rates)[last_step] * flowing, np.nan)
    return Trace(changes, numbers, codes, ()).between(since, until)


def _profile(sensor: SensorInfo, role: SensorRole | None, trace: Trace, samples: Floats) -> Profile:
    quantity, numeric, words = quantity_of(sensor), has_amounts(trace), _words(sensor.name)
    if role is None and is_alarm(sensor, trace):
        return Profile("alarm")
    known = np.sort(samples[~np.isnan(samples)])
    if not len(known):  # it has only just been heard
        known = np.sort(trace.numbers[trace.codes == NUMBER]).clip(-LARGEST, LARGEST)
    numeric |= bool(len(known) and (sensor.unit or role in ("load", "total", "supply", "level")))
    if role is None and numeric and not quantity and words[-1:] == ("light",):
        return Profile("input", "illuminance", "daylight", numeric)  # a lamp would read on and off
    if role is None and numeric and (sensor.device_class in ("motion", "occupancy") or "position" in words):
        return Profile("input", quantity, "mode", numeric)  # how busy a room is, or how far a blind is open
    if role == "input":
        return Profile(role, quantity, _input_kind(sensor) or "mode", numeric)
    if role in ("alarm", "event", "battery") or not (numeric and len(known)):
        return Profile(role or "state", quantity)
    floor = float(known[len(known) // 20])
    peak = _usual_peak(trace, floor)
    trickles = floor == 0 and quantity not in ("power", "current")
    margin = (Parameters.TRICKLE if trickles else Parameters.RUNNING) * (peak - floor)
    on_above = floor + max(margin, Parameters.LEAST_WATTS if sensor.unit == "W" else 0.0)
    behaves = role if role and role != "total" else _behaviour(sensor, trace, known, floor, peak, on_above)
    if behaves == "input":
        return Profile(role or behaves, quantity, "set_point", numeric)
    return Profile(role or behaves, quantity, "", True, floor, peak, on_above if behaves == "load" else None)


def _usual_peak(trace: Trace, floor: float) -> float:
    """The median of each day's highest reading, over the days on which it was really used."""
    days = np.flatnonzero(np.diff(trace.times // DAY, prepend=-math.inf))
    peaks = np.fmax.reduceat(trace.numbers, days)
    peaks = np.sort(peaks[peaks > floor]).clip(max=LARGEST)
    if not len(peaks):
        return floor
    second_highest = peaks[-2:][0]
    used = peaks[peaks - floor >= Parameters.LOW_FLOOR * (second_highest - floor)]
    return float(used[len(used) // 2])


def _behaviour(
    sensor: SensorInfo, trace: Trace, known: Floats, floor: float, peak: float, on_above: float
) -> SensorRole:
    """`known` are samples of its readings, in rising order."""
    quantity, words = quantity_of(sensor), name_words(sensor)
    metered = quantity in _METERED
    if quantity and not metered:
        return "level"
    if not metered and floor > 0 and _is_set_by_hand(trace):
        return "input"
    idle = known[known <= on_above]
    if len(idle) >= Parameters.IDLE_SHARE * len(known) and abs(floor) <= Parameters.LOW_FLOOR * peak:
        # A house's floor is never still, since its fridge comes and goes. An idle appliance's is.
        is_still = idle[len(idle) * 4 // 5] <= 1.25 * floor
        is_off = floor <= Parameters.TRICKLE * peak
        is_load = (is_off and is_still) if words & _SUPPLIES else (is_off or is_still)
        return "load" if is_load or floor == 0 or words & MACHINES else "supply"
    if metered and words & MACHINES and 0 <= floor < peak / 2:
        return "load"
    return "supply" if quantity in ("power", "current") else "level"


def _is_set_by_hand(trace: Trace) -> bool:
    """Unlike a coarse sensor, which moves one step at a time, a set-point jumps."""
    known = trace.codes == NUMBER
    numbers, lengths = trace.numbers[known], np.diff(trace.times[known])
    if len(lengths) < Parameters.MOST_SETTINGS or np.median(lengths) < Parameters.LEAST_SETTING:
        return False
    values = np.unique(numbers)
    if not 1 < len(values) <= 2 * Parameters.MOST_SETTINGS or np.any(2 * values % 1):
        return False
    return bool(len(values) == 2 or np.median(np.abs(np.diff(numbers))) >= 2)


def column_quantiles(table: Floats, *shares: float) -> Floats:
    """A row for each share. NaN is left out, and a column with nothing else gives NaN."""
    if not len(table):
        return np.full((len(shares), table.shape[1]), np.nan)
    ordered, last = np.sort(table, axis=0), np.maximum(len(table) - np.isnan(table).sum(axis=0) - 1, 0)
    rows = np.rint(np.outer(shares, last)).astype(np.int64)
    return ordered[rows, np.arange(table.shape[1])]


def _correlations(table: Floats) -> Floats:
    """Between columns, each pair over the rows that both have."""
    known = ~np.isnan(table)
    filled = np.where(known, table, 0)
    centred = np.where(known, filled - filled.sum(axis=0) / np.maximum(known.sum(axis=0), 1), 0)
    centred /= np.maximum(np.abs(centred).max(axis=0, initial=0), 1e-30)
    squares = (centred**2).T @ known
    correlations: Floats = centred.T @ centred / np.sqrt(np.maximum(squares * squares.T, 1e-12))
    return correlations


def _connected(names: Sequence[str], linked: Bools, least: int) -> list[Group]:
    groups, free = [], np.ones(len(names), bool)
    while free.any():
        members = newest = np.arange(len(names)) == free.argmax()
        while (newest := linked[newest].any(axis=0) & ~members).any():
            members = members | newest
        free &= ~members
        groups.append(tuple(names[each] for each in np.flatnonzero(members).tolist()))
    return [group for group in groups if len(group) >= least]


def _by_quantity(sensors: Mapping[str, SensorInfo], names: Iterable[str]) -> list[list[str]]:
    kinds = defaultdict(list)
    for name in names:
        kinds[quantity_of(sensors[name]), sensors[name].unit].append(name)
    return [names for names in kinds.values() if len(names) > 1]


def _peers(
    sensors: Mapping[str, SensorInfo], profiles: Mapping[str, Profile], samples: Mapping[str, Floats]
) -> list[Group]:
    levels = (
        n for n, each in profiles.items() if each.role == "level" and each.numeric and not each.on_above
    )
    groups = []
    for names in _by_quantity(sensors, levels):
        table = np.column_stack([samples[name] for name in names])
        low, median, high = column_quantiles(table, 0.1, 0.5, 0.9)
        wider, narrower = np.maximum.outer(high - low, high - low), np.minimum.outer(high - low, high - low)
        least = Parameters.NAMED_CORRELATION if profiles[names[0]].quantity else Parameters.PEER_CORRELATION
        linked = _correlations(table.clip(low, high)) >= least
        linked &= wider <= Parameters.PEER_SPREADS * narrower
        linked &= np.abs(median[:, None] - median) <= Parameters.PEER_DISTANCE * wider
        groups += _connected(names, linked, Parameters.LEAST_PEERS)
    return groups


def twins_output(shares: Floats) -> Floats:
    """What a healthy twin gives at each moment: nearly the most, since several may fail at once."""
    output: Floats = column_quantiles(shares.T, 0.85)[0]
    return output


def _twins(
    sensors: Mapping[str, SensorInfo], profiles: Mapping[str, Profile], samples: Mapping[str, Floats]
) -> list[Group]:
    groups = []
    for names in _by_quantity(sensors, (name for name, each in profiles.items() if each.on_above)):
        shares = np.column_stack([samples[name] / max(profiles[name].peak, 1e-30) for name in names])
        running = np.where(np.isnan(shares), np.nan, shares > Parameters.RUNNING)
        for group in _connected(names, _correlations(running) >= Parameters.TWIN_CORRELATION, 2):
            table = shares[:, [names.index(name) for name in group]]
            output = twins_output(table)
            ratios = table[output > Parameters.TWINS_BUSY] / output[output > Parameters.TWINS_BUSY, None]
            low, high = column_quantiles(np.where(ratios > Parameters.RUNNING, ratios, np.nan), 0.25, 0.75)
            close = [
                name for name, gap in zip(group, high - low, strict=True) if gap < 2 * Parameters.TWIN_SCATTER
            ]
            if len(close) >= (2 if name_words(sensors[group[0]]) & MACHINES else Parameters.LEAST_PEERS):
                groups.append((*close, *_dead_namesakes(close, profiles)))
    return groups


def _dead_namesakes(twins: Sequence[str], profiles: Mapping[str, Profile]) -> list[str]:
    """An inverter that has never run shows no likeness, but its name differs from theirs only in a number."""
    patterns = {re.sub(r"\d+", "#", name) for name in twins}
    dead = (name for name, each in profiles.items() if each.peak == each.floor == 0)
    return [name for name in dead if {re.sub(r"\d+", "#", name)} == patterns]


def _set_points(sensors: Mapping[str, SensorInfo], profiles: Mapping[str, Profile]) -> dict[str, Group]:
    """A set-point governs the levels whose names have all the words that say where it is."""
    found: dict[str, Group] = defaultdict(tuple)
    levels = {name: set(_words(name)) for name, each in profiles.items() if each.role == "level"}
    for name, profile in profiles.items():
        if profile.input_kind == "set_point" and profile.numeric:
            place = set(_words(name)) - _SET_POINTS - _SET_POINT_QUALIFIERS
            for level, words in levels.items():
                alike = profiles[level].quantity in (profile.quantity, profile.quantity or "temperature")
                same_device = sensors[name].field and sensors[name].device == sensors[level].device
                if alike and (place <= words if place else same_device or len(levels) == 1):
                    found[level] += (name,)
    return dict(found)


def _contains(supply: Floats, load: Floats) -> bool:
    """Whether the supply nearly always reads at least what the load does while that runs hard."""
    running = (load > np.fmax.reduce(load, initial=0) / 4) & ~np.isnan(supply)
    return bool(running.any() and np.mean(supply[running] >= 0.8 * load[running]) >= 0.8)
