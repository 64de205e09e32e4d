"""Find the table in a grid of text cells, as people save and type them, without its titles and totals, and type it."""

import contextlib
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bridge.core import AmbiguousError, InputError
from bridge.io.source import Source

_BLANKS = ["", "nan", "na", "n/a", "#n/a", "null", "none", "<na>", "-", "?"]
_SAMPLE = 1000
_WORD = re.compile(r"(?!inf)[a-z]", re.IGNORECASE)
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)%?$"
_NUMBER_LIKE = re.compile(r"[+\-\u2212]?[\d.,]*\d[\d.,]*(e[+-]?\d+)?\s?%?|[+-]?inf|nan|\[.*\]", re.IGNORECASE | re.S)
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average", "avg"}
_MOST_ROWS = 3  # of summaries, at the end of a table
_LEAST_ROWS = 20  # from which an untitled row cannot add up by chance

# How Python prints a tensor or a NumPy value that was never converted, such as tensor(3, device='cuda:0').
_PRINTED = r"(?:tensor|array|np\.\w+)\((\[[^()]*\]|[^(),]*)(?:,\s*\w+=[^()]*)?\)"


def first_table_row(rows: Sequence[Sequence[str]]) -> int:
    """Return the position of the header, or else of the first data row, skipping titles and notes above it.

    >>> first_table_row([["My results", "", ""], ["", "", ""], ["id", "y", "p"], ["0", "1", "0.5"], ["1", "0", "0.1"]])
    2
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    numbers = [sum(_is_number(cell) for cell in row) for row in rows]
    data = [i for i, n in enumerate(numbers) if n] or [i for i, n in enumerate(filled) if n]
    if not data:
        return 0
    width = _usual([filled[i] for i in data])
    # A header may lack one name, over a pandas index. Of several text rows, the last one heads the data.
    wide = [i for i, n in enumerate(filled) if n >= width or (n == width - 1 and n and not rows[i][0].strip())]
    first_data = next((i for i in wide if numbers[i]), None)
    if first_data is None or 2 * sum(bool(numbers[i]) for i in wide) < len(wide) - 2:
        return next(i for i in range(len(rows)) if filled[i] >= min(filled[wide[0]], _usual(filled)))  # mostly text
    later = {cell for row in rows[first_data:] if row != rows[wide[0]] for cell in enumerate(row) if cell[1].strip()}
    above = [i for i in wide if i < first_data]
    above = [i for i in above if not later.intersection(enumerate(rows[i]))] or above  # data repeats its words
    header = max(reversed(above), key=filled.__getitem__, default=first_data)
    while header and not above and numbers[header - 1] == filled[header - 1] > 0:
        header -= 1  # no header, and the first rows have gaps
    return header


def _usual(counts: list[int]) -> int:
    return Counter(count for count in reversed(counts) if count).most_common(1)[0][0]


def typed_columns(grid: pa.Table, source: Source) -> dict[str, np.ndarray]:
    """Turn text cells, of which the first row may be a header, into named arrays."""
    cells = [pc.utf8_trim_whitespace(column.fill_null("")) for column in grid.columns]
    filled = [pc.not_equal(column, "").to_numpy(zero_copy_only=False) for column in cells]
    keep = np.any(filled, axis=0)
    cells = [column.filter(keep) for column, used in zip(cells, filled, strict=True) if used.any()]
    if not cells:
        raise source.empty()
    names = [column[0].as_py().lstrip("# ") for column in cells]
    if _is_header(names, [column.slice(1, 50).to_pylist() for column in cells]):
        same = [pc.equal(column, column[0]).to_numpy(zero_copy_only=False) for column in cells]
        is_header = np.all(same, axis=0)  # files that were appended to repeat it
        if all(_is_number(name) for name in names):
            is_header[1:] = False
        cells = [column.filter(~is_header) for column in cells]
        index_name = "level_0" if "index" in names else "index"
        names = [name or (f"Unnamed: {i}" if i else index_name) for i, name in enumerate(names)]
    else:
        names = [f"column {i}" for i in range(len(cells))]
    if not len(cells[0]):
        raise source.empty(" below its header")
    if repeated := [name for name, n in Counter(names).items() if n > 1]:
        raise InputError(f"{source.name} has more than one column named {repeated[0]!r}.", "Rename or remove one.")
    return {name: typed(column) for name, column in zip(names, _ungrouped(cells), strict=True)}


def _ungrouped(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """By itself, a column such as 1,234 and 5,678 could hold thousands or decimals. The table's fractions tell."""
    signs = [_open_sign(column) for column in columns]
    if not any(signs):
        return columns
    samples = [column[:_SAMPLE] for column, sign in zip(columns, signs, strict=True) if not sign]
    used = [sign for sign in ".," if any(_any_match(sample, rf"^-?\d+[{sign}]\d+$") for sample in samples)]
    if len(used) != 1:
        return columns
    return [
        pc.replace_substring(column, sign, "." if sign == used[0] else "") if sign else column
        for column, sign in zip(columns, signs, strict=True)
    ]


def _open_sign(cells: pa.ChunkedArray) -> str:
    """Return the comma or the point if it could separate thousands wherever it stands in these numbers."""
    first = cells[:_SAMPLE]
    for sign in ",.":
        pattern = rf"(?i)^(-?\d{{1,3}}|-?[1-9]\d{{0,2}}([{sign}]\d{{3}})+|{'|'.join(map(re.escape, _BLANKS))})$"
        all_fit = (pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in (first, cells))
        if pc.any(pc.match_substring(first, sign)).as_py() and all(all_fit):
            return sign
    return ""


def _any_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _is_number(cell: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(cell.strip()))


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    named = [cell for cell in first if cell]
    if not any(_is_number(cell) for cell in named):
        return True
    pairs = list(zip(first, below, strict=True))
    if any(cell.lower() not in _BLANKS and not _is_number(cell) and any(map(_is_number, rest)) for cell, rest in pairs):
        return True  # a word above numbers
    # pandas names unnamed columns 0, 1, 2...: a header if an index stands before it or fractions stand below it
    counting = any(named == [str(start + i) for i in range(len(named))] for start in (0, 1)[: len(named)])
    fractions = any(not cell.lstrip("-").isdigit() for rest in below[:2] for cell in rest if cell)  # not edge weights
    return counting and (fractions or not first[0])


def typed(cells: pa.ChunkedArray) -> np.ndarray:
    """Return integers, floats (NaN where blank), an (n, k) array for cells that hold lists, or else the text."""
    if len(cells) > _SAMPLE and len(pc.unique(cells[:_SAMPLE])) < _SAMPLE / 4:  # type each word once, not each cell
        encoded = cells.dictionary_encode().combine_chunks()
        if (values := _typed(pa.chunked_array([encoded.dictionary]))).ndim == 1:
            return _taken(values, encoded.indices.to_numpy())
    return _typed(cells)


def _taken(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """NumPy copies bytes of a fixed width several times faster than text, and short plain words fit those."""
    if values.dtype.kind == "T" and all(re.fullmatch(r"[ -~]{0,16}", word) for word in values.tolist()):
        return np.array(values.tolist(), dtype="S").take(codes).astype(values.dtype)
    return values.take(codes)


def _cast(cells: pa.ChunkedArray, kind: pa.DataType) -> np.ndarray:
    cells[:_SAMPLE].cast(kind)  # Arrow would word an error for every cell before it raised one
    return cells.cast(kind).to_numpy()


def _typed(cells: pa.ChunkedArray) -> np.ndarray:
    if _are_codes(cells):
        return _text(cells)
    with contextlib.suppress(pa.ArrowInvalid):
        return _cast(cells, pa.int64())
    if pc.all(pc.utf8_is_digit(cells)).as_py():
        return _text(cells)  # ids too long for an integer, which a float would round
    with contextlib.suppress(pa.ArrowInvalid):
        return _cast(cells, pa.float64())
    has_word = any(_WORD.match(cell) and cell.lower() not in _BLANKS for cell in cells[:_SAMPLE].to_pylist())
    if has_word and not pc.any(pc.match_substring(cells, "(")).as_py():
        return _text(cells)  # one plain word rules out all that follows
    if _any_match(cells, _PRINTED):
        cells = pc.replace_substring_regex(cells, _PRINTED, r"\1")
    if pc.any(pc.starts_with(cells, "[")).as_py():
        return _lists(cells)
    plain = pc.replace_substring(pc.utf8_lower(cells), "\u2212", "-")
    blank = pc.is_in(plain, pa.array(_BLANKS))
    if len(words := pc.unique(plain)) <= 3 and set(words.to_pylist()) - {""} == {"-", "1"}:
        return _text(cells)  # the dash means no
    plain = _without_thousands(plain, blank)
    if _open_sign(plain) == ",":
        return _text(cells)  # 999 and 1,000: thousands or decimals?
    plain = pc.replace_substring_regex(pc.replace_substring(plain, ",", "."), r"[\s\x{a0}]+%$", "%")
    if not pc.all(pc.or_(blank, pc.match_substring_regex(plain, _NUMBER))).as_py():
        return _text(cells)
    values = pc.utf8_rtrim(pc.if_else(blank, None, plain), "%").cast(pa.float64()).to_numpy()
    return np.where(pc.ends_with(plain, "%").to_numpy(), values / 100, values)


def _are_codes(cells: pa.ChunkedArray) -> bool:
    """Codes such as 003831 and 0x1F keep their spelling. Two digits are more likely a class or a month."""
    if any(pc.any(pc.starts_with(cells, prefix)).as_py() for prefix in ("0x", "0X")):
        return True
    if not (pc.all(pc.utf8_is_digit(cells[:_SAMPLE])).as_py() and pc.all(pc.utf8_is_digit(cells)).as_py()):
        return False
    return bool(pc.any(pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 2))).as_py())


def _without_thousands(cells: pa.ChunkedArray, blank: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove separators of thousands where the column leaves no doubt, as with 1,234.5 or 1.234,5 or 1 234."""
    for separator, fraction in ((",", r"\.\d+"), (r"\.", r",\d+"), (r"['\x{a0}\x{202f}]", r"([.,]\d+)?")):
        grouped = rf"^-?[1-9]\d{{0,2}}({separator}\d{{3}})+"
        if _any_match(cells, f"{grouped}{fraction}$"):
            fits = pc.match_substring_regex(cells, rf"({grouped}|^-?\d+)({fraction})?$")
            if pc.all(pc.or_(fits, blank)).as_py():
                return pc.replace_substring_regex(cells, separator, "")
    return cells


def _lists(cells: pa.ChunkedArray) -> np.ndarray:
    """Stack cells such as [0.1, 0.9] or [0.1 0.9], with NaN for a blank one."""
    given = pc.starts_with(cells, "[").to_numpy()
    rows = [re.split(r"[,;\s]+", cell.strip("[] \n")) for cell in cells.filter(given).to_pylist()]
    blank = pc.is_in(pc.utf8_lower(cells), pa.array(_BLANKS)).to_numpy()
    if (given | blank).all() and len(cells) * len(rows[0]) <= max(2**24, 100 * cells.nbytes):
        with contextlib.suppress(ValueError):
            matrix = np.full((len(cells), len(rows[0])), np.nan)
            matrix[given] = np.array(rows, dtype=np.float64)
            return matrix
    return _text(cells)


def _text(cells: pa.ChunkedArray) -> np.ndarray:
    texts, step = np.empty(len(cells), dtype=np.dtypes.StringDType()), 2**14
    for start in range(0, len(cells), step):  # the way leads through Python's strings, which are large
        texts[start : start + step] = cells[start : start + step].to_numpy()
    return texts


def without_totals(columns: dict[str, np.ndarray], file_name: str) -> tuple[dict[str, np.ndarray], int]:
    """Return the other rows, and how many were left out. A row goes only where its numbers show what it is."""
    lengths = {len(column) for column in columns.values()}
    if len(lengths) != 1 or (n_rows := lengths.pop()) < 3:
        return columns, 0
    flat = [column for column in columns.values() if column.ndim == 1]
    numeric = [column for column in flat if column.dtype.kind in "if"]
    titles = next((_titled_rows(column) for column in flat if column.dtype.kind == "T"), {})
    is_data = np.ones(n_rows, dtype=bool)
    is_data[list(titles)] = False
    totals = [row for row in titles if _n_summaries(numeric, row, is_data, rounding=1e-3)]
    if n_rows - 1 in titles.keys() - totals and flat[0].dtype.kind == "T":
        raise AmbiguousError(
            f"The last row of {file_name} starts with {titles[n_rows - 1]!r}, so it looks like a summary, but it does "
            "not add up.",
            "Remove it, or move it up if it is data.",
        )
    if not totals and _ends_with_a_summary(numeric, n_rows):
        if n_rows < _LEAST_ROWS:
            raise AmbiguousError(
                f"The last row of {file_name} holds the sums or the means of the others.", "Remove it."
            )
        totals = [n_rows - 1]
    if not totals:
        return columns, 0
    return {name: _typed_again(np.delete(column, totals, axis=0)) for name, column in columns.items()}, len(totals)


def _titled_rows(first_text: np.ndarray) -> dict[int, str]:
    """Find a title such as Total in the first row or the last few. A word that repeats is data."""
    rows = {0, *range(max(0, len(first_text) - _MOST_ROWS), len(first_text))}
    titles = {row: str(first_text[row]) for row in rows if first_text[row].lower().rstrip(":") in _TOTALS}
    return {row: title for row, title in titles.items() if (first_text == title).sum() == 1}


def _ends_with_a_summary(numeric: list[np.ndarray], n_rows: int) -> bool:
    """Know a row of totals under any title. In a short table, one column could add up by chance."""
    filled = [column for column in numeric if np.isfinite(column[-1])]
    if n_rows <= 5 or not filled:
        return False
    n_summaries = _n_summaries(filled, n_rows - 1, np.arange(n_rows) < n_rows - 1, rounding=1e-8)
    return n_summaries > len(filled) / 2 and (n_summaries > 1 or n_rows > 50)


def _n_summaries(numeric: list[np.ndarray], row: int, is_data: np.ndarray, rounding: float) -> int:
    """Count the columns in which this row holds the sum or the mean of the data, and no value of the data's."""
    count = 0
    for column in numeric:
        rest, value = column[is_data & np.isfinite(column)], float(column[row])
        total = rest.sum(dtype=np.float64)
        mean = total / max(len(rest), 1) if value % 1 else total  # the middle id is the mean of the others
        is_close = min(abs(value - total), abs(value - mean)) <= rounding * abs(value)
        count += bool(is_close and value not in rest)
    return count


def _typed_again(column: np.ndarray) -> np.ndarray:
    """The title made a column of numbers text."""
    is_text = column.dtype.kind == "T" and column.ndim == 1
    return typed(pa.chunked_array([column.tolist()], pa.string())) if is_text else column
