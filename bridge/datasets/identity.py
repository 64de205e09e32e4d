"""Find the nodes or graphs of an earlier dataset in a later one, from their fingerprints."""

from dataclasses import dataclass

import numpy as np

from bridge.core import UNLABELLED, Dataset
from bridge.core.ids import positions
from bridge.datasets.fingerprints import Fingerprints

RELATED = 0.2  # Cohen's kappa, from which an agreement is no accident
NEARLY_ALL = 0.95
DISTINCTIVE = 0.9  # the share of items that their features alone tell from all others
ABSENT = -1


@dataclass(frozen=True, eq=False)
class Identity:
    rows: np.ndarray  # where each earlier item is now, or ABSENT
    has_same_features: bool  # so many do that the columns must be the same

    @property
    def n_shared(self) -> int:
        return int((self.rows != ABSENT).sum())


def identify(before: Fingerprints, labels_before: np.ndarray, dataset: Dataset) -> Identity | None:
    """Return None where it cannot be told which items the two datasets share.

    Equal ids alone prove nothing: every file of arrays counts its nodes from 0, and counts them again if one is lost.
    """
    now = Fingerprints.of(dataset)
    by_id, by_features = positions(before.ids, now.ids), paired(before.features, now.features)
    features = _kappa(before.features, now.features, by_id)
    neighbours = _kappa(before.neighbours, now.neighbours, by_id)
    classes = _kappa(labels_before, dataset.labels, np.where(labels_before == UNLABELLED, ABSENT, by_id))
    ids_are_rows = dataset.ids.dtype.kind == "i" and bool((np.diff(dataset.ids) == 1).all())
    could_have_shifted = ids_are_rows and len(before.ids) != len(now.ids)
    # Two equal graphs can stand in for each other. Two nodes with equal features cannot.
    is_telling = np.full(len(by_id), True) if dataset.is_graph_set else _is_unique(before.features)
    are_distinctive = is_telling.mean() >= DISTINCTIVE
    is_telling &= by_features != ABSENT
    most_are_found = 2 * is_telling.sum() >= min(len(before.ids), len(now.ids))
    have_moved = are_distinctive and most_are_found and (by_features != by_id)[is_telling].mean() > 0.01
    if have_moved and (could_have_shifted or neighbours < NEARLY_ALL):
        return Identity(by_features, has_same_features=True)
    if max(features, neighbours) >= RELATED:
        is_sure = not could_have_shifted or max(features, neighbours, classes) >= NEARLY_ALL
        return Identity(by_id, has_same_features=features > 0.5) if is_sure else None
    shares_no_id = bool((by_id == ABSENT).all())
    if are_distinctive and (shares_no_id or (ids_are_rows and classes < 0.5)):
        return Identity(by_features, has_same_features=is_telling.mean() >= RELATED)
    if shares_no_id and not np.array_equal(np.sort(before.features), np.sort(now.features)):
        return Identity(by_id, has_same_features=False)
    return None


def paired(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Return where each value is now, or ABSENT. The k-th occurrence of a value is paired with its k-th.

    >>> paired(np.array([7, 5, 7, 7]), np.array([5, 7, 9, 7])).tolist()
    [1, 0, 3, -1]
    """
    order_before, order_now = np.argsort(before, kind="stable"), np.argsort(now, kind="stable")
    sorted_before, sorted_now = before[order_before], now[order_now]
    occurrence = np.arange(len(before)) - np.searchsorted(sorted_before, sorted_before)
    places = np.searchsorted(sorted_now, sorted_before) + occurrence
    is_found = places < np.searchsorted(sorted_now, sorted_before, side="right")
    rows = np.full(len(before), ABSENT)
    rows[order_before[is_found]] = order_now[places[is_found]]
    return rows


def _is_unique(values: np.ndarray) -> np.ndarray:
    _, group, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[group] == 1


def _kappa(before: np.ndarray, now: np.ndarray, rows: np.ndarray) -> float:
    """How far beyond chance the paired items agree: 1 if all do. Values that are all alike say nothing, and give 0."""
    theirs, ours = before[rows != ABSENT], now[rows[rows != ABSENT]]
    if not len(theirs):
        return 0.0
    pool = np.sort(now)
    chance = (np.searchsorted(pool, theirs, side="right") - np.searchsorted(pool, theirs)).mean() / len(pool)
    return float(((theirs == ours).mean() - chance) / (1 - chance)) if chance < NEARLY_ALL else 0.0
