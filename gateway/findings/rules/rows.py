"""A tested rule as a row of a reply."""

import numpy as np

from gateway.api.findings import Repeat, Rule
from gateway.core.arrays import Ints
from gateway.findings.rules.dependence import Link
from gateway.findings.rules.facts import Fact, rooms_of, rule_id
from gateway.findings.rules.occasions import TrackRecord, counts_of, occasions_of
from gateway.findings.stats import meanings
from gateway.findings.stats.evidence import p_value
from gateway.findings.stats.series import Series
from gateway.history import History
from gateway.mining.measures import rule_row
from gateway.wording.rules import Phrases, tested_rule_sentence


def measured(series: Series, rule: Ints, evidence: float, record: TrackRecord) -> Rule:
    """Support is of all transactions. The other measures are of those in which its sensors are known."""
    counts, named = counts_of(series, rule), _named(series, rule)
    row = rule_row(
        named["if"],
        named["then"],
        count=counts.both,
        body_count=counts.body,
        head_count=counts.head,
        transactions=counts.known,
        p_value=p_value(evidence),
    )
    row["id"], row["sensors"] = named["id"], named["sensors"]
    row["support"], row["known"] = counts.both / len(series), counts.known
    row["occasions"], row["held"] = len(record.held), int(record.held.sum())
    return row


def worded(series: Series, fact: Fact, link: Link, history: History, occasions: slice | None) -> Rule:
    """One wording of a fact, with the times of those of its occasions."""
    record = occasions_of(series, link.rule, history)
    row = measured(series, link.rule, link.evidence, record)
    items = [series.items[item] for item in link.rule]
    if fact.repeats:
        row["rooms"], row["repeats"] = fact.rooms, [_named(series, each.link.rule) for each in fact.repeats]
    others = [room for room in fact.rooms if room not in rooms_of(items, history.sensors)]
    lasts = not any(map(meanings.is_moment, items[1:]))
    row["sentence"] = tested_rule_sentence(Phrases(history.sensors).claim(items), row, others, lasts=lasts)
    if occasions:
        row["evidence"] = {
            "times": record.times[occasions].tolist(),
            "held": record.held[occasions].tolist(),
            "omitted": 0,
        }
    return row


def _named(series: Series, rule: Ints) -> Repeat:
    return {
        "id": rule_id(series, rule),
        "if": series.names(rule[1:]),
        "then": series.names(rule[:1]),
        "sensors": series.sensor_names(np.roll(rule, -1)),
    }
