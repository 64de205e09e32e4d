"""The split that a checkpoint carries, if it carries one."""

from itertools import combinations

import numpy as np

from bridge.checkpoints.opening import Checkpoint
from bridge.core import Dataset, InputError, Parts, Split
from bridge.core.splits import agrees
from bridge.datasets.splits import choose_split
from bridge.io.splits import find_splits


def saved_parts(checkpoint: Checkpoint, dataset: Dataset) -> Parts | None:
    """Return the saved rows, or None where there are none, or they are not one split of this graph."""
    if not checkpoint.splits:
        return None
    try:
        versions = find_splits(checkpoint.splits, np.arange(dataset.n_nodes)).versions
    except InputError:
        return None
    if len(versions) != 1 or any(np.intersect1d(a, b).size for a, b in combinations(versions[0].values(), 2)):
        return None
    return versions[0]


def checkpoint_splits(saved: Parts | None, dataset: Dataset, file_name: str) -> list[Split]:
    """Describe the saved rows for `resolve_split`: as the dataset's split that they agree with, if there is one."""
    if saved is None:
        return []
    for index, parts in enumerate(dataset.splits):
        if agrees(saved, parts):
            return [choose_split(dataset, index)]
    if "test" not in saved and dataset.splits:  # nothing to count on
        return [choose_split(dataset)]
    return [Split(saved, f"the split saved in {file_name}", "own")]


def automatic_split(saved: Parts | None, dataset: Dataset, file_name: str) -> Split:
    return (checkpoint_splits(saved, dataset, file_name) or [choose_split(dataset)])[0]
