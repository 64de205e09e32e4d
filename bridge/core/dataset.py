"""A graph, what is to be predicted on it, and its splits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bridge.core.digests import digest_of, digest_of_fields
from bridge.core.errors import Diagnostic, InputError
from bridge.core.graph import EdgeTable, EdgeType, Graph, NodeTable
from bridge.core.graph_types import FlatGraph, flattened
from bridge.core.splits import Parts
from bridge.core.targets import Targets, class_targets
from bridge.core.text import counted, some
from bridge.core.validation import UNLABELLED


class TableUse(NamedTuple):
    """What a user's file, or one type's table, was taken for."""

    name: str
    role: str  # such as "edges"
    columns: Mapping[str, str]  # the role of each column


@dataclass(frozen=True, eq=False)
class Dataset:
    """Its items are the nodes of a graph, those of one type in a typed graph, or the graphs of a set.

    `targets`, `splits` and `ids` are of the items.
    """

    name: str
    graph: Graph
    targets: Targets | None = None
    splits: tuple[Parts, ...] = ()
    edge_targets: Targets | None = None  # one for each stored edge, or for each of `relation`
    split_index: int = 0  # the split that `ndata` holds
    notes: tuple[str, ...] = ()
    published: bool = False  # a public dataset or a demo, whose split a model may or may not have used
    pyg_drops_loops: bool = False  # PyG's Planetoid loader removes the loops that DGL's keeps
    pyg_binarises: bool = False  # PyG's loader sets the positive features to 1, and DGL's keeps them
    directed_in_libraries: bool = False  # undirected here, while DGL and PyG load a directed graph under this name
    class_order_is_assumed: bool = False  # the labels are names or codes, which a script may have numbered otherwise
    node_type: str = ""  # in a typed graph, that of the items
    node_type_is_assumed: bool = False  # no choice, labels or split says which of several types that is
    relation: EdgeType | None = None  # in a typed graph, the one whose links or labels are predicted
    listed_rows: Mapping[str, np.ndarray] | None = None  # of each node type, where one table or array lists them all
    tables: tuple[TableUse, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()  # about how its files were read

    @property
    def nodes(self) -> NodeTable:
        """In a typed graph, those of `node_type`."""
        return self.graph.node_tables[self.node_type] if self.graph.is_typed else self.graph.nodes

    @cached_property
    def flat(self) -> FlatGraph:
        """All nodes and edges, whatever their types. The items come first."""
        if self.graph.is_typed:
            return flattened(self.graph, self.node_type, self.relation)
        return FlatGraph(self.nodes.ids, self.edges.index, self.edges.times)

    @property
    def edges(self) -> EdgeTable:
        return self.graph.edges

    @property
    def features(self) -> np.ndarray | None:
        return self.nodes.features

    @property
    def n_nodes(self) -> int:
        return len(self.nodes.ids)

    @property
    def n_features(self) -> int:
        return 0 if self.features is None else self.features.shape[1]

    @property
    def is_graph_set(self) -> bool:
        return self.nodes.graph_ids is not None

    @property
    def n_graphs(self) -> int:
        return int(self.graph.graph_of_node[-1]) + 1 if self.is_graph_set else 1

    @property
    def ids(self) -> np.ndarray:
        return np.arange(self.n_graphs) if self.is_graph_set else self.nodes.ids

    @property
    def class_names(self) -> tuple[str, ...]:
        """Empty where the items have no classes."""
        return self.targets.names if self.targets and self.targets.kind == "classification" else ()

    @property
    def n_classes(self) -> int:
        return len(self.class_names)

    @cached_property
    def labels(self) -> np.ndarray:
        """The class of each item, or -1 where it has none."""
        return self.targets.values if self.targets and self.class_names else np.full(len(self.ids), UNLABELLED)

    @property
    def numeric_targets(self) -> Targets | None:
        """The targets, if they are numbers or several labels."""
        return None if self.class_names else self.targets

    @cached_property
    def digest(self) -> str:
        """Differs whenever anything about the dataset does."""
        return digest_of_fields(self)

    @cached_property
    def content_digest(self) -> str:
        """Covers only what a model computes with and on. Checkpoints store it, so it must never change."""
        edges = self.edges
        arrays = [self.features, self.labels, self.ids, edges.index, edges.weights, np.array(edges.undirected)]
        if self.is_graph_set:
            arrays = [self.features, edges.index, self.nodes.graph_ids, self.labels]
        arrays += [targets.values for targets in (self.numeric_targets, self.edge_targets) if targets]
        return digest_of(*(array for array in arrays if array is not None))

    @property
    def summary(self) -> str:
        if self.is_graph_set:
            sizes = f"{counted(self.n_graphs, 'graph')} of {self.n_nodes / self.n_graphs:,.0f} nodes on average"
        elif self.graph.is_typed:
            nodes = some([f"{len(table.ids):,} {name}" for name, table in self.graph.node_tables.items()], 4)
            counts = [table.index.shape[1] for table in self.graph.edge_tables.values()]
            edges = f"{counted(sum(counts), 'edge')} of {counted(len(counts), 'type')}"
            sizes = f"{counted(self.graph.n_nodes, 'node')} ({nodes}), {edges}"
        else:
            edges = counted(self.edges.index.shape[1], "edge" if self.edges.undirected else "directed edge")
            sizes = f"{counted(self.n_nodes, 'node')}, {edges}"
        no_targets = "no labels" if self.is_graph_set else "no node labels"
        words = [sizes, counted(self.n_features, "feature"), self.targets.summary if self.targets else no_targets]
        return ", ".join(words) + (f", and {self.edge_targets.summary} on the edges" if self.edge_targets else "")

    @cached_property
    def ndata(self) -> dict[str, Any]:
        """Tensors under DGL's names: feat, label, train_mask, val_mask and test_mask."""
        import torch

        tensors = {"label": torch.tensor(self.labels)}
        if self.features is not None:
            tensors["feat"] = torch.tensor(self.features)
        for name, rows in (self.splits[self.split_index] if self.splits else {}).items():
            tensors[f"{name}_mask"] = torch.tensor(np.isin(np.arange(self.n_nodes), rows))
        return tensors

    def with_nodes(self, **changes: Any) -> "Dataset":
        name = self.node_type if self.graph.is_typed else next(iter(self.graph.node_tables))
        tables = {**self.graph.node_tables, name: replace(self.nodes, **changes)}
        return replace(self, graph=Graph(tables, self.graph.edge_tables))

    def with_edges(self, **changes: Any) -> "Dataset":
        return replace(self, graph=Graph.of(self.nodes, replace(self.edges, **changes)))

    def with_targets(self, targets: Targets | None) -> "Dataset":
        """A dataset that has these already is returned itself, with what it has cached."""
        own = self.targets
        if targets is None or (own and own.names == targets.names and np.array_equal(own.values, targets.values, True)):
            return self
        return replace(self, targets=targets)

    def with_classes(self, labels: np.ndarray | None = None, class_names: tuple[str, ...] | None = None) -> "Dataset":
        names = self.class_names if class_names is None else class_names
        return replace(self, targets=class_targets(self.labels if labels is None else labels, names))

    def can_overfit(self, n_train: int) -> bool:
        """Say whether the features are wide enough for a model to learn its training nodes by heart."""
        return 4 * self.n_features >= n_train

    def check_has_classes(self) -> None:
        if not self.class_names:
            found = f"{self.targets.summary} and no classes" if self.targets else "no labels"
            raise InputError(
                f"The nodes of {self.name} have {found}, so a node classifier cannot be evaluated on it.",
                "Add their classes as y (or labels), or train a model for another task.",
                options=["bridge-eval train"],
            )
