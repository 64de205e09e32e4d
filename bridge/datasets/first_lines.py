"""The first line of a graph's table may be a header, an edge, or the counts of its nodes and edges."""

import re
from collections.abc import Sequence

import numpy as np

from bridge.core import InputError
from bridge.core.ids import alike, coded, positions
from bridge.core.text import is_integer
from bridge.datasets.own_features import Arrays
from bridge.io import aliases
from bridge.io.source import Source

FEW_EDGES = 10  # among so few, a real edge may look like the counts by chance
_COUNTS = re.compile(rb"(?:\xef\xbb\xbf)?(?:[#%].*\n)*[ \t]*(\d+(?:[ \t,;]+\d+){0,2})[ \t,;]*\r?\n([^\r\n]+)")


def without_narrow_counts(source: Source) -> Source:
    """Drop a first line of counts that does not have the table's width, or that stands above its header."""
    if source.suffix not in (".csv", ".tsv", ".txt") or not (found := _COUNTS.match(source.read(2**16))):
        return source
    counts, below = re.findall(rb"\d+", found[1]), re.split(rb"[ \t,;]+", found[2].strip())
    is_header_below = not any(re.search(rb"\d", cell) for cell in below)
    if len(counts) == len(below) and not is_header_below:
        return source
    rest = source.read()[found.start(2) :]
    n_rows = len(rest.strip().splitlines())
    are_counts = len(counts) == 1 or {n_rows, n_rows - 1, n_rows / 2, 2 * n_rows} & set(map(int, counts))
    return Source(source.name, rest) if are_counts else source


def with_header_as_edge(table: Arrays, others: Sequence[Arrays]) -> Arrays:
    """A first edge of names, such as `ann,bob`, was read as the header. Know it by naming nodes, and put it back."""
    headers = list(table)
    if len(headers) < 2 or headers[0] == "column 0" or any(values.ndim != 1 for values in table.values()):
        return table
    first, second = (table[header] for header in headers[:2])
    if first.dtype.kind != "T" or second.dtype.kind != "T":
        return table
    ends, cells = coded(np.concatenate([first, second]))[0], np.array(headers[:2], dtype=first.dtype)
    listings = [values for other in others for values in list(other.values())[:2] if values.ndim == 1]
    is_listed = any((positions(cells, ids) >= 0).all() and (positions(ends, ids) >= 0).all() for ids in listings)
    is_usual = bool(
        {aliases.key(header) for header in headers[:2]} & set(" ".join([*aliases.IDS, *aliases.LABELS]).split())
    )
    is_named = positions(cells, ends) >= 0
    has_node_ids = len(coded(first)[0]) == len(first) and not (positions(second, first) >= 0).any()
    names_nodes = is_named.all() or (is_named.any() and not is_usual and not has_node_ids)
    if not (is_listed or names_nodes or _are_shaped_alike(headers[:2], first, second)):
        return table
    columns = (_with_first_cell(header, values) for header, values in table.items())
    return {f"column {i}": column for i, column in enumerate(columns)}


def _are_shaped_alike(cells: list[str], *columns: np.ndarray) -> bool:
    """Say whether each cell is like those below it but for its digits, as u17 is like u4."""

    def shape(cell: str) -> str:
        return re.sub(r"\d+", "0", cell)

    return all(
        "0" in shape(cell) and {shape(below) for below in column[:100].tolist()} == {shape(cell)}
        for cell, column in zip(cells, columns, strict=True)
    )


def _with_first_cell(cell: str, column: np.ndarray) -> np.ndarray:
    if column.dtype.kind == "T":
        return np.concatenate([np.array([cell], dtype=column.dtype), column])
    return np.r_[np.nan, column]  # a number in the first row would have kept it from being read as a header


def are_counts(edges: Arrays, n_listed: int | None, file_name: str) -> bool:
    """Say whether the first row of an edge table with unnamed ends holds the numbers of its nodes and of its edges.

    `n_listed` is the length of the node table, if there is one.
    """
    first_row = [
        aliases.as_text(values[0].item() if values.dtype.kind != "T" else values[0]) for values in edges.values()
    ]
    sides = [values[1:] for values in list(edges.values())[:2]]
    n_edges = len(sides[0])
    if not n_edges or not all(map(is_integer, first_row[:2])):
        return False
    numbers = [int(cell) for cell in first_row[:3] if is_integer(cell)]
    ends = coded(np.concatenate(alike(sides)))[0]
    are_numbered = ends.dtype.kind != "T" and ends[-1] < 2 * len(ends)
    highest = int(ends[-1]) if are_numbered else None
    node_counts = {n_listed, len(ends), *(() if highest is None else (highest, highest + 1))}
    edge_counts = {n_edges, 2 * n_edges, n_edges / 2}
    a, b = numbers[:2]
    if len(numbers) == 3 and numbers[2] in edge_counts and a == b and a >= len(ends):  # as in a Matrix Market file
        return True
    if highest is not None and a in node_counts and b > 2 * highest + 1:  # no node is numbered that high
        return True
    has_isolated = highest is not None and b in edge_counts and highest < a < 2 * highest and n_edges >= FEW_EDGES
    if not (has_isolated or any(n in node_counts and m in edge_counts for n, m in ((a, b), (b, a)))):
        return False
    last_node = n_listed - 1 if n_listed else -1 if highest is None else highest + 1
    if n_edges >= FEW_EDGES or max(a, b) > max(last_node, highest or -1):
        return True
    if n_listed or n_edges not in (a, b):
        return False
    raise InputError(
        f"The first line of {file_name} ({a} and {b}) could be an edge, or the numbers of its nodes and edges.",
        "Remove it if it counts them, and otherwise put the header source,target above it.",
    )
