import http.client
import json
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from gateway.core.calendar import DAY
from tests.harness import ROOT, clean_environment
from tests.web.conftest import FRIDGE, LIGHT, troubled_home

GATEWAY = [sys.executable, "-m", "gateway"]


@pytest.fixture
def serve(short_path):
    """Starts `gateway web`, and gives the address that it prints."""
    servers = []

    def start(socket):
        command = [*GATEWAY, "web", "--port", "0", "--socket", str(socket)]
        environment = clean_environment(XDG_STATE_HOME=str(short_path))
        servers.append(
            subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True)
        )
        return servers[-1].stdout.readline().removeprefix("Open ").strip()

    yield start
    for server in servers:
        with server:
            server.terminate()
        assert server.returncode == 0


def test_an_owner_looks_into_things_and_acts(broker, start_gateway, serve, visit, tmp_path):
    gateway = start_gateway({"transactions": {"every": "1m"}})
    past = troubled_home(round(time.time()) - 14 * DAY - 60).write(tmp_path)
    broker.publish([("ha/binary_sensor/fridge/state", b"on")])
    subprocess.run(
        [*GATEWAY, "import", past, "--socket", gateway.socket], cwd=ROOT, check=True, capture_output=True
    )
    page = visit(serve(gateway.socket))
    assert "token" not in page.url

    page.press_on(page.locator("#attention a", has_text=FRIDGE))
    page.wait_for_selector("canvas[data-drawn=true]")
    page.press_on(page.get_by_role("button", name="This is normal"))
    page.press_on(page.get_by_role("link", name="Back to the overview"))
    expect(page.locator("#attention h2")).to_have_text("All is well")

    page.press_on(page.locator("#habits a", has_text="54 of 56 times"))
    page.press_on(page.get_by_role("button", name="Show an automation"))
    expect(page.locator("pre")).to_contain_text(f"entity_id: {LIGHT}")
    page.press_on(page.get_by_role("button", name="Mute for a week"))
    page.press_on(page.get_by_role("link", name="Back to the overview"))
    expect(page.locator("#habits")).not_to_contain_text("54 of 56 times")
    page.press_on(page.get_by_role("button", name="Unmute"))
    expect(page.locator("#habits")).to_contain_text("54 of 56 times")

    page.press_on(page.get_by_role("link", name="Explore"))
    page.fill("#support", "50")
    page.fill("#where", "size =")
    expect(page.locator("#itemsets")).to_contain_text("^")
    page.fill("#where", 'has("*fridge=off") and has("*hall=off")')
    expect(page.locator("#itemsets li").first).to_contain_text(f"{LIGHT}=off")

    page.press_on(page.get_by_role("link", name="Sensors"))
    broker.publish([("shed/air", b'{"temperature_C": 3.5}')])
    expect(page.locator("main")).to_contain_text("3.5 °C")
    gateway.stop()
    expect(page.locator("#away")).to_contain_text("daemon is away")
    gateway.start()
    expect(page.locator("#away")).to_be_hidden()


def test_only_the_token_opens_it_and_only_from_its_own_origin(short_path, serve):
    address = urlsplit(serve(short_path / "no-daemon"))
    assert address.hostname == "127.0.0.1"

    def ask(path, body=None, **headers):
        link = http.client.HTTPConnection(address.netloc)
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        link.request(
            "GET" if body is None else "POST", path, body, {"Content-Type": "application/json"} | named
        )
        response = link.getresponse()
        response.body = response.read()
        link.close()
        return response

    for path, body in (
        ("/", None),
        ("/?token=", None),
        ("/?token=wr%C3%B6ng", None),
        ("/api/present", "{}"),
        ("/x", None),
    ):
        assert ask(path, body).status == 403
    opened = ask(f"/?{address.query}")
    assert "frame-ancestors 'none'" in opened.headers["Content-Security-Policy"]
    cookie, *flags = opened.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Strict"} <= set(flags)
    own = ask("/api/mute", "{}", Cookie=cookie, Origin=f"http://{address.netloc}")
    assert json.loads(own.body)["error"]["code"] == "unavailable"
    for elsewhere in (
        {"Origin": "http://elsewhere.invalid"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert ask("/api/mute", "{}", Cookie=cookie, **elsewhere).status == 403
    assert ask("/api/mute", "{}", Cookie=cookie, Content_Type="text/plain").status == 415
    assert ask("/api/export", "{}", Cookie=cookie).status == 404
    assert ask("/api/mute", "[", Cookie=cookie).status == 400
    assert urlsplit(serve(short_path / "no-daemon")).query == address.query
    assert (short_path / "gateway" / "web-token").stat().st_mode & 0o077 == 0
