"""Seeded resampling of links with shared negatives, whose ranks have no closed form. Row order never matters."""

from collections.abc import Iterator

import numpy as np

from bridge.metrics.links import LinkMetrics

_FEWEST, _MOST = 100, 400  # resamples
_WORK = 10**7  # resampled pairs in all
_BLOCK_CELLS = 2**16  # weights that are drawn at once


def link_weights(metrics: LinkMetrics, *, as_gaps: bool = False) -> Iterator[np.ndarray]:
    """Yield (resamples, n) blocks of how often each row is drawn, true pairs and negatives each among their own.

    With `as_gaps`, a negative's weight is the share of all possible negatives between it and the next above.
    """
    random, contests = np.random.default_rng(0), metrics.contests
    n_resamples = int(np.clip(_WORK // metrics.n, _FEWEST, _MOST))
    size = min(n_resamples, max(1, _BLOCK_CELLS // metrics.n))

    def counts(n_rows: int) -> np.ndarray:
        drawn = random.integers(n_rows, size=(size, n_rows)) + n_rows * np.arange(size)[:, None]
        return np.bincount(drawn.ravel(), minlength=size * n_rows).reshape(size, n_rows)

    positives, negatives = contests.positives[np.argsort(contests.ranks(), kind="stable")], contests.negatives
    for _ in range(0, n_resamples, size):
        weights = np.zeros((size, metrics.n))
        weights[:, positives] = counts(len(positives))
        weights[:, negatives] = random.exponential(size=(size, len(negatives))) if as_gaps else counts(len(negatives))
        yield weights


def resampled_values(metrics: LinkMetrics, metric: str, weights: np.ndarray) -> np.ndarray:
    """Return MRR or Hits@K after each draw in a block of `link_weights`."""
    return np.average(metrics.credits(metric, weights), axis=1, weights=weights[:, metrics.contests.positives])


def expected_mrr(metrics: LinkMetrics, gaps: np.ndarray, unseen: float) -> np.ndarray:
    """Return MRR after each draw in a block of `link_weights` as gaps.

    It hangs on the best few negatives. No resample holds a better one, though another sample often would. So here a
    true pair is also beaten by the part `unseen` of the gap that it stands in.
    """
    contests = metrics.contests
    own_gaps = np.where(contests.first_tied > 0, gaps[:, contests.negatives[contests.first_tied - 1]], 1)
    above = np.maximum(contests.ranks(gaps) - 1 + unseen * own_gaps, 1e-12)
    # The mean of 1 / rank, where so many negatives are expected above.
    return np.average(-np.expm1(-above) / above, axis=1, weights=gaps[:, contests.positives])
