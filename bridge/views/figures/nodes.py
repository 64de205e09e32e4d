"""Charts in which each point is a node, a pair or a graph, and its customdata is its row."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from bridge.analysis.answers import row_errors
from bridge.core import Predictions
from bridge.metrics.table import amount
from bridge.views.figures.style import (
    BLUE,
    GREY,
    ORANGE,
    PALETTE,
    VERMILION,
    blank_figure,
    class_colour,
    class_symbol,
    label,
    literal,
)

MAX_DRAWN_POINTS = 2000
_ERROR_WORDS = {"regression": "absolute error", "multilabel": "share of wrong labels"}


def neighbourhood_figure(run: Predictions, rows: np.ndarray, edges: np.ndarray, xy: np.ndarray) -> go.Figure:
    """Fill each node with its true class, and ring it with its predicted class, or else fill it with its error.

    The first row is the centre.
    """
    figure = _edge_drawing(edges, xy)
    size = 22 if len(rows) <= 30 else 15
    if not run.task.has_classes:
        outline = {"size": [size + 14] + [size] * (len(rows) - 1), "line": {"color": GREY, "width": 1}, "opacity": 1}
        return _add_shaded(figure, run, rows, xy, "error", outline)
    labels, predicted = run.labels[rows], run.scores.predicted[rows]
    figure.add_scatter(
        x=xy[:, 0],
        y=xy[:, 1],
        mode="markers",
        marker={
            "size": [size + 14] + [size] * (len(rows) - 1),
            "color": [_colour(c) for c in labels],
            "symbol": [class_symbol(max(c, 0)) for c in labels],
            "opacity": 1,
            "line": {"color": [_colour(c) for c in predicted], "width": size / 4},
        },
        customdata=[[int(row)] for row in rows],
        hovertext=_described(run, rows),
        hoverinfo="text",
    )
    figure.update_traces(showlegend=False)
    for c in np.unique(np.r_[labels, predicted]).tolist():
        marker = {"color": _colour(c), "size": 10, "symbol": class_symbol(max(c, 0))}
        figure.add_scatter(x=[None], y=[None], mode="markers", marker=marker, name=label(_class_name(run, c)))
    return figure.update_layout(showlegend=True, legend={"orientation": "h", "y": 0, "itemclick": False})


def pair_figure(names: np.ndarray, shared: np.ndarray, edges: np.ndarray, xy: np.ndarray) -> go.Figure:
    """The first two nodes are the pair, which a dashed line joins. Nothing in it can be clicked."""
    figure, others = _edge_drawing(edges, xy), np.arange(len(names)) >= 2
    figure.add_shape(
        type="line", x0=xy[0, 0], y0=0, x1=xy[1, 0], y1=0, line={"color": BLUE, "dash": "dash"}, layer="below"
    )
    for title, members, colour, size in (
        ("the pair", ~others, BLUE, 28),
        ("neighbour of both", shared, ORANGE, 15),
        ("neighbour of one", others & ~shared, GREY, 13),
    ):
        figure.add_scatter(
            x=xy[members, 0],
            y=xy[members, 1],
            mode="markers+text" if title == "the pair" else "markers",
            name=title,
            marker={"color": colour, "size": size},
            text=[label(name) for name in names[members]],
            textposition="top center",
            hoverinfo="text",
        )
    return figure.update_layout(showlegend=True, legend={"orientation": "h", "y": 0, "itemclick": False})


def _edge_drawing(edges: np.ndarray, xy: np.ndarray) -> go.Figure:
    x, y = (
        np.column_stack([xy[edges[0], i], xy[edges[1], i], np.full(edges.shape[1], np.nan)]).ravel() for i in (0, 1)
    )
    figure = blank_figure(None, None, height=420)
    line = {"color": GREY, "width": 0.7}
    figure.add_scatter(x=x, y=y, mode="lines", line=line, opacity=0.5, hoverinfo="skip", showlegend=False)
    return figure.update_xaxes(visible=False).update_yaxes(visible=False, scaleanchor="x")


def map_colourings(run: Predictions) -> list[str]:
    if run.task.has_classes:
        if run.scores.needs_threshold:
            return ["true class"]
        return ["true class", "predicted class", "mistakes"]
    return ["error", *["true value", "predicted value"] * (run.task.kind == "regression" and run.n_classes == 1)]


def map_figure(run: Predictions, rows: np.ndarray, xy: np.ndarray, colour_by: str) -> go.Figure:
    """Colour by one of `map_colourings(run)`. A seeded sample of many points is drawn."""
    drawn = np.sort(np.random.default_rng(0).permutation(len(rows))[:MAX_DRAWN_POINTS])
    rows, xy = rows[drawn], xy[drawn].astype(np.float32)
    figure = blank_figure("First principal component", "Second principal component", height=520)
    if not run.task.has_classes:
        return _add_shaded(figure, run, rows, xy, colour_by, {"size": 6}).update_layout(dragmode="lasso")
    labels, predicted = run.labels[rows], run.scores.predicted[rows]
    if colour_by == "mistakes":
        groups = [("right", labels == predicted, GREY, "circle"), ("wrong", labels != predicted, VERMILION, "x")]
    else:
        classes = labels if colour_by == "true class" else predicted
        groups = [(run.class_names[c], classes == c, class_colour(c), class_symbol(c)) for c in np.unique(classes)]
    for name, members, colour, symbol in groups:
        figure.add_scatter(
            x=xy[members, 0],
            y=xy[members, 1],
            mode="markers",
            name=label(name),
            marker={"color": colour, "symbol": symbol, "size": 6, "opacity": 0.8},
            customdata=[[int(row)] for row in rows[members]],
            hovertext=_described(run, rows[members]),
            hoverinfo="text",
        )
    return figure.update_layout(dragmode="lasso", showlegend=len(groups) <= 5 * len(PALETTE))


def _add_shaded(
    figure: go.Figure, run: Predictions, rows: np.ndarray, xy: np.ndarray, shade_by: str, marker: dict[str, Any]
) -> go.Figure:
    """Add points on a colour scale. One that has no label is left hollow."""
    if shade_by == "error":
        values = row_errors(run, rows)
        scale = {"colorscale": [[0, "#BFD9EA"], [0.4, ORANGE], [1, "#A02C00"]], "cmin": 0}
    else:
        values = (run.labels if shade_by == "true value" else run.scores.values)[rows, 0]
        scale = {"colorscale": "Viridis"}
    marker = marker | scale | {"color": values, "symbol": np.where(np.isnan(values), "circle-open", "circle")}
    title = _ERROR_WORDS[run.task.kind] if shade_by == "error" else shade_by
    figure.add_scatter(
        x=xy[:, 0],
        y=xy[:, 1],
        mode="markers",
        marker=marker
        | {"colorbar": {"title": {"text": title, "side": "right"}, "thickness": 12, "exponentformat": "e"}},
        customdata=[[int(row)] for row in rows],
        hovertext=[
            f"{run.task.noun} {literal(name, 40)}<br>{title} {amount(value, 3)}"
            for name, value in zip(run.id_texts(rows), values, strict=True)
        ],
        hoverinfo="text",
    )
    return figure.update_layout(showlegend=False)


def _colour(c: int) -> str:
    return class_colour(c) if c >= 0 else "rgba(138,143,152,0.25)"


def _class_name(run: Predictions, c: int) -> str:
    return run.class_names[c] if c >= 0 else "unknown"


def _described(run: Predictions, rows: np.ndarray) -> list[str]:
    return [
        f"{run.task.noun} {literal(name, 40)}<br>true {label(_class_name(run, run.labels[row]))}"
        f"<br>predicted {label(_class_name(run, run.scores.predicted[row]))}"
        for row, name in zip(rows, run.id_texts(rows), strict=True)
    ]
