"""The `[recordings]` section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from gateway.config.base import Section, Whole

LayoutName = Literal["wide", "long", "intervals", "baskets", "item-rows", "one-hot", "messages"]
ColumnNames = Annotated[
    tuple[str, ...], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
]


class Recordings(Section):
    """How to read a file. Whatever is not set here is worked out from the file."""

    layout: LayoutName | None = None
    header_line: Annotated[Whole, Field(ge=0)] | None = None  # 0 says that there is no header
    time_column: ColumnNames = ()
    sensor_column: ColumnNames = ()
    value_column: ColumnNames = ()
    basket_column: ColumnNames = ()
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
