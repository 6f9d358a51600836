"""When the running gateway learns bins by itself: for a number that its bins cannot see vary."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gateway.api.status import LearntRow
from gateway.config.ingest import SensorRule
from gateway.core.arrays import Floats
from gateway.core.calendar import HOUR
from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.sensors.bins import Scale, spell
from gateway.sensors.learning import MIN_VALUES, learn_rule, sample_of, seen_share
from gateway.sensors.meaning import Meaning
from gateway.sensors.naming import Namer

# Less than this may show only the range of the hour.
LEAST_WATCHED = 6 * HOUR
# Bins see a number vary if this share of its variance lies between them...
_SEEN = 0.7
# ...or if learnt ones would see less than this much more.
_LEAST_GAIN = 0.1
# Learning again renames items again, so learnt bins are kept until they see less than this.
_STILL_SEEN = 0.4
# A scale fits a number's states if, for each, one bin holds this share of its time.
_WHOLE = 0.9
_ANY_NUMBER = Scale.built_in()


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
    return None if _work(meaning, rule.edges, values) else LearntBins(rule.edges, missing)


def _work(meaning: Meaning, learnt: Sequence[float], values: Floats) -> bool:
    """Whether a sensor's present bins serve about as well as the learnt ones would."""
    cuts = meaning.scale.cuts
    if seen_share(cuts, values) < min(
        _STILL_SEEN if meaning.rule.edges else _SEEN, seen_share(learnt, values) - _LEAST_GAIN
    ):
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
