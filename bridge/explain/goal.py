"""The one number that is explained: the probability of a class or of a label, or a predicted value."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bridge.core import MissingError, Predictions, Scores, TargetKind, some
from bridge.core.text import is_integer


class Answer(NamedTuple):
    predicted: float  # the class, whether the label is present, or the value
    value: float  # the explained probability, or the value again


@dataclass(frozen=True)
class Goal:
    kind: TargetKind
    column: int  # the class, the label or the target
    name: str
    n_classes: int
    threshold: float | None
    is_absence: bool = False  # of a label, which is what the model predicts

    @classmethod
    def of(cls, run: Predictions, row: int, target: str | None = None) -> "Goal":
        """With no `target`, take the predicted class, or the label or the target that the model is most wrong about.

        Of labels that are all right or unknown, take the likeliest.
        """
        kind, values = run.task.kind, run.scores.values[row]
        if target is not None:
            column = _column_named(run, target)
        elif kind == "classification":
            column = int(run.scores.take(np.array([row])).predicted[0])
        elif kind == "regression":
            column = int(np.nan_to_num(np.abs(values - run.labels[row])).argmax())
        else:
            is_wrong = run.labels[row] == (values <= 0)
            column = int((np.abs(values) * is_wrong if is_wrong.any() else values).argmax())
        is_absence = kind == "multilabel" and bool(values[column] <= 0)
        name = f"not {run.class_names[column]}" if is_absence else run.class_names[column]
        return cls(kind, column, name, run.n_classes, run.scores.threshold, is_absence)

    @property
    def is_probability(self) -> bool:
        return self.kind != "regression"

    def scores(self, outputs: Tensor) -> Tensor:
        """Turn (n, n_outputs) into the log-odds, or the value. Unlike a probability, they never round to a tie."""
        outputs = outputs.double()
        if self.kind != "classification":
            return -outputs[:, self.column] if self.is_absence else outputs[:, self.column]
        if outputs.shape[1] == 1:
            return outputs[:, 0] if self.column else -outputs[:, 0]
        return outputs[:, self.column] - outputs[:, torch.arange(self.n_classes) != self.column].logsumexp(dim=1)

    def value(self, score: float) -> float:
        return float(np.exp(-np.logaddexp(0, -score)) if self.is_probability else score)

    def fall(self, score: float, drop: float) -> float:
        """Turn a drop in the score into one in the probability, or in the value."""
        return self.value(score) - self.value(score - float(drop))

    def predicted(self, outputs: Tensor) -> np.ndarray:
        values = outputs.numpy()
        if self.kind == "classification":
            return Scores(values, "logits", self.n_classes, self.threshold).predicted
        return values[:, self.column] > 0 if self.kind == "multilabel" else values[:, self.column]

    def range_over_readings(self, run: Predictions, row: int) -> tuple[float, float] | None:
        """Readings whose metrics agree may still differ on one row. None if the run has only one."""
        if not run.candidates:
            return None
        scores = self.scores(torch.tensor(np.array([candidate.scores.values[row] for candidate in run.candidates])))
        return self.value(scores.min().item()), self.value(scores.max().item())

    def answer(self, outputs: Tensor) -> Answer:
        """Read the (1, n_outputs) of one pass."""
        return Answer(self.predicted(outputs)[0].item(), self.value(self.scores(outputs).item()))


def _column_named(run: Predictions, text: str) -> int:
    """Read a name in any case or, where no name is a number, the number that the JSON gives it."""
    if text in run.class_names:
        return run.class_names.index(text)
    if len(alike := [i for i, name in enumerate(run.class_names) if name.casefold() == text.strip().casefold()]) == 1:
        return alike[0]
    if text.isdecimal() and int(text) < run.n_classes and not any(map(is_integer, run.class_names)):
        return int(text)
    message = f"The model has no {run.task.target_noun} {text[:80]!r}."
    raise MissingError(message, f"Choose from {some(run.class_names, 12)}.")
