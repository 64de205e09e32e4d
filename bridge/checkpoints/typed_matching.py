"""Follow one of our checkpoints into a dataset that may have types."""

from dataclasses import replace

import numpy as np

from bridge.checkpoints.matching import Match, matched
from bridge.checkpoints.own_format import Metadata, OwnCheckpoint, TrainedTypes, label_columns
from bridge.core import Dataset, EdgeTable, Graph, MismatchError, NodeTable, Parts, some
from bridge.datasets.homogeneous import from_homogeneous, to_homogeneous
from bridge.io.times import as_times


def matched_with_types(own: OwnCheckpoint, name: str, dataset: Dataset, given: Parts | None) -> Match:
    """The rows of a typed match are those of the dataset's homogeneous form, in which its items come first."""
    _check_label_columns(own.metadata, name, dataset)
    dataset = _with_trained_clusters(dataset, own.metadata)
    if own.metadata.types is None:
        return matched(own, name, dataset, given)
    dataset = _with_trained_types(dataset, own.metadata.types, f"{name} was trained on {own.metadata.dataset[:80]}")
    match = matched(own, name, to_homogeneous(dataset), given)
    return replace(match, dataset=from_homogeneous(match.dataset, dataset))


def _check_label_columns(metadata: Metadata, name: str, dataset: Dataset) -> None:
    """Refuse to count on other labels, where the column that the model learnt is there too."""
    role = {"node": "labels", "edge": "edge labels"}.get(metadata.task, "")
    trained, now = metadata.label_columns.get(role, ()), label_columns(dataset).get(role, ())
    tables = (table for table in dataset.tables if (table.role == "edges") == (metadata.task == "edge"))
    if now and not set(trained) & set(now) and any(column in table.columns for table in tables for column in trained):
        raise MismatchError(
            f"{name} learnt the column {some(trained)}, but the labels of {dataset.name} were read from {some(now)}.",
            "Name the column that it learnt.",
            options=["--dataset-labels"],
        )


def _with_trained_clusters(dataset: Dataset, metadata: Metadata) -> Dataset:
    """Without the groups and the times that were chosen for training, the intervals would be too narrow."""
    nodes = dataset.nodes
    if nodes.groups is None and (groups := _column(nodes, metadata.group_column)) is not None:
        dataset = dataset.with_nodes(groups=groups)
    if nodes.times is None and (times := _column(nodes, metadata.time_column)) is not None:
        dataset = dataset.with_nodes(times=as_times(times, str(metadata.time_column)))
    return dataset


def _column(nodes: NodeTable, name: str | None) -> np.ndarray | None:
    """With no flag, a column of numbers is read as a feature."""
    if nodes.features is not None and name in nodes.feature_names:
        values = nodes.features[:, nodes.feature_names.index(name)]
        return values if np.abs(values).max() < 2**24 else None  # as float32 holds
    return nodes.columns.get(name) if name else None


def _with_trained_types(dataset: Dataset, trained: TrainedTypes, trained_on: str) -> Dataset:
    """A relation that has no edge now is empty. Any other difference is refused."""
    graph, hint = dataset.graph, "Choose the data that it was trained on, or train on this."
    if not graph.is_typed:
        raise MismatchError(f"{trained_on}, which has types, and {dataset.name} has none.", hint, options=["--dataset"])
    if sorted(graph.node_tables) != sorted(trained.node_types):
        ours, theirs = some(trained.node_types), some(sorted(graph.node_tables))
        raise MismatchError(f"{trained_on} with the node types {ours}, but {dataset.name} has {theirs}.", hint)
    if unknown := [" ".join(key) for key in graph.edge_tables if key not in trained.edge_types]:
        raise MismatchError(f"{trained_on}, and has no weights for {some(unknown)} in {dataset.name}.", hint)
    if dataset.node_type != trained.node_type and trained.relation is None:
        message = f"{trained_on} to predict the type {trained.node_type[:80]}, and not {dataset.node_type}."
        raise MismatchError(message, "Choose that type.", options=["--node-type"])
    if trained.relation and dataset.relation not in (None, trained.relation):
        message = f"{trained_on} to predict the relation {trained.relation[1][:80]}."
        raise MismatchError(message, "Choose that relation.", options=["--relation"])
    empty = EdgeTable(np.zeros((2, 0), dtype=np.int64))
    tables = {**graph.edge_tables, **{key: empty for key in trained.edge_types if key not in graph.edge_tables}}
    return replace(dataset, graph=Graph(graph.node_tables, tables), relation=trained.relation or dataset.relation)
