"""The split that a training gets, and the graph as it was when its train items ended."""

from dataclasses import replace

import numpy as np

from bridge.core import NO_ROWS, Dataset, EdgeTable, Graph, MissingError, Parts, Split, Targets
from bridge.core.graph import mirrored
from bridge.datasets.blocked_splits import described_by_time, parts_by_time, split_by_group
from bridge.datasets.splits import choose_split, stratified_parts
from bridge.training.config import has_own_splits, item_times
from bridge.training.options import TrainConfig


def split_for(dataset: Dataset, config: TrainConfig, targets: Targets, together: np.ndarray) -> Split:
    """Split nodes or edges. In a random split, items with the same value of `together` stay in one part."""
    seed = config.split_index
    if not targets.labelled.any():
        hint = "Check the labels, or choose another task."
        raise MissingError("Nothing has a label, so there is nothing to learn.", hint, options=["--task"])
    if config.split_by == "time":
        times = item_times(config, dataset)
        assert times is not None
        return described_by_time(parts_by_time(times, targets.labelled), times)
    if config.split_by == "group":
        return split_by_group(dataset, seed)
    if has_own_splits(config, dataset):
        return _with_val(choose_split(dataset, seed), targets)
    return _at_random(targets, seed, together)


def _at_random(targets: Targets, seed: int, together: np.ndarray) -> Split:
    """The two directions of an edge stay together, since each would give the other away."""
    strata, (_, group_of) = targets.strata, np.unique(together, return_inverse=True)
    by_group = np.full(group_of.max(initial=0) + 1, -1)
    np.maximum.at(by_group, group_of, strata)
    parts = {name: np.flatnonzero(np.isin(group_of, rows)) for name, rows in stratified_parts(by_group, seed).items()}
    stratified = "stratified " if targets.kind == "classification" else ""
    return Split(parts, f"a {stratified}60/20/20 split generated with seed {seed}", "generated")


def _with_val(split: Split, targets: Targets) -> Split:
    """Early stopping must never look at test, so a split with no val gives it a fifth of train."""
    strata = targets.strata
    train, val = (split.parts.get(name, NO_ROWS) for name in ("train", "val"))
    if (strata[val] >= 0).any() or not (strata[train] >= 0).any():
        return split
    carved = stratified_parts(strata[train], 0, (0.8, 0.2))
    parts = {"train": train[carved["train"]], "val": train[carved["val"]], "test": split.parts.get("test", NO_ROWS)}
    return Split(parts, f"{split.description}, with a fifth of train set aside as val", "own")


def end_of_train(times: np.ndarray | None, parts: Parts) -> np.generic | None:
    """Return the last time in train, if the split is one by time: no test item is earlier, and some are later."""
    if times is None or not {"train", "test"} <= parts.keys():
        return None
    train, test = (times[parts[name]][~np.isnan(times[parts[name]])] for name in ("train", "test"))
    return train.max() if len(train) and len(test) and test.min() >= train.max() < test.max() else None


def is_later(graph: Graph, time: np.generic) -> np.ndarray:
    """Mark the nodes that came after a time."""
    return np.zeros(graph.n_nodes, dtype=bool) if graph.nodes.times is None else graph.nodes.times > time


def both_ways(edges: EdgeTable, n_nodes: int) -> EdgeTable:
    """Add the reverse of each edge that lacks one, with its weight and its time."""
    index, copied = mirrored(edges.index, n_nodes)
    return replace(edges.take(np.r_[np.arange(len(copied)), np.flatnonzero(copied)]), index=index)


def as_of(graph: Graph, time: np.generic, *, is_mirrored: bool) -> Graph:
    """Leave out the edges that came after a time, and those of the nodes that did. What has no time stays.

    In a mirrored graph, an edge whose reverse came later must still hold both ways, or it would betray that one.
    """
    edges = graph.edges
    came_later = is_later(graph, time)[edges.index].any(axis=0)
    if edges.times is not None:
        came_later |= edges.times > time
    edges = both_ways(edges.take(~came_later), graph.n_nodes) if is_mirrored else edges.take(~came_later)
    return replace(graph, edge_tables=dict.fromkeys(graph.edge_tables, edges))
