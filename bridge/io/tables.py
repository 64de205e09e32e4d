"""Read delimited text and Excel sheets into named columns."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bridge.core import AmbiguousError, DamagedError, some
from bridge.io.cells import first_table_row, typed_columns
from bridge.io.source import TEXT_CELL_BYTES, Source

_SAMPLE_ROWS = 200
_SAMPLE_LETTERS = 5_000_000
_SHEET_ROWS = 2**20  # the most that Excel allows
_XML_COST = 8  # parsing XML takes several times its size
_DELIMITERS = "\t;|, "  # on a tie the first wins: commas may be decimal, and spaces may be in names
_COMMENTS = re.compile(r"((?:[#%]+(?: .*)?|%%.*)\n)+")

csv.field_size_limit(2**31 - 1)  # under the wrong delimiter, a wide row is one field


def read_delimited(source: Source) -> dict[str, np.ndarray]:
    text = text_of(source)
    text = re.sub(r"(?m)^(sep=.|[\s,;|]*)\n", "", text[:100_000]) + text[100_000:]
    with source.parsing("a table of text"):
        lines = _first_lines(text := _without_comments(text))
        delimiter = _delimiter(lines)
        if delimiter == " ":
            text = re.sub(r"(?m)^(# *| +)| +$|(?<= ) +", "", text)
            lines = _first_lines(text)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = [(row, reader.line_num) for row in reader]
        if not rows:
            raise source.empty()
        start = first_table_row([row for row, _ in rows])
        source.check_width(len(rows[start][0]))
        skipped = sum(map(len, lines[: rows[start - 1][1]])) if start else 0
        return typed_columns(_grid(text[skipped:], delimiter, len(rows[start][0]), source.name), source)


def _without_comments(text: str) -> str:
    """Drop the lines of # or % at the top. The last is the header if it is as wide as the table, as NumPy's is."""
    if not (found := _COMMENTS.match(text)) or found.end() == len(text):
        return text
    lines = _first_lines(text[found.end() :])
    delimiter = _delimiter(lines)
    last = re.sub(r"^[#%]+ +", "", found[1]) if delimiter == " " else found[1]
    widths = [len(row) for row in csv.reader((line.strip() for line in (last, *lines)), delimiter=delimiter)]
    return text[found.end() :] if widths[0] not in widths[1:] else last + text[found.end() :]


def _first_lines(text: str) -> list[str]:
    """Return whole lines, and fewer of them where they are long."""
    end = text.find("\n", _SAMPLE_LETTERS) + 1 or len(text)
    return list(itertools.islice(io.StringIO(text[:end]), _SAMPLE_ROWS))


def text_of(source: Source) -> str:
    """Decode the encodings in which Excel saves. Detectors misread a short file with one accent or one euro sign."""
    with source.parsing("text"):
        content = source.read()
        is_utf_16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        try:
            text = content.decode("utf-16" if is_utf_16 else "utf-8-sig")
        except UnicodeDecodeError:
            text = content.decode("cp1252", errors="backslashreplace")
    if "\0" in text:
        raise DamagedError(f"{source.name} is not text.", "Save it as UTF-8, or give it the ending of its real format.")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n\x1a") + "\n"


def _delimiter(lines: list[str]) -> str:
    """Pick the delimiter that splits the most lines into the same number of fields."""

    def agreeing(delimiter: str) -> list[int]:
        rows = csv.reader((line.strip(" \n") for line in lines), delimiter=delimiter, skipinitialspace=True)
        widths = [len(row) for row in rows]
        usual = Counter(reversed(widths)).most_common(1)[0][0]
        return [i for i, width in enumerate(widths) if width == usual > 1]

    found = {delimiter: agreeing(delimiter) for delimiter in _DELIMITERS} if lines else {"": []}
    if not (most := max(map(len, found.values()))):
        return "\t"  # a single column
    likely = [delimiter for delimiter, rows in found.items() if len(rows) >= 0.8 * most]
    # A sign that is in every row but not in the header, as in a column of tags, is not the delimiter.
    best = min(likely, key=lambda delimiter: (delimiter == " ", found[delimiter][0]))
    is_name_above_number = re.fullmatch(r"\w+\n-?\d+(,\d+)?((?i:e).*)?\n", "".join(lines[:2]))
    if best == "," and is_name_above_number and all(line.count(",") <= 1 for line in lines):
        return "\t"  # a single column with decimal commas
    return best


def _grid(text: str, delimiter: str, width: int, file_name: str) -> pa.Table:
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f"{delimiter} \t") or row.text.startswith("#"):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(i) for i in range(width)]
    try:
        return pyarrow.csv.read_csv(
            io.BytesIO(re.sub(r'(?<=[,;]) +(?=")', "", text).encode() if ' "' in text else text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**26),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise DamagedError(
            f"{file_name}: the row {ragged[0].text[:60]!r} has {ragged[0].actual_columns} fields, but the table has "
            f"{width}.",
            "Complete or remove that row; if the file is truncated, save it again.",
        ) from None


def read_excel(source: Source, sheet: str | None = None) -> dict[str, np.ndarray]:
    with _workbook(source) as book:
        grids = {page.title: _sheet_rows(page, source) for page in book.worksheets if sheet in (None, page.title)}
        tables = [title for title, rows in grids.items() if _holds_table(rows)]
        tables = tables or [title for title, rows in grids.items() if rows] or list(grids)[:1]
        if len(tables) != 1:
            raise AmbiguousError(
                f"{source.name} has the sheets {some(tables or book.sheetnames)}.",
                "Choose the one to read.",
                options=["--sheet"],
            )
        if not (rows := grids[tables[0]]):
            raise source.empty()
        columns = itertools.zip_longest(*rows[first_table_row(rows[:_SAMPLE_ROWS]) :], fillvalue="")
        return typed_columns(pa.table({str(i): column for i, column in enumerate(columns)}), source)


def sheet_names(source: Source) -> list[str]:
    with _workbook(source) as book:
        return [page.title for page in book.worksheets]


@contextmanager
def _workbook(source: Source) -> Iterator[Any]:
    import openpyxl

    with source.parsing("an Excel workbook (.xlsx)"), source.open() as stream:
        with source.open_archive() as archive:
            source.check_unpacked(_XML_COST * sum(member.file_size for member in archive.infolist()))
        yield openpyxl.load_workbook(stream, read_only=True, data_only=True)


def _sheet_rows(page: Any, source: Source) -> list[list[str]]:
    page.reset_dimensions()  # the declared size may be wrong, or huge
    rows: list[list[str]] = []
    width = n_letters = 0
    for number, row in enumerate(page.iter_rows(values_only=True), 1):
        if number > _SHEET_ROWS:
            raise DamagedError(f"{source.name} is damaged: a sheet has more rows than Excel allows.", "Save it again.")
        if row:
            cells = ["" if cell is None else str(cell).removesuffix(" 00:00:00") for cell in row]
            width, n_letters = max(width, len(cells)), n_letters + sum(map(len, cells))
            source.check_unpacked(_XML_COST * TEXT_CELL_BYTES * width * (len(rows) + 1) + n_letters)
            rows.append(cells)
    return [row for row in rows if any(row)]


def _holds_table(rows: list[list[str]]) -> bool:
    return sum(any(re.fullmatch(r"-?[\d.,]+(e.*)?", cell) for cell in row) for row in rows[:_SAMPLE_ROWS]) >= 2
