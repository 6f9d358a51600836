"""The `where` language: its parser, and the textbook class of each part, for `explain`."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from itertools import count
from typing import Any, Literal

from gateway.api.mining import ExplainedPart
from gateway.core.errors import GatewayError
from gateway.core.items import Item

# Each is far beyond what a person writes, and keeps a program's mistake cheap.
MAX_LENGTH = 8192
MAX_NESTING = 32
MAX_CONDITIONS = 256

_GRAMMAR = r"""
?either: both ("or"i both)*
?both: negation ("and"i negation)*
?negation: "not"i negation -> negated
    | "(" either ")"
    | "has"i "(" TEXT ")" -> has
    | "size"i COMPARISON NUMBER -> size
    | quantifier "(" attribute COMPARISON (NUMBER | TEXT) ")" -> condition
    | aggregate "(" attribute ")" COMPARISON NUMBER -> condition
!quantifier: "all"i | "any"i
!aggregate: "min"i | "max"i | "avg"i | "range"i | "sum"i | "distinct"i
attribute: NAME | TEXT
COMPARISON: /<=|>=|==|!=|<|>|=/
NUMBER: /[+-]?([0-9]{1,40}(\.[0-9]{0,40})?|\.[0-9]{1,40})([eE][+-]?[0-9]{1,2})?(?![\w.])/
NAME: /[^\W\d]\w*/
TEXT: /"(\\.|[^"\\])*"/s | /'(\\.|[^'\\])*'/s
%ignore /\s+/
"""

_TOKEN_NAMES = {
    "COMPARISON": "a comparison such as <=",
    "NUMBER": "a number",
    "NAME": "an attribute",
    "TEXT": "text in quotes",
    "LPAR": "(",
    "RPAR": ")",
    "$END": "the end",
}


@dataclass(frozen=True)
class Condition:
    """One comparison or `has`, as it was written."""

    text: str
    position: int  # of the attribute in the whole constraint
    function: str
    attribute: str
    comparison: str
    value: Fraction | str


@dataclass(frozen=True)
class Combination:
    """Expressions joined by `and` or `or`, or one under `not`."""

    text: str
    operator: Literal["and", "or", "not"]
    parts: tuple["Expression", ...]


Expression = Condition | Combination


@lru_cache(maxsize=16)
def parse(where: str | None) -> Expression:
    """No constraint is an `and` of nothing."""
    if where is None or not where.strip():
        return Combination("", "and", ())
    if len(where) > MAX_LENGTH:
        raise GatewayError("limit", f"where: {len(where):,} characters is over the limit of {MAX_LENGTH:,}.")
    from lark import UnexpectedInput

    try:
        return _build(_parser().parse(where), where, 0, count(1))
    except UnexpectedInput as error:
        raise _syntax_error(where, error) from None


def conjuncts(expression: Expression) -> list[Expression]:
    """The parts that must all hold."""
    if isinstance(expression, Combination) and expression.operator == "and":
        return [inner for part in expression.parts for inner in conjuncts(part)]
    return [expression]


def error_at(where: str, position: int, problem: str) -> GatewayError:
    start = max(position - 50, 0)
    shown = "".join(c if c.isprintable() else " " for c in where[start : position + 25])
    pointer = " " * (position - start) + "^"
    return GatewayError("bad_request", f"where, column {position + 1}: {problem}\n  {shown}\n  {pointer}")


@cache
def _parser() -> Any:
    from lark import Lark  # on first use: most daemons are never given a constraint

    return Lark(_GRAMMAR, start="either", parser="lalr", propagate_positions=True)


def _syntax_error(where: str, error: Any) -> GatewayError:
    ended = getattr(getattr(error, "token", None), "type", None) == "$END"
    position = len(where.rstrip()) if ended else error.pos_in_stream
    tokens = error.interactive_parser.accepts()
    *others, final = sorted(_TOKEN_NAMES.get(token, token.lower()) for token in tokens)
    expected = f"{', '.join(others)} or {final}" if others else final
    example = ' For example: all(price < 100) and has("door*=open")' if "HAS" in tokens else ""
    return error_at(where, position, f"expected {expected}.{example}")


def _build(node: Any, where: str, depth: int, conditions: "count[int]") -> Expression:
    if depth > MAX_NESTING:
        raise GatewayError("limit", f"where: nested more than {MAX_NESTING} deep.")
    start = node.meta.start_pos
    text = where[start : node.meta.end_pos]
    if node.data in ("either", "both", "negated"):
        parts = tuple(_build(child, where, depth + 1, conditions) for child in node.children)
        return Combination(
            text, "or" if node.data == "either" else "and" if node.data == "both" else "not", parts
        )
    if next(conditions) > MAX_CONDITIONS:
        raise GatewayError(
            "limit", f"where: more than {MAX_CONDITIONS} conditions. A glob can match many items."
        )
    if node.data == "has":
        return Condition(text, start, "has", "", "==", _value(node.children[0]))
    *subject, comparison, value = node.children
    comparison = "==" if comparison == "=" else str(comparison)
    if node.data == "size":
        return Condition(text, start, "size", "", comparison, _value(value))
    function, attribute = (part.children[0] for part in subject)
    return Condition(
        text, attribute.start_pos, function.lower(), str(_value(attribute)), comparison, _value(value)
    )


def _value(token: Any) -> Fraction | str:
    if token.type == "NUMBER":
        return Fraction(str(token))
    if token.type == "NAME":
        return str(token)
    quote = token[0]
    return "\\".join(part.replace("\\" + quote, quote) for part in token[1:-1].split("\\\\"))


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
