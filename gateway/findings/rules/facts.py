"""From links to facts: one wording for each set of sensors, and one fact for all the rooms that repeat it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations, compress

import numpy as np

from gateway.core.arrays import Ints
from gateway.core.items import Item
from gateway.core.readings import SensorInfo
from gateway.findings import weights
from gateway.findings.muting import Muted, finding_id
from gateway.findings.rules.appeal import appeal, is_exclusion
from gateway.findings.rules.closeness import Closeness
from gateway.findings.rules.dependence import Link
from gateway.findings.rules.occasions import occasions_of
from gateway.findings.rules.rhythm import beyond_rhythm
from gateway.findings.rules.rooms import Pattern, pattern_of, rooms_of
from gateway.findings.series.restatements import subjects
from gateway.findings.series.series import Series
from gateway.history import History
from gateway.mining.budget import Budget

# The most appealing wording is not always the one with the best evidence, so this many are tested.
WORDINGS = 3

# A pair is the shadow of a longer rule whose correlation is higher by this much.
SHADOW = 0.1

About = frozenset[int]  # subjects: sensors, with those that restate each other taken as one


@dataclass
class Fact:
    """What a set of sensors has to say."""

    link: Link  # its best wording
    about: About
    appeal: float
    wordings: list[Link]  # all of them
    repeats: list["Fact"] = field(default_factory=list)  # the same in other rooms
    rooms: list[str] = field(default_factory=list)  # its own first, if it has repeats

    def is_muted(self, series: Series, muted: Muted) -> bool:
        """By the id of any wording in any room, so that it does not come back in other words."""
        links = (link for fact in (self, *self.repeats) for link in fact.wordings)
        return bool(muted.targets) and any(muted.hides(rule_id(series, link.rule), []) for link in links)


def rule_id(series: Series, rule: Ints) -> str:
    return finding_id("r", [*series.names(rule[1:]), *series.names(rule[:1])])


def facts_of(
    series: Series, links: list[Link], sensors: Mapping[str, SensorInfo], budget: Budget
) -> list[Fact]:
    """Leave out what restates one quantity or only shares its hours, and word the rest."""
    pairs = np.array([link.rule for link in links if len(link.rule) == 2], np.int64)
    subject = subjects(series, pairs.reshape(-1, 2), sensors)
    groups: dict[About, list[Link]] = defaultdict(list)
    for link in sorted(links, key=lambda link: -appeal(series, link)):
        if len(about := frozenset(subject[link.rule].tolist())) == len(link.rule):
            groups[about].append(link)
    tested = [(about, link) for about, group in groups.items() for link in group[:WORDINGS]]
    patterns = [pattern_of([series.items[item] for item in link.rule], sensors) for _, link in tested]
    # Any two rooms may look alike by their hours alone, so only a pattern within a room vouches for others.
    vouching = [pattern if pattern and not pattern.between_rooms else None for pattern in patterns]
    facts: dict[About, Fact] = {}
    for about, link in compress(
        tested, beyond_rhythm(series, [link.rule for _, link in tested], budget, vouching)
    ):
        if about in facts and appeal(series, link) <= facts[about].appeal:
            continue  # its occasions could only lower it, and are dear to count
        failed = 1 - float(occasions_of(series, link.rule).held.mean())
        value = appeal(series, link) * (1 - weights.UNSTEADY * failed)
        if about not in facts or value > facts[about].appeal:
            facts[about] = Fact(link, about, value, groups[about])
    _lift_above_shadows(facts)
    return list(facts.values())


def _lift_above_shadows(facts: Mapping[About, Fact]) -> None:
    """If two conditions tell the whole story, the pairs among them must not come first."""
    for about, fact in facts.items():
        for pair in filter(None, map(facts.get, map(frozenset, combinations(about, 2)))):
            if fact.link.shares.correlation >= pair.link.shares.correlation + SHADOW:
                fact.appeal = max(fact.appeal, float(np.nextafter(pair.appeal, np.inf)))


def folded(series: Series, facts: list[Fact], history: History) -> list[Fact]:
    """Of the facts that differ only in their room, the closest stands for all, with the best one's appeal."""

    def items(fact: Fact) -> list[Item]:
        return [series.items[item] for item in fact.link.rule]

    def rooms(fact: Fact) -> list[str]:
        return rooms_of(items(fact), history.sensors)

    kept: list[Fact] = []
    families: dict[Pattern, list[Fact]] = defaultdict(list)
    for fact in sorted(facts, key=lambda fact: (is_exclusion(series, fact.link.rule), -fact.appeal)):
        pattern = pattern_of(items(fact), history.sensors)
        (kept if pattern is None else families[pattern]).append(fact)
    closeness = Closeness(series, history)
    for family in families.values():
        fit = [fact for fact in family if fact.appeal >= weights.EXAMPLE * family[0].appeal]
        leader = max(fit, key=lambda fact: closeness.of(fact.link.rule)) if len(fit) > 1 else family[0]
        leader.appeal = family[0].appeal
        for fact in family:
            (kept if set(rooms(fact)) == set(rooms(leader)) else leader.repeats).append(fact)
        if leader.repeats:
            leader.rooms = list(
                dict.fromkeys(room for fact in (leader, *leader.repeats) for room in rooms(fact))
            )
    return kept
