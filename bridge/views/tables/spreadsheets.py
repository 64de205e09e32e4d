"""A table as a file for a spreadsheet."""

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_bytes(table: pd.DataFrame) -> bytes:
    """Write CSV that a spreadsheet opens as text and numbers, never as formulas.

    >>> csv_bytes(pd.DataFrame({"=a": ["=1+1"], "b": [-2]})).decode("utf-8-sig").split()
    ["'=a,b", "'=1+1,-2"]
    """
    texts = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.assign(**{name: table[name].map(_inert) for name in texts}).rename(columns=_inert)
    return safe.to_csv(index=False).encode("utf-8-sig")


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
