"""What Adam's saved moments tell of the features that the first layer was given.

A matrix's gradient is its bias's, times the layer's input. So the two moments, side by side, show how large the
features were, and the second moment of each column shows how the features compared with one another.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from bridge.checkpoints.averages import under_keys_of
from bridge.core import Dataset
from bridge.datasets.scaling import scaled
from bridge.io.migrations import Entries

# Margins beyond which a recipe is ruled out. The true recipes of 90 trained models stayed within 1.1, 2.2 and 0.12.
TOO_LARGE, TOO_SMALL, UNEVEN_COLUMNS = 3.0, 4.0, 0.5
MIN_COLUMNS = 6
_TINY = 1e-30


class _Features(NamedTuple):
    mean_square: float  # the squared length of their mean
    unevenness: float
    row_sum: float  # where no feature is negative and no row is far above the mean; else 0


@dataclass(frozen=True, eq=False)
class Moments:
    """Of one weight, in its shape."""

    weight: Tensor
    mean: Tensor  # of the loss's gradient in the last steps, without weight decay's
    square: Tensor  # the mean square of the whole gradient, over up to a thousand steps
    decay: float


def saved_moments(entries: Entries, stored: Mapping[str, Tensor]) -> dict[str, Moments]:
    """Adam numbers its weights in the order of `parameters()`. Empty unless one optimiser has them all so."""
    states: dict[tuple[str, ...], dict[int, dict[str, Tensor]]] = defaultdict(lambda: defaultdict(dict))
    for path, value in entries.items():
        is_moment = len(path) > 2 and path[-3] == "state" and path[-1] in ("exp_avg", "exp_avg_sq")
        if is_moment and path[-2].isdecimal() and len(path[-2]) < 20 and isinstance(value, Tensor):
            states[path[:-3]][int(path[-2])][path[-1]] = value
    if len(states) != 1:
        return {}
    ((optimiser, state),) = states.items()
    if not all(len(pair) == 2 and pair["exp_avg"].shape == pair["exp_avg_sq"].shape for pair in state.values()):
        return {}
    keyed = under_keys_of(stored, {str(number): state[number]["exp_avg"] for number in sorted(state)})
    numbers = {id(pair["exp_avg"]): number for number, pair in state.items()}
    decays, found = _decays(entries, optimiser), {}
    for key, mean in keyed.items():
        number, weight = numbers[id(mean)], stored[key].float()
        decay = decays.get(number, 0.0)
        found[key] = Moments(weight, mean.float() - decay * weight, state[number]["exp_avg_sq"].float(), decay)
    return found


def _decays(entries: Entries, optimiser: tuple[str, ...]) -> dict[int, float]:
    """Adam adds weight decay to the gradient. AdamW does not, which its state says since torch 2.6."""
    decays: dict[int, float] = {}
    for path, numbers in entries.items():
        if path[:-2] == (*optimiser, "param_groups") and path[-1] == "params" and isinstance(numbers, list):
            decay = entries.get((*path[:-1], "weight_decay"))
            is_decoupled = entries.get((*path[:-1], "decoupled_weight_decay")) is True
            decays |= dict.fromkeys(numbers, decay if isinstance(decay, float) and not is_decoupled else 0.0)
    return decays


class FirstLayerMoments:
    """Rules out the recipes under which the first layer could not have had the gradients that Adam recorded."""

    def __init__(self, matrix: Moments, bias: Moments, dataset: Dataset, train_rows: np.ndarray | None) -> None:
        self.matrix, self.bias, self.dataset, self.train_rows = matrix, bias, dataset, train_rows
        self._sizes = float(self._by_unit(matrix.square).sum() / (bias.square.double().sum() + _TINY))
        self._least_slope = _least_slope(self._by_unit(matrix.mean).sum(dim=1), bias.mean.double())
        self._features: dict[str, _Features] = {}

    @classmethod
    def find(cls, moments: Mapping[str, Moments], dataset: Dataset, train_rows: np.ndarray | None) -> Self | None:
        """They are known where one matrix, or several of one shape, take the features, and a bias is added to it."""
        width = dataset.n_features
        keys = [key for key, found in moments.items() if found.weight.ndim == 2 and width in found.weight.shape]
        if len(shapes := {moments[key].weight.shape for key in keys}) != 1 or shapes == {(width, width)}:
            return None
        for key in keys:
            for depth in (1, 2):
                bias = moments.get(".".join([*key.split(".")[:-depth], "bias"]))
                if bias and bias.weight.shape == (moments[key].weight.numel() // width,) and bias.square.any():
                    return cls(moments[key], bias, dataset, train_rows)
        return None

    def contradict(self, feature_norm: str, weights: Sequence[Tensor], train_logits: Tensor) -> bool:
        """`weights` are the model's, and `train_logits` depend on them."""
        features = self._under(feature_norm)
        if features.unevenness > self._least_unevenness + UNEVEN_COLUMNS:
            return True
        own = [self._among(weights, saved.weight) for saved in (self.matrix, self.bias)]
        if own[0] is None or own[1] is None:
            return False
        # Push every item the same way. No real loss gives the matrix less than this, for as much on the bias.
        push = train_logits[:, -1].mean()
        gradients = torch.autograd.grad(push, (own[0], own[1]), retain_graph=True, materialize_grads=True)
        matrix, bias = (self._by_unit(gradient.cpu()) for gradient in gradients)
        if not (unit := float(bias @ bias)):
            return False
        # Sampled neighbours make a sum smaller in training than here, so the features' own mean caps the bound.
        is_too_large = min(float(matrix.square().sum()) / unit, features.mean_square) > TOO_LARGE * self._sizes
        slope = float(matrix.sum(dim=1) @ bias) / unit
        # Where neighbours are summed and not averaged, a few hubs can make the slope much steeper.
        return is_too_large or (0 < slope < 1.5 * features.row_sum and TOO_SMALL * slope < self._least_slope)

    @cached_property
    def _least_unevenness(self) -> float:
        return min(self._under(norm).unevenness for norm in ("none", "standard"))

    def _under(self, norm: str) -> _Features:
        if norm not in self._features:
            assert self.dataset.features is not None
            every = torch.tensor(scaled(self.dataset.features, norm, self.train_rows))
            train = every if self.train_rows is None else every[torch.tensor(self.train_rows)]
            mean_square = min(float(rows.mean(dim=0).square().sum()) for rows in (every, train))
            sums = every.sum(dim=1)
            row_sum = float(sums.mean()) if every.min() >= 0 and sums.max() <= 3 * sums.mean() else 0.0
            self._features[norm] = _Features(mean_square, self._unevenness(train), row_sum)
        return self._features[norm]

    def _unevenness(self, features: Tensor) -> float:
        """In powers of ten, how much the columns differ in their gradient for their size. 0 where nothing shows it."""
        gradients, sizes = self._by_unit(self.matrix.square).mean(dim=0), features.double().square().mean(dim=0)
        telling = (gradients > self.matrix.decay**2 * self.matrix.weight.square().mean() + _TINY) & (sizes > 0)
        raw = self.dataset.features
        if telling.sum() < max(MIN_COLUMNS, 0.9 * len(sizes)) or raw is None or (raw != 0).mean() < 0.9:
            return 0.0
        low, high = np.percentile((gradients / sizes)[telling].log10(), [10, 90])
        return float(high - low)

    def _by_unit(self, tensor: Tensor) -> Tensor:
        return (tensor if len(tensor) == len(self.bias.weight) or tensor.ndim < 2 else tensor.T).double()

    def _among(self, weights: Sequence[Tensor], saved: Tensor) -> Tensor | None:
        alike = (weight for weight in weights if weight.shape in (saved.shape, saved.shape[::-1]))
        return next((w for w in alike if torch.equal(self._by_unit(w.detach().cpu()), self._by_unit(saved))), None)


def _least_slope(row_sums: Tensor, bias: Tensor) -> float:
    """A unit's gradients add up to its bias's, times the sum of the features. Return the least that factor can be."""
    if len(bias) < MIN_COLUMNS or not bias.any():
        return -inf
    slope = row_sums @ bias / (bias @ bias)
    return float(slope - 3 * (row_sums - slope * bias).norm() / bias.norm() / (len(bias) - 2) ** 0.5)
