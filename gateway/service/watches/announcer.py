"""Announces the boards' changes, to the log and to the broker, and remembers what it has announced."""

import asyncio
import logging
from collections.abc import Iterable, Mapping

import aiomqtt

from gateway.config.watches import Publish
from gateway.service.watches import messages
from gateway.service.watches.board import Board, Posting, encode

log = logging.getLogger(__name__)

_KEY = "watches/"


class Announcer:
    def __init__(self, settings: Publish, subjects: Iterable[str], stored: Mapping[str, bytes]) -> None:
        self._settings = settings
        self._posted = asyncio.Event()
        self.boards = {name: Board(name, stored.get(_KEY + name), self._posted) for name in subjects}
        self._gone = {key.removeprefix(_KEY) for key in stored if key.startswith(_KEY)} - self.boards.keys()
        self._cleared: set[str] = set()

    @property
    def will(self) -> aiomqtt.Will:
        offline = messages.availability(self._settings, online=False)
        return aiomqtt.Will(offline.topic, offline.payload, qos=1, retain=True)

    async def run(self, client: aiomqtt.Client | None) -> None:
        """For the life of a connection or, with no client, of the daemon."""
        for subject in sorted(self._gone):
            await _send(client, messages.farewell(self._settings, subject))
            self._gone.remove(subject)
            self._cleared.add(subject)
        for board in self.boards.values():
            await _send(client, messages.introduction(self._settings, board.subject, board.announced))
        await _send(client, [messages.availability(self._settings, online=True)])
        while True:
            self._posted.clear()
            while due := [board for board in self.boards.values() if board.unannounced]:
                for board in due:
                    await self._announce(client, board, board.unannounced[0])
            await self._posted.wait()

    async def sign_off(self, client: aiomqtt.Client) -> None:
        """A broker does not send the will after a clean disconnect."""
        await _send(client, [messages.availability(self._settings, online=False)])

    def changed_state(self) -> dict[str, bytes | None]:
        changed: dict[str, bytes | None] = {_KEY + subject: None for subject in self._cleared}
        self._cleared.clear()
        for board in self.boards.values():
            if board.unsaved:
                changed[_KEY + board.subject], board.unsaved = board.unsaved, None
        return changed

    async def _announce(self, client: aiomqtt.Client | None, board: Board, posting: Posting) -> None:
        def prepare() -> tuple[list[messages.Message], bytes]:
            return messages.announcement(self._settings, board.subject, before, posting), encode(posting)

        before = board.announced
        announcement, encoded = await asyncio.to_thread(prepare)
        await _send(client, announcement)
        board.mark_announced(posting, encoded)
        for event in announcement:
            if not event.retain:
                log.info("%s: %.300s", board.subject, event.payload)


async def _send(client: aiomqtt.Client | None, outgoing: list[messages.Message]) -> None:
    if client:
        for message in outgoing:
            await client.publish(message.topic, message.payload, qos=1, retain=message.retain)
