"""Every metric by name: its title, its direction, the tasks that it applies to, and how it is written."""

import math
from dataclasses import dataclass

from bridge.core.task import TaskName

HITS_AT = {f"hits_at_{k}": k for k in (1, 3, 10, 20, 50, 100)}
_LABELS: tuple[TaskName, ...] = ("classification", "links", "multilabel")


@dataclass(frozen=True)
class Metric:
    title: str
    families: tuple[TaskName, ...]
    lower_is_better: bool = False
    is_share: bool = True  # from 0 to 1, so that it can be written in percent

    @property
    def in_sentence(self) -> str:
        """The title, in lower case unless it is an abbreviation."""
        first = self.title.split()[0]
        return self.title[0].lower() + self.title[1:] if first.isalpha() and first.istitle() else self.title

    def oriented(self, value: float) -> float:
        """Return a number in which higher is better."""
        return -value if self.lower_is_better else value

    def shown(self, value: float | None, digits: int = 3) -> str:
        """Write a share with this many decimals. An error has the target's unit, so it gets significant digits."""
        is_wide = self.lower_is_better or abs(value or 0) >= 100
        return amount(value, digits + 1) if is_wide else number(value, digits)


METRICS = {
    "accuracy": Metric("Accuracy", ("classification", "links")),
    "roc_auc": Metric("ROC AUC", _LABELS),
    "average_precision": Metric("Average precision", _LABELS),
    "precision": Metric("Precision", _LABELS),
    "recall": Metric("Recall", _LABELS),
    "f1": Metric("F1", _LABELS),
    "micro_f1": Metric("Micro F1", ("multilabel",)),
    "label_accuracy": Metric("Label accuracy", ("multilabel",)),
    "mrr": Metric("MRR", ("links",)),
    **{name: Metric(f"Hits@{k}", ("links",)) for name, k in HITS_AT.items()},
    "rmse": Metric("RMSE", ("regression",), lower_is_better=True, is_share=False),
    "mae": Metric("MAE", ("regression",), lower_is_better=True, is_share=False),
    "mse": Metric("MSE", ("regression",), lower_is_better=True, is_share=False),
    "r2": Metric("R²", ("regression",), is_share=False),
}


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
