"""One table in several files, as Spark, Dask, Arrow and GraphStorm write it."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

import numpy as np

from bridge.core import MismatchError, MissingError, some
from bridge.io import aliases
from bridge.io.columns import as_texts
from bridge.io.formats import UNNAMED
from bridge.io.run_names import natural_key
from bridge.io.source import EmptyError, Source

Arrays = dict[str, np.ndarray]
_TABLE_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".txt", ".jsonl", ".json", "")
_UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
# A bare number, a time of day or a bare id may name a run, as in gcn_0.csv. Joining runs would score them as one.
_PART = re.compile(rf"(?:^|[\W_])(?:(?:part|chunk|shard)[\W_]?\d|0\d{{4}}(?!\d)|000\d{{3}}|{_UUID}-\d)|^data_\d+$")
_OF_RUNS = re.compile(r"epoch|step|iter|seed|run\W?_?\d|trial|fold|split\W?_?\d")
_PARTITION = re.compile(r"([^=]+)=(.*)")  # a folder such as year=2024 stands for a column
_GRAPHSTORM_TENSOR = re.compile(r"(predict|predict_nids|src_nids|dst_nids)-(\d+)\.pt")
_GRAPHSTORM_COLUMNS = {"predict": "pred", "predict_nids": "nid", "src_nids": "src_nid", "dst_nids": "dst_nid"}


def with_parts_joined(files: Sequence[Source], top_name: str) -> list[Source]:
    """Put one Source in the place of each table's parts. It is named after them, or else after their folder."""
    groups = defaultdict(list)
    for i, file in enumerate(files):
        groups[_table_of(file, top_name) or i].append(file)
    sources = []
    for table, parts in groups.items():
        if isinstance(table, int) or (len(parts) == 1 and table[1] not in ("", "predict")):
            sources += parts
        else:
            name = "/".join(filter(None, table[:2])) or top_name
            sources.append(Source(name, tuple(sorted(parts, key=lambda part: natural_key(part.name))), is_listed=True))
    return sources


def _table_of(file: Source, top_name: str) -> tuple[str, str, str] | None:
    """Return the folder, the name and the format of the table that this file is a part of."""
    folders = PurePosixPath(file.name).parent.parts
    folder = "/".join(name for name in folders if not _PARTITION.fullmatch(name))
    if _GRAPHSTORM_TENSOR.fullmatch(file.file_name):
        return folder, "predict", ".pt"
    if file.parts or file.suffix not in _TABLE_SUFFIXES:
        return None
    if file.suffix == ".parquet" and (folder or top_name).lower().endswith(file.suffix):
        return folder, "", file.suffix  # as in nodes.parquet/0.parquet
    if _OF_RUNS.search(file.stem) or not (found := _PART.search(file.stem)):
        return None
    return folder, file.stem[: found.start()], file.suffix


def joined(table: Source, read: Callable[[Source], Arrays]) -> Arrays:
    """Read each part, and join their rows. Columns are matched by name."""
    pieces: dict[str, list[np.ndarray]] = {}
    first_name, n_bytes, n_rows = "", 0, 0
    for name, part in (_graphstorm_parts if table.suffix == ".pt" else _table_parts)(table, read):
        if len(lengths := {len(values) for values in part.values()}) != 1:
            raise MismatchError(f"The columns of {name} differ in length.", "Save one row for each item in each.")
        table.check_unpacked(n_bytes := n_bytes + sum(values.nbytes for values in part.values()), at_least=True)
        table.check_length(n_rows := n_rows + lengths.pop())
        if not pieces:
            first_name, pieces = name, {column: [] for column in part}
        if differing := [column for column in pieces.keys() ^ part.keys() if not aliases.PANDAS_INDEX.matches(column)]:
            raise MismatchError(
                f"{first_name} and {name} have different columns ({some(sorted(differing))}).",
                "Give every part of a table the same header, and keep other files out of its folder.",
            )
        pieces = {column: [*earlier, part[column]] for column, earlier in pieces.items() if column in part}
    if not pieces:
        raise table.empty()
    return {column: _joined_column(pieces.pop(column), column, table.name) for column in list(pieces)}


def _table_parts(table: Source, read: Callable[[Source], Arrays]) -> Iterator[tuple[str, Arrays]]:
    for file in table.parts:
        if file.suffix in (".parquet", ".pq") and not file.size:  # with no rows, it would still have its columns
            raise file.empty(" (0 bytes)")
        with contextlib.suppress(EmptyError):  # a worker that had no rows
            part = read(file)
            n_rows = max(map(len, part.values()), default=0)
            for found in filter(None, map(_PARTITION.fullmatch, PurePosixPath(file.name).parent.parts)):
                part.setdefault(found[1], np.repeat(_partition_value(found[2]), n_rows))
            yield file.name, part


def _partition_value(text: str) -> np.ndarray:
    text = "" if text == "__HIVE_DEFAULT_PARTITION__" else unquote(text)
    is_number = re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text)
    return np.array([int(text)]) if is_number else np.array([text], np.dtypes.StringDType())


def _graphstorm_parts(table: Source, read: Callable[[Source], Arrays]) -> Iterator[tuple[str, Arrays]]:
    """Before it maps the ids back, GraphStorm keeps each worker's predictions and their nodes in separate files."""
    by_worker: dict[str, dict[str, Source]] = defaultdict(dict)
    for file in table.parts:
        kind, _, worker = file.stem.partition("-")
        by_worker[worker][_GRAPHSTORM_COLUMNS[kind]] = file
    for worker, files in by_worker.items():
        if files.keys() not in ({"pred", "nid"}, {"pred", "src_nid", "dst_nid"}):
            raise MissingError(
                f"{table.name} needs predict-{worker}.pt with predict_nids-{worker}.pt, which names its nodes.",
                "Give both, or for edges src_nids and dst_nids.",
            )
        tensors = {column: read(file) for column, file in files.items()}
        with files["pred"].parsing("one tensor"):
            part = {column: arrays[UNNAMED] for column, arrays in tensors.items()}
        if any(map(len, part.values())):
            yield files["pred"].name, part


def _joined_column(pieces: list[np.ndarray], column: str, table_name: str) -> np.ndarray:
    if len({piece.shape[1:] for piece in pieces}) > 1:
        message = f"The parts of {table_name} hold different numbers of values in each cell of {column!r}."
        raise MismatchError(message, "Check that they come from one run.")
    # A part may hold only the ids that are numbers, or only blanks.
    if any(piece.dtype.kind == "T" for piece in pieces):
        text = np.dtypes.StringDType()
        pieces = [
            piece if piece.dtype == text else np.array(as_texts(piece), text).reshape(piece.shape) for piece in pieces
        ]
    return np.concatenate(pieces)
