"""A selection of rows as a short text, so that an address can hold it.

all | cell:TRUE:PREDICTED | slice:POSITION:FEATURE | bin:TENTH:TEMPERATURE | lasso:SOURCE:X,Y,X,Y,...
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bridge.analysis.calibration import N_BINS, confidence_bins
from bridge.analysis.nodes import rows_in_cell
from bridge.analysis.projection import project, rows_in_polygon
from bridge.analysis.slices import slices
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
    kind, _, rest = text.partition(":")
    try:
        return _KINDS[kind](results, split, rest)
    except (ValueError, LookupError):
        return None


def lasso_text(source: str, xs: Sequence[float], ys: Sequence[float]) -> str:
    step = -(-len(xs) // MAX_CORNERS)
    return f"lasso:{source}:" + ",".join(f"{x:.5g},{y:.5g}" for x, y in zip(xs[::step], ys[::step], strict=True))


def _position(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(text)
    return int(text)


def _cell(results: Results, split: str, rest: str) -> Selection:
    run, (true, predicted) = results.run, map(_position, rest.split(":"))
    title = f"true {run.class_names[true]}, predicted {run.class_names[predicted]}"
    return Selection(title, rows_in_cell(run, split, true, predicted))


def _slice(results: Results, split: str, rest: str) -> Selection:
    position, _, feature = rest.partition(":")
    chosen = results.analysis(slices, split, feature)[_position(position)]
    return Selection(f"{feature}: {chosen.label}", chosen.rows)


def _bin(results: Results, split: str, rest: str) -> Selection:
    tenth, temperature = map(float, rest.split(":"))
    scores = class_metrics(results.run)[split].scores
    if not (temperature > 0 and scores.has_probabilities):
        raise ValueError(rest)
    confidence = np.exp(log_softmax(scores.log_probabilities / temperature).max(axis=1))
    title = f"confidence {tenth / N_BINS:.1f} to {(tenth + 1) / N_BINS:.1f}" + (
        "" if temperature == 1 else " after scaling"
    )
    return Selection(title, results.run.splits[split][confidence_bins(confidence) == tenth])


def _lasso(results: Results, split: str, rest: str) -> Selection:
    source, _, numbers = rest.partition(":")
    corners = [float(number) for number in numbers.split(",")[: 2 * MAX_CORNERS]]
    rows = rows_in_polygon(results.analysis(project, split, source), corners[::2], corners[1::2])
    return Selection("inside the lasso", rows)


_KINDS: dict[str, Callable[[Results, str, str], Selection]] = {
    "all": lambda results, split, _: Selection("all", results.run.splits[split]),
    "cell": _cell,
    "slice": _slice,
    "bin": _bin,
    "lasso": _lasso,
}
