"""The edges into a block of consecutive nodes, and the ways of aggregating over them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

EDGE_BLOCK_CELLS = 2**22  # where a value for each edge and channel is unavoidable, only this many exist at once
_MOST_UNSHIFTED = 50
PIECE = 256  # edges


@dataclass(frozen=True, eq=False)
class EdgeBlock:
    """Its methods take arrays of the whole graph, and return rows for its own nodes or edges.

    With `streamed_to`, those arrays are in main memory, and only the rows that are needed go to that device.
    """

    nodes: slice
    edges: slice
    all_sources: Tensor
    all_degrees: Tensor
    streamed_to: torch.device | None = None

    def own(self, x: Tensor) -> Tensor:
        return self._sent(x[self.nodes])

    def of_edges(self, values: Tensor | None) -> Tensor | None:
        return None if values is None else self._sent(values[self.edges])

    def reach(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return rows of x, and the row at which each edge starts."""
        if self.streamed_to is None:
            return x, self._sources
        needed, places = self._needed
        return self._sent(x.index_select(0, needed)), places

    @cached_property
    def in_degree(self) -> Tensor:
        return self.own(self.all_degrees)

    @property
    def n_messages(self) -> Tensor:
        """What a mean over each node's edges divides by."""
        return self.in_degree

    @cached_property
    def targets(self) -> Tensor:
        """Counted from the block's first node."""
        return torch.repeat_interleave(self.in_degree, output_size=len(self._sources))

    def sum(self, x: Tensor, coefficients: Tensor | None = None) -> Tensor:
        """Sum each node's incoming rows of x, with no (edges, width) array in between."""
        coefficients = None if coefficients is None else coefficients.to(x.dtype)
        is_fixed = coefficients is None or not coefficients.requires_grad
        if x.requires_grad and is_fixed and self.streamed_to is None and len(x) == len(self.in_degree):
            return _Sum.apply(x, self, coefficients)
        rows, sources = self.reach(x)
        return self._sums(rows.contiguous(), sources, coefficients)

    def sum_by_head(self, x: Tensor, fractions: Tensor) -> Tensor:
        """Sum (n, heads, width) rows by (edges, heads) fractions, without copying a head out of x."""
        (rows, sources), (_, n_heads, width) = self.reach(x), x.shape
        places = sources * n_heads + torch.arange(n_heads, device=sources.device)[:, None]
        sums = self._sums(rows.view(-1, width), places.flatten(), fractions.T.flatten(), n_heads)
        return sums.view(n_heads, -1, width).transpose(0, 1)

    def aggregate(self, x: Tensor, how: str, weights: Tensor | None) -> Tensor:
        """Take the sum, mean, max or min of each node's incoming rows; zero where it has none.

        "gcn" is the mean of those and the node's own.
        """
        if how == "gcn":
            return (self.sum(x, weights) + self.own(x)) / (self.n_messages[:, None] + 1)
        if how == "min":
            return -self.aggregate(-x, "max", weights)
        if how != "max":
            total = self.sum(x, weights)
            return total / self.n_messages.clamp(min=1)[:, None] if how == "mean" else total
        rows, sources = self.reach(x)
        if weights is None:
            return F.embedding_bag(sources, rows.contiguous(), self._starts, mode="max")
        most = rows.new_full((len(self.in_degree), x.shape[1]), -torch.inf)
        for part in self.edge_parts(x.shape[1]):
            messages = rows[sources[part]] * weights[part, None]
            most = most.scatter_reduce(0, self.targets[part, None].expand_as(messages), messages, "amax")
        return most.masked_fill(self.in_degree[:, None] == 0, 0)

    def dot(self, x: Tensor, own: Tensor) -> Tensor:
        """Give each edge the dot products of its source's (heads, width) row of x and its target's row of `own`."""
        rows, sources = self.reach(x)
        products = (
            rows.index_select(0, sources[part]) * own.index_select(0, self.targets[part])
            for part in self.edge_parts(own[0].numel())
        )
        return torch.cat([product.sum(dim=-1) for product in products])

    def softmax(self, scores: Tensor) -> Tensor:
        """Normalise (edges, heads) scores over each node's incoming edges."""
        index, blank = self.targets[:, None].expand_as(scores), scores.new_zeros(len(self.in_degree), scores.shape[1])
        if torch.is_grad_enabled() or not scores.is_cpu or not _are_moderate(scores):
            top = blank.scatter_reduce(0, index, scores.detach(), "amax", include_self=False)
            scores = scores - top.index_select(0, self.targets)
        powers = scores.exp()
        if scores.is_cpu:
            return powers / blank.scatter_add(0, index, powers).index_select(0, self.targets)
        # A GPU scatters in no fixed order, or slowly.
        totals = self._sums(powers.contiguous(), torch.arange(len(powers), device=powers.device), None)
        return powers / totals.index_select(0, self.targets)

    def edge_parts(self, width: int) -> Iterator[slice]:
        step = max(1, EDGE_BLOCK_CELLS // width)
        return (slice(start, start + step) for start in range(0, max(1, len(self._sources)), step))

    @cached_property
    def outgoing(self) -> tuple["EdgeBlock", Tensor]:
        """For a whole graph: its edges reversed, and the order that they are then in."""
        order, degrees = by_target(self._sources, len(self.in_degree))
        return EdgeBlock(slice(None), slice(None), self.targets[order], degrees), order

    def _sums(self, rows: Tensor, places: Tensor, weights: Tensor | None, n_copies: int = 1) -> Tensor:
        """Sum the rows at `places`, of which there is one for each edge, in each of some copies of the edges."""
        n_items = len(self._sources)
        for level, starts in enumerate(self._bags):
            places = torch.arange(len(rows), device=rows.device) if level else places
            offsets = starts if n_copies == 1 else torch.cat([starts + copy * n_items for copy in range(n_copies)])
            rows = F.embedding_bag(places, rows, offsets, mode="sum", per_sample_weights=None if level else weights)
            n_items = len(starts)
        return rows

    @cached_property
    def _bags(self) -> list[Tensor]:
        """Where each sum starts. One thread of a GPU would walk all of a hub's edges, so it sums pieces, then those."""
        degrees = self.in_degree
        if degrees.is_cpu or len(self._sources) <= 4 * PIECE or int(degrees.max()) <= 4 * PIECE:
            return [self._starts]
        n_pieces = (degrees + PIECE - 1) // PIECE
        nodes, firsts = torch.repeat_interleave(n_pieces), n_pieces.cumsum(0) - n_pieces
        return [self._starts[nodes] + PIECE * (torch.arange(len(nodes), device=nodes.device) - firsts[nodes]), firsts]

    @cached_property
    def _sources(self) -> Tensor:
        return self.all_sources[self.edges]

    @cached_property
    def _starts(self) -> Tensor:
        return self.in_degree.cumsum(0) - self.in_degree

    @cached_property
    def _needed(self) -> tuple[Tensor, Tensor]:
        needed, places = torch.unique(self._sources, return_inverse=True)
        return needed, self._sent(places)

    def _sent(self, x: Tensor) -> Tensor:
        return x if self.streamed_to is None else x.to(self.streamed_to)


def _are_moderate(scores: Tensor) -> bool:
    """Whether their exponentials, and any sum of those, are far from the ends of float32 without a shift."""
    return scores.itemsize >= 4 and bool(scores.numel()) and float(scores.abs().max()) < _MOST_UNSHIFTED


def by_target(targets: Tensor, n_nodes: int) -> tuple[Tensor, Tensor]:
    """Return the order that groups edges by their targets, and each node's in-degree."""
    return torch.argsort(targets, stable=True), torch.bincount(targets, minlength=n_nodes)


class _Sum(torch.autograd.Function):
    """The gradient of a sum over incoming edges is a sum over outgoing ones, which needs no sort at each step."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, block: EdgeBlock, coefficients: Tensor | None) -> Tensor:
        ctx.block, ctx.coefficients = block, coefficients
        return block.sum(x.detach(), coefficients)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        back, order = ctx.block.outgoing
        return back.sum(gradient, None if ctx.coefficients is None else ctx.coefficients[order]), None, None
