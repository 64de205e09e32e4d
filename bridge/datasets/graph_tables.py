"""Read a user's graph from its files: named arrays, or a table of edges with any tables about its nodes."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from bridge.core import Dataset, TableUse, some
from bridge.datasets.assembly import Ingredients
from bridge.datasets.edge_files import are_two_kinds, find_edge_file
from bridge.datasets.file_roles import GraphFile, looks_like_outputs, read_files, role_by_name
from bridge.datasets.first_lines import check_header_is_no_row, is_headerless, starts_with_counts
from bridge.datasets.graph_options import AUTOMATIC, GraphOptions, pick_if_clear, with_dataset_flags
from bridge.datasets.layouts.contents import Contents
from bridge.datasets.node_files import JoinedNodes, joined_nodes, node_file_uses
from bridge.datasets.node_ids import fraction_listed, possible_ids, sample_of
from bridge.datasets.own_edges import EdgeSchema, check_weights_are_numbers, edge_columns, end_word, find_edges
from bridge.datasets.own_graph import graph_from_arrays, graph_from_parts, nodes_and_edges
from bridge.datasets.split_by_type import EDGE, NODE, coded_types
from bridge.io import aliases
from bridge.io.columns import without
from bridge.io.schema import never_repeats
from bridge.io.source import Source
from bridge.io.splits import find_split_columns
from bridge.io.wrong_files import expecting_arrays, is_checkpoint


def read_graph(
    sources: Sequence[Source], name: str = "", options: GraphOptions = AUTOMATIC, *, is_folder: bool = False
) -> Dataset:
    """Read files in any order. Of a folder's files, those that are no part of the graph are passed over."""
    name = name or " + ".join(source.name for source in sources)
    with ExitStack() as stack, with_dataset_flags(name):
        files = read_files(sources, options, is_folder=is_folder)
        for file in files:
            if is_checkpoint(file.table):
                stack.enter_context(expecting_arrays("graph", file.name, file.table))
        edge_file, ends = find_edge_file(files, options)
        beside = [file for file in files if file is not edge_file and file.role == "edges" and _holds_one_array(file)]
        others = [file for file in files if file is not edge_file and file not in beside]
        edge_file.table = {key: values for file in (edge_file, *beside) for key, values in file.table.items()}
        is_json = edge_file.source.suffix == ".json" and edge_columns(edge_file.table)
        if not others and (edge_file.holds_arrays or is_json or not ends):
            dataset = graph_from_arrays(edge_file.table, name, options=options)
            dataset = replace(dataset, tables=(dataset.tables[0]._replace(name=edge_file.name),))
        else:
            dataset = _graph(name, edge_file, ends, others, options, is_folder)
    uses = [*dataset.tables, *(TableUse(file.name, "edges", {}) for file in beside)]
    unused = [source.name for source in sources if all(source.name != use.name for use in uses)]
    return replace(dataset, tables=(*uses, *(TableUse(name, "unused", {}) for name in unused)))


def _holds_one_array(file: GraphFile) -> bool:
    """Know a file such as edge_weight.npy, which belongs with the edges."""
    return file.holds_arrays and list(file.table) == [file.source.stem] and not aliases.EDGES.matches(file.source.stem)


def _graph(
    name: str,
    edge_file: GraphFile,
    ends: tuple[str, ...],
    others: list[GraphFile],
    options: GraphOptions,
    is_folder: bool,
) -> Dataset:
    notes = [f"{file.name}: {note}" for file in (edge_file, *others) for note in file.notes]
    if edge_file.holds_arrays:
        own_nodes, edges = nodes_and_edges(edge_file.table, name, options)
        others = [replace(edge_file, table=own_nodes, role="nodes"), *others] if own_nodes else others
    else:
        edges = _edge_table(edge_file, ends, others, options, notes)
    others = _node_files(others, edges, is_folder)
    if are_two_kinds(ends, edge_file, others) and (by_kind := _by_kind(others, ends)):
        return _two_kinds_graph(name, edge_file, edges, by_kind, options, notes)
    nodes = joined_nodes(others, edges.ends, options)
    if len(others) > 1:
        notes.append(f"nodes joined from {some(file.name for file in others)}")
    is_table = not others or not all(file.holds_arrays for file in others)
    options = replace(options, labels=options.labels or nodes.label, ids=options.ids or nodes.id_name)
    parts = Ingredients(name, {NODE: nodes.table}, {EDGE: edges}, options, tuple(notes), is_table, nodes.feature_pool)
    return _with_file_uses(graph_from_parts(parts), edge_file, others, [nodes])


def _edge_table(
    file: GraphFile, ends: tuple[str, ...], others: Sequence[GraphFile], options: GraphOptions, notes: list[str]
) -> EdgeSchema:
    """Each row is an edge that holds both ways, but for a first line of counts."""
    table, has_counts = file.table, file.had_counts
    check_header_is_no_row(table, file.name, list(table)[:2])
    is_unnamed = is_headerless(table) or not edge_columns(table)  # a comment of two words passes for a header
    is_flat = all(values.ndim == 1 for values in table.values())
    if is_unnamed and ends == tuple(table)[:2] and is_flat and not has_counts:
        n_listed = max((len(next(iter(other.table.values()))) for other in others), default=None)
        if has_counts := starts_with_counts(table, n_listed, file.name):
            table = {column: values[1:] for column, values in table.items()}
    if ends == ("column 0", "column 2") and not options.ends:
        table = {"relation" if column == "column 1" else column: values for column, values in table.items()}
    edges = find_edges(table, file.name, options, ends)
    edges.both_ways = True
    if ends and (is_unnamed or options.ends) and not is_headerless(table):
        notes.append(f"edges from {ends[0]} to {ends[1]}")
    if has_counts:
        notes.append("a first line of counts was left out")
    elif is_headerless(table):  # pandas heads unnamed columns 0,1, which looks just like an edge
        source, target = (side.values[0] for side in edges.ends)
        notes.append(f"the edge table has no header, so its first row ({source} to {target}) is an edge")
    return edges


def _node_files(files: Sequence[GraphFile], edges: EdgeSchema, is_folder: bool) -> list[GraphFile]:
    """What was only found in a folder must name the nodes, and give what the table of nodes lacks."""
    if is_folder:
        samples = [sample_of([side.values]) for side in edges.ends]
        columns = {name: values for file in files if file.role == "nodes" for name, values in file.table.items()}
        has = {
            "labels": pick_if_clear(columns, None, aliases.NODE_TABLE_LABELS),
            "split": any(find_split_columns(columns)),
        }

        def is_needed(file: GraphFile) -> bool:
            if file.role:
                return file.is_declared or (file.role != "edges" and not has.get(file.role))
            listings = () if looks_like_outputs(file.table) else possible_ids(file.table).values()
            return any(fraction_listed(sample, ids) > 0.9 for ids in listings for sample in samples)

        files = list(filter(is_needed, files))
    files = [file for file in files if not _holds_other_edges(file, edges)]
    return [file if file.role not in (None, "edges") else replace(file, role="nodes") for file in files]


def _holds_other_edges(file: GraphFile, edges: EdgeSchema) -> bool:
    """Know edges that the user did not choose, such as a knowledge graph's test.txt beside its train.txt."""
    if file.role == "split" and not file.is_declared and len(file.table) == len(edges.table) > 1:
        return not never_repeats(next(iter(file.table.values())))
    return file.role == "edges" and bool(edge_columns(file.table))


def _by_kind(files: Sequence[GraphFile], ends: tuple[str, ...]) -> dict[str, list[GraphFile]] | None:
    """Share out files such as users.csv and items.csv. Return None if one is about the nodes of both ends."""
    by_kind: dict[str, list[GraphFile]] = {end_word(column): [] for column in ends}
    for file in files:
        first = end_word(next(iter(file.table)))
        kinds = [kind for kind in by_kind if first == kind] or [kind for kind in by_kind if kind in file.source.stem]
        if len(kinds) != 1:
            return None
        by_kind[kinds[0]].append(file)
    return by_kind


def _two_kinds_graph(
    name: str,
    edge_file: GraphFile,
    edges: EdgeSchema,
    by_kind: dict[str, list[GraphFile]],
    options: GraphOptions,
    notes: list[str],
) -> Dataset:
    """The relation is named after the file, unless a column tells several apart."""
    (source, target), table = by_kind, edges.table
    joins = [joined_nodes(files, [side], options) for files, side in zip(by_kind.values(), edges.ends, strict=True)]
    tables = {"to" if role_by_name(edge_file.source) else edge_file.source.stem: table}
    if column := pick_if_clear(table, options.types, aliases.EDGE_TYPES):
        relations, rest = coded_types(table, column, edges.n_edges, of_edges=True), without(table, column)
        others = without(rest, options.labels, options.time)
        if weights := pick_if_clear(others, options.weights, aliases.EDGE_WEIGHTS):
            check_weights_are_numbers(rest[weights])
        tables = {
            relation: {key: values[rows] for key, values in rest.items()} for relation, rows in relations.groups()
        }
    label = options.labels or next((join.label for join in joins if join.label), None)
    contents = Contents(
        {kind: join.table for kind, join in zip(by_kind, joins, strict=True)},
        {(source, relation, target): columns for relation, columns in tables.items()},
        (*notes, f"{source} and {target} are two types of nodes"),
        is_table=True,
    )
    options = replace(options, ends=edges.names("edges"), labels=label, types=None if column else options.types)
    dataset = contents.dataset(name, options)
    dataset = dataset.with_edges(undirected=True) if options.ignore_types else dataset
    return _with_file_uses(dataset, edge_file, [file for files in by_kind.values() for file in files], joins)


def _with_file_uses(
    dataset: Dataset, edge_file: GraphFile, node_files: Sequence[GraphFile], joins: Sequence[JoinedNodes]
) -> Dataset:
    """Say what each file's columns became, in place of what each type's did."""
    roles: dict[str, dict[str, str]] = {"nodes": {}, "edges": {}}
    for table in dataset.tables:
        roles[table.role] |= table.columns
    uses = node_file_uses(node_files, joins, roles["nodes"])
    own_nodes = uses.pop(edge_file.name).columns if edge_file.name in uses else {}
    of_edges = {
        column: role for column, role in roles["edges"].items() if column != "edge_index" or edge_file.holds_arrays
    }
    tables = (TableUse(edge_file.name, "edges", {**of_edges, **own_nodes}), *uses.values())
    found = [warning for join in joins for warning in join.warnings]
    return replace(dataset, tables=tables, warnings=(*found, *dataset.warnings))
