"""An explanation's edges as arrows on the nodes around its item, and its features as bars."""

import numpy as np
import plotly.graph_objects as go

from bridge.core import Predictions
from bridge.explain.explainer import Explanation
from bridge.explain.features import FeatureEffect
from bridge.explain.surroundings import Surroundings
from bridge.views.figures.bars import horizontal_bars
from bridge.views.figures.nodes import KEY_BELOW, add_by_type, edge_drawing, neighbourhood_figure
from bridge.views.figures.style import BLUE, GREY, VERMILION, class_colour, label, legend_on_top, literal
from bridge.views.tables.explanation_tables import edge_name, written_effect

_GAP = 4  # pixels by which an arrow keeps to its right, so that the two directions of an edge both show


def explanation_figure(run: Predictions, explanation: Explanation, around: Surroundings) -> go.Figure:
    """The wider an arrow, the larger its effect. The nodes that an arrow touches have their ids."""
    network, edges = explanation.network, (*explanation.edges, *explanation.opposing)
    figure, xy_of = _nodes_figure(run, explanation, around), dict(zip(around.nodes.tolist(), around.xy, strict=True))
    largest = max((abs(edge.effect) for edge in edges), default=0) or 1
    sides = ("supports", explanation.edges, BLUE), ("opposes", explanation.opposing, VERMILION)
    for role, of_role, colour in (side for side in sides if side[1]):
        for edge in of_role:
            _add_arrow(figure, xy_of[edge.source], xy_of[edge.target], colour, 1.2 + 3.3 * abs(edge.effect) / largest)
        middles = np.array([0.4 * xy_of[edge.source] + 0.6 * xy_of[edge.target] for edge in of_role])
        effects = [written_effect(explanation.goal, edge.effect, edge.is_exact) for edge in of_role]
        figure.add_scatter(
            x=middles[:, 0],
            y=middles[:, 1],
            mode="markers",
            marker={"color": colour, "size": 12, "opacity": 0},
            hovertext=[
                f"{literal(edge_name(explanation, e), 90)}<br>{role}, {text}"
                for e, text in zip(of_role, effects, strict=True)
            ],
            hoverinfo="text",
            showlegend=False,
        )
        figure.add_scatter(x=[None], y=[None], mode="lines", line={"color": colour, "width": 3}, name=role)
    own = network.nodes_of(explanation.row).tolist() if run.level != "graph" else []
    for node in {*own, *(end for edge in edges for end in edge[:2])}:
        others = [xy_of[other] for edge in edges if node in edge[:2] for other in edge[:2] if other != node]
        (x, y), (dx, dy) = xy_of[node], _clear_direction(np.reshape(others, (-1, 2)) - xy_of[node])
        reach, text = 25 if node in own else 17, label(network.ids[node])
        shifts = {"xshift": dx * (reach + 3.5 * len(text)), "yshift": dy * (reach + 6)}
        figure.add_annotation(x=x, y=y, text=text, showarrow=False, font={"size": 11}, **shifts)
    return figure.update_layout(KEY_BELOW, height=480)


def _clear_direction(offsets: np.ndarray) -> tuple[float, float]:
    """Point into the widest gap between the (n, 2) directions of a node's arrows, where its id can be read.

    >>> np.round(_clear_direction(np.array([[1.0, 1.0], [1.0, -1.0]])), 6).tolist()
    [-1.0, 0.0]
    """
    angles = np.sort(np.arctan2(offsets[:, 1], offsets[:, 0])) if len(offsets) else np.array([-np.pi / 2])
    gaps = np.diff(angles, append=angles[0] + 2 * np.pi)
    angle = angles[gaps.argmax()] + gaps.max() / 2
    return float(np.cos(angle)), float(np.sin(angle))


def _nodes_figure(run: Predictions, explanation: Explanation, around: Surroundings) -> go.Figure:
    if run.level == "node":
        return neighbourhood_figure(run, around.nodes, around.edges, around.xy)
    network, figure = explanation.network, edge_drawing(around.edges, around.xy)
    is_pair = np.isin(around.nodes, network.nodes_of(explanation.row)) & (run.level == "edge")
    groups = [("the pair", is_pair, BLUE, 28)]
    if run.types:
        add_by_type(figure, run, around.nodes[~is_pair], around.xy[~is_pair], 15)
    elif run.level == "graph" and (columns := network.categories(around.nodes)) is not None:
        groups += [(network.stored_names[c], columns == c, class_colour(c + 1), 15) for c in np.unique(columns)]
    else:
        groups.append(("", ~is_pair, GREY, 15))
    for name, members, colour, size in groups:
        figure.add_scatter(
            x=around.xy[members, 0],
            y=around.xy[members, 1],
            mode="markers",
            name=label(name),
            marker={"color": colour, "size": size},
            hovertext=[f"node {literal(network.node_name(node), 60)}" for node in around.nodes[members]],
            hoverinfo="text",
            showlegend=bool(name),
        )
    return figure


def _add_arrow(figure: go.Figure, start: np.ndarray, end: np.ndarray, colour: str, width: float) -> None:
    dx, dy = (end - start) / (np.linalg.norm(end - start) or 1)
    figure.add_annotation(
        {"x": end[0], "y": end[1], "ax": start[0], "ay": start[1], "axref": "x", "ayref": "y", "text": ""},
        arrowcolor=colour,
        arrowwidth=width,
        arrowhead=2,
        arrowsize=max(0.7, 2 / width),
        standoff=15,
        startstandoff=12,
        xshift=_GAP * dy,
        yshift=-_GAP * dx,
    )


def feature_figure(run: Predictions, explanation: Explanation) -> go.Figure:
    """A bar for each feature's effect, and a mark for that of the item's own nodes."""
    goal, features = explanation.goal, explanation.features
    title = "Effect on the probability" if goal.is_probability else "Effect"
    ticks, effects = [label(each.name) + _values_text(each) for each in features], [each.effect for each in features]
    colours = [BLUE if effect > 0 else VERMILION for effect in effects]
    figure = horizontal_bars(title, ticks, effects, colours, 110 + 26 * len(features))
    figure.update_traces(
        hovertext=[f"{literal(each.name)}<br>{written_effect(goal, each.effect, each.is_exact)}" for each in features],
        hoverinfo="text",
        textposition="none",
        showlegend=False,
    )
    if run.level != "graph":
        marker = {"symbol": "diamond", "size": 9, "color": "white", "line": {"color": "#444", "width": 1.5}}
        own, name = [feature.own_effect for feature in features], f"in the {run.task.noun} alone"
        figure.add_scatter(x=own, y=list(range(len(own))), mode="markers", marker=marker, name=name, hoverinfo="x")
    return legend_on_top(figure.update_xaxes(zeroline=True, zerolinecolor=GREY, exponentformat="e"))


def _values_text(feature: FeatureEffect) -> str:
    values = {"here": feature.value, "neighbours": feature.neighbours_mean}
    known = [f"{where} {value:.4g}" for where, value in values.items() if not np.isnan(value)]
    return f" ({', '.join(known)})" if known else ""
