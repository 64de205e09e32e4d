"""Predicted against true, and the residuals, of one target. Each point's customdata is its row."""

from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go

from bridge.core import Predictions
from bridge.metrics.table import amount
from bridge.views.figures.nodes import MAX_DRAWN_POINTS, row_points
from bridge.views.figures.style import GUIDE, SPLIT_COLOURS, add_diagonal, add_message, blank_figure, label

N_WORST = 100  # always drawn, so that thinning hides no outlier
N_BINS = 41  # odd, so that one bin is centred on 0


@dataclass(frozen=True, eq=False)
class TargetPoints:
    """The rows of a split that have one target."""

    run: Predictions
    split: str
    name: str
    rows: np.ndarray
    true: np.ndarray
    predicted: np.ndarray

    @classmethod
    def of(cls, run: Predictions, split: str, target: int) -> "TargetPoints":
        rows = run.splits[split][~np.isnan(run.labels[run.splits[split], target])]
        true, predicted = (values[rows, target].astype(np.float64) for values in (run.labels, run.scores.values))
        return cls(run, split, run.class_names[target], rows, true, predicted)

    @property
    def residuals(self) -> np.ndarray:
        return self.true - self.predicted

    @property
    def thinning(self) -> str:
        """Say how the drawing is thinned, if it is."""
        drawn = f"the {N_WORST} largest errors and {MAX_DRAWN_POINTS - N_WORST:,} others"
        return f"Of {len(self.rows):,}, {drawn} are drawn." if len(self.rows) > MAX_DRAWN_POINTS else ""


def predicted_figure(points: TargetPoints) -> go.Figure:
    xy = np.column_stack([points.true, points.predicted])
    figure = _scatter(points, xy, f"True: {label(points.name)}", "Predicted")
    return add_diagonal(figure, xy.min(), xy.max()) if len(xy) else figure


def residual_figure(points: TargetPoints) -> go.Figure:
    xy = np.column_stack([points.predicted, points.residuals])
    return _scatter(points, xy, f"Predicted: {label(points.name)}", "True minus predicted").add_hline(0, line=GUIDE)


def residual_histogram(points: TargetPoints) -> go.Figure:
    """Count every row, in bins that are symmetric about 0."""
    figure = blank_figure(f"True minus predicted: {label(points.name)}", f"{points.run.task.noun.capitalize()}s", 420)
    reach = float(np.abs(points.residuals).max(initial=0)) or 1
    counts, edges = np.histogram(points.residuals, N_BINS, range=(-reach, reach))
    figure.add_bar(
        x=(edges[:-1] + edges[1:]) / 2,
        y=counts,
        marker_color=SPLIT_COLOURS[points.split],
        hovertext=[f"{amount(edges[i], 3)} to {amount(edges[i + 1], 3)}: {n:,}" for i, n in enumerate(counts)],
        hoverinfo="text",
    )
    return figure.update_layout(bargap=0.05).update_xaxes(exponentformat="e").add_vline(0, line=GUIDE)


def _scatter(points: TargetPoints, xy: np.ndarray, x_title: str, y_title: str) -> go.Figure:
    figure = blank_figure(x_title, y_title, height=420)
    if not len(xy):
        return add_message(figure, f"Nothing in {points.split} has this target.")
    worst_first = np.argsort(-np.abs(points.residuals), kind="stable")
    others = np.random.default_rng(0).permutation(worst_first[N_WORST:])[: MAX_DRAWN_POINTS - N_WORST]
    drawn = np.sort(np.r_[worst_first[:N_WORST], others])
    marker = {"color": SPLIT_COLOURS[points.split], "size": 6, "opacity": 0.7 if len(drawn) < 500 else 0.35}
    facts = [f"true {amount(points.true[i])}<br>predicted {amount(points.predicted[i])}" for i in drawn]
    figure.add_trace(row_points(points.run, points.rows[drawn], xy[drawn], marker, facts))
    return figure.update_xaxes(exponentformat="e").update_yaxes(exponentformat="e")
