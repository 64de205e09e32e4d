"""A set of graphs, each of which is one item to classify or to regress, held as one graph of many parts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from bridge.core.digests import digest_of, digest_of_fields
from bridge.core.graph import Graph
from bridge.core.splits import Parts
from bridge.core.targets import Targets
from bridge.core.text import counted
from bridge.core.validation import UNLABELLED


@dataclass(frozen=True, eq=False)
class GraphSet:
    name: str
    features: np.ndarray | None  # (n_nodes, n_features) float32
    edges: np.ndarray  # (2, m) directed, between the nodes of the whole set
    graph_of_node: np.ndarray  # (n_nodes,), in rising order from 0
    labels: np.ndarray  # one for each graph; -1 where it has no class
    class_names: tuple[str, ...]
    splits: tuple[Parts, ...]
    targets: Targets | None = None  # where the graphs have numbers to predict, and no classes
    notes: tuple[str, ...] = ()
    published: bool = False

    @property
    def n_graphs(self) -> int:
        return len(self.labels)

    @property
    def n_nodes(self) -> int:
        return len(self.graph_of_node)

    @property
    def n_classes(self) -> int:
        return len(self.class_names)

    @property
    def n_features(self) -> int:
        return 0 if self.features is None else self.features.shape[1]

    @property
    def ids(self) -> np.ndarray:
        return np.arange(self.n_graphs)

    @cached_property
    def digest(self) -> str:
        """Differs whenever anything about the dataset does."""
        return digest_of_fields(self)

    @cached_property
    def content_digest(self) -> str:
        """Covers only what a model computes with and on. Checkpoints store it, so it must never change."""
        targets = self.targets.values if self.targets else None
        arrays = (self.features, self.edges, self.graph_of_node, self.labels, targets)
        return digest_of(*(array for array in arrays if array is not None))

    @property
    def summary(self) -> str:
        targets = own_targets(self)
        sizes = f"{counted(self.n_graphs, 'graph')} of {self.n_nodes / self.n_graphs:,.0f} nodes on average"
        return f"{sizes}, {counted(self.n_features, 'feature')}, {targets.summary if targets else 'no labels'}"


Dataset = Graph | GraphSet
AnyDataset = TypeVar("AnyDataset", bound=Dataset)


def own_targets(dataset: Dataset) -> Targets | None:
    """Return what a graph's nodes or a set's graphs are labelled with, if anything."""
    if dataset.targets or not dataset.class_names:
        return dataset.targets
    return Targets("classification", dataset.labels, dataset.class_names)


def with_own_targets(dataset: AnyDataset, targets: Targets | None) -> AnyDataset:
    """The reverse of `own_targets`. A dataset that has these already is returned itself, with what it has cached."""
    own = own_targets(dataset)
    if targets is None or (own and own.names == targets.names and np.array_equal(own.values, targets.values, True)):
        return dataset
    if targets.task == "classification":
        return replace(dataset, labels=targets.values, class_names=targets.names, targets=None)
    return replace(dataset, labels=np.full(len(dataset.labels), UNLABELLED), class_names=(), targets=targets)
