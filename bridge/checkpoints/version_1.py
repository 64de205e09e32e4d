"""Checkpoints of version 1 know their data only by digests, of its files as that version read them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice

import numpy as np

from bridge.checkpoints.own_format import OwnCheckpoint, damaged
from bridge.core import UNLABELLED, Dataset, Targets
from bridge.core.digests import digest_of
from bridge.core.targets import as_numbers, as_positions
from bridge.datasets.own_features import named_features

_CODES = (-999, -9999, -99, -9, -1, 0, -100, 99, 999, 9999)
_MOST_ORDERS = 300


@dataclass(frozen=True, eq=False)
class Recognised:
    dataset: Dataset  # with the model's feature columns
    class_names: tuple[str, ...]  # as they were read for training
    nodes: np.ndarray  # the row that each trained node or graph has now
    edges: np.ndarray | None  # the same for the edges, if they have labels and have moved


def recognised(dataset: Dataset, own: OwnCheckpoint, file_name: str) -> Recognised | None:
    """Return None unless this is the very data that the model was trained on, in any order of rows."""
    metadata = own.metadata
    if dataset.is_graph_set:
        is_same = dataset.content_digest == metadata.digest
        return Recognised(dataset, dataset.class_names, dataset.ids, None) if is_same else None
    for now in chain([dataset], _with_earlier_features(dataset, metadata.n_features)):
        for then in _with_earlier_targets(now, len(metadata.target_names)):
            if then.content_digest == metadata.digest:
                return Recognised(now, then.class_names, np.arange(dataset.n_nodes), None)
            key, rows = _row_order(then)
            if key == metadata.row_order_key:
                before = {name: own.row_order.get(name, np.zeros(0)) for name in rows}
                if not all(np.array_equal(np.sort(before[name]), np.arange(len(rows[name]))) for name in rows):
                    raise damaged(file_name, f"its rows are not those of {dataset.name}")
                return Recognised(now, then.class_names, *(rows[name][np.argsort(before[name])] for name in rows))
    return None


def _row_order(dataset: Dataset) -> tuple[str, dict[str, np.ndarray]]:
    """Return a digest that no order of the rows changes, and the rows of the nodes and labelled edges by rising ids."""
    nodes = np.argsort(dataset.ids, kind="stable")
    ranks, labelled, targets = np.argsort(nodes), dataset.edge_targets, dataset.numeric_targets
    of_nodes = (dataset.ids, dataset.labels, dataset.features, targets.values if targets else None)
    # Which end of an undirected edge comes first matters only to its label.
    _, content = _sorted(ranks, *dataset.graph.directed_edges(dataset.edges.undirected))
    edges, labels = _sorted(ranks, dataset.edges.index, labelled.values) if labelled else (nodes[:0], [])
    key = digest_of(*(array[nodes] for array in of_nodes if array is not None), *content, *labels)
    return key, {"nodes": nodes, "edges": edges}


def _sorted(ranks: np.ndarray, edges: np.ndarray, values: np.ndarray | None) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the order of the edges, and in that order a number for each and its values."""
    keys = ranks[edges[0]] * len(ranks) + ranks[edges[1]]
    columns = [keys] if values is None else [*np.atleast_2d(values.T), keys]
    order = np.lexsort(columns)
    return order, [column[order] for column in columns]


def _with_earlier_features(dataset: Dataset, n_features: int) -> Iterator[Dataset]:
    """Yield the graph with each set of `n_features` columns that its node table may have given.

    A second id was a feature, and a column of joined numbers was none.
    """
    if dataset.features is None or dataset.n_features == n_features:
        return
    own = dict(zip(dataset.nodes.feature_names, dataset.features.T, strict=False))
    spare = {name: values for name, values in dataset.nodes.columns.items() if values.dtype.kind != "T"}
    matrices = [name.removesuffix(" 0") for name in own if name.endswith(" 0")]
    plain = {name: values for name, values in own.items() if name.rpartition(" ")[0] not in matrices}
    named = {name: spare[name] for name in named_features(spare)}
    for kept, added in ((own, spare), (plain, spare), (plain, {}), (named, {})):
        if n_features and len(kept) + len(added) == n_features:
            columns = kept | added
            for order in _merges(list(kept), list(added)):
                features = np.column_stack([columns[name] for name in order]).astype(np.float32)
                yield dataset.with_nodes(features=features, feature_names=tuple(order))
    if not n_features:
        yield dataset.with_nodes(features=None, feature_names=())


def _merges(kept: list[str], added: list[str]) -> Iterator[list[str]]:
    """Each list is in the table's order, but how they lay among each other is not recorded."""
    yield [*kept, *added]
    size = len(kept) + len(added)
    for places in islice(combinations(range(size), len(added)), _MOST_ORDERS) if kept and added else ():
        sources = iter(kept), iter(added)
        yield [next(sources[place in places]) for place in range(size)]


def _with_earlier_targets(dataset: Dataset, n_outputs: int) -> Iterator[Dataset]:
    """Version 1 took the labels 10, 20 and 30 for 31 classes, years for numbers, and `unknown` for a class.

    It also counted codes such as -999 as values, where a target is now missing.
    """
    yield dataset
    targets, edge_targets = dataset.targets, dataset.edge_targets
    earlier = replace(dataset, targets=_as_then(targets), edge_targets=_as_then(edge_targets))
    if earlier.targets is not targets or earlier.edge_targets is not edge_targets:
        yield earlier
    if targets and targets.kind == "regression" and np.isnan(targets.values).any():
        for code in _CODES:
            yield replace(earlier, targets=replace(targets, values=np.nan_to_num(targets.values, nan=code)))
    if targets and dataset.n_classes + 1 == n_outputs and not targets.labelled.all():
        for place in reversed(range(n_outputs)):
            labels = np.where(dataset.labels == UNLABELLED, place, dataset.labels + (dataset.labels >= place))
            yield earlier.with_classes(labels, (*dataset.class_names[:place], "unknown", *dataset.class_names[place:]))


def _as_then(targets: Targets | None) -> Targets | None:
    if not (targets and targets.are_numbered):
        return targets
    return as_positions(targets) if targets.could_be_positions else as_numbers(targets)
