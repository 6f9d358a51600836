"""What the owner has muted, kept across restarts."""

import asyncio
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgpack

from gateway.api.alerts import MUTE, UNMUTE, MuteParams, MutesReply, UnmuteParams
from gateway.core.errors import GatewayError
from gateway.findings.alerts import Case
from gateway.findings.muting import Muted, Symptom, matcher
from gateway.queries.alerts import symptoms_of
from gateway.service.parts import Host, Part
from gateway.service.rpc.server import Answerer, Handler, Peer, Request, handler

# Resource limits. Every finding is checked against each mute.
MAX_MUTES = 1_000
# A habit's or a rule's sentence takes a search. After this many seconds, it is muted without one.
_SEARCH_PATIENCE = 10.0

_FINDING_ID = re.compile(r"([ahr])-[0-9a-f]+")
_FINDINGS = {"a": "alert", "h": "habit", "r": "rule"}
# Keys in the store. Release 0.2.0 wrote only the first: each target, with the time at which its mute ends.
_ENDS_KEY, _DETAILS_KEY = "targets", "details"


class StoredMute(NamedTuple):
    """An id or glob that is muted, described as it was then. The fields' names are keys in the store."""

    made: float = 0.0
    until: float | None = None
    sentence: str = ""
    sensors: Sequence[str] = ()
    symptoms: frozenset[Symptom] = frozenset()


class Muting(Part):
    """Answers `mute` and `unmute`, each only after its commit."""

    prefix = "mutes/"

    def __init__(self, host: Host, find_case: Callable[[str], Case | None], run_query: Answerer) -> None:
        self._host, self._find_case, self._run_query = host, find_case, run_query
        self._mutes = _decode(host.stored(self.prefix))
        undescribed = {
            target: _of_alert(mute, case)
            for target, mute in self._mutes.items()
            if not mute.symptoms and (case := find_case(target))
        }
        self._mutes |= undescribed
        self._unstored = bool(undescribed)

    def muted(self) -> Muted:
        current = self._current()
        return Muted(frozenset(current), frozenset().union(*(mute.symptoms for mute in current.values())))

    def handlers(self) -> Iterable[Handler]:
        return handler(MUTE, self._mute), handler(UNMUTE, self._unmute)

    def changed_state(self) -> Mapping[str, bytes | None]:
        unstored, self._unstored = self._unstored, False
        return _encode(self._mutes) if unstored else {}

    def clock_moved(self, moved: Callable[[float], float]) -> None:
        """A mute that was made by the wrong clock keeps its length."""
        for target, mute in self._mutes.items():
            made = moved(mute.made)
            self._mutes[target] = mute._replace(made=made, until=mute.until and mute.until + made - mute.made)
        self._unstored = True

    def sensors_renamed(self, names: Mapping[str, str]) -> None:
        self._mutes = {
            names.get(target, target): mute._replace(
                sensors=[names.get(name, name) for name in mute.sensors],
                symptoms=frozenset(
                    each._replace(sensor=names.get(each.sensor, each.sensor)) for each in mute.symptoms
                ),
            )
            for target, mute in self._mutes.items()
        }
        self._unstored = True

    async def _mute(self, params: MuteParams, peer: Peer) -> MutesReply:
        if not (target := params.target):
            return self._listing()
        mute = await self._described(target, peer)
        now = self._host.now()
        mutes = self._current() | {
            target: mute._replace(made=now, until=params.seconds and now + params.seconds)
        }
        if len(mutes) > MAX_MUTES:
            raise GatewayError(
                "limit", f"{MAX_MUTES:,} things are muted already. Unmute some, or use a glob."
            )
        reply = await self._store(mutes)
        if mute.sentence or any(map(matcher([target]), self._host.open_history().sensors)):
            return reply
        if finding := _finding_named_by(target):
            return {
                **reply,
                "note": f"No {finding} with the id {target} was found. It is hidden if it turns up.",
            }
        return {**reply, "note": f"No sensor matches {target!r} yet. `gateway sensors` lists the names."}

    async def _described(self, target: str, peer: Peer) -> StoredMute:
        mute = self._mutes.get(target, StoredMute())
        if case := self._find_case(target):
            return _of_alert(mute, case)
        if not mute.sentence and (finding := _finding_named_by(target)) in ("habit", "rule"):
            with suppress(GatewayError, TimeoutError):
                async with asyncio.timeout(_SEARCH_PATIENCE):
                    reply: Any = await self._run_query(Request(0, f"{finding}s", {"id": target}, peer))
                for found in reply[f"{finding}s"]:
                    return mute._replace(sentence=found["sentence"], sensors=found.get("sensors", ()))
        return mute

    async def _unmute(self, params: UnmuteParams, _: Peer) -> MutesReply:
        mutes = self._current()
        if lifted := self._hiding(params.target or "", mutes):
            return await self._store({target: mute for target, mute in mutes.items() if target not in lifted})
        wrong = f"{params.target!r} is not muted" if params.target else "Give an id or a sensor glob"
        raise GatewayError("bad_request", f"{wrong}. `gateway mute` lists what is muted.")

    def _hiding(self, target: str, mutes: Mapping[str, StoredMute]) -> set[str]:
        """A trouble that has returned has a new id, and is hidden by the mute of its old one."""
        case = self._find_case(target)
        symptoms = symptoms_of(case) if case else set()
        earlier = {key for key, mute in mutes.items() if not symptoms.isdisjoint(mute.symptoms)}
        return {target} if target in mutes else earlier

    async def _store(self, mutes: dict[str, StoredMute]) -> MutesReply:
        self._mutes, self._unstored = mutes, True
        await self._host.commit()
        return self._listing()

    def _current(self) -> dict[str, StoredMute]:
        now = self._host.now()
        return {
            target: mute for target, mute in self._mutes.items() if mute.until is None or mute.until > now
        }

    def _listing(self) -> MutesReply:
        return {
            "muted": [
                {
                    "target": target,
                    "sentence": mute.sentence or _plain_sentence(target),
                    "sensors": list(mute.sensors),
                    "until": mute.until,
                }
                for target, mute in self._current().items()
            ]
        }


def _of_alert(mute: StoredMute, case: Case) -> StoredMute:
    symptoms = mute.symptoms | symptoms_of(case)
    return mute._replace(sentence=case.alert["sentence"], sensors=case.alert["sensors"], symptoms=symptoms)


def _finding_named_by(target: str) -> str | None:
    return _FINDINGS[found[1]] if (found := _FINDING_ID.fullmatch(target)) else None


def _plain_sentence(target: str) -> str:
    if finding := _finding_named_by(target):
        return f"The {finding} with the id {target}."
    return f"Everything about the sensors that match {target}."


def _encode(mutes: Mapping[str, StoredMute]) -> dict[str, bytes]:
    records = {target: mute._asdict() | {"symptoms": sorted(mute.symptoms)} for target, mute in mutes.items()}
    ends = {target: record.pop("until") for target, record in records.items()}
    return {_ENDS_KEY: msgpack.packb(ends), _DETAILS_KEY: msgpack.packb(records)}


def _decode(stored: Mapping[str, bytes]) -> dict[str, StoredMute]:
    ends = msgpack.unpackb(stored[_ENDS_KEY]) if _ENDS_KEY in stored else {}
    details = msgpack.unpackb(stored[_DETAILS_KEY]) if _DETAILS_KEY in stored else {}
    mutes = {target: StoredMute(until=until, **details.get(target, {})) for target, until in ends.items()}
    return {
        target: mute._replace(symptoms=frozenset(map(Symptom._make, mute.symptoms)))
        for target, mute in mutes.items()
    }
