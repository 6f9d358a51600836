"""The two Bokeh charts. Users' text goes only into data columns, which Bokeh never reads as markup."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh.embed import json_item
from bokeh.models import (
    ColumnDataSource,
    HoverTool,
    LinearAxis,
    NoOverlap,
    Range1d,
)
from bokeh.palettes import interp_palette
from bokeh.plotting import figure
from bokeh.transform import linear_cmap

from gateway.api.mining import Block
from gateway.core.text import printable
from gateway.report.links import Link
from gateway.report.timeline import SHADES, ticks
from gateway.wording.sentences import rule_sentence

INK, QUIET, FAINT = "#1c2733", "#5f6c7b", "#c9d2db"
STRIP_COLOURS = interp_palette(("#e3eef5", "#8ec5da", "#2f7fb5", "#14305e"), SHADES)
GROUP_COLOURS = ("#2f7fb5", "#d9730d", "#2a9d6f", "#9b59b6", "#c9405b", "#7a8b1f", "#148f9c", "#8a6248")
FONT = {"text_font": {"value": "system-ui"}, "text_font_size": "12px"}
AXIS = {
    "major_label_text_color": QUIET,
    "major_label_text_font": "system-ui",
    "major_tick_line_color": QUIET,
    "major_tick_in": 0,
    "minor_tick_line_color": None,
    "axis_line_color": None,
}

DEVICE_HEIGHT = 26
NODE_X = 0.42  # the names stand to its left and the arcs to its right
LONGEST_NAME = 22
ARC = np.linspace(0, np.pi, 25)


def _bare_figure(**settings: Any) -> Any:
    chart: Any = figure(tools="", toolbar_location=None, sizing_mode="stretch_width", **settings)
    chart.axis.visible = chart.grid.visible = False
    chart.outline_line_color = chart.background_fill_color = chart.border_fill_color = None
    chart.min_border = 0
    return chart


def timeline_chart(columns: Sequence[Block]) -> Any:
    """A frame with a row for each unit of y. The page's script fills it with the sensors being shown."""
    chart = _bare_figure(name="timeline", x_range=(0, max(1, len(columns))), y_range=Range1d(start=1, end=0))
    cells = _empty_source("cells", "x", "y", "shade", "sensor", "when", "state")
    names = _empty_source("names", "y", "sensor", "key")
    colour = linear_cmap("shade", STRIP_COLOURS, low=-0.5, high=SHADES - 0.5)
    strips = chart.rect("x", "y", 1, 0.38, source=cells, fill_color=colour, line_color=None, dilate=True)
    chart.text(0, "y", "sensor", source=names, text_color=INK, **FONT)
    chart.text(len(columns), "y", "key", source=names, text_color=QUIET, text_align="right", **FONT)
    tip = "<b>@sensor</b><br>@when<br>@state"
    chart.add_tools(HoverTool(renderers=[strips], tooltips=tip, limit=1, attachment="vertical"))
    labels = ticks(columns)
    chart.add_layout(LinearAxis(), "above")
    for axis in chart.xaxis:
        axis.update(visible=True, ticker=list(labels), major_label_overrides=labels, **AXIS)
        axis.major_label_policy = NoOverlap(min_distance=8)
    return json_item(chart)


def _empty_source(name: str, *columns: str) -> ColumnDataSource:
    return ColumnDataSource({column: [] for column in columns}, name=name)


def device_chart(links: Sequence[Link], groups: Sequence[Sequence[str]]) -> Any:
    """Devices in a column, with an arc for each link. Unlike a web of nodes, it keeps its names legible."""
    rows: dict[str, float] = {}
    colours = {}
    for number, group in enumerate(groups):
        for device in group:
            rows[device], colours[device] = len(rows) + number / 2, group_colour(number)
    height = max(rows.values()) + 1.5
    chart = _bare_figure(x_range=(0, 1), y_range=(height - 0.75, -0.75), height=int(height * DEVICE_HEIGHT))
    links = sorted(links, key=lambda link: link.closest)  # the faint ones go underneath
    arcs = _arcs(links, rows)
    arcs["colour"] = [colours[link.devices[0]] if link.closest else FAINT for link in links]
    lines = chart.multi_line("x", "y", source=arcs, color="colour", line_width="width", alpha=0.8)
    chart.add_tools(
        HoverTool(renderers=[lines], tooltips="@rule", line_policy="interp", attachment="vertical")
    )
    chart.scatter(NODE_X, list(rows.values()), size=10, color=list(colours.values()))
    names = {"y": list(rows.values()), "name": [_shortened(printable(device)) for device in rows]}
    place = {"text_align": "right", "text_baseline": "middle", "x_offset": -12}
    chart.text(NODE_X, "y", "name", source=names, text_color=INK, **place, **FONT)
    return json_item(chart)


def group_colour(number: int) -> str:
    return GROUP_COLOURS[number % len(GROUP_COLOURS)]


def _arcs(links: Sequence[Link], rows: dict[str, float]) -> dict[str, Any]:
    ends = np.array([[rows[device] for device in link.devices] for link in links])
    middles, radii = ends.mean(axis=1), np.ptp(ends, axis=1) / 2
    reaches = (0.98 - NODE_X) * (radii / max(radii.max(), 12)) ** 0.65
    return {
        "x": list(NODE_X + np.outer(reaches, np.sin(ARC))),
        "y": list(middles[:, None] + np.outer(radii, np.cos(ARC))),
        "width": [3 if link.closest else 1 for link in links],
        "rule": [printable(rule_sentence(link.rule)) for link in links],
    }


def _shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else "…" + name[1 - LONGEST_NAME :]
