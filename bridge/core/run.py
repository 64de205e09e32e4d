"""A result, with the dataset and the model that gave it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from bridge.core.dataset import Dataset
from bridge.core.predictions import Predictions


class ModelOutput(NamedTuple):
    values: np.ndarray  # (n_items, n_outputs) logits, or the predicted targets in their own units
    embeddings: np.ndarray | None = None


class Predictor(Protocol):
    """A model that can be run again: rebuilt from its weights, the user's own class, or trained here."""

    def predict(self, dataset: Dataset, device: str = "auto") -> ModelOutput:
        """Run on the run's dataset, or on a copy with other edges or features."""

    def describe(self) -> dict[str, Any]:
        """The layers and the settings, with the source of each."""

    def checkpoint(self) -> bytes | None:
        """The spec and the weights in our own format. None for a user's class, which is code."""


@dataclass(frozen=True, eq=False)
class Run(Predictions):
    dataset: Dataset | None = None
    predictor: Predictor | None = None
