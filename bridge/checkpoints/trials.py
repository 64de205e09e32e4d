"""Run a model under a recipe, and measure how it fits train and val. Test labels are never given to this."""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from bridge.checkpoints.recipe import Recipe
from bridge.checkpoints.runners import Runner
from bridge.errors import InputError
from bridge.models.inputs import Inputs

Labelled = tuple[np.ndarray, np.ndarray]  # rows, and their labels
_LOGIT_SCALES = np.geomspace(1 / 256, 256, 33)
_MAX_SCALED_CELLS = 2**17


@dataclass(frozen=True)
class Fit:
    recipe: Recipe
    train: float = np.inf  # cross-entropy; infinite where the recipe does not run, and 0 where there are no nodes
    val: float = np.inf
    scale_free: float = np.inf  # train plus val at the best temperature: larger logits alone do not change it
    class_weighted: bool = False  # the losses allow for training that gave each class the same weight

    @property
    def loss(self) -> float:
        return self.train + self.val

    @property
    def misfit(self) -> float:
        """The loss alone favours whatever damps an over-confident model, and the scale-free one is blind to scale."""
        return sqrt(self.loss * self.scale_free)


class Trials:
    """Each recipe is run once. `observe` is shown its logits, and returns nothing to the search."""

    def __init__(
        self, runner: Runner, inputs: Inputs, train: Labelled, val: Labelled, observe: Callable[[Recipe, Tensor], None]
    ) -> None:
        self.runner, self.inputs, self.observe = runner, inputs, observe
        self.has_labels = bool(len(train[0]) or len(val[0]))
        self.can_overfit = inputs.graph.can_overfit(len(train[0]))
        self._parts = [(torch.tensor(rows), torch.tensor(labels)) for rows, labels in (train, val)]
        counts = torch.bincount(self._parts[0][1], minlength=inputs.graph.n_classes) + 1
        self._log_prior = counts.double().log()
        self._fits: dict[Recipe, Fit] = {}
        self._alignments: dict[Recipe, float] = {}
        self._has_first_weights = True  # until a run shows otherwise

    def fit(self, recipe: Recipe) -> Fit:
        if recipe not in self._fits:
            self._fits[recipe] = self._measure(recipe)
        return self._fits[recipe]

    def alignment(self, fit: Fit) -> float:
        """The cosine between the first layer's weights and the way that the train loss would push them.

        Training builds those weights out of such pushes, so the recipe that it used lines up best. This tells an
        MLP from APPNP, where losses cannot: smoothing an MLP's output lowers its val loss too.
        """
        if fit.recipe not in self._alignments:
            can_align = self._has_first_weights and np.isfinite(fit.loss) and fit.train
            try:
                self._alignments[fit.recipe] = self._align(fit) if can_align else 0.0
            except torch.OutOfMemoryError:
                raise
            except (InputError, RuntimeError):  # the user's own class need not allow gradients
                self._has_first_weights, self._alignments = False, {fit.recipe: 0.0}
        return self._alignments[fit.recipe]

    def _measure(self, recipe: Recipe) -> Fit:
        try:
            with torch.no_grad():
                logits = self.runner.run(recipe, self.inputs).logits.cpu()
        except InputError:  # such as DGL's refusal of nodes with no incoming edge
            return Fit(recipe)
        if not logits.isfinite().all():
            return Fit(recipe)
        self.observe(recipe, logits)
        parts = [(_by_class(logits[rows]), labels) for rows, labels in self._parts]
        plain, weighted = ([_loss(z + shift, y) for z, y in parts] for shift in (0, self._log_prior))
        class_weighted = sum(weighted) < sum(plain)
        curves = [_loss_by_scale(z, y, self._log_prior * class_weighted) for z, y in parts]
        train, val = weighted if class_weighted else plain
        return Fit(recipe, train, val, _lowest(curves[0] + curves[1]), class_weighted)

    def _align(self, fit: Fit) -> float:
        with torch.enable_grad():
            output, (rows, labels) = self.runner.run(fit.recipe, self.inputs), self._parts[0]
            if not output.first_weights:
                self._has_first_weights = False
                return 0.0
            logits = _by_class(output.logits.cpu()[rows])
            weight = (-self._log_prior * fit.class_weighted).exp()
            gradients = torch.autograd.grad(
                F.cross_entropy(logits, labels, weight), output.first_weights, materialize_grads=True
            )
        push, weights = (
            torch.cat([t.detach().flatten() for t in one]).double() for one in (gradients, output.first_weights)
        )
        return float((-(push @ weights) / (push.norm() * weights.norm())).nan_to_num(0))


def _by_class(logits: Tensor) -> Tensor:
    return (F.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits).double()


def _loss(logits: Tensor, labels: Tensor) -> float:
    return float(F.cross_entropy(logits, labels)) if len(labels) else 0.0


def _loss_by_scale(logits: Tensor, labels: Tensor, shift: Tensor) -> np.ndarray:
    step = 1 + logits.numel() // _MAX_SCALED_CELLS
    return np.array([_loss(logits[::step] * scale + shift, labels[::step]) for scale in _LOGIT_SCALES])


def _lowest(curve: np.ndarray) -> float:
    """The minimum of a parabola through the lowest point and its neighbours."""
    i = int(curve.argmin())
    if i in (0, len(curve) - 1) or (bend := curve[i - 1] - 2 * curve[i] + curve[i + 1]) <= 0:
        return float(curve[i])
    return float(max(0, curve[i] - (curve[i + 1] - curve[i - 1]) ** 2 / (8 * bend)))
