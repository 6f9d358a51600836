"""The daemon's part that follows Home Assistant, and fills in what it missed of it."""

import asyncio
import json
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from gateway.api.status import Status
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.core.errors import GatewayError
from gateway.history.periods import Period
from gateway.ingest.entities import Entities
from gateway.service.home_assistant.client import (
    Client,
    CommandError,
    TokenError,
    UnusableError,
    explain,
    is_registry_event,
    token_of,
    with_client,
)
from gateway.service.home_assistant.recorder import MissedPeriod
from gateway.service.importer.importer import Importer
from gateway.service.parts import Host, Part, SourceState
from gateway.service.state.committer import Committer
from gateway.service.state.intake import Intake
from gateway.service.tasks import Backoff, first_of, wait_while
from gateway.wording.sentences import counted

log = logging.getLogger(__name__)

_SOURCE = "home_assistant"
_REGISTRY_EVENTS = ("entity_registry_updated", "device_registry_updated", "area_registry_updated")
# In seconds. The broker goes first, so that a device that is heard on both has its own name.
_BROKERS_HEAD_START = 5.0
_JUST_AFTER = 1e-5  # Home Assistant rounds the times of a query to microseconds
# Home Assistant tells its owner of each failed login, and may ban an address for them.
_SAME_TOKEN_AGAIN_AFTER = HOUR
_FILL_AGAIN_AFTER = 5 * MINUTE
# A resource limit, for a link that keeps breaking before a gap is filled. The newest gaps are then joined.
_MOST_GAPS = 10


class HomeAssistantSource(Part):
    """Its held state is the time of the last change that it heard, and the gaps that are not filled in yet.

    Both are stored in the same commit as the changes. No period is both heard and read from the recorder.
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
        stored = json.loads(host.stored(self.prefix).get("progress", b"{}"))
        self._entities.heard_until = stored.get("heard_until", 0.0)
        self._gaps: list[Period] = [(since, until) for since, until in stored.get("gaps", [])]
        self._renamed = asyncio.Event()
        self._saved = b""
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
            "importing": self._is_importing(),
        }

    def state(self) -> SourceState:
        is_first_attempt = not (self.connected or self.error)
        return SourceState("Home Assistant", self.connected, is_first_attempt or self._is_importing())

    def warnings(self) -> list[str]:
        return [self._fill_error] if self._fill_error else []

    def changed_state(self) -> Mapping[str, bytes | None]:
        progress = json.dumps({"heard_until": self._entities.heard_until, "gaps": self._gaps}).encode()
        changed, self._saved = progress != self._saved, progress
        return {"progress": progress} if changed else {}

    async def run(self) -> None:
        await wait_while(self._broker_is_catching_up, _BROKERS_HEAD_START)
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

    def _is_importing(self) -> bool:
        return self.connected and bool(self._gaps) and not self._fill_error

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
        await wait_while(lambda: self._token() == refused, _SAME_TOKEN_AGAIN_AFTER)

    async def _serve(self, client: Client) -> None:
        # While it starts, entities are missing that have not gone.
        while (config := await client.call("get_config")).get("state", "RUNNING") != "RUNNING":
            self._lost(UnusableError("it is starting or stopping."))
            await asyncio.sleep(1)
        self._entities.temperature_unit = config.get("unit_system", {}).get("temperature")
        for event_type in _REGISTRY_EVENTS:
            with suppress(CommandError):
                await client.call("subscribe_events", event_type=event_type)
        self._version, registrations = str(config.get("version"))[:40], await client.registrations()
        self._intake.listen(source=_SOURCE)
        try:
            heard_until, asked = self._entities.heard_until, self._host.now()
            first, events = await client.subscribe_to_states()
            self._entities.begin(registrations, first, asked, self._host.now())
            self._note_gap(heard_until + _JUST_AFTER, self._entities.began)
            self.connected, self.error, self._away_since = True, None, None
            log.info("Connected to Home Assistant %s at %s.", self._version, self._settings.url)
            await first_of(self._follow(client, events), self._keep_filling(client))
        finally:
            self.connected = False
            self._intake.stop_listening(source=_SOURCE)

    async def _follow(self, client: Client, events: list[dict[str, Any]]) -> None:
        while True:
            is_registered = False  # one reading of the registries serves for a burst of their events
            for event in events:
                if not is_registry_event(event):
                    self._entities.change(event, self._host.now())
                elif not is_registered:
                    if self._entities.register(await client.registrations(), self._host.now()):
                        self._renamed.set()
                    is_registered = True
            events = await client.events()

    def _note_gap(self, since: float, until: float) -> None:
        if len(self._gaps) >= _MOST_GAPS:
            since = self._gaps.pop()[0]
        kept_from = until - self._host.config.history.keep
        gaps = [(max(start, kept_from), end) for start, end in (*self._gaps, (since, until))]
        self._gaps = [(start, end) for start, end in gaps if start < end]

    async def _keep_filling(self, client: Client) -> None:
        """The recorder knows an entity only by its newest id, so a rename starts the present gap again."""
        while True:
            self._renamed.clear()
            await first_of(self._fill_gaps(client), self._renamed.wait())

    async def _fill_gaps(self, client: Client) -> None:
        while self._gaps:
            since, until = self._gaps[0]
            try:
                await self._fill(MissedPeriod(client, dict(self._entities.first), since, until))
            except CommandError as error:
                await self._fill_later(f"{str(error).capitalize()} Are its recorder and history turned on?")
            except GatewayError as error:
                if error.code == "limit" and until - since > DAY:
                    log.warning("Home Assistant's past is too large to take in. Trying its newer half.")
                    self._gaps[0] = (since + until) / 2, until
                else:
                    await self._fill_later(error.message)
            else:
                self._gaps, self._fill_error = self._gaps[1:], None
        await asyncio.Event().wait()

    async def _fill_later(self, cause: str) -> None:
        self._fill_error = f"Home Assistant's history is not taken in yet. {cause}"
        log.warning("%s", self._fill_error)
        await asyncio.sleep(_FILL_AGAIN_AFTER)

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
