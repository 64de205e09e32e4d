"""The baselines of a table: fitted once for each split, on the rows of a run that has it."""

from dataclasses import dataclass, field, replace

from bridge.analysis.baselines.fitting import baseline_title
from bridge.analysis.table.entries import Entry
from bridge.core import Diagnostic, Origin, Predictions
from bridge.evaluation.audit import Audit, Requests
from bridge.evaluation.results import Results


@dataclass(eq=False)
class TableBaselines:
    """Keeps what it has fitted, so that a page fits a split once."""

    locked: dict[tuple[Entry, str], dict[str, Diagnostic]] = field(default_factory=dict)  # why one is missing, by title
    _fitted: dict[tuple[Entry, str], dict[str, Entry]] = field(default_factory=dict)

    def __call__(self, entry: Entry, metric: str) -> dict[str, Entry]:
        if (entry, metric) not in self._fitted:
            self._fit(entry, metric)
        return self._fitted[entry, metric]

    def _fit(self, entry: Entry, metric: str) -> None:
        run = entry.load().with_origin(metric=metric)  # by which the baselines are tuned on val
        audit, fitted = Audit(Results(run), Requests()), {}
        for name in audit.baselines.fitted:
            title, values = baseline_title(run, name), audit.baseline_values(name, (metric, *entry.abstract.metrics))
            origin = Origin(title, "scored", run.origin.dataset, split_index=run.origin.split_index)
            abstract = replace(entry.abstract, values=values, health=())
            fitted[title] = Entry(title, origin, metric, abstract, _no_run)
        self._fitted[entry, metric] = fitted
        self.locked[entry, metric] = {baseline_title(run, name): why for name, why in audit.baselines.locked.items()}


def _no_run() -> Predictions:
    raise LookupError("A baseline keeps only the metrics that its table shows.")
