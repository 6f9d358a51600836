"""Fits the history's runs together after damage, and says what was lost."""

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from gateway.history.traces import unknown_from
from gateway.store.records import RunList
from gateway.store.runs import StoredRun, described_run, encode_run
from gateway.store.segments import Gaps

_SENSORS_NAMED = 3


def stand_in(number: int, sensor: str, first: float) -> StoredRun:
    """For a lost run. Without it, the value before would seem to hold throughout."""
    return described_run(number, encode_run(sensor, unknown_from(first)))


def runs_by_sensor(found: Mapping[int, StoredRun], listed: RunList) -> dict[str, list[StoredRun]]:
    return {
        name: [found.get(number) or stand_in(number, name, first) for number, first in runs]
        for name, runs in listed.items()
    }


def list_runs(runs: Sequence[StoredRun]) -> RunList:
    listed: dict[str, list[tuple[int, float]]] = {}
    for run in runs:
        listed.setdefault(run.sensor, []).append((run.id, run.first))
    return listed


def guess_run_list(found: Mapping[int, StoredRun]) -> RunList:
    """When the list itself is lost. A run that overlaps the one before is left from before a merge."""
    runs: list[StoredRun] = []
    reached: dict[str, float] = {}
    for run in sorted(found.values(), key=lambda run: (run.first, -run.id)):
        if run.first >= reached.get(run.sensor, -math.inf):
            runs.append(run)
            reached[run.sensor] = run.last
    return list_runs(runs)


def transaction_losses(gaps: Gaps, newest: int) -> list[str]:
    losses = [f"{newest:,} of the newest transactions"] if newest > 0 else []
    losses += [f"{gaps.lost_between:,} transactions from the middle"] if gaps.lost_between else []
    return losses + ([f"anything older than transaction {gaps.first:,}"] if gaps.lost_before else [])


def history_losses(sensors: Collection[str]) -> list[str]:
    more = f" and {len(sensors) - _SENSORS_NAMED:,} more" if len(sensors) > _SENSORS_NAMED else ""
    named = " and ".join(sorted(sensors)[:_SENSORS_NAMED])
    return [f"part of the history of {named}{more}"] if sensors else []


def damage_notice(directory: Path, cause: str, recovered: int, losses: Sequence[str]) -> str:
    return (
        f"The database was damaged ({cause}) and is set aside in {directory}/damaged-*. "
        f"{recovered:,} transactions were recovered. Lost: {', '.join(losses) or 'nothing known'}."
    )
