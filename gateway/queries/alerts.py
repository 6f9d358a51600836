"""`alerts` for a recording, which is played through the daemon's own monitor. The daemon lists its own."""

from collections.abc import Iterable

from gateway.api.alerts import Alert, AlertsParams, AlertsReply
from gateway.core.errors import GatewayError
from gateway.findings.alerts import Monitor
from gateway.mining.budget import Budget
from gateway.queries.data import QueryData
from gateway.wording.readings import moment, moment_with_year


def answer(params: AlertsParams, data: QueryData, budget: Budget) -> AlertsReply:
    history, period = data.history, data.period(params)
    if not history.sensors or not history.end:
        raise GatewayError("bad_request", "Alerts need sensors' readings with times, and this data has none.")
    baseline_until = (
        None if params.baseline_until is None else data.calendar.parse(params.baseline_until, data.now)
    )
    if baseline_until is not None and not history.start < baseline_until <= history.end:
        first, last = (data.calendar.datetime(edge) for edge in (history.start, history.end))
        raise GatewayError(
            "bad_request",
            f"`baseline_until` must lie within the recording, which runs from {moment_with_year(first)} "
            f"to {moment_with_year(last)}.",
        )
    monitor = Monitor(data.calendar, baseline_until, judged=baseline_until)
    monitor.advance(history, budget)
    shown = (case.alert for case in monitor.casebook.cases.values() if not case.is_hidden(data.muted))
    reply = listed(shown, params, period, monitor.learning())
    if budget.stopped:
        reached = moment(data.calendar.datetime(monitor.judged or history.start))
        reply["complete"] = False
        reply["note"] = f"The time ran out at {reached} in the recording. To play it all, raise `timeout`."
    return reply


def listed(
    alerts: Iterable[Alert], params: AlertsParams, period: tuple[float, float], learning: list[str]
) -> AlertsReply:
    """The alerts that were open at some time in the period, newest first."""
    since, until = period
    chosen = [
        alert
        for alert in alerts
        if alert["raised"] < until
        and (alert["cleared"] is None or (not params.open and alert["cleared"] >= since))
    ]
    chosen.sort(key=lambda alert: -alert["raised"])
    return {"alerts": chosen[: params.limit], "total": len(chosen), "learning": learning, "complete": True}
