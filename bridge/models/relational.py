"""Layers that tell the relations or the node types of a typed graph apart.

They take the nodes of all types as the rows of one x, where a type that is narrower than another has the first columns.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bridge.models.adjacency import Adjacency
from bridge.models.edge_block import EdgeBlock
from bridge.models.layers import Linear, Norm, parameter, plus
from bridge.models.stack import ACTIVATIONS

_REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
    "min": torch.amin,
}


class RgcnConv(nn.Module):
    """x root + Σ_r aggregate_r(x) W[r] + b. It equals PyG's RGCNConv and DGL's RelGraphConv.

    W is (relations, in, out); or (bases, in, out), with `coefficients`; or each relation's diagonal `blocks`.
    The aggregator "overall-mean" divides by a node's edges of all relations. A `featureless` layer ignores x, and has a
    row of W for each node. `norm` is for the sum of the messages.
    """

    def __init__(
        self,
        weight: Tensor,
        root: Tensor | None,
        bias: Tensor | None,
        aggregator: str = "mean",
        coefficients: Tensor | None = None,
        norm: Norm | None = None,
        blocks: int = 0,
        featureless: bool = False,
    ) -> None:
        super().__init__()
        self.weight, self.root, self.bias = nn.Parameter(weight), parameter(root), parameter(bias)
        self.coefficients, self.norm = parameter(coefficients), norm
        self.aggregator, self.blocks, self.featureless = aggregator, blocks, featureless

    def forward(self, adjacency: Adjacency, x: Tensor) -> Tensor:
        out = x.new_zeros(len(x), self._matrix(0, x).shape[1])
        for relation, edges in adjacency.by_relation.items():
            weight = self._matrix(relation, x)
            if self.featureless:
                out = out + self._messages(edges, weight[node_numbers(adjacency)], None)
            else:
                out = out + self._messages(edges, x, weight)
        if self.aggregator == "overall-mean":
            total = out
            out = adjacency.by_blocks(lambda block: block.own(total) / block.n_messages.clamp(min=1)[:, None])
        out = out if self.norm is None else self.norm(adjacency, out)
        if (root := self.root) is not None:
            out = out + (
                root[node_numbers(adjacency)] if self.featureless else adjacency.by_rows(lambda h: h @ root, x)
            )
        return plus(out, self.bias)

    def _matrix(self, relation: int, x: Tensor) -> Tensor:
        if self.coefficients is not None:
            return torch.tensordot(self.coefficients[relation], self.weight, dims=1)
        if self.blocks:
            return torch.block_diag(*self.weight[relation].reshape(self.blocks, x.shape[1] // self.blocks, -1))
        return self.weight[relation]

    def _messages(self, edges: Adjacency, x: Tensor, weight: Tensor | None) -> Tensor:
        def receive(block: EdgeBlock) -> Tensor:
            how = "sum" if self.aggregator == "overall-mean" else self.aggregator
            got = block.aggregate(x, how, block.of_edges(edges.weights))
            return got if weight is None else got @ weight

        return edges.by_blocks(receive)


class RelationConv(nn.Module):
    """A SAGEConv, or with a `norm` DGL's GraphConv, along one relation. It gives rows for its type of targets alone."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        relation: int,
        source_type: int,
        target_type: int,
        aggregator: str = "sum",
        norm: str = "",
        own: Linear | None = None,
        pool: Linear | None = None,
        second_bias: Tensor | None = None,
        weighted: bool = True,
        normalises: bool = False,
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight.T if norm else weight)  # as (out, in)
        self.bias, self.second_bias, self.own, self.pool = parameter(bias), parameter(second_bias), own, pool
        self.relation, self.source_type, self.target_type = relation, source_type, target_type
        self.aggregator, self.norm, self.weighted, self.normalises = aggregator, norm, weighted, normalises

    def forward(self, adjacency: Adjacency, x: Tensor, targets: Tensor) -> Tensor:
        is_linear, is_gcn = self.aggregator not in ("max", "min"), self.aggregator == "gcn"
        sources = rows_of_types(adjacency, self.source_type, *([self.target_type] if is_gcn else []))
        rows = x[:, : self.weight.shape[1]].index_select(0, sources)
        rows = rows if self.pool is None else self.pool.of_rows(rows).relu()
        rows = F.linear(rows, self.weight) if is_linear else rows
        sent = rows.new_zeros(len(x), rows.shape[1]).index_copy(0, sources, rows)
        edges = adjacency.by_relation.get(self.relation)
        got = (sent if is_gcn else torch.zeros_like(sent)) if edges is None else self._gathered(edges, sent)
        got = got.index_select(0, targets)
        out = plus(plus(got if is_linear else F.linear(got, self.weight), self.bias), self.second_bias)
        if self.own is not None:
            out = out + self.own.of_rows(x[:, : self.own.weight.shape[1]].index_select(0, targets))
        return F.normalize(out) if self.normalises else out

    def _gathered(self, edges: Adjacency, sent: Tensor) -> Tensor:
        if self.norm:
            return edges.sum(sent, edges.normalised(self.norm, sent.dtype))
        weights = edges.weights if self.weighted else None
        return edges.by_blocks(lambda block: block.aggregate(sent, self.aggregator, block.of_edges(weights)))


class OfType(nn.Module):
    """A Linear or a norm for the nodes of one type, or a row of `table` for each of them, or the sum of both.

    `first_node` is the number of the node that has the table's first row.
    """

    def __init__(
        self,
        layer: nn.Module | None,
        target_type: int,
        n_in: int,
        table: Tensor | None = None,
        first_node: int = 0,
    ) -> None:
        super().__init__()
        self.table, self.layer = parameter(table), layer
        self.target_type, self.n_in, self.first_node = target_type, n_in, first_node

    def forward(self, adjacency: Adjacency, x: Tensor, targets: Tensor) -> Tensor:
        out = 0 if self.layer is None else self.layer(None, x[:, : self.n_in].index_select(0, targets))
        if self.table is None:
            return torch.as_tensor(out)
        return out + self.table[node_numbers(adjacency)[targets] - self.first_node]


class ByType(nn.Module):
    """Run parts that each give the rows of one node type, and join those of the same type by `aggregator`.

    Of RelationConvs, this is DGL's HeteroGraphConv, PyG's HeteroConv, and a layer of PyG's to_hetero. The types that no
    part gives keep the first `width` columns of their input, and get no `activation`.
    """

    is_by_row = False  # as a norm, it needs the nodes' types

    def __init__(
        self,
        width: int,
        aggregator: str = "sum",
        activation: str = "none",
        activates_parts: bool = False,
        **parts: nn.Module,
    ) -> None:
        super().__init__()
        self.width, self.aggregator, self.activation = width, aggregator, activation
        self.activates_parts, self.parts = activates_parts, nn.ModuleList(parts.values())

    def forward(self, adjacency: Adjacency, x: Tensor) -> Tensor:
        out, activated = self._widened(x[:, : self.width]), ACTIVATIONS[self.activation]
        joined = partial(_REDUCTIONS[self.aggregator], dim=0)
        for node_type in {part.target_type for part in self.parts}:
            targets = rows_of_types(adjacency, node_type)
            parts = torch.stack([part(adjacency, x, targets) for part in self.parts if part.target_type == node_type])
            rows = joined(activated(parts)) if self.activates_parts else activated(joined(parts))
            out = out.index_copy(0, targets, self._widened(rows))
        return out

    def _widened(self, x: Tensor) -> Tensor:
        return F.pad(x, (0, self.width - x.shape[1]))


def rows_of_types(adjacency: Adjacency, *node_types: object) -> Tensor:
    assert adjacency.node_types is not None
    types = adjacency.own_rows(adjacency.node_types)
    return torch.isin(types, types.new_tensor(node_types)).nonzero()[:, 0]


def node_numbers(adjacency: Adjacency) -> Tensor:
    assert adjacency.node_numbers is not None
    return adjacency.own_rows(adjacency.node_numbers)


RELATIONAL: dict[str, Callable[..., nn.Module]] = {
    "rgcn": RgcnConv,
    "relation_conv": RelationConv,
    "of_type": OfType,
    "by_type": ByType,
}
