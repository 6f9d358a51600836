"""Slow changes: a level that creeps away, a standby load that has risen, or an inverter that fades.

Each day is summed up in one figure. The last two are compared with those of one to four weeks ago.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from gateway.core.arrays import Floats
from gateway.core.calendar import DAY, MINUTE, WEEK
from gateway.findings.alerts.detector import Batch, Detector, Recovery, Report, Training, Trouble, Window
from gateway.findings.alerts.thresholds import Rule, noticeable, usual_range
from gateway.findings.alerts.twins import twin_shares
from gateway.findings.roles import column_quantiles
from gateway.wording import alerts as wording

# A day's figure: the median, the distance from the peers, the floor, or the share of the twins' output.
Figure = Literal["level", "peers", "floor", "twins"]


class Parameters:
    """Lengths of time are promises in the manual. The rest are tuned on the scoreboard's sites."""

    RECENT, LEAST_DAYS, LASTING_DAYS = WEEK, 6, 2  # the recent days are no part of what is usual
    ACCEPTED_AFTER = 4 * WEEK
    RULE = Rule(2.5, 1.5)  # a steady trend, such as the seasons', reaches 2.4 times the usual peak
    FLOOR_RULE = Rule(2.0, 0.0)
    # The least drift, in amounts that a person would notice. Weather moves a level that has no peers.
    LEAST_ALONE, LEAST_AMONG_PEERS = 1.5, 0.5
    LEAST_FLOOR_RISE, LEAST_TWIN_LOSS = 0.5, 0.1  # as shares
    FLOOR, BUSY = 0.04, 0.25
    STEP, MOST_TOGETHER = 30.0 * MINUTE, 200  # resource limits


class Group(NamedTuple):
    """Sensors whose days are summed up in the same way, and what is usual for each."""

    figure: Figure
    names: Sequence[str]
    usual: Floats
    margins: Floats


def _key(name: str) -> str:
    return f"drift {name}"


def _daily_figures(
    figure: Figure, names: Sequence[str], window: Window, first_day: int, days: int
) -> tuple[Floats, Floats]:
    """A row for each day, with NaN where under half of it is known, and the readings behind them."""
    a_day = round(DAY / Parameters.STEP)
    ticks = first_day * DAY + Parameters.STEP * np.arange(days * a_day)
    if figure == "twins":
        _, shares, output = twin_shares(names, window, ticks)
        table = shares / np.where(output > Parameters.BUSY, output, np.nan)[:, None]
        table[table < Parameters.BUSY] = np.nan  # a stop is no fading
    else:
        table = window.table(names, ticks)
    amounts = table
    if figure == "peers":
        floors, peaks = np.array([[(each := window.roles.profiles[n]).floor, each.peak] for n in names]).T
        sound = np.where((table >= 2 * floors - peaks) & (table <= 2 * peaks - floors), table, np.nan)
        amounts = table - column_quantiles(sound.T, 0.49, 0.51).mean(axis=0)[:, None]
    by_day = amounts.reshape(days, a_day, len(names)).transpose(1, 0, 2).reshape(a_day, -1)
    figures: Floats = column_quantiles(by_day, Parameters.FLOOR if figure == "floor" else 0.5)[0]
    figures[np.count_nonzero(~np.isnan(by_day), axis=0) < a_day / (8 if figure == "twins" else 2)] = np.nan
    return figures.reshape(days, len(names)), table


class Drift(Detector):
    """Its alerts are of low priority, since nothing needs doing today."""

    def __init__(self) -> None:
        super().__init__()
        self._groups: list[Group] = []
        self._confirmed: set[str] = set()

    def train(self, training: Training) -> None:
        roles, self._groups = training.roles, []
        self._confirmed = training.confirmed()
        first_day = math.ceil(training.since / DAY)
        days = math.floor((training.until - Parameters.RECENT) / DAY) - first_day
        if days < Parameters.LEAST_DAYS:
            return
        grouped = {name for group in (*roles.peers, *roles.twins) for name in group}
        alone = {name: each for name, each in roles.profiles.items() if each.numeric and name not in grouped}
        levels = [name for name, each in alone.items() if each.role == "level"]
        floors = [name for name, each in alone.items() if each.role in ("supply", "load", "total")]
        size = Parameters.MOST_TOGETHER
        wanted: list[tuple[Figure, Sequence[str]]] = [
            *(("peers", group) for group in roles.peers),
            *(("twins", group) for group in roles.twins),
            *(("level", levels[first : first + size]) for first in range(0, len(levels), size)),
            *(("floor", floors[first : first + size]) for first in range(0, len(floors), size)),
        ]
        for figure, names in wanted:
            figures, table = _daily_figures(figure, names, training, first_day, days)
            starts = (first_day + np.arange(days)) * DAY
            for column, name in enumerate(names):
                past = (each for key in (_key(name), f"number {name}") for each in training.past.get(key, ()))
                for trouble, normal, _ in past:
                    if not (normal or trouble.accepted or (trouble.kind == "drift" and not trouble.ended)):
                        during = (starts >= trouble.since) & (starts + DAY / 2 < (trouble.ended or math.inf))
                        figures[during, column] = np.nan
            usual = column_quantiles(figures, 0.5)[0]
            sizes = zip(
                names,
                usual.tolist(),
                usual_range(table, days, len(grouped) + len(levels)).tolist(),
                strict=True,
            )
            least = np.array([_least(figure, *each, training) for each in sizes])
            if figure == "floor":  # only a rise counts, and a meter that drops out reads zero
                margins = Parameters.FLOOR_RULE.thresholds(figures - usual, least)
            else:
                margins = Parameters.RULE.thresholds(np.abs(figures - usual), least)
            margins *= [training.widening(name) for name in names]
            margins[np.count_nonzero(~np.isnan(figures), axis=0) < Parameters.LEAST_DAYS] = np.nan
            self._groups.append(Group(figure, names, usual, margins))
            subject = "a rising standby" if figure == "floor" else "slow drift"
            self.watching |= {
                name: [subject] for name, margin in zip(names, margins, strict=True) if margin > 0
            }

    def judge(self, batch: Batch) -> Iterator[Report]:
        if not batch.has_tick(DAY):
            return
        moments, lasting = batch.ticks(DAY).tolist(), Parameters.LASTING_DAYS
        yield from batch.abandoned(_key(""), {name for group in self._groups for name in group.names})
        for group in self._groups:
            first_day, days = round(moments[0] / DAY) - lasting, len(moments) + lasting - 1
            figures, _ = _daily_figures(group.figure, group.names, batch, first_day, days)
            beyond = np.abs(figures - group.usual) > group.margins
            for column, name in enumerate(group.names):
                trouble = batch.troubles.get(_key(name))
                for day, moment in enumerate(
                    moments if name in batch.sensors and (trouble or beyond[:, column].any()) else ()
                ):
                    latest = figures[day : day + lasting, column]
                    if trouble is None:
                        trouble = _trouble(group, column, latest, moment, batch)
                        yield from filter(None, [trouble])
                    elif recovery := self._recovery(trouble, float(latest[-1]), moment):
                        yield recovery
                        trouble = None

    def _recovery(self, trouble: Trouble, figure: float, moment: float) -> Recovery | None:
        usual, drifted = trouble.expected or 0.0, float(trouble.state or 0.0)
        if (figure - usual) * np.sign(drifted - usual) < (trouble.margin or 0.0) / 2:
            return Recovery(trouble.key, moment, moment - DAY)
        if moment - trouble.noticed >= Parameters.ACCEPTED_AFTER and trouble.key not in self._confirmed:
            return Recovery(trouble.key, moment, accepted=True)
        return None


def _least(figure: Figure, name: str, usual: float, spread: float, training: Training) -> float:
    if figure == "twins":
        return Parameters.LEAST_TWIN_LOSS
    profile = training.roles.profiles[name]
    if figure == "floor":
        amount = noticeable(training.described(name), profile, usual)
        return max(
            amount, Parameters.LEAST_FLOOR_RISE * abs(usual), (profile.on_above or 0.0) - profile.floor
        )
    amount = noticeable(training.described(name), profile, profile.floor, spread)
    return amount * (Parameters.LEAST_AMONG_PEERS if figure == "peers" else Parameters.LEAST_ALONE)


def _trouble(group: Group, column: int, latest: Floats, moment: float, batch: Batch) -> Trouble | None:
    name, usual, margin = group.names[column], float(group.usual[column]), float(group.margins[column])
    risen = np.all(latest - usual > margin) and group.figure != "twins"
    fallen = np.all(usual - latest > margin) and group.figure != "floor"
    if not (risen or fallen):
        return None
    return Trouble(
        key=_key(name),
        kind="drift",
        sensor=name,
        since=moment - len(latest) * DAY,
        noticed=moment,
        priority="low",
        related=[each for each in group.names if each != name] if group.figure in ("peers", "twins") else (),
        state=float(latest[-1]),
        expected=usual,
        margin=margin,
        blame=abs(float(latest[-1]) - usual) / margin,
        nearby=2 * DAY if group.figure == "level" else 0.0,  # the weather moves many levels at once
        **wording.drift(group.figure, batch.described(name), float(latest[-1]), usual),
    )
