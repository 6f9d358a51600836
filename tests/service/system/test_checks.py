"""`gateway check`, and logins and TLS against a real broker."""

import shutil
import subprocess
import sys

import pytest

from gateway.config import Config
from gateway.service.system import footprint
from tests.harness import ITEMS, MOSQUITTO, ROOT, Broker, clean_environment, publish
from tests.service.system.test_systemd import script


@pytest.fixture
def check(tmp_path):
    """Runs the command where a stand-in for systemctl reports a unit with a cap of 2 GB."""
    script(tmp_path / "systemctl", "#!/bin/sh\necho MemoryMax=2147483648\necho LoadState=loaded\n")
    environment = clean_environment(PATH=str(tmp_path))

    def run(gateway, *flags):
        command = [sys.executable, "-m", "gateway", "check", "--config", gateway.config, "--listen", "0.05"]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run([*command, *flags], cwd=ROOT, env=environment, **output)

    return run


def test_check_tries_the_broker_and_creates_nothing(broker, make_gateway, check):
    gateway = make_gateway(broker.port)
    result = check(gateway)
    assert (result.returncode, "warning" in result.stdout) == (0, False)
    assert "121,320 transactions" in result.stdout
    assert list(gateway.directory.iterdir()) == [gateway.config]
    broker.stop()
    result = check(gateway)
    assert (result.returncode, "Is it running?" in result.stdout) == (1, True)


def test_check_warns_of_a_window_that_will_not_fit(broker, make_gateway, check):
    result = check(make_gateway(broker.port, window={"blocks": 5000}), "--sensors", "1000")
    assert result.returncode == 0
    assert "MemoryMax is 2.0 GiB" in result.stdout


@pytest.mark.skipif(not (MOSQUITTO and shutil.which("openssl")), reason="needs Mosquitto and openssl")
def test_tls_with_a_client_certificate_and_a_password(tmp_path, make_gateway, check):
    key, certificate, passwords = (tmp_path / name for name in ("key.pem", "cert.pem", "passwords"))
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    extension = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        [*request.split(), *extension, "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "u", "hunter2"], check=True)
    settings = f"cafile {certificate}\ncertfile {certificate}\nkeyfile {key}\nrequire_certificate true"

    def log_in(client):
        client.tls_set(str(certificate), str(certificate), str(key))
        client.username_pw_set("u", "hunter2")

    with Broker(tmp_path, f"{settings}\npassword_file {passwords}") as broker:
        gateway = make_gateway(
            broker.port, ITEMS, mqtt={"tls": True, "username": "u", "password": "wrong-secret"}
        )
        assert "mqtt.ca_file" in check(gateway).stdout
        gateway.configure(mqtt={"ca_file": certificate, "cert_file": certificate, "key_file": key})
        status = gateway.start(connected=False).wait_for(lambda status: status["mqtt"]["error"])
        assert "Check mqtt.username" in status["mqtt"]["error"]
        gateway.stop()

        gateway.configure(mqtt={"password": "hunter2"})
        gateway.start()
        publish(broker.port, [("lab/a", ["x"])] * 500, prepare=log_in)
        told = f"{status} {gateway.wait_for(transactions=500)} {gateway.log}"
    assert "hunter2" not in told
    assert "wrong-secret" not in told
    assert "Traceback" not in told


def test_the_memory_estimate_allows_for_every_query_that_may_run_at_once():
    def shortage(queries):
        return footprint.shortage(Config(server={"max_queries": queries}), 0, 1 << 30, "the cap")

    assert shortage(2) == []
    assert "4 large queries at once" in shortage(4)[0]
