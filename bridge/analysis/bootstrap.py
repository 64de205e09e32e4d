"""Seeded resampling, for the metrics whose spread has no closed form. The order of the rows never matters."""

from collections.abc import Iterator

import numpy as np

from bridge.metrics.confusion import ratio
from bridge.metrics.links import LinkMetrics, credit

RESAMPLES = 2000
ENDS = (0.025, 0.975)
_MAX_UNITS = 2000  # beyond this many rows, random groups of rows are drawn
_LINK_WORK = 10**7  # resampled pairs in all


def resampled_influences(influence: np.ndarray, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the centred units that are drawn from, and (RESAMPLES, units) draws of them."""
    random, units = np.random.default_rng(seed), np.sort(influence)
    if len(units) > _MAX_UNITS:
        units = np.bincount(random.permutation(len(units)) % _MAX_UNITS, weights=units)
    units = units - units.mean()
    return units, units[random.integers(len(units), size=(RESAMPLES, len(units)), dtype=np.int16)]


def percentile_shifts(influence: np.ndarray, seed: int = 0) -> np.ndarray:
    """Return how far below and above a metric its interval ends."""
    return np.quantile(resampled_influences(influence, seed)[1].sum(axis=1), ENDS)


def studentised_shifts(influence: np.ndarray) -> np.ndarray:
    """As `percentile_shifts`, but right for skewed errors too. NaN where the rows are too few or too alike."""
    units, draws = resampled_influences(influence)
    spreads = draws.std(axis=1)
    t = np.where(spreads > 1e-9 * units.std(), ratio(draws.sum(axis=1), spreads), np.copysign(np.inf, draws[:, 0]))
    ends = np.quantile(t, ENDS[::-1], method="nearest")
    return -ends * units.std() if np.isfinite(ends).all() else np.full(2, np.nan)


def link_weights(metrics: LinkMetrics, metric: str) -> Iterator[np.ndarray]:
    """Yield how much each row counts: by whole groups, or else true pairs and negatives each among their own."""
    random, contests = np.random.default_rng(0), metrics.contests

    def counts(members: np.ndarray) -> np.ndarray:
        return np.bincount(members[random.integers(len(members), size=len(members))], minlength=metrics.n)

    positives = contests.positives[np.argsort(contests.ranks(), kind="stable")]
    groups = np.unique(metrics.group_numbers[positives])
    for _ in range(int(np.clip(_LINK_WORK // metrics.n, 100, 1000))):
        if len(groups) > 1:
            yield counts(groups)[metrics.group_numbers]
        elif metric == "mrr":
            weights = counts(positives).astype(np.float64)
            weights[contests.negatives] = random.exponential(size=len(contests.negatives))
            yield weights
        else:
            yield counts(positives) + counts(contests.negatives)


def weighted_link_value(metrics: LinkMetrics, metric: str, weights: np.ndarray, *, unseen: float = 0.5) -> float:
    """Return MRR or Hits@K after one draw of `link_weights`. A group that is drawn twice keeps its own ranks.

    MRR against shared negatives hangs on the best few of them. No resample holds a better one, though another sample
    often would. So each negative's weight is the share of all possible ones between it and the next above, and a true
    pair is also beaten by the part `unseen` of the gap that it stands in.
    """
    contests = metrics.contests
    has_groups = contests.end.min() < contests.end.max()
    ranks = contests.ranks(None if has_groups else weights)
    if has_groups or metric != "mrr":
        return float(np.average(credit(ranks, metric), weights=weights[contests.positives]))
    above = np.maximum(ranks - 1 + unseen * np.r_[1, weights[contests.negatives]][contests.first_tied], 1e-12)
    # The mean of 1 / rank, when so many negatives are expected above.
    return float(np.average(-np.expm1(-above) / above, weights=weights[contests.positives]))
