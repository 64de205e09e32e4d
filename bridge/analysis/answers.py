"""What was true and what was predicted, as the columns of the item table, for each task."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bridge.analysis.thresholds import takes_threshold
from bridge.core import UNLABELLED, Predictions, TargetKind
from bridge.metrics.by_split import metrics_on
from bridge.metrics.multilabel import MultilabelMetrics


@dataclass(frozen=True, eq=False)
class Answers:
    columns: dict[str, Any]
    order: tuple[np.ndarray, ...]  # keys for np.lexsort, which put the worst rows first and the unknown last


def answers(run: Predictions, rows: np.ndarray) -> Answers:
    return _BY_TASK[run.task.kind](run, rows)


def score_columns(run: Predictions) -> list[str]:
    """Two classes are listed by the probability that a threshold cuts, and by a lone logit, which may be any score."""
    if not takes_threshold(run):
        return ["confidence"] * (run.task.has_classes and run.scores.ranks)
    if not run.scores.has_probabilities:
        return ["score"]
    return [
        f"probability of {run.class_names[1]}",
        *["score"] * ((run.scores.kind, run.scores.values.shape[1]) == ("logits", 1)),
    ]


def _classes(run: Predictions, rows: np.ndarray) -> Answers:
    scores, labels = run.scores.take(rows), run.labels[rows]
    predicted = scores.predicted
    right, unknown = labels == predicted, (labels == UNLABELLED) | (predicted < 0)
    names = np.array([*run.class_names, None], dtype=object)  # -1 picks the last
    columns = {"true": names[labels], "predicted": names[predicted], "right": pd.arrays.BooleanArray(right, unknown)}
    confidence = np.zeros(len(rows))
    if scores.kind == "scores":
        columns["score"] = scores.values[:, 0]
        # Without a threshold, the highest scores come first.
        confidence = scores.ranking[1] if scores.needs_threshold else np.abs(scores.ranking[1] - scores.cut)
    elif scores.ranks:
        confidence = np.where(predicted < 0, np.nan, np.exp(scores.log_probabilities[np.arange(len(rows)), predicted]))
        first = np.exp(scores.log_probabilities[:, 1]) if run.n_classes == 2 else confidence
        if (scores.kind, scores.values.shape[1]) == ("probabilities", 1):
            first = scores.values[:, 0]  # with the user's own digits
        columns |= dict(zip(score_columns(run), (first, scores.values[:, 0]), strict=False))
    return Answers(columns, (-confidence, right & ~unknown, unknown))


def _values(run: Predictions, rows: np.ndarray) -> Answers:
    true, predicted = run.labels[rows].astype(np.float64), run.scores.values[rows].astype(np.float64)
    errors = row_errors(run, rows)
    if run.n_classes == 1:
        columns = {"true": true[:, 0], "predicted": predicted[:, 0], "residual": (true - predicted)[:, 0]}
        return Answers(columns | {"error": errors}, (-errors,))
    columns = {"error": errors}
    for j, name in enumerate(run.class_names):
        columns |= {f"true {name}": true[:, j], f"predicted {name}": predicted[:, j]}
    return Answers(columns, (-errors,))


def _label_sets(run: Predictions, rows: np.ndarray) -> Answers:
    metrics = MultilabelMetrics(run.scores.take(rows), run.labels[rows])
    n_wrong = (metrics.labelled & (metrics.predicted != metrics.labels)).sum(axis=1)
    unscored = np.isnan(metrics.scores.values).all(axis=1) | metrics.scores.needs_threshold
    unlabelled = ~metrics.labelled.any(axis=1)
    unknown = unscored | unlabelled
    columns = {
        "true": np.where(unlabelled, np.array(None), _listed(metrics.labels == 1, run.class_names)),
        "predicted": np.where(unscored, np.array(None), _listed(metrics.predicted, run.class_names)),
        "right": pd.arrays.BooleanArray(n_wrong == 0, unknown),
        "wrong labels": pd.arrays.IntegerArray(n_wrong, unknown),
    }
    return Answers(columns, (-n_wrong, unknown))


def row_errors(run: Predictions, rows: np.ndarray) -> np.ndarray:
    """Return how wrong any rows of a regression or multi-label run are: NaN without a label or without scores."""
    return np.where(np.isnan(run.scores.values[rows]).all(axis=1), np.nan, metrics_on(run, rows).item_errors)


def _listed(chosen: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """Spell eight labels at a time, from a table of the 256 ways in which they can be chosen."""
    texts = np.full(len(chosen), "", dtype=object)
    for i, codes in enumerate(np.packbits(chosen, axis=1, bitorder="little").T):
        eight = list(enumerate(names[8 * i : 8 * i + 8]))
        ways = ["".join(f", {name}" for bit, name in eight if code >> bit & 1) for code in range(256)]
        texts += np.array(ways, dtype=object)[codes]
    return np.array([text[2:] or "(none)" for text in texts], dtype=object)


_BY_TASK: dict[TargetKind, Callable[[Predictions, np.ndarray], Answers]] = {
    "classification": _classes,
    "regression": _values,
    "multilabel": _label_sets,
}
