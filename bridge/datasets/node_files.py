"""Join the files about a graph's nodes into one table: by their ids, or else row by row."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bridge.core import AmbiguousError, Diagnostic, MismatchError, TableUse, counted, some
from bridge.core.ids import alike, checked_ids, plain_ids, positions
from bridge.datasets.feature_lists import with_cells_spread
from bridge.datasets.file_roles import GraphFile
from bridge.datasets.first_lines import check_header_is_no_row, is_headerless, with_header_as_node
from bridge.datasets.graph_options import GraphOptions, column_named, pick_if_clear
from bridge.datasets.node_ids import check_name_one_node, distinct, fraction_listed, rows_however_spelled, sample_of
from bridge.datasets.own_edges import Ends, nodes_named
from bridge.datasets.own_features import unjoined
from bridge.datasets.own_labels import target_columns
from bridge.datasets.own_nodes import ids_in
from bridge.io import aliases
from bridge.io.columns import Table, blanked, is_discrete, stray_text, without
from bridge.io.schema import never_repeats
from bridge.io.splits import find_split_columns, split_named

_TIME_STEP = "time step"
_FEW_UNLISTED = 0.02  # of the nodes; the published CiteSeer cites 15 papers that it does not list
_ORDER = ("nodes", "features", "labels", "split")


@dataclass(eq=False)
class NodeFile:
    file: GraphFile
    table: Table  # without the ids
    id_name: str | None = None
    ids: np.ndarray | None = None
    label: str | None = None  # a column of labels that no name gives away
    joined_names: dict[str, str] = field(default_factory=dict)

    @property
    def is_list(self) -> bool:
        """Say whether it lists the nodes of train, val or test, and so has no row for each node."""
        return self.ids is None and all(map(split_named, self.table))


@dataclass(frozen=True, eq=False)
class JoinedNodes:
    table: Table
    id_name: str | None
    label: str | None
    feature_pool: list[str] | None
    files: list[NodeFile]
    warnings: list[Diagnostic]


def joined_nodes(files: Sequence[GraphFile], ends: Sequence[Ends], options: GraphOptions) -> JoinedNodes:
    parts = sorted((_node_file(file, ends, options) for file in files), key=lambda part: _ORDER.index(part.file.role))
    parts = _with_splits_stacked(parts)
    ids, warnings = _all_ids(parts, ends)
    id_name = next((part.id_name for part in parts if part.id_name), None if ids is None else "node_id")
    table = {id_name: ids} if id_name and ids is not None else {}
    for part in parts:
        rows = None if part.ids is None or ids is None or part.ids is ids else _rows(part, ids)
        for name, values in part.table.items():
            values = values if rows is None or ids is None else _at_rows(values, rows, len(ids))
            is_other = name in table and not _are_equal(table[name], values)
            part.joined_names[name] = f"{part.file.source.stem}.{name}" if is_other else name
            table[part.joined_names[name]] = values
    label = next((part.joined_names[part.label] for part in reversed(parts) if part.label), None)
    return JoinedNodes(table, id_name, label, _feature_pool(parts, id_name), parts, warnings)


def _node_file(file: GraphFile, ends: Sequence[Ends], options: GraphOptions) -> NodeFile:
    table = with_cells_spread(file.table, file.source)
    if file.may_lack_header:
        check_header_is_no_row(table, file.name, list(table)[:1])
        table = with_header_as_node(table, file.name, [side.values for side in ends])
    columns = without(table, *filter(aliases.PANDAS_INDEX.matches, table))
    if (split := split_named(file.source.stem)) and file.role == "split" and len(columns) == 1:
        return NodeFile(file, {f"{split}_nodes": next(iter(columns.values()))})
    part, sample = NodeFile(file, table), sample_of([side.values for side in ends])
    label = column_named(table, options.labels) if options.labels else None
    name = ids_in(without(table, label), () if file.holds_arrays else ends, options.ids)
    if not name and options.ids != aliases.NONE and not file.holds_arrays and len(table) > 1:
        first = next(iter(table))
        is_named = file.role in ("labels", "split") or fraction_listed(sample, table[first]) > 0.5
        is_plain = file.role == "nodes" and not is_headerless(table)  # its rows may be numbered, as they always were
        is_other = first == label or split_named(first) or aliases.FEATURE_COLUMN.fullmatch(aliases.key(first))
        name = first if is_named and not (is_plain or is_other) and never_repeats(table[first]) else None
    if name:
        part.id_name, part.ids, part.table = name, plain_ids(table[name], name), without(table, name)
    if file.role == "features" and name == "column 0" and _is_time_step(part.table):
        part.table = {_TIME_STEP if name == "column 1" else name: values for name, values in part.table.items()}
    part.label = None if options.labels else _label_column(part)
    return part


def _is_time_step(columns: Table) -> bool:
    """Know Elliptic's way: steps that count up row by row, between the ids and the measurements."""
    steps, after = columns.get("column 1"), columns.get("column 2")
    if steps is None or after is None or steps.dtype.kind != "i" or steps.ndim > 1 or is_discrete(after):
        return False
    return bool(steps[0] in (0, 1) and 2 <= np.ptp(steps) < len(steps) / 2 and np.isin(np.diff(steps), (0, 1)).all())


def _label_column(part: NodeFile) -> str | None:
    """In a file of labels it is the one column. With no header it is the last, if that can only be classes."""
    file, (masks, split_column) = part.file, find_split_columns(part.table)
    columns = without(part.table, *masks, split_column, *filter(aliases.PANDAS_INDEX.matches, part.table))
    if not columns or file.role not in ("labels", "nodes"):
        return None
    last, is_nameless = list(columns)[-1], is_headerless(file.table) or part.id_name == "column 0"
    if file.role == "labels":
        is_only = len(columns) == 1 and (file.is_declared or not never_repeats(columns[last]))  # as names would not
        usual = last if is_only else pick_if_clear(columns, None, aliases.NODE_TABLE_LABELS)
        if not usual and file.is_declared and not target_columns(columns):
            message = f"Each of {some(columns)} in {file.name} could be the labels."
            raise AmbiguousError(message, "Choose one.", options=["--dataset-labels COLUMN"])
        return usual
    values = columns[last]
    if not is_nameless or values.ndim > 1 or not is_discrete(values) or never_repeats(values):
        return None
    are_names = values.dtype.kind == "T" and unjoined(last, values).ndim == 1 and not stray_text(values)
    is_alone = len(columns) == 1 and part.ids is not None and values.dtype.kind != "T"
    return last if are_names or is_alone or file.source.suffix == ".content" else None


def _with_splits_stacked(parts: list[NodeFile]) -> list[NodeFile]:
    """Make one table of train.csv, val.csv and test.csv, where each has columns for its own nodes."""
    pieces = [part for part in parts if part.ids is not None and split_named(part.file.source.stem)]
    if not pieces or len(parts) == 1:
        return parts
    ids = np.concatenate(alike([part.ids for part in pieces if part.ids is not None]))
    ends = np.cumsum([len(part.ids) for part in pieces if part.ids is not None])
    splits = np.array([split_named(part.file.source.stem) for part in pieces], np.dtypes.StringDType())
    table = {"split": np.repeat(splits, np.diff(ends, prepend=0))}
    for name in dict.fromkeys(name for part in pieces for name in part.table):
        having = [i for i, part in enumerate(pieces) if name in part.table]
        rows = np.concatenate([np.arange(ends[i - 1] if i else 0, ends[i]) for i in having])
        table[name] = _at_rows(np.concatenate(alike([pieces[i].table[name] for i in having])), rows, len(ids))
    file = replace(pieces[0].file, role="nodes")
    stacked = replace(pieces[0], file=file, table=table, ids=ids)
    for part in pieces:
        part.joined_names = stacked.joined_names
    return [stacked if part is pieces[0] else part for part in parts if part not in pieces[1:]]


def _all_ids(parts: Sequence[NodeFile], ends: Sequence[Ends]) -> tuple[np.ndarray | None, list[Diagnostic]]:
    """List the nodes. Labels and splits may be of only some, while a table of nodes or features has them all."""
    keyed = [(part, part.ids) for part in parts if part.ids is not None]
    by_row = [part for part in parts if part.ids is None and not part.is_list]
    if not keyed:
        return None if by_row or not parts else nodes_named(ends), []
    whole = [(part, ids) for part, ids in keyed if not _may_be_partial(part)]
    main, ids = max(whole or keyed, key=lambda pair: len(pair[1]))
    if by_row:
        return _beside_rows(main, ids, by_row[0], ends), []
    if whole and not (main.label and main.id_name == "column 0"):
        return ids, []
    named = distinct([nodes_named(ends), *(() if whole else (other for _, other in keyed))])
    unlisted = named[positions(named, ids) < 0]
    if not len(unlisted) or _is_another_numbering(ids, unlisted, ends):
        return ids, []
    if not whole:
        return np.concatenate(alike([ids, unlisted])), []
    if len(unlisted) > _FEW_UNLISTED * len(ids):
        return ids, []
    message = f"The edges name {counted(len(unlisted), 'node')} that {main.file.name} lacks ({some(unlisted, 3)})."
    warning = Diagnostic("unlisted_nodes", message, "They are kept, with no label and with features of 0.")
    return np.concatenate(alike([ids, unlisted])), [warning]


def _may_be_partial(part: NodeFile) -> bool:
    masks, split_column = find_split_columns(part.table)
    labels = part.label or pick_if_clear(part.table, None, aliases.NODE_TABLE_LABELS)
    columns = without(part.table, *filter(aliases.PANDAS_INDEX.matches, part.table))
    is_bare = not without(columns, labels, split_column, *masks, *target_columns(part.table))
    is_of_nodes = "node" in part.file.source.stem and part.file.role == "nodes"
    return part.file.role == "split" or (is_bare and bool(columns) and not is_of_nodes) or _are_declared_labels(part)


def _are_declared_labels(part: NodeFile) -> bool:
    return part.file.role == "labels" and part.file.is_declared


def _is_another_numbering(ids: np.ndarray, unlisted: np.ndarray, ends: Sequence[Ends]) -> bool:
    """Tell labels of only some nodes from ids that do not fit the edges, as when one file counts from 1."""
    in_edges = positions(ids, nodes_named(ends)) >= 0
    if ids.dtype.kind == unlisted.dtype.kind == "i" and len(unlisted) == 1:
        other_end = {ids.max() + 1: ids.argmin(), ids.min() - 1: ids.argmax()}.get(unlisted[0])
        if other_end is not None and not in_edges[other_end]:
            return True
    return bool(in_edges.mean() < 0.5)


def _beside_rows(main: NodeFile, ids: np.ndarray, by_row: NodeFile, ends: Sequence[Ends]) -> np.ndarray:
    """A file with no ids has a row for each row of the other, or else for each of the nodes 0, 1, 2 and so on."""
    n_rows = Counter(len(values) for values in by_row.table.values()).most_common(1)[0][0]
    are_numbers = ids.dtype.kind == "i" and ids.min() >= 0 and ids.max() < n_rows
    if are_numbers and (len(ids) < n_rows or (by_row.file.role == "nodes" and ends[0].may_be_rows)):
        return np.arange(n_rows)
    if len(ids) != n_rows:
        message = f"{by_row.file.name} has {n_rows:,} rows and no ids, but {main.file.name} has {len(ids):,} nodes."
        raise MismatchError(message, "Give it a row for each node, or a column of ids.")
    if ids.dtype.kind == "i" and np.ptp(ids) + 1 == n_rows and (np.diff(ids) < 0).any():
        raise AmbiguousError(
            f"{by_row.file.name} has no ids, so its rows could follow those of {main.file.name}, or the ids.",
            "Give it a column of ids.",
        )
    return ids


def _rows(part: NodeFile, ids: np.ndarray) -> np.ndarray:
    assert part.ids is not None
    own = checked_ids(part.ids, f"{part.id_name} in {part.file.name}")
    rows = rows_however_spelled(own, ids, part.file.name, "the graph")
    check_name_one_node(rows, ids, part.file.name)
    return rows


def _at_rows(values: np.ndarray, rows: np.ndarray, n_rows: int) -> np.ndarray:
    """Put the values in these rows, and leave the others blank."""
    spread = np.zeros((n_rows, *values.shape[1:]), dtype=values.dtype)
    spread[rows] = values
    is_absent = np.ones(n_rows, dtype=bool)
    is_absent[rows] = False
    return blanked(spread, is_absent.reshape(-1, *[1] * (values.ndim - 1)))


def _are_equal(first: np.ndarray, second: np.ndarray) -> bool:
    are_text = first.dtype.kind == "T", second.dtype.kind == "T"
    return are_text[0] == are_text[1] and np.array_equal(first, second, equal_nan=not are_text[0])


def _feature_pool(parts: Sequence[NodeFile], id_name: str | None) -> list[str] | None:
    """A file of features holds them all. Beside a table of nodes, a file of labels or of the split holds none."""
    for roles in (("features",), ("nodes",), ("labels", "split") if len(parts) == 1 else ("labels",)):
        if chosen := [part for part in parts if part.file.role in roles and not _are_declared_labels(part)]:
            return [
                id_name or "",
                *(name for part in chosen for name in part.joined_names.values() if name != _TIME_STEP),
            ]
    return [id_name or ""] if parts else None


def node_file_uses(
    files: Sequence[GraphFile], joins: Sequence[JoinedNodes], roles: Mapping[str, str]
) -> dict[str, TableUse]:
    uses = {file.name: TableUse(file.name, file.role or "nodes", {}) for file in files}
    for part in (part for join in joins for part in join.files if part.file.name in uses):
        columns = {part.id_name: "ids"} if part.id_name else {}
        columns |= {
            name: roles.get(name, "split" if part.is_list else "not used") for name in part.joined_names.values()
        }
        uses[part.file.name] = uses[part.file.name]._replace(columns=columns)
    return uses
