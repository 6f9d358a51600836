"""Real brokers and real daemons for tests, each on a free loopback port and in a temporary directory.

def test_something(broker, start_gateway):
    gateway = start_gateway(ITEMS, window={"block_size": 2})
    broker.publish([("lab/a", '["x", "y"]')])
    gateway.wait_for(transactions=1)
    assert gateway.call("count", itemsets=[["x"]])["counts"] == [1]
"""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import paho.mqtt.client as paho
import pytest

from gateway.client import Client
from gateway.core.errors import GatewayError

ROOT = Path(__file__).parents[1]
HOST = "127.0.0.1"
# Long enough for a first compile on a busy machine. Nothing waits this long unless it fails.
PATIENCE = int(os.environ.get("GATEWAY_TEST_PATIENCE", 300))
MOSQUITTO = os.environ.get("GATEWAY_TEST_MOSQUITTO") or shutil.which(
    "mosquitto", path=f"{os.environ.get('PATH')}:/usr/sbin:/usr/local/sbin"
)
MESSAGES = {"transactions": {"mode": "message"}}
ITEMS = {**MESSAGES, "sources": [{"topic": "lab/#", "profile": "items"}]}

_EMBEDDED = """
import asyncio, sys
from gateway.service.mqtt.broker import embedded_broker
async def serve():
    async with embedded_broker(sys.argv[1], int(sys.argv[2])):
        await asyncio.Event().wait()
asyncio.run(serve())
"""


def wait_until(condition, patience=PATIENCE):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def clean_environment(**extra):
    """Without what would lead a daemon to the developer's own settings, socket or systemd."""
    ours = ("GATEWAY_", "NOTIFY_SOCKET", "WATCHDOG_", "LISTEN_", "CREDENTIALS_DIRECTORY", "JOURNAL_STREAM")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)} | extra


def toml_of(sections):
    def value(given):
        if isinstance(given, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {value(each)}" for key, each in given.items()) + "}"
        if isinstance(given, list | tuple):
            return "[" + ", ".join(map(value, given)) + "]"
        return json.dumps(given, default=str, ensure_ascii=False)

    return "".join(f"{name} = {value(section)}\n" for name, section in sections.items())


def merged(*layers):
    sections = {}
    for layer in layers:
        for name, section in layer.items():
            sections[name] = {**sections.get(name, {}), **section} if isinstance(section, dict) else section
    return sections


class Broker:
    """Mosquitto with its default limits and any further `settings`; without `binary`, the embedded broker."""

    def __init__(self, directory, settings="allow_anonymous true", binary=MOSQUITTO):
        self.host, self.port = HOST, free_port()
        self.process = None
        self._command = [sys.executable, "-c", _EMBEDDED, HOST, str(self.port)]
        if binary:
            file = Path(directory) / f"mosquitto-{self.port}.conf"
            file.write_text(f"user {getpass.getuser()}\nlistener {self.port} {HOST}\n{settings}\n")
            self._command = [binary, "-c", file]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        self.process = subprocess.Popen(self._command, cwd=ROOT, stderr=subprocess.DEVNULL)
        wait_until(self._listens)

    def stop(self):
        """Its sessions go with it."""
        self.process.kill()
        self.process.wait()

    def publish(self, messages, qos=1, retain=False):
        publish(self.port, messages, qos, retain)

    def _listens(self):
        assert self.process.poll() is None, "the broker did not start"
        with suppress(OSError), socket.create_connection((HOST, self.port)):
            return True


def publish(port, messages, qos=1, retain=False, prepare=lambda client: None):
    """Send (topic, payload) pairs in order and at full speed. Maps and lists go as JSON."""
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.max_inflight_messages_set(0)
    prepare(client)
    sent = threading.Semaphore(0)
    client.on_publish = lambda *_: sent.release()
    client.connect(HOST, port)
    waiting = 0

    def wait_for_all_but(most):
        nonlocal waiting
        while waiting > most:
            if sent.acquire(blocking=False):
                waiting -= 1
            else:
                assert client.loop() == paho.MQTT_ERR_SUCCESS, "the broker hung up"

    while not client.is_connected():
        assert client.loop() == paho.MQTT_ERR_SUCCESS, "the broker refused the connection"
    for topic, payload in messages:
        client.publish(
            topic, json.dumps(payload) if isinstance(payload, dict | list) else payload, qos, retain
        )
        waiting += 1
        wait_for_all_but(10)  # paho's cost for each packet grows with the number in flight
    wait_for_all_but(0)
    client.disconnect()


class Gateway:
    """`gateway run` in a process of its own. Started again, it finds the same state."""

    def __init__(self, directory, port, *layers):
        self.directory = Path(directory)
        self.socket, self.state = self.directory / "gateway.sock", self.directory / "state"
        self.config = self.directory / "config.toml"
        self.client = Client(self.socket, patience=PATIENCE)
        self.process = None
        self._sections = {
            "mqtt": {"host": HOST, "port": port},
            "server": {"socket": self.socket},
            "storage": {"directory": self.state},
        }
        self.configure(*layers)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.process:
            self.kill()

    def configure(self, *layers, **sections):
        self._sections = merged(self._sections, *layers, sections)
        self.config.write_text(toml_of(self._sections))

    def launch(self, *, environment=None, wrapper=(), program=("-m", "gateway")):
        command = [*wrapper, sys.executable, *program, "run", "--config", self.config]
        with (self.directory / "log").open("a") as log:
            self.process = subprocess.Popen(
                command,
                cwd=ROOT,
                env=clean_environment(**environment or {}),
                stdout=log,
                stderr=log,
                process_group=0,
            )

    def start(self, *, connected=True, **options):
        """Return once it answers queries and, unless told otherwise, is subscribed."""
        self.launch(**options)
        self.wait_for(lambda status: status["queries"]["ready"] and status["mqtt"]["connected"] >= connected)
        return self

    def stop(self):
        """A clean stop. Returns the exit status."""
        self.client.close()
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self):
        self.client.close()
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def log(self):
        return (self.directory / "log").read_text()

    def call(self, method, **params):
        return self.client.call(method, **params)

    def wait_for(self, condition=lambda status: True, **at_least):
        """Return the first `status` that passes, such as `wait_for(durable=100)`."""

        def passing():
            assert self.process.poll() is None, f"the daemon exited:\n{self.log}"
            with suppress(GatewayError):
                status = self.call("status")
                if all(status[name] >= least for name, least in at_least.items()) and condition(status):
                    return status
            return None

        return wait_until(passing)


@pytest.fixture
def short_path():
    """A temporary directory whose path is short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="gw") as directory:
        yield Path(directory)


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running


@pytest.fixture
def needs_mosquitto():
    if not MOSQUITTO:
        pytest.skip("Mosquitto is not installed")


@pytest.fixture
def mosquitto(needs_mosquitto, broker):
    """The same broker, for tests that need persistent sessions or speed."""
    return broker


@pytest.fixture
def make_gateway(short_path):
    """`make_gateway(port, *layers, **sections)` gives a daemon that is not started yet."""
    with ExitStack() as stack:
        yield lambda port, *layers, **sections: stack.enter_context(
            Gateway(tempfile.mkdtemp(dir=short_path), port, *layers, sections)
        )


@pytest.fixture
def start_gateway(broker, make_gateway):
    """`start_gateway(*layers, **sections)` gives a daemon that is subscribed to `broker`."""
    return lambda *layers, **sections: make_gateway(broker.port, *layers, **sections).start()
