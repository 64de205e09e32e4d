"""Everything that the pages, the report and the commands say about one run."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bridge.analysis.alerts import alerts_on
from bridge.analysis.calibration import reliability
from bridge.analysis.health import SPLIT_CHECKS, health_checks
from bridge.analysis.intervals import Interval, interval
from bridge.analysis.over_time import over_time_record
from bridge.core import Diagnostic, Predictions, Question
from bridge.evaluation.unsettled import agreed_model, agreed_threshold, answer_ranges, ranges
from bridge.metrics.base import SplitMetrics
from bridge.metrics.by_split import metric_names, metric_value, metrics_by_split
from bridge.metrics.classification import Metrics
from bridge.metrics.links import LinkMetrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.regression import RegressionMetrics

Record = dict[str, Any]  # a part of the JSON
MAX_LISTED_IDS = 100
LABEL_METRICS = ("roc_auc", "average_precision", "precision", "recall", "f1")
_ORIGIN_KEYS = ("name", "dataset", "split", "split_index", "model_name", "seed", "epoch", "tags", "trust")


@dataclass(frozen=True, eq=False)
class Results:
    """A run, and the slower things that are read from it, each computed once."""

    run: Predictions
    _kept: dict[Any, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def warnings(self) -> list[Diagnostic]:
        checks = health_checks(self.run)
        if self.run.is_unsettled:
            checks = [warning for warning in checks if warning.code in SPLIT_CHECKS]
        return [*self.run.origin.warnings, *checks]

    def interval(self, split: str, metric: str) -> Interval:
        if (split, metric) not in self._kept:
            self._kept[split, metric] = interval(metrics_by_split(self.run)[split], metric)
        return self._kept[split, metric]

    def analysis(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return function(run, *arguments), which a page asks for again at each redraw."""
        if (function, arguments) not in self._kept:
            self._kept[function, arguments] = function(self.run, *arguments)
        return self._kept[function, arguments]

    def has(self, function: Callable[..., Any]) -> bool:
        return (function, ()) in self._kept

    def keep(self, function: Callable[..., Any], value: Any) -> None:
        """Take what a job computed for `analysis(function)`."""
        self._kept[function, ()] = value

    def as_json(self) -> str:
        return strict_json(self.as_record())

    def as_record(self) -> Record:
        origin = self.run.origin
        return {
            **{key: getattr(origin, key) for key in _ORIGIN_KEYS},
            "questions": [self._question_record(question) for question in origin.questions],
            "level": self.run.task.level,
            "task": self.run.task.kind,
            "threshold": agreed_threshold(self.run),
            "threshold_rule": origin.threshold_rule,
            "headline_metric": self.run.headline_metric,
            "class_names": self.run.class_names,
            "splits": {split: self._split_record(split) for split in self.run.splits},
            "over_time": over_time_record(self.run),
            "warnings": [warning_record(warning) for warning in self.warnings],
            "notes": origin.notes,
            "device": origin.device,
            "model": agreed_model(self.run),
        }

    def _split_record(self, split: str) -> Record:
        run, metrics = self.run, metrics_by_split(self.run)[split]
        details = _DETAILS[run.task.name](metrics) | (_alert_details(run, split) if metrics.is_binary else {})
        return {
            "n": metrics.n,
            **{name: metric_value(run, split, name) for name in metric_names(run)},
            "ranges": ranges(run, split, metric_names(run)),
            "intervals": {
                name: None if run.is_unsettled else ends_of(self.interval(split, name)) for name in metrics.task.metrics
            },
            **(dict.fromkeys(details) if run.is_unsettled else details),
        }

    def _question_record(self, question: Question) -> Record:
        answers = [
            {
                "value": option.value,
                "label": option.label,
                "flag": option.flag,
                "ranges": answer_ranges(self.run, question, option, self.run.main_split),
            }
            for option in question.options
        ]
        return question_record(question) | {"answers": answers}


def question_record(question: Question) -> Record:
    options = [option.value for option in question.options]
    return {"setting": question.setting, "options": options, "text": question.text, "look_for": question.look_for}


def ends_of(found: Interval) -> tuple[float, float] | None:
    return None if np.isnan(found.low) else (found.low, found.high)


def warning_record(warning: Diagnostic) -> dict[str, str]:
    return {"kind": warning.code, "message": str(warning)}


def _class_details(metrics: Metrics) -> Record:
    confusion, calibration = metrics.confusion, reliability(metrics)
    return {
        "log_loss": calibration.log_loss,
        "ece": calibration.ece,
        "majority_accuracy": confusion.majority_accuracy,
        "roc_auc_classes": n_ranked_classes(metrics),
        "per_class": {name: getattr(confusion, name) for name in ("precision", "recall", "f1", "support")},
        "confusion": None if metrics.scores.needs_threshold else confusion.counts,
    }


def _alert_details(run: Predictions, split: str) -> Record:
    found = alerts_on(run, split)
    counts = {"alerts": found.n_alerts, "unlabelled_alerts": found.n_unlabelled_alerts}
    return {
        "n_unlabelled": found.n_unlabelled_rows,
        **(dict.fromkeys(counts) if run.scores.needs_threshold else counts),
    }


def _link_details(metrics: LinkMetrics) -> Record:
    against = "split" if metrics.groups is None else "group"
    unfiltered = {name: metrics.unfiltered.value(name) for name in metrics.rank_metrics} if metrics.n_known else None
    return {
        "ranked_pairs": len(metrics.contests.positives),
        "ranked_within": against,
        "ranked_groups": None if metrics.groups is None else metrics.standings.n_groups,
        "known_links": metrics.n_known,
        "unfiltered": unfiltered,
        **_class_details(metrics),
    }


def _label_details(metrics: MultilabelMetrics) -> Record:
    per_label = {name: list(metrics.by_label(name)) for name in LABEL_METRICS}
    counts = {"support": (metrics.labels == 1).sum(axis=0), "n": metrics.labelled.sum(axis=0)}
    return {"roc_auc_classes": n_ranked_classes(metrics), "per_label": per_label | counts}


def _target_details(metrics: RegressionMetrics) -> Record:
    targets = [metrics.target(j) for j in range(metrics.scores.n_classes)]
    per_target = {name: [target.value(name) for target in targets] for name in metrics.names}
    return {
        "baseline": {"answer": metrics.baseline_answer, **{name: metrics.baseline(name) for name in metrics.names}},
        "per_target": per_target | {"n": [target.n for target in targets]},
    }


_DETAILS: dict[str, Callable[[Any], Record]] = {
    "classification": _class_details,
    "links": _link_details,
    "multilabel": _label_details,
    "regression": _target_details,
}


def n_ranked_classes(metrics: SplitMetrics) -> int:
    """Count the classes or labels that ROC AUC covers. Of two classes, one is ranked, and that covers both."""
    return len(metrics.ranked) * (2 if metrics.is_binary else 1)


def strict_json(record: Any) -> str:
    """Write JSON in which an undefined number is null.

    >>> strict_json({"auc": np.nan, "counts": np.array([1, 2])})
    '{"auc": null, "counts": [1, 2]}'
    """
    return json.dumps(_plain(record), allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist()) if value.dtype.kind == "f" else value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
