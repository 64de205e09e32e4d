"""Whether a model is right as often as it is confident, and the temperature that brings the two together."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bridge.core import Predictions
from bridge.core.scores import log_softmax, row_blocks
from bridge.metrics.by_split import class_metrics
from bridge.metrics.classification import Metrics
from bridge.metrics.confusion import ratio

N_BINS = 10
TEMPERATURE_RANGE = (1e-3, 1e4)


@dataclass(frozen=True, eq=False)
class Reliability:
    """The arrays have one entry for each tenth of confidence. An empty bin has NaN confidence and accuracy."""

    confidence: np.ndarray
    accuracy: np.ndarray
    counts: np.ndarray
    ece: float
    log_loss: float  # infinite if a true class was given a probability of 0


def reliability(metrics: Metrics, temperature: float = 1.0) -> Reliability:
    """Bin nodes by the probability of their predicted class, after dividing the logits by `temperature`."""
    if not metrics.scores.has_probabilities or not metrics.n:
        empty = np.full(N_BINS, np.nan)
        return Reliability(empty, empty, np.zeros(N_BINS, dtype=np.int64), math.nan, math.nan)
    metrics = metrics.at(0.5)  # confidence is that in the likelier class
    counts, expected, right, loss = np.zeros(N_BINS, dtype=np.int64), np.zeros(N_BINS), np.zeros(N_BINS), 0.0
    for rows in row_blocks(metrics.scores.values):
        log_probabilities = replace(metrics.scores, values=metrics.scores.values[rows]).log_probabilities
        if temperature != 1:
            log_probabilities = log_softmax(log_probabilities / temperature)
        confidence = np.exp(np.asfortranarray(log_probabilities).max(axis=1))  # far faster for few classes
        bins = confidence_bins(confidence)
        counts += np.bincount(bins, minlength=N_BINS)
        expected += np.bincount(bins, weights=confidence, minlength=N_BINS)
        right += np.bincount(bins, weights=metrics.right[rows], minlength=N_BINS)
        loss -= log_probabilities[np.arange(len(bins)), metrics.labels[rows]].sum()
    return Reliability(
        confidence=ratio(expected, counts),
        accuracy=ratio(right, counts),
        counts=counts,
        ece=float(np.abs(expected - right).sum() / metrics.n),
        log_loss=float(loss / metrics.n),
    )


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    """Return each probability's tenth. A bin includes its lower edge, even after rounding to float32.

    >>> confidence_bins(np.array([0.69, np.float32(0.7), 1.0])).tolist()
    [6, 7, 9]
    """
    return np.minimum((confidence * N_BINS + 1e-6).astype(np.int64), N_BINS - 1)


def fit_temperature(run: Predictions) -> float | None:
    """Return the temperature with the lowest log loss on val.

    None without val or scores, and where no temperature is best: if val has no mistake, colder is always better.
    """
    from scipy.optimize import brentq

    if not run.scores.has_probabilities or "val" not in class_metrics(run):
        return None
    val = class_metrics(run)["val"].at(0.5)
    movable = np.isfinite(val.losses)  # no temperature changes a probability of 0
    logits, losses = val.scores.log_probabilities[movable], val.losses[movable]
    finite_logits, below_top = np.where(np.isfinite(logits), logits, 0), logits - logits.max(axis=1, keepdims=True)

    def slope(temperature: float) -> float:
        """The loss's derivative in 1 / temperature, in which it is convex. Positive means too cold."""
        odds = below_top / temperature
        np.exp(odds, out=odds)
        return float((np.einsum("ij,ij->i", odds, finite_logits) / np.einsum("ij->i", odds) + losses).sum())

    cold, hot = TEMPERATURE_RANGE
    if val.right[movable].all() or not slope(cold) > 0 > slope(hot):
        return None
    return math.exp(brentq(lambda log: slope(math.exp(log)), math.log(cold), math.log(hot), xtol=1e-7))
