"""The user's own class may end in a softmax or a sigmoid, and so return probabilities."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


def logits_of(call: Callable[[], Tensor]) -> Tensor:
    """A weak model's one logit may lie within 0 to 1 too, so one column takes a sigmoid to count as a probability."""
    with _SigmoidWatch() as watch:
        outputs = call()
    if not outputs.is_floating_point() or not ((outputs >= 0) & (outputs <= 1)).all():
        return outputs
    if outputs.ndim == 2 and outputs.shape[1] > 1:
        return _log(outputs) if ((outputs.sum(dim=1) - 1).abs() < 1e-3).all() else outputs
    return _log(outputs) - _log(1 - outputs) if watch.has_seen_one else outputs


def _log(probabilities: Tensor) -> Tensor:
    return probabilities.float().clamp(min=torch.finfo(torch.float32).tiny).log()


class _SigmoidWatch(TorchFunctionMode):
    """A softmax counts too, since a model may return its second column."""

    has_seen_one = False

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        self.has_seen_one |= getattr(function, "__name__", "").rstrip("_") in ("sigmoid", "softmax")
        return function(*args, **(kwargs or {}))
