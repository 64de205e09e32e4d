"""Spread the train labels along the edges, as Zhou et al. (2003) and PyG's LabelPropagation do. No feature is read."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bridge.analysis.baselines.tuning import Baseline, Tuning, as_scores, constant_answer
from bridge.core import Dataset, EdgeTable, Predictions, Run, Scores, counted
from bridge.training.splits import end_of_train

ALPHAS = (0.9, 0.5)
STEPS = (1, 2, 3, 4, 6, 10, 20, 50)
MAX_RELATIONS = 4  # of a typed graph, the largest that are also tried alone


class Setting(NamedTuple):
    graph: str
    alpha: float
    steps: int


def label_propagation(tuning: Tuning, dataset: Dataset | None) -> Baseline:
    """With a split by time, each split is predicted on the graph as it was when that split ended."""
    run, graphs = tuning.run, _graphs(tuning.run, dataset)
    n_nodes = max(len(run.labels), *(int(edges.index.max(initial=0)) + 1 for edges in graphs.values()))
    seeds = _seeds(run, tuning.train, n_nodes)
    is_by_time = end_of_train(run.times, run.splits | {"train": tuning.train}) is not None

    def matrix_for(name: str, rows: np.ndarray) -> sparse.csr_array:
        edges = graphs[name]
        if is_by_time and run.times is not None and edges.times is not None:
            edges = edges.take(~(edges.times > np.fmax.reduce(run.times[rows])))
        return normalised(edges, n_nodes)

    def path(name: str, matrix: sparse.csr_array, alpha: float) -> Iterator[tuple[Scores, Setting]]:
        for step, spread in zip(range(1, STEPS[-1] + 1), propagated(matrix, seeds, alpha, run), strict=False):
            if step in STEPS:
                yield as_scores(run, _answers(tuning, spread[tuning.val])), Setting(name, alpha, step)

    matrices = ((name, matrix_for(name, tuning.val)) for name in graphs)
    best = tuning.best((path(name, matrix, alpha), 2) for name, matrix in matrices for alpha in ALPHAS)
    values = np.tile(constant_answer(run, tuning.train), (len(run.labels), 1))
    for rows in run.splits.values() if is_by_time else [np.arange(len(values))]:
        steps = enumerate(propagated(matrix_for(best.graph, rows), seeds, best.alpha, run), 1)
        values[rows] = _answers(tuning, next(spread for step, spread in steps if step == best.steps)[rows])
    how = f"{counted(best.steps, 'step')} {best.graph} with alpha {best.alpha}"
    return Baseline(as_scores(run, values), f"{how}, chosen on {tuning.tuned_on}")


def normalised(edges: EdgeTable, n_nodes: int) -> sparse.csr_array:
    """Return D^-1/2 A D^-1/2 of the undirected graph, without loops. Without weights, a repeated edge counts once."""
    edges = edges.take(edges.index[0] != edges.index[1])
    weights = np.ones(edges.index.shape[1]) if edges.weights is None else edges.weights
    matrix = sparse.csr_array((weights.astype(np.float32), tuple(edges.index)), shape=(n_nodes, n_nodes))
    matrix = matrix.maximum(matrix.T)
    if edges.weights is None:
        matrix.data[:] = 1
    degree = matrix.sum(axis=1)
    scale = np.where(degree > 0, degree, 1) ** -0.5
    matrix.data *= np.repeat(scale, np.diff(matrix.indptr)) * scale[matrix.indices]
    return matrix


def propagated(matrix: sparse.csr_array, seeds: np.ndarray, alpha: float, run: Predictions) -> Iterator[np.ndarray]:
    """Yield the state after each step, without end."""
    state, rest = seeds, (1 - alpha) * seeds
    while True:
        state = matrix @ state
        state *= alpha
        state += rest
        yield np.minimum(state, 1, out=state) if run.task.has_classes else state


def _seeds(run: Predictions, train: np.ndarray, n_nodes: int) -> np.ndarray:
    """One-hot classes. Labels and targets are followed by columns that say where each is known."""
    labels = run.labels[train]
    if run.task.has_classes:
        one_hot = np.zeros((n_nodes, run.n_classes), np.float32)
        one_hot[train, labels] = 1
        return one_hot
    seeds = np.zeros((n_nodes, 2 * run.n_classes))
    seeds[train] = np.hstack([np.nan_to_num(labels), ~np.isnan(labels)])
    return seeds


def _answers(tuning: Tuning, spread: np.ndarray) -> np.ndarray:
    """Turn what has arrived into shares or means. A row that nothing has reached gets those of train."""
    spread = spread.astype(np.float64)
    sums, weights = (spread, spread.sum(1, keepdims=True)) if tuning.run.task.has_classes else np.hsplit(spread, 2)
    answers = np.tile(constant_answer(tuning.run, tuning.train), (len(spread), 1))
    return np.divide(sums, weights, out=answers, where=weights > 0)


def _graphs(run: Predictions, dataset: Dataset | None) -> dict[str, EdgeTable]:
    """The graphs to try, by the words for each. Their first nodes are the run's rows."""
    if run.level == "edge":  # each pair becomes a node, which is joined to its two ends
        index = np.stack([np.tile(np.arange(len(run.labels)), 2), len(run.labels) + run.pair_numbers.ravel()])
        times = None if run.times is None else np.tile(run.times, 2)
        return {"between pairs that share a node": EdgeTable(index, times=times)}
    assert run.edges is not None
    edges = EdgeTable(run.edges, times=_edge_times(run, run.edges))
    graphs = {"along the edges": edges}
    if (weights := usable_weights(run, dataset)) is not None:
        graphs["along the weighted edges"] = replace(edges, weights=weights)
    if (types := run.types) and len(types.edge_types) > 1:
        touching = [i for i, edge_type in enumerate(types.edge_types) if types.node_types[0] in edge_type[::2]]
        for i in sorted(touching, key=lambda i: -types.edge_counts[i])[:MAX_RELATIONS]:
            graphs[f"along {types.relation_names[i]} alone"] = edges.take(types.of_edges == i)
    return graphs


def _edge_times(run: Predictions, edges: np.ndarray) -> np.ndarray | None:
    """An edge is there once it has come itself, and so have the rows that it joins."""
    if run.times is None:
        return None
    unknown = np.array(["NaT"], run.times.dtype) if run.times.dtype.kind == "M" else [np.nan]
    times = np.fmax(*np.concatenate([run.times, unknown]).take(edges, mode="clip"))
    if run.edge_times is None or run.edge_times.dtype.kind != times.dtype.kind:
        return times
    return np.fmax(times, run.edge_times)


def usable_weights(run: Predictions, dataset: Dataset | None) -> np.ndarray | None:
    """Negative weights are no strengths, so a graph that has any is tried without its weights only."""
    if dataset is None:
        return run.edge_weights if isinstance(run, Run) else None
    tables = list(dataset.graph.edge_tables.values())
    if all(table.weights is None for table in tables):
        return None
    if run.edges is None or not np.array_equal(run.edges, dataset.flat.edges):
        return None
    weights = np.concatenate([np.ones(t.index.shape[1]) if t.weights is None else t.weights for t in tables])
    return weights if weights.min(initial=0) >= 0 else None
