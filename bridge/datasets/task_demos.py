"""Generated datasets with labels on edges and on graphs."""

import numpy as np

from bridge.core import Dataset, EdgeTable, Graph, NodeTable, Targets
from bridge.core.targets import class_targets
from bridge.datasets.splits import stratified_folds, stratified_parts


def trade(name: str, n_firms: int = 600, n_deals: int = 3000) -> Dataset:
    """Firms in three sectors, each of which supplies the next. A deal's kind follows from the sectors at both ends."""
    random = np.random.default_rng(0)
    sector = np.arange(n_firms) % 3
    features = np.eye(3, 8)[sector] + random.normal(scale=0.6, size=(n_firms, 8))
    first, kinds = random.integers(n_firms, size=n_deals), random.choice(3, n_deals, p=[0.6, 0.2, 0.2])
    second = (first + 3 * random.integers(1, 12, n_deals) + kinds) % n_firms
    edges = np.unique(np.stack([first, second]), axis=1)
    kinds = (sector[edges[1]] - sector[edges[0]]) % 3
    return Dataset(
        name,
        Graph.of(NodeTable(np.arange(n_firms), features.astype(np.float32)), EdgeTable(edges, undirected=True)),
        class_targets(sector, ("farming", "industry", "services")),
        splits=(stratified_parts(sector, seed=0, fractions=(0.2, 0.3)),),
        edge_targets=Targets("classification", kinds, ("partners", "sells to", "buys from")),
    )


def shapes(name: str, n_graphs: int = 300) -> Dataset:
    """Rings, ladders and trees of 10 to 24 nodes, each blurred by up to three random edges. A node shows its degree."""
    random = np.random.default_rng(0)
    labels, sizes = np.arange(n_graphs) % 3, 2 * random.integers(5, 13, n_graphs)
    pieces = []
    for label, size, start in zip(labels, sizes, sizes.cumsum() - sizes, strict=True):
        nodes = np.arange(size)
        ring = np.stack([nodes, (nodes + 1) % size])
        ladder = np.hstack([[nodes[:-2], nodes[2:]], [nodes[::2], nodes[1::2]]])
        tree = np.stack([nodes[1:], random.integers(np.maximum(0, nodes[1:] - 3), nodes[1:])])
        noise = random.integers(size, size=(2, random.integers(4)))
        pieces.append(start + np.hstack([(ring, ladder, tree)[label], noise[:, noise[0] != noise[1]]]))
    edges = np.hstack(pieces)
    edges = np.unique(np.hstack([edges, edges[::-1]]), axis=1)
    features = np.eye(5, dtype=np.float32)[np.bincount(edges[0]).clip(max=5) - 1]
    graph_of_node = np.repeat(np.arange(n_graphs), sizes)
    return Dataset(
        name,
        Graph.of(NodeTable(np.arange(len(graph_of_node)), features, graph_ids=graph_of_node), EdgeTable(edges)),
        class_targets(labels, ("ring", "ladder", "tree")),
        splits=stratified_folds(labels),
    )
