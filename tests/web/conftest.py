import random
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from gateway.core.calendar import DAY, HOUR
from tests.habits.homes import Home
from tests.harness import PATIENCE
from tests.views.names import HTML

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
DOOR, LIGHT, FRIDGE = "binary_sensor.porch_door", "light.hall", "binary_sensor.fridge"
WARMTH, AWKWARD = "sensor.cellar_temperature", f"switch.{HTML}"


def troubled_home(start, days=14):
    """The light follows the door, but for two misses. The fridge has been open for the last two hours."""
    chance, home = random.Random(0), Home(days, start)
    for number, time in enumerate(home.moments(chance)):
        home.pulse(DOOR, time)
        if number not in (3, 20):
            home.pulse(LIGHT, time + chance.uniform(5, 20), 200)
    end = start + days * DAY
    for time in home.moments(chance, 3):
        if time < end - 3 * HOUR:
            home.pulse(FRIDGE, time, 10)
    home.set(FRIDGE, "on", end - 2 * HOUR)
    home.pulse(AWKWARD, start + DAY, DAY)
    for hour in range(days * 24 + 1):
        home.set(WARMTH, 12.25 + hour % 7, start + hour * HOUR)
    return home


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture(params=[1280, 390])
def visit(request, browser):
    """Opens an address, on a phone by touch. The test fails if the page logs an error or asks elsewhere."""
    phone = request.param < 800
    context = browser.new_context(
        viewport={"width": request.param, "height": 844},
        has_touch=phone,
        is_mobile=phone,
        color_scheme="dark" if phone else "light",
        timezone_id="Asia/Tokyo",  # the page must keep to the gateway's zone
    )
    page, faults = context.new_page(), []
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.press_on = lambda target, **where: (target.tap if phone else target.click)(**where)

    def open_at(address):
        own = address.partition("?")[0]
        page.on("request", lambda asked: asked.url.startswith((own, "blob:")) or faults.append(asked.url))
        page.goto(address)
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_at
    assert page.evaluate("document.documentElement.scrollWidth") <= request.param
    context.close()
    assert faults == []
