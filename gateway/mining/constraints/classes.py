"""Names the textbook class of each part of a constraint, for `explain`. The search needs no classes."""

from collections.abc import Sequence

from gateway.api.mining import ExplainedPart
from gateway.core.items import Item
from gateway.mining.constraints.syntax import Condition, Expression

FILTER, SUCCINCT = "succinct anti-monotone", "succinct"
ANTI_MONOTONE, MONOTONE, CONVERTIBLE, MIXED = "anti-monotone", "monotone", "convertible", "mixed"

_USES = {
    FILTER: "failing items are dropped before the search",
    SUCCINCT: "itemsets grow only from the items that satisfy it",
    ANTI_MONOTONE: "a branch stops at its first failure",
    MONOTONE: "a branch stops when all its remaining items cannot pass",
    CONVERTIBLE: "a branch stops when its best reachable value fails",
    MIXED: "a branch stops when the bounds on its conditions rule it out",
}
_NEGATED = {FILTER: SUCCINCT, SUCCINCT: FILTER, ANTI_MONOTONE: MONOTONE, MONOTONE: ANTI_MONOTONE}


def explain(part: Expression, items: Sequence[Item]) -> ExplainedPart:
    name = _class_of(part, items)
    return {"text": part.text, "class": name, "use": _USES[name]}


def _class_of(expression: Expression, items: Sequence[Item]) -> str:
    if isinstance(expression, Condition):
        return _class_of_condition(expression, items)
    classes = {_class_of(part, items) for part in expression.parts}
    if expression.operator == "not":
        (inner,) = classes
        return _NEGATED.get(inner, inner)
    if classes == {SUCCINCT} or (classes == {FILTER} and expression.operator == "and"):
        return classes.pop()
    if classes <= {FILTER, ANTI_MONOTONE}:
        return ANTI_MONOTONE
    return MONOTONE if classes <= {SUCCINCT, MONOTONE} else MIXED


def _class_of_condition(condition: Condition, items: Sequence[Item]) -> str:
    function, upper_limit = condition.function, condition.comparison.startswith("<")
    if function in ("all", "any", "has"):
        return FILTER if function == "all" else SUCCINCT
    if condition.comparison in ("==", "!="):
        return MIXED
    if function in ("min", "max"):
        return FILTER if upper_limit == (function == "max") else SUCCINCT
    values = (item.attributes.get(condition.attribute, "") for item in items)
    if function == "avg" or (function == "sum" and any(not isinstance(v, str) and v < 0 for v in values)):
        return CONVERTIBLE
    return ANTI_MONOTONE if upper_limit else MONOTONE
