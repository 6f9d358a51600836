import re
import tomllib

import pytest

from gateway.config import Config, load_config
from gateway.core import paths
from gateway.core.errors import GatewayError
from gateway.service.mqtt.client import client_options
from tests.harness import ROOT

EXAMPLE = ROOT / "config.example.toml"


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "config.toml").write_text(text, encoding)
        return load_config(tmp_path / "config.toml")

    return from_text


def test_the_example_changes_nothing_until_a_line_is_uncommented(load):
    assert load_config(EXAMPLE) == load_config(None)
    uncommented = re.sub(r"(?m)^# (?=\w+ = |\[\[)", "", EXAMPLE.read_text())
    assert load(uncommented).sensors[0].labels == ("cold", "mild", "warm")
    assert tomllib.loads(uncommented).keys() == Config.model_fields.keys()


def test_the_example_and_the_manual_name_every_setting():
    schema = Config.model_json_schema()
    names = {name for section in schema["$defs"].values() for name in section.get("properties", ())}
    for page in (EXAMPLE, ROOT / "docs/configuration.md"):
        assert names - set(re.findall(r"\w+", page.read_text())) == set(), page


def test_the_environment_overrides_single_keys(load, monkeypatch):
    monkeypatch.setenv("GATEWAY_MQTT__HOST", "broker.example")
    monkeypatch.setenv("GATEWAY_MQTT__PASSWORD", "1234")
    monkeypatch.setenv("GATEWAY_STORAGE__SYNC_EVERY", "1m30s")
    config = load('[mqtt]\nhost = "old"\nport = 2000\nusername = "u"')
    assert (config.mqtt.address, config.storage.sync_every) == ("broker.example:2000", 90)
    assert config.mqtt.password.get_secret_value() == "1234"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[window]\nblock_sise = 3", "window.block_sise is not a setting. Did you mean window.block_size?"),
        ("[windw]\nblocks = 3", "Did you mean window?"),
        ("block_size = 3", "Did you mean window.block_size?"),
        ("[server]\nsync_every = 3", "Did you mean storage.sync_every?"),
        ('_env_file = "x"', "_env_file is not a setting"),
        ('[[sensors]]\nmatch = "a"\n[[sensors]]\nmatch = "b"\negdes = [1]', "sensors[2].egdes"),
        ('[sources]\ntopic = "a"', "[[double brackets]]"),
        ('[window]\nblock_size = 3\nblock_duration = "1h"', "not both"),
        ("[window]\nblocks = true", "window.blocks"),
        ('[storage]\nsync_every = "soon"', "is not a duration"),
        ('[mqtt]\nhost = "mqtt://broker:1883"', "only a name or address"),
        ('[mqtt]\nhost = "broker..local"', "between dots"),
        ("[mqtt\n", "line 1"),
    ],
)
def test_a_mistake_is_named(load, text, words):
    with pytest.raises(GatewayError, match=r"config\.toml") as error:
        load(text)
    assert words in error.value.message


@pytest.mark.parametrize("line", ['password = ["hunter2"]', 'password = "hunter2"', 'pasword = "hunter2"'])
def test_no_error_repeats_a_password(load, line):
    with pytest.raises(GatewayError) as error:
        load(f"[mqtt]\n{line}")
    assert "hunter2" not in error.value.message


def test_paths_start_at_the_file(load, tmp_path):
    config = load('[storage]\ndirectory = "state"\n[[sources]]\nprofile_file = "p.toml"', "utf-8-sig")
    assert (config.storage.directory, config.sources[0].profile_file) == (
        tmp_path / "state",
        tmp_path / "p.toml",
    )


def test_a_certificate_implies_tls_and_its_port(load):
    settings = load('[mqtt]\nca_file = "ca.pem"').mqtt
    assert (settings.tls, settings.port) == (True, 8883)
    with pytest.raises(GatewayError, match=r"ca\.pem for TLS: No such file"):
        client_options(settings)


def test_the_password_comes_from_the_credential_or_from_beside_the_file(load, tmp_path, monkeypatch):
    (tmp_path / "unit").mkdir()
    (tmp_path / "unit/mqtt-password").write_text("from systemd\n")
    (tmp_path / "mqtt-password").write_bytes(b" beside \r\n")
    assert client_options(load('[mqtt]\nusername = "u"').mqtt)["password"] == " beside "
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "unit"))
    assert client_options(load('[mqtt]\nusername = "u"').mqtt)["password"] == "from systemd"


def test_a_client_prefers_the_users_own_daemon_to_the_service(tmp_path, monkeypatch):
    monkeypatch.delenv("RUNTIME_DIRECTORY", raising=False)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setattr(paths, "SERVICE_SOCKET", tmp_path / "service.sock")
    assert paths.default_socket() == tmp_path / "service.sock"
    (tmp_path / "gateway").mkdir()
    paths.listening_socket().touch()
    assert paths.default_socket() == tmp_path / "gateway/gateway.sock"
