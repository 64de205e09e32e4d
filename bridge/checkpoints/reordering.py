"""Our checkpoints name nodes, columns and classes by their places in training. Follow those into a dataset."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import torch

from bridge.checkpoints.alignment import (
    Aligned,
    aligned_classes,
    aligned_targets,
    check_width,
    renumbered_classes,
    with_trained_columns,
)
from bridge.checkpoints.opening import Checkpoint
from bridge.checkpoints.own_format import OwnMetadata
from bridge.checkpoints.trained_format import SavedModel
from bridge.checkpoints.training_data import Match, TrainingData, damaged
from bridge.checkpoints.version_1 import recognised
from bridge.core import Dataset, InputError, Parts, Targets, counted
from bridge.core.splits import agrees
from bridge.core.targets import as_numbers, number_names
from bridge.datasets.catalogue import CATALOGUE
from bridge.datasets.class_count import with_classes_for, without_idle_classes
from bridge.datasets.earlier_readings import with_earlier_features, with_earlier_targets
from bridge.datasets.identity import ABSENT, identify
from bridge.datasets.links import pair_keys

_ID_TABLE = "encoder.ids"
_ON_GRAPH_SETS = ("graph", "statistic", "isomorphism")


@dataclass(frozen=True, eq=False)
class _Found:
    """The training data, as it was found in a dataset."""

    dataset: Dataset  # with the model's feature columns
    rows: np.ndarray | None  # where each trained node or graph is now; None if that is not known
    is_vouched_for: bool = True  # something shows that the columns mean what they meant in training
    doubt: str = ""
    notes: tuple[str, ...] = ()
    became: dict[int, int] = field(default_factory=dict)  # the class that each trained class is now
    class_names: tuple[str, ...] = ()  # of the nodes in training, if known
    edge_rows: np.ndarray | None = None  # where each trained edge is now, for version 1

    @property
    def is_mostly_same(self) -> bool:
        if self.rows is None:
            return False
        return 2 * int((self.rows != ABSENT).sum()) >= min(len(self.rows), len(self.dataset.labels))


def matched(
    checkpoint: Checkpoint, dataset: Dataset, *, is_split_given: bool = False, given: Parts | None = None
) -> tuple[Checkpoint, Dataset]:
    """Bring a checkpoint and a dataset into agreement. One of our own is refused on data that it does not fit.

    `given` is the split that the user chose. The dataset keeps its rows, and gets the model's columns and
    classes. `Match.output_order` leads back.
    """
    if (saved := checkpoint.trained) is not None:
        if saved.plan.get("task") == "node" and not dataset.is_graph_set:
            dataset = _without_untrained(dataset, len(saved.target_names), given)
        saved, dataset = _matched_model(saved, checkpoint.name, dataset, is_split_given)
        return replace(checkpoint, trained=saved), dataset
    if dataset.is_graph_set or not dataset.class_names:
        return checkpoint, dataset  # evaluation says why this cannot work
    if checkpoint.own:
        return _matched_baseline(checkpoint, checkpoint.own, dataset, is_split_given, given)
    shapes = [weight.shape for weight in checkpoint.weights.values()]
    widths = {shape[0] for shape in shapes if len(shape) == 1} or {size for shape in shapes for size in shape}
    return checkpoint, with_classes_for(dataset, widths, given)


def _without_untrained(dataset: Dataset, n_outputs: int, given: Parts | None) -> Dataset:
    """Training leaves out the classes that are in no split."""
    return without_idle_classes(dataset, given) if dataset.n_classes > n_outputs else dataset


def _matched_baseline(
    checkpoint: Checkpoint, own: OwnMetadata, graph: Dataset, is_split_given: bool, given: Parts | None
) -> tuple[Checkpoint, Dataset]:
    name, trained_on = checkpoint.name, f"{checkpoint.name} was trained on {own.dataset[:80]}"
    matrices = [weight for weight in checkpoint.weights.values() if weight.ndim == 2]
    if not matrices:
        raise damaged(name, "its weights do not fit a GCN")
    n_features, n_outputs = len(own.data.columns) if own.data else len(matrices[0]), matrices[-1].shape[1]
    graph = _without_untrained(graph, n_outputs, given)
    found = _find(own, name, graph, n_features, n_outputs)
    trained_names = found.class_names or number_names(n_outputs)
    targets = Targets("classification", graph.labels, graph.class_names)
    aligned = aligned_classes(targets, trained_names, found.became, trained_on, graph.name)
    _check_vouched_for(found, own.dataset, trained_on, is_split_given)
    dataset, notes = found.dataset.with_targets(aligned.targets), (*found.notes, *aligned.notes)
    is_restandardised = own.scale is not None and own.digest != dataset.content_digest
    if own.scale is not None and dataset.features is not None and is_restandardised:
        dataset = dataset.with_nodes(features=((dataset.features - own.scale[0]) / own.scale[1]).astype(np.float32))
        own = replace(own, settings=own.settings | {"feature_norm": "none"})
        notes += ("the features were standardised first, by the means and standard deviations of training",)
    seen = _moved_parts(checkpoint.splits, found.rows, name)
    match = Match(seen, _keeps_split(found, seen), found.doubt, aligned.output_order, notes)
    splits = _with_new_items(seen, found) if match.keeps_split else {}
    return replace(checkpoint, splits=splits, own=replace(own, digest=dataset.digest, match=match)), dataset


def _matched_model(saved: SavedModel, name: str, dataset: Dataset, is_split_given: bool) -> tuple[SavedModel, Dataset]:
    task, trained_on = saved.plan.get("task"), f"{name} was trained on {saved.dataset[:80]}"
    given = dataset.edge_targets if task == "edge" and not dataset.is_graph_set else dataset.targets
    is_labelled_task = task in ("node", "edge", "graph")
    if (task in _ON_GRAPH_SETS) != dataset.is_graph_set or (is_labelled_task and given is None):
        return saved, dataset  # evaluation says that the dataset does not allow the task
    found = _find(saved, name, dataset, saved.n_features, len(saved.target_names))
    dataset, notes, output_order = found.dataset, found.notes, None
    if is_labelled_task and given and not saved.plan.get("as_numbers"):
        aligned = _aligned(saved, given, {} if task == "edge" else found.became, trained_on, dataset.name)
        notes, output_order = (*notes, *aligned.notes), aligned.output_order
        if task == "edge" and not dataset.is_graph_set:
            dataset = replace(dataset, edge_targets=aligned.targets)
        else:
            dataset = dataset.with_targets(aligned.targets)
    if _ID_TABLE in saved.weights:
        saved = _with_moved_ids(saved, found, trained_on)
    if saved.n_features or (is_labelled_task and not (found.is_mostly_same or _are_named(saved))):
        is_vouched_for = found.is_vouched_for and bool(saved.n_features)
        _check_vouched_for(replace(found, is_vouched_for=is_vouched_for), saved.dataset, trained_on, is_split_given)
    saved = _with_moved_split(saved, found, name)
    match = Match(saved.parts, _keeps_split(found, saved.parts), found.doubt, output_order, notes)
    if match.keeps_split and task in ("node", "graph"):
        saved = replace(saved, parts=_with_new_items(saved.parts, found))
    return replace(saved, match=match), dataset


def _are_named(saved: SavedModel) -> bool:
    return saved.target_kind == "classification" and not all(str(name).isdigit() for name in saved.target_names)


def _aligned(saved: SavedModel, given: Targets, became: dict[int, int], trained_on: str, name: str) -> Aligned:
    trained_names = tuple(map(str, saved.target_names))
    if saved.target_kind == "regression" and given.are_numbered:
        given = as_numbers(given, trained_names[0] if trained_names else "label")
    if saved.target_kind != given.kind:
        raise InputError(
            f"{trained_on} for {saved.target_kind[:20]}, but {name} has {given.summary} ({given.kind}).",
            "Choose a dataset with the same targets.",
        )
    if given.kind == "classification":
        return aligned_classes(given, trained_names, became, trained_on, name)
    return aligned_targets(given, trained_names, trained_on, name)


def _find(ours: OwnMetadata | SavedModel, name: str, dataset: Dataset, n_features: int, n_outputs: int) -> _Found:
    """`n_features` counts those of the dataset's own that the model takes."""
    trained_on = f"{name} was trained on {ours.dataset[:80]}"
    if ours.data:
        if ours.digest != dataset.content_digest:
            return _find_by_fingerprints(ours.data, dataset, n_features > 0, trained_on)
        same = {number: number for number in range(dataset.n_classes)}
        return _Found(dataset, np.arange(len(dataset.labels)), became=same, class_names=ours.data.class_names)
    for now, as_read in _readings(dataset, n_features):
        if known := recognised(as_read, ours.digest, ours.row_order, n_outputs, name):
            then = known.dataset.class_names
            same = {number: number for number in range(len(then))} if then == dataset.class_names else {}
            return _Found(now, known.nodes, became=same, class_names=then, edge_rows=known.edges)
    if n_features:
        check_width(dataset, n_features, trained_on)
    has_same_size = ours.row_order is not None and len(ours.row_order.nodes) == dataset.n_nodes
    doubt = (
        f"{trained_on}, whose content differs from that of {dataset.name}, and it is too old to record its nodes or "
        "its columns. Choose a split only if the model saw none of its test items, and the columns are in the same "
        "order. Otherwise train it again."
    )
    could_be_changed = ours.dataset == dataset.name or (has_same_size and not _are_two_published(ours.dataset, dataset))
    return _Found(dataset, None, is_vouched_for=could_be_changed, doubt=doubt)


def _readings(dataset: Dataset, n_features: int) -> Iterator[tuple[Dataset, Dataset]]:
    """Pair the dataset to count, which has the model's columns, with how version 1 may have read it."""
    if dataset.is_graph_set:
        yield dataset, dataset
        return
    for graph in chain([dataset], with_earlier_features(dataset, n_features)):
        yield from ((graph, as_read) for as_read in with_earlier_targets(graph))


def _find_by_fingerprints(data: TrainingData, dataset: Dataset, uses_features: bool, trained_on: str) -> _Found:
    evidence, notes = "values", list[str]()
    if uses_features:
        dataset, evidence, notes = with_trained_columns(dataset, data, trained_on)
    identity = identify(data.items, data.labels, dataset)
    noun, is_vouched_for = "graph" if data.is_graph_set else "node", evidence in ("values", "names")
    if identity is None:
        doubt = (
            f"{trained_on}, and neither ids nor features tell which {noun}s of {dataset.name} were in that. Choose a "
            "split only if the model saw none of its test items."
        )
        return _Found(dataset, None, is_vouched_for, doubt, tuple(notes), class_names=data.class_names)
    n_shared, n_items = identity.n_shared, len(dataset.labels)
    if n_shared < n_items:
        notes.append(f"{counted(n_items - n_shared, noun)} of {n_items:,} are new since training")
    if 0 < n_shared < len(identity.rows):
        notes.append(f"{counted(len(identity.rows) - n_shared, noun)} of the training data are gone")
    found = _Found(dataset, identity.rows, notes=tuple(notes), class_names=data.class_names)
    is_vouched_for |= identity.has_same_features or (evidence == "numbers" and found.is_mostly_same)
    return replace(found, is_vouched_for=is_vouched_for, became=renumbered_classes(data, identity, dataset.labels))


def _are_two_published(trained_name: str, dataset: Dataset) -> bool:
    return dataset.published and trained_name in CATALOGUE and trained_name != dataset.name


def _check_vouched_for(found: _Found, trained_name: str, trained_on: str, is_split_given: bool) -> None:
    """Equal widths prove nothing. Where the files do not show that the data is of one kind, only the user can."""
    name = found.dataset.name
    if found.is_vouched_for:
        return
    if _are_two_published(trained_name, found.dataset):
        raise InputError(f"{trained_on}, and {name} is another dataset.", f"Choose {trained_name}, or train on {name}.")
    if not is_split_given:
        raise InputError(
            f"{trained_on}, and nothing shows that the columns and classes of {name} mean the same: its values "
            "differ, and no names tell.",
            f"Choose the data that it was trained on. If {name} is of the same kind, with the same order of columns, "
            "say so by choosing its split.",
            options=["--split-index 0"],
        )


def _moved_parts(parts: Parts, rows: np.ndarray | None, name: str) -> Parts:
    if rows is None:
        return {}
    listed = np.concatenate([np.zeros(0, dtype=np.int64), *(part.ravel() for part in parts.values())])
    if not _are_rows(listed, len(rows)) or len(np.unique(listed)) < len(listed):
        raise damaged(name, "its split is not one of the data that it was trained on")
    moved = {part: rows[trained_rows] for part, trained_rows in parts.items()}
    return {part: np.sort(now[now != ABSENT]) for part, now in moved.items()}


def _are_rows(rows: np.ndarray, n_rows: int) -> bool:
    return rows.dtype.kind == "i" and bool(((rows >= 0) & (rows < n_rows)).all())


def _keeps_split(found: _Found, seen: Parts) -> bool:
    return found.is_mostly_same and len(seen.get("test", seen.get("val", ()))) > 0


def _with_new_items(seen: Parts, found: _Found) -> Parts:
    """Items that are new since training are in no part, unless the dataset has the same split with them in it."""
    is_known = np.zeros(len(found.dataset.labels) + 1, dtype=bool)  # its last cell answers for the absent
    is_known[found.rows] = True
    for parts in found.dataset.splits:
        if parts.keys() == seen.keys() and agrees(seen, {name: rows[is_known[rows]] for name, rows in parts.items()}):
            return parts
    return seen


def _with_moved_ids(saved: SavedModel, found: _Found, trained_on: str) -> SavedModel:
    rows, table = found.rows, saved.weights[_ID_TABLE]
    if rows is None or (rows != ABSENT).sum() < found.dataset.n_nodes:
        raise InputError(
            f"{trained_on} with one-hot ids, which mean nothing for other nodes, and {found.dataset.name} has nodes "
            "that it does not know.",
            "Give the same graph, or train without ids.",
        )
    if table.ndim != 2 or len(table) < len(rows):
        return saved  # evaluation says that the weights do not fit
    kept = np.argsort(rows)[(rows == ABSENT).sum() :]
    moved = torch.cat([table[kept], table[len(rows) :]])  # a virtual node's row comes after the real ones
    return replace(saved, weights=saved.weights | {_ID_TABLE: moved})


def _with_moved_split(saved: SavedModel, found: _Found, name: str) -> SavedModel:
    """Afterwards the parts hold the dataset's rows of nodes, edges or graphs. For links they hold rows of `pairs`."""
    task, graph, rows = saved.plan.get("task"), found.dataset, found.rows
    if rows is None:
        return replace(saved, parts={}, pairs=None)
    if task not in ("edge", "link") or graph.is_graph_set:
        return replace(saved, parts=_moved_parts(saved.parts, rows, name))
    if task == "edge" and saved.version == 1:
        edge_rows = np.arange(graph.edges.index.shape[1]) if found.edge_rows is None else found.edge_rows
        return replace(saved, parts=_moved_parts(saved.parts, edge_rows, name))
    if saved.pairs is None or not _are_rows(saved.pairs, len(rows)):
        raise damaged(name, "its pairs are not nodes of the data that it was trained on")
    remains = (rows[saved.pairs] != ABSENT).all(axis=0)
    pairs = rows[saved.pairs[:, remains]]
    parts = _moved_parts(saved.parts, np.where(remains, np.cumsum(remains) - 1, ABSENT), name)
    keys = pair_keys(pairs, graph.n_nodes)
    if task == "edge":
        return replace(saved, parts=parts_among(pair_keys(graph.edges.index, graph.n_nodes), keys, parts), pairs=None)
    if len(np.unique(keys)) < len(keys):
        raise damaged(name, "it lists a pair twice")
    return replace(saved, parts=parts, pairs=pairs)


def parts_among(wanted_keys: np.ndarray, keys: np.ndarray, parts: Parts) -> Parts:
    """Carry a split over from one list of pairs to another."""
    return {name: np.flatnonzero(np.isin(wanted_keys, keys[rows])) for name, rows in parts.items()}
