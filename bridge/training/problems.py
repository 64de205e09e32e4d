"""Build the problem of a config's task on a dataset."""

from dataclasses import replace

import numpy as np

from bridge.core import Dataset, EdgeTable, Graph, Split, Targets, counted
from bridge.core.targets import regression_targets
from bridge.datasets.homogeneous import to_homogeneous
from bridge.datasets.isomorphism import MAX_NODES, graph_pairs
from bridge.datasets.links import pair_keys
from bridge.datasets.splits import choose_split
from bridge.datasets.topology import GraphStatistics
from bridge.training.config import given_targets, item_times, uses_own_features
from bridge.training.link_problems import link_problem
from bridge.training.options import TrainConfig
from bridge.training.problem import Problem
from bridge.training.splits import both_ways, split_for


def build_problem(
    dataset: Dataset, config: TrainConfig, split: Split | None = None, pairs: np.ndarray | None = None
) -> Problem:
    """Take a checked config. `split`, and for links its `pairs`, replace the ones that the config would give."""
    graph, level = _visible_graph(dataset, config), config.training_task.level
    if config.task == "link":
        return link_problem(dataset, config, graph, split, pairs)
    if config.task == "isomorphism":
        return _on_graph_pairs(dataset, graph, split or choose_split(dataset, config.split_index))
    targets = given_targets(config, dataset)
    if measure := config.measure:
        targets = regression_targets(measure.compute(GraphStatistics(graph)), measure.name)
    assert targets is not None, "a checked config's task suits the dataset"
    if level == "graph":
        split = split or choose_split(dataset, config.split_index)
        notes = () if dataset.edges.weights is None else ("the edge weights of a set of graphs are not used",)
        return Problem(level, targets, dataset.ids, split, graph, columns=graph_sizes(graph), notes=notes)
    flat, nodes, times = dataset.flat, dataset.nodes, item_times(config, dataset)
    if level == "edge":
        pairs = graph.edges.index[:, : len(targets.values)]
        split = split or split_for(dataset, config, targets, pair_keys(pairs, graph.n_nodes))
        # A checkpoint's split is found among the edges of the homogeneous form, which has each in both directions.
        split = replace(split, parts={name: rows[rows < len(targets.values)] for name, rows in split.parts.items()})
        problem = Problem(level, targets, flat.ids[pairs.T], split, graph, pairs)
    else:
        split = split or split_for(dataset, config, targets, np.arange(dataset.n_nodes))
        problem = Problem(level, targets, dataset.ids, split, graph, columns=nodes.columns, groups=nodes.groups)
    return replace(problem, types=flat.types, times=times, is_mirrored=_is_mirrored(dataset, config))


def _visible_graph(dataset: Dataset, config: TrainConfig) -> Graph:
    """The edges that have labels come first, as they are stored."""
    graph = to_homogeneous(dataset).graph if dataset.graph.is_typed else dataset.graph
    nodes = graph.nodes if uses_own_features(config, dataset) else replace(graph.nodes, features=None)
    if dataset.is_graph_set:
        return Graph.of(nodes, EdgeTable(graph.edges.index))
    edges = replace(graph.edges, undirected=False, weights=graph.edges.weights if config.edge_weights else None)
    return Graph.of(nodes, both_ways(edges, graph.n_nodes) if _is_mirrored(dataset, config) else edges)


def _is_mirrored(dataset: Dataset, config: TrainConfig) -> bool:
    return not dataset.graph.is_typed and (dataset.edges.undirected or config.task == "link")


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
