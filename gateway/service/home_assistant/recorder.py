"""Reads a period that the gateway missed from Home Assistant's recorder, a piece at a time."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from gateway.core.calendar import DAY
from gateway.core.readings import SensorInfo, Trace
from gateway.history.periods import Period
from gateway.ingest.entities import EntityPast, State
from gateway.service.home_assistant.client import Client

# A resource limit: about 2 MB of JSON, which is ten times as large once it is parsed.
_ROWS_A_REQUEST = 50_000
# The recorder commits every 5 s by default, and owners of an SD card are advised to make that 30.
_LONGEST_COMMIT_INTERVAL, _ASK_AGAIN_AFTER = 35.0, 0.5
_INSTANT = 0.001
_DECIMALS_OF_A_QUERY = 6  # its times are in microseconds


class MissedPeriod:
    """A period in which the gateway did not listen. `states` are those with which this connection began."""

    def __init__(self, client: Client, states: Mapping[str, State], since: float, until: float) -> None:
        # The state that held at the start comes back with this time, and must not pass for a later change.
        self.since, self.until = round(since, _DECIMALS_OF_A_QUERY), until
        self.entity_ids = list(states)
        self._client, self._states = client, states
        # A restart renews every state. Nothing is known of the time that Home Assistant was down, and a
        # crash loses the recorder's last rows, so the states from before a restart are not carried on.
        self._ran_throughout = any(state.has_held_since(since) for state in states.values())

    async def wait_for_the_recorder(self) -> None:
        """The newest changes may not be in its database yet. It writes them in order."""
        newest = max(state.updated for state in self._states.values())
        timeout = min(newest - self.until, 0) + _LONGEST_COMMIT_INTERVAL if newest > self.since else 0
        for _ in range(math.ceil(timeout / _ASK_AGAIN_AFTER)):
            if await self._client.history(self.entity_ids, newest - _INSTANT, newest + timeout):
                return
            await asyncio.sleep(_ASK_AGAIN_AFTER)

    async def pieces(
        self, pasts: Sequence[EntityPast], every: float
    ) -> AsyncIterator[tuple[SensorInfo, Trace]]:
        """Numbers are thinned to ticks of `every` seconds, as live ones are."""
        # The time before the recorder's first row was not observed, however long a state has held.
        recorded_from = self.since if await self._has_states_before(self.since) else self.until
        is_long = self.until - self.since > DAY and await self._has_states_before(self.until - DAY)
        for past in pasts:
            latest = self._states[past.entity_id]
            if latest.has_held_since(self.since):
                continue
            for since, until in await self._slices(past) if is_long else [(self.since, self.until)]:
                if rows := await self._fetch(past, since, until):
                    recorded_from = min(recorded_from, rows[0]["lu"])
                    await asyncio.to_thread(past.read, rows, self.since, latest)
                    for piece in past.take(every):
                        yield piece
        for past in pasts if recorded_from < self.until else ():
            if (latest := self._states[past.entity_id]).has_held_since(self.until):
                past.read_latest(max(self.since, recorded_from), latest)
            for piece in past.take(every):
                yield piece

    async def _has_states_before(self, moment: float) -> bool:
        return bool(await self._client.history(self.entity_ids, moment, moment + _INSTANT, start_state=True))

    async def _slices(self, past: EntityPast) -> Iterable[Period]:
        """The last day shows how busy an entity is, and so how many days fit in one request."""
        last_day = await self._client.history(
            [past.entity_id], self.until - DAY, self.until, attributes=past.reads_attributes
        )
        step = DAY * max(1, _ROWS_A_REQUEST // (len(last_day.get(past.entity_id, ())) + 1))
        ends = np.arange(self.until, self.since, -step)[::-1].tolist()
        return pairwise([self.since, *ends])

    async def _fetch(self, past: EntityPast, since: float, until: float) -> list[dict[str, Any]]:
        async def fetch(attributes: bool) -> list[dict[str, Any]]:
            found = await self._client.history(
                [past.entity_id],
                since,
                until,
                start_state=since == self.since and self._ran_throughout,
                attributes=attributes,
            )
            return found.get(past.entity_id, [])

        rows = await fetch(past.reads_attributes)
        # Attributes make a reply several times larger, so others are asked for only if the unit has changed.
        return (
            await fetch(True) if rows and not past.reads_attributes and past.has_other_unit(rows[0]) else rows
        )
