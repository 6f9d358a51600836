import http.client
import json
import re
import signal
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from gateway.core.calendar import DAY
from tests.harness import ROOT, clean_environment, wait_until
from tests.web.conftest import LIGHT, lane_of, on_a_phone, point_on, swipe, troubled_home

GATEWAY = [sys.executable, "-m", "gateway"]


@pytest.fixture
def serve(short_path):
    """Starts `gateway web`, and gives the address that it prints."""
    servers = []

    def start(socket, *flags):
        command = [*GATEWAY, "web", "--port", "0", "--socket", socket, *flags]
        environment = clean_environment(XDG_STATE_HOME=str(short_path))
        servers.append(
            subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True)
        )
        return servers[-1].stdout.readline().removeprefix("Open ").strip()

    start.servers = servers
    yield start
    for server in servers:
        with server:
            server.send_signal(signal.SIGCONT)
            server.terminate()
        assert server.returncode == 0


@on_a_phone
def test_an_owner_judges_an_alert_automates_a_habit_and_explores(
    broker, start_gateway, serve, visit, tmp_path
):
    gateway = start_gateway({"transactions": {"every": "1m"}})
    past = troubled_home(round(time.time()) - 14 * DAY - 60).write(tmp_path)
    broker.publish([("ha/binary_sensor/fridge_door/state", b"on")])
    subprocess.run(
        [*GATEWAY, "import", past, "--socket", gateway.socket], cwd=ROOT, check=True, capture_output=True
    )
    gateway.wait_for(lambda status: status["alerts"]["open"])
    page = visit(serve(gateway.socket))
    assert "token" not in page.url
    judge_the_alert(page, gateway)
    automate_and_mute_a_habit(page)
    explore(page)


def judge_the_alert(page, gateway):
    expect(page.locator("#unmonitored")).to_contain_text("Hall light")  # it is known only from the import
    page.press_on(page.locator("#attention a", has_text="fridge door"))
    page.wait_for_selector("canvas[data-drawn=true]")
    expect(page.locator("#why .waiting")).to_have_count(0)
    for answer, mark in (("Confirm the fault", "confirmed"), ("This is normal", "normal")):
        page.press_button(answer)
        expect(page.get_by_role("button", name="Undo")).to_be_visible()
        assert gateway.call("alerts", marked=mark)["total"] == 1
        page.press_button("Undo")
    page.press_button("Mute for good")
    expect(page.locator("#actions")).to_contain_text("Muted for good")
    page.open_tab("Now")
    expect(page.locator("#attention")).to_contain_text("1 alert is still open, but muted")
    expect(page.locator("#muted a")).to_contain_text("The fridge door has been open")
    page.press_button("Unmute")
    expect(page.locator("#attention h2")).to_have_text("Needs attention")


def automate_and_mute_a_habit(page):
    page.press_on(page.locator("#habits a", has_text="54 of 56 times"))
    page.press_button("Show an automation")
    page.press_button("Copy")
    page.context.grant_permissions(["clipboard-read"])
    copied = page.evaluate("navigator.clipboard.readText()")
    assert f"entity_id: {LIGHT}" in copied
    assert "alias: After the porch door opens, the hall light turns on" in copied
    page.press_button("Mute for a week")
    expect(page.locator("#actions")).to_contain_text("Muted until")
    page.open_tab("Now")
    expect(page.locator("#habits")).not_to_contain_text("54 of 56 times")
    page.press_button("Unmute")
    expect(page.locator("#habits")).to_contain_text("54 of 56 times")


def back_to_explore(page):
    page.go_back()
    expect(page.locator("h1")).to_have_text("What goes with what?")  # the last view had charts too


def explore(page):
    page.open_tab("Explore")
    page.press_on(lane_of(page, "Hall light").get_by_role("link", name="on", exact=True))
    expect(page.locator("#why")).to_contain_text("porch door")
    back_to_explore(page)
    chart = lane_of(page, "Fridge door").locator("canvas")
    page.touchscreen.tap(*point_on(chart, 0.97))
    expect(page.locator("h1")).to_have_text("Fridge door: open")
    back_to_explore(page)
    swipe(page, (point_on(chart, 0.75), point_on(chart, 1)[0]))
    expect(page.locator("h1")).to_contain_text("6 hours from")
    expect(page.locator("#why")).to_contain_text("fridge door is open")
    page.go_back()
    page.press_on(page.get_by_role("link", name="Itemset query"))
    page.fill("#where", "size =")
    expect(page.locator("#itemsets")).to_contain_text("^")
    page.fill("#where", 'has("*fridge_door=off") and has("*hall=off")')
    expect(page.locator("#itemsets li").first).to_contain_text("Hall light: off")


def test_a_new_gateway_says_what_it_hears_and_the_page_follows_it(broker, start_gateway, serve, visit):
    gateway = start_gateway()
    page = visit(serve(gateway.socket, "--config", gateway.config))
    assert (gateway.state / "web-token").exists()
    expect(page.locator("#attention h2")).to_have_text("Cannot tell")
    expect(page.locator("#starting")).to_contain_text(
        re.compile(rf"connected to \S+:{broker.port}.*Nothing has")
    )

    page.open_tab("Timeline")
    page.clock.install()
    broker.publish([("shed/air", b'{"temperature_C": 3.5}'), ("shed/leak", b'{"water_leak": true}')])
    expect_after_polls(page, lambda: "3.5 °C" in page.locator("main").inner_text())
    page.open_tab("Now")  # the alarm is monitored at once, but the thermometer is not
    expect(page.locator("#starting")).to_contain_text("It needs some days")
    expect(page.locator("#changes, #habits, #rules")).to_have_count(0)
    page.open_tab("Sensors")
    page.press_on(page.locator("h2 a", has_text="Shed leak"))
    expect_after_polls(page, lambda: page.locator(".verdict.high").count())
    broker.publish([("shed/leak", b'{"water_leak": false}')])
    expect_after_polls(page, lambda: page.locator(".verdict.well").count())

    gateway.stop()
    page.open_tab("Explore")
    expect_after_polls(page, lambda: "daemon is away" in page.locator("#away").inner_text())
    gateway.start()
    expect_after_polls(
        page, lambda: page.locator(".lane .chip").count() and page.locator("#away").is_hidden()
    )

    serve.servers[0].send_signal(signal.SIGSTOP)
    wait_until(lambda: page.clock.fast_forward("05") or page.locator("#pulse").inner_text() == "Not live")
    expect(page.locator("#tabs .dot")).to_have_count(0)
    serve.servers[0].send_signal(signal.SIGCONT)
    expect_after_polls(page, page.locator("#away").is_hidden)


def expect_after_polls(page, condition):
    """Winds the clock on to each poll, and awaits its answer, which the page would otherwise give up on."""

    def after_a_poll():
        with page.expect_response("**/api/present"):
            page.clock.fast_forward("03")
        return condition()

    wait_until(after_a_poll)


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
