"""python -m benchmarks [TOPIC]..."""

import importlib
import pkgutil
import tempfile
import time
import traceback
from pathlib import Path

import click

from benchmarks.kit import Bench
from benchmarks.kit.figures import figure_table, hardware

HERE = Path(__file__).parent
RESULTS = HERE / "results"
TOPICS = [found.name for found in pkgutil.iter_modules([str(HERE)]) if found.name not in ("kit", "__main__")]


def run_topic(topic: str, data: Path, only: str) -> int:
    """Print a topic's figures as they come, write its page, and return how many targets it missed."""
    module = importlib.import_module(f"benchmarks.{topic}")
    title = (module.__doc__ or topic).splitlines()[0]
    print(f"{topic}: {title}", flush=True)
    start = time.monotonic()
    figures = []
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        for figure in module.run(Bench(data, RESULTS, Path(scratch), only)):
            print(figure, flush=True)
            figures.append(figure)
    print(f"{topic} took {time.monotonic() - start:.0f} s\n", flush=True)
    if figures:
        page = f"## {topic}\n\n{title}\n\n{figure_table(figures)}\nMeasured on: {hardware()}\n"
        (RESULTS / f"{topic}.md").write_text(page)
    return sum(figure.missed for figure in figures)


@click.command(epilog=f"Topics: {', '.join(TOPICS)}")
@click.argument("topics", nargs=-1, type=click.Choice(TOPICS), metavar="[TOPIC]...")
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="../shared/data",
    show_default=True,
    help="Public data sets. Cases whose files are absent are skipped.",
)
@click.option("--only", default="", metavar="TEXT", help="Run the miner's cases whose names have this text.")
def main(topics: tuple[str, ...], data: Path, only: str) -> None:
    """Measure the given topics, or all. Exits with 1 if one fails; a missed target is only reported."""
    RESULTS.mkdir(exist_ok=True)
    print(hardware(), end="\n\n")
    missed, failed = 0, []
    for topic in topics or TOPICS:
        (RESULTS / f"{topic}.md").unlink(missing_ok=True)
        try:
            missed += run_topic(topic, data.resolve(), only)
        except Exception:  # the other topics are still worth their minutes
            traceback.print_exc()
            failed.append(topic)
    pages = [page.read_text() for topic in TOPICS if (page := RESULTS / f"{topic}.md").exists()]
    (RESULTS / "README.md").write_text("\n".join(["# Benchmark results\n", *pages]))
    print(f"Targets missed: {missed}. The tables are in {RESULTS / 'README.md'}")
    if failed:
        raise click.ClickException(f"These topics failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
