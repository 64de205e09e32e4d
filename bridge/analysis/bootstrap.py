"""Seeded resampling, for the metrics whose spread has no closed form. The order of the rows never matters."""

from collections.abc import Iterator

import numpy as np

from bridge.metrics.confusion import ratio
from bridge.metrics.links import LinkMetrics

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


def link_weights(metrics: LinkMetrics, *, as_gaps: bool = False) -> Iterator[np.ndarray]:
    """Yield how often each row is drawn: by whole groups, or else true pairs and negatives each among their own.

    With `as_gaps`, a negative's weight is the share of all possible negatives between it and the next above.
    """
    random, contests = np.random.default_rng(0), metrics.contests

    def counts(members: np.ndarray) -> np.ndarray:
        return np.bincount(members[random.integers(len(members), size=len(members))], minlength=metrics.n)

    positives = contests.positives[np.argsort(contests.ranks(), kind="stable")]
    groups = np.unique(metrics.group_numbers[positives])
    for _ in range(int(np.clip(_LINK_WORK // metrics.n, 100, 1000))):
        if len(groups) > 1:
            yield counts(groups)[metrics.group_numbers]
        elif as_gaps:
            gaps = random.exponential(size=len(contests.negatives))
            yield counts(positives) + np.bincount(contests.negatives, gaps, metrics.n)
        else:
            yield counts(positives) + counts(contests.negatives)


def weighted_link_value(metrics: LinkMetrics, metric: str, weights: np.ndarray) -> float:
    """Return MRR or Hits@K after one draw of `link_weights`. A group that is drawn twice keeps its own ranks."""
    contests = metrics.contests
    credits = metrics.credits(metric, weights if contests.share_negatives else None)
    return float(np.average(credits, weights=weights[contests.positives]))


def expected_mrr(metrics: LinkMetrics, gaps: np.ndarray, unseen: float = 0.5) -> float:
    """Return MRR against shared negatives, after one draw of `link_weights` as gaps.

    It hangs on the best few negatives. No resample holds a better one, though another sample often would. So here a
    true pair is also beaten by the part `unseen` of the gap that it stands in.
    """
    contests = metrics.contests
    own_gaps = np.r_[1, gaps[contests.negatives]][contests.first_tied]
    above = np.maximum(contests.ranks(gaps) - 1 + unseen * own_gaps, 1e-12)
    # The mean of 1 / rank, where so many negatives are expected above.
    return float(np.average(-np.expm1(-above) / above, weights=gaps[contests.positives]))
