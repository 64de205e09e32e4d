"""Words and codes that stand where a class is not known. Prediction files and graphs share these rules."""

import re
from collections.abc import Collection

import numpy as np

from bridge.core import UNLABELLED
from bridge.core.ids import coded
from bridge.core.text import is_integer
from bridge.core.validation import is_whole
from bridge.io import aliases
from bridge.io.labels import DASHES, are_positions, known_pair, loosely

EMPTY = "empty"  # among the user's codes: only blank cells are unlabelled
MISSING_CONTROL = "or Missing labels under Columns on the page"
_UNKNOWN = re.compile(
    r"unk|unknown|missing|undefined|unassigned|unspecified|unannotated|unlabell?ed|ignored?|tbd|null|nil|nan|n_a"
    r"|(not?|non)_?(label|labell?ed|known|available|assigned|annotated|data)"
)
_SIGNS = re.compile(r"\?+|\.|--+|\\N|<na>", re.IGNORECASE)
_NINES = re.compile(r"9+(\.9+|\.25)?")
_OTHER_CODES = (-100, 255, -32767, -32768, 32767, 65535, -(2**31), 2**31 - 1)


def is_usual_code(value: float) -> bool:
    """Say whether a number is one that programs write for a missing value.

    >>> [is_usual_code(value) for value in (-100, -999.9, 9999, 1e20, 9, 100)]
    [True, True, True, True, False, False]
    """
    is_nines = bool(_NINES.fullmatch(f"{abs(value):.7g}")) and (value <= -9 or value >= 99)
    return is_nines or value in _OTHER_CODES or abs(value) >= 9e18


def without_missing_labels(
    labels: np.ndarray, classes: Collection[str] = (), missing: tuple[str, ...] = ()
) -> tuple[np.ndarray, list[str]]:
    """Blank the (n,) labels that mean unlabelled, and list them. Text that is then all numbers becomes numbers.

    `classes` are known to be classes, whatever they are called. `missing` holds the user's own codes, or "none".
    -1 stays as it is, since `numbered` reads it. Fractions are left to `without_missing_values`.

    >>> labels, codes = without_missing_labels(np.array(["1", "unknown", "0"], dtype=np.dtypes.StringDType()))
    >>> labels.tolist(), codes
    ([1.0, nan, 0.0], ['unknown'])
    """
    if missing == (aliases.NONE,) or labels.ndim != 1 or labels.dtype == bool:
        return labels, []
    given, kept = {loosely(code) for code in missing}, {loosely(name) for name in classes}
    found: list[str] = []
    if labels.dtype.kind == "T":
        distinct, codes = coded(labels)
        words = [word.strip() for word in distinct.tolist()]
        found = [word for word in words if loosely(word) in given]
        found += [word for word in _missing_words(set(words) - {"", *found}) if loosely(word) not in kept]
        if not found:
            return labels, []
        blanked = set(found)
        words = ["" if word in blanked else word for word in words]
        are_classes = any(loosely(word) in kept and not aliases.is_number(word) for word in words)
        labels = (np.array(words, dtype=labels.dtype) if are_classes else typed_words(words))[codes]
        if labels.dtype.kind == "T":
            return labels, found
    distinct = np.unique(labels[labels == labels])
    numbers = distinct[is_listed(distinct, missing)].tolist()
    if is_whole(rest := np.setdiff1d(distinct, numbers)):
        numbers += [number for number in _missing_numbers(rest) if aliases.as_text(number) not in kept]
    if numbers:
        labels = np.where(np.isin(labels, numbers), np.nan, labels)
    return labels, [*found, *map(aliases.as_text, numbers)]


def is_listed(values: np.ndarray, missing: tuple[str, ...]) -> np.ndarray:
    """Mark the numbers that the user gave as codes. float32 holds -999.9 only roughly."""
    marked = np.zeros(values.shape, dtype=bool)
    for code in filter(aliases.is_number, missing):
        number = float(code.replace(",", "."))
        marked |= (values == number) | (values == float(np.float32(number)))
    return marked


def _missing_words(words: set[str]) -> list[str]:
    """A dash, NA and None are classes in some company: beside +, beside EU and AS, and beside Mild and Severe."""
    found = {
        word
        for word in words
        if _SIGNS.fullmatch(word)
        or _UNKNOWN.fullmatch(aliases.key(word))
        or (is_integer(word) and int(word) < 0 and is_usual_code(int(word)))
    }
    doubtful = {word for word in words - found if word in DASHES or word.lower() in ("na", "none")}
    others = sorted(words - found - doubtful)
    are_complete = len(others) > 1 and bool(known_pair(others) or all(map(aliases.is_number, others)))
    for word in doubtful:
        if word in DASHES:
            is_class = "+" in others or (len(others) == 1 and bool(known_pair([word, *others])))
        elif word.lower() == "na":
            is_class = not are_complete and all(len(other) <= 5 and other.isupper() for other in others)
        else:
            is_class = not are_complete
        if not is_class:
            found.add(word)
    return sorted(found)


def _missing_numbers(distinct: np.ndarray) -> list[float]:
    """Find codes such as -100 and 255 among sorted whole numbers. On a scale from -10 to 10, -9 is a class."""
    negative, rest = distinct[distinct < 0].tolist(), distinct[distinct >= 0]
    found = []
    while len(rest) > 2 and is_usual_code(rest[-1]) and rest[-1] > 2 * int(rest[-2]) + 2:
        found.append(rest[-1].item())
        rest = rest[:-1]
    if not (are_positions(rest) or are_positions(rest - 1)):
        found = [number for number in found if number > 10 * int(rest[-1])]
    codes = [number for number in negative if number != UNLABELLED]
    is_lone = len(negative) == 1 and len(rest) > 1 and are_positions(rest)
    is_mirrored = not are_positions(rest) and any(-number in rest for number in codes)
    return found + codes if is_lone or (all(map(is_usual_code, codes)) and not is_mirrored) else found


def typed_words(words: list[str]) -> np.ndarray:
    """Return numbers if all the words that are not empty spell numbers, and otherwise the text."""
    import pyarrow as pa

    from bridge.io.cells import typed

    values = typed(pa.chunked_array([words], pa.string()))
    return values if values.ndim == 1 else np.array(words, dtype=np.dtypes.StringDType())
