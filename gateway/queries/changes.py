"""`changes`: what differs between the window, or its last part, and all that is kept before it."""

import numpy as np

from gateway.api import findings as replies
from gateway.api.findings import BrokenRule, ChangesParams, ChangesReply
from gateway.findings.changes import Change, Comparison
from gateway.findings.evidence import p_value
from gateway.findings.periods import Periods, periods_of
from gateway.findings.series import Series, affordable
from gateway.mining.budget import Budget
from gateway.mining.constraints import Constraint
from gateway.queries.data import QueryData
from gateway.queries.rules import row, size_limit
from gateway.window import View

# On either side, fewer transactions than this can show no change.
MIN_TRANSACTIONS = 10


def answer(params: ChangesParams, data: QueryData, budget: Budget) -> ChangesReply:
    return data.remembered(_changes, params, budget)


def _changes(params: ChangesParams, data: QueryData, budget: Budget) -> ChangesReply:
    current = data.view(params)
    baseline = data.snapshot.before(current)
    whole = data.snapshot.before(current.slice(len(current), len(current)))
    constraint = Constraint(params.where, whole)
    reply = ChangesReply(
        window=current.span(), baseline=baseline.span(), changes=[], broken_rules=[], total=0, complete=True
    )
    if min(len(baseline), len(current)) < MIN_TRANSACTIONS or not whole.counts.any():
        reply["note"] = _too_little(params, baseline, current)
        return reply

    shares = np.maximum(baseline.counts / len(baseline), current.counts / len(current))
    series = Series.load(whole, affordable(shares, len(whole), budget))
    periods = periods_of(whole.times, len(baseline))
    comparison = Comparison(series, periods, constraint, size_limit(params.max_size, constraint), budget)
    changes = comparison.changes()
    shown = changes[: params.limit]
    reply["changes"] = [_change_row(series, change) for change in shown]
    reply["broken_rules"] = _broken_rows(comparison, [change for change in shown if change.kind == "broken"])
    reply["total"], reply["complete"] = len(changes), not budget.stopped
    notes = _cautions(periods)
    if len(series.ids) < np.count_nonzero(shares):
        notes.append(f"Only the {len(series.ids):,} commonest items fit in one query.")
    if budget.stopped:
        notes.insert(0, "The search ran out of time. Raise --timeout, or set --max-size 2.")
    elif not changes and not periods.lacks_hours:
        hours = " at the same hours of earlier days" if periods.same_hours else " before them"
        notes.insert(
            0,
            f"Nothing in these {len(current):,} transactions differs by more than chance "
            f"from the {periods.baseline.sum():,}{hours}.",
        )
    if notes:
        reply["note"] = " ".join(notes)
    return reply


def _change_row(series: Series, change: Change) -> replies.Change:
    entry = replies.Change(
        kind=change.kind,
        items=series.names(change.itemset),
        baseline_support=float(change.before),
        current_support=float(change.now),
        p_value=p_value(change.evidence),
    )
    if change.sensor is not None:
        entry["sensor"] = change.sensor
    return entry


def _broken_rows(comparison: Comparison, broken: list[Change]) -> list[BrokenRule]:
    current = comparison.series.within(comparison.current)
    rows: list[BrokenRule] = []
    for change in broken:
        before, now = comparison.confidences(change.itemset)
        rule = row(current, change.itemset, p_value(change.evidence))
        rows.append({**rule, "baseline_confidence": before, "current_confidence": now})
    return rows


def _too_little(params: ChangesParams, baseline: View, current: View) -> str:
    if len(baseline) >= MIN_TRANSACTIONS:
        return f"Too little to compare: this span has {len(current):,} transactions. Try a longer --last."
    advice = "Try a shorter --last" if params.last else "Give --last, such as --last 1d, to split the window"
    return f"Too little history: {len(baseline):,} transactions are kept from before this span. {advice}."


def _cautions(periods: Periods) -> list[str]:
    if periods.lacks_hours:
        return [
            "Too little history: the baseline has not seen this time of day, "
            "so only broken rules and added or silent sensors were looked for."
        ]
    if periods.lacks_days:
        return ["The baseline has no day of this kind yet, so a weekend was compared with weekdays."]
    return []
