"""The kinds of chart. Every text that Plotly is given passes through `_text`."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from plotly import graph_objects as go

BOUND = "lower bound"
COLOURS = {
    "on-demand": "#8a94a3",
    "now": "#8a94a3",
    "autoscaler": "#e08a1e",
    "ranked": "#c765a8",
    "calm": "#58aee0",
    "balanced": "#0b8f77",
    "eager": "#4a4fc4",
    BOUND: "#1c2530",
}
EMPTY = "#e6eaf0"

Figure = dict[str, Any]

_SOFT, _GRID = "#566373", "#edf0f4"
_LINE_LETTERS = 40
"""Of a tooltip, so that it fits on a phone."""
_MOST_OUTLINED = 120
_MOST_NAMED = 24


class Line(NamedTuple):
    name: str
    x: Sequence[float]
    y: Sequence[float]


class Bar(NamedTuple):
    name: str
    value: float
    label: str
    colour: str


class Column(NamedTuple):
    name: str
    width: float
    share: float
    colour: str
    facts: Sequence[str]


def lines(drawn: Sequence[Line], chief: str, x_title: str, *, dollars: bool, steps: bool = False) -> Figure:
    traces = [
        go.Scatter(
            name=_text(name),
            x=[round(each, 4) for each in x],
            y=[round(each, 4) for each in y],
            mode="lines+markers" if len(x) <= 20 and name != BOUND else "lines",
            line={
                "color": COLOURS[name],
                "width": 2.5 if name == chief else 1.4,
                "dash": "dot" if name == BOUND else "solid",
                "shape": "hv" if steps else "linear",
            },
            zorder=int(name == chief),
            yhoverformat="$,.3f" if dollars else ",.1~f",
        )
        for name, x, y in drawn
    ]
    last, highest = max(max(line.x) for line in drawn), max(max(line.y) for line in drawn)
    return _figure(
        traces,
        280,
        hovermode="x unified",
        xaxis={
            "title": {"text": _text(x_title), "standoff": 6},
            "hoverformat": ",.2~f",
            "showgrid": False,
            "dtick": 1 if steps and last < 8 else None,
        },
        yaxis={
            "rangemode": "tozero",
            "tickformat": _dollar_format(highest) if dollars else ",~f",
            "dtick": 1 if not dollars and highest < 6 else None,
        },
    )


def bars(drawn: Sequence[Bar], *, named_above: bool = False) -> Figure:
    """Long names go above their bars, where they have the whole width."""
    places, names = list(range(len(drawn))), [_text(_cut(bar.name, 80)) for bar in drawn]
    traces = [
        go.Bar(
            x=[bar.value for bar in drawn],
            y=places,
            orientation="h",
            width=0.34 if named_above else 0.66,
            marker={"color": [bar.colour for bar in drawn], "cornerradius": 3},
            text=[_text(bar.label) for bar in drawn],
            textposition="outside",
            constraintext="none",
            cliponaxis=False,
            hovertext=[_tooltip([bar.name, bar.label]) for bar in drawn],
            hoverinfo="text",
        )
    ]
    if named_above:
        above = {"x": [0] * len(drawn), "y": [place - 0.4 for place in places]}
        traces.append(go.Scatter(**above, text=names, mode="text", textposition="middle right", hoverinfo="skip"))
    return _figure(
        traces,
        12 + len(drawn) * (42 if named_above else 30),
        margin={"l": 0, "r": 12 + 7 * max(len(bar.label) for bar in drawn), "t": 6, "b": 6, "pad": 6},
        xaxis={"visible": False, "range": [0, max(bar.value for bar in drawn) or 1]},
        yaxis={
            "visible": not named_above,
            "tickvals": places,
            "ticktext": names,
            "showgrid": False,
            "range": [len(drawn) - 0.5, -0.7 if named_above else -0.5],
        },
    )


def columns(drawn: Sequence[Column], span: float) -> Figure:
    """Side by side, each as wide as its price, on an axis that ends at `span`."""
    widths = [column.width for column in drawn]
    shared = {
        "x": [round(end - width / 2, 6) for end, width in zip(accumulate(widths), widths, strict=True)],
        "width": widths,
        # Among many, the outlines would hide the columns.
        "marker_line": {"color": "white", "width": 1 if span < _MOST_OUTLINED * sum(widths) / len(drawn or [0]) else 0},
    }
    tips = [_tooltip([column.name, *column.facts]) for column in drawn]
    whole = go.Bar(**shared, y=[1] * len(drawn), marker_color=EMPTY, hovertext=tips, hoverinfo="text")
    used = go.Bar(
        **shared,
        y=[round(min(1, column.share), 4) for column in drawn],
        marker_color=[column.colour for column in drawn],
        hoverinfo="skip",
    )
    traces = [whole, used]
    if len(drawn) <= _MOST_NAMED:
        names = [_text(_cut(column.name.partition(".")[0], 20)) for column in drawn]
        place = {"textposition": "inside", "insidetextanchor": "start", "textfont": {"color": COLOURS[BOUND]}}
        traces.append(go.Bar(**shared, **place, y=whole.y, marker_color="rgba(0,0,0,0)", text=names, hoverinfo="skip"))
    return _figure(
        traces,
        230,
        barmode="overlay",
        hovermode="closest",
        uniformtext={"minsize": 11, "mode": "hide"},
        xaxis={
            "range": [0, span],
            "tickformat": _dollar_format(span),
            "title": {"text": "Dollars an hour", "standoff": 6},
            "showgrid": False,
        },
        yaxis={"range": [0, 1], "tickformat": ".0%", "dtick": 0.25},
    )


def _figure(traces: Sequence[object], height: int, **layout: Mapping[str, object] | str) -> Figure:
    # Fixed, or a chart would catch the finger that scrolls the page.
    axis = {"fixedrange": True, "automargin": True, "zeroline": False, "gridcolor": _GRID}
    figure = go.Figure(
        traces,
        {
            "template": {},
            "height": height,
            "margin": {"l": 0, "r": 12, "t": 10, "b": 0, "pad": 4},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": _SOFT},
            "hoverlabel": {
                "bgcolor": "white",
                "bordercolor": _SOFT,
                "font": {"color": COLOURS[BOUND]},
                "align": "left",
            },
            "showlegend": False,
            "dragmode": False,
            "xaxis": {**axis, "title": {"font": {"size": 12}}},
            "yaxis": axis,
        },
    )
    return dict(figure.update_layout(layout).to_dict())


def _dollar_format(highest: float) -> str:
    return "$,.0f" if highest >= 20 else "$.2f" if highest >= 0.1 else "$.3f"


def _text(text: str) -> str:
    """Plotly reads tags and entities in every text, links included. It reads no others, such as &quot;."""
    return html.escape(" ".join(text.split()), quote=False)


def _tooltip(facts: Sequence[str]) -> str:
    return "<br>".join(_text(line) for fact in facts for line in textwrap.wrap(fact, _LINE_LETTERS, max_lines=8))


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}\N{HORIZONTAL ELLIPSIS}"
