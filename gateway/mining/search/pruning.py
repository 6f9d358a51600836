"""Decides which of a new frame's entries are worth a branch."""

from typing import Any

from gateway.jit.compiled import step
from gateway.mining.constraints.verdicts import (
    ALWAYS,
    NEVER,
    NO_ITEM,
    add_to_pool,
    clear_pool,
    set_base,
    verdict,
)
from gateway.mining.search.state import ALL, Search

BEATEN = -1


@step
def _copy_entry(source: Any, place: Any) -> None:
    place["item"], place["count"], place["data"] = source["item"], source["count"], source["data"]


@step
def _pool_entries(search: Search, frame: Any) -> None:
    clear_pool(search.judge)
    for entry in search.entries[frame["first"] : frame["end"]]:
        add_to_pool(search.judge, entry["item"])


@step
def drop_hopeless(search: Search, frame: Any) -> None:
    """Drop the entries with which nothing passes the constraint, and see whether all that is left does."""
    judge, entries, path = search.judge, search.entries, search.path[: frame["size"]]
    set_base(judge, path)
    _pool_entries(search, frame)
    kept = excluded = frame["first"]
    for index in range(frame["first"], frame["end"]):
        if verdict(judge, path, entries[index]["item"]) != NEVER:
            _copy_entry(entries[index], entries[kept])
            kept += 1
            excluded += index < frame["excluded"]
    search.progress[0]["pruned"] += frame["excluded"] - excluded
    frame["excluded"], frame["end"] = excluded, kept
    _pool_entries(search, frame)
    frame["settled"] = verdict(judge, path, NO_ITEM) == ALWAYS


@step
def close_branches(search: Search, frame: Any) -> bool:
    """Close each branch that the constraint rules out. Returns whether the path itself passes."""
    judge, path = search.judge, search.path[: frame["size"]]
    set_base(judge, path)
    clear_pool(judge)
    passes = verdict(judge, path, NO_ITEM) == ALWAYS
    for entry in search.entries[frame["first"] : frame["end"]]:
        entry["open"] = verdict(judge, path, entry["item"]) != NEVER
        if frame["size"] + 1 < search.target[0]["max_size"]:
            add_to_pool(judge, entry["item"])
    return passes


@step
def harmless(search: Search, frame: Any, item: int) -> bool:
    """Whether every itemset of this frame that satisfies the query still does with the item added."""
    target = search.target[0]
    largest = min(frame["size"] + frame["end"] - frame["first"], target["longest"])
    return bool(largest <= target["max_size"] and (frame["settled"] or search.judge.harmless[item]))


@step
def set_aside_perfect(search: Search, frame: Any) -> bool:
    """Take out the entries that are in every transaction. False if nothing here can be closed."""
    entries, every_kind = search.entries, search.target[0]["kind"] == ALL
    if every_kind and not frame["settled"]:
        return True  # the constraint must see each subset of them
    kept = excluded = frame["first"]
    size = frame["size"]
    for index in range(frame["first"], frame["end"]):
        entry = entries[index]
        if entry["count"] < frame["count"] or not (every_kind or harmless(search, frame, entry["item"])):
            _copy_entry(entry, entries[kept])
            kept += 1
            excluded += index < frame["excluded"]
        elif index >= frame["excluded"]:
            return False
        elif every_kind:
            search.aside[frame["aside"]] = entry["item"]
            frame["aside"] += 1
        else:
            search.path[size] = entry["item"]
            size += 1
    frame["size"], frame["excluded"], frame["end"] = size, excluded, kept
    return True


@step
def count_rivals(search: Search, frame: Any, least: int) -> int:
    """How many entries occur `least` times with the path, or BEATEN if the path passes with one of them."""
    rivals = 0
    if not frame["settled"]:
        clear_pool(search.judge)
    for entry in search.entries[frame["first"] : frame["end"]]:
        if entry["count"] >= least:
            if (
                frame["settled"]
                or verdict(search.judge, search.path[: frame["size"]], entry["item"]) == ALWAYS
            ):
                return BEATEN
            rivals += 1
    return rivals


@step
def commonest_first(search: Search, frame: Any) -> None:
    """Order the candidates so that the rarest have the largest branches, which keeps those small."""
    entries = search.entries
    for index in range(frame["first"] + 1, frame["excluded"]):
        entry = entries[index]
        item, count, data = entry["item"], entry["count"], entry["data"]
        place = index
        while place > frame["first"] and entries[place - 1]["count"] < count:
            _copy_entry(entries[place - 1], entries[place])
            place -= 1
        entries[place]["item"], entries[place]["count"], entries[place]["data"] = item, count, data
