"""Choose the split that a result is counted on: the user's, a file's own, a dataset's, or a generated one."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np

from bridge.core import SPLITS, AmbiguousError, Dataset, InputError, MismatchError, MissingError, Parts, Split, some
from bridge.core.errors import without_reading_options
from bridge.core.ids import check_no_unused_ids, checked_ids, coded, rows_of
from bridge.core.splits import agrees, pick_version
from bridge.core.validation import MAX_CLASSES, as_column
from bridge.datasets.blocked_splits import split_by_group, split_by_time
from bridge.datasets.link_splits import LinkSplit, find_links
from bridge.datasets.node_ids import has_two_orders
from bridge.io import aliases
from bridge.io.columns import without
from bridge.io.formats import read_arrays
from bridge.io.run_names import split_in_name
from bridge.io.schema import find_ids
from bridge.io.source import Source
from bridge.io.split_lists import listed_by, lists_in
from bridge.io.splits import find_split_columns, find_splits, read_splits
from bridge.io.wrong_files import expecting_arrays

N_FOLDS = 10
_LABEL_NAMES = " ".join(aliases.LABELS[:2]).split()


@dataclass(frozen=True)
class SplitChoice:
    """What the user asked for. `resolve_split` decides what is left open."""

    index: int | None = None
    file: Source | None = None
    seed: int | None = None
    ready: Split | None = None  # one that has been read or generated already
    first_number: int = 0  # from which the names of files count the splits
    by: Literal["time", "group"] | None = None  # generate a split that never parts one; `seed` deals the groups
    cuts: tuple[str, ...] = ()  # the times at which val and test begin, or test alone
    named: int | None = None  # the one that a name gives, which counts where `file` holds several

    def __post_init__(self) -> None:
        if self.cuts and self.by is None:
            object.__setattr__(self, "by", "time")
        flag = "--split-by" if self.by else "--split-seed"
        if self.is_generated and (self.index is not None or self.file):
            options = [flag, "--splits" if self.file else "--split-index"]
            raise InputError(
                "One split is generated, so there is no other to choose.", "Leave out one.", options=options
            )
        if self.by == "time" and self.seed is not None:
            raise InputError(
                "A split by time draws nothing at random.", "Leave out the seed.", options=["--split-seed"]
            )
        if self.by == "group" and self.cuts:
            raise InputError("A split by group is not cut at a time.", "Leave out the times.", options=["--split-at"])

    @property
    def is_generated(self) -> bool:
        """If so, nothing says that a model was trained on it."""
        return self.seed is not None or self.by is not None

    @property
    def deals_rows(self) -> bool:
        return self.seed is not None and self.by is None

    @property
    def is_automatic(self) -> bool:
        return self.index is None and not self.replaces_own

    @property
    def replaces_own(self) -> bool:
        return self.file is not None or self.is_generated or self.ready is not None

    @property
    def key(self) -> tuple[object, ...]:
        """Identify the choice, without holding on to its file."""
        file = self.file and (self.file.name, self.file.digest)
        return self.index, file, self.seed, self.ready and self.ready.digest, self.by, self.cuts, self.named

    def for_file(self, name: str) -> "SplitChoice":
        """On the first of the splits in `file`, gcn_split3.pt would be tested on its training nodes."""
        number = split_in_name(name) if self.file and self.index is None else None
        return self if number is None else replace(self, named=number - self.first_number)

    def on(self, dataset: Dataset) -> Split:
        if self.by:
            return split_by_time(dataset, self.cuts) if self.by == "time" else split_by_group(dataset, self.seed or 0)
        return self.ready or choose_split(dataset, self.index or 0, self.file, self.seed, self.named)

    def unless_automatic(self, dataset: Dataset) -> Split | None:
        return None if self.is_automatic else self.on(dataset)


AUTOMATIC_SPLIT = SplitChoice()


def choose_split(
    dataset: Dataset, index: int = 0, file: Source | None = None, seed: int | None = None, named: int | None = None
) -> Split:
    if file is not None:
        return read_split(file, dataset.ids, dataset.name, index, dataset=dataset, named=named)
    if seed is not None:
        return generated_split(dataset.targets.strata if dataset.targets else dataset.labels, seed)
    if not dataset.splits and index:
        raise MissingError(
            f"{dataset.name} has no splits, so there is no split {index}.",
            "Leave the index out, or give a split of your own.",
            options=["--splits FILE"],
        )
    if not dataset.splits:
        return Split({"all": np.arange(len(dataset.labels))}, "none, so every labelled row is counted", "none")
    parts = pick_version(dataset.splits, index, dataset.name)
    if dataset.is_graph_set:
        words = f"fold {index} (of 0 to {len(dataset.splits) - 1}) of seeded stratified folds, with the next as val"
        return Split(parts, words, "published" if dataset.published else "own", index)
    which = _which(index, len(dataset.splits))
    if dataset.published:
        return Split(parts, f"{which} that comes with {dataset.name}", "published", index)
    return Split(parts, f"{which} in {dataset.name}", "own", index)


def file_splits(versions: list[Parts], name: str) -> list[Split]:
    """Describe the splits that a file of predictions holds."""
    n_splits = len(versions)
    return [
        Split(parts, f"{_which(i, n_splits)} in {name}", "own", i if n_splits > 1 else None)
        for i, parts in enumerate(versions)
    ]


def _which(index: int, n_splits: int) -> str:
    return f"split {index} (of 0 to {n_splits - 1})" if n_splits > 1 else "the split"


def generated_split(labels: np.ndarray, seed: int) -> Split:
    return Split(stratified_parts(labels, seed), f"a stratified 60/20/20 split generated with seed {seed}", "generated")


def read_split(
    file: Source,
    ids: np.ndarray,
    owner: str,
    index: int = 0,
    *,
    dataset: Dataset | None = None,
    named: int | None = None,
) -> Split:
    """Read masks, lists of node ids, or a table with a split column and, if it likes, node ids.

    A file of pairs and their negatives is read as a split of the links of `dataset`. Where a file holds
    several splits, `named` takes the place of `index`.
    """
    hint = "Save it as one table, with a node_id column and a split column that holds train, val and test."
    with without_reading_options(file.name, hint):
        arrays = read_arrays(file)
    with expecting_arrays("split", file.name, arrays), without_reading_options(file.name, hint):
        if dataset and not dataset.is_graph_set and (links := find_links(arrays, dataset, file.name)):
            return LinkSplit(links, f"the links in {file.name}")
        id_column = find_ids(arrays)
        own_ids = checked_ids(arrays[id_column], id_column) if id_column else ids
        rows = rows_of(own_ids, ids, file.name, owner)
        rest = without(arrays, id_column)
        masks, column = find_split_columns(rest)
        found = read_splits(rest, masks, column, listed_by(rest, masks, own_ids, dataset), {})
    with expecting_arrays("split", file.name, arrays):
        if not id_column:
            unused = {name: array for name, array in arrays.items() if name not in found.sources}
            check_no_unused_ids(unused, ids, file.name)
        if not any(versions := found.versions):
            raise MissingError(
                f"{file.name} has no split among {some(arrays)}.",
                "Save train, val and test as masks or indices, or as a table with the columns node_id and split. "
                "For links, save the held-out pairs with their negatives.",
            )
    index = named if named is not None and len(versions) > 1 else index
    parts = pick_version(versions, index, file.name)
    if dataset and not id_column and not lists_in(rest, masks):
        _check_order_is_clear(parts, dataset, file.name)
    if dataset and "train" in parts:  # the labels of the other parts may be hidden
        theirs = [as_column(array) for name, array in arrays.items() if aliases.key(name) in _LABEL_NAMES]
        theirs = [column[parts["train"]] for column in theirs if column.shape == rows.shape]
        if theirs and all(_are_unrelated(column, dataset.labels[rows[parts["train"]]]) for column in theirs):
            raise MismatchError(
                f"The labels in {file.name} do not match those of {owner}, so its nodes are in another order, or "
                "belong to another dataset.",
                "Give the graph that the script used, or add the right node_id column.",
            )
    which, number = (f"split {index} in", index) if len(versions) > 1 else ("the split in", None)
    parts = {name: np.sort(rows[part]) for name, part in parts.items()}
    return Split(parts, f"{which} {file.name}", "own", number=number)


def _check_order_is_clear(parts: Parts, dataset: Dataset, file_name: str) -> None:
    if has_two_orders(dataset) and not any(agrees(parts, known) for known in dataset.splits):
        raise AmbiguousError(
            f"{file_name} has no ids, so its rows could follow the ids of {dataset.name}, or its order of nodes.",
            "Add a node_id column.",
        )


def _are_unrelated(theirs: np.ndarray, ours: np.ndarray) -> bool:
    """Say whether neither set of labels predicts the other. They may be spelled or grouped otherwise, or be noisy."""
    if ours.ndim != 1 or not (ours >= 0).any():
        return False
    theirs, ours = coded(theirs[ours >= 0])[1], ours[ours >= 0]
    if theirs.max() >= MAX_CLASSES:
        return False
    counts = np.zeros((theirs.max() + 1, ours.max() + 1), dtype=np.int64)
    np.add.at(counts, (theirs, ours), 1)
    # Guess each label from the other, and count the mistakes against those of guessing blindly.
    n = len(ours)
    mistakes = ((n - table.max(axis=1).sum(), n - table.sum(axis=0).max()) for table in (counts, counts.T))
    return all(informed > blind / 2 for informed, blind in mistakes)


def stratified_parts(labels: np.ndarray, seed: int, fractions: tuple[float, float] = (0.6, 0.2)) -> Parts:
    """Give train and val their fractions of each class, and test the rest. Every class has a node in train."""
    if seed < 0:
        raise InputError(f"The seed {seed} is negative.", "Choose 0 or more.", options=["--split-seed"])
    if labels.max() < 0:
        raise MissingError("No node has a label, so there is nothing to split.", "Check the labels.")
    random = np.random.default_rng(seed)
    pieces = []
    for c in np.unique(labels[labels >= 0]):
        rows = random.permutation(np.flatnonzero(labels == c))
        pieces.append(np.split(rows, np.maximum(1, np.round(np.cumsum(fractions) * len(rows))).astype(int)))
    return {name: np.sort(np.concatenate([piece[i] for piece in pieces])) for i, name in enumerate(SPLITS)}


def stratified_folds(strata: np.ndarray, seed: int = 0) -> tuple[Parts, ...]:
    """Deal each stratum's items in turn to ten folds. Split i tests on fold i, and validates on the next one.

    >>> [len(rows) for rows in stratified_folds(np.arange(40) % 2)[0].values()]
    [32, 4, 4]
    """
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    n_folds, fold = min(N_FOLDS, len(strata)), np.empty(len(strata), dtype=np.int64)
    fold[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(strata)) % n_folds
    steps = [(fold - i) % n_folds for i in range(n_folds)]
    return tuple(
        {"train": np.flatnonzero(step > 1), "val": np.flatnonzero(step == 1), "test": np.flatnonzero(step == 0)}
        for step in steps
    )


@dataclass(frozen=True, eq=False)
class ResolvedSplit:
    split: Split
    is_own: bool = False  # the split is one that the file holds
    is_given: bool = False  # by the user or the file's name. It then stands, and a sign of a leak is only a warning.
    notes: tuple[str, ...] = ()


def resolve_split(
    dataset: Dataset, file_name: str, choice: SplitChoice, own: Sequence[Split] = (), saved_index: int | None = None
) -> ResolvedSplit:
    """Take the user's split, else one that the file holds (`own`), else one of the dataset's.

    Where there are several, the index is the user's, else the one in the file's name, else the one in a checkpoint's
    saved arguments (`saved_index`), else 0. On another split, gcn_split3.pt would be tested on its training nodes.
    """
    if choice.replaces_own:
        return ResolvedSplit(choice.on(dataset), is_given=True)

    def at(index: int) -> Split:
        if not own:
            return choose_split(dataset, index)
        # Beside a file's only split, an index says which of the dataset's splits that is.
        index = 0 if len(own) == 1 and dataset.splits else index
        pick_version([split.parts for split in own], index, file_name)
        return own[index]

    n_splits, number = len(own or dataset.splits), split_in_name(file_name)
    if choice.index is not None:
        return ResolvedSplit(at(choice.index), bool(own), is_given=True)
    if n_splits > 1 and number is not None:
        index = number - choice.first_number
        note = f"the names count the splits from {choice.first_number}, so this is split {index}"
        return ResolvedSplit(at(index), bool(own), is_given=True, notes=(note,) if choice.first_number else ())
    index = saved_index if saved_index is not None and 0 <= saved_index < n_splits else 0
    return ResolvedSplit(at(index), bool(own))


def first_split_number(names: Iterable[str], dataset: Dataset | None, file: Source | None = None) -> int:
    """Files named up to split10, with no split0, count the ten splits of their dataset, or of `file`, from 1."""
    numbers = {number for name in names if (number := split_in_name(name)) is not None}
    if dataset is None or len(numbers) < 2 or 0 in numbers:
        return 0
    if file is None:
        return int(len(dataset.splits) in numbers)
    with suppress(InputError):
        choose_split(dataset, file=file, named=max(numbers))
        return 0
    return 1


def saved_parts(arrays: Mapping[str, np.ndarray], dataset: Dataset) -> Parts | None:
    """Return a checkpoint's rows, or None where there are none, or they are not one split of this graph."""
    if not arrays:
        return None
    try:
        versions = find_splits(arrays, np.arange(len(dataset.ids))).versions
    except InputError:
        return None
    if len(versions) != 1 or any(np.intersect1d(a, b).size for a, b in combinations(versions[0].values(), 2)):
        return None
    return versions[0]


def checkpoint_splits(saved: Parts | None, dataset: Dataset, file_name: str) -> list[Split]:
    """Describe the saved rows for `resolve_split`: as the dataset's split that they agree with, if there is one."""
    if saved is None:
        return []
    for index, parts in enumerate(dataset.splits):
        if agrees(saved, parts):
            return [choose_split(dataset, index)]
    if "test" not in saved and dataset.splits:  # nothing to count on
        return [choose_split(dataset)]
    return [Split(saved, f"the split saved in {file_name}", "own")]
