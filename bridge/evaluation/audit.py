"""The analyses that run only when asked for: baselines, robustness, prediction sets, handing over, doubtful labels."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from bridge.analysis.baselines.fitting import Baselines, fit_baselines
from bridge.analysis.baselines.gains import SliceGain, baseline_metrics, lead_features, overall_gain, slice_gains
from bridge.analysis.baselines.tuning import judged_metric
from bridge.analysis.comparison import Difference
from bridge.analysis.hand_over import HandOver, hand_over, why_no_hand_over
from bridge.analysis.label_errors import LabelErrors, label_errors, why_no_label_errors
from bridge.analysis.prediction_sets import USUAL_COVERAGE, PredictionSets, prediction_sets, why_no_sets
from bridge.core import AmbiguousError, InputError, MismatchError, Predictions
from bridge.evaluation.rerunning import dataset_of, has_dataset, why_unrunnable
from bridge.evaluation.results import Results
from bridge.evaluation.robustness import Robustness, robustness
from bridge.metrics.table import METRICS


@dataclass
class Requests:
    """What the flags or a visitor have asked for. Visitors can share a `Results`, so this is no part of it."""

    baselines: bool = False
    robustness: bool = False
    coverage: float | None = None
    coverage_by_class: bool = False
    hand_over: float | None = None  # the accuracy that the answered rows should have
    label_errors: bool = False
    by: tuple[str, ...] = ()  # the columns and statistics to slice by, as they were typed


@dataclass(frozen=True, eq=False)
class Audit:
    """Of a settled run only. The slow analyses are kept with the results."""

    results: Results
    requests: Requests

    def __post_init__(self) -> None:
        if self.run.is_unsettled:
            message = "The result is unsettled, so these analyses could be of another model than yours."
            raise AmbiguousError(message, "Answer its question first.")

    @property
    def run(self) -> Predictions:
        return self.results.run

    def check(self) -> None:
        """Refuse what the run does not allow, before any slow work."""
        asked = self.requests
        refusals: list[tuple[object, Callable[[Predictions], InputError | None]]] = [
            (asked.robustness, why_unrunnable),
            (asked.coverage, why_no_sets),
            (asked.hand_over, why_no_hand_over),
            (asked.label_errors, why_no_label_errors),
        ]
        for is_asked, why_not in refusals:
            if is_asked and (refusal := why_not(self.run)):
                raise refusal
        if asked.hand_over:
            self.hand_over.cut_for_accuracy(asked.hand_over)

    @property
    def baselines(self) -> Baselines:
        return self.results.analysis(baselines_of)

    def baseline_values(self, name: str, metrics: Sequence[str]) -> dict[str, dict[str, float | None]]:
        """Return these metrics of one baseline, by split."""
        by_split = {split: baseline_metrics(self.run, self.baselines.fitted[name], split) for split in self.run.splits}
        return {split: {metric: own.value(metric) for metric in metrics} for split, own in by_split.items()}

    def gains(self, split: str) -> dict[str, Difference]:
        fitted = self.baselines.fitted
        return {name: self.results.analysis(overall_gain, baseline, split) for name, baseline in fitted.items()}

    @cached_property
    def rival(self) -> str | None:
        """The baseline that the summary is about: features alone, or else the best on val."""
        run, fitted = self.run, self.baselines.fitted
        if "features_only" in fitted:
            return "features_only"
        if "val" not in run.splits:
            return next(reversed(fitted), None)
        metric = judged_metric(run)
        values = {name: baseline_metrics(run, baseline, "val").value(metric) for name, baseline in fitted.items()}
        return max(values, key=lambda name: METRICS[metric].oriented(values[name]), default=None)

    def slice_gains(self, split: str, name: str | None = None, feature: str | None = None) -> list[SliceGain]:
        """By default, the slices that the summary looks at."""
        if (name := name or self.rival) is None:
            return []
        names = lead_features(self.run)
        names = names if feature is None or feature in names else [feature]
        found = self.results.analysis(slice_gains, self.baselines.fitted[name], split, *names)
        return [part for part in found if feature in (None, part.feature)]

    @property
    def robustness(self) -> Robustness:
        return self.results.analysis(robustness)

    @cached_property
    def sets(self) -> PredictionSets:
        return prediction_sets(self.run, self.requests.coverage or USUAL_COVERAGE, self.requests.coverage_by_class)

    @cached_property
    def hand_over(self) -> HandOver:
        return hand_over(self.run)

    @property
    def label_errors(self) -> LabelErrors:
        return self.results.analysis(label_errors)


def baselines_of(run: Predictions) -> Baselines:
    dataset = None
    with suppress(MismatchError):  # a saved run whose dataset has changed since
        dataset = dataset_of(run) if has_dataset(run) else None
    return fit_baselines(run, dataset)
