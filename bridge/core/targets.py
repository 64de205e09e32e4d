"""What is to be predicted for each node, edge or graph: one class, several labels, or numbers."""

from dataclasses import dataclass

import numpy as np

from bridge.core.errors import InputError, MismatchError, TooLargeError
from bridge.core.task import TargetKind
from bridge.core.text import counted, is_integer
from bridge.core.validation import MAX_CLASSES, UNLABELLED, as_column, is_one_hot, is_whole, labelled_rows

FEW_CODES = 20  # classes that are numbered by years or the like


@dataclass(frozen=True, eq=False)
class Targets:
    kind: TargetKind
    values: np.ndarray  # (n,) classes with -1 where unlabelled, or else (n, k) floats with NaN
    names: tuple[str, ...]  # of the classes, or of the k targets

    @property
    def labelled(self) -> np.ndarray:
        return labelled_rows(self.values)

    @property
    def strata(self) -> np.ndarray:
        """The classes or, where there are none, one stratum of all the labelled items."""
        return self.values if self.kind == "classification" else np.where(self.labelled, 0, UNLABELLED)

    @property
    def are_numbered(self) -> bool:
        """Whether these are classes whose names are whole numbers."""
        return self.kind == "classification" and all(map(is_integer, self.names))

    @property
    def could_be_positions(self) -> bool:
        """Whether a script could have used the names of these classes as the places of its outputs."""
        return self.are_numbered and all(0 <= int(name) < MAX_CLASSES for name in self.names)

    @property
    def summary(self) -> str:
        if self.kind == "classification":
            return counted(len(self.names), "class", "classes")
        return counted(len(self.names), "label" if self.kind == "multilabel" else "numeric target")


def class_targets(labels: np.ndarray, class_names: tuple[str, ...]) -> Targets | None:
    return Targets("classification", labels, class_names) if class_names else None


def as_numbers(classes: Targets, name: str = "label") -> Targets:
    """Turn numbered classes into one numeric target."""
    return regression_targets(np.array([*map(float, classes.names), np.nan])[classes.values], name)


def as_positions(classes: Targets) -> Targets:
    """Give each numbered class the place that its name says, with empty classes in the gaps.

    >>> spread = as_positions(Targets("classification", np.array([1, -1, 0]), ("1", "3")))
    >>> spread.values.tolist(), spread.names
    ([3, -1, 1], ('0', '1', '2', '3'))
    """
    numbers = [int(name) for name in classes.names]
    if numbers == list(range(len(numbers))):
        return classes
    return Targets("classification", np.array([*numbers, UNLABELLED])[classes.values], number_names(max(numbers) + 1))


def numeric_targets(values: np.ndarray, name: str, names: tuple[str, ...] = ()) -> Targets | None:
    """Read multi-label or regression targets. Return None for what can be classes, one-hot or not.

    >>> [numeric_targets(np.array(y), "y").kind for y in ([0.5, 2.0], [[1, 1], [0, 1]])]
    ['regression', 'multilabel']
    >>> numeric_targets(np.array([[1, 0], [0, 1]]), "y") is None
    True
    """
    values = as_column(values)
    if values.dtype.kind == "T" or not values.size or values.ndim > 2:
        return None
    known = values[values == values]
    if values.ndim == 1:
        return None if _could_be_classes(known) else regression_targets(values, name, names)
    if not np.isin(known, (0, 1)).all():
        if values.dtype.kind == "i" and np.isin(known, (-1, 0, 1)).all():
            raise InputError(f"{name!r} holds -1, 0 and 1.", "Give several labels as 0 or 1, with NaN where unknown.")
        return regression_targets(values, name, names)
    if is_one_hot(values):
        return None
    return Targets("multilabel", values.astype(np.float64), _target_names(values.shape[1], name, names))


def _could_be_classes(known: np.ndarray) -> bool:
    """Large whole numbers, such as years, are classes only where a few of them repeat."""
    if not is_whole(known) or len(np.unique(known[known < 0])) >= 3:
        return False
    if known.max(initial=0) < MAX_CLASSES:
        return True
    counts = np.unique(known, return_counts=True)[1]
    return 1 < len(counts) <= FEW_CODES and (counts.min() > 1 or len(known) >= 5 * len(counts))


def regression_targets(values: np.ndarray, name: str, names: tuple[str, ...] = ()) -> Targets:
    values = values.reshape(len(values), -1).astype(np.float64)
    if np.isinf(values).any():
        raise InputError(f"{name!r} holds infinite targets.", "Correct them, or mark them NaN to leave them out.")
    return Targets("regression", values, _target_names(values.shape[1], name, names))


def _target_names(k: int, name: str, names: tuple[str, ...]) -> tuple[str, ...]:
    if k > MAX_CLASSES:
        raise TooLargeError(f"{name!r} has {k:,} targets, and the limit is {MAX_CLASSES:,}.", "Keep fewer columns.")
    if names and (len(names) != k or len(set(names)) != k):
        raise MismatchError(
            f"{name!r} has {counted(k, 'column')}, which the names do not name once each.", "Correct them."
        )
    return names or ((name,) if k == 1 else tuple(f"{name} {i}" for i in range(k)))


def number_names(n_classes: int) -> tuple[str, ...]:
    return tuple(map(str, range(n_classes)))
