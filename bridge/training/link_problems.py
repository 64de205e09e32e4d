"""Link prediction: in a plain graph between any two nodes, and in a typed one as a ranking for each source."""

from dataclasses import replace

import numpy as np

from bridge.core import NO_ROWS, Dataset, Graph, Parts, Split, Targets
from bridge.core.ids import positions
from bridge.core.task import LINK_CLASSES
from bridge.datasets.blocked_splits import described_by_time, parts_by_time
from bridge.datasets.links import TEST_FRACTION, VAL_FRACTION, pair_keys, split_links
from bridge.datasets.recommendation import FRACTIONS, with_negatives
from bridge.datasets.splits import stratified_parts
from bridge.training.config import item_times
from bridge.training.options import TrainConfig
from bridge.training.problem import Problem
from bridge.training.splits import as_of, end_of_train, is_later


def link_problem(
    dataset: Dataset, config: TrainConfig, graph: Graph, split: Split | None, pairs: np.ndarray | None
) -> Problem:
    flat, n_nodes = dataset.flat, graph.n_nodes
    links, times = _distinct_links(dataset, item_times(config, dataset))
    if split is None or pairs is None:
        split_times = times if config.split_by == "time" else None
        pairs, split = (_ranked_pairs if flat.types else _pairs)(dataset, graph, links, split_times, config.split_index)
    keys = pair_keys(pairs, n_nodes)
    link_of = positions(keys, pair_keys(links, n_nodes))
    if config.split_by == "time" and times is not None:
        link_of = _without_late_train_links(link_of, times, split.parts)
    targets = Targets("classification", (link_of >= 0).astype(np.int64), LINK_CLASSES)
    is_hidden = np.isin(pair_keys(graph.edges.index, n_nodes), np.delete(keys, split.parts["train"]))
    graph = Graph.of(graph.nodes, graph.edges.take(~is_hidden))
    notes = ["val and test links were hidden from the model and from derived features"]
    of_links = {name: link_of[rows][link_of[rows] >= 0] for name, rows in split.parts.items()}
    if (end := end_of_train(times, of_links)) is not None:
        graph = as_of(graph, end, is_mirrored=not flat.types)
        notes.append("so was all else that came after train")
    if not flat.types and not dataset.edges.undirected and not dataset.graph.is_symmetric:
        notes.append("the direction of edges was ignored")
    problem = Problem("edge", targets, flat.ids[pairs.T], split, graph, pairs, notes=tuple(notes), is_links=True)
    if end is not None and times is not None:
        pair_times = times[link_of]
        pair_times[link_of < 0] = None  # a non-link has no time: NaN or NaT
        problem = replace(problem, times=pair_times)
    return replace(problem, types=flat.types, groups=flat.ids[pairs[0]]) if flat.types else problem


def _without_late_train_links(link_of: np.ndarray, times: np.ndarray, parts: Parts) -> np.ndarray:
    """In a graph that has grown, a non-link of train may have been joined since. Train did not end that late."""
    train, test = (rows[link_of[rows] >= 0] for rows in (parts["train"], parts.get("test", NO_ROWS)))
    if not len(test):
        return link_of
    within_test = np.sort(times[link_of[test]])[len(test) // 2]  # its own non-links may have been joined too
    link_of = link_of.copy()
    link_of[train[times[link_of[train]] > within_test]] = -1
    return link_of


def _distinct_links(dataset: Dataset, times: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Return each joined pair of nodes once, in the order of their keys, and the time at which it was first joined."""
    flat = dataset.flat
    edges = flat.edges[:, flat.types.edges_of(dataset.relation)] if flat.types and dataset.relation else flat.edges
    rows = np.flatnonzero(edges[0] != edges[1])
    rows = rows if times is None else rows[np.argsort(times[rows], kind="stable")]
    rows = rows[np.unique(pair_keys(edges[:, rows], len(flat.ids)), return_index=True)[1]]
    return edges[:, rows], None if times is None else times[rows]


def _pairs(
    dataset: Dataset, graph: Graph, links: np.ndarray, times: np.ndarray | None, seed: int
) -> tuple[np.ndarray, Split]:
    if times is None:
        pairs, parts = split_links(links, dataset.n_nodes, seed)
        words = f"an 85/5/10 split of the links, each with one non-link, generated with seed {seed}"
        return pairs, Split(parts, words, "generated")
    by_time = _by_time(times, (1 - VAL_FRACTION - TEST_FRACTION, VAL_FRACTION))
    pairs, parts = split_links(links, dataset.n_nodes, seed, by_time.parts, _absent(graph, links, times, by_time.parts))
    return pairs, Split(parts, f"{by_time.description}, and one non-link for each link", "generated")


def _ranked_pairs(
    dataset: Dataset, graph: Graph, links: np.ndarray, times: np.ndarray | None, seed: int
) -> tuple[np.ndarray, Split]:
    types = dataset.flat.types
    assert types is not None
    if times is None:
        parts = stratified_parts(np.zeros(links.shape[1], dtype=np.int64), seed, FRACTIONS)
        split = Split(parts, f"an 80/10/10 split of the links, generated with seed {seed}", "generated")
    else:
        split = _by_time(times, FRACTIONS)
    source_type, target_type = types.end_types
    targets, absent = np.arange(graph.n_nodes)[types.nodes_of(target_type)], _absent(graph, links, times, split.parts)
    pairs, parts, n_candidates = with_negatives(links, split.parts, targets, graph.n_nodes, seed, absent)
    words = f"{split.description}; the links of each {source_type} are ranked among {n_candidates} sampled non-links"
    return pairs, Split(parts, words, "generated")


def _absent(graph: Graph, links: np.ndarray, times: np.ndarray | None, parts: Parts) -> np.ndarray:
    """The nodes that came after train. In its non-links, they would teach the model that such nodes have no links."""
    if (end := end_of_train(times, parts)) is None:
        return NO_ROWS
    return np.setdiff1d(np.flatnonzero(is_later(graph, end)), links[:, parts["train"]])


def _by_time(times: np.ndarray, fractions: tuple[float, float]) -> Split:
    """A link with no time was there from the start."""
    split = described_by_time(parts_by_time(times, np.ones(len(times), dtype=bool), fractions), times)
    return replace(
        split, parts=split.parts | {"train": np.union1d(split.parts["train"], np.flatnonzero(np.isnan(times)))}
    )
