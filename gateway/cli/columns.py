"""Columns that several tables have."""

from functools import cache

from gateway.api.declaring import Span
from gateway.cli.output import Column
from gateway.wording.sentences import percent

ITEMS = Column("Items", lambda record: ", ".join(record["items"]))


def frequency(window: Span) -> list[Column]:
    """A record's count, and the share of the window that it is."""
    support = cache(lambda count: percent(count / (window["transactions"] or 1)))
    return [
        Column("Count", lambda record: f"{record['count']:,}", right=True),
        Column("Support", lambda record: support(record["count"]), right=True),
    ]


def text(heading: str, field: str) -> Column:
    return Column(heading, lambda record: record[field] or "-")
