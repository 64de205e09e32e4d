"""Find and read a user's edges, with their weights, labels, times and types."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bridge.core import (
    Diagnostic,
    EdgeTable,
    InputError,
    MismatchError,
    MissingError,
    TableUse,
    Targets,
    UnsupportedError,
    some,
)
from bridge.core.ids import lists_by_column, plain_ids
from bridge.core.validation import as_column
from bridge.datasets.graph_options import GraphOptions, column_named, no_such_column, pick, pick_if_clear
from bridge.datasets.node_ids import distinct, rows_named
from bridge.datasets.own_labels import read_edge_targets, target_columns
from bridge.datasets.own_times import times_in
from bridge.io import aliases
from bridge.io.columns import Table, is_number, stray_text, without
from bridge.io.missing import find_label_mask
from bridge.io.schema import Schema, listed
from bridge.io.wrong_files import misplaced

_UNIX_SECONDS = (6e8, 4e9)  # from 1989 to 2096
_THIRD_COLUMNS = ("column 2", "2")
_SPOILT_NUMBER = re.compile(r"#.*|[^\W\d]+ \d+|[^\D0-9]+")  # a spreadsheet's error, "about 12", or full-width digits


class Ends(NamedTuple):
    """The sources or the targets of some edges."""

    values: np.ndarray
    name: str
    may_be_rows: bool  # as in PyG's edge_index, even where the nodes have ids of their own


@dataclass(eq=False, kw_only=True)
class EdgeSchema(Schema):
    options: GraphOptions
    both_ways: bool = False

    @property
    def ends(self) -> tuple[Ends, Ends]:
        names = self.names("edges")
        if len(names) == 2:
            return Ends(self.table[names[0]], names[0], False), Ends(self.table[names[1]], names[1], False)
        name, pairs = names[0], self.table[names[0]]
        sources, targets = pairs if lists_by_column(pairs, name) else pairs.T
        may_be_rows = name.endswith("edge_index") and pairs.dtype.kind in "iu"
        return Ends(sources, name, may_be_rows), Ends(targets, name, may_be_rows)

    @property
    def n_edges(self) -> int:
        return len(self.ends[0].values)

    def use(self, name: str) -> TableUse:
        roles: dict[str, str] = {column: role for role, columns in self.roles.items() for column in columns}
        ends = dict(zip(self.names("edges"), ("sources", "targets"), strict=False))
        roles |= ends if len(ends) == 2 else {}
        return TableUse(name, "edges", {column: roles.get(column, "not used") for column in self.table})


class Edges(NamedTuple):
    table: EdgeTable
    targets: Targets | None
    notes: list[str]
    warnings: list[Diagnostic]


def nodes_named(all_ends: Sequence[Ends]) -> np.ndarray:
    """Return the sorted ids that the ends of edges name. With no list to check them by, a spoilt cell is refused."""
    ids = distinct([plain_ids(ends.values, ends.name) for ends in all_ends])
    if ids.dtype.kind == "T" and (stray := stray_text(ids)) and _SPOILT_NUMBER.fullmatch(stray):
        raise InputError(f"The edges name their nodes by numbers, but include {stray!r}.", "Correct it.")
    return ids


def edge_columns(table: Table) -> tuple[str, ...]:
    """Find two columns that are named as the ends of edges."""
    spelled = {end_word(name): name for name in table}
    pairs = [pair for pair in aliases.pairs_in(aliases.EDGE_TABLE_ENDS) if set(pair) <= set(spelled)]
    pairs = [pair for pair in pairs if len(table) <= 4 or not pair[1][-1].isdigit()]
    return next((tuple(spelled[end] for end in pair) for pair in pairs if table[spelled[pair[0]]].ndim == 1), ())


def end_word(column: str) -> str:
    return re.sub(r"_(node_id|id|node|index|idx)$", "", aliases.key(column))


def chosen_ends(table: Table, options: GraphOptions) -> tuple[str, ...]:
    """Return the two columns that the user named, if this table has both."""
    found = tuple(filter(None, (column_named(table, wanted) for wanted in options.ends)))
    return found if len(found) == 2 else ()


def find_edges(table: Table, file_name: str, options: GraphOptions, ends: tuple[str, ...] = ()) -> EdgeSchema:
    """Find the ends, unless they are given, and nothing else. Pairs in rows hold both ways."""
    schema = EdgeSchema(table, options=options)
    if options.ends and not ends and not (ends := chosen_ends(table, options)):
        raise no_such_column(",".join(options.ends), table, "ends")
    if not ends and (name := aliases.EDGES.find(table)):
        if table[name].ndim != 2 or 2 not in table[name].shape:
            hint = "Save edges as (2, edges) or (edges, 2) node ids."
            raise InputError(f"{name!r} has shape {table[name].shape}.", hint)
        schema.both_ways = not lists_by_column(table[name], name)
        schema.assign("edges", name)
    elif (ends := ends or edge_columns(table)) and len(table[ends[0]]) == len(table[ends[1]]):
        schema.assign("edges", *ends)
    else:
        raise misplaced(file_name, table, "graph") or MissingError(
            f"{file_name} has no edges among {some(table, 12)}.",
            "A graph needs edge_index (or edges) or a table of edges and, to evaluate a model, y (or labels) and x (or "
            "features).",
            options=["--edges", "--dataset-ends"],
        )
    return schema


def infer_edge_columns(schema: EdgeSchema, options: GraphOptions) -> None:
    """Say what the other columns of an edge table are. The user's choices come first, so that no name takes them."""
    schema.options = options
    steps = [(options.time, _infer_times), (options.weights, _infer_weights), (options.labels, _infer_labels)]
    for _, step in sorted(steps, key=lambda step: not step[0]):
        step(schema)


def _infer_times(schema: EdgeSchema) -> None:
    """The column is decoded once, before any types divide it."""
    free = {name: values for name, values in schema.free.items() if as_column(values).shape == (schema.n_edges,)}
    nameless = next((name for name in free if name.startswith("column ") and _are_moments(free[name])), None)
    usual = aliases.Aliases("edge times", aliases.key(nameless)) if nameless else aliases.EDGE_TABLE_TIMES
    found, notes = times_in(free, schema.options.time, usual)
    schema.assign("edge times", found.column)
    schema.notes += notes
    if found.column and found.times is not None:
        schema.table = {**schema.table, found.column: found.times}


def _are_moments(values: np.ndarray) -> bool:
    """Know Unix times and dates, which follow the two ends in many a published edge list."""
    if values.dtype.kind == "T":
        return bool(re.match(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}", str(values[0])))
    low, high = _UNIX_SECONDS
    in_range = any(low * scale <= values.min() and values.max() <= high * scale for scale in (1, 1000))
    return values.ndim == 1 and in_range


def _infer_weights(schema: EdgeSchema) -> None:
    def could_be_weights(name: str, values: np.ndarray) -> bool:
        is_third_text = name in _THIRD_COLUMNS and values.dtype.kind == "T" and not stray_text(values)
        return not is_third_text and (name != "edge_attr" or as_column(values).ndim == 1)

    free = [name for name, values in schema.free.items() if schema.options.weights or could_be_weights(name, values)]
    schema.assign("edge weights", name := pick(free, schema.options.weights, aliases.EDGE_TABLE_WEIGHTS))
    if name:
        check_weights_are_numbers(schema.table[name])


def check_weights_are_numbers(weights: np.ndarray) -> None:
    """One bad cell makes the whole column text, so it is looked for before any types divide that."""
    if weights.dtype.kind == "T" and weights.size:
        cells = weights.ravel()
        words = (cell for cell in cells.tolist() if cell and not is_number(cell))
        raise _bad_weights(repr(stray_text(cells) or next(words, "text")[:40]))


def _bad_weights(found: str) -> InputError:
    hint = "Give each edge a plain number, or choose no weights."
    return InputError(f"The edge weights include {found}.", hint, options=["--dataset-weights none"])


def _infer_labels(schema: EdgeSchema) -> None:
    """Beside an edge_label_index, as PyG's link splits have, the labels are those of other pairs."""
    if schema.options.labels or "edge_label_index" not in map(aliases.key, schema.free):
        schema.assign("edge labels", name := pick(schema.free, schema.options.labels, aliases.EDGE_TABLE_LABELS))
        if not (name or schema.options.labels):
            schema.assign("edge labels", *target_columns(schema.free))


def edge_arrays(schema: EdgeSchema, options: GraphOptions) -> list[str]:
    """Among the arrays of nodes and edges side by side, name the edges' others. Plain names go by their length."""
    free = schema.free
    labels = pick_if_clear(free, options.labels, aliases.NODE_LABELS)
    of_nodes = (aliases.NODE_LABELS, aliases.FEATURES, aliases.IDS)
    node_lengths = {len(free[name]) for usual in of_nodes if (name := pick_if_clear(free, None, usual))}
    chosen = [column_named(free, wanted) for wanted in (options.labels, options.time, options.types) if wanted]
    plain = [name for name in free if name in chosen or aliases.TIMES.matches(name) or name == "t"]
    names = [name for name in plain if len(free[name]) == schema.n_edges and schema.n_edges not in node_lengths]
    names += [name for name in free if aliases.key(name) == "edge_label_index"]
    usual = (aliases.EDGE_LABELS, aliases.EDGE_TIMES, aliases.EDGE_TYPES)
    names += filter(None, (role.find(free) for role in usual))
    if labels and free[labels].dtype.kind != "T" and (mask := find_label_mask(without(free, labels), free[labels])):
        free = without(free, mask[0])  # a mask of the labels may be named w
    weights = pick(free, None if options.weights == aliases.NONE else options.weights, aliases.EDGE_WEIGHTS)
    return [*names, *filter(None, [weights])]


def read_edges(schema: EdgeSchema, source_ids: np.ndarray, target_ids: np.ndarray) -> Edges:
    """Apply a schema. The ids are what the edges call the nodes at each end."""
    table, options, n_edges = schema.table, schema.options, schema.n_edges
    index = np.empty((2, n_edges), dtype=np.int64)
    for side, (ends, ids) in enumerate(zip(schema.ends, (source_ids, target_ids), strict=True)):
        index[side] = rows_named(ends.values, ids, ends.name)
    notes, targets, warnings = list(schema.notes), None, []
    if (columns := schema.names("edge labels")) and n_edges:
        labels = np.column_stack([table[name] for name in columns]) if len(columns) > 1 else table[columns[0]]
        name = columns[0] if options.labels else "edge_label"
        targets, note = read_edge_targets(name, labels, n_edges, options.missing, are_chosen=bool(options.labels))
        notes.append(note)
        if targets is None and (stray := stray_text(labels)):
            message = f"The edge labels are not used, since {columns[0]!r} holds {stray!r} among its numbers."
            warnings.append(Diagnostic("edge_labels", message, "Correct that cell."))
    notes.append("each edge holds both ways" if schema.both_ways else "edges as directed")
    weights = _weights(column, table[column], n_edges) if (column := schema.name("edge weights")) else None
    times = table[column] if (column := schema.name("edge times")) else None
    unused = without(schema.free, *filter(aliases.PANDAS_INDEX.matches, schema.free))
    notes += listed({"edge weights from": schema.names("edge weights"), "edge columns not used:": unused})
    return Edges(EdgeTable(index, weights, schema.both_ways, times), targets, notes, warnings)


def _weights(name: str, weights: np.ndarray, n_edges: int) -> np.ndarray:
    weights = as_column(weights)
    if weights.shape != (n_edges,):
        raise (UnsupportedError if len(weights) == n_edges else MismatchError)(
            f"{name!r} is not one number for each of the {n_edges:,} edges. Edge weights are used, but edge features "
            "are not supported.",
            "Score the model's outputs with bridge.export or, if it never used them, choose no weights.",
            options=["--dataset-weights none"],
        )
    if weights.size and not np.isfinite(weights).all():
        raise _bad_weights("missing or infinite values")
    return weights.astype(np.float32)
