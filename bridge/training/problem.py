"""A task on a dataset: its items, their targets and split, and the graph that a model may see."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bridge.core import Graph, GraphTypes, Level, Parts, Split, Targets, Task
from bridge.core.task import TASKS
from bridge.datasets.topology import GraphStatistics


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything downstream reads the graph from here, so what `graph` lacks can reach no feature and no message."""

    level: Level
    targets: Targets
    ids: np.ndarray
    split: Split  # of the items, or of the graphs from which pairs of graphs were made
    graph: Graph  # with directed edges, and only the features and weights that are in use
    pairs: np.ndarray | None = None  # (2, n) nodes, at the edge level
    source: np.ndarray | None = None  # for pairs of graphs, the graph from which each was made
    columns: dict[str, np.ndarray] = field(default_factory=dict)  # to slice results by
    notes: tuple[str, ...] = ()
    is_links: bool = False
    types: GraphTypes | None = None  # of a typed dataset, whose homogeneous form `graph` then is
    times: np.ndarray | None = None  # of the items
    groups: np.ndarray | None = None
    is_mirrored: bool = False  # each edge holds both ways, so `graph` was given the reverses that it lacked

    @property
    def task(self) -> Task:
        return TASKS["links" if self.is_links else self.targets.kind].at(self.level)

    @cached_property
    def topology(self) -> GraphStatistics:
        return GraphStatistics(self.graph)

    @cached_property
    def parts(self) -> Parts:
        """The labelled items of each part that has any."""
        origin = np.arange(len(self.ids)) if self.source is None else self.source
        found = {name: np.isin(origin, rows) & self.targets.labelled for name, rows in self.split.parts.items()}
        return {name: np.flatnonzero(mask) for name, mask in found.items() if mask.any()}

    def graphs_of(self, items: np.ndarray) -> np.ndarray:
        return items if self.source is None else (2 * items[:, None] + [0, 1]).ravel()

    def nodes_of(self, items: np.ndarray) -> np.ndarray:
        if self.level == "graph":
            return np.flatnonzero(np.isin(self.graph.graph_of_node, self.graphs_of(items)))
        return items if self.pairs is None else np.unique(self.pairs[:, items])
