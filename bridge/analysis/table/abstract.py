"""All that a table needs of one run. A saved run keeps it in its manifest, so that a table reads no array."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bridge.analysis.health import SPLIT_CHECKS, health_checks
from bridge.analysis.pairing import known_in, without_negatives
from bridge.core import Diagnostic, Predictions
from bridge.core.digests import digest_of
from bridge.core.validation import labelled_rows, usable_rows
from bridge.metrics.by_split import metric_names, metric_value

SAMPLE_SIZE = 64
_HASH = np.dtype("<u4")


@dataclass(frozen=True)
class Abstract:
    """The hashes tell whether two runs are on one dataset, on one split, or even of one trained model.

    The sample is the items whose ids have the lowest hashes, so two runs sample the same items wherever they can.
    """

    task_title: str
    n_classes: int
    metrics: tuple[str, ...]  # the main ones
    values: dict[str, dict[str, float | None]]  # of every metric, by split; None where undefined or in doubt
    sizes: dict[str, int]  # by split
    n_train: int  # 0 if unknown
    row_keys: dict[str, str]  # of each split's ids and labels
    train_key: str
    ids_key: str  # of all the labelled items; empty if their ids mean nothing outside this run
    labels_key: str
    sampled_ids: str  # these three are hashes in hexadecimal
    sampled_labels: str  # empty if one item may have other labels in other runs on the same data
    sampled_scores: str  # empty if different models can agree on them, as on hard or constant scores
    health: tuple[Diagnostic, ...]
    n_known: dict[str, int] = field(default_factory=dict)  # the known links that each split's ranks leave out

    @classmethod
    def of(cls, run: Predictions) -> "Abstract":
        ids, labels = _id_hashes(run), _row_hashes(run.labels)
        items, labelled = _mixed(ids ^ labels), labelled_rows(run.labels)
        rows = np.flatnonzero(labelled & usable_rows(run.scores.values))
        rows = rows[np.argpartition(ids[rows], min(SAMPLE_SIZE, len(rows)) - 1)[:SAMPLE_SIZE]]
        rows = rows[np.argsort(ids[rows])]
        scores = run.scores.values[rows]
        has_lasting_labels = not _is_numbered_by_split(run) and not run.task.is_links  # whose negatives are drawn anew
        train = without_negatives(run, run.train_nodes)
        return cls(
            task_title=run.task.title,
            n_classes=run.n_classes,
            metrics=run.task.metrics,
            values={
                split: {name: _defined(metric_value(run, split, name)) for name in metric_names(run)}
                for split in run.splits
            },
            sizes={split: len(rows) for split, rows in run.splits.items()},
            n_train=len(run.train_nodes),
            row_keys={split: _key(items[rows]) for split, rows in run.splits.items()},
            train_key=_key(ids[train]) if len(train) else "",
            ids_key=_key(ids[labelled]) if has_lasting_labels else "",
            labels_key=_key(items[labelled]),
            sampled_ids=_hexadecimal(ids[rows]),
            sampled_labels=_hexadecimal(labels[rows]) if has_lasting_labels else "",
            sampled_scores=_hexadecimal(_row_hashes(scores)) if len(np.unique(scores)) > max(run.n_classes, 2) else "",
            health=tuple(found for found in health_checks(run) if not run.is_unsettled or found.code in SPLIT_CHECKS),
            n_known={split: int(known_in(run, split).sum()) for split in run.splits if run.task.is_links},
        )

    @cached_property
    def labels_by_id(self) -> dict[int, int]:
        return self._by_id(self.sampled_labels)

    @cached_property
    def scores_by_id(self) -> dict[int, int]:
        return self._by_id(self.sampled_scores)

    def _by_id(self, hashes: str) -> dict[int, int]:
        ids, values = (np.frombuffer(bytes.fromhex(text), _HASH).tolist() for text in (self.sampled_ids, hashes))
        return dict(zip(ids, values, strict=False))


def _is_numbered_by_split(run: Predictions) -> bool:
    """A file with no ids that lists only the test rows, or one split after another, numbers its items anew."""
    if not run.is_numbered or run.edges is not None or sum(map(len, run.splits.values())) < len(run.ids):
        return False
    return all(np.ptp(rows) < len(rows) for rows in run.splits.values() if len(rows))


def _defined(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _id_hashes(run: Predictions) -> np.ndarray:
    if run.ids.dtype.kind in "iu":
        return _combined(run.ids.astype(np.int64).view(np.uint64))
    from pandas.util import hash_array

    return np.asarray(hash_array(run.id_texts().astype(object), categorize=False))


def _row_hashes(values: np.ndarray) -> np.ndarray:
    """Numbers may have been rounded to float32 on the way."""
    with np.errstate(over="ignore"):
        rounded = np.nan_to_num(values.astype(np.float32), nan=np.inf) + np.float32(0)  # which also turns -0 into 0
    return _mixed(_combined(rounded.view(np.uint32)))


def _combined(words: np.ndarray) -> np.ndarray:
    """Hash each row of (n,) or (n, k) unsigned integers."""
    hashes = np.zeros(len(words), dtype=np.uint64)
    for column in words.reshape(len(words), -1).T:
        hashes = _mixed(hashes + column)
    return hashes


def _mixed(words: np.ndarray) -> np.ndarray:
    """SplitMix64. Saved runs hold its results, so it must never change."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def _key(hashes: np.ndarray) -> str:
    """Identify a set of hashes, whatever their order."""
    return digest_of(np.array([hashes.sum(), len(hashes)], dtype=np.uint64))[:16]


def _hexadecimal(hashes: np.ndarray) -> str:
    return hashes.astype(_HASH).tobytes().hex()
