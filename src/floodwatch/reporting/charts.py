"""Plotly figures as plain dictionaries, which cost nothing to build. Users' text is escaped here."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from floodwatch.reporting.blocks import Figure

Series = Mapping[str, tuple[Iterable[Any], Iterable[Any]]]
COLOURS = ("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd")
_BAR_PIXELS = 22


def plain(texts: Iterable[Any]) -> list[str]:
    """Escape labels, as Plotly reads tags, entities and `%{...}` in them."""
    return [escape(str(text), quote=False).replace("%{", "%&#123;") for text in texts]


def axis(title: str, log: bool = False, **more: Any) -> dict[str, Any]:
    scale = {"type": "log", "exponentformat": "SI", "dtick": "D2"} if log else {}
    return {"title": {"text": title}, "automargin": True} | scale | more


def needs_log(values: Iterable[float]) -> bool:
    """Whether the values span enough for a log axis, which would magnify a narrow range."""
    positive = [value for value in values if value > 0]
    return bool(positive) and max(positive) > 10 * min(positive)


def _names_axis(**more: Any) -> dict[str, Any]:
    return {"type": "category", "automargin": True, "dtick": 1, "tickfont": {"size": 11}} | more


def _rounded(values: Iterable[Any]) -> list[float | None]:
    """The values to five digits, which keeps the page small."""
    return [
        None if value is None or not np.isfinite(value) else float(f"{value:.5g}")
        for value in values
    ]


def bars(
    title: str,
    series: Mapping[str, Mapping[Any, Any]],
    unit: str,
    *,
    log: bool = False,
    stacked: bool = False,
    note: str = "",
) -> Figure:
    """Horizontal bars; each series maps a name to a value."""
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "y": plain(values),
            "x": _rounded(values.values()),
        }
        for name, values in zip(plain(series), series.values(), strict=True)
    ]
    count = len({name for values in series.values() for name in values})
    layout = {
        "xaxis": axis(unit, log),
        "yaxis": _names_axis(autorange="reversed"),
        "barmode": "stack" if stacked else "group",
        "showlegend": len(series) > 1,
        "height": 130 + count * max(_BAR_PIXELS, 0 if stacked else 9 * len(series)),
    }
    return Figure(title, traces, layout, note)


def lines(
    title: str, series: Series, x: dict[str, Any], y: dict[str, Any], note: str = "", **style: Any
) -> Figure:
    traces = [
        {"type": "scatter", "mode": "lines", "name": name, "x": _rounded(xs), "y": _rounded(ys)}
        | style
        for name, (xs, ys) in zip(plain(series), series.values(), strict=True)
    ]
    return Figure(title, traces, {"xaxis": x, "yaxis": y, "showlegend": len(series) > 1}, note)


def points(
    title: str,
    where: Mapping[str, tuple[Any, Any]],
    x: dict[str, Any],
    y: dict[str, Any],
    note: str = "",
) -> Figure:
    figure = lines(title, {name: ([at[0]], [at[1]]) for name, at in where.items()}, x, y, note)
    symbols = ("circle", "diamond", "square", "triangle-up", "x")
    for index, trace in enumerate(figure.traces):
        trace |= {"mode": "markers", "marker": {"size": 11, "symbol": symbols[index // 10 % 5]}}
    figure.layout["showlegend"] = True
    return figure


def heat_map(
    title: str,
    shades: np.ndarray,
    texts: Sequence[Sequence[str]],
    rows: Sequence[str],
    columns: Sequence[str],
    axes: tuple[str, str] = ("", ""),
    note: str = "",
) -> Figure:
    """`shades` run from 0 to 1."""
    trace = {
        "type": "heatmap",
        "z": [[None if np.isnan(v) else round(float(v), 3) for v in row] for row in shades],
        "text": texts,
        "x": plain(columns),
        "y": plain(rows),
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, "#f7fafd"], [0.05, "#d6e6f5"], [1, "#14508c"]],
        "showscale": False,
        "texttemplate": "%{text}",
        "textfont": {"size": 11 if len(columns) <= 14 else 8},
        "hovertemplate": "%{y} → %{x}: %{text}<extra></extra>",
    }
    layout = {
        "xaxis": _names_axis(title={"text": axes[0]}, showgrid=False),
        "yaxis": _names_axis(title={"text": axes[1]}, showgrid=False, autorange="reversed"),
        "height": 240 + 22 * len(rows),
        "minwidth": 200 + 26 * len(columns),
    }
    return Figure(title, [trace], layout, note, wide=len(columns) > 6)


def confusion(title: str, counts: np.ndarray, classes: Sequence[str]) -> Figure:
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    texts = [[str(count or "") for count in row] for row in counts.tolist()]
    note = "Cells count test rows; the shade is their share of the true class."
    return heat_map(title, shares, texts, classes, classes, ("Predicted", "True"), note)


def front(
    title: str,
    where: Mapping[str, tuple[float, float]],
    leading: Sequence[str],
    chosen: str | None,
    x: dict[str, Any],
    y: dict[str, Any],
) -> Figure:
    """Models as points. Those that no other beats on these two axes are joined and named."""
    steps: list[str] = []
    for name in sorted(where, key=lambda name: where[name][0]):
        steps += [name] if not steps or where[name][1] > where[steps[-1]][1] else []

    def trace(label: str, names: Sequence[str], **style: Any) -> dict[str, Any]:
        xs, ys = (_rounded(where[name][at] for name in names) for at in (0, 1))
        hover = {"text": plain(names), "hovertemplate": "%{text}<br>%{x}, %{y:.3f}<extra></extra>"}
        return (
            {"type": "scatter", "mode": "markers", "name": label, "x": xs, "y": ys} | hover | style
        )

    named = {
        "mode": "lines+text",
        "textposition": "top center",
        "cliponaxis": False,
        "showlegend": False,
    }
    traces = [
        trace("", steps, line={"color": "#b8cbe0", "shape": "hv"}, textfont={"size": 10}, **named),
        trace(
            "Other",
            [name for name in where if name not in leading],
            marker={"color": "#a9b2bb", "size": 7},
        ),
        trace("Pareto front", leading, marker={"color": "#14508c", "size": 9}),
        trace(
            "Recommended",
            [chosen] if chosen else [],
            marker={"color": "#c77700", "size": 15, "symbol": "star"},
        ),
    ]
    return Figure(
        title, traces, {"xaxis": x, "yaxis": y, "legend": {"orientation": "h", "y": 1.14}}
    )


def radar(title: str, series: Mapping[str, Mapping[str, float]], note: str = "") -> Figure:
    traces = [
        {
            "type": "scatterpolar",
            "name": name,
            "theta": plain([*values, *values][: len(values) + 1]),
        }
        | {"r": _rounded([*values.values(), *values.values()][: len(values) + 1])}
        for name, values in zip(plain(series), series.values(), strict=True)
    ]
    return Figure(
        title, traces, {"polar": {"radialaxis": {"range": [0, 1], "showticklabels": False}}}, note
    )
