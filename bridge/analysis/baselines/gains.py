"""What a model gains over a baseline, overall and in each slice, with paired tests."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bridge.analysis.baselines.tuning import Baseline, judged_metric, rescored
from bridge.analysis.comparison import OF_THE_ANSWER, Difference
from bridge.analysis.features import feature_bins, features, measured
from bridge.analysis.paired_tests import paired_test
from bridge.analysis.significance import holm
from bridge.core import Predictions
from bridge.metrics.base import SplitMetrics
from bridge.metrics.by_split import metrics_by_split, metrics_on
from bridge.metrics.table import METRICS


@dataclass(frozen=True, eq=False)
class SliceGain:
    feature: str
    label: str
    n: int
    difference: Difference  # whose p is after Holm's correction


def baseline_metrics(run: Predictions, baseline: Baseline, split: str) -> SplitMetrics:
    return rescored(metrics_by_split(run)[split], baseline.scores.take(run.splits[split]))


def gain(difference: Difference) -> float:
    """How much better the model, which is b, does than the baseline."""
    return METRICS[difference.metric].oriented(difference.difference)


def overall_gain(run: Predictions, baseline: Baseline, split: str) -> Difference:
    return _tested(run, baseline_metrics(run, baseline, split), metrics_by_split(run)[split])


def gain_features(run: Predictions) -> list[str]:
    """Name what gains can be sliced by. Within one class, only accuracy is defined."""
    left_out = OF_THE_ANSWER if judged_metric(run) == "accuracy" else (*OF_THE_ANSWER, "class")
    return [name for name in features(run) if name not in left_out]


def lead_features(run: Predictions) -> list[str]:
    """Name the few that the summary looks at. They are chosen before any test, so that its claims hold."""
    of_graph = [name for name in gain_features(run) if name in measured(run)]
    return [name for name in of_graph if "homophily" in name] or of_graph[:1]


def slice_gains(run: Predictions, baseline: Baseline, split: str, *names: str) -> list[SliceGain]:
    """A slice of links holds true pairs, which are ranked against all the negatives of the split."""
    rows = run.splits[split]
    is_rival = run.labels[rows] == 0 if run.task.is_links else np.zeros(len(rows), dtype=bool)
    sliced, found = rows[~is_rival], []
    for name in names:
        for label, members in feature_bins(run, sliced, name, by_class=False).groups():
            counted = np.union1d(sliced[members], rows[is_rival])
            model = metrics_on(run, counted)
            difference = _tested(run, rescored(model, baseline.scores.take(counted)), model)
            if not math.isnan(difference.difference):
                found.append(SliceGain(name, label, len(members), difference))
    adjusted = holm(np.array([part.difference.p for part in found])).tolist()
    return [replace(part, difference=replace(part.difference, p=p)) for part, p in zip(found, adjusted, strict=True)]


def _tested(run: Predictions, baseline: SplitMetrics, model: SplitMetrics) -> Difference:
    metric = judged_metric(run)
    p, method = paired_test(baseline, model, np.arange(model.n), metric)
    return Difference(baseline.value(metric), model.value(metric), p, method, metric, run.task.noun)
