"""Announces the subjects' changes, to the log and to the broker, and remembers what it has announced."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from gateway.core.text import listed
from gateway.service.mqtt.connection import Connection, Publication
from gateway.service.parts import Host, Part
from gateway.service.publish import entities
from gateway.service.publish.topics import AnnouncedState, Member, Subject, availability, encode, state_topic

log = logging.getLogger(__name__)

# How often the state is said again to a broker that refused it, or that cannot retain it for newcomers.
REPEAT_EVERY = 60.0
# Some brokers refuse a message by hanging up. After so many such connections, ingest is left in peace.
_HANG_UPS_IN_A_ROW = 3
_PAUSE_AFTER_HANG_UPS = 600.0
_ACCESS_ADVICE = "Let the gateway's user publish under publish.prefix and publish.discovery_prefix."


class Publisher(Part):
    """Subjects are registered before it runs. With `[publish]` off, their changes go only to the log."""

    prefix = "watches/"  # where store format 1 has them

    def __init__(self, host: Host) -> None:
        self.before_serving: list[Callable[[], Awaitable[None]]] = []  # these post what is true now
        self._host = host
        self._settings = host.config.publish
        self._subjects: dict[Subject, AnnouncedState] = {}
        self._unregistered = host.stored(self.prefix)
        self._cleared: set[str] = set()
        self._posted = asyncio.Event()
        self._refused: dict[str, str] = {}  # the broker's reason, by topic
        self._hang_ups = 0
        self._broker_retains = True

    def register(
        self, subject: Subject, is_known: Callable[[Member], bool] = lambda member: True
    ) -> AnnouncedState:
        """Post the subject's members to the result, as often as they may have changed.

        `is_known` says whether the daemon still has all that a stored member names.
        """
        stored = self._unregistered.pop(subject.name, None)
        state = self._subjects[subject] = AnnouncedState(subject.name, stored, self._posted.set, is_known)
        return state

    @property
    def will(self) -> Publication | None:
        return availability(self._settings.prefix, online=False) if self._settings.enabled else None

    async def run(self) -> None:
        if not self._settings.enabled:
            await self._announce_changes(None)

    async def serve(self, connection: Connection) -> None:
        """Run for the life of each connection to the broker."""
        if not self._settings.enabled:
            await asyncio.Event().wait()
        self._broker_retains = connection.terms.retain
        if self._hang_ups >= _HANG_UPS_IN_A_ROW:
            await asyncio.sleep(_PAUSE_AFTER_HANG_UPS)
        for post in self.before_serving:
            await post()
        await self._clear_unregistered(connection)
        await self._introduce(connection)
        await self._announce_changes(connection)

    def changed_state(self) -> dict[str, bytes | None]:
        changed: dict[str, bytes | None] = dict.fromkeys(self._cleared)
        self._cleared.clear()
        for subject, state in self._subjects.items():
            if state.unsaved:
                changed[subject.name], state.unsaved = state.unsaved, None
        return changed

    def warnings(self) -> list[str]:
        warnings = []
        if self._refused:
            topics, reason = listed(list(self._refused), 1), next(iter(self._refused.values()))
            warnings.append(f"The broker refused to publish {topics}: {reason}. {_ACCESS_ADVICE}")
        if self._hang_ups >= _HANG_UPS_IN_A_ROW:
            warnings.append(f"The broker hangs up when the gateway publishes. {_ACCESS_ADVICE}")
        if not self._broker_retains:
            warnings.append(
                "The broker does not retain messages, so the gateway repeats its state every minute."
            )
        return warnings

    async def _clear_unregistered(self, connection: Connection) -> None:
        """Remove the topics of subjects that the configuration no longer has."""
        for name in sorted(self._unregistered):
            discovery = entities.removal(self._settings, name) if self._settings.home_assistant else []
            await self._send(
                connection, [*discovery, Publication(state_topic(self._settings.prefix, name), "")]
            )
            del self._unregistered[name]
            self._cleared.add(name)

    async def _introduce(self, connection: Connection) -> None:
        """Say all that a broker that remembers nothing needs."""
        settings = self._settings
        for subject, state in self._subjects.items():
            announced = state.announced._replace(overall=state.latest.overall)
            discovery = entities.discovery(settings, subject) if settings.home_assistant else []
            await self._send(connection, [*discovery, subject.state(settings.prefix, announced)])
        await self._send(connection, [availability(settings.prefix, online=True)])

    async def _announce_changes(self, connection: Connection | None) -> None:
        clock = asyncio.get_running_loop().time
        repeat_at = clock() + REPEAT_EVERY
        while True:
            self._posted.clear()
            for subject, state in self._subjects.items():
                while state.unannounced:
                    await self._announce(connection, subject, state)
            self._hang_ups = 0
            if clock() >= repeat_at:
                repeat_at = clock() + REPEAT_EVERY
                if connection and (self._refused or not self._broker_retains):
                    await self._introduce(connection)
            with suppress(TimeoutError):
                async with asyncio.timeout_at(repeat_at):
                    await self._posted.wait()

    async def _announce(self, connection: Connection | None, subject: Subject, state: AnnouncedState) -> None:
        prefix, before, posting = self._settings.prefix, state.announced, state.unannounced[0]
        events, encoded = await asyncio.to_thread(
            lambda: (subject.events(prefix, before, posting), encode(posting))
        )
        if connection:
            # A verdict that waited for the broker is no longer true.
            newest_verdict = posting._replace(overall=state.latest.overall)
            await self._send(connection, [subject.state(prefix, newest_verdict), *events])
            self._host.commit_soon()  # so that a crash does not repeat the events
        state.mark_announced(posting, encoded)
        for event in events if not subject.has_sentences else ():  # sentences are logged where they are made
            log.info("%s: %.300s", subject.name, event.payload)

    async def _send(self, connection: Connection, messages: list[Publication]) -> None:
        for message in messages:
            try:
                refusal = await connection.publish(message)
            finally:
                self._hang_ups += connection.is_broken
            if not refusal:
                self._refused.pop(message.topic, None)
                continue
            if not self._refused:
                log.warning(
                    "The broker refused to publish %s: %s. %s", message.topic, refusal, _ACCESS_ADVICE
                )
            self._refused[message.topic] = refusal
