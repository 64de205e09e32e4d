"""A selection of rows as a short text, so that an address can hold it.

all | cell:TRUE:PREDICTED | slice:POSITION:FEATURE | bin:TENTH:TEMPERATURE | lasso:SOURCE:X,Y,X,Y,...
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bridge.analysis.calibration import N_BINS, confidence_bins
from bridge.analysis.nodes import rows_in_cell
from bridge.analysis.projection import project, rows_in_polygon
from bridge.analysis.slices import slices
from bridge.core import Predictions
from bridge.core.scores import log_softmax
from bridge.evaluation.results import Results
from bridge.metrics.by_split import class_metrics

MAX_CORNERS = 80


@dataclass(frozen=True, eq=False)
class Selection:
    title: str
    rows: np.ndarray


def resolve(results: Results, split: str, text: str) -> Selection | None:
    """Return None for a text that selects nothing in this run, as an edited address may."""
    run = results.run
    with suppress(ValueError, LookupError):
        match text.split(":", 2):
            case ["all", *_]:
                return Selection("all", run.splits[split])
            case ["cell", true, predicted] if true.isdecimal() and predicted.isdecimal():
                title = f"true {run.class_names[int(true)]}, predicted {run.class_names[int(predicted)]}"
                return Selection(title, rows_in_cell(run, split, int(true), int(predicted)))
            case ["slice", position, feature] if position.isdecimal():
                chosen = results.analysis(slices, split, feature)[int(position)]
                return Selection(f"{feature}: {chosen.label}", chosen.rows)
            case ["bin", tenth, temperature]:
                return _bin(run, split, float(tenth), float(temperature))
            case ["lasso", source, numbers]:
                corners = [float(number) for number in numbers.split(",")[: 2 * MAX_CORNERS]]
                rows = rows_in_polygon(results.analysis(project, split, source), corners[::2], corners[1::2])
                return Selection("inside the lasso", rows)
    return None


def lasso_text(source: str, xs: Sequence[float], ys: Sequence[float]) -> str:
    step = -(-len(xs) // MAX_CORNERS)
    return f"lasso:{source}:" + ",".join(f"{x:.5g},{y:.5g}" for x, y in zip(xs[::step], ys[::step], strict=True))


def _bin(run: Predictions, split: str, tenth: float, temperature: float) -> Selection | None:
    scores = class_metrics(run)[split].scores
    if not (temperature > 0 and scores.has_probabilities):
        return None
    confidence = np.exp(log_softmax(scores.log_probabilities / temperature).max(axis=1))
    scaling = "" if temperature == 1 else " after scaling"
    title = f"confidence {tenth / N_BINS:.1f} to {(tenth + 1) / N_BINS:.1f}{scaling}"
    return Selection(title, run.splits[split][confidence_bins(confidence) == tenth])
