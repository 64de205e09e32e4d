"""Small graphs that need no network."""

import numpy as np

from bridge.core import Dataset, EdgeTable, Graph, NodeTable
from bridge.core.targets import class_targets
from bridge.datasets.splits import stratified_parts


def digits(name: str) -> Dataset:
    from sklearn.datasets import load_digits

    features, labels = load_digits(return_X_y=True)
    class_names = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
    return _demo(name, features / 16, labels, class_names, _nearest_neighbours(features), (0.05, 0.25))


def breast_cancer(name: str) -> Dataset:
    from sklearn.datasets import load_breast_cancer

    features, benign = load_breast_cancer(return_X_y=True)
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    return _demo(name, features, 1 - benign, ("benign", "malignant"), _nearest_neighbours(features), (0.2, 0.3))


def mine_grid(name: str, side: int = 50) -> Dataset:
    """A fifth of the cells are mines. Half of the cells show, one-hot, how many mines they touch."""
    random = np.random.default_rng(0)
    cells = np.arange(side * side).reshape(side, side)
    shifts = [(cells[:, :-1], cells[:, 1:]), (cells[:-1], cells[1:])]
    shifts += [(cells[:-1, :-1], cells[1:, 1:]), (cells[:-1, 1:], cells[1:, :-1])]
    edges = np.hstack([np.stack([a.ravel(), b.ravel()]) for a, b in shifts])
    mines = (random.random(cells.size) < 0.2).astype(np.int64)
    touching = np.bincount(edges.ravel(), mines[edges[::-1].ravel()], cells.size).astype(np.int64)
    shown = np.where(random.random(cells.size) < 0.5, np.minimum(touching, 5) + 1, 0)
    return _demo(name, np.eye(7)[shown], mines, ("safe", "mine"), edges, (0.5, 0.25), n_splits=3)


def _nearest_neighbours(features: np.ndarray, k: int = 5) -> np.ndarray:
    squares = (features**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * features @ features.T
    np.fill_diagonal(distances, np.inf)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
    pairs = np.stack([np.repeat(np.arange(len(features)), k), nearest.ravel()])
    return np.unique(np.sort(pairs, axis=0), axis=1)


def _demo(
    name: str,
    features: np.ndarray,
    labels: np.ndarray,
    class_names: tuple[str, ...],
    edges: np.ndarray,
    fractions: tuple[float, float],
    n_splits: int = 1,
) -> Dataset:
    splits = tuple(stratified_parts(labels, seed, fractions) for seed in range(n_splits))
    ids = np.arange(len(labels))
    return Dataset(
        name,
        Graph.of(NodeTable(ids, features.astype(np.float32)), EdgeTable(edges, undirected=True)),
        class_targets(labels, class_names),
        splits=splits,
    )
