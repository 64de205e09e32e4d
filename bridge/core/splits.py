"""Which rows are train, val and test."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bridge.core.digests import digest_of
from bridge.core.errors import InputError

SPLITS = ("train", "val", "test")


BY_INTEREST = ("test", "all", "val", "train")  # the splits, in the order in which a reader wants them


Parts = dict[str, np.ndarray]  # the sorted rows of train, val and test
NO_ROWS = np.zeros(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Split:
    parts: Parts
    description: str
    source: Literal["published", "own", "generated", "none"]
    index: int | None = None
    number: int | None = None  # among the several in a file of the user's, which are not the dataset's

    @property
    def digest(self) -> str:
        return digest_of(*(self.parts.get(name, NO_ROWS).astype(np.int64) for name in SPLITS))


def pick_version(versions: list[Parts] | tuple[Parts, ...], index: int, owner: str) -> Parts:
    if not 0 <= index < len(versions):
        choices = "only split 0" if len(versions) == 1 else f"the splits 0 to {len(versions) - 1}"
        raise InputError(f"{owner} has {choices}, so there is no split {index}.", "Choose one that it has.")
    return versions[index]


def agrees(saved: Parts, parts: Parts) -> bool:
    """Say whether each part that was saved holds the same nodes in `parts`."""
    return all(
        name in parts and np.array_equal(np.unique(rows), np.unique(parts[name])) for name, rows in saved.items()
    )


def main_split(splits: Container[str]) -> str:
    return next(name for name in BY_INTEREST if name in splits)


def on_split(split: str) -> str:
    """Say where a figure was counted, unless there is no split to speak of.

    >>> f"Accuracy{on_split('test')}, accuracy{on_split('all')}"
    'Accuracy on test, accuracy'
    """
    return "" if split == "all" else f" on {split}"
