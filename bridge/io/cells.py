"""Give a column of text cells its type, in the forms in which people save and type numbers."""

import contextlib
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BLANKS = ["", "nan", "na", "n/a", "#n/a", "null", "none", "<na>", "-", "?"]
MAX_EXACT = 2**53  # from here on, a float rounds whole numbers
_SAMPLE = 1000
_FEW = 20
_SHORT = 64  # letters
_WORD = re.compile(r"(?!inf)[a-z]", re.IGNORECASE)
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)%?$"
_NUMBER_LIKE = re.compile(r"[+\-\u2212]?[\d.,]*\d[\d.,]*(e[+-]?\d+)?\s?%?|[+-]?inf|nan|\[.*\]", re.IGNORECASE | re.S)
_OWED = r"^(?:\((\d[\d.,]*)\)|(\d[\d.,]*)-)$"
_ENTRY = r"[+-]?(?:(?:\d++(?:\.\d*+)?|\.\d++)(?:e[+-]?\d++)?|nan|inf)"
_VECTOR = re.compile(rf"\(?{_ENTRY}(?:[,;\s]+{_ENTRY})+[,;]?\)?", re.IGNORECASE)
_SPACED_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}( \d{3})*([.,]\d+)?")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}((,\d{3})*(\.\d+)?|(\.\d{3})*(,\d+)?)")
_DECIMAL_COMMAS = re.compile(r"-?\d+(,\d+)?(e[+-]?\d+)?([; ]+-?\d+(,\d+)?(e[+-]?\d+)?)+", re.IGNORECASE)

# How Python prints a tensor or a NumPy value that was never converted, such as tensor(3, device='cuda:0').
_PRINTED = r"(?:tensor|array|np\.\w+)\((\[[^()]*\]|[^(),]*)(?:,\s*\w+=[^()]*)?\)"


def typed_columns(columns: dict[str, pa.ChunkedArray]) -> dict[str, np.ndarray]:
    return {name: typed(column) for name, column in zip(columns, _ungrouped(list(columns.values())), strict=True)}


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
        pattern = rf"(?i)^(-?\d{{1,3}}|-?[1-9]\d{{0,2}}([{sign}]\d{{3}})+|{'|'.join(map(re.escape, BLANKS))})$"
        all_fit = (pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in (first, cells))
        if pc.any(pc.match_substring(first, sign)).as_py() and all(all_fit):
            return sign
    return ""


def _any_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def looks_like_number(cell: str) -> bool:
    return bool(_NUMBER_LIKE.fullmatch(cell.strip()) or ("." in cell and _VECTOR.fullmatch(cell.strip())))


def typed(cells: pa.ChunkedArray) -> np.ndarray:
    """Return integers, floats (NaN where blank), an (n, k) array for cells that hold lists, or else the text."""
    if len(cells) > _SAMPLE and len(pc.unique(cells[:_SAMPLE])) < _SAMPLE / 4:  # type each word once, not each cell
        encoded = cells.dictionary_encode().combine_chunks()
        if (values := typed_dictionary(encoded.dictionary, encoded.indices.to_numpy())) is not None:
            return values
    return _typed(cells)


def typed_dictionary(words: pa.Array, codes: np.ndarray) -> np.ndarray | None:
    """Type a column that is given as its distinct words and each cell's place among them, unless they are lists."""
    values = _typed(pa.chunked_array([words]))
    return _taken(values, codes) if values.ndim == 1 else None


def _taken(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """NumPy copies bytes of a fixed width several times faster than text, and short plain words fit those."""
    if values.dtype.kind == "T" and all(re.fullmatch(r"[ -~]{0,16}", word) for word in values.tolist()):
        return np.array(values.tolist(), dtype="S").take(codes).astype(values.dtype)
    return values.take(codes)


def _cast(cells: pa.ChunkedArray, kind: pa.DataType) -> np.ndarray:
    cells[:_SAMPLE].cast(kind)  # Arrow would word an error for every cell before it raised one
    return cells.cast(kind).to_numpy()


def _typed(cells: pa.ChunkedArray) -> np.ndarray:
    """Long ids stay text, since the floats that hold blanks would round several of them to one."""
    values = _parsed(cells)
    if values.dtype.kind != "f" or values.ndim > 1 or not (np.abs(values) >= MAX_EXACT).any():
        return values
    ids = pc.if_else(pa.array(np.isnan(values)), "", cells)
    return _text(ids) if pc.all(pc.match_substring_regex(ids, r"^(-?\d+)?$")).as_py() else values


def _parsed(cells: pa.ChunkedArray) -> np.ndarray:
    if _are_codes(cells):
        return _text(cells)
    with contextlib.suppress(pa.ArrowInvalid):
        return _cast(cells, pa.int64())
    with contextlib.suppress(pa.ArrowInvalid):
        return _cast(cells, pa.float64())
    has_word = any(_WORD.match(cell) and cell.lower() not in BLANKS for cell in cells[:_SAMPLE].to_pylist())
    if has_word and not pc.any(pc.match_substring(cells, "(")).as_py():
        return _text(cells)  # one plain word rules out all that follows
    if _any_match(cells, _PRINTED):
        cells = pc.replace_substring_regex(cells, _PRINTED, r"\1")
    if pc.any(pc.starts_with(cells, "[")).as_py() or _are_vectors(cells[:_FEW].to_pylist()):
        return vectors(cells)
    plain = _plainly_spelled(cells)
    blank = pc.is_in(plain, pa.array(BLANKS))
    if len(words := pc.unique(plain)) <= 3 and set(words.to_pylist()) - {""} == {"-", "1"}:
        return _text(cells)  # the dash means no
    plain = _without_thousands(plain, blank)
    if _open_sign(plain) == ",":
        return _text(cells)  # 999 and 1,000: thousands or decimals?
    plain = pc.replace_substring_regex(pc.replace_substring(plain, ",", "."), r"[\s\x{a0}]+%$", "%")
    if not pc.all(pc.or_(blank, pc.match_substring_regex(plain, _NUMBER))).as_py():
        return _text(cells)
    if pc.all(pc.match_substring_regex(plain, r"^-?\d{1,18}$")).as_py():
        return _cast(plain, pa.int64())
    values = pc.utf8_rtrim(pc.if_else(blank, None, plain), "%").cast(pa.float64()).to_numpy()
    return np.where(pc.ends_with(plain, "%").to_numpy(), values / 100, values)


def _plainly_spelled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Undo full-width digits, a typeset minus, and the accountant's (2.7) and 2.7- among other numbers."""
    plain = pc.replace_substring(pc.utf8_lower(cells), "\u2212", "-")
    if _any_match(plain, "[\uff10-\uff19]"):
        plain = pc.utf8_normalize(plain, "NFKC")
    if _any_match(plain, _OWED) and _any_match(plain, r"^\d[\d.,]*$"):
        plain = pc.replace_substring_regex(plain, _OWED, r"-\1\2")
    return plain


def _are_codes(cells: pa.ChunkedArray) -> bool:
    """Codes such as 003831 and 0x1F keep their spelling. Two digits are more likely a class or a month."""
    if any(pc.any(pc.starts_with(cells, prefix)).as_py() for prefix in ("0x", "0X")):
        return True
    if not (pc.all(pc.utf8_is_digit(cells[:_SAMPLE])).as_py() and pc.all(pc.utf8_is_digit(cells)).as_py()):
        return False
    return bool(pc.any(pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 2))).as_py())


def _without_thousands(cells: pa.ChunkedArray, blank: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove separators of thousands where the column leaves no doubt, as with 1,234.5 or 1.234.567 or 1 234."""
    for separator, fraction in ((",", r"\.\d+"), (r"\.", r",\d+"), (r"['\x{a0}\x{202f}]", r"([.,]\d+)?")):
        grouped = rf"^-?[1-9]\d{{0,2}}({separator}\d{{3}})+"
        if _any_match(cells, rf"{grouped}({fraction}|{separator}\d{{3}})$"):
            fits = pc.match_substring_regex(cells, rf"({grouped}|^-?\d+)({fraction})?$")
            if pc.all(pc.or_(fits, blank)).as_py():
                return pc.replace_substring_regex(cells, separator, "")
    return cells


def _are_vectors(cells: list[str]) -> bool:
    """Know fractions that are joined in one cell. Joined whole numbers may as well be tags or a telephone number.

    >>> [_are_vectors([cell]) for cell in ("0.2;0.8", "0.2 0.8", "0.2,0.8", "0,2;0,8", "1,234.5", "1 234,5", "3;17")]
    [True, True, True, True, False, False, False]
    """
    cells = [cell for cell in cells if cell.lower() not in BLANKS]
    numbers = [cell for cell in cells if _SPACED_THOUSANDS.fullmatch(cell) or _GROUPED.fullmatch(cell)]
    has_fractions = any(re.search(r"\d\.|\.\d|\de-", cell) for cell in cells) or _have_decimal_commas(cells)
    return has_fractions and len(numbers) < len(cells) and all(map(_VECTOR.fullmatch, cells))


def _have_decimal_commas(cells: list[str]) -> bool:
    return any("," in cell for cell in cells) and all(map(_DECIMAL_COMMAS.fullmatch, cells))


def vectors(cells: pa.ChunkedArray) -> np.ndarray:
    """Stack cells such as [0.1, 0.9], [0.1 0.9] or 0.1;0.9, with NaN for a blank one."""
    given = ~pc.is_in(pc.utf8_lower(cells), pa.array(BLANKS)).to_numpy()
    inner = pc.utf8_trim(cells.filter(given), "[](),; \n").cast(pa.large_string())
    has_decimal_commas = _have_decimal_commas(inner[:_FEW].to_pylist())
    inner = pc.replace_substring(pc.replace_substring(inner, ",", "." if has_decimal_commas else " "), ";", " ")
    rows = pc.utf8_split_whitespace(inner)
    widths = pc.unique(pc.list_value_length(rows)).to_pylist()
    if len(widths) == 1 and len(cells) * widths[0] <= max(2**24, 100 * cells.nbytes):
        with contextlib.suppress(pa.ArrowInvalid):
            values = _cast(pc.list_flatten(rows), pa.float64())
            matrix = np.full((len(cells), widths[0]), np.nan)
            matrix[given] = values.reshape(-1, widths[0])
            return matrix
    return _text(cells)


def _text(cells: pa.ChunkedArray) -> np.ndarray:
    texts, step = np.empty(len(cells), dtype=np.dtypes.StringDType()), 2**14
    for start in range(0, len(cells), step):
        texts[start : start + step] = _block_of_text(cells[start : start + step].combine_chunks())
    return texts


def _block_of_text(cells: pa.Array) -> np.ndarray:
    """Short ASCII can go as bytes of a fixed width. All else leads through Python's strings, which are large."""
    width = pc.max(pc.binary_length(cells)).as_py()
    if not 0 < width <= _SHORT or not pc.all(pc.ascii_is_printable(cells)).as_py():
        return cells.to_numpy(zero_copy_only=False)
    padded = pc.ascii_rpad(cells, width, "\0").cast(pa.binary(width))
    return np.frombuffer(padded.buffers()[1], f"S{width}", len(padded))
