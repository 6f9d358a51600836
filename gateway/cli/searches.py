"""What `mine` and `rules` print under their tables."""

from collections.abc import Iterator

from gateway.api.findings import RulesReply
from gateway.api.mining import MineReply
from gateway.wording.sentences import counted, span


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
