import math
import random
import re
import stat

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from gateway.cli.main import gateway
from gateway.core.calendar import DAY, HOUR, MINUTE
from gateway.web import report as reports
from tests.habits.homes import MONDAY
from tests.web.conftest import WARMTH, lane_of, on_a_phone, on_both, point_on, swipe, troubled_home

ROOMS = ("attic", "bedroom", "cellar", "study")


def write_report(recording, *flags):
    output = recording.with_name(f"report{abs(hash(flags))}.html")
    settings = {"GATEWAY_TRANSACTIONS__TIMEZONE": "UTC", "GATEWAY_TRANSACTIONS__EVERY": "1m"}
    result = CliRunner(env=settings).invoke(
        gateway, ["report", "--file", str(recording), "-o", str(output), *flags]
    )
    assert result.exit_code == 0, result.output
    return output


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return troubled_home(MONDAY).write(tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module")
def report(recording):
    return write_report(recording)


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    """In each room a fan runs while the air is humid. On the twelfth day the study is cold for six hours."""
    chance, rows = random.Random(1), ["time,sensor,value"]
    humid = dict.fromkeys(ROOMS, False)
    for time in range(0, 14 * DAY, 10 * MINUTE):
        warmth = 20 + 2 * math.sin(time / DAY * math.tau) + math.sin(time / DAY)
        for room in ROOMS:
            humid[room] ^= chance.random() < (0.2 if humid[room] else 0.04)
            is_cold = room == "study" and 0 <= time - 11.5 * DAY < 6 * HOUR
            readings = {
                "temperature": round(warmth - 9 * is_cold + chance.gauss(0, 0.1), 1),
                "humidity": round(chance.gauss(80 if humid[room] else 50, 2)),
                "fan": "on" if humid[room] else "off",
            }
            rows += [f"{MONDAY + time:.0f},{room}.{field},{value}" for field, value in readings.items()]
    path = tmp_path_factory.mktemp("rooms") / "rooms.csv"
    path.write_text("\n".join(rows))
    return write_report(path)


def reading_of(page, title):
    return lane_of(page, title).locator(".reading")


def test_it_is_for_its_owner_only(report):
    assert stat.S_IMODE(report.stat().st_mode) == 0o600


def test_a_viewer_without_scripts_still_shows_the_sentences(report, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(report.as_uri())
        assert "The fridge door has been open since" in page.locator("main").inner_text()


@on_both
def test_it_opens_on_the_trouble_and_each_finding_opens_to_its_evidence(report, visit):
    page = visit(report.as_uri())
    expect(page.locator("main h2").first).to_have_text("Needs attention")
    expect(page.locator("#digest")).not_to_contain_text("fridge door has been open")
    page.press_on(page.locator("#attention a"))
    expect(reading_of(page, "Fridge door")).to_have_text("open since Sun 15 Mar, 22:00:00")
    page.go_back()
    page.press_on(page.locator("#habits a", has_text="54 of 56 times"))
    expect(page.locator("#occasions h2")).to_have_text(["Failed 2 times", "Held 54 times, most recently"])
    expect(page.locator("#occasions")).to_contain_text("An occasion holds if")
    page.press_on(page.locator("#occasions button").first)
    expect(reading_of(page, "Porch door").locator("b")).to_have_text("open")
    expect(reading_of(page, "Hall light").locator("b")).to_have_text("off")


def test_a_search_narrows_every_view_but_hides_no_trouble_and_names_stay_text(report, visit):
    page = visit(report.as_uri())
    page.fill("#search", "kitchn")
    expect(page.locator("#matches h2")).to_have_text("No sensor matches “kitchn”")
    expect(page.locator("#attention")).to_contain_text("fridge door has been open")
    page.fill("#search", "porch, hall")
    expect(page.locator("#habits")).not_to_contain_text("fridge")
    page.open_tab("Timeline")
    expect(page.locator(".lane a")).to_have_text(["Hall light", "Porch door"])
    expect(page.locator("#tabs .dot.trouble")).to_be_visible()
    page.fill("#search", "onerror")
    page.press_on(page.locator(".lane a", has_text="onerror"))
    expect(page.locator("h1")).to_contain_text("<img")
    expect(page.locator("#attention h2")).to_have_text("Cannot tell")
    assert page.locator("img").count() == 0


def test_an_old_alert_shows_its_band_its_peers_and_the_values_of_that_time(rooms, visit):
    page = visit(rooms.as_uri())
    expect(page.locator("#attention h2")).to_have_text("All is well")
    page.press_on(page.locator("#digest a", has_text="study"))
    expect(page.locator("h1")).to_contain_text(" was ")
    lane = lane_of(page, "Study temperature")
    expect(lane.locator(".reading b")).to_have_text(re.compile(r"^(9|10|11)\b"))
    expect(lane.locator(".key")).to_contain_text(["Expected", "Attic temperature", "Cellar temperature"])
    expect(lane.locator(".key b").first).to_have_text(re.compile(r"^ (18|19|20)\b.* to (18|19|20)\b"))
    expect(page.locator("#why")).to_contain_text("study temperature is below")
    page.press_button("Latest")
    expect(lane.locator(".reading b")).to_have_text(re.compile(r"^2\d\b"))


def test_a_room_shows_its_own_rule_with_its_threshold(rooms, visit):
    page = visit(rooms.as_uri())
    expect(page.locator("#rules li")).not_to_have_count(0)
    for room in ROOMS:
        page.evaluate(f"location.hash = '#/device/{room.title()}'")
        expect(page.locator("#rules a").first).to_contain_text(re.compile(rf"^When the {room} "))
    page.press_on(page.locator("#rules a").first)
    expect(lane_of(page, "Study humidity").locator(".key .threshold").first).to_be_visible()


def test_any_moment_can_be_picked_by_field_pointer_or_key(report, visit):
    page = visit(report.as_uri(), f"#/sensor/{WARMTH}")
    field = page.get_by_label("Values at")
    field.fill("2026-03-02T03:30")
    expect(reading_of(page, "Cellar temperature")).to_have_text("15.3")
    page.mouse.click(*point_on(page.locator(".lane canvas"), 0.75))
    page.locator(".lanes").press("+")
    expect(field).to_have_value(re.compile("2026-03-12T1"))
    expect(page.locator(".caption")).to_contain_text("7 days")
    page.press_button("Hour")
    expect(page.locator(".caption")).to_contain_text("60 minutes, from Thu 12 Mar")
    # The address changes, as it does on Back, just before a zoom is due to be written into it.
    page.evaluate("""() => {
        document.querySelector("[title='Zoom in']").click();
        location.hash = "#/timeline?at=1e99";
        document.body.click();
    }""")
    expect(field).to_have_value("2026-03-16T00:00")


def test_a_mouse_drags_and_zooms_with_the_wheel(report, visit):
    page = visit(report.as_uri(), f"#/sensor/{WARMTH}?from={MONDAY + 4 * DAY}&to={MONDAY + 5 * DAY}")
    expect(page.locator("#attention")).to_be_visible()
    caption, chart = page.locator(".caption"), page.locator(".lane canvas")
    page.mouse.move(*point_on(chart, 0.25))
    page.mouse.down()
    page.mouse.move(*point_on(chart, 0.75), steps=4)
    page.mouse.up()
    expect(caption).to_contain_text(re.compile("24 hours, from Thu 5 Mar, 1[12]"))
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    expect(caption).to_contain_text("15 hours")


def test_the_place_survives_a_search_back_a_reload_and_a_change_of_theme(rooms, visit):
    page = visit(rooms.as_uri(), "#/timeline")
    page.get_by_label("Values at").fill("2026-03-05T12:00")
    page.press_button("Day")
    page.fill("#search", "t")
    page.mouse.wheel(0, 400)
    page.wait_for_url(re.compile("y=400"))

    def is_in_place():
        expect(page.locator(".caption")).to_have_text("24 hours, from Thu 5 Mar, 00:00")
        expect(page.locator(".caption")).to_be_in_viewport()
        expect(page.get_by_label("Values at")).to_have_value(re.compile("2026-03-05T12:00"))
        expect(page.locator("#search")).to_have_value("t")
        page.wait_for_function("() => scrollY === 400")

    page.mouse.click(*point_on(page.get_by_role("link", name="Cellar humidity")))
    expect(page.locator("h1")).to_have_text("Cellar humidity")
    for leave_and_return in (page.go_back, page.reload, lambda: page.emulate_media(color_scheme="dark")):
        leave_and_return()
        is_in_place()


@on_a_phone
def test_fingers_pinch_even_on_a_name_and_drag(report, visit):
    page = visit(report.as_uri(), "#/timeline")
    caption, lane = page.locator(".caption"), lane_of(page, "Cellar temperature")
    (x, y), chart = point_on(lane.locator("a")), point_on(lane.locator("canvas"))
    swipe(page, ((x, y), x - 70), ((x + 20, chart[1]), x + 90))
    expect(caption).to_contain_text("42 hours")  # the fingers end eight times as far apart
    assert page.evaluate("visualViewport.scale") == 1
    page.get_by_label("Values at").fill("2026-03-08T12:00")
    page.press_button("Day")
    expect(caption).to_contain_text("24 hours, from Sun 8 Mar, 00:00")
    swipe(page, (point_on(lane.locator("canvas"), 0.25), point_on(lane.locator("canvas"), 0.75)[0]))
    expect(caption).to_contain_text(re.compile("24 hours, from Sat 7 Mar, 1[12]"))


def test_a_report_of_an_earlier_period_covers_only_that(recording, visit):
    page = visit(write_report(recording, "--until", "2026-03-10").as_uri())
    expect(page.locator(".notice")).to_contain_text("Mon 2 Mar, 00:00 to Tue 10 Mar, 00:00")
    expect(page.locator("#changes")).to_contain_text("24 hours from 00:00 on 9 March")
    expect(page.locator("main")).not_to_contain_text(re.compile("has been open|All is well"))
    expect(page.locator("#unmonitored")).to_have_count(0)  # it would describe the end of the recording
    page.open_tab("Timeline")
    expect(page.locator(".caption")).to_have_text("8 days, from Mon 2 Mar, 00:00")
    page = visit(write_report(recording, "--last", "2d").as_uri(), "#/timeline")
    expect(page.locator(".caption")).to_contain_text(re.compile(r"^(2 days|48 hours), from \w+ 1[34] Mar"))


def test_a_narrowed_or_thinned_report_says_so(recording, visit, monkeypatch):
    monkeypatch.setattr(reports, "_SERIES_BYTES", 0)
    page = visit(write_report(recording, "--where", 'has("*fridge*")').as_uri())
    expect(page.locator(".notice")).to_contain_text('has("*fridge*")')
    page.evaluate(f"location.hash = '#/sensor/{WARMTH}'")
    expect(reading_of(page, "Cellar temperature")).to_have_text("12.3")  # the latest is never thinned
    page.get_by_label("Values at").fill("2026-03-02T03:30")
    expect(reading_of(page, "Cellar temperature")).to_contain_text("about ")


def test_a_flat_battery_and_a_silent_sensor_show_wherever_their_devices_do(tmp_path, visit):
    rows = ["time,sensor,value,unit"]
    for time in range(0, 4 * DAY, 10 * MINUTE):
        warmth = round(20 + math.sin(time / DAY * math.tau), 1)
        readings = {f"{room}.temperature": f"{warmth},°C" for room in ("attic", "cellar", "shed1")}
        readings |= {
            "shed1.humidity": f"{3 * warmth:.0f},%",
            "shed1.battery": f"{max(60 - time // HOUR, 3)},%",
        }
        if time > 3 * DAY:
            del readings["attic.temperature"]
        rows += [f"{MONDAY + time:.0f},{name},{reading}" for name, reading in readings.items()]
    (recording := tmp_path / "shed.csv").write_text("\n".join(rows))
    page = visit(write_report(recording).as_uri())
    expect(page.locator("#digest")).to_contain_text("3 of 4 sensors are monitored")
    expect(page.locator("#unmonitored")).to_contain_text("Attic temperatureIt has no recent reading.")
    page.open_tab("Sensors")
    expect(page.locator("a.row", has_text="Shed 1 temperature").locator(".tag")).to_have_count(1)
    page.press_on(page.locator("h2 a", has_text="Shed 1"))
    page.press_on(page.locator("#attention a", has_text="battery"))
    expect(page.locator(".lane-head")).to_have_text([re.compile(r"^Shed 1 battery\d+% when raised")])
    expect(page.locator("h1 + .chips a")).to_have_text("Shed 1")


def test_baskets_have_rules_and_no_verdict(tmp_path, visit):
    baskets = tmp_path / "shop.basket"
    baskets.write_text("tea,jam\nfigs,oats\ntea,jam,figs\noats\n" * 50)
    page = visit(write_report(baskets).as_uri())
    expect(page.locator("#attention")).to_contain_text("this data has none")
    expect(page.locator("#rules h2")).to_have_text("What goes together")
