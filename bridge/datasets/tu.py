"""Read a set of graphs in the TU format: NAME_A.txt, NAME_graph_indicator.txt and their optional companions."""

import io
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from bridge.core import (
    UNLABELLED,
    AmbiguousError,
    DamagedError,
    Dataset,
    EdgeTable,
    Graph,
    InputError,
    MismatchError,
    MissingError,
    NodeTable,
    Targets,
    TooLargeError,
    counted,
    some,
)
from bridge.core.graph import mirrored
from bridge.core.targets import class_targets, numeric_targets, regression_targets
from bridge.core.validation import check_class_count, is_whole
from bridge.datasets.graph_options import GraphOptions, flag_of
from bridge.datasets.links import distinct_keys, pairs_of
from bridge.datasets.splits import stratified_folds
from bridge.io.folders import expanded
from bridge.io.missing import without_missing_labels, without_missing_ticks, without_missing_values
from bridge.io.schema import listed
from bridge.io.source import Source

MAX_ONE_HOT_CELLS = 2**28
_USED = ("A", "graph_indicator", "graph_labels", "graph_attributes", "node_labels", "node_attributes")
_UNUSED = ("edge_labels", "edge_attributes")


def part_of(file_name: str) -> str | None:
    """Say which file of the format this is.

    >>> part_of("MUTAG/MUTAG_graph_labels.txt"), part_of("README.txt")
    ('graph_labels', None)
    """
    name = PurePosixPath(file_name).name
    parts = (part for part in (*_USED, *_UNUSED) if name.endswith(f"_{part}.txt"))
    return None if name.startswith(".") else next(parts, None)  # macOS puts a hidden twin of each file in a zip


def tu_files(folder: Path) -> list[Source]:
    """List the format's files in a folder, or in its `raw` folder, where PyG keeps them."""
    paths = sorted(folder.glob("*.txt")) or sorted(folder.glob("raw/*.txt"))
    return [Source.at(path) for path in paths if part_of(path.name)]


def read(found: Sequence[Source], files: Sequence[Source], name: str, options: GraphOptions) -> Dataset:
    """The format says what each file is, so there is nothing to choose."""
    for choice in ("labels", "ids", "features", "ends", "weights", "time", "groups", "types", "missing"):
        if getattr(options, choice):
            message = f"Files in the TU format have no columns to choose the {choice} from."
            raise MismatchError(message, "Leave that out.", options=[flag_of(choice)])
    depth = min(file.name.count("/") for file in found)
    folders = {PurePosixPath(file.name).parent for file in found if file.name.count("/") == depth}
    folders = {folder for folder in folders if folder.name != "raw_cleaned"} or folders  # a copy that PyG keeps
    return read_tu([file for file in files if PurePosixPath(file.name).parent in folders and part_of(file.file_name)])


def read_tu(sources: Sequence[Source]) -> Dataset:
    """Read the files, or a zip of them. The features are the node attributes, then the node labels one-hot."""
    name, files = _by_part(expanded(sources))
    indicator = _whole(files["graph_indicator"], 1)[:, 0]
    graph_numbers, graph_of_node = np.unique(indicator, return_inverse=True)
    n_graphs, n_nodes = len(graph_numbers), len(indicator)
    if graph_numbers[0] != 1 or graph_numbers[-1] != n_graphs or (np.diff(indicator) < 0).any():
        raise InputError(
            f"{files['graph_indicator'].name} does not number the graphs 1, 2, 3 and so on.",
            "List each graph's nodes together, in that order, and leave out graphs with no nodes.",
        )
    if n_graphs < 3:
        raise InputError(f"{name} has {counted(n_graphs, 'graph')}.", "Train, val and test need three or more.")
    edges, edge_notes = _edges(files["A"], graph_of_node)
    targets = _graph_labels(files, n_graphs)
    unused = [part for part in files if part in _UNUSED or (part == "graph_attributes" and "graph_labels" in files)]
    origins = [part.replace("_", " ") for part in ("node_attributes", "node_labels") if part in files]
    notes = (
        f"features from the {' and the '.join(origins)}" if origins else "no features",
        *edge_notes,
        *listed({"not used:": [files[part].file_name for part in unused]}),
    )
    strata = targets.values if targets and targets.kind == "classification" else np.full(n_graphs, UNLABELLED)
    nodes = NodeTable(np.arange(n_nodes), _features(files, n_nodes), graph_ids=graph_of_node)
    return Dataset(name, Graph.of(nodes, EdgeTable(edges)), targets, stratified_folds(strata), notes=notes)


def _by_part(sources: list[Source]) -> tuple[str, dict[str, Source]]:
    found = [(part, source) for source in sources if (part := part_of(source.file_name))]
    files, set_names = dict(found), {source.file_name.removesuffix(f"_{part}.txt") for part, source in found}
    if len(set_names) > 1 or len(files) < len(found):
        raise AmbiguousError(
            f"These files belong to several sets of graphs ({some(sorted(set_names))}).", "Give one set."
        )
    if missing := [f"NAME_{part}.txt" for part in ("A", "graph_indicator") if part not in files]:
        raise MissingError(f"A set of graphs in the TU format needs {' and '.join(missing)}.", "Give all of its files.")
    return set_names.pop(), files


def _numbers(source: Source, n_rows: int | None = None) -> np.ndarray:
    with source.parsing("lines of numbers with commas between them"), source.open() as stream:
        lines = filter(str.strip, io.TextIOWrapper(stream, "utf-8-sig"))
        try:
            values = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2)  # a line of #REF! is no comment
        except ValueError as error:
            raise DamagedError(
                f"{source.name} is not lines of numbers with commas between them "
                f"({str(error).partition('; use')[0].rstrip('.')[:160]}).",
                "Correct it, or copy it again.",
            ) from error
    if not len(values) or n_rows not in (None, len(values)):
        expected = "it needs some" if n_rows is None else f"the graph indicator calls for {n_rows:,}"
        message = f"{source.name} has {counted(len(values), 'line')}, but {expected}."
        raise MismatchError(message, "Check that it is whole.")
    return values


def _whole(source: Source, width: int) -> np.ndarray:
    values = _numbers(source)
    if values.shape[1] != width or not is_whole(values):
        raise InputError(f"{source.name} needs {counted(width, 'whole number')} on each line.", "Correct it.")
    return values.astype(np.int64)


def _edges(source: Source, graph_of_node: np.ndarray) -> tuple[np.ndarray, list[str]]:
    stored, n_nodes = _whole(source, 2).T - 1, len(graph_of_node)
    if stored.min() < 0 or stored.max() >= n_nodes:
        raise InputError(f"{source.name} names nodes outside 1 to {n_nodes:,}.", "Number the nodes from 1.")
    if n := int((graph_of_node[stored[0]] != graph_of_node[stored[1]]).sum()):
        raise InputError(
            f"{source.name} has {counted(n, 'edge')} between different graphs.",
            "Number the nodes through the whole set.",
        )
    distinct = pairs_of(distinct_keys(stored[0] * n_nodes + stored[1]), n_nodes)
    edges, added = mirrored(distinct, n_nodes)
    changes = {"counted once, though repeated": stored.shape[1] - distinct.shape[1], "mirrored": int(added.sum())}
    return edges, [f"{counted(n, 'edge')} {change}" for change, n in changes.items() if n]


def _graph_labels(files: dict[str, Source], n_graphs: int) -> Targets | None:
    if "graph_labels" not in files:
        source = files.get("graph_attributes")
        return _measured(_numbers(source, n_graphs), "attribute") if source else None
    values = _numbers(files["graph_labels"], n_graphs)
    is_wide = values.shape[1] > 1
    values = without_missing_ticks(values)[0] if is_wide else without_missing_labels(values[:, 0])[0][:, None]
    if targets := numeric_targets(values, "label"):
        return _measured(values, "label") if targets.kind == "regression" else targets
    if is_wide:
        return Targets("multilabel", values, tuple(f"label {i}" for i in range(values.shape[1])))
    known = ~np.isnan(values[:, 0])
    classes, labels = np.unique(values[known, 0].astype(np.int64), return_inverse=True)  # here -1 is a class
    check_class_count(len(classes))
    if len(classes) < 2:
        raise InputError(f"{files['graph_labels'].name} holds fewer than two classes.", "Correct it, or leave it out.")
    numbered = np.full(n_graphs, UNLABELLED)
    numbered[known] = labels
    return class_targets(numbered, tuple(map(str, classes)))


def _measured(values: np.ndarray, name: str) -> Targets:
    return regression_targets(without_missing_values(values)[0], name)


def _features(files: dict[str, Source], n_nodes: int) -> np.ndarray | None:
    columns = []
    if source := files.get("node_attributes"):
        with np.errstate(over="ignore"):
            columns.append(_numbers(source, n_nodes).astype(np.float32))
        if not np.isfinite(columns[0]).all():
            raise InputError(f"{source.name} has missing or infinite attributes.", "Fill them in.")
    if source := files.get("node_labels"):
        kinds = [np.unique(column, return_inverse=True) for column in _numbers(source, n_nodes).T]
        if (width := sum(len(distinct) for distinct, _ in kinds)) * n_nodes > MAX_ONE_HOT_CELLS:
            raise TooLargeError(
                f"{source.name} has {width:,} different labels, too many to encode one-hot.",
                "If they are measurements, put them in NAME_node_attributes.txt.",
            )
        columns += [codes[:, None] == np.arange(len(distinct)) for distinct, codes in kinds]
    return np.hstack(columns, dtype=np.float32) if columns else None
