"""Checks a request against its method's declaration."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, Field
from difflib import get_close_matches
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from gateway.api.declaration import Method, Params
from gateway.core.errors import GatewayError


def validated(method: Method[..., Params, Any], given: Mapping[str, object]) -> Params:
    """The request's parameters, or a GatewayError that names the wrong one. Nil counts as left out."""
    declared: dict[str, Field[object]] = dict(vars(method.params)["__dataclass_fields__"])
    declared.pop("on_progress", None)
    values = {}
    for name, value in given.items():
        if value is None:
            continue
        if name not in declared:
            raise _unknown(method.name, str(name)[:60], list(declared))
        try:
            values[name] = _check_of(declared[name])(value, strict=True)
        except ValidationError as error:
            cause = error.errors(include_url=False)[0]["msg"].replace("Input should", "should")
            raise GatewayError("bad_request", f"{method.name}: {name}: {cause}.") from None
    for name, field in declared.items():
        if name not in values and field.default is MISSING and field.default_factory is MISSING:
            raise GatewayError("bad_request", f"{method.name}: {name} is required.")
    try:
        return method.params(**values)
    except ValueError as error:
        raise GatewayError("bad_request", f"{method.name}: {error}.") from None


@cache
def _check_of(field: Field[object]) -> Callable[..., object]:
    declared: Any = field.type
    return TypeAdapter(declared).validate_python


def _unknown(method: str, name: str, known: list[str]) -> GatewayError:
    near = get_close_matches(name, known, 1)
    advice = f"Did you mean {near[0]}?" if near else f"It takes {', '.join(known) or 'none'}."
    return GatewayError("bad_request", f"{method} has no parameter {name!r}. {advice}")
