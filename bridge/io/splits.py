"""Read train, val and test from masks, lists of indices or a column, in the usual spellings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bridge.core import SPLITS, InputError, Parts, some
from bridge.core.ids import coded, plain_ids, rows_of
from bridge.core.validation import as_column, is_mask, is_whole, selected_rows
from bridge.io import aliases

MAX_VERSIONS = 1000
_SPELLINGS = {
    **dict.fromkeys(["train", "training", "tr", "trn"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev", "va"], "val"),
    **dict.fromkeys(["test", "testing", "te", "tst"], "test"),
}
_NO_SPLIT = {"", "none", "nan", "na", "n_a", "null", "unused", "unlabeled", "unlabelled", "unassigned", "other", "rest"}
_AROUND = r"masks?|idx|idxs|index|indexes|indices|inds?|ids?|nids?|nodes?|sets?|splits?|is|in|data|ndata"
_JOINED = re.compile(f"(?:is|idx)?(?P<split>{'|'.join(_SPELLINGS)})(?:(?<=...)(?:masks?|idx|index|ids?|nodes|set))?")
_TELLING = {"train", "training", "val", "valid", "test", "split", "fold", "kfold", "mask", "holdout", "heldout"}
_FEW_WORDS = 8
_TRUE, _FALSE = ["true", "t", "yes", "y", "x", "1"], ["false", "f", "no", "n", "", "0"]


@dataclass(frozen=True)
class FoundSplits:
    versions: list[Parts]  # some datasets publish ten; empty if the file has none
    sources: tuple[str, ...]  # the arrays that were read


def split_named(word: str) -> str | None:
    """Return "train", "val" or "test" for a name such as `valid_idx`, `is_train` or `masks.test`."""
    last = aliases.key(word.rpartition(".")[2])
    spelled = last if re.search(r".(mask|idx|index)", last) else aliases.key(word)  # graph.test_mask, not losses.test
    words = [one for one in spelled.split("_") if not re.fullmatch(_AROUND, one)]
    match = _JOINED.fullmatch(words[0]) if len(words) == 1 else None
    return _SPELLINGS[match["split"]] if match else None


def find_splits(
    arrays: Mapping[str, np.ndarray],
    ids: np.ndarray,
    column: str | None = None,
    meanings: Mapping[str, str] | None = None,
) -> FoundSplits:
    """Read the splits of the rows that `ids` names. Lists of indices are lists of those ids."""
    if column == aliases.NONE:
        return FoundSplits([], ())
    parts: dict[str, str] = {}
    if column and not meanings and _is_mask_column(arrays, column := aliases.chosen(arrays, column)):
        arrays, column = {column: arrays[column]}, None
    for name in () if column else arrays:
        if (split := split_named(name)) and parts.setdefault(split, name) != name:
            both = [_versions(arrays[one], ids, one) for one in (parts[split], name)]
            if [rows.tolist() for rows in both[0]] != [rows.tolist() for rows in both[1]]:
                raise InputError(
                    f"{parts[split]!r} and {name!r} give different {split} nodes.", "Keep only one of them."
                )
    if not parts:
        column = aliases.chosen(arrays, column) if column else _split_column(arrays)
    if meanings and (parts or column is None):
        raise InputError(
            "Split values were given, but no split column is read.", "Choose it.", options=["--split-column"]
        )
    if not parts:
        if column is None:
            return FoundSplits([], ())
        return FoundSplits([_from_column(as_column(arrays[column]), column, len(ids), meanings or {})], (column,))
    versions = {split: _versions(arrays[parts[split]], ids, parts[split]) for split in SPLITS if split in parts}
    n_versions = max(map(len, versions.values()))
    if any(len(rows) not in (1, n_versions) for rows in versions.values()):
        raise InputError(f"{some(parts.values())} hold different numbers of splits.", "Save the same number in each.")
    found = [{split: rows[i % len(rows)] for split, rows in versions.items()} for i in range(n_versions)]
    return FoundSplits(found, tuple(name for name in arrays if split_named(name)))


def unread_split(others: Mapping[str, np.ndarray], found: FoundSplits, n_rows: int) -> str | None:
    """Where no test split was found, ask about arrays that look like one under a name that is not understood."""
    if found.versions and "test" in found.versions[0]:
        return None
    alike = [
        name for name, values in others.items() if _could_be_split(name, values, n_rows) or _has_split_words(values)
    ]
    if not alike:
        return None
    return (
        f"{some(map(repr, alike))} may mark a split. Name the masks train_mask, val_mask and test_mask; or choose "
        "the column, or none to count every row (--split-column, or Columns on the page)."
    )


def lone_mask(arrays: Mapping[str, np.ndarray], found: FoundSplits, n_rows: int) -> str | None:
    """Ask where a table's whole split is one column with a bare name. Test may as well be a trial or an exam."""
    if len(found.sources) != 1 or aliases.key(name := found.sources[0]) not in _SPELLINGS:
        return None
    n_marked = sum(map(len, found.versions[0].values()))
    if n_marked == n_rows or any(values.shape != (n_rows,) for values in arrays.values()):
        return None
    return (
        f"{name!r} may mark the {split_named(name)} set, so that only {n_marked:,} of the {n_rows:,} rows count, or "
        "mean something else. Choose it as the split column, or none to count every row "
        "(--split-column, or Columns on the page)."
    )


def _could_be_split(name: str, values: np.ndarray, n_rows: int) -> bool:
    """A few values for each row, or a list of rows, under a telling name. Folds of equal size are all held out."""
    words = set(re.findall(r"[a-z]+", aliases.key(name)))
    if not words & _TELLING or not values.size or not (values.dtype.kind == "T" or is_whole(np.nan_to_num(values))):
        return False
    counts = np.bincount(coded(values.ravel())[1])
    if n_rows not in values.shape:
        return values.ndim == 1 and counts.max() == 1 and bool(words & _SPELLINGS.keys() or "holdout" in words)
    are_folds = words & {"fold", "kfold"} and len(counts) > 2 and counts.min() >= 0.8 * counts.max()
    return 1 < len(counts) <= _FEW_WORDS + 2 and not are_folds


def _is_mask_column(arrays: Mapping[str, np.ndarray], name: str) -> bool:
    values = arrays[name]
    if values.dtype.kind == "T":
        return bool(split_named(name) and np.isin(np.strings.lower(values), _TRUE + _FALSE).all())
    return bool(split_named(name))


def _split_column(arrays: Mapping[str, np.ndarray]) -> str | None:
    """Find the column by its name, or else by its words."""
    if column := aliases.named(arrays, aliases.SPLIT_COLUMN[:1], "split column", "--split-column"):
        return column
    texts = {name: values for name, values in arrays.items() if values.dtype.kind == "T" and values.ndim == 1}
    worded = [name for name, values in texts.items() if any(map(split_named, np.unique(values[:2000]).tolist()))]
    worded = [name for name in worded if _holds_only_splits(texts[name])]
    if len(worded) > 1:
        raise InputError(f"Each of {some(worded)} could be the split.", "Choose one.", options=["--split-column"])
    return worded[0] if worded else aliases.named(arrays, aliases.SPLIT_COLUMN[1:], "split column", "--split-column")


def _has_split_words(values: np.ndarray) -> bool:
    """Say whether a column of few words has one that names a split. Short ones are also states and the like."""
    words = np.unique(values[:2000]).tolist() if values.dtype.kind == "T" and values.ndim == 1 else []
    named = [word for word in words if split_named(word)] if len(words) <= _FEW_WORDS else []
    if len(named) == 1 and len(words) > 2 and aliases.key(named[0]) == "train":
        return False  # beside car and bus
    return any(len(word) > 2 for word in named) or len(named) == len(words) > 0


def _holds_only_splits(values: np.ndarray) -> bool:
    words = np.unique(values).tolist()
    return all(split or aliases.key(word) in _NO_SPLIT for word, split in zip(words, _splits_of(words), strict=True))


def _splits_of(words: list[str]) -> list[str | None]:
    """A holdout is the test set, unless another word is."""
    splits = [split_named(word) for word in words]
    held_out = [bool(re.fullmatch(r"(hold|held)_?out(_set)?", aliases.key(word))) for word in words]
    return (
        splits
        if "test" in splits
        else ["test" if held else split for held, split in zip(held_out, splits, strict=True)]
    )


def _from_column(values: np.ndarray, column: str, n_rows: int, meanings: Mapping[str, str]) -> Parts:
    if values.shape != (n_rows,):
        raise InputError(f"{column!r} has shape {values.shape}, but there are {n_rows:,} nodes.", "Give one for each.")
    if wrong := set(meanings.values()) - {*SPLITS, aliases.NONE}:
        raise InputError(f"{some(wrong)} is no split.", "Give each value one of train, val, test and none.")
    distinct, codes = coded(values)
    words = [aliases.as_text(value) for value in distinct.tolist()]
    splits = [meanings.get(word) or split for word, split in zip(words, _splits_of(words), strict=True)]
    if unknown := [w for w, split in zip(words, splits, strict=True) if not split and aliases.key(w) not in _NO_SPLIT]:
        raise InputError(
            f"{column!r} holds {some(map(repr, unknown))}, which could be any split.",
            f"Say what each means, as in {unknown[0][:20]}=test, or choose no split column.",
            options=["--split-values", "--split-column none"],
        )
    by_row = np.array([SPLITS.index(split) if split in SPLITS else -1 for split in splits], np.int8)[codes]
    return {split: np.flatnonzero(by_row == i) for i, split in enumerate(SPLITS) if split in splits}


def _versions(values: np.ndarray, ids: np.ndarray, name: str) -> list[np.ndarray]:
    values, n_rows = as_column(values), len(ids)
    if values.dtype.kind == "T" and np.isin(words := np.strings.lower(values), _TRUE + _FALSE).all():
        values = np.isin(words, _TRUE)
    elif values.dtype.kind == "f" and len(values) == n_rows and is_mask(filled := np.nan_to_num(values), n_rows):
        values = filled  # a column of 1 and blanks
    if values.ndim == 2 and not 0 < min(values.shape) <= MAX_VERSIONS:
        raise InputError(f"{name!r} has shape {values.shape}.", f"Save one mask, or up to {MAX_VERSIONS:,} of them.")
    if values.ndim == 2:
        by_version = values.T if values.shape[0] == n_rows or values.shape[0] > MAX_VERSIONS else values
        return [rows for one in by_version for rows in _versions(one, ids, name)]
    if values.dtype.kind == "f" and values.ndim == 1:
        values = values[~np.isnan(values)]  # columns of indices, of which the shorter end in blanks
    looks_like_mask = values.dtype.kind != "T" and len(values) > 2 and np.isin(values, (0, 1)).all()
    if values.ndim == 1 and values.dtype != bool and not looks_like_mask and not is_mask(values, n_rows):
        values = rows_of(plain_ids(values, name), ids, repr(name), "the list of nodes")
        if len(values) == n_rows <= 2:
            return [np.unique(values)]
    return [selected_rows(values, n_rows, f"split {name!r}")]
