"""Pick columns out of a table, and tell what their cells hold."""

import fnmatch
import re
from collections.abc import Iterable, Mapping

import numpy as np

from bridge.core import InputError, MissingError, some
from bridge.core.ids import coded
from bridge.core.validation import is_whole
from bridge.io.aliases import NONE, Aliases, key

Table = Mapping[str, np.ndarray]  # a file's columns or arrays, which need not have one length
_SAMPLE = 1000
_PLAIN_NUMBER = re.compile(r"[+-]?[0-9]*[.,]?[0-9]+(e[+-]?[0-9]+)?|nan|-?inf", re.IGNORECASE)
_NUMBER_LIKE = re.compile(r"[-+($€£]*\d[\d.,'\s]*[-)$€£]*")  # with separators of thousands, or as accountants write
_DOTTED = re.compile(r"(?!\d{1,3}(\.\d{3})+$)\d+(\.\d+){2,}")  # a date, a version or an address, and no thousands


def without(table: Table, *names: str | None) -> dict[str, np.ndarray]:
    unwanted = set(names)
    return {name: values for name, values in table.items() if name not in unwanted}


def chosen(table: Table, wanted: str) -> str:
    """Find the column that the user named."""
    found = [wanted] if wanted in table else [name for name in table if key(name) == key(wanted)]
    if len(found) != 1:
        raise MissingError(f"There is no column named {wanted!r}.", f"The file has {some(table, 20)}.")
    return found[0]


def chosen_columns(table: Table, patterns: Iterable[str]) -> list[str]:
    columns: list[str] = []
    for pattern in patterns:
        matches = fnmatch.filter(table, pattern) if "*" in pattern and pattern not in table else []
        if all(name[-1:].isdigit() for name in matches):
            matches.sort(key=lambda name: (len(name), name))
        columns += matches or [chosen(table, pattern)]
    if len(set(columns)) < len(columns):
        raise InputError(f"The choices {some(columns, 12)} name a column twice.", "Choose each once.")
    return columns


def find_column(table: Table, aliases: Aliases, wanted: str | None) -> str | None:
    """Return the user's choice, or else the column of a usual name."""
    if wanted == NONE:
        return None
    return chosen(table, wanted) if wanted else aliases.find(table)


def is_discrete(values: np.ndarray) -> bool:
    """Say whether the cells could be ids or classes: text, or whole numbers and blanks."""
    first_and_all = (values[:_SAMPLE], values)  # a column of scores shows itself at once
    return values.dtype.kind == "T" or all(is_whole(np.nan_to_num(part)) for part in first_and_all)


def is_binary(values: np.ndarray) -> bool:
    """Say whether the cells are 0, 1 or blank."""
    return values.dtype.kind != "T" and bool(np.isin(np.nan_to_num(values), (0, 1)).all())


def is_blank(values: np.ndarray) -> np.ndarray:
    return values == "" if values.dtype.kind == "T" else values != values


def blanked(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    if not cells.any():
        return values
    return np.where(cells, np.array("", values.dtype) if values.dtype.kind == "T" else np.nan, values)


def distinct_fraction(values: np.ndarray) -> float:
    if values.dtype.kind == "i" and values.size:  # a plain sort is ten times as fast as finding each one's place
        ordered = np.sort(values, axis=None)
        return (1 + np.count_nonzero(ordered[1:] != ordered[:-1])) / values.size
    return len(coded(values.ravel())[0]) / max(1, values.size)


def is_number(word: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(word))


def stray_text(values: np.ndarray) -> str | None:
    """Return the cell that keeps a column of numbers from being read as one.

    >>> stray_text(np.array(["0.5", "#DIV/0!", "2"], dtype=np.dtypes.StringDType()))
    '#DIV/0!'
    """
    if values.dtype.kind != "T" or values.ndim != 1:
        return None
    cells = [cell for cell in values.tolist() if cell]
    words = [cell for cell in cells if not _PLAIN_NUMBER.fullmatch(cell)]
    words = words or [cell for cell in cells if "," in cell]  # 1,234 could be thousands or a fraction
    alike = sum(bool(_NUMBER_LIKE.fullmatch(word) and not _DOTTED.fullmatch(word)) for word in words)
    return words[0][:40] if words and len(words) - alike < len(cells) / 2 else None


def as_texts(values: np.ndarray) -> tuple[str, ...]:
    return tuple(map(as_text, values.ravel().tolist()))


def as_text(value: object) -> str:
    """Spell a cell as a name, so that 3, 3.0 and "3" match.

    >>> as_text(3.0), as_text(float("nan")), as_text(" a ")
    ('3', '', 'a')
    """
    if isinstance(value, float):
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    return str(value).strip()
