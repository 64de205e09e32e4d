"""DGL's CSVDataset: a meta.yaml that names a table for each type of nodes, for each relation, and for the graphs."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import numpy as np
import yaml
from pydantic import BaseModel, BeforeValidator, ValidationError

from bridge.core import Dataset, EdgeType, InputError, MismatchError, MissingError, some
from bridge.core.ids import coded, plain_ids, positions, rows_of
from bridge.datasets.graph_options import GraphOptions, column_named
from bridge.datasets.layouts.contents import Contents, only_file
from bridge.datasets.layouts.graph_sets import graph_set, several_typed_graphs
from bridge.datasets.split_by_type import EDGE, NODE
from bridge.io.cells import vectors
from bridge.io.folders import listing
from bridge.io.source import Source
from bridge.io.tables import read_with_lists
from bridge.io.text_lines import text_of

Columns = dict[str, np.ndarray]
_GRAPH = "graph_id"
_MOST_YAML_BYTES = 2**20
_Name = Annotated[str, BeforeValidator(lambda name: str(name) if isinstance(name, int) else name)]


class _File(BaseModel):
    file_name: str
    graph_id_field: str = _GRAPH


class _NodeFile(_File):
    ntype: _Name = NODE
    node_id_field: str = "node_id"


class _EdgeFile(_File):
    etype: tuple[_Name, _Name, _Name] = EDGE
    src_id_field: str = "src_id"
    dst_id_field: str = "dst_id"


class _Meta(BaseModel):
    separator: str = ","
    node_data: list[_NodeFile]
    edge_data: list[_EdgeFile]
    graph_data: _File | None = None


def read(
    found: Sequence[Source], files: Sequence[Source], name: str, options: GraphOptions
) -> Contents | Dataset | None:
    if not (found := [source for source in found if source.size < _MOST_YAML_BYTES and "edge_data" in text_of(source)]):
        return None  # other tools have a meta.yaml too
    meta = _meta(source := only_file(found))
    if len(files) == 1 and isinstance(source.content, Path):
        files = listing(source.content.parent)

    def table(entry: _File, **fields: str) -> Columns:
        return _table(_file_named(entry.file_name, source, files), meta.separator, entry.graph_id_field, fields)

    # DGL sorts the types by name.
    node_files = sorted(meta.node_data, key=lambda entry: entry.ntype)
    nodes = {entry.ntype: table(entry, node_id=entry.node_id_field) for entry in node_files}
    edges: dict[EdgeType, Columns] = {
        entry.etype: table(entry, source=entry.src_id_field, target=entry.dst_id_field)
        for entry in sorted(meta.edge_data, key=lambda entry: entry.etype)
    }
    if not (nodes and edges) or (len(nodes), len(edges)) != (len(meta.node_data), len(meta.edge_data)):
        raise InputError(f"{source.name} lists a type twice, or no nodes or edges.", "Give each type one file.")
    if unknown := {end for edge_type in edges for end in edge_type[::2]} - nodes.keys():
        raise MissingError(
            f"{source.name} lists no file for the nodes of type {some(unknown)}.", "Add it to node_data."
        )
    graphs = table(meta.graph_data, graph_id=meta.graph_data.graph_id_field) if meta.graph_data else {}
    graph_ids = graphs.pop(_GRAPH) if graphs else coded(next(iter(nodes.values())).get(_GRAPH, np.zeros(1)))[0]
    if len(graph_ids) > 1:
        if (len(nodes), len(edges)) != (1, 1):
            raise several_typed_graphs(name, len(graph_ids))
        return _many(name, nodes.popitem()[1], edges.popitem()[1], graphs, graph_ids, options)
    for columns in (*nodes.values(), *edges.values()):
        columns.pop(_GRAPH, None)
    in_order = {key: _rows(columns, _by_id(columns)) for key, columns in nodes.items()}
    names = {entry.ntype: entry.file_name for entry in node_files}
    names |= {" ".join(entry.etype): entry.file_name for entry in meta.edge_data}
    return Contents(in_order, edges, ("nodes in the order of their ids, as in DGL",), is_table=True, files=names)


def _meta(source: Source) -> _Meta:
    with source.parsing("YAML", quoting=yaml.YAMLError):
        fields = yaml.safe_load(text_of(source))
    try:
        return _Meta.model_validate(fields)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        message = (
            f"{source.name} does not describe a CSVDataset, at {'.'.join(map(str, fault['loc']))}: {fault['msg']}."
        )
        raise InputError(message, "Correct it.") from None


def _file_named(name: str, meta: Source, files: Sequence[Source]) -> Source:
    """Only files that were given can be named. Uploads have lost their folders."""
    path = PurePosixPath(meta.name).parent / name.replace("\\", "/")
    found = [file for file in files if file.name.removesuffix(".gz") == str(path).removesuffix(".gz")]
    found = found or [file for file in files if file.name == path.name]
    if not (found := found or [file for file in files if file.name.lower() in (str(path).lower(), path.name.lower())]):
        raise MissingError(f"{meta.name} names {name}, which is missing.", "Give it too, in the same folder.")
    return found[0]


def _table(file: Source, separator: str, graph_field: str, fields: dict[str, str]) -> Columns:
    """Read a table, and give the columns in `fields` the names that are its keys."""
    # A file that a spreadsheet has saved with another separator may have decimal commas.
    is_as_declared = separator.encode() in file.read(2**16).partition(b"\n")[0]

    def holds_lists(name: str, cells: Any) -> bool:
        is_id = column_named([*fields.values(), graph_field], name)
        return is_as_declared and not is_id and any("," in cell for cell in cells[:20].to_pylist())

    columns, lists = read_with_lists(file, separator, holds_lists)
    if lacking := [field for field in fields.values() if not column_named(columns, field)]:
        raise MissingError(f"{file.name} has no column {some(lacking)} among {some(columns)}.", "Name it in meta.yaml.")
    found = {key: column_named(columns, field) for key, field in {_GRAPH: graph_field, **fields}.items()}
    ids = {key: plain_ids(columns.pop(name), name) for key, name in found.items() if name}
    columns |= {key: vectors(cells) for key, cells in lists.items()}
    return ids | {key: values for key, values in columns.items() if key not in ids and "Unnamed" not in key}


def _by_id(nodes: Columns) -> np.ndarray:
    return np.argsort(nodes["node_id"], kind="stable")


def _rows(columns: Columns, rows: np.ndarray) -> Columns:
    return {key: values[rows] for key, values in columns.items()}


def _many(
    name: str, nodes: Columns, edges: Columns, graphs: Columns, graph_ids: np.ndarray, options: GraphOptions
) -> Dataset:
    """The graphs are in the order of their own table, and each one's nodes in the order of their ids."""
    if _GRAPH not in nodes or _GRAPH not in edges:
        raise MissingError(f"{name} has several graphs, but its nodes or its edges have no graph_id.", "Add it.")
    of_nodes, of_edges = (positions(columns.pop(_GRAPH), graph_ids) for columns in (nodes, edges))
    if min(of_nodes.min(), of_edges.min()) < 0 or len(coded(graph_ids)[0]) < len(graph_ids):
        raise MismatchError(f"The table of graphs in {name} does not list each graph once.", "Correct it.")
    ids, codes = coded(nodes.pop("node_id"))
    keys = of_nodes * len(ids) + codes  # an id is distinct only within its graph
    order = np.argsort(keys)
    ends = [of_edges * len(ids) + rows_of(edges.pop(end), ids, "An edge", "the nodes") for end in ("source", "target")]
    edge_index = np.stack([positions(side, keys[order]) for side in ends])
    if edge_index.min() < 0 or not np.diff(keys[order]).all():
        message = f"A graph in {name} lists a node twice, or has an edge to a node that it lacks."
        raise MismatchError(message, "Correct it.")
    n_nodes, edges = np.bincount(of_nodes, minlength=len(graph_ids)), {**edges, "edge_index": edge_index}
    return graph_set(name, n_nodes, _rows(nodes, order), edges, graphs, options, is_table=True)
