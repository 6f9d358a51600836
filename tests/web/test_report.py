import stat

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from gateway.cli.main import gateway
from gateway.web import report as reports
from tests.habits.homes import MONDAY
from tests.web.conftest import AWKWARD, DOOR, FRIDGE, LIGHT, WARMTH, troubled_home


def write_report(recording, *flags):
    output = recording.with_name(f"report{len(flags)}.html")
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


def reading_of(page, name):
    return page.locator(".lane", has_text=name).locator(".reading")


def test_it_is_for_its_owner_only(report):
    assert stat.S_IMODE(report.stat().st_mode) == 0o600


def test_a_viewer_without_scripts_still_shows_the_sentences(report, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(report.as_uri())
        assert f"{FRIDGE} has been on since" in page.locator("main").inner_text()


def test_it_opens_on_the_trouble_and_each_finding_opens_to_its_evidence(report, visit):
    page = visit(report.as_uri())
    expect(page.locator("main h2").first).to_have_text("1 thing needs attention")
    page.press_on(page.locator("#attention a"))
    expect(reading_of(page, FRIDGE)).to_contain_text("since Sun 15 Mar, 22:00:00")
    page.go_back()
    page.press_on(page.locator("#habits a", has_text="54 of 56 times"))
    expect(page.locator("#occasions h2").first).to_have_text("Failed 2 times")
    page.press_on(page.locator("#occasions button").first)
    expect(reading_of(page, DOOR).locator("b")).to_have_text("open")
    expect(reading_of(page, LIGHT).locator("b")).to_have_text("off")


def test_one_search_narrows_every_view_and_names_stay_text(report, visit):
    page = visit(report.as_uri())
    page.fill("#search", "porch, hall")
    expect(page.locator("#attention h2")).to_contain_text("All is well for")
    expect(page.locator("#habits")).not_to_contain_text(FRIDGE)
    page.press_on(page.get_by_role("link", name="Timeline", exact=True))
    expect(page.locator(".lane a")).to_have_text([DOOR, LIGHT])
    page.fill("#search", "onerror")
    page.press_on(page.get_by_role("link", name=AWKWARD))
    expect(page.locator("h1")).to_have_text(AWKWARD)
    assert page.locator("img").count() == 0


def test_any_moment_can_be_picked_by_field_pointer_or_key(report, visit):
    page = visit(f"{report.as_uri()}?#/sensor/{WARMTH}")
    field = page.get_by_label("Values at")
    field.fill("2026-03-02T03:30")
    expect(reading_of(page, WARMTH)).to_contain_text("15.3 since Mon 2 Mar, 03:00:00")
    chart = page.locator(".lane canvas")
    page.press_on(chart, position={"x": chart.bounding_box()["width"] * 0.75, "y": 20})
    expect(reading_of(page, WARMTH)).to_contain_text("Thu 12 Mar")
    page.locator(".lanes").press("+")
    expect(page.locator(".caption")).to_contain_text("7 days")
    page.press_on(page.get_by_role("button", name="Hour"))
    expect(page.locator(".caption")).to_contain_text("60 minutes, from Thu 12 Mar")


def test_a_narrowed_or_thinned_report_says_so(recording, visit, monkeypatch):
    monkeypatch.setattr(reports, "_SERIES_BYTES", 0)
    page = visit(write_report(recording, "--where", 'has("*fridge*")').as_uri())
    expect(page.locator(".notice")).to_contain_text('has("*fridge*")')
    page.evaluate(f"location.hash = '#/sensor/{WARMTH}'")
    expect(reading_of(page, WARMTH)).to_contain_text("about ")


def test_baskets_have_rules_and_no_readings(tmp_path, visit):
    baskets = tmp_path / "shop.basket"
    baskets.write_text("tea,jam\nfigs,oats\ntea,jam,figs\noats\n" * 50)
    expect(visit(write_report(baskets).as_uri()).locator("#rules h2")).to_have_text("What goes together")
