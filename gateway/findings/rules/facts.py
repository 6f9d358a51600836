"""From significant rules to a ranked list that states each fact once.

The rules about one set of sensors are wordings of one fact. Facts that differ only in their room are one too.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain, combinations, compress
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats, Ints, Words
from gateway.core.states import is_active
from gateway.findings.muting import Muted
from gateway.findings.relations import Relations
from gateway.findings.rules import scores
from gateway.findings.rules.dependence import Link
from gateway.findings.rules.movements import Movements
from gateway.findings.rules.occasions import Records, rule_id
from gateway.findings.rules.rhythm import beyond_rhythm
from gateway.findings.stats import bits, meanings
from gateway.findings.stats.duplicates import subjects
from gateway.findings.stats.series import Series
from gateway.mining.budget import Budget

# Promise in the manual.
_FEW_OCCASIONS = 1 / 3  # a rule that holds on fewer rests on a few long spells

# Resource limits.
_WORDINGS = 3  # of a fact, that are tested: the most interesting is not always the best proven
_SAMPLE_WORDS = 256  # of their bitmaps, on which rules are compared with each other

# Tuned on the public recordings.
_WHOLE_STORY = 0.1  # a longer rule whose correlation is this much higher comes before the pairs within it
_GOOD_EXAMPLE = 0.6  # of the best room's interest: a room with less is a poor example of a repeated fact
_MENTION = 0.25  # a fact is marked down by this for each time that one of its sensors has been listed
_OVERLAP = 0.5  # and by this for each listed rule that is about the same moments
_LEAST_OVERLAP, _MOST_OVERLAP = 0.25, 2.5  # squared correlations: less is ignored, and more in all drops it

_HIGH, _LOW = "high", "low"
_OPPOSITE = {_HIGH: _LOW, _LOW: _HIGH}

Subjects = frozenset[int]  # sensors, with duplicates taken as one


@dataclass
class Fact:
    """What a set of sensors has to say."""

    link: Link  # its best wording
    subjects: Subjects
    interest: float
    wordings: list[Link]  # all of them
    repeats: list["Fact"] = field(default_factory=list)  # the same in other rooms
    rooms: list[str] = field(default_factory=list)  # its own first, if it has repeats

    def is_muted(self, series: Series, muted: Muted) -> bool:
        """By the id of any wording in any room, so that it does not come back in other words."""
        links = (link for fact in (self, *self.repeats) for link in fact.wordings)
        return bool(muted.targets) and any(muted.hides(rule_id(series, link.rule), []) for link in links)


class _Pattern(NamedTuple):
    """What a rule says once its room is taken away."""

    readings: tuple[tuple[str, str], ...]  # what each sensor measures, and how it stands
    between_rooms: bool


def facts_of(
    records: Records,
    links: list[Link],
    relations: Relations,
    movements: Movements,
    budget: Budget,
    *,
    asked: bool,
) -> list[Fact]:
    """The best wording of each fact. If the outcome was `asked` for, duller ones count too."""
    series = records.series
    pairs = [link.rule for link in links if len(link.rule) == 2 and not movements.differ(link.rule)]
    subject = subjects(series, np.array(pairs, np.int64).reshape(-1, 2), relations.sensors)
    interests = {id(link): scores.interest(series, link) for link in links}
    groups: dict[Subjects, list[Link]] = defaultdict(list)
    for link in sorted(links, key=lambda link: -interests[id(link)]):
        about = frozenset(subject[link.rule].tolist())
        if len(about) == len(link.rule) and not scores.is_obvious(series, link, relations):
            groups[about].append(link)
    best = []
    for about, group in groups.items():
        wanted = [link for link in group if asked or not scores.is_unremarkable(series, link, relations)]
        best += [(about, link) for link in wanted[:_WORDINGS]]
    # Once readings have proved two sensors' link, its wordings need no second test.
    moving = {about for about, group in groups.items() if any(link.by_movement for link in group)}
    tested = [(about, link) for about, link in best if about not in moving]
    patterns = [_pattern_of(series, link.rule, relations) for _, link in tested]
    # Any two rooms may look alike by their hours alone, so only a pattern within a room counts for others.
    patterns = [pattern if pattern and not pattern.between_rooms else None for pattern in patterns]
    rules, untested = [link.rule for _, link in tested], len(groups.keys() - dict(best).keys() - moving)
    passed = compress(tested, beyond_rhythm(series, rules, budget, patterns, untested))
    facts: dict[Subjects, Fact] = {}
    for about, link in chain(passed, (entry for entry in best if entry[0] in moving)):
        if about in facts and interests[id(link)] <= facts[about].interest:
            continue  # its occasions could only lower it
        held = records.quickly(link.rule).held
        if not asked and records.is_on_record(link.rule) and held.sum() < _FEW_OCCASIONS * len(held):
            continue
        value = interests[id(link)] * scores.steadiness(held)
        if about not in facts or value > facts[about].interest:
            facts[about] = Fact(link, about, value, groups[about])
    for about, fact in facts.items():
        for pair in filter(None, map(facts.get, map(frozenset, combinations(about, 2)))):
            if fact.link.shares.correlation >= pair.link.shares.correlation + _WHOLE_STORY:
                fact.interest = max(fact.interest, float(np.nextafter(pair.interest, np.inf)))
    lines = _by_room(series, list(facts.values()), relations, movements)
    return lines if asked else _without_shared_air(series, lines, relations)


def _without_shared_air(series: Series, facts: list[Fact], relations: Relations) -> list[Fact]:
    """That two rooms warm up together may be worth knowing. That a whole building does is not.

    Nor is it that CO2 and humidity rise together, once it is told that people raise one of them.
    """

    def is_air(fact: Fact) -> bool:
        return all(map(relations.is_air, series.sensor_names(fact.link.rule)))

    def is_shared(fact: Fact) -> bool:
        is_everywhere = bool(fact.repeats) and move_together(series, fact.link.rule, relations)
        return is_everywhere or not explained.isdisjoint(series.sensor_names(fact.link.rule))

    with_cause = (each for fact in facts if not is_air(fact) for each in (fact, *fact.repeats))
    explained = {name for fact in with_cause for name in series.sensor_names(fact.link.rule)}
    return [fact for fact in facts if not (is_air(fact) and is_shared(fact))]


def rooms_of(series: Series, rule: Ints, relations: Relations) -> list[str]:
    return list(dict.fromkeys(map(relations.room, series.sensor_names(rule))))


def move_together(series: Series, rule: Ints, relations: Relations) -> bool:
    """Whether it only says that two levels of one quantity are high, or low, at the same times."""
    if len(rule) != 2 or series.is_clock[rule].any() or series.sides[rule].prod() < 0:
        return False
    return relations.are_alike(*series.sensor_names(rule))


def _pattern_of(series: Series, rule: Ints, relations: Relations) -> _Pattern | None:
    """None unless the rule stays in one room, or says that one quantity goes the same way in several."""
    names = series.sensor_names(rule)
    if move_together(series, rule, relations) or (names and all(map(relations.is_set_point, names))):
        return _Pattern(((relations.measures(names[0]), ""),), between_rooms=True)
    if len(rooms_of(series, rule, relations)) != 1 or not any(map(relations.measures, names)):
        return None
    readings = sorted(
        (relations.measures(meanings.sensor_of(series.items[at])), _standing(series, at)) for at in rule
    )
    if len(readings) == 2 and all(standing in _OPPOSITE for _, standing in readings):
        # "Lit when busy" and "empty when dark" are one fact.
        readings = min(readings, sorted((what, _OPPOSITE[standing]) for what, standing in readings))
    return _Pattern(tuple(readings), between_rooms=False)


def _standing(series: Series, at: int) -> str:
    """High, low or a word. Each room has its own bins, so their edges are left out."""
    label = meanings.label_of(series.items[at])
    is_high = series.sides[at] >= 0 if meanings.is_numeric(series.items[at]) else is_active(label)
    return label if is_high is None else _HIGH if is_high else _LOW


def _by_room(series: Series, facts: list[Fact], relations: Relations, movements: Movements) -> list[Fact]:
    """Of the facts that differ only in their room, the closest stands for all, in the best one's place."""

    def rooms(fact: Fact) -> list[str]:
        return rooms_of(series, fact.link.rule, relations)

    kept: list[Fact] = []
    families: dict[_Pattern, list[Fact]] = defaultdict(list)
    for fact in sorted(facts, key=lambda fact: (scores.is_exclusion(series, fact.link.rule), -fact.interest)):
        pattern = _pattern_of(series, fact.link.rule, relations)
        (kept if pattern is None else families[pattern]).append(fact)
    for pattern, family in families.items():
        # Between rooms, moving together is the whole claim, however well each room's bins happen to show it.
        least = 0 if pattern.between_rooms else _GOOD_EXAMPLE * family[0].interest
        fit = [fact for fact in family if fact.interest >= least]
        leader = max(fit, key=lambda fact: movements.closeness(fact.link.rule))
        leader.interest = family[0].interest
        for fact in family:
            is_own = fact is leader or (not pattern.between_rooms and rooms(fact) == rooms(leader))
            (kept if is_own else leader.repeats).append(fact)
        if leader.repeats:
            leader.rooms = list(
                dict.fromkeys(room for fact in (leader, *leader.repeats) for room in rooms(fact))
            )
    return kept


def rank(series: Series, facts: list[Fact], budget: Budget) -> list[Fact]:
    """Take the best fact, mark down or drop those that overlap it, and repeat. Exclusions go last."""
    if not facts:
        return []
    coverage, components = _Coverage(series, facts), _Components(series)
    width = max(len(fact.subjects) for fact in facts)
    members = np.array([[*fact.subjects, *[-1] * (width - len(fact.subjects))] for fact in facts])
    interests = np.array([fact.interest for fact in facts])
    exclusions = np.array([scores.is_exclusion(series, fact.link.rule) for fact in facts])
    overlaps, mentions = np.zeros(len(facts)), np.zeros(len(facts))
    shown: list[Fact] = []
    for waiting in (~exclusions, exclusions):
        while (waiting := waiting & (overlaps < _MOST_OVERLAP)).any() and budget.reason != "cancelled":
            values = interests / (1 + _OVERLAP * overlaps + _MENTION * mentions)
            best = int(np.where(waiting, values, -np.inf).argmax())
            waiting[best] = False
            if components.add(facts[best].subjects):
                shown.append(facts[best])
                overlaps += coverage.overlap(best)
                mentions += np.isin(members, list(facts[best].subjects)).sum(axis=1)
                for repeat in facts[best].repeats:
                    components.add(repeat.subjects)
    return shown


class _Coverage:
    """Which transactions each rule is about."""

    def __init__(self, series: Series, facts: list[Fact]) -> None:
        sample = slice(None, None, -(-len(series.rows) // _SAMPLE_WORDS))
        bitmaps = series.bitmaps[:, sample]
        self._bitmaps: Words = np.array([np.bitwise_and.reduce(bitmaps[fact.link.rule]) for fact in facts])
        self._rows = bits.count(series.rows[sample])
        self._shares = bits.count(self._bitmaps) / self._rows

    def overlap(self, rule: int) -> Floats:
        """Each rule's squared correlation with this one, or 0 if that is slight."""
        both = bits.count(self._bitmaps & self._bitmaps[rule]) / self._rows
        spreads = self._shares * (1 - self._shares)
        squared = (both - self._shares * self._shares[rule]) ** 2 / np.maximum(spreads * spreads[rule], 1e-18)
        return np.where(squared > _LEAST_OVERLAP, squared, 0)


class _Components:
    """The groups of subjects that the rules shown so far connect."""

    def __init__(self, series: Series) -> None:
        self._is_clock = series.is_clock
        self._groups: Ints = np.arange(len(series.items))
        # Two things that each follow the clock may have a link of their own, so the clock joins no group.
        self._clocked: dict[int, list[int]] = defaultdict(list)
        self._refined: set[tuple[int, int]] = set()  # pairs within a rule that has several conditions

    def add(self, about: Subjects) -> bool:
        """Take note of a rule, unless it follows from the others, as a-c does from a-b and b-c."""
        clocks = [subject for subject in about if self._is_clock[subject]]
        others = list(about.difference(clocks))
        groups = set(self._groups[others].tolist())
        connected = len(groups) == 1 and all(
            groups & set(self._groups[self._clocked[clock]]) for clock in clocks
        )
        pairs = set(combinations(sorted(about), 2)) if len(about) > 2 else set()
        if connected and (not pairs or pairs & self._refined):
            return False
        self._refined |= pairs
        for clock in clocks:
            self._clocked[clock] += others
        for group in groups:
            self._groups[self._groups == group] = min(groups)
        return True
