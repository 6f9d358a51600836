"""Columns that several tables have, and the summary under the tables of `mine` and `rules`."""

from collections.abc import Iterator
from functools import cache

from gateway.api.declaration import Span
from gateway.api.findings import RulesReply
from gateway.api.mining import MineReply
from gateway.cli.output import Column
from gateway.wording.sentences import counted, percent, span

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


def summary(reply: MineReply | RulesReply, shown: int, noun: str) -> Iterator[str]:
    total = int(reply["total"])
    found = counted(total, noun) if reply["complete"] else f"At least {counted(total, noun)}"
    if total:
        yield f"{found} with a count of {reply['min_count']:,} or more, in {span(reply['window'])}."
    if 0 < shown < total:
        yield f"These are the first {shown:,}. For more, raise --limit."
    if explanation := reply.get("explain"):
        yield ""
        for part in explanation["parts"]:
            yield f"{part['text']}: {part['class']}; {part['use']}"
        yield (
            f"Searched {explanation['searched_items']:,} of "
            f"{counted(explanation['frequent_items'], 'frequent item')}. "
            f"Branches: {explanation['visited']:,} visited, {explanation['pruned']:,} pruned."
        )
