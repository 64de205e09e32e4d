"""Read features that are listed by their numbers, as the words of each node are in the MUSAE datasets."""

import json
import re
from itertools import chain

import numpy as np

from bridge.core import InputError
from bridge.core.ids import coded
from bridge.core.validation import is_whole
from bridge.io import aliases
from bridge.io.columns import Table, without
from bridge.io.missing import typed_words
from bridge.io.source import Source

_LISTS_BY_NUMBER = re.compile(rb'\s*\{\s*"\d+"\s*:\s*\[')
_ONE_ROW_A_CELL = (["node_id", "feature_id"], ["node_id", "feature_id", "value"])


def read_feature_lists(source: Source) -> Table | None:
    """Read JSON such as {"0": [3, 17], "1": [5]}. Lists that all have one length are the values themselves."""
    if source.suffix != ".json" or not _LISTS_BY_NUMBER.match(source.read(200)):
        return None
    with source.parsing("JSON with a list of numbers for each node"):
        lists = json.loads(source.read())
        lengths = np.array([len(row) for row in lists.values()])
        cells = np.array(list(chain(*lists.values())), dtype=np.float64)
    ids = typed_words(list(lists))
    if np.ptp(lengths) == 0:
        return {"node_id": ids, "features": cells.reshape(len(ids), -1)}
    rows = np.repeat(np.arange(len(ids)), lengths)
    return {"node_id": ids, "features": feature_matrix(len(ids), rows, cells, 1, source)}


def word_count_in(heading: str) -> int:
    """Read a heading such as feature(feature_amount:931). Return 0 for any other."""
    found = re.search(r"feature_amount_(\d+)", aliases.key(heading))
    return int(found[1]) if found else 0


def with_cells_spread(table: Table, source: Source) -> Table:
    """Turn a table with a row for each cell, as node_id, feature_id and value, into one with a row for each node.

    Do so too for lists of words under Geom-GCN's heading, in a file that has been renamed.
    """
    if (name := next(filter(word_count_in, table), None)) and table[name].dtype.kind == "T":
        with source.parsing("a table with the numbers of each node's words"):
            lists = [cell.replace(",", " ").split() for cell in table[name].tolist()]
            words = np.array(list(chain(*lists)), dtype=np.float64)
        rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
        features = feature_matrix(len(lists), rows, words, 1, source, word_count_in(name))
        return {**without(table, name), "features": features}
    if list(map(aliases.key, table)) not in _ONE_ROW_A_CELL:
        return table
    nodes, columns, *values = table.values()
    ids, rows = coded(nodes)
    if len(ids) == len(nodes):
        return table
    return {"node_id": ids, "features": feature_matrix(len(ids), rows, columns, values[0] if values else 1, source)}


def feature_matrix(
    n_nodes: int, rows: np.ndarray, columns: np.ndarray, values: np.ndarray | int, source: Source, least_width: int = 0
) -> np.ndarray:
    """Put the values in these cells, and 0 in all others."""
    if not is_whole(columns) or columns.min() < 0 or np.asarray(values).dtype.kind == "T":
        hint = "Give every node the same number of values, or list the numbers of its features from 0."
        raise InputError(f"{source.name} does not hold features that can be read.", hint)
    width = max(int(columns.max()) + 1, least_width)
    source.check_unpacked(4 * n_nodes * width)
    features = np.zeros((n_nodes, width), dtype=np.float32)
    features[rows, columns.astype(np.int64)] = values
    return features
