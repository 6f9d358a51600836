"""`rules` by default: a short ranked list of rules that are significant and do not repeat each other."""

from dataclasses import replace

import numpy as np

from gateway.api.findings import Rule, RulesParams, RulesReply
from gateway.core.arrays import Bools
from gateway.findings.rules import rhythm
from gateway.findings.rules.candidates import MAX_SIZE, MIN_COUNT, USUAL_SIZE, Wanted, candidates
from gateway.findings.rules.dependence import Link, significant
from gateway.findings.rules.facts import Fact, facts_of, folded, rank, rule_id
from gateway.findings.rules.movements import Movements
from gateway.findings.rules.occasions import counts_of
from gateway.findings.rules.rows import worded
from gateway.findings.stats import days, meanings
from gateway.findings.stats.series import Series, afforded, stride_of, thinned
from gateway.history import History
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint, matching
from gateway.mining.measures import asked_count
from gateway.queries import raw_rules
from gateway.queries.data import QueryData
from gateway.wording.readings import length
from gateway.wording.sentences import counted

SHOWN = 20
NEWEST_OCCASIONS = 1_000  # in the evidence of each rule in a list
MIN_CONFIDENCE = 0.5
# Whoever asks what predicts a rare thing wants to hear of a sign that is right one time in five.
MIN_CONFIDENCE_FOR_THEN = 0.2
# An item that holds more often than this is background.
NEARLY_ALWAYS = 0.9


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
    searched, links, found = _search(series, wanted, data.history, budget)
    facts = [fact for fact in found if not fact.is_muted(series, data.muted)]
    if params.id is None:
        ranked = rank(searched, facts, budget)[: params.top]
        limit = params.most_rows if params.top or params.limit is not None else SHOWN
        occasions = slice(-NEWEST_OCCASIONS, None) if params.evidence else None
        reply["rules"] = [worded(series, fact, fact.link, data.history, occasions) for fact in ranked[:limit]]
        reply["total"] = len(ranked)
    else:
        reply["rules"] = _with_evidence(series, facts, params.id, data)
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
        reply["note"] = muted if found else _why_none(params, series, wanted, linked=bool(links))
    elif days.duration(series.times) and not rhythm.can_tell(series):
        reply["note"] = (
            "There are no other days to compare with yet, so some of these may only share their hours."
        )
    return reply


def _search(
    series: Series, wanted: Wanted, history: History, budget: Budget
) -> tuple[Series, list[Link], list[Fact]]:
    """The series at its readings' pace, the links that hold in the whole one too, and their facts."""
    stride = stride_of(series)
    searched, asked = (
        thinned(series, stride),
        replace(wanted, min_count=max(wanted.min_count // stride, min(wanted.min_count, MIN_COUNT))),
    )
    links = significant(searched, candidates(searched, asked, budget), asked, budget)
    movements = Movements(searched, asked, history, budget)
    links += movements.links()

    def reaches_thresholds(link: Link) -> bool:
        counts = counts_of(series, link.rule)
        return counts.both >= wanted.min_count and counts.both / counts.body >= wanted.min_confidence

    links = links if stride == 1 else list(filter(reaches_thresholds, links))
    facts = facts_of(searched, links, history, movements, budget) if links else []
    return searched, links, folded(searched, facts, history.sensors, movements)


def sensors_left_out(number: int) -> str:
    return (
        f"{counted(number, 'sensor')} did not fit in one query: those that change least. "
        "To reach them, name them in `where`, take a shorter span or raise server.query_memory_mb."
    )


def size_limit(max_size: int | None, constraint: Constraint) -> int:
    stated = [size for size in (max_size, constraint.max_size) if size is not None]
    return min(*stated, MAX_SIZE) if stated else USUAL_SIZE


def _with_evidence(series: Series, facts: list[Fact], wanted_id: str, data: QueryData) -> list[Rule]:
    """The rule with that id, whichever wording and room now stand for its fact."""
    for fact in facts:
        for link in (link for each in (fact, *fact.repeats) for link in each.wordings):
            if rule_id(series, link.rule) == wanted_id:
                return [worded(series, fact, link, data.history, occasions=slice(None))]
    return []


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
            "What goes together here restates a quantity, or cannot yet be told from keeping the same hours. "
            "More days may show a link, and `raw=true` lists it all."
        )
    slow = " Slow sensors need to switch about ten times." if seconds else ""
    return (
        f"No rule {'that passes `where` ' if params.where else ''}{frequent}, holds "
        f"{wanted.min_confidence:.0%} of the time and is more than chance.{slow} "
        "Try a longer window, a lower `min_confidence`, or `raw=true` for the untested list."
    )
