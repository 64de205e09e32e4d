"""Splits that never part rows of one time, or of one group."""

from collections.abc import Sequence

import numpy as np

from bridge.core import SPLITS, Dataset, InputError, MissingError, Parts, Split, counted
from bridge.core.ids import coded
from bridge.io.columns import is_blank
from bridge.io.times import time_text, times_like

FRACTIONS = (0.6, 0.2)


def split_by_time(dataset: Dataset, cuts: Sequence[str] = ()) -> Split:
    """`cuts` are the times at which val and test begin, or test alone. Without them, the parts are about 60/20/20."""
    if (times := dataset.nodes.times) is None or dataset.is_graph_set:
        message = f"The rows of {dataset.name} have no times to split them by."
        raise MissingError(message, "Choose their column.", options=["--time", "--dataset-time"])
    parts = _parts_at(times, _labelled(dataset), cuts) if cuts else parts_by_time(times, _labelled(dataset))
    return described_by_time(parts, times)


def described_by_time(parts: Parts, times: np.ndarray) -> Split:
    starts = [f"{name} from {time_text(times[rows].min())}" for name, rows in parts.items() if name != "train"]
    return Split(parts, f"a split by time generated here, with {' and '.join(starts)}", "generated")


def split_by_group(dataset: Dataset, seed: int) -> Split:
    if (groups := dataset.nodes.groups) is None or dataset.is_graph_set:
        message = f"The rows of {dataset.name} have no groups to split them by."
        raise MissingError(message, "Choose their column.", options=["--groups", "--dataset-groups"])
    if seed < 0:
        raise InputError(f"The seed {seed} is negative.", "Choose 0 or more.", options=["--split-seed"])
    parts = parts_by_group(groups, _labelled(dataset), seed)
    return Split(parts, f"a 60/20/20 split by group generated with seed {seed}", "generated")


def _labelled(dataset: Dataset) -> np.ndarray:
    return dataset.targets.labelled if dataset.targets else np.ones(dataset.n_nodes, dtype=bool)


def _parts_at(times: np.ndarray, usable: np.ndarray, cuts: Sequence[str]) -> Parts:
    starts, rows = times_like(cuts, times), np.flatnonzero(usable & ~np.isnan(times))
    if len(starts) > 2 or (starts[1:] <= starts[:-1]).any() or np.isnan(starts).any():
        message = f"A split cannot be cut at {', '.join(cuts)[:80]}."
        raise InputError(message, "Give the start of val and then of test, or of test alone.", options=["--split-at"])
    place = np.searchsorted(starts, times[rows], side="right")
    parts = {name: rows[place == i] for i, name in enumerate(SPLITS if len(starts) == 2 else ("train", "test"))}
    if empty := [name for name, members in parts.items() if not len(members)]:
        span = (
            f"run from {time_text(times[rows].min())} to {time_text(times[rows].max())}" if len(rows) else "are blank"
        )
        message = f"The times of the labelled rows {span}, so that {empty[0]} would be empty."
        raise InputError(message, "Cut between those.", options=["--split-at"])
    return parts


def parts_by_time(times: np.ndarray, usable: np.ndarray, fractions: tuple[float, float] = FRACTIONS) -> Parts:
    """Give train the earliest of the `usable` rows, and test the latest. A row with no time is in no part.

    >>> [rows.tolist() for rows in parts_by_time(np.array([3, 1, 1, 2, 1.0]), np.ones(5, dtype=bool)).values()]
    [[1, 2, 4], [3], [0]]
    """
    rows = np.flatnonzero(usable & ~np.isnan(times))
    return _cut(rows, np.unique(times[rows], return_inverse=True)[1], fractions, "time")


def parts_by_group(groups: np.ndarray, usable: np.ndarray, seed: int) -> Parts:
    """Deal whole groups to the parts in a seeded order. A row with no group is a group by itself."""
    rows = np.flatnonzero(usable)
    codes = coded(np.where(is_blank(groups[rows]), -1 - np.arange(len(rows)), coded(groups[rows])[1]))[1]
    return _cut(rows, np.random.default_rng(seed).permutation(codes.max(initial=-1) + 1)[codes], FRACTIONS, "group")


def _cut(rows: np.ndarray, blocks: np.ndarray, fractions: tuple[float, float], noun: str) -> Parts:
    """Cut between numbered blocks, as near to the fractions as leaves each part one block."""
    ends = np.bincount(blocks).cumsum()
    if len(ends) < len(SPLITS):
        raise InputError(
            f"The labelled rows have {counted(len(ends), noun)}, and a split by {noun} needs three.",
            "Choose another split.",
            options=["--split-by"],
        )
    last_train, last_val = (int(np.abs(ends - fraction * len(rows)).argmin()) for fraction in np.cumsum(fractions))
    last_train = min(last_train, len(ends) - 3)
    part = np.searchsorted([last_train, min(max(last_val, last_train + 1), len(ends) - 2)], blocks)
    return {name: rows[part == i] for i, name in enumerate(SPLITS)}
