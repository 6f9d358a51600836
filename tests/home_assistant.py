"""A real Home Assistant, with MQTT, statestream (under ha/) and the recorder, and a Mosquitto of its own.

def test_something(start_home_assistant, make_gateway):
    home = start_home_assistant()
    make_gateway(home.broker.port, publish={"enabled": True, "home_assistant": True}).start()
    home.set_state("binary_sensor.door", "on", device_class="door")
    home.wait_for("binary_sensor.gateway_sensor_health", "off")

It comes from the tools in ../shared, and is installed once into the user's cache. Without them, tests skip.
"""

import fcntl
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.harness import MOSQUITTO, PATIENCE, ROOT, Broker, wait_until

TOOLS = ROOT.parent / "shared" / "tools"
INSTALLED = Path.home() / ".cache" / "dss-gateway" / "home-assistant"
# A network of its own, so that it reaches nothing but its broker, and two can run at once.
ISOLATED = ["unshare", "--map-root-user", "--net"]

# Runs in Home Assistant's Python and network. It adds what a test asks for to the shared script.
_LAUNCHER = """
import asyncio, fcntl, json, runpy, socket, struct, sys
from contextlib import closing
from functools import partial
from homeassistant import core, helpers
from homeassistant.components.http.config import async_get_and_load_store
from homeassistant.setup import async_setup_component

SET_INTERFACE_FLAGS, UP, HOST = 0x8914, 1, "127.0.0.1"
REGISTRIES = ("entity_registry", "device_registry", "area_registry")
_, peer, directory, port, broker_socket, extras = sys.argv
components, services = json.loads(extras)
with socket.socket() as any_socket:
    fcntl.ioctl(any_socket, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))

async def copy(reader, writer):
    while data := await reader.read(1 << 16):
        writer.write(data)
    writer.close()

async def relay(connect, reader, writer):
    far_reader, far_writer = await connect()
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

async def execute(hass, reader, writer):
    names = {"hass": hass, **{name: getattr(helpers, name).async_get(hass) for name in REGISTRIES}}
    with closing(writer):
        exec(await reader.read(), names)
        await hass.async_block_till_done()
        writer.write(b"done")

async def with_relay(main):
    to_broker = partial(asyncio.open_unix_connection, broker_socket)
    await asyncio.start_server(partial(relay, to_broker), HOST, port)
    await asyncio.start_unix_server(partial(relay, partial(asyncio.open_connection, HOST, 8123)), "api.sock")
    await main

async def show_call(call):
    line = {"service": f"{call.domain}.{call.service}", "data": call.data}
    print(json.dumps(line, default=str), flush=True)

async def start_with_extras(hass, start=core.HomeAssistant.async_start):
    for name in components:
        assert await async_setup_component(hass, name, components), name
    for service in services:
        hass.services.async_register(*service.split("."), show_call)
    await asyncio.start_unix_server(partial(execute, hass), "execute.sock")
    await start(hass)
    # Or it would stop after five minutes, for want of an owner to confirm its port.
    (await async_get_and_load_store(hass)).async_cancel_revert()

core.HomeAssistant.async_start = start_with_extras
asyncio.run = lambda main, run=asyncio.run: run(with_relay(main))
sys.argv = [peer, directory, port]
runpy.run_path(peer)
"""


class HomeAssistant:
    """`components` is more configuration, such as {"automation": [...]}.

    Each of `services`, such as "light.turn_on", is a stand-in whose calls are listed in `calls`. With `api`,
    it serves its WebSocket API on `api_socket` in place of statestream, and has a new `token` at each start.
    """

    def __init__(self, python, directory, components=None, services=(), api=False):
        self.directory = Path(directory)
        self.database = self.directory / "home-assistant_v2.db"
        self.states = {}  # by entity id: {"state", "attributes"}
        self.changes = []  # every state so far, each with its "entity"
        self.calls = []  # {"service", "data"}
        self.api_socket, self.token = self.directory / "api.sock", None
        self._environment = os.environ | ({"PEER_API_PORT": "8123"} if api else {})
        self._ready, self._running = False, ExitStack()
        broker_socket = self.directory / "broker.sock"
        self.broker = Broker(directory, f"allow_anonymous true\nlistener 0 {broker_socket}")
        arguments = [TOOLS / "home-assistant-peer.py", directory, str(self.broker.port), broker_socket]
        self._command = [
            *ISOLATED,
            python,
            "-c",
            _LAUNCHER,
            *arguments,
            json.dumps([components or {}, services]),
        ]

    def __enter__(self):
        with ExitStack() as stack:
            stack.enter_context(self.broker)
            stack.callback(self.kill)
            self.start()
            self._stack = stack.pop_all()
        return self

    def start(self):
        self._ready, self.states = False, {}
        log = self._running.enter_context((self.directory / "log").open("a"))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log, "text": True}
        process = subprocess.Popen(self._command, cwd=self.directory, env=self._environment, **pipes)
        self._process = self._running.enter_context(process)
        reader = threading.Thread(target=self._read)
        reader.start()
        self._running.callback(reader.join)
        self._running.callback(process.kill)
        self.wait_until(lambda: self._ready)

    def kill(self):
        self._running.close()

    def execute(self, code):
        """Run Python inside it, with `hass`, `entity_registry`, `device_registry` and `area_registry`."""
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(os.fspath(self.directory / "execute.sock"))
            link.sendall(code.encode())
            link.shutdown(socket.SHUT_WR)
            link.settimeout(PATIENCE)
            assert link.recv(4) == b"done", self.log

    def __exit__(self, *exception):
        self._stack.close()

    @property
    def log(self):
        return (self.directory / "log").read_text()

    def set_state(self, entity_id, state, timestamp=None, **attributes):
        """Returns once Home Assistant has the state."""
        line = {"entity_id": entity_id, "new_state": state, "attributes": attributes, "timestamp": timestamp}
        print(json.dumps(line), file=self._process.stdin, flush=True)
        self.wait_for(entity_id, state)

    def wait_for(self, entity_id, state):
        """Return the entity's attributes once it has that state."""

        def reached():
            latest = self.states.get(entity_id)
            return latest if latest and latest["state"] == state else None

        return self.wait_until(reached)["attributes"]

    def wait_until(self, condition):
        def holds():
            assert self._process.poll() is None, f"Home Assistant exited:\n{self.log}"
            return condition()

        return wait_until(holds)

    def stop(self):
        """A clean stop, after which the recorder has written everything. The broker runs on."""
        self._process.stdin.close()
        self._process.wait(PATIENCE)

    def _read(self):
        for said in map(json.loads, self._process.stdout):
            if "entity" in said:
                self.changes.append(said)
                self.states[said["entity"]] = said
            elif "service" in said:
                self.calls.append(said)
            else:
                self.token, self._ready = said.get("token"), True


@pytest.fixture(scope="session")
def home_assistant_python():
    if not (MOSQUITTO and TOOLS.is_dir() and shutil.which("micromamba")):
        pytest.skip("Home Assistant needs Mosquitto, micromamba and the tools in ../shared")
    if subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a network namespace")
    INSTALLED.parent.mkdir(parents=True, exist_ok=True)
    with INSTALLED.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (INSTALLED / "installed").exists():
            shutil.rmtree(INSTALLED, ignore_errors=True)
            subprocess.run([TOOLS / "make-home-assistant", INSTALLED], check=True)
            (INSTALLED / "installed").touch()
    return os.fspath(INSTALLED / "venv" / "bin" / "python")


@pytest.fixture
def start_home_assistant(home_assistant_python, short_path):
    """`start_home_assistant(components=..., services=...)` gives one that is ready, in about 5 s."""
    with ExitStack() as stack:
        yield lambda **extras: stack.enter_context(
            HomeAssistant(home_assistant_python, tempfile.mkdtemp(dir=short_path), **extras)
        )
