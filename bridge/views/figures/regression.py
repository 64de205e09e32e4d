"""Predicted against true, and the residuals, of one target. Each point's customdata is its row."""

from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go

from bridge.core import Predictions
from bridge.metrics.table import amount
from bridge.views.figures.nodes import MAX_DRAWN_POINTS
from bridge.views.figures.style import GREY, SPLIT_COLOURS, add_message, blank_figure, label, literal

N_WORST = 100  # always drawn, so that thinning hides no outlier
N_BINS = 41  # odd, so that one bin is centred on 0
_GUIDE = {"color": GREY, "width": 1, "dash": "dot"}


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
    def drawn(self) -> np.ndarray:
        worst_first = np.argsort(-np.abs(self.residuals), kind="stable")
        others = np.random.default_rng(0).permutation(worst_first[N_WORST:])[: MAX_DRAWN_POINTS - N_WORST]
        return np.sort(np.r_[worst_first[:N_WORST], others])

    @property
    def thinning(self) -> str:
        """Say how the drawing is thinned, if it is."""
        note = (
            f"Of {len(self.rows):,}, the {N_WORST} largest errors and {MAX_DRAWN_POINTS - N_WORST:,} others are drawn."
        )
        return note * (len(self.rows) > MAX_DRAWN_POINTS)


def predicted_figure(points: TargetPoints) -> go.Figure:
    figure = _scatter(points, points.true, points.predicted, f"True: {label(points.name)}", "Predicted")
    if not len(points.rows):
        return figure
    low, high = min(points.true.min(), points.predicted.min()), max(points.true.max(), points.predicted.max())
    return figure.add_shape(type="line", x0=low, y0=low, x1=high, y1=high, line=_GUIDE)


def residual_figure(points: TargetPoints) -> go.Figure:
    figure = _scatter(
        points, points.predicted, points.residuals, f"Predicted: {label(points.name)}", "True minus predicted"
    )
    return figure.add_hline(0, line=_GUIDE)


def residual_histogram(points: TargetPoints) -> go.Figure:
    """Count every row, in bins that are symmetric about 0."""
    figure = blank_figure(
        f"True minus predicted: {label(points.name)}", f"{points.run.task.noun.capitalize()}s", height=420
    )
    reach = float(np.abs(points.residuals).max(initial=0)) or 1
    counts, edges = np.histogram(points.residuals, N_BINS, range=(-reach, reach))
    figure.add_bar(
        x=(edges[:-1] + edges[1:]) / 2,
        y=counts,
        marker_color=SPLIT_COLOURS[points.split],
        hovertext=[f"{amount(edges[i], 3)} to {amount(edges[i + 1], 3)}: {n:,}" for i, n in enumerate(counts)],
        hoverinfo="text",
    )
    return figure.update_layout(bargap=0.05).update_xaxes(exponentformat="e").add_vline(0, line=_GUIDE)


def _scatter(points: TargetPoints, x: np.ndarray, y: np.ndarray, x_title: str, y_title: str) -> go.Figure:
    figure, drawn = blank_figure(x_title, y_title, height=420), points.drawn
    if not len(drawn):
        return add_message(figure, f"Nothing in {points.split} has this target.")
    described = zip(points.run.id_texts(points.rows[drawn]), points.true[drawn], points.predicted[drawn], strict=True)
    figure.add_scatter(
        x=x[drawn],
        y=y[drawn],
        mode="markers",
        marker={"color": SPLIT_COLOURS[points.split], "size": 6, "opacity": 0.7 if len(drawn) < 500 else 0.35},
        customdata=[[int(row)] for row in points.rows[drawn]],
        hovertext=[
            f"{points.run.task.noun} {literal(name, 40)}<br>true {amount(true)}<br>predicted {amount(predicted)}"
            for name, true, predicted in described
        ],
        hoverinfo="text",
    )
    return figure.update_xaxes(exponentformat="e").update_yaxes(exponentformat="e")
