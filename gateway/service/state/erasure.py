"""Erases sensors from the history, the window and the disk: secrets, and those that the user names."""

import asyncio
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np

from gateway.api.history import FORGET, ForgetParams, ForgetReply
from gateway.core.errors import GatewayError
from gateway.core.items import Batch
from gateway.core.readings import NUMBER, SensorInfo, Trace
from gateway.history.periods import Period
from gateway.history.traces import joined, picked, rows_in, unknown_from
from gateway.ingest import Pipeline
from gateway.queries.history import matching
from gateway.service.parts import Host, Part
from gateway.service.rpc.server import Handler, Peer, handler
from gateway.service.state.history import HistoryKeeper
from gateway.service.state.overlay import batches_in
from gateway.service.state.rewriter import NewRows, Past, Revision, Rewriter
from gateway.service.tasks import repeat
from gateway.store import records
from gateway.store.batches import only_entries, row_of_each_entry
from gateway.window import View
from gateway.wording.sentences import counted

log = logging.getLogger(__name__)

# By a sensor's name, its device and its field.
Sensors = Mapping[str, tuple[str, str]]


class SecretErasing(Part):
    """Erases a sensor when a late description shows that it is a secret or a position.

    Its held state is those that are still in the window, so that a kill does not leave them there.
    """

    prefix = "erasing/"

    def __init__(self, host: Host, pipeline: Pipeline, history: HistoryKeeper, rewriter: Rewriter) -> None:
        self._host, self._pipeline, self._history, self._rewriter = host, pipeline, history, rewriter
        self._changes: dict[str, bytes | None] = {}
        self._waiting = {name: tuple(records.unpack(data)) for name, data in host.stored(self.prefix).items()}
        history.delete(self._waiting, "secret")

    async def run(self) -> None:
        await repeat(self.look, "Erasing a secret")

    async def look(self) -> None:
        self._collect()
        if self._waiting:
            await self._rewriter.rewrite(partial(self._plan, dict(self._waiting)))

    def changed_state(self) -> Mapping[str, bytes | None]:
        self._collect()
        changes, self._changes = self._changes, {}
        return changes

    def _collect(self) -> None:
        if secrets := self._pipeline.take_late_secrets():
            self._history.collect(self._host.now())  # so that no row of theirs comes afterwards
            self._history.delete([info.name for info in secrets], "secret")
        for info in secrets:
            self._waiting[info.name] = info.device, info.field
            self._changes[info.name] = records.pack([info.device, info.field])

    def _plan(self, secrets: Sensors, past: Past) -> Revision:
        def on_swap() -> None:
            self._history.delete(secrets, "secret")  # an import may have brought them back meanwhile
            self._pipeline.unlist(list(secrets))
            for name in secrets:
                self._waiting.pop(name, None)
                self._changes[name] = None

        return _erasure(secrets, past.transactions, on_swap)


class Forgetting(Part):
    """Answers `forget`. `on_change` is called when readings have been deleted."""

    def __init__(
        self,
        host: Host,
        pipeline: Pipeline,
        history: HistoryKeeper,
        rewriter: Rewriter,
        on_change: Callable[[], None],
    ) -> None:
        self._host, self._pipeline, self._history, self._rewriter = host, pipeline, history, rewriter
        self._on_change = on_change

    def handlers(self) -> Iterable[Handler]:
        return [handler(FORGET, self._forget)]

    async def _forget(self, params: ForgetParams, peer: Peer) -> ForgetReply:
        now, parse = self._host.now(), self._host.calendar.parse
        since = -math.inf if params.since is None else parse(params.since, now)
        until = math.inf if params.until is None else parse(params.until, now)
        if since >= min(until, now):
            raise GatewayError("bad_request", "`since` must be in the past, and before `until`.")
        reply: ForgetReply = {"sensors": [], "readings": 0, "deleted": not params.dry_run}
        if await self._rewriter.rewrite(partial(self._plan, params, (since, until), reply)):
            log.info("Deleted %s, as asked.", counted(reply["readings"], "reading"))
            self._on_change()
            await asyncio.shield(self._host.commit())
        return reply

    def _plan(self, params: ForgetParams, period: Period, reply: ForgetReply, past: Past) -> Revision | None:
        described, now = past.history.described, past.history.end
        reply["sensors"] = names = matching(params.sensors, described)
        if not names:
            raise GatewayError(
                "bad_request", "No sensor in the history has that name. `gateway history` shows them."
            )
        since, until = period[0], min(period[1], math.nextafter(now, math.inf))
        rows = {}
        for done, name in enumerate(names):
            past.report(done / len(names))
            trace, place = past.archive.read_to_replace(name, since, until)
            reply["readings"] += int((rows_in(trace, since, until).codes >= NUMBER).sum())
            rows[name] = NewRows.of(
                name, place, _without_period(described[name], trace, since, min(until, now), until)
            )
        if params.dry_run:
            return None

        def on_swap() -> None:
            gone = [name for name in names if not (rows[name].runs or self._pipeline.is_live(name))]
            self._history.delete(gone, "command")
            self._pipeline.unlist(names)
            # So that an import may fill the period again.
            heard = self._history.live_since
            self._history.set_live_since(
                {name: until for name in names if since <= heard.get(name, math.inf) < until}
            )
            self._history.list_imported(self._host.now())

        sensors = {name: (described[name].device, described[name].field) for name in names}
        revision = _erasure(sensors, past.between(since, until), on_swap)
        revision.rows = rows
        return revision


def _without_period(info: SensorInfo, trace: Trace, since: float, resumes: float, until: float) -> Trace:
    """A state is unknown from `since`. If the sensor goes on, its last value holds again from `resumes`."""
    before, after = rows_in(trace, -math.inf, since), rows_in(trace, until, math.inf)
    if info.role == "event":
        return joined([before, after])
    last = picked(rows_in(trace, -math.inf, until), slice(-1, None))
    goes_on = (
        (info.live or len(after.times)) and (last.codes >= NUMBER).any() and resumes not in after.times[:1]
    )
    ended = [unknown_from(since)] if (before.codes[-1:] >= NUMBER).any() else []
    return joined([before, *ended, *([last._replace(times=np.array([resumes]))] if goes_on else []), after])


def _erasure(sensors: Sensors, transactions: View, on_swap: Callable[[], None]) -> Revision:
    names = {*sensors, *(field for _, field in sensors.values())}
    present = (transactions.items[number] for number in transactions.present().tolist())
    if not any(item.attributes.get("sensor") in names for item in present):
        return Revision(erases=True, on_swap=on_swap)
    batches = (_without(sensors, batch) for batch in batches_in(transactions))
    return Revision(transactions, batches, erases=True, on_swap=on_swap)


def _without(sensors: Sensors, batch: Batch) -> Batch:
    codes, rows = batch.rows.items, row_of_each_entry(batch)
    named = [item.attributes.get("sensor") for item in batch.items]
    goes = np.array([name in sensors for name in named], bool)[codes]
    # In a message, an item names only a field, which other devices may have too.
    fields_of = defaultdict(set)
    for device, field in sensors.values():
        fields_of[device].add(field)
    for code, item in enumerate(batch.items):
        if item.kind == "sender" and (fields := fields_of.get(str(item.attributes["device"]))):
            is_field = np.array([name in fields for name in named], bool)[codes]
            goes |= is_field & np.isin(rows, rows[codes == code])
    return only_entries(batch, ~goes)
