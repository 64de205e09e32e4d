"""Split a table of all nodes and a table of all edges by their columns of types."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bridge.core import AmbiguousError, InputError, MismatchError, TooLargeError, some
from bridge.core.graph import EdgeType
from bridge.core.ids import coded, positions
from bridge.core.validation import as_column, is_whole
from bridge.datasets.node_ids import check_name_one_node, fraction_listed, normalised, rows_named, sample_of
from bridge.datasets.own_edges import EdgeSchema, Ends, end_word
from bridge.io import aliases
from bridge.io.columns import Table, as_texts, is_blank, without
from bridge.io.schema import never_repeats
from bridge.io.split_lists import listed_in_graph, lists_in
from bridge.io.splits import find_split_columns, read_splits

MAX_TYPES = 5000
NODE, RELATION = "node", "to"  # what the only type and the only relation are called
EDGE = (NODE, RELATION, NODE)


class Coded(NamedTuple):
    names: tuple[str, ...]
    codes: np.ndarray

    def groups(self) -> list[tuple[str, np.ndarray]]:
        """Pair each name with its rows."""
        return list(zip(self.names, _rows_by_code(self.codes, len(self.names)), strict=True))


def coded_types(table: Table, column: str, n_rows: int, *, of_edges: bool = False) -> Coded:
    """Numbered relations keep their numbers, even where one has no edge, since a model's weights go by those."""
    values = as_column(table[column])
    if values.shape != (n_rows,):
        raise MismatchError(f"{column!r} has shape {values.shape}, beside {n_rows:,} rows.", "Give each one type.")
    distinct, codes = coded(values)
    if is_blank(distinct).any():
        hint = "Give each row a type, or choose no column of types."
        raise InputError(f"{column!r} has blank cells.", hint, options=["--dataset-types none"])
    _check_count(len(distinct), column)
    if of_edges and len(distinct) and is_whole(distinct) and distinct[0] >= 0 and distinct[-1] < MAX_TYPES:
        distinct, codes = np.arange(int(distinct[-1]) + 1), values.astype(np.int64)
    if distinct.dtype.kind == "T":
        distinct, codes = _with_one_spelling(distinct, codes)
    prefix = "" if of_edges or distinct.dtype.kind == "T" else "type "
    return Coded(tuple(prefix + name for name in as_texts(distinct)), codes.astype(np.int16))


def _with_one_spelling(names: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Paper, paper and PAPER are one type, under its commonest spelling."""
    spellings = [name.casefold().rstrip(".") for name in normalised(names).tolist()]
    by_use = np.argsort(np.bincount(codes, minlength=len(names)), kind="stable")
    commonest = {spellings[place]: place for place in by_use.tolist()}
    kept, merged = np.unique([commonest[spelling] for spelling in spellings], return_inverse=True)
    return (names, codes) if len(kept) == len(names) else (names[kept], merged[codes])


def _check_count(n_types: int, what: str) -> None:
    if n_types > MAX_TYPES:
        message = f"{what!r} gives {n_types:,} types, and the limit is {MAX_TYPES:,}."
        raise TooLargeError(message, "Choose another column of types, or none.", options=["--dataset-types"])


def _rows_by_code(codes: np.ndarray, n_codes: int) -> list[np.ndarray]:
    """List the rows of each code, in rising order.

    >>> [rows.tolist() for rows in _rows_by_code(np.array([2, 0, 2]), 3)]
    [[1], [], [0, 2]]
    """
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=n_codes))[:-1])


def split_nodes(table: Table, ids: np.ndarray, addresses: np.ndarray, types: Coded) -> dict[str, Table]:
    """Give each type its rows. A column that is blank in all of them belongs to other types.

    The edges call the nodes by `addresses`, which are their ids or their rows.
    """
    table = _with_masks(table, ids, addresses)
    lists = [name for name in table if aliases.CLASS_NAMES.matches(name) or aliases.FEATURE_NAMES.matches(name)]
    tables: dict[str, Table] = {}
    for name, rows in types.groups():
        columns = {
            column: values[rows] if len(values) == len(addresses) and column not in lists else values
            for column, values in table.items()
        }
        tables[name] = {column: values for column, values in columns.items() if not is_blank(values).all()}
    return tables


def _with_masks(table: Table, ids: np.ndarray, addresses: np.ndarray) -> Table:
    """A list of nodes cannot be split row by row, as a mask can."""
    masks, _ = find_split_columns(table)
    if all(table[name].dtype == bool and len(table[name]) == len(addresses) for name in masks):
        return table
    if never_repeats(ids):
        addresses = listed_in_graph(table, masks, ids, addresses)
    versions, columns = read_splits(table, masks, None, addresses, {}).versions, without(table, *masks)
    if lists_in(table, masks):
        check_name_one_node(
            np.concatenate([rows for parts in versions for rows in parts.values()]), addresses, "The split"
        )
    for split in versions[0]:
        columns[f"{split}_mask"] = mask = np.zeros((len(addresses), len(versions)), dtype=bool)
        for version, parts in enumerate(versions):
            mask[parts[split], version] = True
    return columns


def split_edges_by_rows(edges: EdgeSchema, addresses: np.ndarray, types: Coded) -> dict[EdgeType, EdgeSchema]:
    """Split edges whose ends are distinct throughout the graph, and so tell their own types."""
    rows = [rows_named(ends.values, addresses, ends.name) for ends in edges.ends]
    in_type = np.empty(len(addresses), dtype=np.int64)
    for _, members in types.groups():
        in_type[members] = np.arange(len(members))
    sides = [Coded(types.names, types.codes[side]) for side in rows]
    tables = {}
    for edge_type, kept in _groups(edges, *sides):
        index = np.stack([in_type[side[kept]] for side in rows])
        tables[edge_type] = _part(edges, kept, {"edge_index": index})
    return tables


def split_edges_by_ids(edges: EdgeSchema, ids: Mapping[str, np.ndarray]) -> dict[EdgeType, EdgeSchema]:
    """Split edges whose ends are ids within a type. `ids` holds those of each type that has a table."""
    if columns := edges.names("end types"):
        sides = [coded_types(edges.table, column, edges.n_edges) for column in columns]
        if ids and (unknown := {name for side in sides for name in side.names} - set(ids)):
            message = f"The edges name node types that no node has: {some(sorted(unknown))}."
            raise MismatchError(message, f"Spell them as the nodes do: {some(ids)}.")
    else:
        sides = _inferred_end_types(edges, ids)
    may_be_rows = edges.ends[0].may_be_rows and not (ids or columns)  # of the one table of nodes
    names = edges.names("edges") if len(edges.names("edges")) == 2 else ("source", "target")
    tables = {}
    for edge_type, kept in _groups(edges, *sides):
        values = [ends.values[kept] for ends in edges.ends]
        table = {"edge_index": np.stack(values)} if may_be_rows else dict(zip(names, values, strict=True))
        tables[edge_type] = _part(edges, kept, table)
    return tables


def _relations(edges: EdgeSchema) -> Coded:
    if column := edges.name("edge types"):
        return coded_types(edges.table, column, edges.n_edges, of_edges=True)
    return Coded((RELATION,), np.zeros(edges.n_edges, dtype=np.int16))


def _groups(edges: EdgeSchema, sources: Coded, targets: Coded) -> Iterator[tuple[EdgeType, np.ndarray]]:
    """Yield the rows of each relation, apart for each pair of types that it joins. One with no edge is kept."""
    n_targets = len(targets.names)
    n_tables = 0
    for name, rows in _relations(edges).groups():
        pairs, codes = coded(sources.codes[rows].astype(np.int32) * n_targets + targets.codes[rows])
        _check_count(n_tables := n_tables + len(pairs), edges.name("edge types") or "The types of the ends")
        if len(pairs) <= 1:
            source, target = divmod(int(pairs[0]), n_targets) if len(pairs) else (0, 0)
            yield (sources.names[source], name, targets.names[target]), rows
            continue
        for pair, kept in zip(pairs.tolist(), _rows_by_code(codes, len(pairs)), strict=True):
            yield (sources.names[pair // n_targets], name, targets.names[pair % n_targets]), rows[kept]


def _part(edges: EdgeSchema, rows: np.ndarray, ends: Table) -> EdgeSchema:
    """Relations are directed. A column that is blank in all of a relation's rows belongs to others."""
    others = without(edges.table, *edges.names("edges", "edge types", "end types"))
    columns = {name: values[rows] if len(values) == edges.n_edges else values for name, values in others.items()}
    columns = {name: values for name, values in columns.items() if not (len(rows) and is_blank(values).all())}
    roles = {role: tuple(name for name in names if name in columns) for role, names in edges.roles.items()}
    return replace(edges, table={**columns, **ends}, roles={**roles, "edges": tuple(ends)}, both_ways=False)


def _inferred_end_types(edges: EdgeSchema, ids: Mapping[str, np.ndarray]) -> list[Coded]:
    names, relations = tuple(ids) or (NODE,), _relations(edges)
    found = np.zeros((2, len(relations.names)), dtype=np.int16)
    for i, (relation, rows) in enumerate(relations.groups() if len(names) > 1 else ()):
        for side, ends in enumerate(edges.ends if len(rows) else ()):
            found[side, i] = names.index(_end_type(ends._replace(values=ends.values[rows]), side, relation, ids))
    return [Coded(names, codes[relations.codes]) for codes in found]


def _end_type(ends: Ends, side: int, relation: str, ids: Mapping[str, np.ndarray]) -> str:
    """Take the type that a name says, as in user_id or author_writes_paper, or the only one that has all these ids."""
    spelled = f"_{aliases.key(relation)}_"
    is_in_name = spelled.endswith if side else spelled.startswith
    named = [name for name in ids if end_word(ends.name) == aliases.key(name) or is_in_name(f"_{aliases.key(name)}_")]
    sample = sample_of([ends.values])
    fitting = [name for name in ids if fraction_listed(sample, ids[name]) == 1]
    if len(fitting) > 1:
        fitting = [name for name in fitting if (positions(ends.values, ids[name]) >= 0).all()]
    fitting = [name for name in named if name in fitting] or fitting
    if len(fitting) != 1:
        which = f"could be ids of {some(fitting)}" if fitting else "are not ids of any one type"
        raise AmbiguousError(
            f"Node types share ids, and the {('sources', 'targets')[side]} of {relation!r} {which}.",
            "Add the columns source_type and target_type to the edges.",
        )
    return fitting[0]
