"""A run as a table sees it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from bridge.analysis.table.abstract import Abstract
from bridge.core import Diagnostic, Origin, Predictions, Run
from bridge.metrics.by_split import metric_value
from bridge.metrics.table import is_listed

_MIN_SHARED_SCORES = 3  # distinct ones, since two models may both be certain of a few items


@dataclass(frozen=True, eq=False)
class Entry:
    name: str  # that no other entry of the table has
    origin: Origin
    headline_metric: str
    abstract: Abstract
    load: Callable[[], Predictions]  # for the little that the abstract cannot tell
    saved_at: datetime | None = None
    is_recorded: bool = False  # from a script's training
    _computed: dict[str, dict[str, float]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, name: str, run: Predictions, load: Callable[[], Predictions] | None = None) -> "Entry":
        """With `load`, the entry does not keep the run's arrays in memory."""
        is_recorded = isinstance(run, Run) and run.curves is not None
        return cls(name, run.origin, run.headline_metric, Abstract.of(run), load or (lambda: run), None, is_recorded)

    @property
    def is_unsettled(self) -> bool:
        return self.origin.trust == "unsettled"

    @property
    def was_stopped_by_hand(self) -> bool:
        """A saved run of version 1 says so only in a note."""
        in_notes = any(note.startswith("stopped by hand") for note in self.origin.notes)
        return in_notes or bool((self.origin.model or {}).get("stopped_by_hand"))

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return (*self.origin.warnings, *self.abstract.health)

    def has_metric(self, metric: str) -> bool:
        return is_listed(metric, next(iter(self.abstract.values.values())))

    def value(self, split: str, metric: str) -> float:
        """NaN where the metric is undefined or in doubt."""
        if metric not in self.abstract.values[split] and self.has_metric(metric):
            if metric not in self._computed:
                run = self.load()
                self._computed[metric] = {part: metric_value(run, part, metric) for part in run.splits}
            return self._computed[metric][split]
        return math.nan if (value := self.abstract.values[split].get(metric)) is None else value

    def has_scores_of(self, other: "Entry") -> bool:
        """Say whether two runs give the same scores to the sampled items that both cover."""
        own, theirs = self.abstract.scores_by_id, other.abstract.scores_by_id
        shared = own.keys() & theirs.keys()
        return all(own[i] == theirs[i] for i in shared) and len({own[i] for i in shared}) >= _MIN_SHARED_SCORES
