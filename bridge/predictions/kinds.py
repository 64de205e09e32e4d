"""Decide once for a whole file whether its scores are logits, probabilities or classes."""

import re

import numpy as np

from bridge.errors import InputError
from bridge.metrics.inputs import is_whole, usable_rows
from bridge.metrics.scores import Kind
from bridge.predictions import names
from bridge.predictions.labels import names_in
from bridge.predictions.record import Doubt
from bridge.predictions.score_columns import Family

_LEAST_PERCENT_SHARE = 0.05  # of rows above 1; fewer look like slips of the keyboard


def decide_kind(
    values: np.ndarray, family: Family, wanted: Kind | None, labels: np.ndarray | None = None
) -> tuple[np.ndarray, Kind, list[Doubt]]:
    """Return (n, k) scores in their kind's units, that kind, and any doubt about it."""
    usable = usable_rows(values)
    seen = values if usable.all() else values[usable]
    single = values.shape[1] == 1
    if wanted == "classes" and not single:
        raise InputError(f"Hard predictions are one column, but there are {values.shape[1]}. Choose one column.")
    if not seen.size or wanted in ("logits", "classes"):
        return values, wanted or "logits", []
    low, high = float(seen.min()), float(seen.max())
    in_unit_range = low >= 0 and high <= 1 + 1e-6
    said_percent = bool(re.search(r"%|percent|pct", family.columns[0], re.I))
    said_probabilities = bool(wanted) or said_percent or family.called == "probabilities"
    exceed_1 = high > 1.5 or (said_percent and not in_unit_range)
    if said_probabilities and low >= 0 and (exceed_1 and high <= 100 if single else _sums_to(seen, 100)):
        if not said_percent and (seen > 1).any(axis=1).mean() < _LEAST_PERCENT_SHARE:
            raise InputError(
                f"Nearly all of {family.columns[0]!r} lies within 0 to 1, but row {np.nanargmax(values[:, 0]) + 1:,} "
                f"of the data holds {high:g}. Correct it; or, if all are in percent, add % to the column's name."
            )
        doubt = Doubt("reading", "The probabilities exceed 1, and were read as percent.")
        return values.astype(np.float64) / 100, "probabilities", [doubt] * (not said_percent)
    if wanted and not in_unit_range:
        raise InputError("The scores lie outside 0 to 1, so they are not probabilities. Read them as logits.")
    if wanted:
        return values, wanted, []
    if single and family.called == "log-probabilities" and high <= 0:
        return np.exp(values.astype(np.float64)), "probabilities", []
    if single and family.called == "scores" and low >= -1 and is_whole(seen) and not _are_points(seen, family, labels):
        return values, "classes", []
    summing = in_unit_range and (single or _sums_to(seen, 1))
    kind: Kind = "probabilities" if summing or (in_unit_range and said_probabilities) else "logits"
    doubts = [_probability_doubt(family, summing) if kind == "probabilities" else _logit_doubt(family, seen, low, high)]
    cure = "You can overrule this (--kind, or Columns on the page)."
    return values, kind, [Doubt("reading", f"{doubt} {cure}") for doubt in doubts if doubt]


def _are_points(seen: np.ndarray, family: Family, labels: np.ndarray | None) -> bool:
    """Whole numbers of many values, beside labels of only two, are a rating or a score out of 100, and no classes."""
    name = names.key(family.columns[0])
    if labels is None or labels.ndim != 1 or ("score" not in name and re.search("pred|class|label|hat", name)):
        return False
    return len(np.unique(seen[seen >= 0])) > (2 if "score" in name else 4) and len(names_in(labels)) <= 2


def _sums_to(scores: np.ndarray, total: float) -> bool:
    sums = scores.sum(axis=1, dtype=np.float64)
    sums = sums[sums != 0]  # nodes that the model never saw are often left at zero
    slack = min(0.1, max(0.02, 0.005 * scores.shape[1]))  # files round their numbers
    return bool(sums.size and abs(sums / total - 1).max() <= slack)


def _probability_doubt(family: Family, summing: bool) -> str:
    if family.called == "logits":
        return "The scores are named logits, but their values are those of probabilities, and were read so."
    return "" if summing else "The rows of probabilities do not sum to 1. They were used as they are."


def _logit_doubt(family: Family, seen: np.ndarray, low: float, high: float) -> str:
    if family.called == "probabilities":
        return "The scores are named probabilities, but lie outside 0 to 1. They were read as logits."
    if family.called != "scores":
        return ""
    if seen.shape[1] > 1:
        return "The scores lie within 0 to 1, but do not sum to 1. They were read as logits." * (0 <= low < high <= 1)
    if low >= 0 or high <= 0:
        cure = "If it is in percent, say that the scores are probabilities." * (low >= 0 and 1 < high <= 100)
        return (
            "The score was read as a logit, but never changes sign. ROC AUC holds on any scale, but accuracy and "
            f"calibration do not. {cure or 'For those, scale it to a probability.'}"
        )
    if high <= 1 and (seen[seen < 0] == -1).all():
        return "The score was read as a logit, but looks like a probability with -1 for missing. Save NaN there."
    return ""
