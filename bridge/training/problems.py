"""Pose a task on a dataset: its items, their targets and split, and the edges that a model may see."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bridge.core import Dataset, InputError, Level, Parts, Split, Targets, counted
from bridge.core.targets import regression_targets
from bridge.core.task import LINK_CLASSES
from bridge.datasets.augmentation import Wiring
from bridge.datasets.isomorphism import MAX_NODES, graph_pairs
from bridge.datasets.links import link_keys, pair_keys, split_links
from bridge.datasets.splits import choose_split, stratified_parts
from bridge.datasets.topology import Topology
from bridge.training.config import given_targets, has_own_splits, uses_own_features
from bridge.training.options import OPTIONS, TrainConfig

_STATISTICS = {
    "diameter": lambda graphs: graphs.diameters,
    "mean-degree": lambda graphs: graphs.per_graph(graphs.degree) / graphs.sizes,
    "triangles": lambda graphs: graphs.per_graph(graphs.triangles) / 3,
    "mean-clustering": lambda graphs: graphs.per_graph(graphs.clustering) / graphs.sizes,
}


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything downstream reads the graph from here, so what `wiring` lacks can reach no feature and no message."""

    level: Level
    targets: Targets
    ids: np.ndarray
    split: Split  # of the items, or of the graphs from which pairs of graphs were made
    wiring: Wiring
    features: np.ndarray | None
    pairs: np.ndarray | None = None  # (2, n) nodes, at the edge level
    source: np.ndarray | None = None  # for pairs of graphs, the graph from which each was made
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @cached_property
    def topology(self) -> Topology:
        return Topology(self.wiring.edges, self.wiring.graph_of_node)

    @cached_property
    def parts(self) -> Parts:
        """The labelled items of each part that has any."""
        origin = np.arange(len(self.ids)) if self.source is None else self.source
        found = {name: np.isin(origin, rows) & self.targets.labelled for name, rows in self.split.parts.items()}
        return {name: np.flatnonzero(mask) for name, mask in found.items() if mask.any()}

    def graphs_of(self, items: np.ndarray) -> np.ndarray:
        return items if self.source is None else (2 * items[:, None] + [0, 1]).ravel()

    def nodes_of(self, items: np.ndarray) -> np.ndarray:
        if self.level == "graph":
            return np.flatnonzero(np.isin(self.wiring.graph_of_node, self.graphs_of(items)))
        return items if self.pairs is None else np.unique(self.pairs[:, items])


def build_problem(
    dataset: Dataset, config: TrainConfig, split: Split | None = None, pairs: np.ndarray | None = None
) -> Problem:
    """Pose a checked plan's task. `split`, and for links its `pairs`, replace the ones that the plan would give."""
    if dataset.is_graph_set:
        return _on_graphs(dataset, config, split or choose_split(dataset, config.split_index))
    edges, weights = dataset.graph.directed_edges(dataset.edges.undirected or config.task == "link")
    wiring = Wiring(edges, weights if config.edge_weights else None, np.zeros(dataset.n_nodes, dtype=np.int64))
    features = dataset.features if uses_own_features(config, dataset) else None
    if config.task == "link":
        return _on_links(dataset, config, wiring, features, split, pairs)
    targets = given_targets(config, dataset) or _node_measure(config.task, Topology(edges, wiring.graph_of_node))
    if config.task == "edge":
        pairs = dataset.edges.index
        split = split or _generated(targets, config.split_index, pair_keys(pairs, dataset.n_nodes))
        return Problem("edge", targets, dataset.ids[pairs.T], split, wiring, features, pairs)
    if split is None and has_own_splits(config, dataset):
        split = _with_val(choose_split(dataset, config.split_index), targets)
    split = split or _generated(targets, config.split_index, np.arange(dataset.n_nodes))
    return Problem("node", targets, dataset.ids, split, wiring, features, columns=dataset.nodes.columns)


def slicing_columns(problem: Problem) -> dict[str, np.ndarray]:
    """Return the items' own columns, and for graphs their sizes."""
    if problem.level == "graph":
        graph = problem.topology
        step, n_edges = 1 if problem.source is None else 2, graph.per_graph(graph.degree).astype(np.int64) // 2
        sizes = {"nodes": graph.sizes, "edges": n_edges, "mean degree": 2 * n_edges / graph.sizes}
        return {name: values[::step] for name, values in sizes.items()} | problem.columns
    return problem.columns


def _node_measure(task: str, graph: Topology) -> Targets:
    if task == "pagerank":
        return regression_targets(graph.pagerank, "PageRank")
    return regression_targets(graph.clustering, "clustering coefficient")


def _on_links(
    dataset: Dataset,
    config: TrainConfig,
    wiring: Wiring,
    features: np.ndarray | None,
    split: Split | None,
    pairs: np.ndarray | None,
) -> Problem:
    if split is None or pairs is None:
        pairs, parts = split_links(wiring.edges, dataset.n_nodes, config.split_index)
        words = f"an 85/5/10 split of the links, each with one non-link, generated with seed {config.split_index}"
        split = Split(parts, words, "generated")
    keys = pair_keys(pairs, dataset.n_nodes)
    labels = np.isin(keys, link_keys(wiring.edges, dataset.n_nodes)).astype(np.int64)
    shown = ~np.isin(pair_keys(wiring.edges, dataset.n_nodes), np.delete(keys, split.parts["train"]))
    wiring = replace(
        wiring, edges=wiring.edges[:, shown], weights=None if wiring.weights is None else wiring.weights[shown]
    )
    notes = (
        "val and test links were hidden from the model and from derived features",
        *["the direction of edges was ignored"] * (not dataset.edges.undirected and not dataset.graph.is_symmetric),
    )
    targets = Targets("classification", labels, LINK_CLASSES)
    return Problem("edge", targets, dataset.ids[pairs.T], split, wiring, features, pairs, notes=notes)


def _on_graphs(graphs: Dataset, config: TrainConfig, split: Split) -> Problem:
    topology = Topology(graphs.edges.index, graphs.graph.graph_of_node)
    if config.task == "isomorphism":
        made = graph_pairs(topology)
        targets = Targets("classification", made.isomorphic, ("different", "isomorphic"))
        wiring = Wiring(made.topology.edges, None, made.topology.graph_of_node)
        n_left = graphs.n_graphs - len(made.source) // 2
        notes = (f"{counted(n_left, 'graph')} left out, with over {MAX_NODES} nodes or nothing to rewire",) * bool(
            n_left
        )
        ids, columns = np.arange(len(made.source)), {"graph": made.source}
        return Problem("graph", targets, ids, split, wiring, None, source=made.source, columns=columns, notes=notes)
    title = OPTIONS["statistic"].choices[config.statistic].lower()
    targets = given_targets(config, graphs) or regression_targets(_STATISTICS[config.statistic](topology), title)
    features = graphs.features if uses_own_features(config, graphs) else None
    return Problem(
        "graph", targets, graphs.ids, split, Wiring(graphs.edges.index, None, graphs.graph.graph_of_node), features
    )


def _strata(targets: Targets) -> np.ndarray:
    return targets.values if targets.kind == "classification" else np.where(targets.labelled, 0, -1)


def _generated(targets: Targets, seed: int, groups: np.ndarray) -> Split:
    """Items of one group, such as the two directions of an edge, stay together: each would give the other away."""
    strata, (_, group_of) = _strata(targets), np.unique(groups, return_inverse=True)
    by_group = np.full(group_of.max(initial=0) + 1, -1)
    np.maximum.at(by_group, group_of, strata)
    if by_group.max() < 0:
        raise InputError(
            "Nothing has a label, so there is nothing to learn.", "Check the labels, or choose another task."
        )
    parts = {name: np.flatnonzero(np.isin(group_of, rows)) for name, rows in stratified_parts(by_group, seed).items()}
    stratified = "stratified " * (targets.kind == "classification")
    return Split(parts, f"a {stratified}60/20/20 split generated with seed {seed}", "generated")


def _with_val(split: Split, targets: Targets) -> Split:
    """Early stopping must never look at test, so a split with no val gives it a fifth of train."""
    strata, nothing = _strata(targets), np.zeros(0, dtype=np.int64)
    train, val = (split.parts.get(name, nothing) for name in ("train", "val"))
    if (strata[val] >= 0).any() or not (strata[train] >= 0).any():
        return split
    carved = stratified_parts(strata[train], 0, (0.8, 0.2))
    parts = {"train": train[carved["train"]], "val": train[carved["val"]], "test": split.parts.get("test", nothing)}
    return Split(parts, f"{split.description}, with a fifth of train set aside as val", "own")
