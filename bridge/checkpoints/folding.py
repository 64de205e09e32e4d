"""Turn weights that torch stores in pieces into the plain ones that a layer computes with in eval mode."""

import re
from collections.abc import Callable, Mapping

import torch
from torch import Tensor


def _weight_norm(length: Tensor, direction: Tensor) -> Tensor | None:
    """The length keeps the one axis that it runs along, or is a single number for the whole tensor."""
    if length.ndim not in (0, direction.ndim) or not direction.ndim or sum(size > 1 for size in length.shape) > 1:
        return None
    if any(size not in (1, full) for size, full in zip(length.shape, direction.shape, strict=False)):
        return None
    return direction * length / direction.square().sum_to_size(length.shape).sqrt()


def _spectral_norm(weight: Tensor, left: Tensor, right: Tensor) -> Tensor | None:
    """In eval mode torch takes no further step of the power iteration, so the stored vectors give the divisor."""
    if left.ndim != 1 or right.ndim != 1 or len(left) not in weight.shape or len(left) * len(right) != weight.numel():
        return None
    matrix = weight.movedim(weight.shape.index(len(left)), 0).reshape(len(left), len(right))
    return weight / torch.dot(left, matrix @ right)


def _pruned(weight: Tensor, mask: Tensor) -> Tensor | None:
    return weight * mask if weight.shape == mask.shape else None


# The keys that stand for the weight NAME: those of the older functions in torch.nn.utils, and of its parametrizations.
_FORMS: tuple[tuple[Callable[..., Tensor | None], tuple[str, ...]], ...] = (
    (_weight_norm, ("NAME_g", "NAME_v")),
    (_weight_norm, ("parametrizations.NAME.original0", "parametrizations.NAME.original1")),
    (_spectral_norm, ("NAME_orig", "NAME_u", "NAME_v")),
    (_spectral_norm, ("parametrizations.NAME.original", "parametrizations.NAME.0._u", "parametrizations.NAME.0._v")),
    (_pruned, ("NAME_orig", "NAME_mask")),
)


def folded(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Fold weight_norm, spectral_norm and pruning. Keys that fit none of them stay as they are.

    >>> folded({"fc.weight_g": torch.tensor([[10.0]]), "fc.weight_v": torch.tensor([[3.0, 4.0]])})
    {'fc.weight': tensor([[6., 8.]])}
    """
    weights = dict(stored)
    for fold, pieces in _FORMS:
        first = re.compile(r"(.*\.|)" + re.escape(pieces[0]).replace("NAME", r"(\w+)"))
        for found in filter(None, map(first.fullmatch, list(weights))):
            module, name = found.groups()
            keys = [module + piece.replace("NAME", name) for piece in pieces]
            if module + name in weights or not all(key in weights for key in keys):
                continue
            if (plain := fold(*(weights[key].float() for key in keys))) is not None:
                weights[module + name] = plain
                for key in keys:
                    del weights[key]
    return weights
