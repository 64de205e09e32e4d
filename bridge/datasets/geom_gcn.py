"""Read Geom-GCN's files (chameleon, actor, texas and their kind) into the directed graph that a library gives.

PyG takes a listed pair as source and target, and drops repeats. DGL takes it as target and source, and keeps them.
"""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from bridge.core import SPLITS, Dataset, MismatchError, MissingError, some
from bridge.core.ids import plain_ids, rows_of
from bridge.datasets.feature_lists import feature_matrix, word_count_in
from bridge.datasets.graph_options import AUTOMATIC, GraphOptions
from bridge.datasets.layouts.contents import Contents, only_file
from bridge.datasets.own_edges import edge_columns
from bridge.io import aliases
from bridge.io.columns import without
from bridge.io.folders import expanded, listing
from bridge.io.formats import read_arrays
from bridge.io.schema import listed
from bridge.io.source import Source

Library = Literal["pyg", "dgl"]
LIBRARIES: dict[Library, str] = {"pyg": "PyG", "dgl": "DGL"}
NODES, EDGES = "out1_node_feature_label.txt", "out1_graph_edges.txt"
N_SPLITS = 10
_SPLIT_FILE = re.compile(r"[^.].*_split_0\.6_0\.2_(\d)\.npz")


def dgl_folder(name: str, url: str) -> Path:
    """Say where DGL's own loader unpacks a download."""
    home = Path(os.environ.get("DGL_DOWNLOAD_DIR") or Path.home() / ".dgl")
    return home / f"{name}_{hashlib.sha1(url.encode()).hexdigest()[:8]}"


def read_geom_gcn(name: str, paths: Sequence[Path], library: Library) -> Dataset:
    """`paths` are the files themselves, their folder, or a zip of them."""
    paths = list(dict.fromkeys(paths))
    files = [file for path in paths for file in (listing(path) if path.is_dir() else expanded([Source.at(path)]))]
    return _contents(files, library).dataset(name, AUTOMATIC)


def read(found: Sequence[Source], files: Sequence[Source], name: str, options: GraphOptions) -> Contents | None:
    """Know the loader that left the files by their folder's name."""
    if len({file.file_name for file in found}) == 1 and (len(files) > 1 or found[0].file_name == EDGES):
        return None  # one of the two, as a plain table
    nodes = only_file([file for file in found if file.file_name != EDGES])
    files = [file for file in files if file in found or file.folder_name == nodes.folder_name]
    is_dgls = re.fullmatch(r".+_[0-9a-f]{8}", nodes.folder_name)
    return _contents(files, "pyg" if nodes.folder_name == "raw" else "dgl" if is_dgls else None)


def _contents(sources: Sequence[Source], library: Library | None) -> Contents:
    files = {source.file_name: source for source in sources}
    if lacking := [file for file in (NODES, EDGES) if file not in files]:
        raise MissingError(f"Geom-GCN's {some(lacking)} is missing.", "Give both of its tables, or their folder.")
    nodes = _nodes(_as_loaded(files[NODES], library), library)
    table = read_arrays(_as_loaded(files[EDGES], library))
    ends = [name for name in table if aliases.key(name).startswith("node_id")] or edge_columns(table) or list(table)[:2]
    if len(ends) != 2:
        raise MissingError(f"{EDGES} needs two columns of nodes, and has {some(table)}.", "Correct it.")
    first, second = (rows_of(plain_ids(table[end], end), nodes["node_id"], EDGES, NODES) for end in ends)
    edges = np.stack([second, first]) if library == "dgl" else np.unique([first, second], axis=1)
    notes = [
        f"edges as directed by {LIBRARIES[library or 'pyg']}'s loader",
        *listed({"edge columns not used:": without(table, *ends)}),
    ]
    return Contents.plain(nodes | _masks(files, len(nodes["node_id"])), {"edge_index": edges}, notes)


def _as_loaded(source: Source, library: Library | None) -> Source:
    """Both loaders leave out whatever follows the last line break."""
    return Source(source.name, source.read().rpartition(b"\n")[0]) if library else source


def _nodes(source: Source, library: Library | None) -> dict[str, np.ndarray]:
    """Each line holds a node's features or, for actor, the numbers of its words."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from bridge.io.tables import read_with_lists

    columns, joined = read_with_lists(source, "\t", lambda name, _: name.lower().startswith("feature"))
    if len(joined) != 1 or not (id_name := aliases.IDS.find(columns)):
        message = f"{source.name} needs the columns node_id and feature, and has {some([*columns, *joined])}."
        raise MissingError(message, "Correct its header.")
    ids, (heading, cells) = plain_ids(columns.pop(id_name), id_name), joined.popitem()
    with source.parsing("a table of ids, features and labels", quoting=pa.ArrowInvalid):
        lists = pc.split_pattern(cells, ",")
        flat = pc.utf8_trim_whitespace(pc.list_flatten(lists))
        is_given = pc.not_equal(flat, "")
        rows, values = pc.list_parent_indices(lists).filter(is_given).to_numpy(), flat.filter(is_given)
        if amount := word_count_in(heading):
            words = values.cast(pa.uint32()).to_numpy()  # actor's heading gives its highest word, from 0
            features = feature_matrix(len(ids), rows, words, 1, source, least_width=amount)
        elif np.ptp(np.bincount(rows, minlength=len(ids))):
            raise MismatchError(f"The nodes of {source.name} have different numbers of features.", "Correct it.")
        else:
            features = values.cast(pa.float32()).to_numpy().reshape(len(ids), -1)
    if library and not amount:  # the loaders go by the order of the lines
        ids = np.arange(len(ids))
    order = np.argsort(ids, kind="stable")
    return {"node_id": ids[order], "x": features[order], **{name: values[order] for name, values in columns.items()}}


def _masks(files: Mapping[str, Source], n_nodes: int) -> dict[str, np.ndarray]:
    numbered = {int(found[1]): source for name, source in files.items() if (found := _SPLIT_FILE.fullmatch(name))}
    if lacking := sorted(set(range(max(numbered, default=0))) - numbered.keys()):
        raise MissingError(f"The file of split {lacking[0]} is missing beside {NODES}.", "Download it again.")
    masks: dict[str, list[np.ndarray]] = {f"{part}_mask": [] for part in SPLITS}
    for _, source in sorted(numbered.items()):
        arrays = read_arrays(source)
        with source.parsing(f"three masks of {n_nodes:,} nodes"):
            for name, columns in masks.items():
                columns.append(arrays[name].reshape(n_nodes) != 0)
    return {name: np.column_stack(columns) for name, columns in masks.items() if columns}
