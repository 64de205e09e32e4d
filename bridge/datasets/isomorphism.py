"""Pairs of small graphs that are, or are not, the same graph."""

from dataclasses import dataclass

import numpy as np

from bridge.core import InputError
from bridge.datasets.topology import Topology

MAX_NODES = 64
SWAPS_TRIED = 50


@dataclass(frozen=True, eq=False)
class GraphPairs:
    """Pair i is the graphs 2i and 2i + 1 of `topology`."""

    topology: Topology
    isomorphic: np.ndarray
    source: np.ndarray  # the graph of the set from which each pair was made


def graph_pairs(graphs: Topology, seed: int = 0) -> GraphPairs:
    """Pair each small graph with a shuffled copy of itself, and with a shuffled copy that has two edges rewired.

    Rewiring keeps every degree, so counting cannot tell the two kinds apart.
    """
    random, matrices, sources = np.random.default_rng(seed), [], []
    for source, graph in enumerate(graphs.graphs()):
        if graph.shape[0] <= MAX_NODES and (other := _rewired(same := graph.toarray(), random)) is not None:
            order = random.permutation(len(same))
            matrices += [same, same[order][:, order], same, other[order][:, order]]
            sources += [source, source]
    if not matrices:
        raise InputError(f"No graph here has at most {MAX_NODES} nodes and edges to rewire.", "Choose another task.")
    sizes = np.array([len(matrix) for matrix in matrices])
    edges = [np.stack(matrix.nonzero()) + start for matrix, start in zip(matrices, sizes.cumsum() - sizes, strict=True)]
    topology = Topology(np.hstack(edges), np.repeat(np.arange(len(sizes)), sizes))
    return GraphPairs(topology, 1 - np.arange(len(sources)) % 2, np.array(sources))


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
