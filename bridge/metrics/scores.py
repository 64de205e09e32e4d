"""A model's outputs, and what follows from them: the predicted class, the ranking and the probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from bridge.metrics.inputs import usable_rows
from bridge.metrics.threads import in_threads

Kind = Literal["logits", "probabilities", "classes", "values"]
_BLOCK_CELLS = 2**17  # float64 blocks of this size stay in the cache


@dataclass(frozen=True, eq=False)
class Scores:
    """`values` is (n, n_classes), or (n, 1) for the score of class 1 or for hard classes.

    Log-probabilities are logits: they differ by a constant in each row. Multi-label scores and predicted values are
    (n, k), and their own metrics read them: what follows here holds for classes only.
    """

    values: np.ndarray
    kind: Kind
    n_classes: int
    threshold: float = 0.5  # of two classes, class 1 is predicted where its probability is above this

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: np.ndarray) -> "Scores":
        return replace(self, values=self.values[rows])

    @property
    def ranks(self) -> bool:
        """Whether nodes can be ordered by score, as curves need."""
        return self.kind in ("logits", "probabilities")

    @cached_property
    def predicted(self) -> np.ndarray:
        """The (n,) predicted classes: the lowest on a tie, and -1 where the scores are NaN."""
        if self.kind == "classes":
            classes = np.nan_to_num(self.values[:, 0], nan=-1)
        elif self.threshold != 0.5:  # at 0.5 the larger of two rounded probabilities decides, whatever their sum
            classes = self.ranking[1] > self.on_ranking_scale(self.threshold)
        elif self.values.shape[1] == 1:
            classes = self.values[:, 0] > (0 if self.kind == "logits" else 0.5)
        else:
            classes = self.values.argmax(axis=1)
        return np.where(usable_rows(self.values), classes, -1).astype(np.int64)

    @cached_property
    def ranking(self) -> dict[int, np.ndarray]:
        """For each class, (n,) numbers that order nodes as its probability does.

        Two classes need only class 1, and get its log-odds or its probability.
        """
        if not self.ranks:
            return {}
        values, as_given = self.values, self.kind == "probabilities" or self.values.shape[1] == 1
        if self.n_classes > 2:
            return dict(enumerate(values.T.astype(np.float64, order="C") if as_given else ranking_keys(values)))
        last = np.ascontiguousarray(
            values[:, -1], np.float32 if as_given and values.dtype == np.float32 else np.float64
        )
        with np.errstate(invalid="ignore"):
            return {1: last if as_given else last - values[:, 0]}

    def on_ranking_scale(self, thresholds: np.ndarray | float) -> np.ndarray:
        """Logits are cut at a threshold's log-odds, since their own probabilities would round to 0 or 1."""
        if self.kind == "probabilities":
            return np.asarray(thresholds)
        with np.errstate(divide="ignore"):
            return np.log(thresholds) - np.log1p(-thresholds)

    @cached_property
    def log_probabilities(self) -> np.ndarray:
        """(n, n_classes), in float64."""
        values = self.values.astype(np.float64)
        single = values.shape[1] == 1
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.kind == "probabilities":
                return np.log(np.hstack([(1 - values).clip(min=0), values]) if single else values)
            return log_softmax(np.hstack([np.zeros_like(values), values]) if single else values)

    @cached_property
    def confidence(self) -> np.ndarray:
        """The (n,) probabilities of the likeliest classes."""
        return np.exp(self.log_probabilities.max(axis=1))


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def ranking_keys(logits: np.ndarray) -> np.ndarray:
    """Return (n_classes, n) numbers in the order of the log-odds z[c] - logsumexp(z[others]), from (n, n_classes).

    Softmax has that order too, but rounds confident rows to ties, even in float64. So the key is the log-odds where
    they are above 0. Elsewhere the log-probability is as exact, and needs no logarithm for each cell.

    >>> ranking_keys(np.array([[0.0, 0.0, 800.0], [0.0, 0.0, 900.0]]))[2].round(2).tolist()
    [799.31, 899.31]
    """
    keys = np.empty(logits.shape[::-1])

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def fill(rows: slice) -> None:
        # Summing in sorted order keeps rows tied that hold the same values in other columns.
        block, ordered = logits[rows], np.sort(logits[rows], axis=1)
        top, second = ordered[:, -1].astype(np.float64), ordered[:, -2].astype(np.float64)
        second[second == -np.inf] = 0
        rest = ordered[:, :-1] - second[:, None]
        log_rest = second - top + np.log(np.exp(rest, out=rest).sum(axis=1))
        out = np.subtract(block.T, top, out=keys[:, rows])
        out -= np.log1p(np.exp(log_rest))
        sure = np.flatnonzero(log_rest < 0)
        out[block[sure].argmax(axis=1), sure] = -log_rest[sure]

    in_threads(fill, row_blocks(logits), logits.size)
    return keys


def row_blocks(values: np.ndarray) -> list[slice]:
    step = max(1, _BLOCK_CELLS // values.shape[1])
    return [slice(start, start + step) for start in range(0, len(values), step)]
