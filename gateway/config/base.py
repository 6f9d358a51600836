"""What every section of the configuration is made of."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from gateway.core.durations import is_bare_number, parse_duration


class Section(BaseModel):
    # A mistyped password must not come back in the error.
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a number")
    return value


def _seconds(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError('write a duration, like "10s"')
    # The environment has only text, so a bare number may come as that.
    is_text = isinstance(value, str) and not is_bare_number(value)
    return parse_duration(str(value)) if is_text else value


Whole = Annotated[int, BeforeValidator(_not_a_switch)]
# Seconds, written as "10s" or as a number.
Duration = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_seconds)]
