"""What the owner has muted, kept across restarts."""

import re
import time
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

import msgpack

from gateway.api.habits import MUTE, UNMUTE, MuteParams, MutesReply, UnmuteParams
from gateway.core.errors import GatewayError
from gateway.findings.muting import Muted
from gateway.service.parts import Host, Part
from gateway.service.rpc.server import Handler, Peer, handler

# Every finding is checked against each of them.
MAX_MUTES = 1_000
_KEY = "targets"
_FINDING_ID = re.compile(r"[a-z]-[0-9a-f]+")


class Muting(Part):
    """Answers `mute` and `unmute`, each only after its commit."""

    prefix = "mutes/"

    def __init__(self, host: Host) -> None:
        self._host = host
        stored = host.stored(self.prefix)
        self._until: dict[str, float | None] = msgpack.unpackb(stored[_KEY]) if _KEY in stored else {}
        self._unstored = False

    def muted(self) -> Muted:
        return Muted(frozenset(self._current()))

    def handlers(self) -> Iterable[Handler]:
        return handler(MUTE, self._mute), handler(UNMUTE, self._unmute)

    def changed_state(self) -> Mapping[str, bytes | None]:
        unstored, self._unstored = self._unstored, False
        return {_KEY: msgpack.packb(self._until)} if unstored else {}

    async def _mute(self, params: MuteParams, _: Peer) -> MutesReply:
        if not (target := params.target):
            return self._listed()
        mutes = self._current() | {target: params.seconds and time.time() + params.seconds}
        if len(mutes) > MAX_MUTES:
            raise GatewayError(
                "limit", f"{MAX_MUTES:,} things are muted already. Unmute some, or use a glob."
            )
        reply = await self._store(mutes)
        names = self._host.open_history().sensors
        if not (
            _FINDING_ID.fullmatch(target)
            or target in names
            or any(fnmatchcase(each, target) for each in names)
        ):
            reply["note"] = f"No sensor matches {target!r} yet. `gateway sensors` lists the names."
        return reply

    async def _unmute(self, params: UnmuteParams, _: Peer) -> MutesReply:
        mutes = self._current()
        if params.target not in mutes:
            wrong = f"{params.target!r} is not muted" if params.target else "Give an id or a sensor glob"
            raise GatewayError("bad_request", f"{wrong}. `gateway mute` lists what is muted.")
        return await self._store(
            {target: until for target, until in mutes.items() if target != params.target}
        )

    async def _store(self, mutes: dict[str, float | None]) -> MutesReply:
        self._until, self._unstored = mutes, True
        await self._host.commit()
        return self._listed()

    def _current(self) -> dict[str, float | None]:
        now = time.time()
        return {target: until for target, until in self._until.items() if until is None or until > now}

    def _listed(self) -> MutesReply:
        return {"muted": [{"target": target, "until": until} for target, until in self._current().items()]}
