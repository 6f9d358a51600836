"""A small stand-in for Home Assistant's WebSocket API, for machines that have no real one.

It answers as version 2026.12 does, which test_real.py checks the gateway against. Run as a script, it serves
one door on the given port.
"""

import asyncio
import sys
import time
from datetime import datetime

from aiohttp import web

TOKEN = "right-token"
UNRECORDED = ("brightness", "elevation")


class StandIn:
    def __init__(self):
        self.states, self.recorded = {}, {}
        self.entities, self.devices, self.areas = {}, [], []
        self.commands, self.logins, self.port = set(), 0, 0
        self.has_history = True
        self._subscribers = {}  # by socket: the id of each subscription

    async def start(self):
        application = web.Application()
        application.router.add_get("/api/websocket", self._serve)
        self._runner = web.AppRunner(application)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def stop(self):
        for socket in list(self._subscribers):
            await socket.close()
        await self._runner.cleanup()

    async def set(self, entity_id, state, *, at=None, **attributes):
        at, old = at or time.time(), self.states.get(entity_id)
        changed = old["lc"] if old and old["s"] == state else at
        new = self.states[entity_id] = {"s": state, "a": attributes, "lc": changed, "lu": at}
        kept = {name: each for name, each in attributes.items() if name not in UNRECORDED}
        self.recorded.setdefault(entity_id, []).append({"s": state, "a": kept, "lu": at})
        if old:
            added = {"s": state, "lc": at} if changed == at else {"lu": at}
            removed = [name for name in old["a"] if name not in attributes]
            await self._tell(
                "entities", {"c": {entity_id: {"+": added | {"a": attributes}, "-": {"a": removed}}}}
            )
        else:
            await self._tell("entities", {"a": {entity_id: new}})
        return at

    async def register(self, entity_id, **entry):
        known = self.entities.get(
            entity_id, {"id": f"id of {entity_id}", "platform": "demo", "unique_id": "u"}
        )
        self.entities[entity_id] = known | entry | {"entity_id": entity_id}
        await self._tell("entity_registry_updated", {"event_type": "entity_registry_updated"})

    async def rename(self, old, new):
        self.entities[new], self.recorded[new] = self.entities.pop(old), self.recorded.pop(old)
        await self.register(new)
        state = self.states.pop(old)
        await self._tell("entities", {"r": [old]})
        await self.set(new, state["s"], **state["a"])

    async def _tell(self, subscription, event):
        for socket, ids in list(self._subscribers.items()):
            if subscription in ids:
                await socket.send_json({"id": ids[subscription], "type": "event", "event": event})

    async def _serve(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "auth_required"})
        is_right = (await socket.receive_json())["access_token"] == TOKEN
        self.logins += 1
        await socket.send_json({"type": "auth_ok" if is_right else "auth_invalid"})
        if is_right:
            self._subscribers[socket] = {}
            try:
                async for message in socket:
                    await self._answer(socket, message.json())
            finally:
                del self._subscribers[socket]
        return socket

    async def _answer(self, socket, command):
        self.commands.add(kind := command["type"])
        results = {
            "get_config": lambda: {
                "version": "2026.12.4",
                "state": "RUNNING",
                "unit_system": {"temperature": "°C"},
            },
            "subscribe_events": lambda: self._subscribers[socket].update(
                {command["event_type"]: command["id"]}
            ),
            "subscribe_entities": lambda: self._subscribers[socket].update(entities=command["id"]),
            "config/entity_registry/list": lambda: list(self.entities.values()),
            "config/device_registry/list": lambda: self.devices,
            "config/area_registry/list": lambda: self.areas,
        } | ({"history/history_during_period": lambda: self._history(**command)} if self.has_history else {})
        answer = {"result": results[kind]()} if kind in results else {"error": {"code": "unknown_command"}}
        await socket.send_json({"id": command["id"], "type": "result", "success": kind in results, **answer})
        if kind == "subscribe_entities":
            await socket.send_json({"id": command["id"], "type": "event", "event": {"a": self.states}})

    def _history(self, entity_ids, start_time, end_time, include_start_time_state, minimal_response, **_):
        since, until = (datetime.fromisoformat(each).timestamp() for each in (start_time, end_time))
        found = {}
        for entity_id in entity_ids:
            rows = self.recorded.get(entity_id, [])
            before = [row | {"lu": since} for row in rows if row["lu"] < since and include_start_time_state]
            rows = [*before[-1:], *(row for row in rows if since < row["lu"] < until)]
            if minimal_response:
                rows[1:] = [{"s": row["s"], "lu": row["lu"]} for row in rows[1:]]
            found |= {entity_id: rows} if rows else {}
        return found


async def _serve_a_door(port):
    home = StandIn()
    home.port = port
    await home.set("binary_sensor.door", "on", device_class="door")
    await home.start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve_a_door(int(sys.argv[1])))
