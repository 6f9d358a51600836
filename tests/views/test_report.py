import shutil

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright

from gateway.cli.main import gateway
from gateway.report.facts import gather
from gateway.report.links import groups_of, links_of
from gateway.report.timeline import NO_READING, SHADES, strip, tracks_of
from tests.harness import wait_until
from tests.views.names import FORMULA, HTML, TERMINAL_MARKUP, TEX

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def write_report(path, output, source="--file"):
    result = CliRunner().invoke(gateway, ["report", source, str(path), "--output", str(output)])
    assert result.exit_code == 0, result.output
    return output


@pytest.fixture(scope="module")
def report(recording, tmp_path_factory):
    return write_report(recording, tmp_path_factory.mktemp("report") / "report.html")


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a report. The test fails if the page logs an error, opens a dialog or asks for anything."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(120_000)
    expect.set_options(timeout=120_000)
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def open_at(path, width=1100):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_at
    page.close()
    assert faults == []


COLOURED_PIXELS = """canvases => canvases.reduce((sum, canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width || 1, canvas.height || 1);
  for (let at = 0; at < data.length; at += 4) sum += Math.abs(data[at] - data[at + 2]) > 60;
  return sum;
}, 0)"""


def wait_until_drawn(page, chart, pixels):
    wait_until(lambda: page.locator(f"#{chart} canvas").evaluate_all(COLOURED_PIXELS) > pixels, 120)


@pytest.mark.parametrize("width", [360, 1100])
def test_the_charts_are_drawn_and_the_page_fits(visit, report, width):
    page = visit(report, width)
    wait_until_drawn(page, "timeline-chart", 30_000)
    wait_until_drawn(page, "devices-chart", 200)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_findings_come_first_and_names_stay_text(visit, report):
    page = visit(report)
    findings = page.locator("main section").first.locator(".finding").all_inner_texts()
    assert FORMULA in findings[0]
    assert TEX in findings[0]
    assert "100% of the time before" in findings[0]
    assert HTML in findings[1] + findings[2]
    assert TERMINAL_MARKUP in findings[1] + findings[2]
    assert r"reset\x1bc" in page.inner_text("#health")

    page.fill("#filter", "onerror")
    expect(page.locator("#range")).to_have_text("1\N{EN DASH}1 of 1")

    def tooltip_shows_the_name():
        page.locator("#timeline-chart").hover(position={"x": 300, "y": 20})
        page.locator("#timeline-chart").hover(position={"x": 310, "y": 54})
        return any(HTML in text for text in page.locator(".bk-tooltip-content").all_text_contents())

    wait_until(tooltip_shows_the_name, 120)
    assert page.locator("img").count() == 0


def test_rules_sort_and_the_timeline_pages(visit, report):
    page = visit(report)

    def holds():
        return [float(text[:-1]) for text in page.locator(".rules td:nth-child(2)").all_inner_texts()]

    page.get_by_role("button", name="Holds").click()
    falling = holds()
    assert falling[0] > falling[-1]
    page.get_by_role("button", name="Holds").click()
    assert holds() == falling[::-1]

    page.click("#next")
    expect(page.locator("#range")).to_have_text("17\N{EN DASH}20 of 20")
    expect(page.locator("#next")).to_be_disabled()


def test_a_few_baskets_make_a_report_too(visit, tmp_path):
    (tmp_path / "few.dat").write_text("1 2\n2 3\n")
    page = visit(write_report(tmp_path / "few.dat", tmp_path / "few.html"))
    assert "No rule ties" in page.inner_text("#devices")


def test_a_daemon_that_has_heard_nothing_makes_a_report_too(visit, start_gateway, tmp_path):
    page = visit(write_report(start_gateway().socket, tmp_path / "empty.html", source="--socket"))
    assert "no readings yet" in page.inner_text("#timeline")


def test_the_report_does_not_overwrite_its_recording(tmp_path):
    (tmp_path / "few.dat").write_text("1 2\n")
    result = CliRunner().invoke(
        gateway, ["report", "--file", f"{tmp_path}/few.dat", "-o", f"{tmp_path}/./few.dat"]
    )
    assert result.exit_code == 2
    assert (tmp_path / "few.dat").read_text() == "1 2\n"


def test_a_trend_shows_when_its_rule_stopped_holding(offline):
    facts = gather(offline.call, {})
    row = next(
        n for n, rule in enumerate(facts.rules["rules"]) if FORMULA in " ".join(rule["if"] + rule["then"])
    )
    held, applied = facts.rule_counts[row], facts.condition_counts[row]
    split = len(held) * 3 // 4
    assert held[: split - 1].sum() == applied[: split - 1].sum()
    assert held[split + 1 :].sum() < 0.7 * applied[split + 1 :].sum()


def test_a_strip_darkens_as_the_bins_rise_and_has_gaps():
    bins = {"20+": {"low": 20}, "<10": {"high": 10}, "10..20": {"low": 10, "high": 20}}
    items = [
        {"name": label, "count": 1, "attributes": {"sensor": "t", "label": label, **ends}}
        for label, ends in bins.items()
    ]
    counts = {"<10": [4, 0, 0, 0], "10..20": [0, 4, 0, 0], "20+": [0, 0, 0, 3]}
    [track] = tracks_of(items, first=[])
    drawn = strip(track, counts, [{"transactions": 4}] * 4)
    assert drawn["shade"] == [0, SHADES // 2, NO_READING, SHADES - 1]
    assert drawn["key"] == "below 10 → 20 or more"
    assert drawn["share"] == [100, 100, 0, 75]


def test_a_weak_link_does_not_merge_two_groups():
    items = {name: {"attributes": {"device": name[0]}} for name in ("a1", "a2", "b1", "c1", "d1", "e1")}
    pairs = [("a1", "a2"), ("a1", "b1"), ("c1", "d1"), ("d1", "e1"), ("b1", "c1")]
    links = links_of([{"if": [one], "then": [other]} for one, other in pairs], items)
    assert groups_of(links) == [["c", "d", "e"], ["a", "b"]]
    assert len(links) == 4


def test_on_is_dark_even_where_it_is_the_usual_state():
    items = [
        {"name": f"pump={label}", "count": count, "attributes": {"sensor": "pump", "label": label}}
        for label, count in [("on", 9), ("off", 1)]
    ]
    [track] = tracks_of(items, first=[])
    assert [item["name"] for item in track.items] == ["pump=off", "pump=on"]
