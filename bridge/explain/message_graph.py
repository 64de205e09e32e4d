"""The directed edges along which a model passes messages, changes to them, and which nodes a change can reach."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.analysis.structure import Neighbours

_EDGES_FOR_A_NODE = 8  # computing a node's row costs about as much as this many edges
_SAMPLED_EDGES = 1000


class NewEdge(NamedTuple):
    source: int
    target: int
    relation: int = 0


class Cells(NamedTuple):
    """New values for some of the model's inputs."""

    nodes: np.ndarray
    columns: np.ndarray
    values: np.ndarray


class Edit(NamedTuple):
    """A change to the graph. An edge is removed with all its copies, and never is a loop."""

    removed: Sequence[int] = ()  # places in the MessageGraph, each of a first copy
    added: Sequence[NewEdge] = ()
    cells: Cells | None = None


@dataclass(frozen=True, eq=False)
class MessageGraph:
    """Its edges are sorted by target, source and relation."""

    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None
    relations: np.ndarray | None
    n_nodes: int
    first_copy: np.ndarray  # the place of the first edge that has the same ends and relation

    @classmethod
    def of(
        cls, index: np.ndarray, n_nodes: int, weights: np.ndarray | None = None, relations: np.ndarray | None = None
    ) -> "MessageGraph":
        keys = index[1].astype(np.int64) * n_nodes + index[0]
        if relations is not None:
            keys = keys * (relations.max(initial=0) + 1) + relations
        order = np.argsort(keys, kind="stable")
        is_first = np.diff(keys[order], prepend=-1) != 0
        first_copy = np.flatnonzero(is_first)[is_first.cumsum() - 1]
        sources, targets = index[:, order].astype(np.int64)
        weights, relations = (None if values is None else values[order] for values in (weights, relations))
        return cls(sources, targets, weights, relations, n_nodes, first_copy)

    @cached_property
    def incoming(self) -> Neighbours:
        """The places of the edges into each node."""
        return Neighbours(np.searchsorted(self.targets, np.arange(self.n_nodes + 1)), np.arange(len(self.targets)))

    @cached_property
    def outgoing(self) -> Neighbours:
        counts = np.bincount(self.sources, minlength=self.n_nodes)
        return Neighbours(np.r_[0, counts.cumsum()], np.argsort(self.sources))

    def removable(self, edges: np.ndarray) -> np.ndarray:
        """Mark the edges that an `Edit` can name. A loop stands for a node's own features, so it stays."""
        return (self.first_copy[edges] == edges) & (self.sources[edges] != self.targets[edges])

    def between(self, source: int, target: int) -> np.ndarray:
        """Return the edge of each relation that leads from one node to another."""
        edges = self.incoming.of(target)
        return edges[(self.sources[edges] == source) & self.removable(edges)]

    def touching(self, nodes: np.ndarray) -> np.ndarray:
        """Return the edges into or out of these nodes."""
        edges = np.union1d(self.incoming.around(nodes)[1], self.outgoing.around(nodes)[1])
        return edges[self.removable(edges)]

    def relation_of(self, edges: np.ndarray) -> np.ndarray:
        return np.zeros_like(edges) if self.relations is None else self.relations[edges]

    def reverses_of(self, relation: int) -> set[int]:
        """Find the relations that are this one turned round. One that merely holds more edges than those is not.

        There are two where the dataset stores both directions, and the model has an inverse of each.
        """
        return {other for other in self._running_back(relation) if relation in self._running_back(other)}

    def _running_back(self, relation: int) -> set[int]:
        edges = np.flatnonzero(self.sources != self.targets)
        edges = edges[self.relation_of(edges) == relation]
        found: set[int] | None = None
        for edge in edges[:: 1 + len(edges) // _SAMPLED_EDGES]:
            back = set(self.relation_of(self.between(self.targets[edge], self.sources[edge])).tolist())
            found = back if found is None else found & back
        return found or set()

    def hops_to(self, nodes: np.ndarray, limit: int) -> np.ndarray:
        """Count the steps that a message takes from each node to the nearest of these: `limit` + 1 if further."""
        hops, ring = np.full(self.n_nodes, limit + 1, dtype=np.int16), nodes
        hops[nodes] = 0
        for step in range(1, limit + 1):
            reached = self.sources[self.incoming.around(_distinct(ring))[1]]
            ring = reached[hops[reached] > step]
            hops[ring] = step
        return hops

    def on_paths(self, starts: np.ndarray, hops: np.ndarray, length: int) -> np.ndarray:
        """Return `starts`, and the nodes inside each path of at most `length` from them to where `hops` is 0."""
        found = ring = starts
        for step in range(1, length):
            reached = self.targets[self.outgoing.around(ring)[1]]
            ring = np.setdiff1d(_distinct(reached[hops[reached] <= length - step]), found, assume_unique=True)
            found = np.concatenate([found, ring])
        return found

    def receptive_field(self, centres: np.ndarray, radius: int, max_edges: float) -> np.ndarray:
        """Return the nodes whose messages reach the centres, sorted.

        Where they have too many edges, keep those that a random walk from the centres visits most often for their cost.
        """
        degree, found, ring, visits = self.incoming.degree, centres, centres, np.ones(len(centres))
        for _ in range(radius):
            max_edges -= (degree[ring] + _EDGES_FOR_A_NODE).sum()
            owners, edges = self.incoming.around(ring)
            is_new = ~np.isin(self.sources[edges], found)
            shares = visits[owners[is_new]] / degree[ring][owners[is_new]]
            ring, places = np.unique(self.sources[edges[is_new]], return_inverse=True)
            visits, costs = np.bincount(places, shares).astype(np.float64), degree[ring] + _EDGES_FOR_A_NODE
            order = np.argsort(-visits / costs, kind="stable")
            kept = order[costs[order].cumsum() <= max_edges]
            ring, visits = ring[kept], visits[kept]
            found = np.concatenate([found, ring])
        return np.sort(found)

    def with_neighbours(self, nodes: np.ndarray) -> np.ndarray:
        """Add the nodes that are one edge away, in either direction."""
        edges = self.touching(nodes)
        return np.unique(np.concatenate([nodes, self.sources[edges], self.targets[edges]]))


def _distinct(nodes: np.ndarray) -> np.ndarray:
    """Around a hub, sorting is many times quicker than the hash table of np.unique."""
    nodes = np.sort(nodes)
    return nodes[np.diff(nodes, prepend=-1) != 0]
