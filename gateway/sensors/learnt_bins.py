"""When the running gateway learns bins by itself: for a number that its bins cannot see vary."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gateway.api.status import LearntRow
from gateway.config.ingest import SensorRule
from gateway.core.arrays import Floats
from gateway.core.calendar import HOUR
from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.sensors.bins import Scale, spell
from gateway.sensors.learning import MIN_VALUES, learn_rule, sample_of
from gateway.sensors.naming import Namer

# Less than this may show only the range of the hour.
LEAST_WATCHED = 6 * HOUR
# Bins are blind if one of them holds the value for this share of the time.
_BLIND = 0.8
# New bins must take at least this share of the time out of the fullest bin.
_LEAST_GAIN = 0.07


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
    rule = learn_rule(info.name, sample.values[meaning.allowed(sample.values)])
    if rule is None or rule.edges is None:
        return None
    missing = (*meaning.rule.missing, *rule.missing)
    values = sample.values[~np.isin(sample.values, missing)]
    fullest = _fullest_share(meaning.scale, values)
    if fullest < _BLIND or fullest - _fullest_share(Scale(rule.edges), values) < _LEAST_GAIN:
        return None
    return LearntBins(rule.edges, missing)


def _fullest_share(scale: Scale, values: Floats) -> float:
    return float(np.bincount(np.searchsorted(scale.cuts, values, "right")).max() / len(values))


def learnt_rows(learnt: Mapping[str, SensorRule]) -> list[LearntRow]:
    return [
        {
            "sensor": name,
            "edges": list(rule.edges),
            "sentence": f"{name} hardly left one built-in bin, so it is now cut at "
            f"{' and '.join(map(spell, rule.edges))}.",
        }
        for name, rule in sorted(learnt.items())
        if rule.edges
    ]
