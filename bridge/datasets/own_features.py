"""Find the features among a user's arrays, or among the columns of a node table."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bridge.core import InputError, counted, some
from bridge.io import aliases

FEATURE_COLUMN = re.compile(r"(x|f|w|feat|feature|attr)_?\d+|feat(ure)?_.+")
FEATURE_NAMES = ("feature_names feat_names x_names",)
_MATRIX_NAME = re.compile(r"(node_)?(feat|feature|emb|embedding|vec|vector)s?|x")
_ID_NAME = re.compile(r"(.+_)?(ids?|idx|index|key|row|serial|phone|ssn|mrn|isbn|sku|pmid)(_?(no|nr|num|number))?")
_LOOSE_ID_NAME = re.compile(r".*id|(.+_)?(no|nr|code|node|account)|(account|customer|user|record)_(num|number)")
_LABEL_NAME = re.compile(r"(.+_)?(label|class|target|category|y)(_.+)?")
_JOINED_NUMBERS = re.compile(r"[(\[{]?[-+.\d][-+.\de]*([,;|\s]+[-+.\d][-+.\de]*)+[,;|\s]*[)\]}]?", re.IGNORECASE)
_FEW = 10  # nodes, among which any column of whole numbers could be all different, or consecutive
Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Features:
    values: np.ndarray | None  # (n_nodes, n_features) float32
    sources: tuple[str, ...]  # the arrays or columns that hold them
    column_names: tuple[str, ...]
    notes: tuple[str, ...]


def read_features(arrays: Arrays, labels: np.ndarray, name: str, *, table: bool) -> Features:
    """`arrays` are those that have no other role, and `labels` has each node's class or -1."""
    listing = None if table else aliases.named(arrays, FEATURE_NAMES, "feature names")
    listed = tuple(map(aliases.as_text, arrays[listing].ravel().tolist())) if listing else ()
    arrays = {key: _unjoined(key, values) if table else values for key, values in arrays.items() if key != listing}
    sources, notes = _named_sources(arrays, table), []
    if table and not sources:
        _check_are_numbers(arrays, list(arrays))
        numeric = [key for key, values in arrays.items() if values.dtype.kind != "T" and len(values) == len(labels)]
        ids = [key for key in numeric if _is_id(key, arrays[key])]
        copies = [key for key in numeric if _repeats_labels(key, arrays[key], labels)]
        sources = [key for key in numeric if key not in (*ids, *copies)]
        notes += [f"ids, and so no features: {some(ids)}"] if ids else []
        notes += [f"the labels again, and so no features: {some(copies)}"] if copies else []
    if not sources:
        return Features(None, (), (), ("no features", *notes))
    values = _stacked([arrays[key] for key in sources], len(labels), name)
    if listing and not len(listed) == len(set(listed)) == values.shape[1]:
        raise InputError(
            f"In {name}, {listing!r} does not name the {values.shape[1]:,} features once each.", "Correct or remove it."
        )
    column_names = listed or (_column_names(arrays, sources) if table else ())
    used = (*sources, listing) if listing else tuple(sources)
    return Features(values, used, column_names, (f"features from {some(sources, 3)}", *notes))


def _named_sources(arrays: Arrays, table: bool) -> list[str]:
    """Return one matrix, or else the columns that are named as features."""
    matrices = [key for key, values in arrays.items() if values.ndim > 1 or not table]
    if matrix := aliases.named(matrices, aliases.FEATURES, "features"):
        return [matrix]
    return named_features(arrays)


def named_features(arrays: Arrays) -> list[str]:
    """List the columns that are named like feat_0 or x1, in the order of their numbers."""
    named = [key for key in arrays if FEATURE_COLUMN.fullmatch(aliases.key(key))]
    _check_are_numbers(arrays, named)
    if named and all(key[-1].isdigit() for key in named) and len({key.rstrip("0123456789") for key in named}) == 1:
        return sorted(named, key=lambda key: int(re.split(r"\D", key)[-1]))
    return named


def _check_are_numbers(arrays: Arrays, keys: list[str]) -> None:
    for key in keys:
        if stray := aliases.stray_text(arrays[key]):
            raise InputError(f"The feature {key!r} holds text such as {stray!r}.", "Give plain numbers, or remove it.")


def _unjoined(key: str, column: np.ndarray) -> np.ndarray:
    """Turn cells such as `0.1 0.2 0.3` or `0|1|1` into a matrix. A column named `features` must be one."""
    if column.dtype.kind != "T" or column.ndim != 1 or not len(column):
        return column
    is_named, first = bool(_MATRIX_NAME.fullmatch(aliases.key(key))), str(column[0])
    if is_named and re.fullmatch(r"[01]{3,}", first):
        rows = [list(cell) for cell in column.tolist()]
    elif is_named or _JOINED_NUMBERS.fullmatch(first):
        rows = [_cells(cell) for cell in column.tolist()]
    else:
        return column
    widths = {len(row) for row in rows}
    if not is_named and (len(widths - {0}) > 1 or (len(rows[0]) < 4 and "." not in first)):
        return column  # tags, or a telephone number
    if len(widths) > 1:
        raise InputError(
            f"The cells of {key!r} hold from {min(widths):,} to {max(widths):,} values.",
            "Give every node the same number of features, with 0 for what it lacks, or rename the column so that it "
            "is not read as features.",
        )
    try:
        return np.array(rows, dtype=np.float64)
    except ValueError as error:
        if not is_named:
            return column
        raise InputError(
            f"The column {key!r} does not hold numbers alone ({str(error)[-60:]}).",
            "Give plain numbers, or rename it so that it is not read as features.",
        ) from error


def _cells(joined: str) -> list[str]:
    joined = joined.strip("()[]{} ,;|")
    if re.search(r"[;|]|\d\s+[-+.\d]", joined):  # then a comma can only be a decimal one
        return [cell.replace(",", ".") for cell in re.split(r"[;|\s]+", joined)]
    return re.split(r"[,\s]+", joined) if joined else []


def _is_id(key: str, column: np.ndarray) -> bool:
    """Know a second id, or a row number, by its name or by numbering the nodes without a gap."""
    known = column[np.isfinite(column)] if column.ndim == 1 else np.zeros(0)
    if not len(known) or column.dtype == bool or (known != np.round(known)).any():
        return False
    n_distinct, word = len(np.unique(known)), aliases.key(key)
    if _ID_NAME.fullmatch(word):
        return n_distinct > 0.9 * len(known)
    is_consecutive = np.ptp(known) + 1 == n_distinct and "rank" not in word
    return n_distinct == len(column) and len(column) >= _FEW and bool(is_consecutive or _LOOSE_ID_NAME.fullmatch(word))


def _repeats_labels(key: str, column: np.ndarray, labels: np.ndarray) -> bool:
    """Know a column such as `class_id` beside `label`, from which a model would read the answer."""
    if column.ndim != 1 or not _LABEL_NAME.fullmatch(aliases.key(key)) or (labels >= 0).sum() < _FEW:
        return False
    pairs = np.unique(np.stack([column[labels >= 0], labels[labels >= 0]]), axis=1)
    return pairs.shape[1] == len(np.unique(pairs[0])) == len(np.unique(pairs[1]))


def _column_names(arrays: Arrays, sources: list[str]) -> tuple[str, ...]:
    if len(sources) == 1 and arrays[sources[0]].ndim > 1:
        return ()
    shapes = {key: arrays[key].shape[1:] for key in sources}
    return tuple(f"{key} {i}" if shape else key for key, shape in shapes.items() for i in range(*shape or (1,)))


def _stacked(parts: list[np.ndarray], n_nodes: int, name: str) -> np.ndarray:
    if any(part.dtype.kind == "T" or part.ndim > 2 or len(part) != n_nodes for part in parts):
        raise InputError(f"{name}: the features must be numbers, with one row for each of the {n_nodes:,} nodes.")
    with np.errstate(over="ignore"):
        features = np.concatenate([part.reshape(n_nodes, -1) for part in parts], axis=1, dtype=np.float32)
    if n_bad := int((~np.isfinite(features).all(axis=1)).sum()):
        raise InputError(f"{name} has missing or infinite features for {counted(n_bad, 'node')}.", "Fill them in.")
    return features
