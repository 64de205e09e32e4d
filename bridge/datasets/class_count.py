"""A script may have given its model more or fewer outputs than the labels have classes."""

from collections.abc import Collection

import numpy as np

from bridge.core import UNLABELLED, Dataset, Parts, Targets
from bridge.core.targets import as_positions


def with_classes_for(dataset: Dataset, widths: Collection[int], given: Parts | None = None) -> Dataset:
    """Return the dataset with as many classes as one of a model's `widths`, if a reading of its labels has that many.

    A script may have used the labels 1, 2 and 3 as they are, or have had no output for a label that is in no split.
    """
    if not dataset.class_names or dataset.n_classes in widths:
        return dataset
    used = without_idle_classes(dataset, given)
    candidates = (by_position(dataset), used, by_position(used))
    fitting = {*widths, 2} if 1 in widths else set(widths)
    if dataset.n_classes in fitting and candidates[0].n_classes not in widths:
        return dataset
    return next((candidate for candidate in candidates if candidate.n_classes in fitting), dataset)


def without_idle_classes(dataset: Dataset, given: Parts | None = None) -> Dataset:
    """Unlabel the classes that no node of any split has: nothing learns them, and nothing is scored on them.

    `given` is a split besides the graph's own. Where no split has a train part, the other nodes may be that.
    """
    splits = [*dataset.splits, *([given] if given else [])]
    if not dataset.class_names or not any("train" in parts for parts in splits):
        return dataset
    labels = dataset.labels[np.concatenate([rows for parts in splits for rows in parts.values()])]
    idle = np.setdiff1d(dataset.labels, [UNLABELLED, *np.unique(labels)])
    kept = np.setdiff1d(np.arange(dataset.n_classes), idle)
    if not len(idle) or len(kept) < 2:
        return dataset
    numbers = np.full(dataset.n_classes + 1, UNLABELLED)  # its last cell answers for the unlabelled
    numbers[kept] = np.arange(len(kept))
    class_names = tuple(dataset.class_names[number] for number in kept)
    return dataset.with_targets(Targets("classification", numbers[dataset.labels], class_names))


def by_position(dataset: Dataset) -> Dataset:
    targets = dataset.targets
    return dataset.with_targets(as_positions(targets)) if targets and targets.could_be_positions else dataset
