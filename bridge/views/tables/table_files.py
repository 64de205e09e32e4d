"""Any table of the pages as a file: for a spreadsheet, a pull request or a paper."""

from collections.abc import Callable

import pandas as pd

from bridge.views.tables.spreadsheets import csv_bytes
from bridge.views.tables.table_formats import Text, latex_row, markdown_row

MAX_TYPESET_ROWS = 1000  # Markdown and LaTeX are for reading, and the CSV has every row


def number_format(column: pd.Series, decimals: int) -> str:
    """A user's column of counts is stored as floats where some are missing. Small errors must not read as 0."""
    if 0 < column.abs().max() < 0.01:
        return "%.2e"
    return "%d" if column.max() > 1 and (column.dropna() % 1 == 0).all() else f"%.{decimals}f"


def markdown_bytes(table: pd.DataFrame) -> bytes:
    """
    >>> print(markdown_bytes(pd.DataFrame({"class": ["a|b"], "f1": [2 / 3]})).decode(), end="")
    | class | f1 |
    |---|--:|
    | a\\|b | 0.6667 |
    """
    head, *rows = _texts(table)
    rule = "".join("--:|" if is_number else "---|" for is_number in _hold_numbers(table))
    return _file([markdown_row(head), f"|{rule}", *map(markdown_row, rows)], len(table))


def latex_bytes(table: pd.DataFrame) -> bytes:
    head, *rows = _texts(table)
    alignment = "".join("r" if is_number else "l" for is_number in _hold_numbers(table))
    lines = [r"% It needs \usepackage{booktabs}.", rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", latex_row(head)]
    lines += [r"\midrule", *map(latex_row, rows), r"\bottomrule", r"\end{tabular}"]
    return _file(lines, len(table))


TABLE_FILES: dict[str, tuple[str, Callable[[pd.DataFrame], bytes]]] = {
    "CSV": (".csv", csv_bytes),
    "Markdown": (".md", markdown_bytes),
    "LaTeX": (".tex", latex_bytes),
}


def _texts(table: pd.DataFrame) -> list[list[Text]]:
    columns = [[Text(str(name)), *_cells(column)] for name, column in table.head(MAX_TYPESET_ROWS).items()]
    return [list(row) for row in zip(*columns, strict=True)]


def _cells(column: pd.Series) -> list[Text]:
    if not pd.api.types.is_float_dtype(column):
        return [Text("" if pd.isna(value) else str(value)) for value in column]
    pattern = number_format(column.abs(), decimals=4)
    return [Text("undefined" if pd.isna(value) else pattern % value) for value in column]


def _hold_numbers(table: pd.DataFrame) -> list[bool]:
    return [dtype.kind in "iuf" for dtype in table.dtypes]


def _file(lines: list[str], n_rows: int) -> bytes:
    if n_rows > MAX_TYPESET_ROWS:
        lines = [*lines, "", f"These are the first {MAX_TYPESET_ROWS:,} of {n_rows:,} rows. The CSV has all."]
    return "".join(f"{line}\n" for line in lines).encode()
