"""Says why an answer is empty or incomplete, and what to try."""

from decimal import ROUND_DOWN, Context

from gateway.api.declaration import WindowParams
from gateway.api.mining import DEFAULT_LIMIT, SearchParams
from gateway.mining.budget import Budget
from gateway.mining.measures import NEARLY_ALWAYS
from gateway.mining.search import Found
from gateway.window import View


def no_transactions(params: WindowParams) -> str:
    if given := [name for name in ("last", "since", "until", "sealed") if getattr(params, name)]:
        narrowing = " and ".join(f"`{name}`" for name in given)
        return f"There is no transaction in that part of the window. Try without {narrowing}."
    return "The window is empty: no transaction has arrived. `gateway status` shows what was received."


def no_itemsets(view: View, params: SearchParams, min_count: int, found: Found) -> str:
    if not len(view):
        return no_transactions(params)
    highest = int(view.counts.max(initial=0))
    if not highest:
        return f"All {len(view):,} transactions are empty."
    reach = f"{min_count:,} of {len(view):,} transactions ({100 * min_count / len(view):.3g}%)"
    if not found.frequent_items:
        advice = _support(highest, view)
        return f"No itemset reaches {reach}. The most frequent item has {highest:,}; try {advice}."
    if min_count == 1:
        return (
            "No itemset in the window passes the constraint. `gateway items` lists the items and attributes."
        )
    cause = "" if found.searched_items else " It lets in none of the items that do."
    advice = f"Loosen it, or try {_support(min_count // 2, view)}."
    return f"No itemset that passes the constraint reaches {reach}.{cause} {advice}"


def left_out(items: int) -> str:
    subject = "1 item that is" if items == 1 else f"{items:,} items that are"
    return f"This leaves out {subject} true over {NEARLY_ALWAYS:.0%} of the time. `min_support` shows all."


def incomplete(params: SearchParams, budget: Budget) -> str:
    cause = (
        "ran out of its memory"
        if budget.reason == "memory"
        else f"was stopped at its {params.timeout:g} s deadline"
    )
    ways = [
        "a higher `min_support`",
        "a smaller `max_size`" if params.max_size else "`max_size=3`",
        "`where`",
    ]
    if not params.top:
        ways.append("`top=100`")
    if budget.reason == "deadline":
        ways.append("a longer `timeout`")
    else:
        long = params.most_rows > DEFAULT_LIMIT
        ways += ["a lower `limit`" if long else "`last`", "a larger server.query_memory_mb"]
    return (
        f"The search {cause}. These counts are exact, but more may exist. "
        f"To finish, try {', '.join(ways[:-1])} or {ways[-1]}."
    )


def _support(count: int, view: View) -> str:
    """A support that lets this count through, rounded down to one digit."""
    return f"`min_support={Context(prec=1, rounding=ROUND_DOWN).divide(count, len(view)):f}`"
