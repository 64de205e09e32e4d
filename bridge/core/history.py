"""What a script's training looked like, as `bridge-eval run` recorded it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Curves:
    """Each curve has one value for each of `epochs`, which is None where the script did not compute it."""

    epochs: list[int]  # as the script numbers them
    metric: str
    train_loss: list[float | None]
    values: dict[str, list[float | None]]  # of the metric, by split
    best_epoch: int | None  # on val
