"""A model that can be run again, and what is said of it."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from typing_extensions import TypedDict  # pydantic cannot read that of typing before Python 3.12

from bridge.core.dataset import Dataset

LayerRow = TypedDict("LayerRow", {"name": str, "type": str, "in": int, "out": int, "activation": str}, total=False)


class ModelDescription(TypedDict, total=False):
    """As the JSON of a result has it, under `model`."""

    layers: list[LayerRow]
    recipe: dict[str, Any]  # of a checkpoint that was not trained here
    sources: dict[str, str]  # where each of those settings came from
    plan: dict[str, Any]  # the config of one that was


class ModelOutput(NamedTuple):
    values: np.ndarray  # (n_items, n_outputs) logits, or the predicted targets in their own units
    embeddings: np.ndarray | None = None

    def in_order_of(self, wanted: tuple[str, ...], names: tuple[str, ...]) -> "ModelOutput":
        """Reorder the columns, which are those of `names`, if the same names are wanted in another order."""
        if wanted == names or sorted(wanted) != sorted(names):
            return self
        is_one_logit = self.values.shape[1] < len(names)
        return self._replace(values=-self.values if is_one_logit else self.values[:, list(map(names.index, wanted))])


class Predictor(Protocol):
    """A model that can be run again: rebuilt from its weights, the user's own class, or trained here."""

    def predict(self, dataset: Dataset, device: str = "auto") -> ModelOutput:
        """Run on the run's dataset, or on a changed copy. The columns follow that dataset's classes or targets."""

    @property
    def description(self) -> ModelDescription: ...

    def checkpoint(self) -> bytes | None:
        """The spec and the weights in our own format. None for a user's class, which is code."""
