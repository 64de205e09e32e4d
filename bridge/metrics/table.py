"""Every metric by name. A row in METRICS puts one in the JSON, --min, --expect and evaluate_metrics."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from operator import attrgetter, methodcaller
from typing import Any, Literal, TypeVar, cast

import numpy as np

from bridge.core import InputError
from bridge.core.task import TaskName

_Value = TypeVar("_Value", float, np.ndarray)
Family = Literal["precision", "recall", "ndcg", "map", "hits", "recall_at_fpr"]
HITS_AT = {f"hits_at_{k}": k for k in (1, 3, 10, 20, 50, 100)}
TOP_KS = (10, 100, 1000)
# The metrics of the highest scores that a result lists: of two classes, or else of links in groups.
TOP_METRICS = (*(f"{family}_at_{k}" for k in TOP_KS for family in ("precision", "recall")), "recall_at_fpr_1")
GROUP_METRICS = tuple(f"{family}_at_{k}" for k in (10, 20) for family in ("ndcg", "map", "recall"))
_AT_K = re.compile(r"(precision|recall|ndcg|map|hits)_at_([1-9]\d{0,9})")
_AT_FPR = re.compile(r"(recall_at_fpr)_(\d\d?(?:\.\d{1,9})?)")
_FAMILY_TITLES = {"precision": "Precision", "recall": "Recall", "ndcg": "NDCG", "map": "MAP", "hits": "Hits"}
_LABELS: tuple[TaskName, ...] = ("classification", "multilabel")


@dataclass(frozen=True)
class Metric:
    title: str
    tasks: tuple[TaskName, ...]  # by name or by kind, so links have the metrics of classification too
    formula: Callable[[Any], float]  # takes the task's SplitMetrics
    lower_is_better: bool = False
    is_fraction: bool = True  # from 0 to 1, so that it can be written in percent
    why_undefined: str = ""  # where the reason is this metric's own
    family: Family | None = None  # of a metric that is cut off at a rank or a rate
    cutoff: float = 0  # K, or the false positive rate in percent

    @property
    def in_sentence(self) -> str:
        """The title, in lower case unless it is an abbreviation."""
        first = self.title.split()[0] if self.family == "hits" else re.split("[ @]", self.title)[0]
        return self.title[0].lower() + self.title[1:] if first.isalpha() and first.istitle() else self.title

    def oriented(self, value: _Value) -> _Value:
        """Return a number in which higher is better."""
        return -value if self.lower_is_better else value

    def shown(self, value: float | None, digits: int = 3) -> str:
        """Write a fraction with this many decimals. An error has the target's unit, so it gets significant digits."""
        is_wide = self.lower_is_better or abs(value or 0) >= 100
        return amount(value, digits + 1) if is_wide else number(value, digits)


def _from_confusion(title: str, name: str, why_undefined: str) -> Metric:
    return Metric(title, _LABELS, lambda metrics: metrics.confusion.overall(name), why_undefined=why_undefined)


def _with_cutoff(name: str) -> Metric:
    if not (found := _AT_K.fullmatch(name) or _AT_FPR.fullmatch(name)):
        raise KeyError(name)
    family, cutoff = cast(Family, found[1]), float(found[2])
    title = f"Recall at {found[2]}% FPR" if family == "recall_at_fpr" else f"{_FAMILY_TITLES[family]}@{found[2]}"
    tasks: tuple[TaskName, ...] = ("links",) if family in ("ndcg", "map", "hits") else ("classification",)
    return Metric(title, tasks, methodcaller("top_value", name), family=family, cutoff=cutoff)


class _Table(dict[str, Metric]):
    """Lists the usual cutoffs, and answers for any other.

    >>> METRICS["precision_at_250"].title, METRICS["recall_at_fpr_0.1"].title, "precision_at_250" in METRICS
    ('Precision@250', 'Recall at 0.1% FPR', False)
    """

    def __missing__(self, name: str) -> Metric:
        return _with_cutoff(name)

    def knows(self, name: str) -> bool:
        return name in self or bool(_AT_K.fullmatch(name) or _AT_FPR.fullmatch(name))


_LISTED = {
    "accuracy": Metric("Accuracy", ("classification",), attrgetter("accuracy")),
    "roc_auc": Metric("ROC AUC", _LABELS, attrgetter("roc_auc")),
    "average_precision": Metric("Average precision", _LABELS, attrgetter("average_precision")),
    "precision": _from_confusion("Precision", "precision", "nothing is predicted to be positive"),
    "recall": _from_confusion("Recall", "recall", "there are no positives"),
    "f1": _from_confusion("F1", "f1", "there are no positives, true or predicted"),
    "micro_f1": Metric("Micro F1", ("multilabel",), lambda metrics: metrics.pooled.f1[1]),
    "label_accuracy": Metric("Label accuracy", ("multilabel",), attrgetter("pooled.accuracy")),
    "mrr": Metric("MRR", ("links",), methodcaller("top_value", "mrr")),
    **{name: _with_cutoff(name) for name in (*HITS_AT, *TOP_METRICS, *GROUP_METRICS)},
    "rmse": Metric("RMSE", ("regression",), attrgetter("rmse"), lower_is_better=True, is_fraction=False),
    "mae": Metric("MAE", ("regression",), attrgetter("mae"), lower_is_better=True, is_fraction=False),
    "mse": Metric("MSE", ("regression",), attrgetter("mse"), lower_is_better=True, is_fraction=False),
    "r2": Metric("R²", ("regression",), attrgetter("r2"), is_fraction=False),
}
METRICS = _Table(_LISTED)
_ALIASES = {
    "accuracy": "acc",
    "roc_auc": "auc auroc aucroc rocaucscore",
    "average_precision": "ap prauc aucpr auprc aupr avgprecision averageprecisionscore",
    "recall": "sensitivity tpr",
    "precision": "ppv",
    "f1": "f1score macrof1 f1macro",
    "micro_f1": "f1micro",
    "r2": "r² r2score rsquared",
}
_SPELLINGS = {name.replace("_", ""): name for name in METRICS}
_SPELLINGS |= {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}


def metric_named(text: str) -> str:
    """Find a metric by its key, its title or a usual abbreviation.

    >>> [metric_named(text) for text in ("PR-AUC", "ROC AUC", "Hits@25", "recall at 0.1% FPR")]
    ['average_precision', 'roc_auc', 'hits_at_25', 'recall_at_fpr_0.1']
    """
    word = re.sub(r"[\s_%^-]+", "", text.lower().replace("@", "at"))
    name = _SPELLINGS.get(word) or re.sub(r"^recallat([\d.]+)fpr$", r"recallatfpr\1", word)
    name = re.sub(r"^recallatfpr", "recall_at_fpr_", re.sub(r"^([a-z]+)at(\d+)$", r"\1_at_\2", name))
    if not METRICS.knows(name):
        usual = dict.fromkeys(re.sub(r"_at_\d+$", "_at_K", name) for name in METRICS)
        raise InputError(f"There is no metric {text[:60]!r}.", f"Choose from {', '.join(usual)}.")
    return name


def is_listed(metric: str, names: Collection[str]) -> bool:
    """Say whether a task that lists these metrics has this one. Any cutoff will do, of one that it has at some."""
    family = METRICS[metric].family
    listed_as = "recall" if family == "precision" else family  # groups list no precision at K
    return metric in names or (family is not None and any(METRICS[name].family == listed_as for name in names))


def number(value: float | None, digits: int = 3) -> str:
    return "undefined" if value is None or math.isnan(value) else f"{value:.{digits}f}"


def amount(value: float | None, digits: int = 4) -> str:
    """Write a number of any size, so that a small one never reads as 0.

    >>> amount(0.00031416), amount(2.5), amount(1234567.8), amount(3e-9)
    ('0.0003142', '2.500', '1,234,568', '3.000e-09')
    """
    if value is None or math.isnan(value):
        return "undefined"
    if value and not 1e-5 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value) or 1)))}f}"
