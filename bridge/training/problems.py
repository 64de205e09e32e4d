"""A task on a dataset: its items, their targets and split, and the graph that a model may see."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bridge.core import Dataset, EdgeTable, Graph, Level, MissingError, Parts, Split, Targets, Task, counted
from bridge.core.targets import regression_targets
from bridge.core.task import LINK_CLASSES, TASKS
from bridge.datasets.isomorphism import MAX_NODES, graph_pairs
from bridge.datasets.links import link_keys, pair_keys, split_links
from bridge.datasets.splits import choose_split, stratified_parts
from bridge.datasets.topology import GraphStatistics
from bridge.training.config import given_targets, has_own_splits, uses_own_features
from bridge.training.options import TrainConfig


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything downstream reads the graph from here, so what `graph` lacks can reach no feature and no message."""

    level: Level
    targets: Targets
    ids: np.ndarray
    split: Split  # of the items, or of the graphs from which pairs of graphs were made
    graph: Graph  # with directed edges, and only the features and weights that are in use
    pairs: np.ndarray | None = None  # (2, n) nodes, at the edge level
    source: np.ndarray | None = None  # for pairs of graphs, the graph from which each was made
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # to slice results by
    notes: tuple[str, ...] = ()
    is_links: bool = False

    @property
    def task(self) -> Task:
        return TASKS["links" if self.is_links else self.targets.kind].at(self.level)

    @cached_property
    def topology(self) -> GraphStatistics:
        return GraphStatistics(self.graph)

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
            return np.flatnonzero(np.isin(self.graph.graph_of_node, self.graphs_of(items)))
        return items if self.pairs is None else np.unique(self.pairs[:, items])


def build_problem(
    dataset: Dataset, config: TrainConfig, split: Split | None = None, pairs: np.ndarray | None = None
) -> Problem:
    """Take a checked config. `split`, and for links its `pairs`, replace the ones that the config would give."""
    graph, level = _visible_graph(dataset, config), config.training_task.level
    if config.task == "link":
        return _on_links(dataset, graph, config.split_index, split, pairs)
    if config.task == "isomorphism":
        return _on_graph_pairs(dataset, graph, split or choose_split(dataset, config.split_index))
    targets = given_targets(config, dataset)
    if measure := config.measure:
        targets = regression_targets(measure.compute(GraphStatistics(graph)), measure.name)
    assert targets is not None, "a checked config's task suits the dataset"
    if level == "graph":
        split = split or choose_split(dataset, config.split_index)
        return Problem(level, targets, dataset.ids, split, graph, columns=graph_sizes(graph))
    if level == "edge":
        pairs = dataset.edges.index
        split = split or _generated(targets, config.split_index, pair_keys(pairs, dataset.n_nodes))
        return Problem(level, targets, dataset.ids[pairs.T], split, graph, pairs)
    if split is None and has_own_splits(config, dataset):
        split = _with_val(choose_split(dataset, config.split_index), targets)
    split = split or _generated(targets, config.split_index, np.arange(dataset.n_nodes))
    return Problem(level, targets, dataset.ids, split, graph, columns=dataset.nodes.columns)


def _visible_graph(dataset: Dataset, config: TrainConfig) -> Graph:
    nodes = dataset.nodes if uses_own_features(config, dataset) else replace(dataset.nodes, features=None)
    if dataset.is_graph_set:
        return Graph.of(nodes, EdgeTable(dataset.edges.index))
    edges, weights = dataset.graph.directed_edges(dataset.edges.undirected or config.task == "link")
    return Graph.of(nodes, EdgeTable(edges, weights if config.edge_weights else None))


def _on_links(dataset: Dataset, graph: Graph, seed: int, split: Split | None, pairs: np.ndarray | None) -> Problem:
    edges, weights, n_nodes = graph.edges.index, graph.edges.weights, graph.n_nodes
    if split is None or pairs is None:
        pairs, parts = split_links(edges, n_nodes, seed)
        words = f"an 85/5/10 split of the links, each with one non-link, generated with seed {seed}"
        split = Split(parts, words, "generated")
    keys = pair_keys(pairs, n_nodes)
    targets = Targets("classification", np.isin(keys, link_keys(edges, n_nodes)).astype(np.int64), LINK_CLASSES)
    shown = ~np.isin(pair_keys(edges, n_nodes), np.delete(keys, split.parts["train"]))
    graph = Graph.of(graph.nodes, EdgeTable(edges[:, shown], None if weights is None else weights[shown]))
    notes = ["val and test links were hidden from the model and from derived features"]
    if not dataset.edges.undirected and not dataset.graph.is_symmetric:
        notes.append("the direction of edges was ignored")
    return Problem("edge", targets, dataset.ids[pairs.T], split, graph, pairs, notes=tuple(notes), is_links=True)


def _on_graph_pairs(dataset: Dataset, graph: Graph, split: Split) -> Problem:
    graph, is_isomorphic, source = graph_pairs(graph)
    targets = Targets("classification", is_isomorphic, ("different", "isomorphic"))
    n_left = dataset.n_graphs - len(source) // 2
    note = f"{counted(n_left, 'graph')} left out, with over {MAX_NODES} nodes or nothing to rewire"
    notes = (note,) if n_left else ()
    columns = {name: values[::2] for name, values in graph_sizes(graph).items()} | {"graph": source}
    return Problem("graph", targets, np.arange(len(source)), split, graph, source=source, columns=columns, notes=notes)


def graph_sizes(graphs: Graph) -> dict[str, np.ndarray]:
    statistics = GraphStatistics(graphs)
    n_edges = statistics.sum(statistics.degree).astype(np.int64) // 2
    return {"nodes": statistics.sizes, "edges": n_edges, "mean degree": 2 * n_edges / statistics.sizes}


def _generated(targets: Targets, seed: int, groups: np.ndarray) -> Split:
    """Items of one group, such as the two directions of an edge, stay together: each would give the other away."""
    strata, (_, group_of) = targets.strata, np.unique(groups, return_inverse=True)
    by_group = np.full(group_of.max(initial=0) + 1, -1)
    np.maximum.at(by_group, group_of, strata)
    if by_group.max() < 0:
        hint = "Check the labels, or choose another task."
        raise MissingError("Nothing has a label, so there is nothing to learn.", hint, options=["--task"])
    parts = {name: np.flatnonzero(np.isin(group_of, rows)) for name, rows in stratified_parts(by_group, seed).items()}
    stratified = "stratified " if targets.kind == "classification" else ""
    return Split(parts, f"a {stratified}60/20/20 split generated with seed {seed}", "generated")


def _with_val(split: Split, targets: Targets) -> Split:
    """Early stopping must never look at test, so a split with no val gives it a fifth of train."""
    strata, nothing = targets.strata, np.zeros(0, dtype=np.int64)
    train, val = (split.parts.get(name, nothing) for name in ("train", "val"))
    if (strata[val] >= 0).any() or not (strata[train] >= 0).any():
        return split
    carved = stratified_parts(strata[train], 0, (0.8, 0.2))
    parts = {"train": train[carved["train"]], "val": train[carved["val"]], "test": split.parts.get("test", nothing)}
    return Split(parts, f"{split.description}, with a fifth of train set aside as val", "own")
