"""`rules` by default: a short ranked list of rules that are significant and do not repeat each other."""

import numpy as np

from gateway.api.findings import Rule, RulesParams, RulesReply
from gateway.core.arrays import Bools, Ints
from gateway.findings import bits
from gateway.findings.candidates import MAX_SIZE, MIN_COUNT, USUAL_SIZE, Wanted, candidates
from gateway.findings.dependence import significant
from gateway.findings.evidence import p_value
from gateway.findings.ranking import rank
from gateway.findings.series import Series, affordable
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint, matching
from gateway.mining.measures import rule_row
from gateway.mining.params import asked_count
from gateway.queries import raw_rules
from gateway.queries.data import QueryData
from gateway.window import View

SHOWN = 20
MIN_CONFIDENCE = 0.5
# Whoever asks what predicts a rare thing wants to hear of a sign that is right one time in five.
MIN_CONFIDENCE_FOR_THEN = 0.2
# An item that holds more often than this is background.
NEARLY_ALWAYS = 0.9


def answer(params: RulesParams, data: QueryData, budget: Budget) -> RulesReply:
    find = raw_rules.answer if params.raw else _default_rules
    return data.remembered(find, params, budget)


def _default_rules(params: RulesParams, data: QueryData, budget: Budget) -> RulesReply:
    view = data.view(params)
    constraint = Constraint(params.where, view)
    ids = affordable(view.counts, len(view), budget)
    asked = asked_count(params, len(view))
    left_out = int(np.delete(view.counts, ids).max(initial=0))
    min_count = max(asked or MIN_COUNT, left_out + 1)
    reply = RulesReply(window=view.span(), rules=[], total=0, min_count=min_count, complete=True)
    if not len(ids):
        reply["note"] = "The window holds no items yet. See `gateway status` for what has arrived."
        return reply

    series = Series.load(view, ids).by_device()
    wanted = _wanted(params, series, constraint, min_count)
    findings = significant(series, candidates(series, wanted, budget), wanted, budget)
    ranked = rank(series, findings, budget)[: params.top]
    limit = params.most_rows if params.top or params.limit is not None else SHOWN
    reply["rules"] = [row(series, found.rule, p_value(found.evidence)) for found in ranked[:limit]]
    reply["total"] = len(ranked)
    if budget.stopped:
        reply["complete"] = False
        reply["note"] = "The search ran out of time. Raise --timeout, or narrow it with --then or --last."
    elif min_count > (asked or MIN_COUNT):
        reply["complete"] = asked is None
        reply["note"] = (
            f"Only items that occur at least {min_count:,} times fit in one query. "
            "A shorter --last reaches rarer ones."
        )
    elif not ranked:
        reply["note"] = _why_none(params, view, series, wanted, significant=bool(findings))
    return reply


def row(series: Series, rule: Ints, p: float) -> Rule:
    return rule_row(
        series.names(rule[1:]),
        series.names(rule[:1]),
        count=int(bits.count(series.holding(rule[None]))[0]),
        body_count=int(bits.count(series.holding(rule[None, 1:]))[0]),
        head_count=int(series.counts[rule[0]]),
        transactions=len(series),
        p_value=p,
    )


def size_limit(max_size: int | None, constraint: Constraint) -> int:
    stated = [size for size in (max_size, constraint.max_size) if size is not None]
    return min(*stated, MAX_SIZE) if stated else USUAL_SIZE


def _wanted(params: RulesParams, series: Series, constraint: Constraint, min_count: int) -> Wanted:
    usable = constraint.allowed[series.ids] & (series.counts >= min_count)
    usable &= series.counts <= NEARLY_ALWAYS * series.known_counts
    heads = ~series.is_clock if params.then is None else _matching(params.then, series)
    usual_confidence = MIN_CONFIDENCE if params.then is None else MIN_CONFIDENCE_FOR_THEN
    confidence = usual_confidence if params.min_confidence is None else params.min_confidence
    max_size = size_limit(params.max_size, constraint)
    return Wanted(usable & heads, usable, min_count, confidence, max_size, constraint)


def _matching(glob: str, series: Series) -> Bools:
    return np.array(matching(glob, [item.name for item in series.items]), np.bool_)


def _why_none(params: RulesParams, view: View, series: Series, wanted: Wanted, *, significant: bool) -> str:
    frequent = f"occurs in at least {wanted.min_count:,} of {len(view):,} transactions"
    usable = (
        f"{frequent}, but in no more than {NEARLY_ALWAYS:.0%}{', and can pass --where' * bool(params.where)}"
    )
    if wanted.max_size < 2:
        return "A rule needs two items. Allow a size of at least 2."
    if params.then is not None and not _matching(params.then, series).any():
        return f"No item matches {params.then!r}. End it with * to match any label, or see `gateway items`."
    if params.then is not None and not wanted.heads.any():
        return f"No item that matches {params.then!r} {usable}. Try --raw, or a longer window."
    if len(set(series.sensors[wanted.conditions].tolist())) < 2:
        advice = "a lower --min-support" if asked_count(params, len(view)) else "a longer window"
        return f"Fewer than two sensors have an item that {usable}. Try {advice}, or --raw."
    if significant:
        return "What goes together here only restates a quantity or shares a time of day. --raw lists it all."
    return (
        f"No rule {'that passes --where ' * bool(params.where)}{frequent}, holds {wanted.min_confidence:.0%} "
        "of the time and is more than chance. Slow sensors need to switch about ten times. "
        "Try a longer window, a lower --min-confidence, or --raw for the untested list."
    )
