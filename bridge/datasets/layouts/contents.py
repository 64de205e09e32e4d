"""What a layout's files hold, as tables under the usual names. These become a dataset as a user's own tables do."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bridge.core import AmbiguousError, Dataset, EdgeType, TableUse, some
from bridge.datasets.assembly import Ingredients
from bridge.datasets.graph_options import GraphOptions
from bridge.datasets.own_edges import find_edges
from bridge.datasets.own_graph import graph_from_parts
from bridge.datasets.split_by_type import EDGE, NODE
from bridge.io import aliases
from bridge.io.columns import Table
from bridge.io.source import Source


@dataclass(frozen=True)
class Contents:
    nodes: Mapping[str, Table]
    edges: Mapping[EdgeType, Table]
    notes: tuple[str, ...] = ()
    is_table: bool = False  # the nodes' other numbers are features, as among the columns of a table
    features: Collection[str] | None = None  # the columns that may be features, where not all may
    pyg_drops_loops: bool = False
    pyg_binarises: bool = False
    counts_from_one: bool = False  # the format does, so the user's other files may too
    files: Mapping[str, str] = field(default_factory=dict)  # where each type and each relation has one of its own

    @classmethod
    def plain(cls, nodes: Table, edges: Table, notes: Sequence[str] = (), **how: Any) -> Self:
        return cls({NODE: nodes}, {EDGE: edges}, tuple(notes), **how)

    @property
    def is_typed(self) -> bool:
        return (len(self.nodes), len(self.edges)) != (1, 1)

    @property
    def n_nodes(self) -> int:
        """Those of the first type."""
        nodes = next(iter(self.nodes.values()))
        return max((len(values) for name, values in nodes.items() if _counts_nodes(name)), default=0)

    def dataset(self, name: str, options: GraphOptions) -> Dataset:
        if self.is_typed:
            schemas = {key: find_edges(table, f"{name} ({key[1]})", options) for key, table in self.edges.items()}
            parts = Ingredients(name, self.nodes, schemas, options, self.notes, self.is_table, self.features)
            return self._by_file(graph_from_parts(parts))
        (nodes,), (edges,) = self.nodes.values(), self.edges.values()
        schemas = {EDGE: find_edges(edges, name, options)}
        parts = Ingredients(name, {NODE: nodes}, schemas, options, self.notes, self.is_table, self.features)
        dataset = graph_from_parts(parts)
        columns = {column: role for table in dataset.tables for column, role in table.columns.items()}
        dataset = replace(dataset, pyg_drops_loops=self.pyg_drops_loops, pyg_binarises=self.pyg_binarises)
        if self.files and len(dataset.tables) == 2:  # no column has divided them into types
            uses = zip(dataset.tables, self.files.values(), strict=True)
            return replace(dataset, tables=tuple(table._replace(name=file) for table, file in uses))
        return replace(dataset, tables=(TableUse(name, "graph", columns),))

    def _by_file(self, dataset: Dataset) -> Dataset:
        tables = (table._replace(name=self.files.get(table.name, table.name)) for table in dataset.tables)
        return replace(dataset, tables=tuple(tables))


def with_count(nodes: Table, n_nodes: int | None) -> Table:
    """Number the nodes where nothing else says how many there are, since some may have no edge."""
    if n_nodes is None or any(map(_counts_nodes, nodes)):
        return nodes
    return {"node_id": np.arange(n_nodes), **nodes}


def _counts_nodes(name: str) -> bool:
    return any(role.matches(name) for role in (aliases.IDS, aliases.LABELS, aliases.FEATURES))


def only_file(files: Sequence[Source]) -> Source:
    if len(files) > 1:
        raise AmbiguousError(f"Each of {some(file.name for file in files)} is a graph.", "Give one of them.")
    return files[0]


def matrix_edges(matrix: Any) -> dict[str, np.ndarray]:
    """List a sparse matrix's entries as edges from its rows to its columns. Entries that are all 1 are no weights."""
    entries = matrix.tocoo()
    edges = {"edge_index": np.stack([entries.row, entries.col], dtype=np.int64)}
    return edges if (entries.data == 1).all() else {**edges, "edge_weight": entries.data}


def dense(matrix: Any, source: Source) -> np.ndarray:
    """Fill in a sparse matrix of features or labels, if that fits the limits."""
    source.check_length(max(matrix.shape))
    source.check_unpacked(4 * matrix.shape[0] * matrix.shape[1])
    return matrix.astype(np.float32).toarray()
