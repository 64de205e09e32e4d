"""Layers built from their weights. Each is called as layer(adjacency, x), and equals its DGL or PyG namesake."""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bridge.core import MismatchError
from bridge.models.adjacency import Adjacency
from bridge.models.edge_block import EdgeBlock

NORM_EPSILON = 1e-5


def parameter(tensor: Tensor | None) -> nn.Parameter | None:
    return None if tensor is None else nn.Parameter(tensor)


def plus(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else x + bias


class Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(weight), parameter(bias)

    def forward(self, adjacency: Adjacency | None, x: Tensor) -> Tensor:
        return self.of_rows(x) if adjacency is None else adjacency.by_rows(self.of_rows, x)

    def of_rows(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)

    def added_to(self, out: Tensor, x: Tensor) -> Tensor:
        """Where no gradient or cast is in the way, the product is summed into `out`, which must be the caller's own."""
        if torch.is_grad_enabled() or not out.dtype == x.dtype == self.weight.dtype:
            return out + self.of_rows(x)
        return plus(out.addmm_(x, self.weight.T), self.bias)


class GraphConv(nn.Module):
    """Â^hops x W + b, with W as (in, out). One hop is a GCN layer, and more are SGC."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, norm: str = "sym", hops: int = 1, transposed: bool = False
    ) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(weight.T if transposed else weight), parameter(bias)
        self.norm, self.hops = norm, hops

    def forward(self, adjacency: Adjacency, x: Tensor) -> Tensor:
        early = not self.hops or self.weight.shape[0] > self.weight.shape[1]  # aggregate on the narrower side
        sent = adjacency.by_rows(lambda rows: rows @ self.weight, x) if early else x
        coefficients = adjacency.normalised(self.norm, x.dtype)
        for _ in range(self.hops - 1):
            sent = adjacency.sum(sent, coefficients)

        def receive(block: EdgeBlock) -> Tensor:
            got = block.sum(sent, block.of_edges(coefficients)) if self.hops else block.own(sent)
            return plus(got, self.bias) if early else F.linear(got, self.weight.T, self.bias)

        return adjacency.by_blocks(receive)


class SageConv(nn.Module):
    """own(x) + neighbours(aggregate(relu(pool(x)))) + b. "gcn" averages a node with its neighbours."""

    def __init__(
        self,
        neighbours: Linear,
        own: Linear | None,
        aggregator: str,
        pool: Linear | None = None,
        bias: Tensor | None = None,
        weighted: bool = True,
    ) -> None:
        super().__init__()
        self.neighbours, self.own, self.pool, self.bias = neighbours, own, pool, parameter(bias)
        self.aggregator, self.weighted = aggregator, weighted

    def forward(self, adjacency: Adjacency, x: Tensor) -> Tensor:
        weight = self.neighbours.weight
        is_linear = self.aggregator not in ("max", "min")
        early = is_linear and weight.shape[0] < weight.shape[1]  # aggregate on the narrower side

        def send(rows: Tensor) -> Tensor:
            rows = rows if self.pool is None else self.pool.of_rows(rows).relu()
            return F.linear(rows, weight) if early else rows

        def receive(block: EdgeBlock) -> Tensor:
            got = block.aggregate(sent, self.aggregator, block.of_edges(adjacency.weights if self.weighted else None))
            out = plus(plus(got, self.neighbours.bias) if early else self.neighbours.of_rows(got), self.bias)
            return out if self.own is None else self.own.added_to(out, block.own(x))

        sent = adjacency.by_rows(send, x) if early or self.pool else x
        return adjacency.by_blocks(receive)


class GinConv(nn.Module):
    def __init__(self, epsilon: Tensor, network: nn.Module, aggregator: str = "sum", weighted: bool = True) -> None:
        super().__init__()
        self.epsilon, self.network = nn.Parameter(epsilon.reshape(1)), network
        self.aggregator, self.weighted = aggregator, weighted

    def forward(self, adjacency: Adjacency, x: Tensor) -> Tensor:
        def gather(block: EdgeBlock) -> Tensor:
            weights = block.of_edges(adjacency.weights if self.weighted else None)
            return (1 + self.epsilon) * block.own(x) + block.aggregate(x, self.aggregator, weights)

        return self.network(adjacency, adjacency.by_blocks(gather))


class GatConv(nn.Module):
    """GAT with two (heads, width) attention vectors, for source and target, or GATv2 with one.

    DGL adds the bias and the residual to each head, and PyG to the merged heads: their widths tell which.
    """

    def __init__(
        self,
        source: Linear,
        attention: Tensor,
        bias: Tensor | None,
        target: Linear | None = None,
        residual: Linear | None = None,
        concat: bool = True,
        weighted: bool = True,
        negative_slope: float = 0.2,
        adds_input: bool = False,  # a residual connection with no weights
    ) -> None:
        super().__init__()
        self.source, self.target, self.residual = source, target, residual
        self.attention, self.bias = nn.Parameter(attention), parameter(bias)
        self.concat, self.weighted = concat, weighted
        self.negative_slope, self.adds_input = negative_slope, adds_input

    def forward(self, adjacency: Adjacency, x: Tensor) -> Tensor:
        n_vectors, heads, width = self.attention.shape
        sent = self.source(adjacency, x).view(-1, heads, width)
        at_source = adjacency.by_rows(partial(self._dots, 0), sent) if n_vectors > 1 else None

        def receive(block: EdgeBlock) -> Tensor:
            own = block.own(sent) if self.target is None else self.target.of_rows(block.own(x)).view(-1, heads, width)
            scores = self._v2_scores(block, sent, own) if at_source is None else self._scores(block, at_source, own)
            attention, weights = block.softmax(scores), block.of_edges(adjacency.weights if self.weighted else None)
            out = block.sum_by_head(sent, attention if weights is None else attention * weights[:, None])
            projected = None if self.residual is None else self.residual.of_rows(block.own(x))
            for extra in (self.bias, block.own(x) if self.adds_input else projected):
                if extra is not None:
                    out = out + extra.unflatten(-1, (-1, width))
            return out.flatten(1) if self.concat else out.mean(dim=1)

        return adjacency.by_blocks(receive)

    def _scores(self, block: EdgeBlock, at_source: Tensor, own: Tensor) -> Tensor:
        (at_source, sources), at_target = block.reach(at_source), self._dots(1, own)
        # The gradient of index_select is summed in a fixed order on a CPU, and that of [] is not.
        scores = at_source.index_select(0, sources) + at_target.index_select(0, block.targets)
        return self._activated(scores)

    def _dots(self, end: int, rows: Tensor) -> Tensor:
        """Each head's product with its vector for the source (0) or the target (1), with no array of products."""
        if torch.is_grad_enabled():
            return (rows * self.attention[end]).sum(-1)
        return F.linear(rows.flatten(1), torch.block_diag(*self.attention[end]))

    def _activated(self, scores: Tensor) -> Tensor:
        return F.leaky_relu(scores, self.negative_slope)

    def _v2_scores(self, block: EdgeBlock, sent: Tensor, own: Tensor) -> Tensor:
        sent, sources = block.reach(sent)
        pairs = (sent[sources[part]] + own[block.targets[part]] for part in block.edge_parts(own[0].numel()))
        return torch.cat([(F.leaky_relu(pair, self.negative_slope) * self.attention[0]).sum(-1) for pair in pairs])


class Norm(nn.Module):
    """Standardise, then scale and shift.

    `over` is "stored" (BatchNorm's running statistics), "node" (torch's LayerNorm), "graph" (PyG's LayerNorm)
    or "batch" (a BatchNorm that kept no statistics).
    """

    def __init__(self, weight: Tensor | None, bias: Tensor | None, over: str, statistics: Tensor | None = None) -> None:
        super().__init__()
        self.weight, self.bias, self.over = parameter(weight), parameter(bias), over
        self.statistics: Tensor | None
        self.register_buffer("statistics", statistics)

    @property
    def is_by_row(self) -> bool:
        """Whether a block of nodes can be done without the others."""
        return self.over == "node" or (self.over == "stored" and not self.training)

    def forward(self, adjacency: Adjacency | None, x: Tensor) -> Tensor:
        if adjacency is not None and self.is_by_row:
            return adjacency.by_rows(partial(self.forward, None), x)
        # A streamed graph is not where the weights are.
        weight, bias, statistics = (
            t if t is None else t.to(x.device) for t in (self.weight, self.bias, self.statistics)
        )
        if statistics is not None and self.training and len(x) > 1:
            return F.batch_norm(x, statistics[0], statistics[1], weight, bias, training=True, eps=NORM_EPSILON)
        if statistics is not None:
            x = (x - statistics[0]) * (statistics[1] + NORM_EPSILON).rsqrt()
        elif self.over == "graph":
            x = (x - x.mean()) / (x.std(correction=0) + NORM_EPSILON)
        elif self.over == "node":
            x = F.layer_norm(x, x.shape[1:], eps=NORM_EPSILON)
        else:
            variance, mean = torch.var_mean(x, dim=0, correction=0, keepdim=True)
            x = (x - mean) * (variance + NORM_EPSILON).rsqrt()
        return plus(x if weight is None else x * weight, bias)


class Appnp(nn.Module):
    """Repeat z = (1 - alpha) Â z + alpha x. With alpha 0 this is SGC's propagation."""

    def __init__(self, hops: int, alpha: float, norm: str) -> None:
        super().__init__()
        self.hops, self.alpha, self.norm = hops, alpha, norm

    def forward(self, adjacency: Adjacency, x: Tensor) -> Tensor:
        z = x
        for _ in range(self.hops):
            z = adjacency.by_blocks(partial(self._hop, x, z, adjacency.normalised(self.norm, x.dtype)))
        return z

    def _hop(self, x: Tensor, z: Tensor, coefficients: Tensor | None, block: EdgeBlock) -> Tensor:
        return (1 - self.alpha) * block.sum(z, block.of_edges(coefficients)) + self.alpha * block.own(x)


class AdjacencyLinear(nn.Module):
    """A Linear on each node's row of the adjacency matrix, as in LINKX. Its weight has a row for each node."""

    def __init__(self, weight: Tensor, bias: Tensor | None, transposed: bool = False) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(weight.T.contiguous() if transposed else weight), parameter(bias)

    def forward(self, adjacency: Adjacency, x: Tensor) -> Tensor:
        table = adjacency.own_rows(self.weight).to(x.device)  # a streamed graph is not where the weights are
        if len(table) != adjacency.n_nodes:
            raise MismatchError(
                f"This LINKX has weights for each of {len(self.weight):,} nodes, but the graph has {len(x):,}.",
                "Choose the dataset that it was trained on.",
            )
        return adjacency.by_blocks(lambda block: plus(block.sum(table, block.of_edges(adjacency.weights)), self.bias))


class Compound(nn.Module):
    """A stack of blocks that counts as one layer."""

    def __init__(self, body: nn.Module, adds_input: bool = False, weighted: bool = True) -> None:
        super().__init__()
        self.body, self.adds_input, self.weighted = body, adds_input, weighted

    def forward(self, adjacency: Adjacency, x: Tensor) -> Tensor:
        out = self.body(adjacency if self.weighted else adjacency.unweighted, x)
        return out + x if self.adds_input else out


class Generators:
    """A model's own randomness on each device, so that trainings in two threads cannot disturb each other."""

    def __init__(self, seed: int) -> None:
        self.on = cache(lambda device: torch.Generator(device).manual_seed(seed))


class Dropout(nn.Module):
    generators: Generators | None = None

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.p:
            return x
        # Drawing is most of the cost on a CPU, so each random word of 64 bits serves four values.
        generator = self.generators.on(x.device) if self.generators else None
        words = torch.empty(-(-x.numel() // 4), dtype=torch.int64, device=x.device)
        lots = words.random_(-(2**63), None, generator=generator).view(torch.int16)[: x.numel()]
        kept = lots.view(x.shape).to(x.dtype).ge_(self.p * 2**16 - 2**15)
        return x * kept.div_(1 - self.p)


LAYERS: dict[str, Callable[..., nn.Module]] = {
    "linear": Linear,
    "graph_conv": GraphConv,
    "sage": SageConv,
    "gin": GinConv,
    "gat": GatConv,
    "norm": Norm,
    "appnp": Appnp,
    "adjacency_linear": AdjacencyLinear,
    "compound": Compound,
}
