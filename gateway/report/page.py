"""Facts in, one page out."""

from collections.abc import Iterator

import numpy as np
from bokeh.resources import Resources
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gateway.core.arrays import Ints
from gateway.core.text import printable
from gateway.report import charts, timeline
from gateway.report.facts import Facts
from gateway.report.links import groups_of, links_of
from gateway.wording import sentences
from gateway.wording.overview import block_times, overview

COLUMNS_A_BAR = 6


def render(facts: Facts, *, title: str, now: float, live: bool) -> str:
    """`live` says that the facts are the daemon's, whose times are told relative to `now`."""
    environment = Environment(
        loader=PackageLoader("gateway.report"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    links = links_of(facts.rules["rules"], facts.items)
    groups = groups_of(links)
    drawn = {
        "timeline": charts.timeline_chart(facts.columns) if facts.tracks else None,
        "devices": charts.device_chart(links, groups) if links else None,
        "columns": [timeline.column_name(column) for column in facts.columns],
        "strips": [timeline.strip(track, facts.item_counts, facts.columns) for track in facts.tracks],
    }
    return environment.get_template("page.html").render(
        say=sentences,
        facts=facts,
        title=title,
        written=now,
        now=now if live else None,
        times=block_times(facts.columns),
        overview=overview(facts.status),
        groups=[
            (
                charts.group_colour(number),
                group,
                next(link.rule for link in links if link.devices[0] in group),
            )
            for number, group in enumerate(groups)
        ],
        trends=list(_trends(facts.rule_counts, facts.condition_counts)),
        strip_colours=charts.STRIP_COLOURS,
        drawn=drawn,
        bokeh=Markup("\n".join(Resources(mode="inline", components=["bokeh"], log_level="warn").js_raw)),
    )


def _trends(held: Ints, applied: Ints) -> Iterator[list[tuple[float, float, float]]]:
    """Each rule's confidence over time, where it applied: bars of x, width and height in a unit square."""
    starts = np.arange(0, held.shape[1], COLUMNS_A_BAR)
    for by_column in zip(held, applied, strict=True):
        hits, chances = np.add.reduceat(by_column, starts, axis=1)
        yield [(at / len(hits), 0.8 / len(hits), hits[at] / chances[at]) for at in chances.nonzero()[0]]
