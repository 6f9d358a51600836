"""`rules` by default: a short ranked list of rules that are significant and do not repeat each other."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from gateway.api.findings import Rule, RulesParams, RulesReply
from gateway.api.habits import Threshold
from gateway.core.arrays import Bools
from gateway.core.readings import SensorInfo
from gateway.findings.habits import HabitSearch
from gateway.findings.relations import Relations
from gateway.findings.roles import Roles, find_roles
from gateway.findings.rules import rhythm
from gateway.findings.rules.candidates import MAX_SIZE, MIN_COUNT, USUAL_SIZE, Wanted, candidates
from gateway.findings.rules.dependence import Link, significant
from gateway.findings.rules.facts import Fact, facts_of, move_together, rank, rooms_of
from gateway.findings.rules.movements import Movements
from gateway.findings.rules.occasions import Record, Records, counts_of, measured, named, rule_id
from gateway.findings.stats import days, meanings
from gateway.findings.stats.series import Series, afforded, stride_of, thinned
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint, matching
from gateway.mining.measures import asked_count
from gateway.queries import raw_rules
from gateway.queries.data import QueryData
from gateway.queries.habits import NEWEST_OCCASIONS, as_evidence, last_failed
from gateway.wording.names import as_words, the
from gateway.wording.readings import length
from gateway.wording.rules import Phrases, likewise
from gateway.wording.sentences import counted

# Promises in the manual.
SHOWN = 20
MIN_CONFIDENCE = 0.5
MIN_CONFIDENCE_FOR_THEN = 0.2  # whoever asks what predicts a rare thing wants to hear of a weak sign too
NEARLY_ALWAYS = 0.9  # an item that holds more often than this is background


def answer(params: RulesParams, data: QueryData, budget: Budget) -> RulesReply:
    if params.raw:
        return data.remembered(raw_rules.answer, params, budget)
    reply = data.remembered(_default_rules, params, budget)
    if params.id is not None and params.then is None and reply["complete"] and not reply["total"]:
        # The id may come from a list that was asked for with `then`, which takes weaker rules.
        return data.remembered(_default_rules, replace(params, then="*"), budget)
    return reply


def _default_rules(params: RulesParams, data: QueryData, budget: Budget) -> RulesReply:
    view = data.view(params)
    constraint = Constraint(params.where, view)
    taken = afforded(view.items, view.counts, constraint.allowed, len(view), budget)
    asked = asked_count(params, len(view))
    min_count = max(asked or MIN_COUNT, int(taken.heaviest_name_left_out) + 1)
    reply = RulesReply(window=view.span(), rules=[], total=0, min_count=min_count, complete=True)
    if not len(taken.ids):
        empty = "No items were seen in this span. See `gateway status` for what has arrived."
        reply["note"] = sensors_left_out(taken.sensors_left_out) if taken.sensors_left_out else empty
        return reply

    series = Series.load([view], taken.ids, data.calendar).by_device()
    wanted = _wanted(params, data, series, constraint, min_count)
    search = _Search(params, data, series, wanted, budget)
    facts = [fact for fact in search.facts if not fact.is_muted(series, data.muted)]
    if params.id is None:
        ranked = rank(search.searched, facts, budget)[: params.top]
        limit = params.most_rows if params.top or params.limit is not None else SHOWN
        reply["rules"] = search.rows([(fact, fact.link) for fact in ranked[:limit]])
        reply["total"] = len(ranked)
    else:
        reply["rules"] = search.rows(_with_id(series, facts, params.id))
        reply["total"] = len(reply["rules"])

    if budget.stopped:
        reply["complete"] = False
        reply["note"] = "The search ran out of time. Raise `timeout`, or narrow it with `then` or `last`."
    elif taken.sensors_left_out:
        reply["complete"], reply["note"] = asked is None, sensors_left_out(taken.sensors_left_out)
    elif min_count > (asked or MIN_COUNT):
        reply["complete"] = asked is None
        reply["note"] = (
            f"Only items that occur at least {min_count:,} times fit in one query. "
            "A shorter `last` reaches rarer ones."
        )
    elif not reply["total"] and params.id is not None:
        reply["note"] = f"No rule has the id {params.id[:40]!r}. It may be muted, or no longer hold."
    elif not reply["total"]:
        muted = "Every rule that was found is muted. `gateway mute` lists what is."
        reply["note"] = (
            muted if search.facts else _why_none(params, series, wanted, linked=bool(search.links))
        )
        if params.then is not None and _matching(params.then, series).any() and not search.facts:
            reply["note"] += " `gateway why ITEM` also finds the rare extremes that bins hide."
    elif days.duration(series.times) and not rhythm.can_tell(series):
        reply["note"] = (
            "There are no other days to compare with yet, so some of these may only share their hours."
        )
    return reply


class _Search:
    """Finds a series' facts, and turns them into the rows of a reply."""

    def __init__(
        self, params: RulesParams, data: QueryData, series: Series, wanted: Wanted, budget: Budget
    ) -> None:
        self._params, self._data, self._series, self._budget = params, data, series, budget
        stride = stride_of(series)
        self.searched = searched = thinned(series, stride)  # at its readings' pace
        wanted_there = replace(
            wanted, min_count=max(wanted.min_count // stride, min(wanted.min_count, MIN_COUNT))
        )
        links = significant(searched, candidates(searched, wanted_there, budget), wanted_there, budget)
        movements = Movements(searched, wanted_there, data.history, budget)
        links += movements.links()

        def holds_in_whole_series(link: Link) -> bool:
            counts = counts_of(series, link.rule)
            return counts.both >= wanted.min_count and counts.both / counts.body >= wanted.min_confidence

        self.links = links if stride == 1 else list(filter(holds_in_whole_series, links))
        self._records = Records(series, data.history)
        self.facts: list[Fact] = []
        if self.links:
            records, asked = (
                self._records if stride == 1 else Records(searched, data.history),
                params.then is not None,
            )
            self.facts = facts_of(records, self.links, self._relations, movements, budget, asked=asked)

    def rows(self, chosen: list[tuple[Fact, Link]]) -> list[Rule]:
        """Each of these facts, in that wording."""
        series, detailed = self._series, self._params.evidence
        links = [link for _, link in chosen] + [
            each.link for fact, _ in chosen for each in fact.repeats if detailed
        ]
        habits = self._habit_search({name for link in links for name in series.sensor_names(link.rule)})
        rows = [self._row(link, habits) for _, link in chosen]
        for row, (fact, link) in zip(rows, chosen, strict=True):
            if repeats := [each.link for each in fact.repeats]:
                row["rooms"] = fact.rooms
                row["repeats"] = [
                    self._row(each, habits) if detailed else named(series, each.rule) for each in repeats
                ]
                row["sentence"] += self._likewise(fact, link)
        return rows

    def _likewise(self, fact: Fact, link: Link) -> str:
        """Names the other rooms, or the other sensors if the fact is about what rooms share."""
        series, relations = self._series, self._relations
        names = dict.fromkeys(
            name for each in (fact, *fact.repeats) for name in series.sensor_names(each.link.rule)
        )
        own_rooms, own_names = rooms_of(series, link.rule, relations), series.sensor_names(link.rule)
        if len(own_rooms) == 1 and len(fact.rooms) == 1 + len(fact.repeats):
            return likewise("in", [as_words(room) for room in fact.rooms if room not in own_rooms])
        return likewise("with", [the(self._phrases.sensor(name)) for name in names if name not in own_names])

    def _row(self, link: Link, habits: HabitSearch) -> Rule:
        series, relations, phrases = self._series, self._relations, self._phrases
        head, *conditions = items = [series.items[at] for at in link.rule]
        # A rule that is also a habit is counted as the habit is, so that the two cannot disagree.
        habit = habits.link(conditions[0], head) if len(conditions) == 1 else None
        record = Record(habit.record.times, habit.record.held) if habit else self._records.of(link.rule)
        row = measured(series, link.rule, link.evidence, record)
        lasts, within = not any(map(meanings.is_moment, conditions)), habit.within if habit else None
        if move_together(series, link.rule, relations):
            row["sentence"] = phrases.together(
                items, row, set_points=relations.is_set_point(row["sensors"][0])
            )
        else:
            row["sentence"] = phrases.rule(items, row, lasts=lasts, within=within)
        row["held_means"] = phrases.held_means(head, lasts=lasts, within=within)
        row["last_failed"] = last_failed(*record)
        row["thresholds"] = [
            Threshold(sensor=meanings.sensor_of(item), value=edge)
            for item in (*conditions, head)
            for edge in meanings.edges_of(item)
            if meanings.is_range(item) and math.isfinite(edge)
        ]
        if habit:
            row["habit"], row["within"] = habit.id, habit.within
        if self._params.evidence or self._params.id:
            row["evidence"] = as_evidence(
                *record, most=len(record.times) if self._params.id else NEWEST_OCCASIONS
            )
        return row

    @cached_property
    def _period(self) -> tuple[float, float]:
        """The period that `habits` would look at."""
        since, until = self._data.period(self._params)
        return (since if self._params.last is None else float(self._series.times.min())), until

    def _habit_search(self, names: set[str]) -> HabitSearch:
        data = self._data
        names = set(filter(self._relations.is_on_record, names))
        return HabitSearch(data.history, data.calendar, *self._period, self._budget, names, self._roles)

    @cached_property
    def _roles(self) -> Roles:
        history = self._data.history
        names = {name for link in self.links for name in self._series.sensor_names(link.rule)}
        return find_roles(history, *self._period, names & history.sensors.keys())

    @cached_property
    def _relations(self) -> Relations:
        """A sensor that the history lacks is known by what its items say."""
        sensors = {}
        for item in self._series.items:
            name = meanings.sensor_of(item)
            own = SensorInfo(name, meanings.device_of(item), meanings.field_of(item))
            sensors[name] = self._data.history.sensors.get(name, own)
        return Relations(sensors, self._roles)

    @cached_property
    def _phrases(self) -> Phrases:
        series = self._series
        two_bins = (
            meanings.sensor_of(series.items[at]) for at, labels in series.labels.items() if len(labels) == 2
        )
        return Phrases(self._data.history.sensors, set(filter(self._relations.on_above, two_bins)))


def sensors_left_out(number: int) -> str:
    return (
        f"{counted(number, 'sensor')} did not fit in one query: those that change least. "
        "To reach them, name them in `where`, take a shorter span or raise server.query_memory_mb."
    )


def size_limit(max_size: int | None, constraint: Constraint) -> int:
    stated = [size for size in (max_size, constraint.max_size) if size is not None]
    return min(*stated, MAX_SIZE) if stated else USUAL_SIZE


def _with_id(series: Series, facts: list[Fact], wanted_id: str) -> list[tuple[Fact, Link]]:
    """The rule with that id, whichever wording and room now stand for its fact."""
    links = ((fact, link) for fact in facts for each in (fact, *fact.repeats) for link in each.wordings)
    return [(fact, link) for fact, link in links if rule_id(series, link.rule) == wanted_id][:1]


def _wanted(
    params: RulesParams, data: QueryData, series: Series, constraint: Constraint, min_count: int
) -> Wanted:
    usable = constraint.allowed[series.ids] & (series.counts >= min_count)
    usable &= series.counts <= NEARLY_ALWAYS * series.known_counts
    usable &= [not data.muted.hides_sensor(meanings.sensor_of(item)) for item in series.items]
    heads = ~series.is_clock if params.then is None else _matching(params.then, series)
    usual_confidence = MIN_CONFIDENCE if params.then is None else MIN_CONFIDENCE_FOR_THEN
    confidence = usual_confidence if params.min_confidence is None else params.min_confidence
    max_size = size_limit(params.max_size, constraint)
    return Wanted(usable & heads, usable, min_count, confidence, max_size, constraint)


def _matching(glob: str, series: Series) -> Bools:
    return np.array(matching(glob, [item.name for item in series.items]), np.bool_)


def _why_none(params: RulesParams, series: Series, wanted: Wanted, *, linked: bool) -> str:
    seconds, asked = days.duration(series.times), asked_count(params, len(series))
    frequent = f"occurs in at least {wanted.min_count:,} of {len(series):,} transactions"
    if seconds and not asked:
        frequent = f"is seen at least {wanted.min_count:,} times in {length(seconds)}"
    passing = ", and can pass `where`" if params.where else ""
    usable = f"{frequent}, but no more than {NEARLY_ALWAYS:.0%} of the time{passing}"
    if wanted.max_size < 2:
        return "A rule needs two items. Allow a size of at least 2."
    if params.then is not None and not _matching(params.then, series).any():
        return f"No item matches {params.then!r}. End it with * to match any label, or see `gateway items`."
    if params.then is not None and not wanted.heads.any():
        return f"No item that matches {params.then!r} {usable}. Try `raw=true`, or a longer window."
    if not linked and len(set(series.sensors[wanted.conditions & ~series.is_clock].tolist())) < 2:
        advice = "a lower `min_support`" if asked else "a longer window"
        return f"Fewer than two sensors have an item that {usable}. Try {advice}, or `raw=true`."
    if linked:
        return (
            "What goes together here restates a quantity, is only to be expected, or cannot yet be told from "
            "keeping the same hours. More days may show a link, and `raw=true` lists it all."
        )
    slow = " Slow sensors need to switch about ten times." if seconds else ""
    return (
        f"No rule {'that passes `where` ' if params.where else ''}{frequent}, holds "
        f"{wanted.min_confidence:.0%} of the time and is more than chance.{slow} "
        "Try a longer window, a lower `min_confidence`, or `raw=true` for the untested list."
    )
