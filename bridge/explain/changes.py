"""A user's what-if, in the dataset's terms, and the edit of the model's graph that it amounts to."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bridge.core import AmbiguousError, InputError, MissingError, UnsupportedError, some
from bridge.explain.message_graph import Cells, Edit, NewEdge
from bridge.explain.network import Network


@dataclass(frozen=True)
class Change:
    """Nodes are positions in the network's `ids`."""

    removed: tuple[tuple[int, int], ...] = ()  # edges, from source to target
    added: tuple[tuple[int, int], ...] = ()
    dropped: tuple[int, ...] = ()  # nodes that lose all their edges
    features: tuple[tuple[int, str, float], ...] = ()  # a node, a feature's name, and its value as the files hold it
    relation: str = ""  # of the added edges, where several could join their nodes
    one_way: bool = False  # otherwise an edge goes with its reverse, in a graph whose edges all have one

    def __bool__(self) -> bool:
        return bool(self.removed or self.added or self.dropped or self.features)


def edit_of(change: Change, network: Network) -> Edit:
    removed = {edge for ends in change.removed for edge in _existing(network, ends, change.one_way)}
    removed.update(network.graph.touching(np.array(change.dropped, dtype=np.int64)).tolist())
    added = {edge for ends in change.added for edge in _new(network, ends, change)}
    return Edit(sorted(removed), sorted(added), _cells(network, change) if change.features else None)


def _existing(network: Network, ends: tuple[int, int], one_way: bool) -> Iterator[int]:
    graph, (source, target) = network.graph, network.directed(*ends)
    if not len(edges := graph.between(source, target)):
        message = f"The model passes no message along {network.edge_name(*ends)}."
        raise MissingError(message, "Name an edge between two nodes of its graph, the source first.")
    yield from edges.tolist()
    if not one_way:
        back = graph.between(target, source)
        reverses = set[int]().union(*map(graph.reverses_of, graph.relation_of(edges).tolist()))
        yield from (int(edge) for edge, own in zip(back, graph.relation_of(back), strict=True) if own in reverses)


def _new(network: Network, ends: tuple[int, int], change: Change) -> Iterator[NewEdge]:
    graph, (source, target), name = network.graph, network.directed(*ends), network.edge_name(*ends)
    if source == target or (network.graph_ids is not None and network.graph_ids[source] != network.graph_ids[target]):
        raise UnsupportedError(f"{name} cannot be added.", "Name two different nodes of one graph.")
    relation = _relation(network, source, target, change.relation)
    if relation in graph.relation_of(graph.between(source, target)):
        raise InputError(f"The graph already has the edge {name}.", "Name two nodes that it does not join.")
    yield NewEdge(source, target, relation)
    if not change.one_way and (reverses := graph.reverses_of(relation)):
        yield from (NewEdge(target, source, reverse) for reverse in reverses)
        yield from (NewEdge(source, target, twin) for twin in graph.reverses_of(min(reverses)))


def _relation(network: Network, source: int, target: int, wanted: str) -> int:
    graph = network.graph
    if graph.relations is None:
        return 0
    types = network.node_types
    fits = (types[graph.sources] == types[source]) & (types[graph.targets] == types[target])
    possible = {network.relation_names[relation]: relation for relation in np.unique(graph.relations[fits]).tolist()}
    if len(possible) == 1 or wanted in possible:
        return possible.get(wanted, min(possible.values()))
    name = network.edge_name(*network.directed(source, target))
    if not possible:
        raise UnsupportedError(f"No relation of the model leads along {name}.", "Name other nodes, or turn them round.")
    raise AmbiguousError(
        f"{name} could be of several relations: {some(possible, 12)}.", "Choose one.", options=["--added-relation"]
    )


def _cells(network: Network, change: Change) -> Cells:
    """The features are scaled again, so one change can move its whole row, or its whole column."""
    dataset, names = network.dataset, network.stored_names
    features = np.zeros((0, 0)) if dataset.features is None else dataset.features.copy()
    for node, name, value in change.features:
        if (column := network.stored_column(node, name)) is None:
            hint = f"Choose from {some(names)}." if names and node < len(features) else "Change its edges instead."
            raise MissingError(f"Node {network.node_name(node)} has no feature {name[:80]!r} to change.", hint)
        if not abs(value) <= float(np.finfo(np.float32).max):
            raise InputError(f"{name} cannot be {value}.", "Give a finite number.")
        features[node, column] = value
    x = network.inputs_of(dataset.with_nodes(features=features)).numpy()
    nodes, columns = np.nonzero(x != network.x.numpy())
    return Cells(nodes, columns, x[nodes, columns])
