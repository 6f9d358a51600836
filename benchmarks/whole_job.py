"""A file in and every itemset out, as whole processes, against three lines of PyFIM."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from benchmarks.kit import Bench, Figure, best_time
from benchmarks.kit.data import as_lists, quest

PYFIM = """
import sys, fim
found = fim.fpgrowth([[], *map(str.split, open(sys.argv[1]))], supp=-int(sys.argv[2]), report="a")
sys.stdout.writelines(f"{' & '.join(items)},{count}\\n" for items, count in found)
"""


def run(bench: Bench) -> Iterator[Figure]:
    output = bench.scratch / "output"
    for name, lines in (("words", "a b\na c\n"), ("numbers", "1 2\n1 3\n")):
        (tiny := bench.scratch / f"{name}.dat").write_text(lines)
        seconds = _seconds(output, "-m", "gateway", "mine", "--file", tiny)
        yield Figure(f"`mine` on two lines of {name}", seconds, "s", at_most=0.45)

    ratios = []
    for name, path, min_count in _cases(bench):
        theirs, itemsets = _seconds(output, "-c", PYFIM, path, min_count), _lines(output)
        for form in ("json", "csv"):
            query = "--file", path, "--min-count", min_count, "--limit", "all", "--format", form
            ours = _seconds(output, "-m", "gateway", "mine", *query)
            ratios.append(theirs / ours)
            note = f"{ours:.2f} s against {theirs:.2f}"
            yield Figure(f"{name}, {itemsets:,} itemsets as {form}", ratios[-1], "x", at_least=2.5, note=note)
        assert _lines(output) == itemsets + 1, f"{name}: PyFIM disagrees"
    yield Figure("Against PyFIM, geometric mean", geometric_mean(ratios), "x", at_least=3)

    if path := bench.public("fimi/mushroom.dat"):
        query = "--file", path, "--min-support", "20%", "--limit", "all", "--format", "csv"
        seconds = _seconds(output, "-m", "gateway", "rules", "--raw", *query)
        yield Figure(f"mushroom, {_lines(output) - 1:,} raw rules as csv", seconds, "s")


def _cases(bench: Bench) -> Iterator[tuple[str, Path, int]]:
    simulated = bench.scratch / "simulated.dat"
    simulated.write_text("".join(" ".join(map(str, row)) + "\n" for row in as_lists(quest(100_000))))
    yield "Simulated T10I4", simulated, 6
    for name, min_count in (("chess", 1598), ("mushroom", 407), ("appliances", 700)):
        if path := bench.public(f"fimi/{name}.dat"):
            yield name, path, min_count


def _seconds(output: Path, *arguments: object) -> float:
    """An installed program has its bytecode ready, and PyFIM's lines deserve a buffer."""
    unwanted = ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED")
    environment = {name: value for name, value in os.environ.items() if name not in unwanted}
    run_python = partial(subprocess.run, env=environment, stderr=subprocess.DEVNULL, check=True)

    def once() -> None:
        with output.open("wb") as file:
            run_python([sys.executable, *map(str, arguments)], stdout=file)

    return best_time(once, runs=4, patience=4)[0]


def _lines(path: Path) -> int:
    return path.read_bytes().count(b"\n")
