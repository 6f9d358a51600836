"""The daemon's part that follows Home Assistant, and fills in what it missed of it."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from gateway.api.status import Status
from gateway.core.calendar import HOUR, MINUTE
from gateway.core.errors import GatewayError
from gateway.ingest.entities import Entities, Json, Registration
from gateway.service.home_assistant.client import (
    Client,
    CommandError,
    TokenError,
    UnusableError,
    explain,
    token_of,
    with_client,
)
from gateway.service.home_assistant.recorder import MissedPeriod
from gateway.service.importer.importer import Importer
from gateway.service.parts import Host, Part
from gateway.service.state.committer import Committer
from gateway.service.state.intake import Intake
from gateway.service.tasks import Backoff, first_of
from gateway.wording.sentences import counted

log = logging.getLogger(__name__)

_SOURCE = "home_assistant"
_REGISTRY_EVENTS = ("entity_registry_updated", "device_registry_updated", "area_registry_updated")
# In seconds. The broker goes first, so that a device that is heard on both has its own name.
_BROKERS_HEAD_START = 5.0
_LOOK_EVERY = 0.5
_JUST_AFTER = 1e-5  # Home Assistant rounds the times of a query to microseconds
# Home Assistant tells its owner of each failed login, and may ban an address for them.
_SAME_TOKEN_AGAIN_AFTER = HOUR
_FILL_AGAIN_AFTER = 5 * MINUTE


class HomeAssistantSource(Part):
    """Its held state is the time, by Home Assistant's clock, up to which the history has every change.

    That time is stored in the same commit as those changes, and stands still until a missed period is in.
    """

    prefix = "home_assistant/"

    def __init__(
        self,
        host: Host,
        intake: Intake,
        committer: Committer,
        importer: Importer,
        broker_is_catching_up: Callable[[], bool],
    ) -> None:
        self.connected = False
        self.error: str | None = None
        self._host, self._settings = host, host.config.home_assistant
        self._intake, self._committer, self._importer = intake, committer, importer
        self._broker_is_catching_up = broker_is_catching_up
        self._entities = Entities(intake.pipeline)
        self._complete_until: float = json.loads(host.stored(self.prefix).get("complete_until", b"0"))
        self._saved = self._complete_until
        self._missed: MissedPeriod | None = None  # until it is filled in
        self._fill_error: str | None = None
        self._away_since: float | None = None
        self._version: str | None = None

    def add_status(self, status: Status) -> None:
        status["home_assistant"] = {
            "url": self._settings.url or "",
            "connected": self.connected,
            "error": self.error,
            "away_since": self._away_since,
            "version": self._version,
            "entities": len(self._entities.states),
            "importing": self._missed is not None and not self._fill_error,
        }

    def warnings(self) -> list[str]:
        return [self._fill_error] if self._fill_error else []

    def changed_state(self) -> Mapping[str, bytes | None]:
        if self._complete_until == self._saved:
            return {}
        self._saved = self._complete_until
        return {"complete_until": json.dumps(self._saved).encode()}

    async def run(self) -> None:
        await _wait_while(self._broker_is_catching_up, _BROKERS_HEAD_START)
        backoff = Backoff()
        while True:
            await self._committer.has_room.wait()
            token = self._token()
            try:
                await first_of(with_client(self._settings, self._serve), self._committer.is_full.wait())
                raise UnusableError("the gateway has left it until the disk takes what is waiting.")
            except TokenError as error:
                self._lost(error)
                await self._wait_for_another_token(token)
            except UnusableError as error:
                self._lost(error)
            await backoff.wait()

    def _lost(self, error: UnusableError) -> None:
        cause, now = explain(error, self._settings), self._host.now()
        if cause != self.error:
            log.warning("%s", cause)
        self.error, self._away_since = cause, self._away_since or now
        self._entities.lose(now)

    def _token(self) -> str | None:
        with suppress(GatewayError):
            return token_of(self._settings)
        return None

    async def _wait_for_another_token(self, refused: str | None) -> None:
        await _wait_while(lambda: self._token() == refused, _SAME_TOKEN_AGAIN_AFTER)

    async def _serve(self, client: Client) -> None:
        # While it starts, entities are missing that have not gone.
        while (config := await client.call("get_config")).get("state", "RUNNING") != "RUNNING":
            self._lost(UnusableError("it is starting or stopping."))
            await asyncio.sleep(1)
        self._entities.temperature_unit = config.get("unit_system", {}).get("temperature")
        for event_type in _REGISTRY_EVENTS:
            with suppress(CommandError):
                await client.call("subscribe_events", event_type=event_type)
        registrations = await client.registrations()
        await client.call("subscribe_entities")
        events = await client.events()
        while all(map(_is_registry_event, events)):
            registrations, events = await client.registrations(), await client.events()
        self._intake.listen(source=_SOURCE)
        try:
            first = next(event for event in events if not _is_registry_event(event))
            events.remove(first)
            missed = self._begin(client, registrations, first["a"])
            self._version = str(config.get("version"))[:40]
            log.info("Connected to Home Assistant %s at %s.", self._version, self._settings.url)
            await first_of(self._follow(client, events), self._keep_filling(missed))
        finally:
            self.connected, self._missed = False, None
            self._intake.stop_listening(source=_SOURCE)

    def _begin(self, client: Client, registrations: Mapping[str, Registration], said: Json) -> MissedPeriod:
        states = self._entities.begin(registrations, said, now := self._host.now())
        since = min(max(self._complete_until + _JUST_AFTER, now - self._host.config.history.keep), now)
        self._missed = MissedPeriod(client, states, since, now)
        self.connected, self.error, self._away_since = True, None, None
        return self._missed

    async def _follow(self, client: Client, events: list[dict[str, Any]]) -> None:
        while True:
            is_registered = False  # one reading of the registries serves for a burst of their events
            for event in events:
                if not _is_registry_event(event):
                    self._entities.change(event, self._host.now())
                    self._advance()
                elif not is_registered:
                    self._entities.register(await client.registrations(), self._host.now())
                    is_registered = True
            events = await client.events()

    def _advance(self) -> None:
        if not self._missed:
            self._complete_until = self._entities.latest

    async def _keep_filling(self, missed: MissedPeriod) -> None:
        while self._missed:
            try:
                await self._fill(missed)
            except (CommandError, GatewayError) as error:
                cause = error.message if isinstance(error, GatewayError) else f"{error}".capitalize()
                if isinstance(error, GatewayError) and error.code == "limit" and missed.halve():
                    log.warning("Home Assistant's past is too large to take in. Trying its newer half.")
                    continue
                self._fill_error = f"Home Assistant's history is not taken in yet. {cause}"
                if isinstance(error, CommandError):
                    self._fill_error += " Are its recorder and history integrations on?"
                log.warning("%s", self._fill_error)
                await asyncio.sleep(_FILL_AGAIN_AFTER)
            else:
                self._missed = self._fill_error = None
                self._advance()
        await asyncio.Event().wait()

    async def _fill(self, missed: MissedPeriod) -> None:
        if missed.entity_ids:
            await missed.wait_for_the_recorder()
        # The broker's own readings of a device outrank Home Assistant's copy of them.
        for of_twins in (False, True):
            if pasts := self._entities.pasts(missed.entity_ids, of_twins=of_twins):
                pieces = missed.pieces(pasts, self._host.config.transactions.every)
                reply = await self._importer.fill(pieces, missed.since, missed.until, complete=not of_twins)
                if reply["readings"]:
                    log.info(
                        "Took in %s from Home Assistant's history.", counted(reply["readings"], "reading")
                    )


def _is_registry_event(event: Json) -> bool:
    return "event_type" in event


async def _wait_while(condition: Callable[[], bool], longest: float) -> None:
    deadline = time.monotonic() + longest
    while condition() and time.monotonic() < deadline:
        await asyncio.sleep(_LOOK_EVERY)
