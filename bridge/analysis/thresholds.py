"""Move the decision between two classes. A row is of class 1 if its probability or score is above the threshold."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from bridge.analysis.intervals import Interval, item_interval, no_interval
from bridge.core import InputError, Predictions, Scores, UnsupportedError
from bridge.metrics.by_split import class_metrics
from bridge.metrics.classification import Metrics

_SATURATED = 30  # log-odds beyond which a probability has too few digits to place a threshold


def takes_threshold(run: Predictions) -> bool:
    """Two labels or two targets also have two columns, but no one threshold."""
    return run.task.has_classes and run.n_classes == 2 and run.scores.ranks


def accepts_threshold(run: Predictions, threshold: float) -> bool:
    return _refusal(run, threshold) is None


def with_threshold(run: Predictions, threshold: float | None) -> Predictions:
    """Apply the user's threshold, if they chose one, to every metric that counts predicted classes."""
    if threshold is None:
        return run
    if refusal := _refusal(run, threshold):
        raise refusal
    return run.with_origin(threshold=threshold)


def score_range(scores: Scores) -> tuple[float, float]:
    """Return the lowest and the highest finite score of class 1."""
    values = scores.ranking[1]
    is_finite = np.isfinite(values)
    return float(values.min(initial=np.inf, where=is_finite)), float(values.max(initial=-np.inf, where=is_finite))


def threshold_scale(scores: Scores) -> str:
    """Name what the threshold is a value of."""
    if scores.is_cut_by_probability:
        return "probability"
    return "logit" if scores.kind == "logits" else "score"


def threshold_rule(run: Predictions) -> str:
    """Say in a sentence where class 1 is predicted."""
    if run.scores.needs_threshold:
        return f"Class {run.class_names[1]} is predicted above a threshold, and none has been chosen."
    return f"Class {run.class_names[1]} is predicted above a {threshold_scale(run.scores)} of {run.scores.threshold}."


def _refusal(run: Predictions, threshold: float) -> InputError | None:
    refusal = partial(InputError, options=["--threshold"])
    if not takes_threshold(run):
        return UnsupportedError("A threshold needs two classes, with logits, probabilities or scores.", "Leave it out.")
    if not math.isfinite(threshold):
        return refusal(f"The threshold is {threshold}.", "Choose a finite number.")
    if run.scores.at(threshold).is_cut_by_probability:
        return None
    low, high = score_range(run.scores)
    if run.scores.kind != "scores":
        is_own_scale = run.scores.values.shape[1] == 1 or abs(threshold) > _SATURATED
        if not (run.scores.kind == "logits" and is_own_scale and low - 1 <= threshold <= high):
            return refusal(f"The threshold {threshold} is no probability.", "Choose one from 0 to 1.")
    elif high <= 0 < threshold or 0 < threshold < 1 < low:
        span = f"The scores of class {run.class_names[1]} run from {low:g} to {high:g}"
        return refusal(f"{span}, and the threshold {threshold} is not on that scale.", "Choose one in their own units.")
    return None


def threshold_metrics(metrics: Metrics) -> dict[str, tuple[float, Interval]]:
    """Return the metrics that a threshold trades against each other. F1 is no share of rows, and has no interval."""
    intervals = {
        "precision": item_interval(metrics, np.flatnonzero(metrics.scores.predicted == 1)),
        "recall": item_interval(metrics, np.flatnonzero(metrics.labels == 1)),
        "f1": no_interval("no share of rows"),
        "accuracy": item_interval(metrics),
    }
    return {name: (metrics.value(name), interval) for name, interval in intervals.items()}


def suggest_threshold(run: Predictions) -> float | None:
    """Return a threshold with the best F1 on val, the nearest to 0.5 on a tie. None unless val has both classes."""
    if not takes_threshold(run) or "val" not in class_metrics(run) or not class_metrics(run)["val"].ranked:
        return None
    val = class_metrics(run)["val"]
    ranked = val.ranked[1]

    def f1_from(lowest_flagged: np.ndarray) -> np.ndarray:
        hits, false_alarms = ranked.counts_at(lowest_flagged)
        return 2 * hits / (hits + false_alarms + len(ranked.positives))

    values = np.unique(np.concatenate([ranked.positives, ranked.negatives]))
    f1 = f1_from(values)
    if values[0] == {"probabilities": 0, "logits": -np.inf}.get(run.scores.kind):
        f1[0] = 0  # no threshold lies below a probability of 0
    if run.scores.has_probabilities and val.at(0.5).value("f1") >= f1.max():
        return 0.5
    best = np.flatnonzero(f1 == f1.max())
    place = best[np.abs(values[best] - (0.5 if run.scores.kind == "probabilities" else 0)).argmin()]
    below = values[place - 1] if place else -np.inf
    for threshold in _thresholds_between(below, values[place], run.scores):
        if below <= val.scores.at(threshold).cut < values[place] and accepts_threshold(run, threshold):
            return threshold
    return None


def _thresholds_between(below: float, above: float, scores: Scores) -> Iterator[float]:
    """Yield the middle of a gap between scores, with ever more digits, since people will type it elsewhere."""
    from scipy.special import expit

    if scores.kind == "probabilities":
        middles = [(max(below, 0) + above) / 2, below]
    elif scores.kind == "scores":
        middles = [(below + above) / 2 if below > -np.inf else math.floor(above) - 1, below]
    else:
        log_odds = above - 0.5 if below == -np.inf else min((below + above) / 2, below + 1)
        probability = (expit(below) + expit(above)) / 2
        middles = [log_odds, probability] if log_odds > _SATURATED else [probability, log_odds]
    for middle in middles:
        yield from (float(f"{middle:.{digits}g}") for digits in range(3, 18))
