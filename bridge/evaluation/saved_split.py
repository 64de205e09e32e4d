"""The split that a checkpoint carries, if it carries one."""

from itertools import combinations

import numpy as np

from bridge.checkpoints.opening import Checkpoint
from bridge.datasets.graph import Graph
from bridge.datasets.splits import Split, choose_split
from bridge.errors import InputError
from bridge.evaluation.split_doubts import with_split_checked
from bridge.predictions.record import Predictions
from bridge.predictions.splits import Parts, agrees, find_splits


def saved_parts(checkpoint: Checkpoint, graph: Graph) -> Parts | None:
    """Return the saved rows, or None where there are none, or they are not one split of this graph."""
    if not checkpoint.splits or (checkpoint.own and checkpoint.own.digest != graph.digest):
        return None
    try:
        versions = find_splits(checkpoint.splits, np.arange(graph.n_nodes)).versions
    except InputError:
        return None
    if len(versions) != 1 or any(np.intersect1d(a, b).size for a, b in combinations(versions[0].values(), 2)):
        return None
    return versions[0]


def automatic_split(saved: Parts | None, graph: Graph, file_name: str) -> Split:
    if saved is None:
        return choose_split(graph)
    for index, parts in enumerate(graph.splits):
        if agrees(saved, parts):
            return choose_split(graph, index)
    if "test" not in saved and graph.splits:
        return choose_split(graph)
    return Split(saved, f"the split saved in {file_name}", "own")


def as_trained(run: Predictions, checkpoint: Checkpoint, graph: Graph, split: Split, *, is_given: bool) -> Predictions:
    """Finish the run of a baseline, whose checkpoint says what it was trained on."""
    return with_split_checked(run, graph, split, is_given=is_given, saved=saved_parts(checkpoint, graph))
