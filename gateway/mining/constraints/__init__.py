"""Constraints on itemsets: the `where` language, bound to the items of a view."""

import math
from collections.abc import Iterator
from difflib import get_close_matches
from fractions import Fraction
from functools import cached_property

import numpy as np

from gateway.api.mining import ExplainedPart
from gateway.core.arrays import Bools, Ids, Rows
from gateway.mining.constraints import syntax
from gateway.mining.constraints.syntax import Combination, Condition, Expression, conjuncts, error_at, parse
from gateway.mining.constraints.translation import Translation, matching
from gateway.mining.constraints.verdicts import ALWAYS, NEVER, Judge, judge_itemsets
from gateway.window import View

__all__ = ["Constraint", "matching", "parse"]

_ARITHMETIC = ("min", "max", "avg", "range", "sum")


class Constraint:
    """With `strict`, an attribute that no item has is an error. Without, the items merely lack it."""

    def __init__(self, where: str | None, view: View, strict: bool = True) -> None:
        self._view = view
        self._parts = conjuncts(parse(where))
        if where and strict and view.counts.any():
            for condition in _conditions(parse(where)):
                self._check_attribute(where, condition)

    def __bool__(self) -> bool:
        return bool(self._parts)

    def require(self, glob: str) -> None:
        """Add `has(glob)`."""
        self._parts.append(Condition(f"has({glob!r})", 0, "has", "", "==", glob))

    def require_size(self, least: int) -> None:
        """Add `size >= least`."""
        self._parts.append(Condition(f"size >= {least}", 0, "size", "", ">=", Fraction(least)))

    @property
    def max_size(self) -> int | None:
        """The size that no passing itemset exceeds, where the constraint states one."""
        sizes = [
            math.ceil(part.value) - 1 if part.comparison == "<" else math.floor(part.value)
            for part in self._parts
            if isinstance(part, Condition) and isinstance(part.value, Fraction)
            if part.function == "size" and part.comparison in ("<", "<=", "==")
        ]
        return min(sizes, default=None)

    @cached_property
    def allowed(self) -> Bools:
        """By id: false for an item that is in no passing itemset."""
        present = self._view.present()
        allowed = np.zeros(len(self._view.counts), np.bool_)
        allowed[present] = possible(self.translate(present).judge())
        return allowed

    def passes(self, itemsets: Rows) -> Bools:
        ids, positions = np.unique(itemsets.items, return_inverse=True)
        renumbered = Rows(itemsets.offsets, positions.astype(np.int32))
        passes: Bools = (
            judge_itemsets(self.translate(ids).judge(), renumbered, np.empty(0, np.int32)) == ALWAYS
        )
        return passes

    def translate(self, ids: Ids, *, less_size_limits: bool = False) -> Translation:
        """For the kernels, with each item known by its position in `ids`."""
        parts = tuple(part for part in self._parts if not (less_size_limits and _limits_size(part)))
        return Translation(
            Combination("", "and", parts), list(map(self._view.items.__getitem__, ids.tolist()))
        )

    def explain(self) -> list[ExplainedPart]:
        items = [self._view.items[item] for item in self._view.present().tolist()]
        return [syntax.explain(part, items) for part in self._parts]

    def _check_attribute(self, where: str, condition: Condition) -> None:
        name, items = condition.attribute, self._view.items
        if condition.function in ("has", "size"):
            return
        values = (item.attributes[name] for item in items if name in item.attributes)
        example = next(values, None)
        if example is None:
            known = sorted({attribute for item in items for attribute in item.attributes})
            near = "".join(f" Did you mean {match}?" for match in get_close_matches(name, known, 1))
            problem = f"no item has the attribute {name!r}.{near} Known: {', '.join(known) or 'none'}."
            raise error_at(where, condition.position, problem)
        ordered = isinstance(condition.value, Fraction) and condition.comparison[0] in "<>"
        needs_numbers = condition.function in _ARITHMETIC or (ordered and condition.function != "distinct")
        if needs_numbers and isinstance(example, str) and all(isinstance(value, str) for value in values):
            raise error_at(where, condition.position, f"{name} is text, such as {example!r}, not a number.")


def possible(judge: Judge) -> Bools:
    """By item: whether it might be in a passing itemset."""
    items = np.arange(len(judge.harmless), dtype=np.int32)
    singles = Rows(np.arange(len(items) + 1), items)
    return np.not_equal(judge_itemsets(judge, singles, items), NEVER)


def _limits_size(part: Expression) -> bool:
    return isinstance(part, Condition) and part.function == "size" and part.comparison.startswith("<")


def _conditions(expression: Expression) -> Iterator[Condition]:
    if isinstance(expression, Condition):
        yield expression
    else:
        for part in expression.parts:
            yield from _conditions(part)
