"""The page in Chromium: each view on a live 200-sensor house with 35 days, and the size of a real report."""

import math
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pandas as pd
from playwright.sync_api import Page, sync_playwright

from benchmarks.kit import Bench, Figure, best_time, timed
from benchmarks.kit.house import house
from gateway.core.calendar import DAY, WEEK
from tests.harness import ROOT, clean_environment
from tests.web.conftest import CHROMIUM, QUIET

GATEWAY = [sys.executable, "-m", "gateway"]
TEN_MONTHS = 304 * DAY
PATIENCE_MS = 300_000
# Every chart on the screen has its readings, and nothing is still being looked for.
SETTLED = """() => !document.querySelector(".waiting")
    && [...document.querySelectorAll(".lane canvas:not(.marks)")]
    .every((chart) => chart.dataset.drawn === "true" || chart.getBoundingClientRect().top > innerHeight)"""


def run(bench: Bench) -> Iterator[Figure]:
    yield from _against_sensors(bench)
    if not CHROMIUM:
        print("  skipped: Chromium is not installed")
        return
    with house(bench.scratch) as (broker, gateway, reports), _browser() as page:
        gateway.start()
        broker.publish(reports)
        gateway.wait_for(lambda status: status["queries"]["ready"])
        with _serving(gateway.socket, bench.scratch) as address:
            yield from _views(page, address, "Live")
        for method in ("habits", "rules", "alerts"):
            yield Figure(
                f"`{method}` over the socket, on that house", timed(partial(gateway.call, method))[0], "s"
            )
        yield from _report(page, "that house", ["--socket", gateway.socket], bench.scratch)
        if building := bench.public("sensors/building"):
            yield from _report(page, "building/", ["--file", building], bench.scratch)


def _against_sensors(bench: Bench) -> Iterator[Figure]:
    """Whole processes, on eleven of a real house's sensors. Their 20 weeks are repeated."""
    if not (site := bench.public("sites/rooms.parquet")):
        return
    rows = pd.read_parquet(site)
    rows = rows[rows.sensor.isin(rows.sensor.unique()[:11])]
    start = rows.time.min()
    weeks = (rows.time.max() - start) // WEEK * WEEK
    rows = rows[rows.time < start + weeks]
    repeated = pd.concat(rows.assign(time=rows.time + turn * weeks) for turn in range(3))
    repeated[repeated.time < start + TEN_MONTHS].to_csv(recording := bench.scratch / "ten.csv", index=False)

    def seconds(*words: str | Path) -> float:
        command = [*GATEWAY, *words, "--file", recording]
        run_it = partial(subprocess.run, command, cwd=ROOT, check=True, capture_output=True)
        return best_time(run_it, runs=2, patience=math.inf)[0]

    sensors, report = seconds("sensors"), seconds("report", "--output", bench.scratch / "ten.html")
    for command, took, target in (("alerts", seconds("alerts"), 2.5), ("report", report, 4)):
        name = f"`{command} --file` against `sensors --file`, on ten months of eleven sensors"
        yield Figure(name, took / sensors, "x", at_most=target, note=f"{took:.1f} s against {sensors:.1f} s")


def _report(page: Page, name: str, source: list[str | Path], scratch: Path) -> Iterator[Figure]:
    output = scratch / "report.html"
    command = [*GATEWAY, "report", *source, "--output", output, "--timeout", "300"]
    seconds, _ = timed(partial(subprocess.run, command, cwd=ROOT, check=True, capture_output=True))
    yield Figure(
        f"Report of {name}", output.stat().st_size / 1e6, "MB", at_most=3, note=f"written in {seconds:.1f} s"
    )
    yield from _views(page, output.as_uri(), f"Report of {name}")


def _views(page: Page, address: str, form: str) -> Iterator[Figure]:
    def opened() -> None:
        page.goto(address)
        page.wait_for_selector("#attention")

    def settled(act: Callable[[], object]) -> float:
        started = time.perf_counter()
        act()
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        while not page.evaluate(SETTLED):
            time.sleep(0.01)
        return time.perf_counter() - started

    def follow(selector: str) -> Callable[[], object]:
        return partial(page.locator(selector).first.dispatch_event, "click")

    page.goto("about:blank")
    yield Figure(f"{form}: first view, with its alerts", timed(opened)[0], "s", at_most=1)
    yield Figure(
        f"{form}: then its changes, habits and rules, just after a start", settled(lambda: None), "s"
    )
    page.goto("about:blank")
    yield Figure(f"{form}: first view with all of those, on a later visit", settled(opened), "s", at_most=1)
    steps = {
        "a habit's evidence": "#habits a.finding",
        "sensors": "#tabs a:has-text('Sensors')",
        "a room or device": "main h2 a",
        "a sensor": ".lane a",
        "timeline": "#tabs a:has-text('Timeline')",
        "Explore": "#tabs a:has-text('Explore')",
        "the itemset query": "a:has-text('Itemset query')",
    }
    for view, selector in steps.items():
        if page.locator(selector).count():
            yield Figure(f"{form}: {view}", settled(follow(selector)), "s", at_most=0.5)


@contextmanager
def _browser() -> Iterator[Page]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page()
        page.set_default_timeout(PATIENCE_MS)
        yield page


@contextmanager
def _serving(socket: Path, scratch: Path) -> Iterator[str]:
    command = [*GATEWAY, "web", "--port", "0", "--socket", str(socket)]
    environment = clean_environment(XDG_STATE_HOME=str(scratch))
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()
