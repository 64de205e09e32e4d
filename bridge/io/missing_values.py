"""Codes and masks that mark missing cells among numeric or yes-or-no targets, in prediction files and graphs."""

import re
from collections.abc import Mapping
from typing import Literal

import numpy as np

from bridge.core import InputError, counted, some
from bridge.core.validation import as_column, is_whole
from bridge.io import aliases
from bridge.io.missing import MISSING_CONTROL, is_listed, is_usual_code
from bridge.io.splits import split_named

Verdict = Literal["missing", "real", "open"]
_MANY = 10  # distinct values, from which a target is a measurement and no short scale
_ERROR_RATIO = 4.0  # by which a model's errors on a code exceed its usual ones
_OF_LABELS = r"(?:(?:y|y_true|labels?|targets?|tasks?|loss|sample|eval)_)"
_PRESENT = re.compile(
    rf"{_OF_LABELS}?(?:is_|has_)?(?:w|weights?|masks?|valid|validity|observed|obs|present|available|known|measured"
    r"|labell?ed|not_nan|not_missing)(?:_(?:masks?|matrix|labels?|targets?|y))?|has_(?:labels?|targets?|y)"
)
_ABSENT = re.compile(rf"{_OF_LABELS}?(?:is_?)?(?:missing|nan|na|null|ignored?|invalid|unlabell?ed)(?:_masks?)?")
_SURELY_OF_LABELS = re.compile(r"label|target|^y_|loss|sample_weight")


def without_missing_values(
    targets: np.ndarray, predicted: np.ndarray | None = None, missing: tuple[str, ...] = (), *, is_masked: bool = False
) -> tuple[np.ndarray, list[str]]:
    """Put NaN for the codes among (n, k) numeric targets, and list the codes.

    `missing` holds the user's own codes, or "none". `is_masked` says that a mask has marked the missing cells, so
    that the zeros which remain are real. A value that may be a code is refused only beside `predicted`.

    >>> values, codes = without_missing_values(np.array([[2.5], [-999], [4.0], [0.5]]))
    >>> values[:, 0].tolist(), codes
    ([2.5, nan, 4.0, 0.5], ['-999'])
    """
    targets = targets.astype(np.float64)
    if missing == (aliases.NONE,):
        return targets, []
    listed = is_listed(targets, missing)
    found = set(targets[listed].tolist())
    targets[listed] = np.nan
    may_ask = predicted is not None and not missing
    guesses = [None] * targets.shape[1] if predicted is None else list(predicted.T)
    for column, guess in zip(targets.T, guesses, strict=True):
        while (code := _code_in(column, found, guess if may_ask else None)) is not None:
            column[column == code] = np.nan
            found.add(code)
        if not (is_masked or missing) and _zeros_are_missing(column, guess, may_ask):
            column[column == 0] = np.nan
            found.add(0.0)
    for column in targets.T if found else ():  # a code that one target gave away is a code in the others too
        while (code := _code_in(column, found)) is not None:
            column[column == code] = np.nan
        if 0 in found and _lies_apart_from_zero(column[np.isfinite(column) & (column != 0)]):
            column[column == 0] = np.nan
    return targets, [f"{code:g}" for code in sorted(found)]


def without_missing_ticks(targets: np.ndarray, missing: tuple[str, ...] = ()) -> tuple[np.ndarray, list[str]]:
    """Put NaN for codes such as -100 among (n, k) yes-or-no labels. Other targets come back as they are.

    -1 is a code only if the user says so, since some files write -1 for no and 0 for missing.
    """
    if missing == (aliases.NONE,) or len(distinct := np.unique(targets[targets == targets])) > _MANY:
        return targets, []
    is_code = is_listed(distinct, missing) | np.array([is_usual_code(value) for value in distinct.tolist()], bool)
    rest = set(distinct[~is_code].tolist())
    if not is_code.any() or not (rest <= {0, 1} or rest == {-1, 1}):
        return targets, []
    ticks = np.where(np.isin(targets, distinct[is_code]), np.nan, np.maximum(targets, 0))
    return ticks, [f"{code:g}" for code in distinct[is_code].tolist()]


def find_label_mask(
    arrays: Mapping[str, np.ndarray], targets: np.ndarray, *, are_labels: bool = True
) -> tuple[str, np.ndarray] | None:
    """Find the array of weights or flags that marks missing targets. Return its name, and True for each missing cell.

    `arrays` are the file's others. Where `targets` only lends its shape, `are_labels` is false.
    """
    has_split = any(split_named(name) in ("train", "test") for name in arrays)
    found = {}
    for name, marks in arrays.items():
        if marks.dtype.kind != "T" and not (has_split and split_named(name)):
            cells = _marked_cells(aliases.key(name.rpartition(".")[2]), marks, targets, are_labels, has_split)
            if cells is not None:
                found[name] = cells
    marking = {name: cells for name, cells in found.items() if cells.any()} or found
    if not marking:
        return None
    name, cells = next(iter(marking.items()))
    if any(not np.array_equal(cells, other) for other in marking.values()):
        raise InputError(f"{some(map(repr, marking))} mark different labels as missing.", "Keep only one of them.")
    return name, cells


def _marked_cells(
    key: str, marks: np.ndarray, targets: np.ndarray, are_labels: bool, has_split: bool
) -> np.ndarray | None:
    means_present = bool(_PRESENT.fullmatch(key))
    if not (means_present or _ABSENT.fullmatch(key)):
        return None
    flags, cells = as_column(marks), as_column(targets)
    if flags.shape not in (cells.shape, cells.shape[:1]) or (flags < 0).any():
        return None
    is_binary, is_weight = bool(np.isin(flags, (0, 1)).all()), bool(re.search(r"(^|_)w$|weight", key))
    if not (is_binary or is_weight):
        return None
    is_set = np.nan_to_num(flags) != 0
    is_set = np.broadcast_to(is_set.reshape(len(flags), -1), (len(cells), cells[:1].size)).reshape(cells.shape)
    marked = ~is_set if means_present else is_set
    if are_labels and key.endswith(("mask", "masks")) and _is_filler(cells, ~marked):
        marked = ~marked  # as in a masked array of NumPy's, where True hides a cell
    # One column named weight or valid may describe the rows, so its name or the labels must show what it is for.
    could_be_column = flags.ndim == 1 and not _SURELY_OF_LABELS.search(key)
    could_be_mask = is_binary or key == "w" or marks.ndim == 2
    if could_be_column and not (are_labels and could_be_mask and _is_filler(cells, marked)):
        return None
    if flags.ndim == 1 and has_split and len(np.unique(cells[marked])) > 1:
        return None  # these are real labels, which were only hidden from the model
    return marked.reshape(targets.shape)


def _is_filler(cells: np.ndarray, marked: np.ndarray) -> bool:
    """Say whether the marked cells hold one value, too often for chance, while the others vary."""
    filler, rest = np.unique(cells[marked]), cells[~marked]
    if len(filler) != 1 or len(np.unique(rest)) < 2:
        return False
    return bool(np.mean(cells == filler[0]) ** marked.sum() < 0.01)


def _code_in(column: np.ndarray, known: set[float], predicted: np.ndarray | None = None) -> float | None:
    """Beside `predicted`, ask about a value that may be a code, unless the model foresees it as it does the others."""
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    if len(values) < 3:
        return None
    for end, rest, other_counts in ((0, values[1:], counts[1:]), (-1, values[:-1], counts[:-1])):
        code = float(values[end])
        if code == 0:
            continue
        verdict = _judge_code(code, int(counts[end]), rest, other_counts)
        if verdict == "missing" or (code in known and (is_usual_code(code) or code < 0 <= rest[0])):
            return code
        if verdict == "open" and predicted is not None and _is_unforeseen(code, column, predicted):
            raise _question(code, int(counts[end]))
    return None


def _judge_code(code: float, count: int, rest: np.ndarray, other_counts: np.ndarray) -> Verdict:
    """Judge the lowest or highest value of a target, beside its other distinct values."""
    rest = np.array([value for value in rest[[0, -1]] if not is_usual_code(value)] + rest[1:-1].tolist())
    if len(rest) < 2:
        return "real"
    gap, spread = float(np.abs(rest - code).min()), float(np.ptp(rest))
    is_only_negative, is_repeated, is_measured = code < 0 <= rest.min(), count > 1, len(rest) >= _MANY
    if is_usual_code(code):
        is_far = gap > (spread if is_repeated else 3 * spread)
        if is_far or (is_only_negative and (is_repeated or code <= -99)):
            return "missing"
        return "open" if count > max(2, 2 * other_counts.max()) and gap > 1 else "real"
    if not is_repeated or not is_whole(np.array(code)):
        return "real"
    if is_only_negative and is_measured and (code == -1 or gap > spread):
        return "missing"
    if is_only_negative and rest.max() > -code and (code == -1 or is_measured):
        return "open"
    return "open" if is_measured and count > 2 and gap > 3 * spread else "real"


def _zeros_are_missing(column: np.ndarray, predicted: np.ndarray | None, may_ask: bool) -> bool:
    """Real zeros, as of rain, have small values near them, or the model foresees them. A sensor's gaps have neither."""
    is_zero, is_other = column == 0, np.isfinite(column) & (column != 0)
    values, counts = np.unique(column[is_other], return_counts=True)
    if len(values) < 3 or is_zero.sum() <= max(2, counts[np.abs(values).argmin()]):
        return False
    is_apart = _lies_apart_from_zero(column[is_other])
    if predicted is None:
        return is_apart
    on_zeros = np.abs(predicted[is_zero & np.isfinite(predicted)])
    if len(on_zeros) and np.median(on_zeros) <= np.median(np.abs(column[is_other])) / 2:
        return False
    if not is_apart and may_ask and _is_unforeseen(0, column, predicted):
        raise _question(0, int(is_zero.sum()))
    return is_apart


def _is_unforeseen(value: float, column: np.ndarray, predicted: np.ndarray) -> bool:
    errors = np.abs(predicted - column)
    here, elsewhere = (errors[rows & np.isfinite(errors)] for rows in (column == value, column != value))
    return bool(len(here) and len(elsewhere) and np.median(here) > _ERROR_RATIO * np.median(elsewhere))


def _lies_apart_from_zero(values: np.ndarray) -> bool:
    if len(np.unique(values)) < _MANY or values.min() < 0 < values.max():
        return False
    low, first, third = np.quantile(np.abs(values), [0.05, 0.25, 0.75])
    return bool(low > third - first)


def _question(code: float, count: int) -> InputError:
    return InputError(
        f"{counted(count, 'true value')} are exactly {code:g}, unlike the others, so that may mark a missing value.",
        f"Give {code:g} if it does, and none if they are real (--missing={code:g} or --missing none, "
        f"{MISSING_CONTROL}).",
    )
