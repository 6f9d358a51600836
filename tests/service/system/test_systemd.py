"""The units, the installer, and the daemon's side of systemd's protocols. tests/system has a real systemd."""

import os
import re
import shutil
import socket
import subprocess
import sys

import pytest

from gateway.core.errors import GatewayError
from gateway.service.system.footprint import SHIPPED_CAP
from gateway.service.system.systemd import BAD_CONFIGURATION
from tests.harness import MOSQUITTO, PATIENCE, ROOT, Broker, clean_environment, wait_until

UNITS = ROOT / "systemd"

# Stands in for an interpreter and its environments, so that nothing is downloaded or compiled.
FAKE_PYTHON = """#!/bin/sh
echo "$CACHE_DIRECTORY $*" >>"$CALLS"
if [ "$2" = venv ]; then mkdir -p "$3/bin" && cp "$0" "$3/bin/python"; fi
"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


@needs("systemd-analyze")
@pytest.mark.parametrize("name", ["gateway.service", "gateway-web.service"])
def test_the_units_verify_and_are_hardened(tmp_path, name):
    for unit in (*UNITS.glob("*.service"), *UNITS.glob("*.socket")):
        # `verify` wants each program to exist.
        (tmp_path / unit.name).write_text(re.sub(r"/opt/gateway/bin/\w+", sys.executable, unit.read_text()))
    verifying = [
        "systemd-analyze",
        "verify",
        "--recursive-errors=no",
        tmp_path / name,
        tmp_path / "gateway.socket",
    ]
    verified = subprocess.run(verifying, capture_output=True)
    assert (verified.returncode, verified.stderr) == (0, b"")
    scoring = ["systemd-analyze", "security", "--offline=true", "--threshold=15", tmp_path / name]
    assert subprocess.run(scoring, capture_output=True).returncode == 0


def test_the_unit_and_the_daemon_agree():
    service = (UNITS / "gateway.service").read_text()
    assert f"MemoryMax={SHIPPED_CAP >> 30}G" in service
    assert f"RestartPreventExitStatus={BAD_CONFIGURATION}" in service


@needs("systemd-socket-activate")
def test_a_daemon_with_a_bad_configuration_tells_the_client_that_started_it(make_gateway):
    gateway = make_gateway(1, window={"block_sise": 3})
    gateway.launch(wrapper=["systemd-socket-activate", "--listen", gateway.socket])
    wait_until(lambda: "Listening on" in gateway.log)
    with pytest.raises(GatewayError, match=r"cannot run.*Did you mean window\.block_size"):
        gateway.call("status")
    assert gateway.process.wait(PATIENCE) == BAD_CONFIGURATION


@pytest.mark.skipif(not MOSQUITTO, reason="Mosquitto is not installed")
def test_mosquitto_takes_the_snippet_beside_the_same_settings(tmp_path):
    with Broker(
        tmp_path, f"allow_anonymous true\nmax_queued_messages 5\n{(UNITS / 'mosquitto.conf').read_text()}"
    ) as broker:
        broker.publish([("a", "b")])


@needs("systemd-socket-activate")
def test_activation_readiness_watchdog_reload_and_stop(broker, make_gateway):
    gateway = make_gateway(broker.port)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(gateway.directory / "notify"))
        manager.settimeout(PATIENCE)

        def hear(word):
            return wait_until(lambda: word in (text := manager.recv(4096).decode()) and text)

        def reload():
            command = [sys.executable, "-m", "gateway.service.system.reloading", str(gateway.process.pid)]
            environment = clean_environment(RUNTIME_DIRECTORY=str(gateway.directory))
            return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)

        passed = [f"-ENOTIFY_SOCKET={manager.getsockname()}", "-EWATCHDOG_USEC=1500000"]
        passed += [f"-ERUNTIME_DIRECTORY={gateway.directory}"]
        passed += [f"-E{name}" for name in ("XDG_CACHE_HOME", "NUMBA_CACHE_DIR") if name in os.environ]
        gateway.launch(wrapper=["systemd-socket-activate", "--listen", gateway.socket, *passed])
        gateway.wait_for()  # the first connection starts it
        assert "STATUS=" in hear("READY=1")
        hear("WATCHDOG=1")
        hear("WATCHDOG=1")
        gateway.client.close()
        assert reload().returncode == 0
        hear("RELOADING=1")
        hear("READY=1")
        assert gateway.call("status")["transactions"] == 0
        gateway.configure(window={"block_sise": 3})
        refused = reload()
        assert (refused.returncode, "Did you mean window.block_size" in refused.stderr) == (1, True)
        hear("WATCHDOG=1")
        gateway.process.terminate()
        hear("STOPPING=1")
        assert gateway.process.wait(PATIENCE) == 0
    assert gateway.socket.is_socket()  # it is systemd's


def test_install_upgrade_and_remove_in_a_scratch_root(tmp_path):
    root, calls = tmp_path / "scratch root", tmp_path / "calls"
    (root / "etc/mosquitto/conf.d").mkdir(parents=True)
    for name in ("systemctl", "systemd-sysusers", "usermod", "runuser", "chown", "chgrp"):
        script(tmp_path / name, "#!/bin/sh\nexit 9\n")
    python = script(tmp_path / "python", FAKE_PYTHON)
    environment = clean_environment(
        PYTHON=str(python), CALLS=str(calls), PATH=f"{tmp_path}:{os.defpath}", SUDO_USER="pi"
    )

    def run(*flags):
        subprocess.run([UNITS / "install.sh", "--root", root, *flags], env=environment, check=True)
        return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}

    kept = {
        "etc/gateway/config.toml",
        "etc/gateway/home-assistant-token",
        "etc/gateway/mqtt-password",
        "etc/gateway/notify-urls",
        "etc/sysusers.d/gateway.conf",
    }
    assert run() - kept == {
        "etc/mosquitto/conf.d/gateway.conf",
        "etc/systemd/system/gateway.service",
        "etc/systemd/system/gateway.socket",
        "etc/systemd/system/gateway-web.service",
        "opt/gateway/bin/python",
        "usr/local/bin/gateway",
    }
    assert f"{root}/var/cache/gateway -m gateway.service.system.kernels" in calls.read_text()
    for secret in ("mqtt-password", "notify-urls", "home-assistant-token"):
        assert (root / "etc/gateway" / secret).stat().st_mode & 0o777 == 0o600

    (root / "etc/gateway/config.toml").write_text("# mine")
    (root / "var/lib/gateway").mkdir(parents=True)
    (root / "var/lib/gateway/window.db").touch()
    run()
    assert run("--remove") == {*kept, "var/lib/gateway/window.db"}
    assert (root / "etc/gateway/config.toml").read_text() == "# mine"
