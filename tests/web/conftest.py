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
DOOR, LIGHT, FRIDGE = "binary_sensor.porch_door", "light.hall", "binary_sensor.fridge_door"
WARMTH, AWKWARD = "sensor.cellar_temperature", f"switch.{HTML}"
DESKTOP, PHONE = 1280, 390
on_a_phone = pytest.mark.parametrize("width", [PHONE])
on_both = pytest.mark.parametrize("width", [DESKTOP, PHONE])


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


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def width():
    return DESKTOP


@pytest.fixture
def visit(width, browser):
    """Opens an address, on a phone by touch. The test fails if the page logs an error or asks elsewhere."""
    phone = width == PHONE
    context = browser.new_context(
        viewport={"width": width, "height": 844},
        has_touch=phone,
        is_mobile=phone,
        color_scheme="dark" if phone else "light",
        timezone_id="Asia/Tokyo",  # the page must keep to the gateway's zone
    )
    page, faults, own = context.new_page(), [], ["blob:"]
    page.set_default_timeout(PATIENCE * 1000)
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda asked: asked.url.startswith(tuple(own)) or faults.append(asked.url))
    page.press_on = lambda target, **where: (target.tap if phone else target.click)(**where)
    page.press_button = lambda name: page.press_on(page.get_by_role("button", name=name, exact=True))
    page.open_tab = lambda name: page.press_on(page.locator("#tabs a", has_text=name))

    def open_at(address, view=""):
        own.append(address.partition("?")[0])
        page.goto(address + view)
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_at
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    context.close()
    assert faults == []


def point_on(target, share=0.5):
    """The point that lies this share of the way across an element."""
    box = target.bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def swipe(page, *fingers):
    """Each finger is the point at which it touches the screen, and the x at which it leaves."""
    screen, steps = page.context.new_cdp_session(page), 8
    for step in range(steps + 1):
        points = [
            {"id": number, "x": x + (end - x) * step / steps, "y": y}
            for number, ((x, y), end) in enumerate(fingers)
        ]
        screen.send(
            "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": points}
        )
    # A finger that leaves while moving starts a fling, and Chromium takes the next tap as only stopping it.
    page.wait_for_timeout(150)
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def lane_of(page, title):
    return page.locator(".lane", has=page.get_by_role("link", name=title, exact=True))
