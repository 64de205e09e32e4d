"""Layers in running order, with what stands between them."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import cycle

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bridge.models.adjacency import Adjacency
from bridge.models.layers import Dropout, parameter
from bridge.models.spec import STACK_INPUT, BlockSpec, Join, StackSpec

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "elu": F.elu,
    "gelu": F.gelu,
    "leaky_relu": F.leaky_relu,
    "leaky_relu_0.2": partial(F.leaky_relu, negative_slope=0.2),
    "silu": F.silu,
    "selu": F.selu,
    "mish": F.mish,
    "softplus": F.softplus,
    "tanh": Tensor.tanh,
    "sigmoid": Tensor.sigmoid,
    "none": lambda x: x,
}
_JOINS: dict[Join, Callable[[list[Tensor]], Tensor]] = {
    "sum": partial(reduce, Tensor.add),
    "max": partial(reduce, Tensor.maximum),
    "cat": torch.hstack,
}


class Block(nn.Module):
    known: Tensor | None = None  # what its layer gives, where another pass has computed that and will need it again

    def __init__(self, spec: BlockSpec, layer: nn.Module, norm: nn.Module | None) -> None:
        super().__init__()
        self.spec, self.dropout, self.layer, self.norm = spec, Dropout(spec.dropout), layer, norm

    def forward(self, adjacency: Adjacency, x: Tensor, *initial: Tensor) -> Tensor:
        spec, h = self.spec, self.known
        h = self.layer(with_loops(adjacency, spec.self_loops), self.dropout(x), *initial) if h is None else h
        if self.norm is not None and not self.norm.is_by_row:
            return self._finish(h, x, adjacency)
        if not self.norm and (spec.activation, spec.residual, spec.l2_norm) == ("none", False, "none"):
            return h
        over = None if h is x or h is self.known else h
        return adjacency.by_blocks(lambda block: self._finish(block.own(h), block.own(x) if spec.residual else 0), over)

    def _finish(self, h: Tensor, x: Tensor | float, adjacency: Adjacency | None = None) -> Tensor:
        spec = self.spec
        h = F.normalize(h) if spec.l2_norm == "layers" else h
        h = h + x if spec.residual == "before-activation" else h
        h = self.norm(adjacency, h) if self.norm and spec.norm_first else h
        h = ACTIVATIONS[spec.activation](h)
        h = self.norm(adjacency, h) if self.norm and not spec.norm_first else h
        h = F.normalize(h) if spec.l2_norm == "hidden" else h
        return h + x if spec.residual is True else h


class Stack(nn.Module):
    def __init__(
        self, spec: StackSpec, input: Block | None, node_embeddings: Tensor | None, blocks: list[Block]
    ) -> None:
        super().__init__()
        self.spec, self.input, self.blocks = spec, input, nn.ModuleList(blocks)
        self.node_embeddings = parameter(node_embeddings)

    def forward(self, adjacency: Adjacency, x: Tensor) -> Tensor:
        return self.outputs([adjacency], x)[0]

    def outputs(
        self, adjacencies: Sequence[Adjacency], x: Tensor, nodes: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Return the last block's output, and the embeddings.

        Each block may have its own edges, among the first so many of the nodes. `nodes` are the ids of the rows of x.
        """
        x = x if self.input is None else self.input(None, x)
        if self.node_embeddings is not None and nodes is not None:
            x = x + self.node_embeddings.index_select(0, nodes)
        reused = {i for spec in self.spec.blocks for i in (*spec.inputs, spec.initial)}
        embeddings, kept = None, {STACK_INPUT: x} if STACK_INPUT in reused else {}
        for i, (spec, block, adjacency) in enumerate(zip(self.spec.blocks, self.blocks, cycle(adjacencies))):
            x = _JOINS[spec.join]([kept[j] for j in spec.inputs]) if spec.inputs else x
            embeddings = x if 0 < i == self.spec.embeddings_before else embeddings
            x = block(adjacency, x[: adjacency.n_nodes], *([] if spec.initial is None else [kept[spec.initial]]))
            if i in reused:
                kept[i] = x
        return x, embeddings


def with_loops(adjacency: Adjacency, self_loops: bool | str) -> Adjacency:
    if self_loops == "extra":
        return adjacency.with_extra_loop
    if self_loops == "double":
        return adjacency.with_one_loop.with_extra_loop
    return adjacency.with_one_loop if self_loops is True else adjacency
