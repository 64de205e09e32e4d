"""A graph's edges, grouped by target, and the walk over its nodes in blocks that every layer takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from bridge.core.gpu_errors import is_out_of_memory
from bridge.models.edge_block import EdgeBlock, by_target
from bridge.models.gpu_settings import free_memory
from bridge.models.memory import empty
from bridge.models.side_by_side import side_by_side

Side = Literal["in", "out"]


@dataclass(frozen=True)
class Budget:
    """How large a block may be. It ends with the node that reaches the limit on edges, so a hub is never cut."""

    nodes: int
    edges: int
    streamed_to: torch.device | None = None  # where blocks are computed, while the graph stays in main memory


IN_CACHE, MOST_ON_GPU, FEWEST = Budget(2**12, 2**18), Budget(2**20, 2**25), Budget(2**9, 2**12)
# The bytes that a block takes at a width of 256. An edge of a streamed graph brings its source's row along.
_PER_NODE, _PER_EDGE, _PER_STREAMED_EDGE = 2**13, 2**7, 2**11


def on_gpu(device: torch.device, *, streamed: bool = False) -> Budget:
    """Give a block's nodes and its edges up to a quarter of the free memory each. Wider layers halve it as they go.

    It is a power of two, so that a small change in the free memory seldom changes the blocks, and the rounding.
    """
    room = 2 ** (free_memory(device) // 4).bit_length() // 2
    nodes, edges = room // _PER_NODE, room // (_PER_STREAMED_EDGE if streamed else _PER_EDGE)
    return Budget(
        min(max(nodes, FEWEST.nodes), MOST_ON_GPU.nodes),
        min(max(edges, FEWEST.edges), MOST_ON_GPU.edges),
        device if streamed else None,
    )


class Adjacency:
    """Messages pass from `sources` to `targets`. Repeated edges count each time."""

    relations: Tensor | None = None  # in a typed graph, each edge's type as a number
    node_types: Tensor | None = None  # for an imported model, each node's type as a number, and its own number there
    node_numbers: Tensor | None = None

    def __init__(
        self,
        sources: Tensor,
        targets: Tensor,
        n_nodes: int,
        weights: Tensor | None = None,
        budget: Budget | None = None,
        relations: Tensor | None = None,
    ) -> None:
        order, self.in_degree = by_target(targets.long(), n_nodes)
        self.sources, self.weights = sources.long()[order], None if weights is None else weights[order]
        self.n_nodes, self.budget = n_nodes, budget or (IN_CACHE if sources.is_cpu else None)
        self.relations = None if relations is None else relations[order]

    @property
    def targets(self) -> Tensor:
        return self._whole.targets

    @property
    def edge_index(self) -> Tensor:
        return torch.stack([self.sources, self.targets])

    def by_blocks(self, compute: Callable[[EdgeBlock], Tensor], over: Tensor | None = None) -> Tensor:
        """Gather each block's rows into one array, which may be written `over` one that only the block itself reads.

        A block's sums, products and activations all happen while it is in the cache, and leave no array of the
        graph's size behind. Gradients would keep them all anyway, so with those the graph is one block, unless it is
        streamed: what they need of each block then waits in main memory.
        """
        home = self.sources.device
        if torch.is_grad_enabled():
            if self.budget is None or self.budget.streamed_to is None:
                return compute(self._whole)
            with torch.autograd.graph.save_on_cpu():
                return torch.cat([rows for _, rows in self._computed(lambda block: compute(block).to(home))])
        for block, rows in self._computed(compute):
            if block is self._whole:
                return rows
            over = empty((self.n_nodes, *rows.shape[1:]), rows.dtype, home) if over is None else over
            over[block.nodes].copy_(rows)
            del rows  # before the next are computed
            if self.sources.is_cpu and block.streamed_to is None:
                side_by_side(partial(_fill, over, compute), self._blocks_from(block.nodes.stop))
                break
        assert over is not None
        return over

    def by_rows(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """Apply a function that treats each row by itself."""
        return self.by_blocks(lambda block: function(block.own(x)))

    def sum(self, x: Tensor, coefficients: Tensor | None = None) -> Tensor:
        return self.by_blocks(lambda block: block.sum(x, block.of_edges(coefficients)))

    @cached_property
    def by_relation(self) -> dict[int, "Adjacency"]:
        """The edges of each relation that has any, among all the nodes."""
        assert self.relations is not None
        order, counts = by_target(self.relations, 1)
        return {
            relation: Adjacency(
                self.sources[edges],
                self.targets[edges],
                self.n_nodes,
                None if self.weights is None else self.weights[edges],
                self.budget,
            )
            for relation, edges in enumerate(order.split(counts.tolist()))
            if len(edges)
        }

    @cached_property
    def with_one_loop(self) -> "Adjacency":
        """Exactly one loop at each node. A loop that was there keeps its weight."""
        return self._with_loops(self.sources == torch.repeat_interleave(self.in_degree))

    @cached_property
    def with_extra_loop(self) -> "Adjacency":
        """One more loop at each node, as dgl.add_self_loop gives."""
        return self._with_loops(torch.zeros_like(self.sources, dtype=torch.bool))

    @cached_property
    def reversed(self) -> "Adjacency":
        return Adjacency(self.targets, self.sources, self.n_nodes)

    @cached_property
    def without_loops(self) -> "Adjacency":
        targets = torch.repeat_interleave(self.in_degree)
        kept = self.sources != targets
        weights = None if self.weights is None else self.weights[kept]
        return Adjacency(self.sources[kept], targets[kept], self.n_nodes, weights, self.budget)

    @cached_property
    def distinct(self) -> "Adjacency":
        """Each edge once, with no weight."""
        pairs = torch.unique(torch.repeat_interleave(self.in_degree) * self.n_nodes + self.sources)
        return Adjacency(pairs % self.n_nodes, pairs // self.n_nodes, self.n_nodes, None, self.budget)

    @property
    def unweighted(self) -> "Adjacency":
        return self if self.weights is None else self._unweighted

    @cached_property
    def _unweighted(self) -> "Adjacency":
        return self.with_weights(None)

    def with_weights(self, weights: Tensor | None) -> "Adjacency":
        """The same edges with other weights, which come in the order of `self.sources`."""
        return Adjacency(self.sources, self.targets, self.n_nodes, weights, self.budget, self.relations)

    def own_rows(self, table: Tensor) -> Tensor:
        """From a table with a row for each node of the graph, take those that match the rows of a layer's input."""
        return table

    def check_is_whole(self) -> None:
        """A layer calls this before it takes a mean or a maximum over all nodes, which a part of a graph refuses."""

    def degrees(self, side: Side, *, weighted: bool = True) -> Tensor:
        """Count the edges into or out of each node, or sum their weights, in float64."""
        if self.weights is None or not weighted:
            return (self.in_degree if side == "in" else torch.bincount(self.sources, minlength=self.n_nodes)).double()
        ends = self.targets if side == "in" else self.sources
        return ends.new_zeros(self.n_nodes, dtype=torch.float64).index_add(0, ends, self.weights.double())

    def normalised(self, norm: str, dtype: torch.dtype) -> Tensor | None:
        """Return each edge's coefficient. The libraries agree unless the graph is directed or weighted."""
        if norm == "none":
            return self.weights
        if (found := self._coefficients.get((norm, dtype))) is None:
            (at_source, at_target), found = self._factors(norm), self.sources.new_empty(len(self.sources), dtype=dtype)

            def of_block(block: EdgeBlock) -> Tensor:
                exact = at_target[block.nodes].repeat_interleave(self.in_degree[block.nodes])
                exact = exact * at_source.index_select(0, self.sources[block.edges])
                return exact if self.weights is None else exact * self.weights[block.edges]

            for block, exact in self._computed(of_block):
                found[block.edges] = exact
            self._coefficients = {(norm, dtype): found}  # a recipe search tries many, and each is as large as the graph
        return found

    @cached_property
    def _coefficients(self) -> dict[tuple[str, torch.dtype], Tensor]:
        return {}

    def _factors(self, norm: str) -> tuple[Tensor, Tensor]:
        """Return what each node contributes to a coefficient as a source, and as a target, in float64."""
        if norm in ("row", "column", "row-sum", "column-sum"):  # the last two go by the sums of the weights
            at_target = norm.startswith("row")
            sums = self.degrees("in" if at_target else "out", weighted=norm.endswith("sum"))
            ones, inverses = torch.ones_like(sums), torch.where(sums == 0, 0, 1 / sums)
            return (ones, inverses) if at_target else (inverses, ones)
        if norm == "sym":  # DGL's GraphConv
            degrees = self.degrees("out", weighted=False), self.degrees("in", weighted=False)
        elif norm == "sym-out":  # PyG's Laplacian
            degrees = (sums := self.degrees("out")), sums
        elif norm == "sym-in":  # PyG's GCNConv
            degrees = (sums := self.degrees("in")), sums
        elif self.weights is None:  # "sym-sg" is DGL's SGConv
            degrees = (sums := self.degrees("in")).clamp(min=1), sums
        else:
            degrees = self.degrees("out"), self.degrees("in")
        return torch.where(degrees[0] == 0, 0, degrees[0].rsqrt()), torch.where(degrees[1] == 0, 0, degrees[1].rsqrt())

    def _with_loops(self, dropped: Tensor) -> "Adjacency":
        """Put a loop last among each node's edges, in place of those `dropped`. Nothing needs sorting again."""
        looped, old_loops = Adjacency.__new__(Adjacency), self.sources[dropped]
        looped.n_nodes, looped.budget, looped.weights = self.n_nodes, self.budget, None
        looped.in_degree = self.in_degree + 1 - torch.bincount(old_loops, minlength=self.n_nodes)
        ends = looped.in_degree.cumsum(0) - 1
        is_old = dropped.new_ones(int(looped.in_degree.sum())).index_fill_(0, ends, False)

        def merged(of_edges: Tensor, of_loops: Tensor) -> Tensor:
            kept = of_edges[~dropped] if len(old_loops) else of_edges
            return of_edges.new_empty(len(is_old)).masked_scatter_(is_old, kept).index_put_((ends,), of_loops)

        looped.sources = merged(self.sources, torch.arange(self.n_nodes, device=ends.device))
        if self.weights is not None:
            loop_weights = self.weights.new_ones(self.n_nodes).index_put((old_loops,), self.weights[dropped])
            looped.weights = merged(self.weights, loop_weights)
        return looped

    @cached_property
    def _whole(self) -> EdgeBlock:
        return EdgeBlock(slice(None), slice(None), self.sources, self.in_degree)

    def _computed(self, compute: Callable[[EdgeBlock], Tensor]) -> Iterator[tuple[EdgeBlock, Tensor]]:
        """Yield each block with its rows. One that fills the GPU is tried again at half its size, as are all later."""
        first = 0
        while True:
            block, end = self._block_from(first)
            try:
                yield block, compute(block)
            except RuntimeError as error:
                n_nodes, n_edges = end - first, int(self._starts[end] - self._starts[first])
                if not is_out_of_memory(error) or n_nodes == 1 or (n_nodes <= FEWEST.nodes and n_edges <= FEWEST.edges):
                    raise
                assert self.budget is not None
                self.budget = replace(self.budget, nodes=n_nodes // 2, edges=max(n_edges // 2, FEWEST.edges))
                continue
            if (first := end) == self.n_nodes:
                return

    def _blocks_from(self, first: int) -> list[EdgeBlock]:
        blocks = []
        while first < self.n_nodes:
            block, first = self._block_from(first)
            blocks.append(block)
        return blocks

    def _block_from(self, first: int) -> tuple[EdgeBlock, int]:
        """Return a block, and the first node of the next. A GPU's free memory is looked up when it first matters."""
        if self.budget is None and self.n_nodes <= FEWEST.nodes and len(self.sources) <= FEWEST.edges:
            return self._whole, self.n_nodes
        budget = self.budget = self.budget or on_gpu(self.sources.device)
        if not first and not budget.streamed_to and self.n_nodes <= budget.nodes and len(self.sources) <= budget.edges:
            return self._whole, self.n_nodes
        starts = self._starts
        end = min(int(starts.searchsorted(starts[first] + budget.edges)), first + budget.nodes, self.n_nodes)
        edges = slice(int(starts[first]), int(starts[end]))
        return EdgeBlock(slice(first, end), edges, self.sources, self.in_degree, budget.streamed_to), end

    @cached_property
    def _starts(self) -> np.ndarray:
        """The first edge of each node, and the end of the last."""
        return np.r_[0, self.in_degree.cumsum(0).cpu().numpy()]


def _fill(out: Tensor, compute: Callable[[EdgeBlock], Tensor], block: EdgeBlock) -> None:
    out[block.nodes].copy_(compute(replace(block)))  # the copy takes along what the block caches, which is then freed
