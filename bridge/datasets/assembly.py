"""Read the table of each node type and of each relation, and put them together as a dataset."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from bridge.core import Dataset, EdgeType, Graph, MissingError
from bridge.datasets import own_nodes
from bridge.datasets.graph_options import GraphOptions
from bridge.datasets.own_edges import Edges, EdgeSchema, Ends, read_edges
from bridge.datasets.own_nodes import Nodes, NodeSchema
from bridge.datasets.own_times import with_one_kind_of_time
from bridge.datasets.type_choices import chosen_node_type, chosen_relation, without_types
from bridge.io.columns import Table

_TYPES_WITH_NOTES = 8


@dataclass(frozen=True, eq=False)
class Ingredients:
    """The tables of a graph, once the ends of its edges have been found."""

    name: str
    nodes: Mapping[str, Table]
    edges: Mapping[EdgeType, EdgeSchema]
    options: GraphOptions
    notes: tuple[str, ...] = ()
    is_table: bool = False
    feature_pool: Collection[str] | None = None


def assembled(parts: Ingredients) -> Dataset:
    """The options are without the columns that only the edges have."""
    if not parts.edges:
        raise MissingError(f"{parts.name} has no edges.", "Check that the script finished writing it.")
    options, schemas = parts.options, _node_schemas(parts)
    nodes = {node_type: own_nodes.read(schema) for node_type, schema in schemas.items()}
    edges = {
        edge_type: read_edges(schema, schemas[edge_type[0]].addresses, schemas[edge_type[2]].addresses)
        for edge_type, schema in parts.edges.items()
    }
    graph = Graph({key: read.table for key, read in nodes.items()}, {key: read.table for key, read in edges.items()})
    relation = chosen_relation(graph, options.relation, [key for key, read in edges.items() if read.targets])
    node_type = chosen_node_type(graph, options.node_type, _labelled_types(nodes), relation)
    prefer_edges = not options.time and any(schema.options.time for schema in parts.edges.values())
    graph, time_notes = with_one_kind_of_time(graph, prefer_edges=prefer_edges)
    items = nodes[node_type]
    dataset = Dataset(
        parts.name,
        graph,
        items.targets,
        items.splits,
        edges[relation].targets if relation else None,
        notes=(*_notes(nodes, edges, node_type), *time_notes, *parts.notes),
        class_order_is_assumed=items.class_order_is_assumed,
        node_type=node_type,
        node_type_is_assumed=len(nodes) > 1 and not (options.node_type or _labelled_types(nodes)),
        relation=relation,
        tables=(
            *(schema.use(key) for key, schema in schemas.items()),
            *(schema.use(" ".join(key)) for key, schema in parts.edges.items()),
        ),
        warnings=(
            *(warning for read in nodes.values() for warning in read.warnings),
            *(warning for read in edges.values() for warning in read.warnings),
        ),
    )
    if not graph.is_typed:
        return replace(dataset, graph=Graph.of(graph.nodes, graph.edges), node_type="", relation=None)
    return without_types(dataset) if options.ignore_types else dataset


def _node_schemas(parts: Ingredients) -> dict[str, NodeSchema]:
    ends_at: dict[str, list[Ends]] = {node_type: [] for node_type in parts.nodes}
    for edge_type, schema in parts.edges.items():
        for node_type, ends in zip(edge_type[::2], schema.ends, strict=True):
            ends_at.setdefault(node_type, []).append(ends)
    schemas = {}
    for node_type, ends_here in ends_at.items():
        name = f"{parts.name} ({node_type})" if len(ends_at) > 1 else parts.name
        table, pool = parts.nodes.get(node_type, {}), parts.feature_pool
        pool = pool if pool is not None and any(column in table for column in pool) else None
        schemas[node_type] = own_nodes.infer_schema(
            table, name, ends_here, parts.options, is_table=parts.is_table, feature_pool=pool
        )
    return schemas


def _labelled_types(nodes: Mapping[str, Nodes]) -> list[str]:
    """Where the types share one array, the others' labels may be mere filling. Then only one type has a split."""
    labelled = [node_type for node_type, read in nodes.items() if read.targets]
    in_split = [key for key in nodes if any(len(rows) for parts in nodes[key].splits for rows in parts.values())]
    if not labelled:  # a file of predictions may bring the targets
        return in_split if len(in_split) == 1 else []
    return [key for key in labelled if key in in_split] or labelled


def _notes(nodes: Mapping[str, Nodes], edges: Mapping[EdgeType, Edges], predicted: str) -> list[str]:
    notes = list(nodes[predicted].notes)
    if len(nodes) > 1:
        others = [node_type for node_type in nodes if node_type != predicted][:_TYPES_WITH_NOTES]
        notes = [f"{predicted}: {note}" for note in notes]
        notes += [f"{key}: {note}" for key in others for note in nodes[key].notes if "features" in note]
    return [*notes, *dict.fromkeys(note for read in edges.values() for note in read.notes)]
