"""One model on one dataset: its mean and its deviation."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

from bridge.analysis.comparison import Difference
from bridge.analysis.table.entries import Entry
from bridge.analysis.table.selection import BySplit

Across = Literal["splits", "seeds", "both"]
Standing = Literal["best", "tied", "worse", "untested"]  # tied: not significantly worse than the best


@dataclass(frozen=True)
class Spread:
    """A mean, and the sample standard deviation of `n` values: splits, seeds or runs."""

    mean: float
    std: float
    n: int


@dataclass(eq=False)
class Cell:
    by_split: BySplit
    on: str
    metric: str
    across: Across
    standing: Standing | None = None  # None where the metric is undefined, or the model has no rival
    against_best: Difference | None = None  # in which this model is a, and p is not corrected
    adjusted_p: float = math.nan

    @cached_property
    def entries(self) -> list[Entry]:
        return [entry for entries in self.by_split.values() for entry in entries]

    @property
    def split_indices(self) -> list[int]:
        return sorted({entry.origin.split_index for entry in self.entries if entry.origin.split_index is not None})

    @cached_property
    def spread(self) -> Spread:
        return self.spread_of(self.on, self.metric)

    def values(self, on: str, metric: str) -> dict[Hashable, dict[Hashable, float]]:
        """Return the defined values by split, and then by seed. Runs with no seed are numbered within their split."""
        found: dict[Hashable, dict[Hashable, float]] = {}
        for split, entries in self.by_split.items():
            for i, entry in enumerate(entries):
                if not math.isnan(value := entry.value(on, metric)):
                    found.setdefault(split, {})[(i,) if entry.origin.seed is None else entry.origin.seed] = value
        return found

    def spread_of(self, on: str, metric: str) -> Spread:
        """Every split weighs the same in the mean, however many seeds it has. `across` decides only the deviation."""
        if not (by_split := self.values(on, metric)):
            return Spread(math.nan, math.nan, 0)
        split_means = {split: fmean(by_seed.values()) for split, by_seed in by_split.items()}
        if self.across == "splits":
            units = list(split_means.values())
        elif self.across == "both":
            units = [value for by_seed in by_split.values() for value in by_seed.values()]
        else:
            # A seed that lacks an easy split must not look worse for it, unless each seed draws a split of its own.
            is_centred = any(len(by_seed) > 1 for by_seed in by_split.values())
            of_seed: dict[Hashable, list[float]] = {}
            for split, by_seed in by_split.items():
                for seed, value in by_seed.items():
                    of_seed.setdefault(seed, []).append(value - split_means[split] if is_centred else value)
            units = [fmean(values) for values in of_seed.values()]
        return Spread(fmean(split_means.values()), _deviation(units), len(units))


def _deviation(values: Sequence[float]) -> float:
    mean, n = fmean(values), len(values)
    return math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (n - 1)) if n > 1 else math.nan
