"""Measured figures, and the tables that show them."""

import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from importlib.metadata import version
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    _: KW_ONLY
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""

    @property
    def target(self) -> str:
        bounds = (("at least", self.at_least), ("at most", self.at_most))
        return ", ".join(f"{words} {self._spell(bound)}" for words, bound in bounds if bound is not None)

    @property
    def missed(self) -> bool:
        high_enough = self.at_least is None or self.value >= self.at_least
        low_enough = self.at_most is None or self.value <= self.at_most
        return not (high_enough and low_enough)

    @property
    def verdict(self) -> str:
        return "MISSED" if self.missed else "met" if self.target else ""

    def _spell(self, value: float) -> str:
        space = "" if self.unit in ("", "x", "%") else " "
        return f"{number(value)}{space}{self.unit}"

    def cells(self) -> list[str]:
        return [self.name, self._spell(self.value), self.target, self.verdict, self.note]

    def __str__(self) -> str:
        remarks = "; ".join(filter(None, [self.target, self.note]))
        return f"{self.verdict:>8}  {self.name}: {self._spell(self.value)}" + (remarks and f" ({remarks})")


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def figure_table(figures: Iterable[Figure]) -> str:
    return table(["What", "Measured", "Target", "Result", "Notes"], (figure.cells() for figure in figures))


def hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    # x86 names its processor, and a Raspberry Pi its board.
    models = [line.partition(":")[2].strip() for line in lines if line.startswith(("model name", "Model"))]
    return (
        f"{models[-1] if models else 'Unnamed processor'} ({platform.machine()}), "
        f"{len(os.sched_getaffinity(0))} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB; "
        f"Python {platform.python_version()}, Numba {version('numba')}"
    )
