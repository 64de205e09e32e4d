"""What a dataset looks like, before any model."""

from dataclasses import dataclass

import numpy as np

from bridge.analysis.features import degree_bins
from bridge.analysis.structure import Neighbours, Structure
from bridge.core import UNLABELLED, Dataset, Parts


@dataclass(frozen=True, eq=False)
class DatasetSummary:
    n_edges: int  # undirected, with no loops or repeats
    n_isolated: int
    n_unlabelled: int  # nodes, or the graphs of a set
    class_counts: dict[str, np.ndarray]  # for each split, its (n_classes,) labelled items
    degree_histogram: dict[str, int]  # nodes in each range of degrees, such as "3 to 4", in rising order
    mean_degree: float
    max_degree: int
    size_histogram: dict[str, int]  # the graphs of a set in each range of sizes
    edge_homophily: float  # NaN unless the nodes have classes
    adjusted_homophily: float


def summarise(dataset: Dataset, parts: Parts) -> DatasetSummary:
    labels, targets = dataset.labels, dataset.targets
    neighbours = Neighbours.from_edges(dataset.edges.index, dataset.n_nodes)
    node_classes = np.full(dataset.n_nodes, UNLABELLED) if dataset.is_graph_set else labels
    structure = Structure(neighbours, node_classes, np.zeros(0, dtype=np.int64))
    return DatasetSummary(
        n_edges=len(neighbours.targets) // 2,
        n_isolated=int((neighbours.degree == 0).sum()),
        n_unlabelled=int((~targets.labelled).sum()) if targets else len(labels),
        class_counts={
            split: np.bincount(labels[rows][labels[rows] != UNLABELLED], minlength=dataset.n_classes)
            for split, rows in parts.items()
        },
        degree_histogram=_histogram(neighbours.degree),
        size_histogram=_histogram(np.bincount(dataset.graph.graph_of_node)) if dataset.is_graph_set else {},
        mean_degree=float(neighbours.degree.mean()),
        max_degree=int(neighbours.degree.max()),
        edge_homophily=structure.edge_homophily,
        adjusted_homophily=structure.adjusted_homophily,
    )


def _histogram(counts: np.ndarray) -> dict[str, int]:
    bins = degree_bins(counts)
    return dict(zip(bins.labels, np.bincount(bins.codes).tolist(), strict=False))
