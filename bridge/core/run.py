"""A result, with the dataset and the model that gave it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bridge.core.dataset import Dataset
from bridge.core.history import Curves
from bridge.core.predictions import Predictions
from bridge.core.predictor import Predictor
from bridge.core.questions import Candidate


@dataclass(frozen=True, eq=False)
class Run(Predictions):
    """`predictor.predict(dataset)` gives the scores again. Either is None where it is not known."""

    dataset: Dataset | None = None
    predictor: Predictor | None = None
    stored_dataset: Callable[[], Dataset] | None = None  # of a saved run: reads the one that was saved with it
    edge_weights: np.ndarray | None = None  # of a saved run whose dataset was too large to keep
    curves: Curves | None = None  # of a training that was recorded
    other_epoch: "Run | None" = None  # of that training: its last if this is its best, or the other way round

    def under(self, candidate: Candidate) -> Self:
        return replace(super().under(candidate), predictor=candidate.predictor)
