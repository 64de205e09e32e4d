"""Cut batches from a graph: whole graphs of a set, sampled neighbourhoods, or sampled subgraphs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from bridge.core import NO_ROWS, Graph
from bridge.models.adjacency import Adjacency
from bridge.models.architecture import KINDS, message_graph
from bridge.models.heads import Batch


class Sampler:
    """The graph stays on the CPU, and each batch goes to `device`. `ends` are (1, n) nodes, or (2, n) for pairs."""

    def __init__(
        self,
        features: np.ndarray,
        graph: Graph,
        model: str,
        depth: int,
        device: torch.device,
        absent: np.ndarray = NO_ROWS,
    ) -> None:
        """The `absent` nodes have no edges, and are in no batch, where they would enter a BatchNorm's statistics."""
        self._present = np.delete(np.arange(len(features)), absent)
        self.features, self.depth, self.device, self.kind = features, depth, device, KINDS[model]
        weights = None if graph.edges.weights is None else torch.tensor(graph.edges.weights)
        sources, targets = torch.tensor(graph.edges.index)
        relations = None if graph.edges.relations is None else torch.tensor(graph.edges.relations)
        messages = message_graph(model, Adjacency(sources, targets, graph.n_nodes, weights, relations=relations))
        self.relations = None if messages.relations is None else messages.relations.numpy()
        self.sources, self.targets = messages.sources.numpy(), messages.targets.numpy()
        self.weights = None if messages.weights is None else messages.weights.numpy()
        self.in_degree = messages.in_degree.numpy()
        self._starts = self.in_degree.cumsum() - self.in_degree
        self._is_added_loop = (self.sources == self.targets) & self.kind.adds_loops  # these are never left out
        self._by_graph = np.argsort(graph.graph_of_node, kind="stable")  # a virtual node is its graph's last
        self._graph_sizes = np.bincount(graph.graph_of_node)
        self._row_of = np.full(graph.n_nodes, -1)
        self._whole: Batch | None = None

    def whole(self, ends: np.ndarray) -> Batch:
        nodes = self._present
        if self._whole is None:
            self._whole = self._batch(nodes, [self._adjacency(nodes, self._into(nodes))] * self.depth)
        return replace(self._whole, ends=self._tensor(self._rows(ends, nodes)))

    def graphs(self, graphs: np.ndarray, *, virtual: bool) -> Batch:
        starts, sizes = (self._graph_sizes.cumsum() - self._graph_sizes)[graphs], self._graph_sizes[graphs] - virtual
        nodes = self._by_graph[_ranges(starts, sizes)]
        nodes = np.r_[nodes, self._by_graph[starts + sizes]] if virtual else nodes
        batch = self._batch(nodes, [self._adjacency(nodes, self._into(nodes))] * self.depth)
        return replace(batch, sizes=self._tensor(sizes))

    def neighbours(self, ends: np.ndarray, fanouts: Sequence[int], random: np.random.Generator) -> Batch:
        """Work back from the last layer. Each node that a layer must compute draws up to its fan-out of its edges."""
        nodes, adjacencies = np.unique(ends), []
        for fanout in reversed(fanouts):
            edges, counts = self._into(nodes), self.in_degree[nodes]
            lots = np.where(self._is_added_loop[edges], 0, random.uniform(0.1, 0.9, len(edges)))
            shuffled = edges[np.argsort(np.repeat(np.arange(len(nodes)), counts) + lots)]
            drawn = shuffled[_ranges(np.zeros_like(counts), counts) < fanout + self.kind.adds_loops]
            nodes = np.r_[nodes, np.setdiff1d(self.sources[drawn], nodes)]
            adjacencies.append(self._adjacency(nodes, drawn, sampled=True))
        return self._batch(nodes, adjacencies[::-1], ends)

    def subgraph(self, ends: np.ndarray, walk_length: int, random: np.random.Generator) -> Batch:
        """Take the items' nodes, a random walk from each against the flow of messages, and all edges among those."""
        visited = [np.unique(ends)]
        for _ in range(walk_length):
            here = visited[-1][self.in_degree[visited[-1]] > 0]
            visited.append(self.sources[self._starts[here] + random.integers(self.in_degree[here])])
        nodes = np.unique(np.concatenate(visited))
        edges = self._into(nodes)
        adjacency = self._adjacency(nodes, edges[np.isin(self.sources[edges], nodes)], sampled=True)
        return self._batch(nodes, [adjacency] * self.depth, ends)

    def _into(self, nodes: np.ndarray) -> np.ndarray:
        return _ranges(self._starts[nodes], self.in_degree[nodes])

    def _rows(self, wanted: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        self._row_of[nodes] = np.arange(len(nodes))
        return self._row_of[wanted]

    def _adjacency(self, nodes: np.ndarray, edges: np.ndarray, *, sampled: bool = False) -> Adjacency:
        sources, targets = self._rows(np.stack([self.sources[edges], self.targets[edges]]), nodes)
        weights = None if self.weights is None else self.weights[edges]
        if sampled and self.kind.sums:
            n_drawn = np.bincount(targets, ~self._is_added_loop[edges], len(nodes)).clip(min=1)
            stands_for = ((self.in_degree[nodes] - self.kind.adds_loops) / n_drawn)[targets]
            weights = np.where(self._is_added_loop[edges], 1, stands_for) * (1 if weights is None else weights)
        scale = None if weights is None else self._tensor(weights.astype(np.float32))
        relations = None if self.relations is None else self._tensor(self.relations[edges])
        return Adjacency(self._tensor(sources), self._tensor(targets), len(nodes), scale, relations=relations)

    def _batch(self, nodes: np.ndarray, adjacencies: list[Adjacency], ends: np.ndarray | None = None) -> Batch:
        rows = None if ends is None else self._tensor(self._rows(ends, nodes))
        return Batch(self._tensor(self.features[nodes]), self._tensor(nodes), adjacencies, rows)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self.device)


def _ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Join ranges.

    >>> _ranges(np.array([5, 0]), np.array([2, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    return np.arange(counts.sum()) + np.repeat(starts - (counts.cumsum() - counts), counts)
