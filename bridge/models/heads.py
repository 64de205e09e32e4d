"""Heads, which turn the embeddings of nodes into outputs for nodes, pairs of nodes or graphs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bridge.models.adjacency import Adjacency
from bridge.models.layers import Dropout, Linear, parameter, plus
from bridge.models.pooling import DiffPool, pooled
from bridge.models.stack import Stack

PAIR_BLOCK = 2**16  # pairs go through a head this many at a time
_ROUNDING, _EVEN_ODDS = 1e-3, 1e-2  # a distance that is as good as none, and the one at which training starts undecided


@dataclass(frozen=True, eq=False)
class Batch:
    """Some items, and the part of the graph from which their outputs follow."""

    x: Tensor
    nodes: Tensor | None  # the node that each row of x is
    adjacencies: Sequence[Adjacency]  # one for each layer, or one for all
    ends: Tensor | None = None  # rows of x: (1, n) for nodes, and (2, n) for pairs
    sizes: Tensor | None = None  # of the graphs, whose real nodes come first and in order

    @cached_property
    def among_real_nodes(self) -> Adjacency:
        """The graphs' edges, without weights, loops or virtual nodes."""
        assert self.sizes is not None
        sources, targets, n_real = self.adjacencies[0].sources, self.adjacencies[0].targets, int(self.sizes.sum())
        keep = (sources != targets) & (torch.maximum(sources, targets) < n_real)
        return Adjacency(sources[keep], targets[keep], n_real)


class Outputs(NamedTuple):
    values: Tensor  # (items, n_out)
    embeddings: Tensor | None = None  # what the last layer was given, for nodes and graphs
    penalty: Tensor | float = 0.0  # to add to the loss


class NodeHead(nn.Module):
    def __init__(self, linear: Linear) -> None:
        super().__init__()
        self.linear = linear

    def forward(self, x: Tensor, batch: Batch) -> Outputs:
        embeddings = x if batch.ends is None else x.index_select(0, batch.ends[0])
        return Outputs(self.linear.of_rows(embeddings), embeddings)


class PairHead(nn.Module):
    """`scorer` turns two (n, width) embeddings into (n, n_out). With `both_orders`, a pair gets their mean."""

    def __init__(self, scorer: nn.Module, both_orders: bool) -> None:
        super().__init__()
        self.scorer, self.both_orders = scorer, both_orders

    def forward(self, x: Tensor, batch: Batch) -> Outputs:
        assert batch.ends is not None
        values = []
        for block in batch.ends.split(PAIR_BLOCK, dim=1):
            first, second = (x.index_select(0, side) for side in block)
            forwards = self.scorer(first, second)
            values.append((forwards + self.scorer(second, first)) / 2 if self.both_orders else forwards)
        return Outputs(torch.cat(values))


class GraphHead(nn.Module):
    def __init__(
        self, readout: nn.Module, diffpool: DiffPool | None, pooling: str, paired: bool, dropout: float
    ) -> None:
        super().__init__()
        self.readout, self.diffpool, self.dropout = readout, diffpool, Dropout(dropout)
        self.pooling, self.paired = pooling, paired

    def forward(self, x: Tensor, batch: Batch) -> Outputs:
        assert batch.sizes is not None
        n_real, penalty = int(batch.sizes.sum()), 0.0
        if self.diffpool is None:
            graphs = torch.hstack([pooled(x[:n_real], batch.sizes, how) for how in self.pooling.split("-")])
        else:
            assigning = self.diffpool.assigner.outputs(batch.adjacencies, batch.x)[0]
            graphs, penalty = self.diffpool(x[:n_real], assigning[:n_real], batch.among_real_nodes, batch.sizes)
        if self.paired:
            return Outputs(self.readout(graphs[::2], graphs[1::2]), None, penalty)
        return Outputs(self.readout(None, self.dropout(graphs)), graphs, penalty)


class Mlp(nn.Module):
    """Linears and norms, on rows that are no nodes of a graph."""

    def __init__(self, network: Stack) -> None:
        super().__init__()
        self.network = network

    def forward(self, _: object, rows: Tensor) -> Tensor:
        no_edges = torch.zeros(0, dtype=torch.int64, device=rows.device)
        return self.network(Adjacency(no_edges, no_edges, len(rows)), rows)


class PairMlp(nn.Module):
    def __init__(self, network: Stack, join: str) -> None:
        super().__init__()
        self.mlp, self.join = Mlp(network), join

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return self.mlp(None, first * second if self.join == "product" else torch.cat([first, second], dim=1))


class _Scorer(nn.Module):
    def __init__(self, bias: Tensor | None = None, weight: Tensor | None = None) -> None:
        super().__init__()
        self.bias = parameter(bias)
        if weight is not None:
            self.weight = nn.Parameter(weight)


class Concat(_Scorer):
    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return F.linear(torch.cat([first, second], dim=1), self.weight, self.bias)


class Dot(_Scorer):
    """One output. The bias lets a logit of 0 mean even odds, as accuracy and calibration assume."""

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return plus((first * second).sum(dim=1, keepdim=True), self.bias)


class Bilinear(_Scorer):
    """first W[k] second + b[k], with one matrix for each output."""

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        products = [((first @ matrix) * second).sum(dim=1) for matrix in self.weight]
        return plus(torch.stack(products, dim=1), self.bias)


class Distance(_Scorer):
    """Tell whether two embeddings are the same. The logarithm makes a slight difference count."""

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        distance = (first - second).abs().mean(dim=1, keepdim=True)
        return F.linear(((distance + _ROUNDING) / _EVEN_ODDS).log(), self.weight, self.bias)


HEADS: dict[str, Callable[..., nn.Module]] = {
    "node_head": NodeHead,
    "pair_head": PairHead,
    "graph_head": GraphHead,
    "mlp": Mlp,
    "pair_mlp": PairMlp,
    "diffpool": DiffPool,
    "concat": Concat,
    "dot": Dot,
    "bilinear": Bilinear,
    "distance": Distance,
}
