"""The depth-first walk that serves all, closed, maximal, top-k and constrained queries.

An itemset is closed or maximal among those that pass the constraint. Mostly its entries show that at once.
Where a superset could pass only with two or more further items (`avg`, `!=`, `or`), the walk probes: it
searches the frame's supersets, excluded entries too, until one passes or none is left.
"""

from typing import Any

import numpy as np

from gateway.jit.compiled import kernel, step
from gateway.jit.instructions import take_ticket
from gateway.mining.search.bitmaps import (
    INTERSECTIONS_A_MERGE,
    frequent_together,
    merge_equal_rows,
    project_bitmaps,
)
from gateway.mining.search.pruning import (
    BEATEN,
    close_branches,
    commonest_first,
    count_rivals,
    drop_hopeless,
    harmless,
    set_aside_perfect,
)
from gateway.mining.search.rows import count_in_rows, project_rows
from gateway.mining.search.state import (
    ALL,
    CLOSED,
    FAMILIES_FULL,
    FINISHED,
    MAXIMAL,
    NOT_PROBING,
    OUT_OF_MEMORY,
    SIZE_BITS,
    STOPPED,
    VAST,
    Search,
    standing,
)
from gateway.mining.search.subsets import FEWEST_ENTRIES, count_first_branches


@step
def _report(search: Search, count: int, size: int, aside: int) -> None:
    target, progress = search.target[0], search.progress[0]
    room = target["max_size"] - size
    search.census[aside, 0 if aside <= room else room + 1] += 1
    search.by_count[count] += 1 << aside if aside <= min(room, VAST) else 0
    if standing(count, size) < target["bar"]:
        return
    head, members = (
        search.families.heads[progress["families"]],
        search.families.members[progress["members"] :],
    )
    head["count"], head["start"], head["size"], head["aside"] = count, progress["members"], size, aside
    for index in range(size + aside):
        item = search.path[index] if index < size else search.aside[index - size]
        members[index] = search.name_ranks[np.uint32(item)]
    progress["families"] += 1
    progress["members"] += size + aside


@step
def _rival_count(search: Search, frame: Any) -> int:
    """The count with which a superset stops this frame's itemset from being closed, or maximal."""
    target = search.target[0]
    return int(frame["count"] if target["kind"] == CLOSED else target["min_count"])


@step
def _least_count(search: Search) -> int:
    """The count under which an entry cannot matter."""
    target, probe = search.target[0], search.progress[0]["probe"]
    if probe != NOT_PROBING:
        return _rival_count(search, search.frames[probe])
    if target["top"] and target["kind"] != MAXIMAL:
        return int(max(target["min_count"], target["bar"] >> SIZE_BITS))
    return int(target["min_count"])


@step
def _branches_end(search: Search, frame: Any) -> int:
    return int(frame["excluded"] if search.progress[0]["probe"] == NOT_PROBING else frame["end"])


@step
def _find_entries(search: Search, frame: Any, branch: int, with_excluded: bool, child: Any) -> bool:
    """Start the child of a branch. False if there is no room for it."""
    stop = frame["end"] if with_excluded else branch
    words = frame["width"] * (stop - frame["first"] + 4)  # a line each, and some for narrowing
    if frame["top"] + words > search.progress[0]["arena_end"] or 2 * frame["end"] > len(search.entries):
        return False
    child["count"], child["size"] = search.entries[branch]["count"], frame["size"] + 1
    child["aside"], child["settled"] = frame["aside"], frame["settled"]
    child["first"] = child["cursor"] = frame["end"]
    child["top"] = frame["top"]
    search.progress[0]["effort"] += stop - frame["first"]
    child["effort_before"] = search.progress[0]["effort"]
    if frame["width"]:
        project_bitmaps(search, frame, branch, stop, _least_count(search), child)
    elif not count_in_rows(search, frame, branch, stop, _least_count(search), child):
        return False
    if not with_excluded:
        child["excluded"] = child["end"]
    return True


@step
def _skip_covered(search: Search, frame: Any) -> None:
    """If the first candidates are frequent together, only the last one's branch can be maximal."""
    last = frequent_together(search, frame, search.target[0]["min_count"]) - 1
    if harmless(search, frame, search.entries[last]["item"]):
        frame["cursor"] = last


@step
def _end_probe(search: Search) -> None:
    progress = search.progress[0]
    frame = search.frames[progress["probe"]]
    frame["cursor"] = frame["first"]
    progress["depth"], progress["probe"] = progress["probe"], NOT_PROBING


@step
def _report_or_probe(search: Search, child: Any) -> None:
    """Report a new frame's itemset if it is in the answer, or start a probe if only that can tell."""
    target, progress = search.target[0], search.progress[0]
    if not (child["settled"] or close_branches(search, child)):
        return
    rivals = 0 if target["kind"] == ALL else count_rivals(search, child, _rival_count(search, child))
    if rivals > 1 and child["size"] + 2 <= target["max_size"]:
        progress["probe"] = progress["depth"] + 1
    elif rivals != BEATEN:
        _report(search, child["count"], child["size"], child["aside"])


@step
def _probe_succeeds(search: Search, child: Any) -> bool:
    if not child["settled"]:
        close_branches(search, child)
    return count_rivals(search, child, _least_count(search)) == BEATEN


@step
def _prepare(search: Search, frame: Any, branch: int, child: Any, branches: int, large: bool) -> bool:
    """Give a child the projection that its branches will read. False if out of room."""
    target = search.target[0]
    room = target["max_size"] - child["size"]
    if room < 2 or (branches == 1 and target["kind"] == ALL):
        return True  # every branch is a leaf
    if not frame["width"]:
        if not project_rows(search, branch, child, branches):
            return False
    elif child["settled"]:
        commonest_first(search, child)
    if child["width"] and search.progress[0]["probe"] == NOT_PROBING:
        if large and room > 2:
            merge_equal_rows(search, child)
        if target["kind"] == MAXIMAL:
            _skip_covered(search, child)
        elif target["kind"] == ALL and branches >= FEWEST_ENTRIES:
            count_first_branches(search, child)
    return True


@step
def _descend(search: Search, frame: Any, branch: int) -> bool:
    """Open a branch, and push its frame if more can follow. False if out of room."""
    progress = search.progress[0]
    child, probing = search.frames[progress["depth"] + 1], progress["probe"] != NOT_PROBING
    # Each branch has one more candidate than the last, so the last one's effort foretells this one's.
    large = progress["effort"] - frame["effort_before"] > INTERSECTIONS_A_MERGE
    frame["effort_before"] = progress["effort"]
    if not _find_entries(search, frame, branch, search.target[0]["kind"] != ALL and not probing, child):
        return False
    if not child["settled"]:
        drop_hopeless(search, child)
    if probing:
        if _probe_succeeds(search, child):
            _end_probe(search)
            return True
    elif set_aside_perfect(search, child):
        _report_or_probe(search, child)
    else:
        return True
    branches = _branches_end(search, child) - child["first"]
    progress["depth"] += branches > 0
    return branches == 0 or _prepare(search, frame, branch, child, branches, large)


@kernel
def walk(search: Search) -> int:
    """Search until the root has no branch left. After FAMILIES_FULL, empty them and call again."""
    target, progress, families = search.target[0], search.progress[0], search.families
    if not search.frames[0]["settled"] and not progress["visited"]:
        close_branches(search, search.frames[0])
    last_family_start = len(families.members) - target["longest"]
    while not search.flag[0]:
        if progress["families"] == len(families.heads) or progress["members"] > last_family_start:
            return FAMILIES_FULL
        depth, probing = progress["depth"], progress["probe"] != NOT_PROBING
        frame = search.frames[depth]
        branch = frame["cursor"] if depth else take_ticket(search.tickets)
        if branch >= _branches_end(search, frame):
            if depth == 0:
                return FINISHED
            if depth == progress["probe"]:
                _report(search, frame["count"], frame["size"], frame["aside"])
                _end_probe(search)
            else:
                progress["depth"] -= 1
            continue
        frame["cursor"] += 1
        if depth == 0:
            search.share_done[0] = branch / frame["end"]
        entry, size = search.entries[branch], frame["size"] + 1
        if not entry["open"]:
            progress["pruned"] += 1
            continue
        leaf = size == target["max_size"] or (branch == frame["first"] and target["kind"] == ALL)
        if probing:
            if leaf or entry["count"] < _least_count(search):
                continue
        elif target["top"] and standing(entry["count"], size) < target["bar"]:
            continue
        progress["visited"] += 1
        search.path[frame["size"]] = entry["item"]
        if leaf:
            _report(search, entry["count"], size, frame["aside"])
        elif not _descend(search, frame, branch):
            return OUT_OF_MEMORY
    return STOPPED
