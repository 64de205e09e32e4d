"""A dataset's folder as the Open Graph Benchmark lays it out: raw/ and split/, for nodes, links or graphs."""

import io
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from bridge.core import SPLITS, DamagedError, Dataset, MismatchError, MissingError, some
from bridge.core.graph import mirrored
from bridge.core.validation import as_column, is_whole
from bridge.datasets.graph_options import GraphOptions
from bridge.datasets.layouts.contents import Contents, only_file, with_count
from bridge.datasets.layouts.graph_sets import graph_set, numbered_through, several_typed_graphs
from bridge.datasets.ogb import filled, number_blocks
from bridge.datasets.split_by_type import EDGE, NODE
from bridge.io.columns import without
from bridge.io.formats import read_arrays
from bridge.io.source import Source
from bridge.io.splits import split_named

Columns = dict[str, np.ndarray]
Stored = dict[Any, Columns]  # the arrays of each node type and of each edge type, under OGB's names
# OGB's loaders add the inverse of every edge of these. Only its own table says so, and none of their files.
_WITH_INVERSES = re.compile(r"(ogb[nl][-_])?(products|proteins|ppa|ppassoc|collab|ddi)(_pyg|_dgl)?(\.zip|/)?")
_STORED_NAMES = {"edge": "edge_index", "species": "node_species"}
_COUNT = re.compile(r"num_(node|edge)(s|s?_list)")  # as in num_nodes, num_node_list and num_nodes_list
_USUAL_NAMES = {"node_feat": "x", "node_label": "y", "edge_year": "edge_time", "edge_reltype": "edge_type"}
_TYPES: dict[str, type[np.generic]] = {"edge_index": np.int64, "node_feat": np.float32, "edge_feat": np.float32}
_SMALL_BYTES = 2**24
_OF_EDGES = ("edge_", "n_edges")


def read(
    found: Sequence[Source], files: Sequence[Source], name: str, options: GraphOptions
) -> Contents | Dataset | None:
    """`found` are the files that count the nodes."""
    counts = only_file(found)
    raw, is_binary = PurePosixPath(counts.name).parent, counts.suffix == ".npz"
    if counts.stem == "data" and not _counts_nodes(counts):
        return None
    in_raw = [file for file in _below(raw, files) if file.suffix == counts.suffix]
    stored = _from_npz(in_raw) if is_binary else _from_csv(counts, in_raw)
    nodes = {key: _with_usual_names(stored[key]) for key in sorted(key for key in stored if isinstance(key, str))}
    edges = {key: _with_usual_names(stored[key]) for key in sorted(key for key in stored if isinstance(key, tuple))}
    n_nodes = {key: table.pop("n_nodes", np.zeros(0)) for key, table in nodes.items()}
    n_edges = {key: table.pop("n_edges", np.zeros(0)) for key, table in edges.items()}
    are_counted = all(count.size and count.dtype.kind in "iu" for count in (*n_nodes.values(), *n_edges.values()))
    if not (nodes and edges and are_counted and all("edge_index" in table for table in edges.values())):
        raise MissingError(f"{name} is laid out as by OGB, but lacks edges or counts.", "Give its whole folder.")
    n_graphs, is_typed = len(next(iter(n_nodes.values()))), list(edges) != [EDGE]
    max(in_raw, key=lambda file: file.size).check_length(sum(int(count.sum()) for count in n_nodes.values()))
    if n_graphs > 1 and is_typed:
        raise several_typed_graphs(name, n_graphs)
    sizes = {key: n_graphs if n_graphs > 1 else int(count[0]) for key, count in n_nodes.items()}
    masks, notes = _splits([file for file in _below(raw.parent, files) if "mapping/" not in file.name], sizes)
    if n_graphs > 1:
        table, graphs = edges[EDGE], {"y": nodes[NODE].pop("graph_label")} if "graph_label" in nodes[NODE] else {}
        table["edge_index"] = index = numbered_through(table["edge_index"], n_nodes[NODE], n_edges[EDGE], name)
        table = table if is_binary else _with_inverses(table, mirrored(index, int(n_nodes[NODE].sum()))[1])
        return graph_set(name, n_nodes[NODE], nodes[NODE], table, graphs | masks[NODE], options, notes)
    tables = {key: with_count(table | masks[key], sizes[key]) for key, table in nodes.items()}
    if is_typed:
        return Contents(tables, {key: without(table, "edge_type") for key, table in edges.items()}, tuple(notes))
    table = edges[EDGE]
    if _WITH_INVERSES.fullmatch(name.lower()):
        table = _with_inverses(table, slice(None))
    elif not is_binary and "edge_type" not in table:  # its scripts mirror what its loaders do not
        table["edges"] = table.pop("edge_index").T
    return Contents.plain(tables[NODE], table, notes)


def _below(folder: PurePosixPath, files: Sequence[Source]) -> list[Source]:
    return [file for file in files if PurePosixPath(file.name).is_relative_to(folder)]


def _counts_nodes(file: Source) -> bool:
    with file.parsing("a NumPy file"), file.open_archive() as archive:
        return "num_nodes_list.npy" in archive.namelist()


def _stored_name(stem: str) -> str:
    name = stem.replace("-", "_").removesuffix("_dict")
    if count := _COUNT.fullmatch(name):
        return f"n_{count[1]}s"
    return _STORED_NAMES.get(name, name)


def _owner(key: str, type_name: str | None) -> Any:
    """An edge type is spelled as in author___writes___paper."""
    if key.startswith(_OF_EDGES):
        return tuple(type_name.split("___")) if type_name else EDGE
    return type_name or NODE


def _with_usual_names(arrays: Columns) -> Columns:
    named = {_USUAL_NAMES.get(key, key.removeprefix("node_")): values for key, values in arrays.items()}
    return {key: values if key in ("x", "edge_index") else as_column(values) for key, values in named.items()}


def _with_inverses(edges: Columns, rows: np.ndarray | slice) -> Columns:
    index, others = edges["edge_index"], without(edges, "edge_index")
    doubled = {key: np.concatenate([values, values[rows]]) for key, values in others.items()}
    return {"edge_index": np.hstack([index, index[::-1, rows]]), **doubled}


def _from_npz(files: Sequence[Source]) -> Stored:
    """A plain graph has its arrays by name, and a typed one has a file for each name, with its arrays by type."""
    stored: Stored = defaultdict(dict)
    is_typed = not any(file.stem == "data" for file in files)
    for file in files:
        for member, values in read_arrays(file).items():
            key = _stored_name(file.stem if is_typed else member)
            stored[_owner(key, member if is_typed else None)][key] = values
    return stored


def _from_csv(counts: Source, files: Sequence[Source]) -> Stored:
    """In a typed graph, a file's folder names its type. The counts come first, since they size the other arrays."""
    stored: Stored = defaultdict(dict)
    is_typed = counts.stem == "num-node-dict"
    if is_typed:
        stored.update({node_type: {"n_nodes": count} for node_type, count in read_arrays(counts).items()})
    for file in sorted(files, key=lambda file: not file.stem.startswith("num-")):
        key = _stored_name(file.stem)
        if not key.startswith(("n_", "node_", "edge_", "graph_label")):
            continue
        arrays = stored[_owner(key, file.folder_name if is_typed else None)]
        if key.startswith("n_"):
            arrays[key] = _numbers(file, np.int64)
            continue
        if (count := arrays.get("n_edges" if key.startswith(_OF_EDGES) else "n_nodes")) is None:
            raise MissingError(f"No file counts the rows of {file.name}.", "Give the dataset's whole folder.")
        n_rows = len(count) if key == "graph_label" else int(count.sum())
        file.check_length(n_rows)
        values = _numbers(file, _TYPES.get(key, np.float64), n_rows)
        if key == "edge_index" and n_rows and values.shape[1] != 2:
            raise MismatchError(f"{file.name} does not have two columns.", "Give each edge its source and its target.")
        if key == "node_feat" and np.isnan(values[:, -1:]).all():  # each line ends in a comma
            values = values[:, :-1]
        arrays[key] = values.T.reshape(2, n_rows) if key == "edge_index" else values
    return stored


def _numbers(file: Source, dtype: type[np.generic], n_rows: int | None = None) -> np.ndarray:
    """Read lines of numbers as OGB writes them, at any size. A small file may have been saved again by hand."""
    try:
        with file.parsing("lines of numbers", quoting=ValueError), file.stream() as text:
            if n_rows is not None:
                return filled(number_blocks(text, dtype, blanks=True), n_rows, dtype, file.name, file.check_unpacked)
            return np.concatenate([*number_blocks(io.BytesIO(file.read()), dtype), np.zeros(0, dtype)], axis=None)
    except DamagedError:
        columns = list(read_arrays(file).values()) if file.size < _SMALL_BYTES else []
        if not columns or any(column.dtype.kind == "T" or n_rows not in (None, len(column)) for column in columns):
            raise
        values = np.column_stack(columns)
        if dtype is np.int64 and not is_whole(values):
            raise
        return (values.ravel() if n_rows is None else values).astype(dtype)


def _splits(files: Sequence[Source], sizes: Mapping[str, int]) -> tuple[dict[str, Columns], list[str]]:
    """Return each type's masks, with a column for each folder below split/, and notes."""
    listings: dict[tuple[str, str], Columns] = defaultdict(dict)  # by the type and the name of the split
    of_links = []
    for file in files:
        folders = [name for name in PurePosixPath(file.name).parent.parts if name not in sizes]
        scheme = folders[-1] if folders else ""
        if file.suffix == ".csv" and file.stem in ("train", "valid", "test"):
            node_type = file.folder_name if file.folder_name in sizes else NODE
            listings[node_type, scheme][str(split_named(file.stem))] = _numbers(file, np.int64)
        elif file.file_name == "split_dict.pt":
            for key, rows in read_arrays(file).items():
                part, _, node_type = key.partition(".")
                if (node_type or NODE) in sizes:
                    listings[node_type or NODE, scheme][str(split_named(part))] = rows
                else:
                    of_links.append(scheme)
        elif file.file_name == "test.pt":
            of_links.append(scheme)
    masks: dict[str, Columns] = {node_type: {} for node_type in sizes}
    for node_type, n_rows in sizes.items():
        versions = [parts for (owner, _), parts in listings.items() if owner == node_type]
        for part in SPLITS if versions else ():
            masks[node_type][f"{part}_mask"] = np.column_stack([_mask(parts, part, n_rows) for parts in versions])
    schemes = [scheme for scheme in dict.fromkeys(scheme for _, scheme in listings) if scheme]
    notes = [f"split by {some(schemes)}"] if schemes else []
    return masks, notes + ([f"the split of links in {of_links[0] or 'split'}/ is not used"] if of_links else [])


def _mask(parts: Columns, part: str, n_rows: int) -> np.ndarray:
    if part not in parts:
        raise MissingError(f"The split lacks its list for {part}.", "Give the dataset's whole folder.")
    if len(rows := parts[part].ravel()) and not 0 <= rows.min() <= rows.max() < n_rows:
        raise MismatchError(f"The {part} split names rows outside 0 to {n_rows - 1:,}.", "Check that it belongs here.")
    return np.isin(np.arange(n_rows), rows)
