"""Reads a period that the gateway missed from Home Assistant's recorder, a piece at a time."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Any

from gateway.core.calendar import DAY, MINUTE
from gateway.core.readings import SensorInfo, Trace
from gateway.ingest.entities import EntityPast, State
from gateway.service.home_assistant.client import Client

# A resource limit: about 2 MB of JSON, which is ten times as large once it is parsed.
_ROWS_A_REQUEST = 50_000
# The recorder commits every 5 s by default, and owners of an SD card are advised to make that 30.
_LONGEST_COMMIT_INTERVAL, _ASK_AGAIN_AFTER = 35.0, 0.5
_INSTANT = 0.001


class MissedPeriod:
    """From `since` until the connection whose first states were `states`, at the gateway's time `until`."""

    def __init__(self, client: Client, states: Mapping[str, State], since: float, until: float) -> None:
        self.since, self.until = since, until
        self.entity_ids = list(states)
        self._client, self._states = client, states
        # A restart renews every state. Nothing is known of the time that Home Assistant was down, and a
        # crash loses the recorder's last rows, so the states from before a restart are not carried on.
        self._ran_throughout = any(0 < state.updated <= since for state in states.values())

    def halve(self) -> bool:
        """Give up the older half, unless what is left is short already."""
        if is_long := self.until - self.since > DAY:
            self.since = (self.since + self.until) / 2
        return is_long

    async def _wait_for_the_recorder(self) -> None:
        """The newest changes may not be in its database yet. It writes them in order."""
        newest = max(state.updated for state in self._states.values())
        patience = min(newest - self.until, 0) + _LONGEST_COMMIT_INTERVAL if newest > self.since else 0
        for _ in range(math.ceil(patience / _ASK_AGAIN_AFTER)):
            if await self._client.history(self.entity_ids, newest - _INSTANT, newest + patience):
                return
            await asyncio.sleep(_ASK_AGAIN_AFTER)

    async def is_recorded(self) -> bool:
        """It also moves `since` up to the recorder's first row: the time before was not observed."""
        if not self._states:
            return False
        await self._wait_for_the_recorder()
        if await self._has_states_before(self.since):
            return True
        recorded_by = self.until
        if not await self._has_states_before(recorded_by):
            return False
        while recorded_by - self.since > MINUTE:
            middle = (self.since + recorded_by) / 2
            if await self._has_states_before(middle):
                recorded_by = middle
            else:
                self.since = middle
        return True

    async def pieces(
        self, pasts: Iterable[EntityPast], every: float
    ) -> AsyncIterator[tuple[SensorInfo, Trace]]:
        for past in pasts:
            latest = self._states[past.entity_id]
            if not 0 < latest.updated <= self.since:
                async for rows in self._rows(past):
                    await asyncio.to_thread(past.read, rows, self.since, latest)
                    for piece in past.take(every):
                        yield piece
            past.read_latest(self.since, latest)
            for piece in past.take(every):
                yield piece

    async def _has_states_before(self, moment: float) -> bool:
        return bool(await self._client.history(self.entity_ids, moment, moment + _INSTANT, start_state=True))

    async def _rows(self, past: EntityPast) -> AsyncIterator[list[dict[str, Any]]]:
        """The last day shows how busy the entity is, and so how many days fit in one request."""
        last_day = max(self.since, self.until - DAY)
        newest = await self._fetch(past, last_day, self.until)
        start, step = self.since, DAY * max(1, _ROWS_A_REQUEST // (len(newest) + 1))
        while start < last_day:
            yield await self._fetch(past, start, min(start + step, last_day))
            start += step
        yield newest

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
