import asyncio
import html
import re
import time

from gateway.client import AsyncClient
from gateway.dashboard.app import Dashboard
from tests.findings.habits.test_search import DOOR, MOTION, door_then_motion
from tests.harness import ITEMS
from tests.views.names import FORMULA, TERMINAL_MARKUP

SIZE = (80, 24)


def screen_text(app):
    pieces = re.findall(r"<text [^>]*>([^<]*)", app.export_screenshot())
    return " ".join(html.unescape(" ".join(pieces)).split())


async def until_shown(pilot, *texts):
    deadline = time.monotonic() + 90
    while True:
        shown = screen_text(pilot.app)
        if all(text in shown for text in texts):
            return shown
        assert time.monotonic() < deadline, f"{texts} never appeared in:\n{shown}"
        await pilot.pause(0.1)


def on_recording(offline, **options):
    async def call(method, **params):
        return await asyncio.to_thread(offline.call, method, **params)

    return Dashboard(call, **options)


async def test_everything_fits_and_names_stay_text(offline):
    async with on_recording(offline).run_test(size=SIZE) as pilot:
        shown = await until_shown(
            pilot,
            "5,760 transactions",
            "strongest first",
            "Changes in the last day",
            "20 sensors",
            "Unsure.",
            "Quit",
        )
        assert f"{TERMINAL_MARKUP} on" in shown
        assert f"{FORMULA} is" in shown
        assert r"reset\x1bc" in shown
        assert "\x1b" not in shown


async def test_the_answer_follows_the_support_and_the_constraint(offline):
    def total(**params):
        return f" {offline.call('mine', **params)['total']:,} itemsets "

    async with on_recording(offline, support="45%").run_test(size=SIZE) as pilot:
        await pilot.press("m")
        await until_shown(pilot, total(min_support=0.45))
        await pilot.press("s", *"20%", "enter")
        await until_shown(pilot, total(min_support=0.2))
        await pilot.press("w", *"size=")
        await until_shown(pilot, "^")
        await pilot.press("1", "enter")
        await until_shown(pilot, total(min_support=0.2, where="size=1"))
        await pilot.press("s", "x")
        await until_shown(pilot, "'x' is not a share")
        await pilot.press("escape", "q")
        assert pilot.app.return_code == 0


async def test_open_alerts_stand_on_top_and_habits_are_a_key_away(tmp_path):
    home = door_then_motion()
    home.set(DOOR, "on", left_open := max(time for _, time, _ in home.rows) + 600)
    home.pulse(MOTION, left_open + 3 * 3_600)
    async with on_recording(home.open(tmp_path)).run_test(size=SIZE) as pilot:
        await until_shown(pilot, "1 open alert", "Trouble.", "has been open")
        await pilot.press("h")
        await until_shown(pilot, "Habits, best first", "After the door")


async def test_it_survives_a_restart_of_the_daemon(broker, start_gateway):
    gateway = start_gateway(ITEMS)
    broker.publish([("lab/a", ["early"])])
    async with (
        AsyncClient(gateway.socket) as client,
        Dashboard(client.call, interval=0.2).run_test(size=SIZE) as pilot,
    ):
        await pilot.press("m")
        await until_shown(pilot, "broker up", "100% early")
        await asyncio.to_thread(gateway.stop)
        await until_shown(pilot, "daemon away", "100% early")
        await asyncio.to_thread(gateway.start)
        broker.publish([("lab/a", ["late"])] * 3)
        await until_shown(pilot, "broker up", "75% late", "25% early")
