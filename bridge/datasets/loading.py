"""Load a dataset by its name or its path."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bridge.core import Dataset, MismatchError, MissingError, UnsupportedError
from bridge.core.splits import pick_version
from bridge.datasets.catalogue import CATALOGUE, find_entry, one_graph
from bridge.datasets.class_count import by_position
from bridge.datasets.download import Progress
from bridge.datasets.geom_gcn import left_by_library, read_geom_gcn
from bridge.datasets.graph_tables import read_graph
from bridge.datasets.libraries import DGL_SUFFIXES, read_dgl_file
from bridge.datasets.scaling import scaled
from bridge.datasets.tu import is_tu, read_tu, tu_files
from bridge.io.formats import SUFFIXES
from bridge.io.source import Source

BUILT_IN = "builtin:"
_GRAPH_FILE = re.compile(r"(.*[\W_])?(edges|edge_?list)|edge|nodes?|graph")


def load_dataset(
    name_or_path: str | Path, split_index: int = 0, *, self_loops: bool = False, row_normalise: bool = False
) -> Dataset:
    """Return a graph for `GCN`, `train` and `evaluate_model`, as its files store it unless the options change it.

    `self_loops` adds a loop at each node that has none, and `row_normalise` makes each node's features sum to 1.
    Where any is negative, all are first shifted to start at 0, as by PyG's NormalizeFeatures.
    `graph.ndata` holds the tensors feat, label, train_mask, val_mask and test_mask.
    """
    dataset = one_graph(open_dataset(str(name_or_path)))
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
    return replace(dataset, edge_targets=None).with_edges(index=np.hstack([edges, [lacking, lacking]]), weights=weights)


def read_dataset(sources: Sequence[Source]) -> Dataset:
    """Read a graph's file or tables, or the files of a set of graphs in the TU format, or a zip of those."""
    if native := [source.name for source in sources if source.suffix in DGL_SUFFIXES]:
        raise UnsupportedError(
            f"{native[0]} is read by DGL's native code, so it opens only alone and from a local path.",
            "Save the graph as an .npz with edge_index, x and y, or start the dashboard with its path.",
            options=["bridge-eval serve --dataset PATH"],
        )
    return read_tu(sources) if is_tu(sources) else read_graph(sources)


def open_dataset(name_or_path: str, edges: str | None = None, progress: Progress | None = None) -> Dataset:
    """Open a name from the catalogue, a file, a node table beside `edges`, or a folder of two tables or of TU files.

    A folder that holds a graph wins over the built-in dataset of its name, which `builtin:NAME` still opens.
    """
    path = Path(name_or_path).expanduser()
    entry = find_entry(name_or_path.removeprefix(BUILT_IN))
    entry = None if entry and _holds_graph(path) else entry
    if not entry and not path.exists():
        close = difflib.get_close_matches(name_or_path.lower(), CATALOGUE, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The names are {', '.join(CATALOGUE)}."
        raise MissingError(f"{name_or_path!r} is neither a known dataset nor a path.", hint)
    if edges and (entry or path.is_dir() or path.suffix.lower() in (*DGL_SUFFIXES, ".zip")):
        hint = "Leave out the edge table, which goes with a node table."
        raise MismatchError(f"{entry.name if entry else path} comes with its own edges.", hint, options=["--edges"])
    if entry:
        return entry.load(progress)
    if path.is_dir():
        return _read_folder(path)
    if path.suffix.lower() in DGL_SUFFIXES:
        return read_dgl_file(path)
    return read_dataset([Source.at(file) for file in (path, edges) if file])


def _holds_graph(path: Path) -> bool:
    """Tell a folder of data from one of checkpoints or results that is named after their dataset."""
    if not path.is_dir():
        return False
    stems = [file.stem.lower() for file in _tables_in(path)]
    return is_tu(tu_files(path)) or bool(left_by_library(path)) or any(_GRAPH_FILE.fullmatch(stem) for stem in stems)


def _tables_in(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.iterdir()) if file.suffix.lower() in SUFFIXES and file.name[0] != "."]


def _read_folder(folder: Path) -> Dataset:
    if is_tu(files := tu_files(folder)):
        return read_tu(files)
    name = folder.resolve().name
    if found := left_by_library(folder):
        name = next(part for part in reversed(found[0].resolve().parts) if part not in ("raw", "geom_gcn"))
        return read_geom_gcn(f"{name}/", [found[0]], found[1])
    tables = [file for file in _tables_in(folder) if "node" in file.stem.lower() or "edge" in file.stem.lower()]
    if len(tables) != 2:
        other = f" For the built-in dataset, give {BUILT_IN}{name}." if find_entry(name) else ""
        raise MissingError(
            f"The folder {folder} needs exactly two tables, named such as nodes.csv and edges.csv, or files in the TU "
            "format.",
            f"Give any other graph by the path of its file.{other}",
        )
    name = f"{name}/" if find_entry(name) else name  # so that no result passes for the built-in's
    return replace(read_graph([Source.at(file) for file in tables]), name=name)
