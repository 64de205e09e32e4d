"""Tell whether two runs were counted on the same items, and line their rows up by id."""

import numpy as np

from bridge.core import InputError, Predictions, counted, some
from bridge.core.digests import digest_of
from bridge.core.ids import coded, positions


def data_key(run: Predictions) -> str:
    """Identify the labelled items of every split, whatever the order of the rows and the scores."""
    keys = [f"{split}:{split_key(run, split)}" for split in sorted(run.splits)]
    return digest_of(np.array(keys, dtype=np.dtypes.StringDType()))[:16]


def split_key(run: Predictions, split: str) -> str:
    """Identify one split's labelled items and the train items, which a file of test rows shares with a full one."""
    rows = rows_in(run, split)
    ids, train_ids = _keys(run, rows).astype(np.dtypes.StringDType()), run.id_texts(_train_rows(run))
    order = np.argsort(ids, kind="stable")
    labels = run.labels[rows[order]]
    labels = labels.astype(np.int64) if labels.ndim == 1 else np.nan_to_num(labels.astype(np.float32), nan=np.inf)
    parts = [ids[order], labels, np.sort(train_ids, kind="stable")]
    if (run.task.level, run.task.kind) != ("node", "classification"):
        parts += [np.array([task_title(run)]), _grouping(run, rows[order])]
    return digest_of(*parts)[:16]


def task_title(run: Predictions) -> str:
    task = "multi-label classification" if run.task.kind == "multilabel" else run.task.kind
    return "link prediction" if run.task.is_links else f"{run.task.level} {task}"


def rows_in(run: Predictions, split: str) -> np.ndarray:
    if split not in run.splits:
        raise InputError(f"{run.origin.name} has no {split} {run.task.noun}s.", f"Choose from {some(run.splits)}.")
    return run.splits[split]


def check_settled(run: Predictions) -> None:
    if run.is_unsettled:
        raise InputError(
            f"{run.origin.name} is unsettled, so it has no one result to count.", "Answer its question first."
        )


def check_same_task(a: Predictions, b: Predictions) -> None:
    if task_title(a) != task_title(b):
        raise _refusal(a, b, f"one is {task_title(a)} and the other {task_title(b)}")
    if a.labels.shape[1:] != b.labels.shape[1:]:
        raise _refusal(a, b, f"they have {a.n_classes} and {b.n_classes} targets")


def paired_positions(a: Predictions, b: Predictions, split: str) -> np.ndarray:
    """Return where each of a's items in this split stands among b's, or say why the runs cannot be paired."""
    check_same_task(a, b)
    rows_a, rows_b, noun = rows_in(a, split), rows_in(b, split), a.task.noun
    found = positions(_keys(a, rows_a), _keys(b, rows_b))
    if len(rows_a) != len(rows_b) or (found < 0).any():
        sizes = f"{len(rows_a):,} and {len(rows_b):,} {a.rows_named(split)}"
        why = f"they have {sizes}, with {(found >= 0).sum():,} in common"
    elif n := int(relabelled(a.labels[rows_a], b.labels[rows_b[found]]).sum()):
        order = "classes" if a.task.has_classes else "targets"
        why = f"their labels, or the order of their {order}, differ on {counted(n, f'{split} {noun}')}"
    elif not _same_train_items(a, b):
        why = f"they have different train {noun}s ({len(_train_rows(a)):,} and {len(_train_rows(b)):,})"
    elif not np.array_equal(_grouping(a, rows_a), _grouping(b, rows_b[found])):
        why = "they rank the true pairs in different groups"
    else:
        return found
    by_position = any(run.is_numbered and not run.origin.dataset for run in (a, b))
    raise _refusal(a, b, why + ". A file with no ids is paired by position, so give each an id column" * by_position)


def relabelled(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Mark the rows whose labels differ. Numeric targets may have been rounded to float32 on the way."""
    return a != b if a.ndim == 1 else ~np.isclose(a, b, rtol=2e-7, atol=0, equal_nan=True).all(axis=1)


def _keys(run: Predictions, rows: np.ndarray) -> np.ndarray:
    """Return distinct ids. A pair can be listed again, as a sampled negative may be, so its repeats are numbered."""
    if run.ids.ndim == 1:
        return run.ids[rows]
    texts = run.id_texts(rows)
    codes = coded(texts)[1]
    groups = [] if run.groups is None else [np.unique(run.groups[rows], return_inverse=True)[1]]
    order = np.lexsort((*groups, *run.labels[rows].reshape(len(rows), -1).T, codes))
    repeats = np.empty(len(rows), dtype=np.int64)
    repeats[order] = np.arange(len(rows)) - np.searchsorted(codes[order], codes[order])
    return texts + " #" + repeats.astype(texts.dtype)


def _grouping(run: Predictions, rows: np.ndarray) -> np.ndarray:
    """Name each row's group by the position of its first row, so that the groups' own names do not matter."""
    groups = np.zeros(len(rows)) if run.groups is None else run.groups[rows]
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    return first[codes].astype(np.int64)


def _train_rows(run: Predictions) -> np.ndarray:
    """Each training of links draws negatives of its own, so only the true pairs must agree."""
    return run.train_nodes[run.labels[run.train_nodes] == 1] if run.task.is_links else run.train_nodes


def _same_train_items(a: Predictions, b: Predictions) -> bool:
    rows_a, rows_b = _train_rows(a), _train_rows(b)
    if not len(rows_a) or not len(rows_b):
        return True  # a file of test rows does not say
    return len(rows_a) == len(rows_b) and bool((positions(_keys(a, rows_a), _keys(b, rows_b)) >= 0).all())


def _refusal(a: Predictions, b: Predictions, why: str) -> InputError:
    return InputError(
        f"{_described(a)} and {_described(b)} cannot be compared: {why}.", "Score both on the same data and split."
    )


def _described(run: Predictions) -> str:
    origin = run.origin
    where = [origin.dataset, None if origin.split_index is None else f"split {origin.split_index}"]
    return f"{origin.name} ({', '.join(filter(None, where))})" if origin.dataset else origin.name
