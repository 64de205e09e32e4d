"""Move the decision between two classes. A row is of class 1 if its probability is above the threshold."""

import numpy as np

from bridge.analysis.intervals import Interval, wilson
from bridge.errors import InputError
from bridge.metrics.classification import Metrics
from bridge.predictions.record import Predictions


def takes_threshold(run: Predictions) -> bool:
    """Two labels or two targets also have two columns, but no one threshold."""
    return run.task == "classification" and run.n_classes == 2 and run.scores.ranks


def with_threshold(run: Predictions, threshold: float | None) -> Predictions:
    """Apply the user's threshold, if they chose one, to every figure that counts predicted classes."""
    if threshold is None:
        return run
    if not takes_threshold(run):
        raise InputError("A threshold needs two classes, with logits or probabilities.")
    if not 0 <= threshold <= 1:
        raise InputError(f"The threshold {threshold} is no probability. Choose one from 0 to 1.")
    return run.with_origin(threshold=threshold)


def figures_of(metrics: Metrics) -> dict[str, tuple[float, Interval]]:
    """Return the figures that a threshold trades against each other. F1 is no share of rows, and has no interval."""
    counts = metrics.confusion.counts
    shares = {
        "precision": (counts[1, 1], counts[:, 1].sum()),
        "recall": (counts[1, 1], counts[1].sum()),
        "f1": (0, 0),
        "accuracy": (counts.trace(), metrics.n),
    }
    return {name: (metrics.value(name), wilson(*map(int, share))) for name, share in shares.items()}


def suggest_threshold(run: Predictions) -> float | None:
    """Return a threshold with the best F1 on val, the nearest to 0.5 on a tie. None unless val has both classes."""
    from scipy.special import expit

    if not takes_threshold(run) or "val" not in run.class_metrics or not run.class_metrics["val"].ranked:
        return None
    val = run.class_metrics["val"]
    ranked = val.ranked[1]

    def f1_at(thresholds: np.ndarray) -> np.ndarray:
        hits, false_alarms = ranked.counts_at(np.nextafter(val.scores.on_ranking_scale(thresholds), np.inf))
        f1 = 2 * hits / (hits + false_alarms + len(ranked.positives))
        return np.where(thresholds == 0.5, val.at(0.5).confusion.f1[1], f1)

    values = np.unique(np.concatenate([ranked.positives, ranked.negatives]))
    # Candidates are judged as probabilities, because that is how the answer will be applied.
    probabilities = expit(values) if run.scores.kind == "logits" else values
    thresholds = np.r_[0.5, probabilities[0] / 2, (probabilities[:-1] + probabilities[1:]) / 2].clip(0, 1)
    thresholds = thresholds[np.argsort(np.abs(thresholds - 0.5), kind="stable")]
    best = thresholds[f1_at(thresholds).argmax()]
    # People will type this number elsewhere, so it has no more digits than it needs.
    rounded = np.array([float(f"{best:.{digits}g}") for digits in range(3, 18)])
    return float(rounded[f1_at(rounded).argmax()])
