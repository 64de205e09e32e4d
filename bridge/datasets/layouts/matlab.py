"""A graph in a MATLAB file: YelpChi and Amazon, BlogCatalog, the anomaly benchmarks, and Facebook100."""

import io
import struct
import subprocess
import sys
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from bridge.core import AmbiguousError, MissingError, UnsupportedError, some
from bridge.datasets.graph_options import GraphOptions, column_named
from bridge.datasets.layouts import matlab_child
from bridge.datasets.layouts.contents import Contents, dense, matrix_edges, only_file, with_count
from bridge.datasets.split_by_type import NODE
from bridge.io import aliases
from bridge.io.columns import without
from bridge.io.formats import plain_arrays
from bridge.io.schema import listed
from bridge.io.source import Source
from bridge.io.splits import split_named

_FEATURES = aliases.Aliases("features", *aliases.FEATURES, "attrb attribute attr fea local_info")
_LABELS = aliases.Aliases("labels", *aliases.LABELS, "group gnd")
_UNION = "homo"
_FACEBOOK_COLUMNS = ("status", "gender", "major", "second_major", "dorm", "year", "high_school")
_HEADER_BYTES, _COMPRESSED = 128, 15
_TIMEOUT_SECONDS = 600


def read(found: Sequence[Source], files: Sequence[Source], name: str, options: GraphOptions) -> Contents:
    source = only_file(found)
    variables, unused = _variables(source)
    labels = column_named(variables, options.labels) if options.labels else _LABELS.find(variables)
    features = _FEATURES.find(variables)
    others: dict[str, Any] = without(variables, labels, features)
    squares = {key: value for key, value in others.items() if value.shape == (value.shape[0],) * 2}
    if not squares:
        raise MissingError(
            f"{source.name} has no square adjacency matrix among {some([*variables, *unused], 12)}.",
            "Save it as a variable of its own, such as A, outside any cell or struct.",
        )
    sides = {side for key in (labels, features) if key for side in variables[key].shape}
    n_nodes = max((matrix.shape[0] for matrix in squares.values()), key=lambda side: (side in sides, side))
    source.check_length(n_nodes)
    matrices = {key: scipy.sparse.coo_array(value) for key, value in squares.items() if value.shape[0] == n_nodes}
    nodes = {}
    for key, value in without(variables, *matrices).items():
        if (values := _by_node(key, value, n_nodes, source, is_known=key in (labels, features))) is None:
            unused.append(key)
        elif key == features and not (options.features or aliases.FEATURES.matches(key)):
            nodes["x"] = values
        elif key == labels and not (options.labels or aliases.LABELS.matches(key)):
            nodes["y"] = values
        else:
            nodes[key] = values
    nodes |= _counted_from_zero({key: nodes[key] for key in nodes if split_named(key)}, n_nodes, source)
    if features == "local_info" and "x" in nodes and nodes["x"].shape[1:] == (len(_FACEBOOK_COLUMNS),):
        nodes |= _facebook_nodes(nodes["x"], options, source)
    relations, notes = _relations(matrices, options)
    edges = {(NODE, key, NODE): matrix_edges(matrix) for key, matrix in relations.items()}
    return Contents(
        {NODE: with_count(nodes, n_nodes)}, edges, (*notes, *listed({"not used:": unused})), counts_from_one=True
    )


def _by_node(key: str, value: Any, n_nodes: int, source: Source, *, is_known: bool) -> np.ndarray | None:
    """Give a variable a row for each node. Return None if it is about something else."""
    if not (is_known or split_named(key) or n_nodes in value.shape) or (scipy.sparse.issparse(value) and not is_known):
        return None
    values = dense(value, source) if scipy.sparse.issparse(value) else value
    values = values.T if values.ndim == 2 and values.shape[0] != n_nodes else values
    return values.ravel() if values.ndim == 2 and 1 in values.shape and not _FEATURES.matches(key) else values


def _counted_from_zero(splits: dict[str, np.ndarray], n_nodes: int, source: Source) -> dict[str, np.ndarray]:
    """MATLAB lists nodes from 1, and Python scripts that write its format list them from 0."""
    lists = {key: values for key, values in splits.items() if not np.isin(values, (0, 1)).all()}
    if not lists or any(values.min() == 0 for values in lists.values()):
        return {}
    if not any(values.max() == n_nodes for values in lists.values()):
        message = f"In {source.name}, {some(lists)} may count the nodes from 0 or from 1."
        raise AmbiguousError(message, "Save the split as masks, with a 0 or a 1 for each node.")
    return {key: values.astype(np.int64) - 1 for key, values in lists.items()}


def _relations(matrices: dict[str, Any], options: GraphOptions) -> tuple[dict[str, Any], list[str]]:
    """Keep either the relations or their union, since both would count each edge twice."""
    relations = {key: matrix for key, matrix in matrices.items() if key != _UNION}
    if _UNION in matrices and relations:
        union = sum(_pattern(matrix) for matrix in relations.values()) > 0
        if not (union != _pattern(matrices[_UNION])).nnz:
            if options.ignore_types:
                return {_UNION: matrices[_UNION]}, [f"edges from {_UNION}, the union of {some(relations)}"]
            return relations, [f"{_UNION} left out, since it is the union of {some(relations)}"]
    return matrices, [f"edges from {some(matrices)}"]


def _pattern(matrix: Any) -> Any:
    return matrix.tocsr() != 0


def _facebook_nodes(info: np.ndarray, options: GraphOptions, source: Source) -> dict[str, np.ndarray]:
    """As LINKX and PyG do, predict one column, where 0 is unknown, from the others one-hot."""
    columns = dict(zip(_FACEBOOK_COLUMNS, info.astype(np.int64).T, strict=True))
    target = column_named(columns, options.labels or "gender") or "gender"
    kinds = [np.unique(values, return_inverse=True) for key, values in columns.items() if key != target]
    source.check_unpacked(4 * len(info) * sum(len(distinct) for distinct, _ in kinds))
    features = np.hstack([codes[:, None] == np.arange(len(distinct)) for distinct, codes in kinds], dtype=np.float32)
    labels = columns.pop(target)
    labels = labels - 1 if target == "gender" else np.where(labels, labels, -1)
    return {**columns, "x": features, target if options.labels else "y": labels}


def _variables(source: Source) -> tuple[dict[str, Any], list[str]]:
    """Return the matrices, and the names of what else there is. A damaged file can crash SciPy's reader."""
    if source.read(_HEADER_BYTES).startswith(b"MATLAB 7.3"):
        raise UnsupportedError(
            f"{source.name} is in MATLAB's format 7.3, which is HDF5 and does not open here.",
            "Save it again in MATLAB with save('graph.mat', '-v7'), or read it with h5py and save an .npz.",
        )
    with source.parsing("a MATLAB file"):
        _check_unpacked_size(content := source.read(), source)
        command = [sys.executable, "-P", matlab_child.__file__]
        packed = subprocess.run(
            command, input=content, capture_output=True, check=True, timeout=_TIMEOUT_SECONDS
        ).stdout
        with np.load(io.BytesIO(packed)) as archive:
            arrays = {key.removeprefix("_"): values for key, values in archive.items()}
        unused = arrays.pop(matlab_child.NOT_READ).tolist()
        variables: dict[str, Any] = {}
        for key, values in plain_arrays(arrays, source).items():
            name, _, piece = key.rpartition(".")
            if piece == "shape" and name:
                ends = arrays[f"{name}.row"], arrays[f"{name}.col"]
                variables[name] = scipy.sparse.coo_array((arrays[f"{name}.data"], ends), shape=tuple(values))
            elif not name and values.size > 1:
                variables[key] = values
    return variables, unused


def _check_unpacked_size(content: bytes, source: Source) -> None:
    """Each variable may be compressed. Count what they unpack to, without keeping it."""
    order = {b"IM": "<", b"MI": ">"}.get(content[_HEADER_BYTES - 2 : _HEADER_BYTES])
    place, n_bytes = _HEADER_BYTES, 0
    while order and place + 8 <= len(content):  # the oldest format has no such header, and no compression
        kind, length = struct.unpack_from(f"{order}II", content, place)
        end, unpacker = place + 8 + length, zlib.decompressobj()
        for start in range(place + 8, min(end, len(content)), 2**14) if kind == _COMPRESSED else ():
            n_bytes += len(unpacker.decompress(content[start : min(start + 2**14, end)]))
            source.check_unpacked(n_bytes, at_least=True)
        place = end
