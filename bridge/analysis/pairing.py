"""Tell whether two runs were counted on the same items, and line their rows up by id."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from bridge.core import MismatchError, MissingError, Origin, Predictions, counted, some
from bridge.core.digests import digest_of
from bridge.core.ids import alike, coded, positions
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.known_links import joined, relation_columns
from bridge.metrics.links import LinkMetrics

_BY_POSITION = "A file with no ids is paired by position, so give each an id column. "


def data_key(run: Predictions) -> str:
    """Identify the labelled items of every split, whatever the order of the rows and the scores."""
    keys = [f"{split}:{split_key(run, split)}" for split in sorted(run.splits)]
    return digest_of(np.array(keys, dtype=np.dtypes.StringDType()))[:16]


def split_key(run: Predictions, split: str) -> str:
    """Identify one split's labelled items and the train items, which a file of test rows shares with a full one."""
    rows = rows_in(run, split)
    ids = _row_keys(run, rows).astype(np.dtypes.StringDType())
    train_ids = run.id_texts(without_negatives(run, run.train_nodes))
    order = np.argsort(ids, kind="stable")
    labels = run.labels[rows[order]]
    labels = labels.astype(np.int64) if labels.ndim == 1 else np.nan_to_num(labels.astype(np.float32), nan=np.inf)
    parts = [ids[order], labels, np.sort(train_ids, kind="stable")]
    if not run.task.is_node_classification:
        parts += [np.array([run.task.title]), _grouping(run, rows[order])]
    if run.task.is_links and (known := known_in(run, split)).any():  # ranks without them are of another contest
        parts.append(known[order])
    return digest_of(*parts)[:16]


def rows_in(run: Predictions, split: str) -> np.ndarray:
    if split not in run.splits:
        raise MissingError(f"{run.origin.name} has no {split} {run.task.noun}s.", f"Choose from {some(run.splits)}.")
    return run.splits[split]


def check_comparable(runs: Sequence[Predictions], split: str) -> None:
    """Every run must have the split, and the task of the first."""
    for run in runs:
        rows_in(run, split)
        if runs[0].task.title != run.task.title:
            raise mismatch(runs[0], run, f"one is {runs[0].task.title} and the other {run.task.title}")
        if runs[0].labels.shape[1:] != run.labels.shape[1:]:
            raise mismatch(runs[0], run, f"they have {runs[0].n_classes} and {run.n_classes} targets")
        if (runs[0].n_classes == 2) != (run.n_classes == 2):  # F1 is then of one class, or a mean over all
            raise mismatch(runs[0], run, f"they have {runs[0].n_classes} and {run.n_classes} classes")


def paired_positions(a: Predictions, b: Predictions, split: str, *, same_train: bool = True) -> np.ndarray:
    """Return where each of a's items in this split stands among b's, or say why the runs cannot be paired."""
    check_comparable([a, b], split)
    rows_a, rows_b, noun = a.splits[split], b.splits[split], a.task.noun
    train_a, train_b = (without_negatives(run, run.train_nodes) for run in (a, b))
    found = matching_rows(a, rows_a, b, rows_b)
    if len(rows_a) != len(rows_b) or (found < 0).any():
        sizes = f"{len(rows_a):,} and {len(rows_b):,} {a.rows_named(split)}"
        why = f"they have {sizes}, with {(found >= 0).sum():,} in common"
    elif n := int(relabelled(*labels_side_by_side(a, rows_a, b, rows_b[found])).sum()):
        order = "classes" if a.task.has_classes else "targets"
        why = f"their labels, or the order of their {order}, differ on {counted(n, f'{split} {noun}')}"
    elif same_train and not _same_items(a, train_a, b, train_b):
        why = f"they have different train {noun}s ({len(train_a):,} and {len(train_b):,})"
    elif not np.array_equal(_grouping(a, rows_a), _grouping(b, rows_b[found])):
        why = "they rank the true pairs in different groups"
    elif a.task.is_links and not np.array_equal(known_in(a, split), known_in(b, split)[found]):
        why = "they leave out different known links, since only one has the graph or the train pairs"
    else:
        return found
    raise mismatch(a, b, why)


def has_only_row_numbers(run: Predictions) -> bool:
    return run.is_numbered and not (run.origin.has_ids or run.origin.scored_dataset)


def relabelled(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Mark the rows whose labels differ. Numeric targets may have been rounded to float32 on the way."""
    return a != b if a.ndim == 1 else ~np.isclose(a, b, rtol=2e-7, atol=0, equal_nan=True).all(axis=1)


def labels_side_by_side(
    a: Predictions, rows_a: np.ndarray, b: Predictions, rows_b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return both runs' labels. Those of b follow a's order of classes or targets, where their names fit better so.

    Two classes keep their order, since their metrics are those of the second.
    """
    labels_a, labels_b = a.labels[rows_a], b.labels[rows_b]
    if a.class_names == b.class_names or (a.task.has_classes and a.n_classes == 2):
        return labels_a, labels_b
    names_a, names_b = (np.array(run.class_names, dtype=np.dtypes.StringDType()) for run in (a, b))
    places = positions(names_b, names_a)
    by_name = places[labels_b] if a.task.has_classes else labels_b[:, np.argsort(places)]
    if (by_name if a.task.has_classes else places).min() < 0:
        return labels_a, labels_b
    return labels_a, min(by_name, labels_b, key=lambda labels: relabelled(labels_a, labels).sum())


def matching_rows(a: Predictions, rows_a: np.ndarray, b: Predictions, rows_b: np.ndarray) -> np.ndarray:
    """Return where each of these rows of a stands among those of b, or -1.

    A pair under another relation, or at another time, is another row, if both runs write those alike.
    """
    if 1 in (a.ids.ndim, b.ids.ndim):
        return positions(_row_keys(a, rows_a), _row_keys(b, rows_b))
    keys, n = coded(np.concatenate([a.id_texts(rows_a), b.id_texts(rows_b)]))[1], len(rows_a)
    details = list(zip(relation_columns(a), relation_columns(b), strict=False))
    if a.times is not None and b.times is not None and a.times.dtype == b.times.dtype:
        details.append((a.times, b.times))
    for of_a, of_b in details:
        finer = joined(keys, np.concatenate(alike([of_a[rows_a], of_b[rows_b]])))
        keys = finer if np.isin(finer[:n], finer[n:]).any() else keys
    by_time = a.times is not None and b.times is not None
    repeats = [_repeats(a, rows_a, keys[:n], by_time=by_time), _repeats(b, rows_b, keys[n:], by_time=by_time)]
    keys = joined(keys, np.concatenate(repeats))
    return positions(keys[:n], keys[n:])


def _row_keys(run: Predictions, rows: np.ndarray) -> np.ndarray:
    """Return distinct ids."""
    if run.ids.ndim == 1:
        return run.ids[rows]
    texts = run.id_texts(rows)
    return texts + " #" + _repeats(run, rows, coded(texts)[1], by_time=True).astype(texts.dtype)


def _repeats(run: Predictions, rows: np.ndarray, codes: np.ndarray, *, by_time: bool) -> np.ndarray:
    """Number the rows that have one code. A pair can be listed again, as a sampled negative may be."""
    times = [run.times[rows]] if by_time and run.times is not None else []
    groups = [] if run.groups is None or not run.task.is_links else [coded(run.groups[rows])[1]]
    order = np.lexsort((*times, *groups, *run.labels[rows].reshape(len(rows), -1).T, codes))
    repeats = np.empty(len(rows), dtype=np.int64)
    repeats[order] = np.arange(len(rows)) - np.searchsorted(codes[order], codes[order])
    return repeats


def _grouping(run: Predictions, rows: np.ndarray) -> np.ndarray:
    """Name each row's ranking group by the position of its first row, so that the groups' own names do not matter."""
    groups = np.zeros(len(rows)) if run.groups is None or not run.task.is_links else run.groups[rows]
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    return first[codes].astype(np.int64)


def known_in(run: Predictions, split: str) -> np.ndarray:
    known = cast(LinkMetrics, metrics_by_split(run)[split]).known
    return np.zeros(len(run.splits[split]), dtype=bool) if known is None else known


def without_negatives(run: Predictions, rows: np.ndarray) -> np.ndarray:
    """The negatives of links are drawn at random, anew for each training, so only true pairs are held to any rule."""
    return rows[run.labels[rows] == 1] if run.task.is_links else rows


def _same_items(a: Predictions, rows_a: np.ndarray, b: Predictions, rows_b: np.ndarray) -> bool:
    if not (len(rows_a) and len(rows_b)):  # a file of test rows names no train rows
        return True
    return len(rows_a) == len(rows_b) and bool((matching_rows(a, rows_a, b, rows_b) >= 0).all())


def mismatch(a: Predictions, b: Predictions, why: str) -> MismatchError:
    hint = _BY_POSITION if a.task.title == b.task.title and any(map(has_only_row_numbers, (a, b))) else ""
    message = f"{_described(a.origin)} and {_described(b.origin)} cannot be compared: {why}."
    return MismatchError(message, f"{hint}Score both on the same data and split.")


def _described(origin: Origin) -> str:
    split = "" if origin.split_index is None else f", split {origin.split_index}"
    return f"{origin.name} ({origin.dataset}{split})" if origin.dataset else origin.name
