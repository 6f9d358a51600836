"""From links to facts: one wording for each set of sensors, and one fact for all the rooms that repeat it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain, combinations, compress

import numpy as np

from gateway.core.arrays import Ints
from gateway.core.readings import SensorInfo
from gateway.findings import weights
from gateway.findings.muting import Muted, finding_id
from gateway.findings.rules.appeal import appeal, is_exclusion
from gateway.findings.rules.dependence import Link
from gateway.findings.rules.movements import Movements
from gateway.findings.rules.occasions import occasions_of
from gateway.findings.rules.rhythm import beyond_rhythm
from gateway.findings.rules.rooms import Pattern, pattern_of, rooms_of
from gateway.findings.series import meanings
from gateway.findings.series.restatements import subjects
from gateway.findings.series.series import Series
from gateway.history import History
from gateway.history.memory import NO_HISTORY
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
    series: Series, links: list[Link], history: History, movements: Movements, budget: Budget
) -> list[Fact]:
    """Leave out what restates one quantity or only shares its hours, and word the rest."""
    sensors = history.sensors
    pairs = [link.rule for link in links if len(link.rule) == 2 and not movements.differ(link.rule)]
    subject = subjects(series, np.array(pairs, np.int64).reshape(-1, 2), sensors)
    groups: dict[About, list[Link]] = defaultdict(list)
    appeals = {id(link): appeal(series, link) for link in links}
    for link in sorted(links, key=lambda link: -appeals[id(link)]):
        if len(about := frozenset(subject[link.rule].tolist())) == len(link.rule):
            groups[about].append(link)
    # Once readings have proved two sensors' link, its wordings need no second test.
    moving = {about for about, group in groups.items() if any(link.by_movement for link in group)}
    best = [(about, link) for about, group in groups.items() for link in group[:WORDINGS]]
    tested = [(about, link) for about, link in best if about not in moving]
    patterns = [pattern_of(series, link.rule, sensors) for _, link in tested]
    # Any two rooms may look alike by their hours alone, so only a pattern within a room vouches for others.
    vouching = [pattern if pattern and not pattern.between_rooms else None for pattern in patterns]
    facts: dict[About, Fact] = {}
    passed = compress(tested, beyond_rhythm(series, [link.rule for _, link in tested], budget, vouching))
    for about, link in chain(passed, (entry for entry in best if entry[0] in moving)):
        if about in facts and appeals[id(link)] <= facts[about].appeal:
            continue  # its occasions could only lower it, and are dear to count
        value = appeals[id(link)] * _steadiness(series, link.rule, history)
        if about not in facts or value > facts[about].appeal:
            facts[about] = Fact(link, about, value, groups[about])
    _lift_above_shadows(facts)
    return list(facts.values())


def _steadiness(series: Series, rule: Ints, history: History) -> float:
    """A door may open and shut between two snapshots. A number seldom does so, and is dear to read."""
    has_number = any(meanings.is_numeric(series.items[item]) for item in rule)
    held = occasions_of(series, rule, NO_HISTORY if has_number else history).held
    return 1 - weights.UNSTEADY * np.count_nonzero(~held) / max(len(held), 1)


def _lift_above_shadows(facts: Mapping[About, Fact]) -> None:
    """If two conditions tell the whole story, the pairs among them must not come first."""
    for about, fact in facts.items():
        for pair in filter(None, map(facts.get, map(frozenset, combinations(about, 2)))):
            if fact.link.shares.correlation >= pair.link.shares.correlation + SHADOW:
                fact.appeal = max(fact.appeal, float(np.nextafter(pair.appeal, np.inf)))


def folded(
    series: Series, facts: list[Fact], sensors: Mapping[str, SensorInfo], movements: Movements
) -> list[Fact]:
    """Of the facts that differ only in their room, the closest stands for all, with the best one's appeal."""

    def rooms(fact: Fact) -> list[str]:
        return rooms_of([series.items[item] for item in fact.link.rule], sensors)

    kept: list[Fact] = []
    families: dict[Pattern, list[Fact]] = defaultdict(list)
    for fact in sorted(facts, key=lambda fact: (is_exclusion(series, fact.link.rule), -fact.appeal)):
        pattern = pattern_of(series, fact.link.rule, sensors)
        (kept if pattern is None else families[pattern]).append(fact)
    for pattern, family in families.items():
        # Between rooms, moving together is the whole claim, however well each room's bins happen to show it.
        least = 0 if pattern.between_rooms else weights.EXAMPLE * family[0].appeal
        fit = [fact for fact in family if fact.appeal >= least]
        leader = max(fit, key=lambda fact: movements.closeness(fact.link.rule))
        leader.appeal = family[0].appeal
        for fact in family:
            (kept if set(rooms(fact)) == set(rooms(leader)) else leader.repeats).append(fact)
        if leader.repeats:
            leader.rooms = list(
                dict.fromkeys(room for fact in (leader, *leader.repeats) for room in rooms(fact))
            )
    return kept
