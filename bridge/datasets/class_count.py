"""A script may have given its model more or fewer outputs than the labels have classes."""

from collections.abc import Collection

import numpy as np

from bridge.core.dataset import own_targets, with_own_targets
from bridge.core.graph import Graph
from bridge.core.splits import Parts
from bridge.core.targets import Targets, as_positions
from bridge.core.validation import UNLABELLED


def with_classes_for(graph: Graph, widths: Collection[int], given: Parts | None = None) -> Graph:
    """Return the graph with as many classes as one of a model's `widths`, if a reading of its labels has that many.

    A script may have used the labels 1, 2 and 3 as they are, or have had no output for a label that is in no split.
    """
    if not graph.class_names or graph.n_classes in widths:
        return graph
    used = without_idle_classes(graph, given)
    readings = (_by_position(graph), used, _by_position(used))
    fitting = {*widths, 2} if 1 in widths else set(widths)
    if graph.n_classes in fitting and readings[0].n_classes not in widths:
        return graph
    return next((reading for reading in readings if reading.n_classes in fitting), graph)


def without_idle_classes(graph: Graph, given: Parts | None = None) -> Graph:
    """Unlabel the classes that no node of any split has: nothing learns them, and nothing is scored on them.

    `given` is a split besides the graph's own. Where no split has a train part, the other nodes may be that.
    """
    splits = [*graph.splits, *([given] if given else [])]
    if not graph.class_names or not any("train" in parts for parts in splits):
        return graph
    labels = graph.labels[np.concatenate([rows for parts in splits for rows in parts.values()])]
    idle = np.setdiff1d(graph.labels, [UNLABELLED, *np.unique(labels)])
    kept = np.setdiff1d(np.arange(graph.n_classes), idle)
    if not len(idle) or len(kept) < 2:
        return graph
    numbers = np.full(graph.n_classes + 1, UNLABELLED)  # its last cell answers for the unlabelled
    numbers[kept] = np.arange(len(kept))
    class_names = tuple(graph.class_names[number] for number in kept)
    return with_own_targets(graph, Targets("classification", numbers[graph.labels], class_names))


def _by_position(graph: Graph) -> Graph:
    targets = own_targets(graph)
    return with_own_targets(graph, as_positions(targets)) if targets and targets.could_be_positions else graph
