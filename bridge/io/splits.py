"""Read train, val and test from masks, lists of indices or a column, in the usual spellings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bridge.core import SPLITS, AmbiguousError, InputError, MismatchError, MissingError, Parts, some
from bridge.core.ids import coded, plain_ids, rows_of
from bridge.core.validation import as_column, is_mask, selected_rows
from bridge.io import aliases
from bridge.io.aliases import SPLIT_WORDS
from bridge.io.columns import Table, as_texts, chosen, is_binary, is_discrete

MAX_VERSIONS = 1000
_NO_SPLIT = {"", "none", "nan", "na", "n_a", "null", "unused", "unlabeled", "unlabelled", "unassigned", "other", "rest"}
_JOINED = re.compile(f"(?:is|idx)?(?P<split>{'|'.join(SPLIT_WORDS)})(?:(?<=...)(?:masks?|idx|index|ids?|nodes|set))?")
_HOLDOUT = re.compile(r"(hold|held)_?out(_set)?")
_FEW_WORDS = 8
_TRUE, _FALSE = ["true", "t", "yes", "y", "x", "1"], ["false", "f", "no", "n", "", "0"]


@dataclass(frozen=True)
class FoundSplits:
    versions: list[Parts]  # some datasets publish ten; empty if the file has none
    sources: tuple[str, ...]  # the arrays that were read


def split_named(word: str) -> str | None:
    """Return "train", "val" or "test" for a name such as `valid_idx`, `is_train` or `masks.test`."""
    last = aliases.last_key(word)
    spelled = last if re.search(r".(mask|idx|index)", last) else aliases.key(word)  # graph.test_mask, not losses.test
    words = [part for part in spelled.split("_") if not re.fullmatch(aliases.AROUND_SPLIT, part)]
    match = _JOINED.fullmatch(words[0]) if len(words) == 1 else None
    return SPLIT_WORDS[match["split"]] if match else None


def looks_like_mask(values: np.ndarray) -> bool:
    """Tell a mask of any length from a list of nodes, which would not repeat 0 or 1."""
    return values.dtype == bool or (len(values) > 2 and is_binary(values))


def find_splits(arrays: Table, ids: np.ndarray) -> FoundSplits:
    """Read whatever splits have usual names."""
    return read_splits(arrays, *find_split_columns(arrays), ids, {})


def find_split_columns(
    table: Table, wanted: str | None = None, *, has_meanings: bool = False
) -> tuple[tuple[str, ...], str | None]:
    """Name the masks or lists of indices, or else the one column that holds each row's split."""
    if wanted == aliases.NONE:
        return (), None
    if wanted:
        name = chosen(table, wanted)
        is_mask_column = split_named(name) and (table[name].dtype.kind != "T" or _are_ticks(table[name]))
        return ((name,), None) if is_mask_column and not has_meanings else ((), name)
    masks = tuple(filter(split_named, table))
    column = None if masks else _split_column(table)
    if has_meanings and column is None:
        raise MissingError(
            "Split values were given, but no split column is read.", "Choose it.", options=["--split-column"]
        )
    return masks, column


def read_splits(
    table: Table, masks: tuple[str, ...], column: str | None, ids: np.ndarray, meanings: Mapping[str, str]
) -> FoundSplits:
    """Read the splits of the rows that `ids` names. Lists of indices are lists of those ids."""
    if column is not None:
        return FoundSplits([_from_column(as_column(table[column]), column, len(ids), meanings)], (column,))
    versions: dict[str, list[np.ndarray]] = {}
    for split in SPLITS:
        names = [name for name in masks if split_named(name) == split]
        for name in names:
            found = _versions(table[name], ids, name)
            first = versions.setdefault(split, found)
            if len(first) != len(found) or not all(map(np.array_equal, first, found)):
                raise MismatchError(
                    f"{names[0]!r} and {name!r} give different {split} nodes.", "Keep only one of them."
                )
    n_versions = max(map(len, versions.values()), default=0)
    if any(len(rows) not in (1, n_versions) for rows in versions.values()):
        raise MismatchError(f"{some(masks)} hold different numbers of splits.", "Save the same number in each.")
    parts = [{split: rows[i % len(rows)] for split, rows in versions.items()} for i in range(n_versions)]
    return FoundSplits(parts, masks)


def unread_split(others: Table, found: FoundSplits, n_rows: int) -> AmbiguousError | None:
    """Where no test split was found, ask about arrays that look like one under a name that is not understood."""
    if found.versions and "test" in found.versions[0]:
        return None
    others = {name: as_column(values) for name, values in others.items()}
    alike = [name for name in others if _could_be_split(name, others[name], n_rows) or _has_split_words(others[name])]
    if not alike:
        return None
    return AmbiguousError(
        f"{some(map(repr, alike))} may mark a split.",
        "Name the masks train_mask, val_mask and test_mask; or choose the column, or none to count every row.",
        options=["--split-column"],
    )


def lone_mask(table: Table, found: FoundSplits, n_rows: int) -> AmbiguousError | None:
    """Ask where a table's whole split is one column with a bare name. Test may as well be a trial or an exam."""
    if len(found.sources) != 1 or aliases.key(name := found.sources[0]) not in SPLIT_WORDS:
        return None
    n_marked = sum(map(len, found.versions[0].values()))
    if n_marked == n_rows or any(values.shape != (n_rows,) for values in table.values()):
        return None
    return AmbiguousError(
        f"{name!r} may mark the {split_named(name)} set, so that only {n_marked:,} of the {n_rows:,} rows count, or "
        "mean something else.",
        "Choose it as the split column, or none to count every row.",
        options=["--split-column"],
    )


def _could_be_split(name: str, values: np.ndarray, n_rows: int) -> bool:
    """A few values for each row, or a list of rows, under a telling name. Folds of equal size are all held out."""
    words = set(re.findall(r"[a-z]+", aliases.key(name)))
    if not words & aliases.SIGNS_OF_A_SPLIT or not values.size or not is_discrete(values):
        return False
    counts = np.bincount(coded(values.ravel())[1])
    if n_rows not in values.shape:
        return values.ndim == 1 and counts.max() == 1 and bool(words & SPLIT_WORDS.keys() or "holdout" in words)
    are_folds = words & {"fold", "kfold"} and len(counts) > 2 and counts.min() >= 0.8 * counts.max()
    return 1 < len(counts) <= _FEW_WORDS + 2 and not are_folds


def _are_ticks(words: np.ndarray) -> bool:
    return bool(np.isin(np.strings.lower(words), _TRUE + _FALSE).all())


def _split_column(table: Table) -> str | None:
    """Find the column by its name, or else by its words."""
    if column := aliases.SPLIT_COLUMN.find(table):
        return column
    worded = [name for name, values in table.items() if any(map(split_named, _first_words(values)))]
    worded = [name for name in worded if _holds_only_splits(table[name])]
    if len(worded) > 1:
        raise AmbiguousError(f"Each of {some(worded)} could be the split.", "Choose one.", options=["--split-column"])
    return worded[0] if worded else aliases.LOOSE_SPLIT_COLUMN.find(table)


def _first_words(values: np.ndarray) -> list[str]:
    return np.unique(values[:2000]).tolist() if values.dtype.kind == "T" and values.ndim == 1 else []


def _has_split_words(values: np.ndarray) -> bool:
    """Say whether a column of few words has one that names a split. Short ones are also states and the like."""
    words = _first_words(values)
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
    if "test" in splits:
        return splits
    return ["test" if _HOLDOUT.fullmatch(aliases.key(word)) else split_named(word) for word in words]


def _from_column(values: np.ndarray, column: str, n_rows: int, meanings: Mapping[str, str]) -> Parts:
    if values.shape != (n_rows,):
        raise MismatchError(
            f"{column!r} has shape {values.shape}, but there are {n_rows:,} nodes.", "Give one for each."
        )
    meanings = {word: split_named(split) or split.lower() for word, split in meanings.items()}
    if wrong := set(meanings.values()) - {*SPLITS, aliases.NONE}:
        raise InputError(f"{some(wrong)} is no split.", "Give each value one of train, val, test and none.")
    distinct, codes = coded(values)
    words = list(as_texts(distinct))
    meant = {word.casefold(): split for word, split in meanings.items()}
    splits = [
        meanings.get(word) or meant.get(word.casefold()) or split
        for word, split in zip(words, _splits_of(words), strict=True)
    ]
    if unknown := [w for w, split in zip(words, splits, strict=True) if not split and aliases.key(w) not in _NO_SPLIT]:
        raise AmbiguousError(
            f"{column!r} holds {some(map(repr, unknown))}, which could be any split.",
            f"Say what each means, as in {unknown[0][:20]}=test, or choose no split column.",
            options=["--split-values", "--split-column none"],
        )
    by_row = np.array([SPLITS.index(split) if split in SPLITS else -1 for split in splits], np.int8)[codes]
    return {split: np.flatnonzero(by_row == i) for i, split in enumerate(SPLITS) if split in splits}


def _versions(values: np.ndarray, ids: np.ndarray, name: str) -> list[np.ndarray]:
    values, n_rows = as_column(values), len(ids)
    if values.dtype.kind == "T" and _are_ticks(values):
        values = np.isin(np.strings.lower(values), _TRUE)
    elif values.dtype.kind == "f" and len(values) == n_rows and is_mask(filled := np.nan_to_num(values), n_rows):
        values = filled  # a column of 1 and blanks
    if values.ndim == 2 and not 0 < min(values.shape) <= MAX_VERSIONS:
        raise InputError(f"{name!r} has shape {values.shape}.", f"Save one mask, or up to {MAX_VERSIONS:,} of them.")
    if values.ndim == 2:
        by_version = values.T if values.shape[0] == n_rows or values.shape[0] > MAX_VERSIONS else values
        return [rows for version in by_version for rows in _versions(version, ids, name)]
    if values.dtype.kind == "f" and values.ndim == 1:
        values = values[~np.isnan(values)]  # columns of indices, of which the shorter end in blanks
    if values.ndim == 1 and not looks_like_mask(values) and not is_mask(values, n_rows):
        values = rows_of(plain_ids(values, name), ids, repr(name), "the list of nodes")
        if len(values) == n_rows <= 2:
            return [np.unique(values)]
    return [selected_rows(values, n_rows, f"split {name!r}")]
