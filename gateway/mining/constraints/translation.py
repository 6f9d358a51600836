"""Turns a parsed constraint into atoms over whole numbers, so that the kernels are exact."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from fnmatch import translate
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from gateway.core.arrays import Bools, Ints
from gateway.core.errors import GatewayError
from gateway.core.items import Item, Value
from gateway.mining.constraints.syntax import Combination, Condition, Expression
from gateway.mining.constraints.verdicts import (
    AND,
    ATOM,
    DISTINCT,
    LARGEST,
    MISSING,
    NOT,
    OR,
    RANGE,
    SUM,
    Judge,
)
from gateway.mining.measures import exact

Formula = list[int]  # postfix

_COMPARE: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def matching(glob: str, names: Sequence[str]) -> list[bool]:
    """Which names a glob matches. Only `*` and `?` are special, so that any name matches itself."""
    match = re.compile(translate(glob.replace("[", "[[]"))).match
    return [match(name) is not None for name in names]


@lru_cache(maxsize=1 << 14, typed=True)
def _number(value: Value | None) -> Fraction | None:
    return exact(value) if isinstance(value, int | float) and math.isfinite(value) else None


def _excess(number: Fraction, wanted: Fraction) -> int:
    """Has the sign of their difference, at a fraction of the cost."""
    return number.numerator * wanted.denominator - wanted.numerator * number.denominator


def _passes(value: Value | None, comparison: str, wanted: Fraction | str) -> bool:
    if value is None:
        return False
    if isinstance(wanted, str):
        return _COMPARE[comparison](str(value), wanted)
    number = _number(value)
    return comparison == "!=" if number is None else _COMPARE[comparison](_excess(number, wanted), 0)


def _compared(at_least: Formula, above: Formula, comparison: str) -> Formula:
    equal = [*at_least, *above, NOT, AND]
    return {">=": at_least, ">": above, "<": [*at_least, NOT], "<=": [*above, NOT], "==": equal}.get(
        comparison, [*equal, NOT]
    )


class Translation:
    """One constraint over one list of items."""

    def __init__(self, expression: Expression, items: Sequence[Item]) -> None:
        self._items = items
        self._atoms: list[tuple[int, int, Ints]] = []
        formula = self._translate(expression)
        # A comparison makes two atoms and most use one. Dropping the other keeps the kernels quick.
        used = {code: index for index, code in enumerate(sorted({code for code in formula if code >= 0}))}
        self._atoms = [self._atoms[code] for code in used]
        self._formula = [used.get(code, code) for code in formula]

    def judge(self) -> Judge:
        atoms = np.zeros(len(self._atoms), ATOM)
        values = np.empty((len(self._items) + 1, len(atoms)), np.int64)
        for index, (measure, bound, column) in enumerate(self._atoms):
            atoms[index] = (measure, bound, 0, 0, 0, 0)
            values[:-1, index] = column
            values[-1, index] = 0 if measure == SUM else MISSING
        formula = np.array(self._formula, np.int32)
        return Judge(atoms, values, formula, np.empty(len(formula), np.uint8), ~self._harmful())

    def sought(self) -> Bools:
        """The items that can turn a failing itemset into one that passes, where only some can."""
        sought = np.zeros(len(self._items), np.bool_)
        for index, wanted in self._polarities():
            measure, _, column = self._atoms[index]
            helps = column > 0 if wanted else column < 0
            if measure == SUM and not helps.all():
                sought |= helps
        return sought

    def _harmful(self) -> Bools:
        harmful = np.zeros(len(self._items), np.bool_)
        for index, wanted in self._polarities():
            measure, _, column = self._atoms[index]
            if not wanted:
                harmful |= column > 0 if measure == SUM else column != MISSING
            elif measure == SUM:
                harmful |= column < 0
        return harmful

    def _polarities(self) -> list[tuple[int, bool]]:
        """Each use of an atom, and whether its being true helps the whole."""
        stack: list[list[tuple[int, bool]]] = []
        for code in self._formula:
            if code >= 0:
                stack.append([(code, True)])
            elif code == NOT:
                stack.append([(index, not wanted) for index, wanted in stack.pop()])
            else:
                stack.append(stack.pop() + stack.pop())
        return stack[0]

    def _translate(self, expression: Expression) -> Formula:
        if not isinstance(expression, Combination):
            return self._condition(expression)
        if not expression.parts:
            return self._atom(SUM, 0, np.zeros(len(self._items), np.int64))
        first, *others = map(self._translate, expression.parts)
        if expression.operator == "not":
            return [*first, NOT]
        joiner = AND if expression.operator == "and" else OR
        return first + [code for other in others for code in (*other, joiner)]

    def _condition(self, condition: Condition) -> Formula:
        function, comparison, wanted = condition.function, condition.comparison, condition.value
        if function == "has":
            return self._any(matching(str(wanted), [item.name for item in self._items]))
        values = [item.attributes.get(condition.attribute) for item in self._items]
        if function in ("all", "any"):
            passes = {value: _passes(value, comparison, wanted) for value in set(values)}
            if function == "any":
                return self._any([passes[value] for value in values])
            return [*self._any([not passes[value] for value in values]), NOT]
        assert isinstance(wanted, Fraction)
        if function == "size":
            return self._measured(SUM, [1] * len(values), comparison, wanted)
        if function == "distinct":
            codes = {value: MISSING if value is None else code for code, value in enumerate(set(values))}
            return self._measured(DISTINCT, [codes[value] for value in values], comparison, wanted)
        return self._aggregate(condition, values, wanted)

    def _aggregate(self, condition: Condition, values: list[Value | None], wanted: Fraction) -> Formula:
        function, comparison = condition.function, condition.comparison
        numbers = {value: number for value in set(values) if (number := _number(value)) is not None}
        if function in ("min", "max"):
            excesses = {value: _excess(number, wanted) for value, number in numbers.items()}
            tests = [
                self._extreme(function, [excesses.get(value) for value in values], least) for least in (0, 1)
            ]
            formula = _compared(tests[0], tests[1], comparison)
        else:
            if function == "avg":  # the average is at least c exactly when the sum of (x - c) is at least 0
                numbers, wanted = {value: number - wanted for value, number in numbers.items()}, Fraction()
            scale = math.lcm(*(number.denominator for number in numbers.values()))
            whole = {value: n.numerator * (scale // n.denominator) for value, n in numbers.items()}
            if sum(abs(whole.get(value, 0)) for value in values) >= LARGEST:
                problem = f"the values of {condition.attribute} span too many digits to be added exactly"
                raise GatewayError("limit", f"where: {problem}. Round them to fewer decimal places.")
            measure, absent = (RANGE, MISSING) if function == "range" else (SUM, 0)
            formula = self._measured(
                measure, [whole.get(v, absent) for v in values], comparison, wanted * scale
            )
        return formula if function == "sum" else [*formula, *self._any([v in numbers for v in values]), AND]

    def _extreme(self, function: str, excesses: list[int | None], least: int) -> Formula:
        if function == "max":
            return self._any([excess is not None and excess >= least for excess in excesses])
        return [*self._any([excess is not None and excess < least for excess in excesses]), NOT]

    def _measured(self, measure: int, column: list[int], comparison: str, wanted: Fraction) -> Formula:
        at_least = self._atom(measure, math.ceil(wanted), column)
        return _compared(at_least, self._atom(measure, math.floor(wanted) + 1, column), comparison)

    def _any(self, flags: Sequence[bool]) -> Formula:
        return self._atom(SUM, 1, flags)

    def _atom(self, measure: int, bound: int, column: Sequence[int] | Ints) -> Formula:
        self._atoms.append((measure, max(-LARGEST, min(bound, LARGEST)), np.array(column, np.int64)))
        return [len(self._atoms) - 1]
