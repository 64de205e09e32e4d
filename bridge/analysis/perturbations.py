"""Copies of a graph in which edges are dropped or rewired, or features are masked.

Each takes the share to change and a seed. With one seed, a larger share changes all that a smaller one does, and more.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.core import Graph, GraphTypes
from bridge.datasets.links import pair_keys


class Links(NamedTuple):
    """All edges between two nodes are one link, which is changed whole, whatever their directions and relations."""

    edges: np.ndarray  # (2, m), with the nodes of all types numbered through
    of_edges: np.ndarray  # each edge's link
    ends: np.ndarray  # (2, n_links)
    # Links of one pool can trade ends: they are of one relation, in one graph, and alike in direction.
    pools: np.ndarray


@dataclass(frozen=True, eq=False)
class Perturbations:
    graph: Graph

    @property
    def has_links(self) -> bool:
        return bool((self._links.ends[0] != self._links.ends[1]).any())

    @property
    def has_features(self) -> bool:
        return bool(self._medians)

    def dropped(self, share: float, seed: int) -> Graph:
        is_kept = ~self._chosen(share, np.random.default_rng(seed))[self._links.of_edges]
        tables = {key: table.take(is_kept[self._types.edges_of(key)]) for key, table in self.graph.edge_tables.items()}
        return replace(self.graph, edge_tables=tables)

    def rewired(self, share: float, seed: int) -> Graph:
        """The chosen links trade one end at random, so that nodes keep their degrees. None is made a loop."""
        links, random = self._links, np.random.default_rng(seed)
        chosen = np.flatnonzero(self._chosen(share, random))
        in_order, shuffled = (
            rows[np.argsort(links.pools[rows], kind="stable")] for rows in (chosen, random.permutation(chosen))
        )
        tails, heads = links.ends
        new_heads = heads.copy()
        new_heads[in_order] = heads[shuffled]
        new_heads = np.where(new_heads == tails, heads, new_heads)
        edges = np.where(links.edges == heads[links.of_edges], new_heads[links.of_edges], links.edges)
        tables = {
            key: replace(table, index=edges[:, self._types.edges_of(key)] - self._types.starts(key))
            for key, table in self.graph.edge_tables.items()
        }
        return replace(self.graph, edge_tables=tables)

    def masked(self, share: float, seed: int) -> Graph:
        """A masked value becomes its column's median: 0 for a rare word, and a usual value for a measurement."""
        tables, random = dict(self.graph.node_tables), np.random.default_rng(seed)
        for name, medians in self._medians.items():
            features = tables[name].features
            assert features is not None
            is_masked = (random.random(features.shape, dtype=np.float32) < share) & ~np.isnan(features)
            tables[name] = replace(tables[name], features=np.where(is_masked, medians, features))
        return replace(self.graph, node_tables=tables)

    def _chosen(self, share: float, random: np.random.Generator) -> np.ndarray:
        """A loop joins no two nodes, and some layers need it, so it always stays."""
        tails, heads = self._links.ends
        return (random.random(len(tails)) < share) & (tails != heads)

    @cached_property
    def _medians(self) -> dict[str, np.ndarray]:
        """NaN stands for the columns of other types, in a typed graph that was made homogeneous."""
        tables = {name: table.features for name, table in self.graph.node_tables.items()}
        return {name: np.nanmedian(x, axis=0) for name, x in tables.items() if x is not None and x.size}

    @cached_property
    def _types(self) -> GraphTypes:
        return GraphTypes.of(self.graph)

    @cached_property
    def _links(self) -> Links:
        graph, random = self.graph, np.random.default_rng(0)
        edges = self._types.joined_edges(graph)
        relations, is_turned = np.zeros(edges.shape[1], dtype=np.int64), np.zeros(edges.shape[1], dtype=bool)
        for number, (key, table) in enumerate(graph.edge_tables.items()):
            relations[self._types.edges_of(key)] = number if table.relations is None else table.relations
            if table.undirected and key[0] == key[2]:  # or the lower node, which is stored first, would always stay
                is_turned[self._types.edges_of(key)] = random.random(table.index.shape[1]) < 0.5
        # A link takes its direction from one of its edges of the first relation, drawn at random.
        order = random.permutation(len(relations))
        order = order[np.argsort(relations[order], kind="stable")]
        keys = pair_keys(edges, graph.n_nodes)[order]
        _, firsts, links, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        firsts = order[firsts]
        ends = np.where(is_turned[firsts], edges[::-1, firsts], edges[:, firsts])
        pools = 2 * relations[firsts] + (sizes > 1)
        if not graph.is_typed:
            pools = pools * graph.n_nodes + graph.graph_of_node[ends[0]]
        return Links(edges, links[np.argsort(order)], ends, pools)
