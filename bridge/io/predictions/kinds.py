"""Decide once for a whole file whether its scores are logits, probabilities, points or classes."""

import re
from dataclasses import dataclass

import numpy as np

from bridge.core import AmbiguousError, Diagnostic, InputError
from bridge.core.decimals import from_percent
from bridge.core.scores import Kind
from bridge.core.validation import is_whole, usable_rows
from bridge.io import aliases
from bridge.io.labels import names_in
from bridge.io.predictions.score_columns import ColumnGroup

_LEAST_PERCENT_FRACTION = 0.05  # of rows above 1; fewer look like slips of the keyboard
_TELLING_CELLS = 40  # so many logits would not all lie within 0 to 1


@dataclass(frozen=True, eq=False)
class Decision:
    values: np.ndarray  # (n, k), in the kind's units
    kind: Kind
    notes: tuple[str, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()


def decide_kind(
    values: np.ndarray,
    group: ColumnGroup,
    wanted: Kind | None,
    labels: np.ndarray | None = None,
    *,
    is_export: bool = False,
) -> Decision:
    """Where the name and the values leave two kinds that give other results, ask."""
    usable = usable_rows(values)
    seen = values if usable.all() else values[usable]
    single = values.shape[1] == 1
    if wanted in ("classes", "scores") and not single:
        what = "Hard predictions" if wanted == "classes" else "Scores on a scale of their own"
        raise InputError(f"{what} are one column, but there are {values.shape[1]}.", "Choose one column.")
    if not seen.size or wanted in ("logits", "classes", "scores"):
        return Decision(values, wanted or "logits")
    low, high = float(seen.min()), float(seen.max())
    if single and group.called != "logits" and low == -1 and high <= 1 and _is_minus_one_missing(seen):
        found = decide_kind(np.where(values == -1, np.nan, values), group, wanted, labels)
        return Decision(found.values, found.kind, ("scores of -1 read as missing",))
    in_unit_range = low >= 0 and high <= 1 + 1e-6
    if percent := _as_percent(values, seen, group, wanted):
        return percent
    if wanted and not in_unit_range:
        message = "The scores lie outside 0 to 1, so they are not probabilities."
        raise InputError(message, "Read them as logits.", options=["--kind logits"])
    if wanted:
        return Decision(values, wanted)
    if single and group.called == "log-probabilities" and high <= 0:
        return Decision(np.exp(values.astype(np.float64)), "probabilities")
    if single and group.called == "scores" and low >= -1 and is_whole(seen) and not _are_points(seen, group, labels):
        return Decision(values, "classes")
    if in_unit_range:
        return _within_0_to_1(values, seen, group, is_export)
    # A logit has both signs. Points may have -1 for missing, which ranks last.
    keeps_its_sign = high <= 0 or low >= 0 or (high > 1 and (seen[seen < 0] == -1).all())
    if single and keeps_its_sign and group.called != "logits":
        return Decision(values, "scores")
    if group.called != "probabilities":
        return Decision(values, "logits")
    if ((seen >= -0.2) & (seen <= 1.2)).mean() > 0.95:
        raise AmbiguousError(
            f"{group.columns[0]!r} is named a probability and lies mostly within 0 to 1, but runs from {low:g} to "
            f"{high:g}.",
            "Correct the values outside, or say what the scores are.",
            options=["--kind"],
        )
    return Decision(values, "logits", ("scores named probabilities read as logits, since they lie outside 0 to 1",))


def _is_minus_one_missing(seen: np.ndarray) -> bool:
    return bool((seen[seen < 0] == -1).all()) and not is_whole(seen)


def _as_percent(values: np.ndarray, seen: np.ndarray, group: ColumnGroup, wanted: Kind | None) -> Decision | None:
    said_percent = bool(re.search(r"%|percent|pct", group.columns[0], re.I))
    said_percent &= not any(suffix.endswith("%") for suffix in group.suffixes)  # a class such as >50%
    if not (wanted or said_percent or group.called == "probabilities") or seen.min() < 0:
        return None
    high = float(seen.max())
    exceed_1 = high > 1.5 or (said_percent and high > 1 + 1e-6)
    if not (exceed_1 and high <= 100 if values.shape[1] == 1 else _sums_to(seen, 100)):
        return None
    if not said_percent and (seen > 1).any(axis=1).mean() < _LEAST_PERCENT_FRACTION:
        raise AmbiguousError(
            f"Nearly all of {group.columns[0]!r} lies within 0 to 1, but row {np.nanargmax(values[:, 0]) + 1:,} of "
            f"the data holds {high:g}.",
            "Correct it; or, if all are in percent, add % to the column's name.",
        )
    return Decision(from_percent(values), "probabilities", ("probabilities read as percent",))


def _within_0_to_1(values: np.ndarray, seen: np.ndarray, group: ColumnGroup, is_export: bool) -> Decision:
    """A sigmoid's or a softmax's outputs are often still called logits."""
    single, is_named_logits = values.shape[1] == 1, group.called in ("logits", "log-probabilities")
    notes = ("scores named logits read as probabilities, since their values are those",) if is_named_logits else ()
    if single and is_named_logits and not is_export and np.ptp(seen) < 0.5 and seen.min() > 0.02:
        span = f"{seen.min():.2g} to {seen.max():.2g}"
        message = f"{group.columns[0]!r} is named a logit, but lies within {span}, as a probability could."
        raise AmbiguousError(message, "Say which it is.", options=["--kind"])
    if single or _sums_to(seen, 1):
        return Decision(values, "probabilities", notes)
    if is_named_logits or not np.ptp(seen):
        return Decision(values, "logits")
    if group.called != "probabilities" and seen.size < _TELLING_CELLS:
        raise AmbiguousError(
            "The scores lie within 0 to 1, but do not sum to 1, so they could be logits or a probability for each "
            "class.",
            "Say which they are.",
            options=["--kind"],
        )
    fact = Diagnostic("reading", "The rows of probabilities do not sum to 1. They were used as they are.")
    return Decision(values, "probabilities", warnings=(fact,))


def _are_points(seen: np.ndarray, group: ColumnGroup, labels: np.ndarray | None) -> bool:
    """Whole numbers of many values, beside labels of only two, are a rating or a score out of 100, and no classes."""
    name = aliases.key(group.columns[0])
    if labels is None or labels.ndim != 1 or ("score" not in name and re.search("pred|class|label|hat", name)):
        return False
    return len(np.unique(seen[seen >= 0])) > (2 if "score" in name else 4) and len(names_in(labels)) <= 2


def _sums_to(scores: np.ndarray, total: float) -> bool:
    sums = scores.sum(axis=1, dtype=np.float64)
    sums = sums[sums != 0]  # nodes that the model never saw are often left at zero
    slack = min(0.1, max(0.02, 0.005 * scores.shape[1]))  # files round their numbers
    return bool(sums.size and abs(sums / total - 1).max() <= slack)
