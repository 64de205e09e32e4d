"""Lay a script's evaluations of its splits out as one table of items, with the graph that they belong to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bridge.capture.inside.evaluations import Evaluation, as_table, as_targets
from bridge.capture.inside.graphs import given_to
from bridge.capture.inside.naming import Naming
from bridge.capture.inside.plain_items import with_plain_graph
from bridge.capture.inside.tape import JOINED, Value, ancestors, is_dgl_graph, is_pyg_data
from bridge.capture.inside.typed_graphs import arguments_of, typed_graphs
from bridge.capture.inside.typed_items import with_typed_graph
from bridge.capture.messages import Items
from bridge.core import SPLITS, UNLABELLED, Parts
from bridge.core.digests import digest_of
from bridge.core.splits import main_split


@dataclass(frozen=True, eq=False)
class Table:
    items: Items
    main: Evaluation
    fills: list[tuple[Value, np.ndarray, np.ndarray]]  # an output, some of its rows, and their rows in the table

    @property
    def sources(self) -> list[Value]:
        return list(dict.fromkeys(source for source, _, _ in self.fills))

    def outputs(self, tensors: list[Any] | None = None) -> np.ndarray:
        """Fill the table from the outputs of a replay, or else from the script's own."""
        given = tensors or [source.tensor for source in self.sources]
        tables = dict(zip(self.sources, map(as_table, given), strict=True))
        filled = np.full((len(self.items.labels), self.main.n_outputs), np.nan, tables[self.sources[0]].dtype)
        for source, rows, places in self.fills:
            filled[places] = tables[source][rows]
        return filled


def table_of(evaluations: Mapping[str, Evaluation], naming: Naming) -> Table:
    """The main split is filled in last, so that its outputs stand."""
    main = evaluations[main_split(evaluations)]
    alike = {
        split: found
        for split in SPLITS
        if (found := evaluations.get(split)) and (found.kind, found.n_outputs) == (main.kind, main.n_outputs)
    }
    if "val" in alike and alike["val"] is not main and alike["val"].rows_key == main.rows_key:
        del alike["val"]
    scored = {
        split: found for split, found in alike.items() if found is main or split != "train" or not found.is_training
    }
    n_nodes = _n_nodes(scored, main, graphs := main.graphs or naming.graphs)
    if n_nodes is None:
        table = _one_after_another(scored, main)
    else:
        train = alike.get("train")
        is_on_this_graph = train and "train" not in scored and train.is_whole_graph and _fit_together([train, main])
        table = _by_node(scored, main, n_nodes, train if is_on_this_graph else None)
    keys = {split: scored.get(split, alike[split]).rows_key for split in table.items.parts}
    items = replace(table.items, fingerprints=keys, dataset_name=naming.dataset_name, notes=_notes(main))
    items = _with_graph(items, main, graphs, is_by_node=n_nodes is not None)
    return _of_predicted_type(replace(table, items=items))


def _of_predicted_type(table: Table) -> Table:
    """Of a graph that is numbered through, keep the rows of the one type that the splits have."""
    items = table.items
    if (
        items.level != "node"
        or not items.graph
        or len(kept := items.graph.node_tables[items.node_type].ids) == len(items.ids)
    ):
        return table
    places = np.full(len(items.ids), -1)
    places[kept] = np.arange(len(kept))
    fills = [(source, rows[places[old] >= 0], places[old][places[old] >= 0]) for source, rows, old in table.fills]
    parts = {split: places[rows] for split, rows in items.parts.items()}
    # A split file counts the script's own positions, which are these only if the type comes first.
    are_numbered = items.are_numbered and kept[-1] == len(kept) - 1
    return Table(
        replace(items, labels=items.labels[kept], ids=kept, parts=parts, are_numbered=are_numbered), table.main, fills
    )


def _n_nodes(evaluations: Mapping[str, Evaluation], main: Evaluation, graphs: list[Any]) -> int | None:
    """The size of the one graph whose nodes all the splits are, if there is one."""
    if main.level in ("edge", "graph") or not _fit_together(list(evaluations.values())):
        return None
    sizes = {found.n_items for found in evaluations.values() if found.n_items and not found.is_sampled}
    least = 1 + max(int(np.max(found.ids)) for found in evaluations.values() if found.ids is not None)
    node_type = main.known_rows[main.sources[0]].node_type
    if not (whole := [graph.counts[node_type] for graph in typed_graphs(graphs) if node_type in graph.counts]):
        whole = [graph.num_nodes() for graph in graphs if is_dgl_graph(graph)]
        whole += [graph.num_nodes or 0 for graph in graphs if is_pyg_data(graph)]
    return max(sizes, default=max([least, *whole]))


def _fit_together(evaluations: list[Evaluation]) -> bool:
    """Graphs of one size may still be different graphs, as their labels then show."""
    if any(found.ids is None or found.ids.ndim > 1 for found in evaluations):
        return False
    if len({found.n_items for found in evaluations if not found.is_sampled}) > 1:
        return False
    ids = np.concatenate([np.asarray(found.ids) for found in evaluations])
    labels = np.concatenate([found.targets for found in evaluations])
    _, first, inverse = np.unique(ids, return_index=True, return_inverse=True)
    are_whole = [found.is_whole_graph and not found.is_selection for found in evaluations]
    return bool(np.array_equal(labels[first][inverse], labels, equal_nan=True)) and sum(are_whole) < 2


def _by_node(evaluations: Mapping[str, Evaluation], main: Evaluation, n_nodes: int, train: Evaluation | None) -> Table:
    """`train` has the rows of a training pass, whose own outputs are of no use."""
    own = main.targets
    labels = np.full((n_nodes, *own.shape[1:]), UNLABELLED if own.ndim == 1 else np.nan, own.dtype)
    if main.all_labels is not None and len(main.all_labels) == n_nodes:
        labels = as_targets(main.all_labels, main.kind or "classification")
        labels[labels >= max(main.n_outputs, 2) if own.ndim == 1 else []] = UNLABELLED
    everything = np.arange(n_nodes)
    fills, parts = [(main.sources[0], everything, everything)] if main.is_whole_graph else [], Parts()
    for split, found in ({"train": train} if train and main.is_whole_graph else {}).items() | evaluations.items():
        labels[found.ids], parts[split] = found.targets, np.unique(np.asarray(found.ids))
    for found in evaluations.values():
        fills += _fills(found, np.asarray(found.ids))
    parts = {split: parts[split] for split in SPLITS if split in parts}
    return Table(_items(main, labels, everything, parts, are_numbered=main.is_whole_graph), main, fills)


def _one_after_another(evaluations: Mapping[str, Evaluation], main: Evaluation) -> Table:
    """Pairs, graphs, or nodes of several graphs. Graphs keep their numbers in the set, where those differ."""
    found = list(evaluations.values())
    labels = np.concatenate([evaluation.targets for evaluation in found])
    ids = places = np.arange(len(labels))
    known = [evaluation.ids for evaluation in found if evaluation.ids is not None and evaluation.level == main.level]
    if len(known) == len(found) and main.level in ("edge", "graph"):
        joined = np.concatenate(known)
        if joined.ndim == 2:
            ids = joined
        elif len(np.unique(joined)) == len(joined):
            ids, places = np.sort(joined), np.argsort(np.argsort(joined))
    own_places = dict(zip(evaluations, np.split(places, np.cumsum([len(e.labels) for e in found])), strict=False))
    fills = [fill for split, evaluation in evaluations.items() for fill in _fills(evaluation, own_places[split])]
    order, parts = np.argsort(places), {split: np.sort(rows) for split, rows in own_places.items()}
    is_whole_set = main.level == "graph" and len(known) == len(found) > 1 and np.array_equal(ids, np.sort(joined))
    items = _items(main, labels[order], ids, parts, are_numbered=is_whole_set and "train" in parts)
    groups = [comparison.groups for evaluation in found for comparison in evaluation.comparisons]
    if all(own is not None for own in groups):
        items = replace(items, groups=np.concatenate([i * len(labels) + np.asarray(g) for i, g in enumerate(groups)]))
    sizes = [(e.known_rows[piece.scores].sizes or {}, piece.rows) for e in found for piece in e.pieces]
    names = [name for name in ("nodes", "edges") if all(name in known_sizes for known_sizes, _ in sizes)]
    columns = {name: np.concatenate([of_batch[name][rows] for of_batch, rows in sizes])[order] for name in names}
    return Table(replace(items, columns=columns), main, fills)


def _fills(evaluation: Evaluation, places: np.ndarray) -> list[tuple[Value, np.ndarray, np.ndarray]]:
    own_places = np.split(places, np.cumsum([len(piece.rows) for piece in evaluation.pieces]))
    return [(piece.scores, piece.rows, own) for piece, own in zip(evaluation.pieces, own_places, strict=False)]


def _items(main: Evaluation, labels: np.ndarray, ids: np.ndarray, parts: Parts, *, are_numbered: bool) -> Items:
    return Items(
        level=main.level,
        kind=main.kind or "classification",
        labels=labels,
        n_outputs=main.n_outputs,
        ids=ids,
        parts=parts,
        are_numbered=are_numbered,
        are_logits=main.pieces[0].are_logits,
        is_sampled=main.is_sampled,
        model_key=digest_of(np.frombuffer((main.model.signature + main.inputs_key).encode(), np.uint8)),
        layers=main.model.layers,
        device=main.sources[0].tensor.device.type,
    )


def _with_graph(items: Items, main: Evaluation, graphs: list[Any], *, is_by_node: bool) -> Items:
    n_nodes = len(items.labels) if is_by_node else max(known.n_nodes for known in main.known_rows.values())
    is_in_batches = main.is_sampled or (main.sources[0].call.batch or (None, 0))[1] == JOINED
    calls = ancestors(main.sources[:1])
    if is_by_node or items.level == "edge":
        is_partial = is_in_batches or any(known.is_of_sample for known in main.known_rows.values())
        if typed := with_typed_graph(items, main, [] if is_partial else arguments_of(calls), graphs):
            return typed
    if not n_nodes:
        return items
    return with_plain_graph(items, n_nodes, [] if is_in_batches else given_to(main.sources[0]), graphs, calls)


def _notes(main: Evaluation) -> tuple[str, ...]:
    return (
        (f"the script was not seen to score {main.split}, so its mask or index of that name was used",)
        if main.is_by_name
        else ()
    )
