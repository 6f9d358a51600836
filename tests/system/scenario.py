"""Runs as root inside the test machine, which starts with the released gateway installed but not running.

The steps build on each other. It uses only the standard library, and drives everything as an owner would.
"""

import http.server
import json
import re
import subprocess
import threading
import time
import traceback
import urllib.error
import urllib.request
from pathlib import Path

ALL_PASSED = "Every step passed."
PATIENCE = 300
CONFIG = Path("/etc/gateway/config.toml")
ITEMS = 'transactions.mode = "message"\nsources = [{topic = "lab/#", profile = "items"}]\n'
INSTALL = "/checkout/systemd/install.sh"


def shell(command, check=True):
    """The exit status, and all that it printed."""
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    result = subprocess.run(command, shell=True, **output)
    assert not (check and result.returncode), f"{command} ended with {result.returncode}:\n{result.stdout}"
    return result


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(1)
    return value


def shown(name, unit="gateway"):
    return shell(f"systemctl show --value --property={name} {unit}").stdout.strip()


def status():
    return json.loads(shell("gateway status --format json").stdout)


def wait_for(transactions):
    def reached():
        now = status()
        return now["transactions"] >= transactions and now["mqtt"]["connected"] and now

    now = wait_until(reached)
    assert now["transactions"] == transactions, now
    return now


def publish(count):
    shell(f"yes '[\"x\"]' | head -n {count} | mosquitto_pub -q 1 -l -t lab/a")


def the_release_runs():
    """As its installer left things: Mosquitto runs, and has not read the snippet."""
    shell("mv /etc/mosquitto/conf.d/gateway.conf /tmp && systemctl restart mosquitto")
    shell("cp /tmp/gateway.conf /etc/mosquitto/conf.d && systemctl reload mosquitto")
    CONFIG.write_text(ITEMS)
    shell("systemctl enable --now gateway.socket gateway.service")
    wait_for(0)
    publish(100)
    wait_for(100)


def an_upgrade_keeps_the_data_and_the_configuration():
    shell(INSTALL)
    assert "dropped" in wait_for(100)["mqtt"]
    assert CONFIG.read_text() == ITEMS
    assert shown("ActiveState", "gateway-web") == "inactive"


def mosquitto_keeps_5000_messages_for_a_gateway_that_is_away():
    shell("systemctl stop gateway.socket gateway")
    publish(5000)
    shell("systemctl start gateway")
    wait_for(5100)


def a_reload_applies_a_change():
    process = shown("MainPID")
    CONFIG.write_text(ITEMS.replace("lab/#", "lab/+"))
    shell("systemctl reload gateway")
    assert (status()["mqtt"]["subscriptions"], shown("MainPID")) == (["lab/+"], process)


def a_crash_loses_nothing():
    publish(7)
    shell("systemctl kill --kill-whom=main --signal=KILL gateway")
    wait_until(lambda: shown("NRestarts") == "1" and shown("ActiveState") == "active")
    wait_for(5107)


def a_refused_reload_fails_and_the_daemon_runs_on():
    process = shown("MainPID")
    CONFIG.write_text(f"{ITEMS}window.block_sise = 3")
    assert shell("systemctl reload gateway", check=False).returncode
    assert "block_sise" in " ".join(status()["warnings"])
    assert (shown("ActiveState"), shown("MainPID")) == ("active", process)


def a_bad_configuration_stops_the_service_and_is_named():
    try:
        assert shell("systemctl restart gateway", check=False).returncode
        assert (shown("ActiveState"), shown("ExecMainStatus")) == ("failed", "78")
        assert "block_sise" in shown("StatusText")
        for _ in range(2):
            told = shell("gateway status", check=False)
            assert (told.returncode, "Did you mean window.block_size?" in told.stdout) == (1, True), (
                told.stdout
            )
        wait_until(lambda: shown("ActiveState") == "failed")
    finally:
        CONFIG.write_text(ITEMS)
    shell("systemctl restart gateway")
    wait_for(5107)


def a_missing_password_file_is_named_and_a_password_is_used():
    logins = "/etc/mosquitto/conf.d/logins.conf"
    shell(
        "mosquitto_passwd -c -b /etc/mosquitto/passwords owner hunter2 && chmod a+r /etc/mosquitto/passwords"
    )
    Path(logins).write_text("password_file /etc/mosquitto/passwords\n")
    CONFIG.write_text(f'{ITEMS}mqtt.username = "owner"')
    try:
        shell("rm /etc/gateway/mqtt-password /etc/gateway/notify-urls && systemctl restart mosquitto gateway")
        wait_until(lambda: "No password was given" in (status()["mqtt"]["error"] or ""))
        shell("umask 077 && echo hunter2 >/etc/gateway/mqtt-password && systemctl restart gateway")
        wait_for(5107)
    finally:
        shell(f"rm {logins} && systemctl restart mosquitto")


def an_alert_reaches_a_url_that_only_root_can_read():
    heard = []

    class Receiver(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    CONFIG.write_text("")
    shell(f"umask 077 && echo json://127.0.0.1:{server.server_port}/s3cret >/etc/gateway/notify-urls")
    shell("""mosquitto_pub -r -t zigbee2mqtt/door -m '{"contact": true, "battery": 3}'""")
    shell("systemctl restart gateway")
    assert b"battery" in wait_until(lambda: heard)[0]
    assert "s3cret" not in shell("journalctl -u gateway").stdout


def home_assistant_is_read_with_a_token_that_only_root_can_read():
    stand_in = ["/opt/gateway/bin/python", "/checkout/tests/service/home_assistant/stand_in.py", "8123"]
    CONFIG.write_text('home_assistant.url = "http://127.0.0.1:8123"')
    with subprocess.Popen(stand_in) as home:
        try:
            shell("echo wrong-token >/etc/gateway/home-assistant-token && systemctl restart gateway")
            wait_until(lambda: "refused the token" in (status()["home_assistant"]["error"] or ""))
            shell("echo right-token >/etc/gateway/home-assistant-token && systemctl restart gateway")
            wait_until(lambda: "binary_sensor.door" in shell("gateway sensors").stdout)
            assert "Home Assistant 2026" in shell(f"gateway check --config {CONFIG}").stdout
        finally:
            home.kill()
    assert shell("stat --format=%a /etc/gateway/home-assistant-token").stdout == "600\n"
    assert "right-token" not in shell("journalctl -u gateway").stdout


def the_web_page_needs_its_token_and_cannot_read_the_configuration():
    def addresses():
        return re.findall(r"http://127\.0\.0\.1:\S+", shell("journalctl -u gateway-web").stdout)

    def answer(address):
        try:
            return urllib.request.build_opener(urllib.request.HTTPCookieProcessor).open(address).status
        except urllib.error.HTTPError as error:
            return error.code
        except OSError:
            return None  # not listening yet

    address = wait_until(addresses)[0]
    assert wait_until(lambda: answer(address)) == 200
    assert answer(re.match("http://[^/]+", address)[0]) in (401, 403)
    as_the_page = f"nsenter --all --target {shown('MainPID', 'gateway-web')} --setuid 65534"
    as_the_page += " --setgid $(getent group gateway | cut -d: -f3)"
    shell(f"{as_the_page} /opt/gateway/bin/gateway status --socket /run/gateway/gateway.sock")
    assert shell(f"{as_the_page} cat {CONFIG}", check=False).returncode
    shell("systemctl restart gateway-web")
    assert wait_until(lambda: answer(address)) == 200


def nothing_logged_a_traceback():
    assert "Traceback" not in shell("journalctl -u gateway -u gateway-web").stdout


def removal_keeps_the_configuration_and_the_data():
    shell("cp -al /opt/gateway /prepared/libraries")
    shell(f"{INSTALL} --remove")
    assert not shell("systemctl list-units --no-legend --state=active 'gateway*'").stdout
    assert not shell("find /etc/systemd /etc/mosquitto /opt /usr/local/bin -name 'gateway*'").stdout
    assert CONFIG.exists()
    assert Path("/var/lib/gateway/window.db").exists()


def a_first_install_serves_the_user_who_ran_it():
    shell("rm -rf /etc/gateway /var/lib/gateway /run/gateway /etc/sysusers.d/gateway.conf && userdel gateway")
    shell(
        "mv /prepared/libraries /opt/gateway && useradd owner && useradd guest && systemctl restart mosquitto"
    )
    assert "Restarting Mosquitto" in shell(f"SUDO_USER=owner {INSTALL} --web").stdout
    shell("""mosquitto_pub -r -t hall -m '{"door": "open"}'""")
    wait_until(lambda: "hall.door" in shell("su owner -c '/usr/local/bin/gateway sensors'").stdout)
    assert shell("su guest -c '/usr/local/bin/gateway sensors'", check=False).returncode == 1


STEPS = [
    the_release_runs,
    an_upgrade_keeps_the_data_and_the_configuration,
    mosquitto_keeps_5000_messages_for_a_gateway_that_is_away,
    a_reload_applies_a_change,
    a_crash_loses_nothing,
    a_refused_reload_fails_and_the_daemon_runs_on,
    a_bad_configuration_stops_the_service_and_is_named,
    a_missing_password_file_is_named_and_a_password_is_used,
    an_alert_reaches_a_url_that_only_root_can_read,
    home_assistant_is_read_with_a_token_that_only_root_can_read,
    removal_keeps_the_configuration_and_the_data,
    a_first_install_serves_the_user_who_ran_it,
    the_web_page_needs_its_token_and_cannot_read_the_configuration,
    nothing_logged_a_traceback,
]


def passes(step):
    started = time.monotonic()
    try:
        step()
    except Exception:
        print(f"FAILED {step.__name__}\n{traceback.format_exc()}")
        print(shell("journalctl --lines=30 -u gateway -u gateway-web -u mosquitto", check=False).stdout)
        return False
    print(f"ok     {step.__name__.replace('_', ' ')} ({time.monotonic() - started:.0f} s)")
    return True


if __name__ == "__main__":
    failures = sum(not passes(step) for step in STEPS)
    print(f"{failures} of {len(STEPS)} steps failed." if failures else ALL_PASSED)
    time.sleep(1)  # for the serial port to drain
