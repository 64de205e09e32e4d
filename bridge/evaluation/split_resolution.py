"""Decide which split a file is counted on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bridge.core import Dataset, InputError, Parts, Split
from bridge.core.splits import agrees, pick_version
from bridge.datasets.splits import SplitChoice, choose_split
from bridge.io.run_names import split_in_name
from bridge.io.splits import find_splits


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


def first_split_number(names: Iterable[str], dataset: Dataset | None) -> int:
    """Files named up to split10, with no split0, count the ten splits of their dataset from 1."""
    numbers = {split_in_name(name) for name in names} - {None}
    return int(dataset is not None and len(numbers) > 1 and len(dataset.splits) in numbers and 0 not in numbers)


def saved_parts(arrays: Mapping[str, np.ndarray], dataset: Dataset) -> Parts | None:
    """Return a checkpoint's rows, or None where there are none, or they are not one split of this graph."""
    if not arrays:
        return None
    try:
        versions = find_splits(arrays, np.arange(dataset.n_nodes)).versions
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
