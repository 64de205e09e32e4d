"""Load a dataset by its name or its path."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bridge.core import AmbiguousError, Dataset, InputError, MismatchError, MissingError
from bridge.core.graph_types import joined_times
from bridge.core.splits import pick_version
from bridge.datasets.catalogue import CATALOGUE, find_entry, one_graph
from bridge.datasets.class_count import by_position
from bridge.datasets.download import Progress
from bridge.datasets.graph_options import (
    AUTOMATIC,
    TYPE_CHOICES,
    GraphOptions,
    column_named,
    flag_of,
    no_such_column,
    with_dataset_flags,
)
from bridge.datasets.graph_tables import read_graph
from bridge.datasets.layouts import is_layout, read_layout
from bridge.datasets.scaling import scaled
from bridge.datasets.type_choices import with_type_choices, without_types
from bridge.io.aliases import NONE
from bridge.io.folders import expanded, listing
from bridge.io.formats import could_be_table
from bridge.io.source import Source
from bridge.io.times import as_times

BUILT_IN = "builtin:"
_GRAPH_FILE = re.compile(r"(.*[\W_])?(edges|edge_?list)|edge|nodes?|graph")


def load_dataset(
    name_or_path: str | Path,
    split_index: int = 0,
    *,
    self_loops: bool = False,
    row_normalise: bool = False,
    labels: str | None = None,
    node_type: str | None = None,
    relation: str | None = None,
    ignore_types: bool = False,
) -> Dataset:
    """Return a graph for `GCN`, `train` and `evaluate_model`, as its files store it unless the options change it.

    `self_loops` adds a loop at each node that has none, and `row_normalise` makes each node's features sum to 1.
    Where any is negative, all are first shifted to start at 0, as by PyG's NormalizeFeatures.
    `labels` names a column, and the last three are the flags of those names.
    `graph.ndata` holds the tensors feat, label, train_mask, val_mask and test_mask. Nothing else of it is public.
    Codes with gaps, such as 10, 20, 30, become the classes 0, 1, 2.
    """
    options = GraphOptions(labels=labels, node_type=node_type, relation=relation, ignore_types=ignore_types)
    dataset = one_graph(open_dataset(str(name_or_path), options=options))
    # Labels such as 1, 2 and 3 stay the places of a model's outputs. Codes such as 10, 20 and 30 cannot be that.
    if (as_stored := by_position(dataset)).n_classes <= 2 * dataset.n_classes:
        dataset = as_stored
    if row_normalise and dataset.features is not None:
        dataset = dataset.with_nodes(features=scaled(dataset.features, "row"))
    pick_version(dataset.splits or ({},), split_index, dataset.name)
    return replace(_with_loops(dataset) if self_loops else dataset, split_index=split_index)


def _with_loops(dataset: Dataset) -> Dataset:
    edges, weights = dataset.edges.index, dataset.edges.weights
    lacking = np.setdiff1d(np.arange(dataset.n_nodes), edges[0, edges[0] == edges[1]])
    weights = None if weights is None else np.r_[weights, np.ones(len(lacking), dtype=weights.dtype)]
    times = joined_times([dataset.edges.times, None], (edges.shape[1], len(lacking)))
    index = np.hstack([edges, [lacking, lacking]])
    return replace(dataset, edge_targets=None).with_edges(index=index, weights=weights, times=times)


def read_dataset(sources: Sequence[Source], options: GraphOptions = AUTOMATIC) -> Dataset:
    """Read a graph's files, or a zip of them."""
    is_zip = any(source.suffix == ".zip" for source in sources)
    return _read(expanded(sources), " + ".join(source.name for source in sources), options, is_folder=is_zip)


def open_dataset(
    name_or_path: str, edges: str | None = None, progress: Progress | None = None, options: GraphOptions = AUTOMATIC
) -> Dataset:
    """Open a name from the catalogue, a file, a folder or a zip.

    `edges` and the `files` of the options name files in the folder or the zip, or are the paths of further files.
    A folder that holds a graph wins over the built-in dataset of its name, which `builtin:NAME` still opens.
    """
    path = Path(name_or_path).expanduser()
    options = replace(options, files=((edges, "edges"), *options.files)) if edges else options
    entry = find_entry(name_or_path.removeprefix(BUILT_IN))
    if entry and not _holds_graph(path):
        return with_choices(entry.load(progress), options)
    if not path.exists():
        close = difflib.get_close_matches(name_or_path.lower(), CATALOGUE, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The names are {', '.join(CATALOGUE)}."
        raise MissingError(f"{name_or_path!r} is neither a known dataset nor a path.", hint)
    files = files_at(path)
    further, options = _further_files(files, options)
    name = path.resolve().name if path.is_dir() else path.name
    name = f"{name}/" if path.is_dir() and find_entry(name) else name  # so that no result passes for the built-in's
    name = " + ".join([name, *(file.name for file in further)])
    is_folder = path.is_dir() or path.suffix.lower() == ".zip"
    try:
        return _read([*files, *further], name, options, is_folder=is_folder)
    except InputError as error:
        other = f" For the built-in dataset, give {BUILT_IN}{entry.name}." if entry else ""
        raise error.reworded(error.diagnostic.message + other) from error


def files_at(path: Path) -> list[Source]:
    return listing(path) if path.is_dir() else expanded([Source.at(path)])


def _read(files: Sequence[Source], name: str, options: GraphOptions, *, is_folder: bool) -> Dataset:
    with with_dataset_flags(name):
        if (dataset := read_layout(files, name, options)) is None:
            return read_graph(files, name, options, is_folder=is_folder)
    return with_type_choices(dataset, options) if dataset.is_graph_set else dataset


def _further_files(files: Sequence[Source], options: GraphOptions) -> tuple[list[Source], GraphOptions]:
    """Open the files that the options name and the dataset lacks. In the options, give each its Source's name."""
    further, roles = list[Source](), []
    for given, role in options.files:
        path = Path(given).expanduser()
        source = next((file for file in files if _is_at(file, path)), None)
        if source is None and (namesake := next((file for file in files if file.name == given), None)):
            if path.exists() and len(files) > 1:
                message = f"There is a {given} here, and another among the dataset's files."
                raise AmbiguousError(message, "Give the whole path of the one that you mean.")
            source = None if path.exists() else namesake
        if source is None:
            source = Source.at(path)
            if any(file.name == source.name for file in (*files, *further)):
                source = replace(source, name=f"{path.resolve().parent.name}/{source.name}")
            further.append(source)
        roles.append((source.name, role))
    return further, replace(options, files=tuple(roles))


def _is_at(source: Source, path: Path) -> bool:
    if source.parts:
        return any(_is_at(part, path / Path(part.name).name) for part in source.parts[:1])
    return isinstance(source.content, Path) and path.exists() and source.content.samefile(path)


def _holds_graph(path: Path) -> bool:
    """Tell a folder of data from one of checkpoints or results that is named after their dataset."""
    if not path.is_dir():
        return False
    try:
        files = listing(path)
    except InputError:
        return False
    tops = [file for file in files if "/" not in file.name and could_be_table(file)]
    return is_layout(files) or any(_GRAPH_FILE.fullmatch(file.stem) or file.suffix == ".cites" for file in tops)


def with_choices(dataset: Dataset, options: GraphOptions) -> Dataset:
    """Apply the options to a dataset that came ready. Its times and groups can be any of its columns."""
    if others := [name for name in options.given if name not in (*TYPE_CHOICES, "time", "groups")]:
        has_edges = any(role == "edges" for _, role in options.files)
        what, flag = ("edges", "--edges") if has_edges else ("files and columns", flag_of(others[0]))
        raise MismatchError(f"{dataset.name} comes with its own {what}.", "Leave that out.", options=[flag])
    dataset = with_type_choices(dataset, replace(options, ignore_types=False))
    for option, role in (("time", "times"), ("groups", "groups")):
        if wanted := getattr(options, option):
            columns = dataset.nodes.columns
            if not (name := column_named(columns, wanted)) and wanted != NONE:
                raise no_such_column(wanted, columns, option)
            values = None if name is None else as_times(columns[name], name) if option == "time" else columns[name]
            dataset = dataset.with_nodes(**{role: values})
    return without_types(dataset) if options.ignore_types and dataset.graph.is_typed else dataset
