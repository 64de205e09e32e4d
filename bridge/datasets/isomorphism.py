"""Pairs of small graphs that are, or are not, the same graph."""

import numpy as np

from bridge.core import EdgeTable, Graph, NodeTable, UnsupportedError
from bridge.datasets.topology import GraphStatistics

MAX_NODES = 64
SWAPS_TRIED = 50


def graph_pairs(graphs: Graph, seed: int = 0) -> tuple[Graph, np.ndarray, np.ndarray]:
    """Pair each small graph with a shuffled copy of itself, and with a shuffled copy that has two edges rewired.

    Rewiring keeps every degree, so counting cannot tell the two kinds apart. Return a set whose graphs 2i and 2i + 1
    are pair i, whether each pair is isomorphic, and the graph from which each was made.
    """
    random, matrices, sources = np.random.default_rng(seed), [], []
    for source, matrix in enumerate(GraphStatistics(graphs).matrices()):
        if matrix.shape[0] <= MAX_NODES and (other := _rewired(same := matrix.toarray(), random)) is not None:
            order = random.permutation(len(same))
            matrices += [same, same[order][:, order], same, other[order][:, order]]
            sources += [source, source]
    if not matrices:
        message = f"No graph here has at most {MAX_NODES} nodes and edges to rewire."
        raise UnsupportedError(message, "Choose another task.", options=["--task"])
    sizes = np.array([len(matrix) for matrix in matrices])
    edges = [np.stack(matrix.nonzero()) + start for matrix, start in zip(matrices, sizes.cumsum() - sizes, strict=True)]
    nodes = NodeTable(np.arange(sizes.sum()), graph_ids=np.repeat(np.arange(len(sizes)), sizes))
    return Graph.of(nodes, EdgeTable(np.hstack(edges))), 1 - np.arange(len(sources)) % 2, np.array(sources)


def _rewired(matrix: np.ndarray, random: np.random.Generator) -> np.ndarray | None:
    """Turn a-b and c-d into a-d and c-b. Another spectrum proves that the result is another graph."""
    edges, spectrum = np.argwhere(matrix), np.linalg.eigvalsh(matrix)
    for _ in range(SWAPS_TRIED if len(edges) else 0):
        (a, b), (c, d) = edges[random.integers(len(edges), size=2)]
        if len({a, b, c, d}) == 4 and not matrix[a, d] and not matrix[c, b]:
            other = matrix.copy()
            other[[a, b, c, d], [b, a, d, c]], other[[a, d, c, b], [d, a, b, c]] = 0, 1
            if np.abs(np.linalg.eigvalsh(other) - spectrum).max() > 1e-6:
                return other
    return None
