"""Layers in running order, with what stands between them."""

from collections.abc import Callable, Sequence
from functools import partial

from torch import Tensor, nn
from torch.nn import functional as F

from bridge.models.adjacency import Adjacency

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
_JOINS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"max": Tensor.maximum, "sum": Tensor.add}


class Block(nn.Module):
    """One layer, then its norm, activation and residual connection."""

    def __init__(
        self,
        layer: nn.Module,
        *,
        self_loops: bool | str = False,
        norm: nn.Module | None = None,
        norm_first: bool = True,
        activation: str = "none",
        residual: bool | str = False,
        l2_norm: str = "none",
    ) -> None:
        super().__init__()
        self.layer, self.norm, self.norm_first = layer, norm, norm_first
        self.self_loops, self.activation, self.residual, self.l2_norm = self_loops, activation, residual, l2_norm

    def forward(self, adjacency: Adjacency, x: Tensor) -> Tensor:
        h = self.layer(with_loops(adjacency, self.self_loops), x)
        if self.norm is not None and not self.norm.is_by_row:
            return self._finish(h, x)
        if not self.norm and (self.activation, self.residual, self.l2_norm) == ("none", False, "none"):
            return h
        return adjacency.by_blocks(
            lambda block: self._finish(block.own(h), block.own(x) if self.residual else 0), None if h is x else h
        )

    def _finish(self, h: Tensor, x: Tensor | float) -> Tensor:
        h = F.normalize(h) if self.l2_norm == "layers" else h
        h = h + x if self.residual == "before-activation" else h
        h = self.norm(None, h) if self.norm and self.norm_first else h
        h = ACTIVATIONS[self.activation](h)
        h = self.norm(None, h) if self.norm and not self.norm_first else h
        h = F.normalize(h) if self.l2_norm == "hidden" else h
        return h + x if self.residual is True else h


class Stack(nn.Module):
    """Blocks in a chain. With `jk`, the last of the `jumping` blocks passes on the max or sum of their outputs."""

    def __init__(
        self, blocks: Sequence[Block], embeddings_before: int = 0, jk: str = "none", jumping: Sequence[int] = ()
    ) -> None:
        super().__init__()
        self.blocks, self.embeddings_before = nn.ModuleList(blocks), embeddings_before
        self.jk, self.jumping = jk, () if jk == "none" else jumping

    def forward(self, adjacency: Adjacency, x: Tensor) -> Tensor:
        return self.outputs(adjacency, x)[0]

    def outputs(self, adjacency: Adjacency, x: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the logits, and what the last weighted layer was given, unless that is the features."""
        embeddings, joined = None, None
        for i, block in enumerate(self.blocks):
            embeddings = x if 0 < i == self.embeddings_before else embeddings
            x = block(adjacency, x)
            if i in self.jumping:
                joined = x if joined is None else _JOINS[self.jk](joined, x)
                x = joined if i == self.jumping[-1] else x
        return x, embeddings

    def first_weights(self) -> tuple[Tensor, ...]:
        """The matrices of the first layer that has any."""
        matrices = (tuple(one for one in block.parameters() if one.ndim == 2) for block in self.blocks)
        return next(filter(None, matrices), ())


def with_loops(adjacency: Adjacency, self_loops: bool | str) -> Adjacency:
    if self_loops == "extra":
        return adjacency.with_extra_loop
    if self_loops == "double":
        return adjacency.with_one_loop.with_extra_loop
    return adjacency.with_one_loop if self_loops is True else adjacency
