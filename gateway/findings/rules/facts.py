"""From significant rules to a ranked list that states each fact once."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations, compress
from typing import NamedTuple

import numpy as np

from gateway.core.arrays import Floats, Ints, Words
from gateway.core.items import Item
from gateway.core.readings import SensorInfo
from gateway.findings import weights
from gateway.findings.muting import Muted, finding_id
from gateway.findings.rules.dependence import Link
from gateway.findings.rules.movements import Movements
from gateway.findings.rules.occasions import occasions_of
from gateway.findings.rules.rhythm import beyond_rhythm
from gateway.findings.rules.scores import appeal, is_exclusion
from gateway.findings.stats import bits, meanings
from gateway.findings.stats.duplicates import subjects
from gateway.findings.stats.series import Series
from gateway.history import History
from gateway.history.history import NO_HISTORY
from gateway.mining.budget import Budget
from gateway.wording.readings import title

_SAYS_NOTHING = {"", "value", "state"}  # as a field's name
_WORDS = re.compile(r"[^\W_]+")
_HIGH, _LOW = "high", "low"
_OPPOSITE = {_HIGH: _LOW, _LOW: _HIGH}
_ACTIVE = {"on", "true", "1", "open"}


class Pattern(NamedTuple):
    """Rules with the same pattern state one fact."""

    readings: tuple[tuple[str, str], ...]  # what each sensor measures, and how it stands
    between_rooms: bool


def rooms_of(items: Sequence[Item], sensors: Mapping[str, SensorInfo]) -> list[str]:
    rooms = (_info(item, sensors).room or meanings.device_of(item) for item in items if item.kind != "clock")
    return list(dict.fromkeys(rooms))


def pattern_of(series: Series, rule: Ints, sensors: Mapping[str, SensorInfo]) -> Pattern | None:
    """None unless the rule stays in one room, or says that one quantity goes the same way in several."""
    items = [series.items[at] for at in rule]
    readings = sorted((_measured(series.items[at], sensors), _standing(series, at)) for at in rule)
    measured = {what for what, _ in readings}
    between_rooms = len(rooms_of(items, sensors)) > 1
    if measured <= _SAYS_NOTHING:
        return None
    if between_rooms:
        alike = len(measured) == 1 and all(map(meanings.is_numeric, items))
        opposed = {_HIGH, _LOW} <= {standing for _, standing in readings}
        return Pattern(((measured.pop(), ""),), between_rooms) if alike and not opposed else None
    if len(readings) == 2 and all(standing in _OPPOSITE for _, standing in readings):
        # "Lit when busy" and "empty when dark" are one fact.
        readings = min(readings, sorted((what, _OPPOSITE[standing]) for what, standing in readings))
    return Pattern(tuple(readings), between_rooms)


def _info(item: Item, sensors: Mapping[str, SensorInfo]) -> SensorInfo:
    name = meanings.sensor_of(item)
    return sensors.get(name) or SensorInfo(name)


def _measured(item: Item, sensors: Mapping[str, SensorInfo]) -> str:
    sensor = _info(item, sensors)
    domain = (sensor.entity_id or "").partition(".")[0]
    # Home Assistant gives a lamp or a fan no class: its domain says what it is.
    measured = sensor.device_class or (domain if domain in ("light", "fan") else meanings.field_of(item))
    if measured in _SAYS_NOTHING and sensor.room:
        # A light and a heater both have a "state". Only the rest of their names tells them apart.
        own = _WORDS.findall(title(sensor).casefold())
        return " ".join(word for word in own if word not in _WORDS.findall(sensor.room.casefold()))
    return measured


def _standing(series: Series, at: int) -> str:
    """High, low or a word. Each room has its own bins, so their edges are left out."""
    item = series.items[at]
    label = meanings.label_of(item)
    if meanings.is_resting(item):
        return _LOW
    if meanings.is_numeric(item):
        return _HIGH if series.heights[at] > 0 else _LOW
    return _HIGH if label.lower() in _ACTIVE else label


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


# A rule is left out once this many rules that cover the same transactions have been shown.
MAX_ECHOES = 2.5
# Two rules whose squared correlation is lower than this have only a passing resemblance.
RESEMBLANCE = 0.25

# Rules are compared on a sample of this many words of their bitmaps.
SAMPLE_WORDS = 256


def rank(series: Series, facts: list[Fact], budget: Budget) -> list[Fact]:
    """Take the best fact, mark down or drop those that it makes old news, and repeat. Exclusions go last."""
    if not facts:
        return []
    coverage, ties = _Coverage(series, facts), _Ties(series)
    width = max(len(fact.about) for fact in facts)
    members = np.array([[*fact.about, *[-1] * (width - len(fact.about))] for fact in facts])
    appeals = np.array([fact.appeal for fact in facts])
    exclusions = np.array([is_exclusion(series, fact.link.rule) for fact in facts])
    echoes, mentions = np.zeros(len(facts)), np.zeros(len(facts))
    shown: list[Fact] = []
    for waiting in (~exclusions, exclusions):
        while (waiting := waiting & (echoes < MAX_ECHOES)).any() and budget.reason != "cancelled":
            scores = appeals / (1 + weights.ECHO * echoes + weights.MENTION * mentions)
            best = int(np.where(waiting, scores, -np.inf).argmax())
            waiting[best] = False
            if ties.add(facts[best].about):
                shown.append(facts[best])
                echoes += coverage.likeness(best)
                mentions += np.isin(members, list(facts[best].about)).sum(axis=1)
                for repeat in facts[best].repeats:
                    ties.add(repeat.about)
    return shown


class _Coverage:
    """Which transactions each rule is about."""

    def __init__(self, series: Series, facts: list[Fact]) -> None:
        sample = slice(None, None, -(-len(series.rows) // SAMPLE_WORDS))
        bitmaps = series.bitmaps[:, sample]
        self._bitmaps: Words = np.array([np.bitwise_and.reduce(bitmaps[fact.link.rule]) for fact in facts])
        self._rows = bits.count(series.rows[sample])
        self._shares = bits.count(self._bitmaps) / self._rows

    def likeness(self, rule: int) -> Floats:
        """Each rule's squared correlation with this one, where it is more than a passing resemblance."""
        both = bits.count(self._bitmaps & self._bitmaps[rule]) / self._rows
        spreads = self._shares * (1 - self._shares)
        squared = (both - self._shares * self._shares[rule]) ** 2 / np.maximum(spreads * spreads[rule], 1e-18)
        return np.where(squared > RESEMBLANCE, squared, 0)


class _Ties:
    """The subjects that the rules shown so far tie together."""

    def __init__(self, series: Series) -> None:
        self._is_clock = series.is_clock
        self._groups: Ints = np.arange(len(series.items))
        # Two things that each follow the clock may have a link of their own, so the clock joins no group.
        self._clocked: dict[int, list[int]] = defaultdict(list)
        self._refined: set[tuple[int, int]] = set()  # pairs within a rule that has several conditions

    def add(self, about: About) -> bool:
        """Take note of a rule, unless it follows from the others, as a-c does from a-b and b-c."""
        clocks = [subject for subject in about if self._is_clock[subject]]
        others = list(about.difference(clocks))
        groups = set(self._groups[others].tolist())
        tied = len(groups) == 1 and all(groups & set(self._groups[self._clocked[clock]]) for clock in clocks)
        pairs = set(combinations(sorted(about), 2)) if len(about) > 2 else set()
        if tied and (not pairs or pairs & self._refined):
            return False
        self._refined |= pairs
        for clock in clocks:
            self._clocked[clock] += others
        for group in groups:
            self._groups[self._groups == group] = min(groups)
        return True
