"""Our checkpoints name nodes, columns and classes by their places in training. Follow those into a dataset."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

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
from bridge.checkpoints.own_format import Metadata, OwnCheckpoint, TrainingData, damaged
from bridge.checkpoints.version_1 import recognised
from bridge.core import SPLITS, AmbiguousError, Dataset, MismatchError, Parts, Targets, counted
from bridge.core.splits import agrees
from bridge.core.targets import as_numbers
from bridge.datasets.catalogue import CATALOGUE
from bridge.datasets.class_count import without_idle_classes
from bridge.datasets.fingerprints import ABSENT, Fingerprints, identify, paired
from bridge.datasets.links import pair_keys
from bridge.models.architecture import NODE_EMBEDDINGS


@dataclass(frozen=True, eq=False)
class Match:
    """What was found when one of our checkpoints met a dataset."""

    own: OwnCheckpoint  # its split and its node embeddings are in the dataset's rows
    dataset: Dataset  # it keeps its rows, and has the model's columns and classes
    seen: Parts  # the split of training, as far as the dataset still holds those items
    keeps_split: bool  # the dataset is, in the main, the one that it was trained on
    why_unknown: str = ""  # why it is not known which items it was trained on
    output_order: np.ndarray | None = None  # puts its classes or targets into the dataset's order
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class _Found:
    """The training data, as it was found in a dataset."""

    dataset: Dataset  # with the model's feature columns
    rows: np.ndarray | None  # where each trained node or graph is now; None if that is not known
    is_vouched_for: bool = True  # something shows that the columns mean what they meant in training
    why_unknown: str = ""
    notes: tuple[str, ...] = ()
    became: dict[int, int] = field(default_factory=dict)  # the class that each trained class is now
    class_names: tuple[str, ...] = ()  # of the nodes in training, if known
    edge_rows: np.ndarray | None = None  # where each trained edge is now, for version 1

    @property
    def is_mostly_same(self) -> bool:
        if self.rows is None:
            return False
        return 2 * int((self.rows != ABSENT).sum()) >= min(len(self.rows), len(self.dataset.labels))


def matched(own: OwnCheckpoint, name: str, dataset: Dataset, given: Parts | None = None) -> Match:
    """Refuse data that the checkpoint does not fit. `given` is the split that the user chose."""
    metadata, task, config = own.metadata, own.metadata.task, own.metadata.config or {}
    trained_on = f"{name} was trained on {metadata.dataset[:80]}"
    if task == "node" and dataset.n_classes > len(metadata.target_names):  # training left out those in no split
        dataset = without_idle_classes(dataset, given)
    found = _find(own, name, dataset, trained_on)
    dataset, notes, output_order = found.dataset, found.notes, None
    targets = {"node": dataset.targets, "graph": dataset.targets, "edge": dataset.edge_targets}.get(task)
    if targets and not config.get("as_numbers"):
        names = metadata.target_names if config else found.class_names or metadata.target_names
        aligned = _aligned(metadata, names, targets, {} if task == "edge" else found.became, trained_on, dataset.name)
        notes, output_order = (*notes, *aligned.notes), aligned.output_order
        dataset = (
            replace(dataset, edge_targets=aligned.targets) if task == "edge" else dataset.with_targets(aligned.targets)
        )
    if NODE_EMBEDDINGS in own.weights:
        own = _with_moved_ids(own, found, trained_on)
    needs_proof = metadata.n_features or (targets and not (found.is_mostly_same or _are_named(metadata)))
    if needs_proof and not (found.is_vouched_for and metadata.n_features):
        _refuse_unless_told(metadata.dataset, dataset, trained_on, is_split_given=given is not None)
    own = _with_moved_split(own, found, name)
    seen = own.parts
    keeps_split = found.is_mostly_same and len(seen.get("test", seen.get("val", ()))) > 0
    if keeps_split and task in ("node", "graph"):
        own = replace(own, parts=_with_new_items(seen, found))
    return Match(own, dataset, seen, keeps_split, found.why_unknown, output_order, notes)


def _are_named(metadata: Metadata) -> bool:
    return metadata.target_kind == "classification" and not all(name.isdigit() for name in metadata.target_names)


def _aligned(
    metadata: Metadata,
    trained_names: tuple[str, ...],
    given: Targets,
    became: dict[int, int],
    trained_on: str,
    name: str,
) -> Aligned:
    if metadata.target_kind == "regression" and given.are_numbered:
        given = as_numbers(given, trained_names[0] if trained_names else "label")
    if metadata.target_kind != given.kind:
        raise MismatchError(
            f"{trained_on} for {metadata.target_kind[:20]}, but {name} has {given.summary} ({given.kind}).",
            "Choose a dataset with the same targets.",
        )
    if given.kind == "classification":
        return aligned_classes(given, trained_names, became, trained_on, name)
    return aligned_targets(given, trained_names, trained_on, name)


def _find(own: OwnCheckpoint, name: str, dataset: Dataset, trained_on: str) -> _Found:
    metadata, unchanged = own.metadata, {number: number for number in range(dataset.n_classes)}
    if own.data and metadata.digest == dataset.content_digest:
        return _Found(dataset, np.arange(len(dataset.labels)), became=unchanged, class_names=metadata.class_names)
    if own.data:
        return _find_by_fingerprints(metadata, own.data, dataset, trained_on)
    if known := recognised(dataset, own, name):
        became = unchanged if known.class_names == dataset.class_names else {}
        return _Found(known.dataset, known.nodes, became=became, class_names=known.class_names, edge_rows=known.edges)
    if metadata.n_features:
        check_width(dataset, metadata.n_features, trained_on)
    why_unknown = (
        f"{trained_on}, whose content differs from that of {dataset.name}, and it is too old to record its nodes or "
        "its columns. Choose a split only if the model saw none of its test items, and the columns are in the same "
        "order. Otherwise train it again."
    )
    has_same_size = len(own.row_order.get("nodes", ())) == dataset.n_nodes
    is_other = _are_two_published(metadata.dataset, dataset)
    return _Found(dataset, None, metadata.dataset == dataset.name or (has_same_size and not is_other), why_unknown)


def _find_by_fingerprints(metadata: Metadata, data: TrainingData, dataset: Dataset, trained_on: str) -> _Found:
    evidence, notes = "values", list[str]()
    if metadata.n_features:
        dataset, evidence, notes = with_trained_columns(dataset, data, metadata.feature_names, trained_on)
    identity = identify(Fingerprints(data.ids, data.features, data.neighbours), data.labels, dataset)
    noun, is_vouched_for = "graph" if dataset.is_graph_set else "node", evidence in ("values", "names")
    if identity is None:
        why_unknown = (
            f"{trained_on}, and neither ids nor features tell which {noun}s of {dataset.name} were in that. Choose a "
            "split only if the model saw none of its test items."
        )
        return _Found(dataset, None, is_vouched_for, why_unknown, tuple(notes), class_names=metadata.class_names)
    n_shared, n_items = identity.n_shared, len(dataset.labels)
    if n_shared < n_items:
        notes.append(f"{counted(n_items - n_shared, noun)} of {n_items:,} are new since training")
    if 0 < n_shared < len(identity.rows):
        notes.append(f"{counted(len(identity.rows) - n_shared, noun)} of the training data are gone")
    found = _Found(dataset, identity.rows, notes=tuple(notes), class_names=metadata.class_names)
    is_vouched_for |= identity.has_same_features or (evidence == "numbers" and found.is_mostly_same)
    return replace(found, is_vouched_for=is_vouched_for, became=renumbered_classes(data, identity, dataset.labels))


def _are_two_published(trained_name: str, dataset: Dataset) -> bool:
    return dataset.published and trained_name in CATALOGUE and trained_name != dataset.name


def _refuse_unless_told(trained_name: str, dataset: Dataset, trained_on: str, *, is_split_given: bool) -> None:
    """Equal widths prove nothing. Where the files do not show that the data is of one kind, only the user can."""
    name = dataset.name
    if _are_two_published(trained_name, dataset):
        raise MismatchError(
            f"{trained_on}, and {name} is another dataset.", f"Choose {trained_name}, or train on {name}."
        )
    if not is_split_given:
        raise AmbiguousError(
            f"{trained_on}, and nothing shows that the columns and classes of {name} mean the same: its values differ, "
            "and no names tell.",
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


def _with_new_items(seen: Parts, found: _Found) -> Parts:
    """Items that are new since training are in no part, unless the dataset has the same split with them in it."""
    is_known = np.zeros(len(found.dataset.labels) + 1, dtype=bool)  # its last cell answers for the absent
    is_known[found.rows] = True
    for parts in found.dataset.splits:
        if parts.keys() == seen.keys() and agrees(seen, {name: rows[is_known[rows]] for name, rows in parts.items()}):
            return parts
    return seen


def _with_moved_ids(own: OwnCheckpoint, found: _Found, trained_on: str) -> OwnCheckpoint:
    rows, table = found.rows, own.weights[NODE_EMBEDDINGS]
    if rows is None or (rows != ABSENT).sum() < found.dataset.n_nodes:
        raise MismatchError(
            f"{trained_on} with one-hot ids, which mean nothing for other nodes, and {found.dataset.name} has nodes "
            "that it does not know.",
            "Give the same graph, or train without ids.",
        )
    if table.ndim != 2 or len(table) < len(rows):
        return own  # evaluation says that the weights do not fit
    kept = np.argsort(rows)[(rows == ABSENT).sum() :]
    moved = torch.cat([table[kept], table[len(rows) :]])  # a virtual node's row comes after the real ones
    return replace(own, weights=own.weights | {NODE_EMBEDDINGS: moved})


def _with_moved_split(own: OwnCheckpoint, found: _Found, name: str) -> OwnCheckpoint:
    """Afterwards the parts hold the dataset's rows of nodes, edges or graphs. For links they hold rows of `pairs`."""
    task, dataset, rows = own.metadata.task, found.dataset, found.rows
    if rows is None:
        return replace(own, parts={}, pairs=None)
    if task not in ("edge", "link"):
        return replace(own, parts=_moved_parts(own.parts, rows, name))
    if task == "edge" and own.data is None:
        edge_rows = np.arange(dataset.edges.index.shape[1]) if found.edge_rows is None else found.edge_rows
        return replace(own, parts=_moved_parts(own.parts, edge_rows, name))
    if own.pairs is None or not _are_rows(own.pairs, len(rows)):
        raise damaged(name, "its pairs are not nodes of the data that it was trained on")
    remains = (rows[own.pairs] != ABSENT).all(axis=0)
    pairs = rows[own.pairs[:, remains]]
    parts = _moved_parts(own.parts, np.where(remains, np.cumsum(remains) - 1, ABSENT), name)
    keys = pair_keys(pairs, dataset.n_nodes)
    if task == "edge":
        is_by_time = (own.metadata.config or {}).get("split_by") == "time"
        if is_by_time and (in_time := _parts_in_time(dataset, keys, parts)):
            parts = in_time
        elif not np.array_equal(pairs, dataset.edges.index[:, : pairs.shape[1]]):
            parts = parts_among(pair_keys(dataset.edges.index, dataset.n_nodes), keys, parts)
        return replace(own, parts=parts, pairs=None)
    if len(np.unique(keys)) < len(keys):
        raise damaged(name, "it lists a pair twice")
    return replace(own, parts=parts, pairs=pairs)


def _parts_in_time(dataset: Dataset, keys: np.ndarray, parts: Parts) -> Parts | None:
    """Carry over a split by time, in which a pair may recur: its earliest edges go to train, and the next to val.

    None unless every edge is found again and the parts then follow each other, as they did.
    """
    times, targets, names = dataset.edges.times, dataset.edge_targets, sorted(parts, key=SPLITS.index)
    if times is None or targets is None or not all(map(len, parts.values())):
        return None
    rows = np.flatnonzero(targets.labelled & ~np.isnan(times))
    rows = rows[np.argsort(times[rows], kind="stable")]
    saved = np.concatenate([keys[parts[name]] for name in names])
    if ABSENT in (places := paired(saved, pair_keys(dataset.edges.index[:, rows], dataset.n_nodes))):
        return None
    found = np.split(rows[places], np.cumsum([len(parts[name]) for name in names])[:-1])
    if any(times[early].max() >= times[late].min() for early, late in pairwise(found)):
        return None
    return dict(zip(names, map(np.sort, found), strict=True))


def parts_among(wanted_keys: np.ndarray, keys: np.ndarray, parts: Parts) -> Parts:
    """Carry a split over from one list of pairs to another. A pair that recurs in time goes to its earliest part."""
    found, is_free = {}, np.ones(len(wanted_keys), dtype=bool)
    for name in sorted(parts, key=SPLITS.index):
        found[name] = np.flatnonzero(is_free & np.isin(wanted_keys, keys[parts[name]]))
        is_free[found[name]] = False
    return found
