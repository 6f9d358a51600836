"""Bins and error codes, learnt from a sensor's values."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gateway.api.status import LearntRow
from gateway.config.ingest import SensorRule
from gateway.core.arrays import Floats, Ints
from gateway.core.calendar import HOUR
from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.core.units import scale_of_unit
from gateway.sensors.fields import Names
from gateway.sensors.items import Meaning, Namer
from gateway.sensors.values import Scale, spell

# How edges are found. The manual promises MIN_VALUES; the shares are tuned for bins that read well.
# With fewer values than this, the built-in bins say more than learnt ones would.
MIN_VALUES = 20
_MAX_LEVELS = 5  # so few different values are settings or states, and each is a bin
_KEPT_EXTREMES = 5  # at each end: together, more than those levels and any error codes
_LEAST_SHARE = 0.08  # of the values, in any bin
_TWO_STATES = 0.9  # the share of the variance that two bins must explain, for there to be no third
_SLACK = 0.035  # the share of the values that an edge may pass on its way to a round number
_GLITCHES = 0.01  # the share of the values, at each end, that is clipped
_LONG_TAIL = 4  # how many times further the values reach above their median than below
_LEAST_SAMPLED, _MOST_SAMPLED = 2_000, 50_000  # resource limits

# What loggers write for "no reading". No other number is ever taken for an error code.
_LARGE_CODES = frozenset({-9999, -32768, 32767, 65535, 99999})
ERROR_CODES = _LARGE_CODES | {-99, -127, -200, -999, -99.9, -999.9, 999, 999.9, 9999}
# These flow both ways and hold at round limits, as a battery that charges at -200 W does.
_FLOWS = Names.anywhere(
    ("*power", "current", "flow", "watts", "k_w", "kw", "w", "grid", "battery", "*charge", "load")
)
_FLOW_UNITS = ("W", "A", "VA", "var", "L/min")

# When the daemon learns bins. The manual promises LEAST_WATCHED; the shares are tuned to relabel seldom.
# Less than this may show only the range of the hour.
LEAST_WATCHED = 6 * HOUR
# Bins serve if they explain this share of a number's variance...
_EXPLAINED = 0.7
# ...or if learnt ones would explain less than this much more.
_LEAST_GAIN = 0.1
# Learning again renames items again, so learnt bins are kept until they explain less than this.
_STILL_EXPLAINED = 0.4
# A scale fits a number's states if, for each, one bin holds this share of its time.
_WHOLE = 0.9
_ANY_NUMBER = Scale.built_in()


class Sample(NamedTuple):
    """The numbers that one sensor read, in any order."""

    meaning: Meaning
    values: Floats
    seconds: float  # how long it was watched


def learn(samples: Iterable[Sample], pooled: bool) -> dict[str, SensorRule]:
    """Rules by sensor name. `pooled` gives a field the same bins on every device, as message mode needs."""
    groups: dict[str, list[Sample]] = {}
    for sample in samples:
        groups.setdefault((pooled and sample.meaning.field) or sample.meaning.name, []).append(sample)
    rules: dict[str, SensorRule] = {}
    for name, group in groups.items():
        values = np.concatenate([each.values[each.meaning.allowed(each.values)] for each in group])
        if rule := learn_rule(name, values, codes_for(group[0].meaning.info)):
            rules |= {each.meaning.name: rule for each in group}
    return rules


def sample_of(meaning: Meaning, trace: Trace, until: float) -> Sample:
    """The numbers that a sensor held at even times, so that each counts by how long it lasted."""
    numbers = trace.numbers[trace.codes == NUMBER]
    if not len(numbers):
        return Sample(meaning, numbers, 0.0)
    count = min(max(_LEAST_SAMPLED, 4 * len(numbers)), _MOST_SAMPLED)
    times = np.linspace(trace.times[0], max(until, trace.times[-1]), count)
    held = np.repeat(trace.numbers, np.diff(np.searchsorted(times, trace.times), append=count))
    levels = np.unique(numbers)
    # Brief values fall between those times. Yet an error code is among the extremes, and a sensor that rests
    # nearly always must not seem to have only a few levels.
    brief = np.delete(levels, np.s_[_KEPT_EXTREMES:-_KEPT_EXTREMES])
    return Sample(meaning, np.concatenate((held[~np.isnan(held)], brief)), float(times[-1] - times[0]))


def codes_for(info: SensorInfo) -> frozenset[float]:
    """The numbers that could be error codes of this sensor."""
    flows = info.name in _FLOWS or scale_of_unit(info.unit or "").base in _FLOW_UNITS
    return _LARGE_CODES if flows else ERROR_CODES


def learn_rule(match: str, values: Floats, codes: frozenset[float] = ERROR_CODES) -> SensorRule | None:
    if len(values) < MIN_VALUES:
        return None
    ordered = np.sort(values)
    levels = ordered[np.diff(ordered, prepend=-np.inf) > 0]
    if missing := _error_codes(levels, codes):
        ordered, levels = (each[~np.isin(each, missing)] for each in (ordered, levels))
    if len(levels) < 2 or np.array_equal(levels, (0, 1)):
        return SensorRule(match=match, missing=missing) if missing else None
    if len(levels) <= _MAX_LEVELS:
        edges = levels[1:].tolist()
    else:
        thinned = ordered[:: math.ceil(len(ordered) / _MOST_SAMPLED)]
        edges = sorted({_round_edge(thinned, cut) for cut in _cuts(thinned)})
    if not edges:
        return SensorRule(match=match, missing=missing) if missing else None
    return SensorRule(match=match, edges=tuple(edges), labels=_labels(levels, edges), missing=missing)


def _labels(levels: Floats, edges: list[float]) -> tuple[str, ...] | None:
    """A bin that only ever held one value is named after it."""
    bounds = [0, *np.searchsorted(levels, edges), len(levels)]
    ranges = tuple(each.label for each in Scale(edges).bins)
    labels = tuple(
        spell(levels[start]) if stop - start == 1 else label
        for label, (start, stop) in zip(ranges, pairwise(bounds), strict=True)
    )
    return None if labels == ranges else labels


def _error_codes(levels: Floats, codes: frozenset[float]) -> tuple[float, ...]:
    """The usual codes among the extremes, if they stand well apart from all the other values."""
    found = []
    while len(levels) > 1 and levels[0] < 0 and levels[0] in codes:
        if levels[1] < 0 and levels[1] - levels[0] <= levels[-1] - levels[1] and levels[1] not in codes:
            break
        found.append(float(levels[0]))
        levels = levels[1:]
    if len(levels) > 1 and levels[-1] in codes and levels[-1] > 2 * abs(levels[-2]):
        found.append(float(levels[-1]))
    return tuple(found)


def _cuts(ordered: Floats) -> list[int]:
    """Where to cut the sorted values: at the natural breaks, which leave the least variance within bins."""
    size = len(ordered)
    resting = int(np.searchsorted(ordered, ordered[0], "right"))
    if resting >= (1 - 2 * _LEAST_SHARE) * size:
        return [resting] if resting < size else []
    grid = ordered[np.linspace(0, size - 1, 101).astype(np.int64)]
    places = np.unique(np.concatenate([np.searchsorted(ordered, grid, side) for side in ("left", "right")]))
    places = places[(places >= _LEAST_SHARE * size) & (places <= (1 - _LEAST_SHARE) * size)]
    if not len(places):
        return _around_the_mode(ordered)
    normalised = _normalised(ordered)
    sums = np.concatenate(([0], np.cumsum(normalised)))

    def explained(start: Ints | int, stop: Ints | int) -> Floats:
        return np.asarray((sums[stop] - sums[start]) ** 2 / np.maximum(stop - start, 1))

    in_two = explained(0, places) + explained(places, size)
    lower, upper = places[:, None], places[None, :]
    in_three = explained(0, lower) + explained(lower, upper) + explained(upper, size)
    in_three[upper - lower < _LEAST_SHARE * size] = -1
    if in_two.max() >= _TWO_STATES * np.sum(normalised**2) or in_three.max() < 0:
        return [int(places[in_two.argmax()])]
    return [int(places[at]) for at in np.unravel_index(in_three.argmax(), in_three.shape)]


def explained_share(cuts: Sequence[float], values: Floats) -> float:
    """The share of the values' variance that lies between bins with these cuts, and not within them."""
    values = np.sort(values)
    normalised, bins = _normalised(values), np.searchsorted(cuts, values, "right")
    between = np.sum(np.bincount(bins, normalised) ** 2 / np.maximum(np.bincount(bins), 1))
    return float(between / total) if (total := normalised @ normalised) else 1.0


def _around_the_mode(ordered: Floats) -> list[int]:
    mode = ordered[len(ordered) // 2]
    sides = (int(np.searchsorted(ordered, mode, "left")), int(np.searchsorted(ordered, mode, "right")))
    return [cut for cut in sides if 0 < cut < len(ordered)]


def _normalised(ordered: Floats) -> Floats:
    """Centred, with glitches clipped, and a long upper tail (light, power) drawn in."""
    low, median, high = (
        ordered[round(share * (len(ordered) - 1))] for share in (_GLITCHES, 0.5, 1 - _GLITCHES)
    )
    normalised = (np.clip(ordered, low, high) / 2 - low / 2) / ((high / 2 - low / 2) or 1)
    if low >= 0 and high - median > _LONG_TAIL * (median - low):
        normalised = np.sqrt(normalised)
    return np.asarray(normalised - normalised.mean())


def _round_edge(ordered: Floats, cut: int) -> float:
    """The roundest number that cuts the values at nearly the same place."""
    slack = int(_SLACK * min(len(ordered), 4 * cut, 4 * (len(ordered) - cut)))
    below, above = float(ordered[cut - 1 - slack]), float(ordered[cut + slack])
    target = float(ordered[cut - 1] / 2 + ordered[cut] / 2)
    top = math.floor(math.log10(max(abs(below), abs(above))))
    for power in range(top, max(top - 16, -300), -1):
        for digit in (5, 1):
            step = digit * 10.0**power
            near = (float(f"{(math.floor(target / step) + up) * digit}e{power}") for up in (0, 1))
            if fitting := [edge for edge in near if below < edge <= above]:
                return min(fitting, key=lambda edge: abs(edge - target))
    return float(ordered[cut])


class LearntBins(NamedTuple):
    """Edges found in a sensor's history, and the error codes found with them."""

    edges: tuple[float, ...]
    missing: tuple[float, ...] = ()

    def rule(self) -> SensorRule:
        return SensorRule(match="*", edges=self.edges, missing=self.missing)


def propose_bins(namer: Namer, info: SensorInfo, trace: Trace, until: float) -> LearntBins | None:
    """Better bins, or None if the sensor's present ones are the owner's, or work."""
    if info.role != "state" or namer.shared_items or namer.rule(info.source or info.name).edges:
        return None
    meaning = namer.meaning_of(info)
    sample = sample_of(meaning, trace, until)
    if sample.seconds < LEAST_WATCHED or np.count_nonzero(trace.codes == NUMBER) < MIN_VALUES:
        return None
    rule = learn_rule(info.name, sample.values[meaning.allowed(sample.values)], codes_for(info))
    if rule is None or rule.edges is None:
        return None
    missing = (*meaning.rule.missing, *rule.missing)
    values = sample.values[~np.isin(sample.values, missing)]
    return None if _serve_as_well(meaning, rule.edges, values) else LearntBins(rule.edges, missing)


def _serve_as_well(meaning: Meaning, learnt: Sequence[float], values: Floats) -> bool:
    """Whether a sensor's present bins serve about as well as the learnt ones would."""
    cuts = meaning.scale.cuts
    enough = _STILL_EXPLAINED if meaning.rule.edges else _EXPLAINED
    if explained_share(cuts, values) < min(enough, explained_share(learnt, values) - _LEAST_GAIN):
        return False
    # The scale for a number of no known kind is only a guess, and may cut "on" into many pieces.
    is_guess = not meaning.rule.edges and cuts == _ANY_NUMBER.cuts
    states, bins = np.searchsorted(learnt, values, "right"), np.searchsorted(cuts, values, "right")
    pieces = (np.bincount(bins[states == state]) for state in np.unique(states))
    return not is_guess or all(counts.max() >= _WHOLE * counts.sum() for counts in pieces)


def learnt_rows(learnt: Mapping[str, SensorRule]) -> list[LearntRow]:
    return [
        {
            "sensor": name,
            "edges": list(rule.edges),
            "sentence": f"The built-in bins did not fit {name}, so it is now cut at "
            f"{' and '.join(map(spell, rule.edges))}.",
        }
        for name, rule in sorted(learnt.items())
        if rule.edges
    ]
