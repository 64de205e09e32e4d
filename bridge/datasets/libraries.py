"""Graphs from DGL and PyG, and for them."""

import os
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from bridge.core import Dataset, InputError, UnavailableError, UnsupportedError
from bridge.core.validation import as_array
from bridge.datasets.own_graph import graph_from_arrays
from bridge.io import aliases
from bridge.io.schema import listed
from bridge.io.source import Source

DGL_SUFFIXES = (".bin", ".dgl")


def import_dgl() -> ModuleType:
    os.environ.setdefault("DGLBACKEND", "pytorch")  # or the first import prints, and writes to the home folder
    try:
        import dgl
    except Exception as error:  # a build that does not match torch raises OSError or RuntimeError
        raise UnavailableError(
            "This needs DGL, which is absent or broken.", "Install dgl==1.1.3, on Python 3.11."
        ) from error
    return dgl


def is_dgl(graph: Any) -> bool:
    return type(graph).__module__.startswith("dgl.")


def library_edges(graph: Any) -> tuple[Any, Any]:
    """Return the sources and targets of a DGLGraph, a PyG Data or an edge_index tensor."""
    if hasattr(graph, "edge_types") or (is_dgl(graph) and not graph.is_homogeneous):
        raise UnsupportedError(
            "Heterogeneous graphs are not supported.", "Score the model's outputs with bridge.export."
        )
    edges = graph.edges() if is_dgl(graph) else getattr(graph, "edge_index", graph)
    if not hasattr(edges, "__len__") or len(edges) != 2:
        raise InputError(
            f"A {type(graph).__name__} is not a graph.", "Pass a DGLGraph, a PyG Data or load_dataset(name)."
        )
    return edges[0], edges[1]


def from_library(graph: Any, name: str, extra: dict[str, Any] | None = None) -> Dataset:
    """Convert a DGLGraph or a PyG Data."""
    edge_index = np.stack([as_array(side) for side in library_edges(graph)])
    unused = []
    if is_dgl(graph):
        tensors = {**(extra or {}), **graph.ndata}
        weight_key = aliases.EDGE_WEIGHTS.find(graph.edata)
        for key, value in graph.edata.items():
            is_type = key.lower().strip("_") in ("type", "etype", "edge_type")  # dgl.to_homogeneous writes _TYPE
            if key == weight_key or is_type:
                tensors["edge_type" if is_type else "edge_weight"] = value
            elif aliases.EDGE_TABLE_LABELS.find([key]) and "edge_label" not in tensors:
                tensors["edge_label"] = value
            elif not key.startswith("_"):
                unused.append(key)
    else:
        tensors = {key: value for key, value in graph.to_dict().items() if hasattr(value, "shape")}
    arrays = {key: as_array(value) for key, value in tensors.items() if value.ndim and not key.startswith("_")}
    notes = tuple(listed({"edge data not used:": unused}))
    return graph_from_arrays(arrays | {"edge_index": edge_index}, name, notes)


def read_dgl_file(path: Path) -> Dataset:
    """Read what dgl.save_graphs wrote. Its parser is native code, so uploads never reach it."""
    source, dgl = Source.at(path), import_dgl()
    with source.parsing("a file from dgl.save_graphs"):
        graphs, extra = dgl.load_graphs(str(path))
    if len(graphs) != 1:
        raise UnsupportedError(
            f"{source.name} holds {len(graphs):,} graphs.", "Save the one whose nodes are classified."
        )
    return from_library(graphs[0], source.name, extra)
