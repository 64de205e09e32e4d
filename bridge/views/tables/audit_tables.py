"""The tables of an audit: as text for reading, and row by row for a download."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bridge.analysis.baselines.fitting import baseline_title
from bridge.analysis.baselines.gains import SliceGain, baseline_metrics, gain
from bridge.analysis.baselines.tuning import judged_metric, rare_class
from bridge.analysis.comparison import Difference, p_text
from bridge.analysis.hand_over import HandOver
from bridge.analysis.label_errors import LabelErrors
from bridge.analysis.nodes import node_table
from bridge.analysis.prediction_sets import PredictionSets
from bridge.core import Predictions
from bridge.core.validation import usable_rows
from bridge.evaluation.audit import Audit
from bridge.evaluation.audit_findings import cut_text, sureness_name
from bridge.evaluation.robustness import SHARES, Robustness
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.table import METRICS, amount, number
from bridge.views.tables.run_tables import shown_range, span, with_span

CHANGE_TITLES = {
    "edges_dropped": "Edges dropped",
    "edges_rewired": "Edges rewired",
    "features_masked": "Features masked",
}
MAX_COVERAGE_ROWS = 40


def baseline_table(audit: Audit, split: str) -> pd.DataFrame:
    run, fitted = audit.run, audit.baselines.fitted
    names = list(dict.fromkeys([judged_metric(run), *run.task.metrics]))[:2]
    if names[1] == "accuracy" and rare_class(run) is not None:
        names[1] = "roc_auc" if names[0] == "average_precision" else "average_precision"
    by_title = {"This model": metrics_by_split(run)[split]}
    by_title |= {baseline_title(run, name): baseline_metrics(run, fit, split) for name, fit in fitted.items()}
    gains = audit.gains(split).values()
    return pd.DataFrame(
        {
            "Model": list(by_title),
            **{METRICS[name].title: [METRICS[name].shown(m.value(name)) for m in by_title.values()] for name in names},
            "The model's gain": ["", *map(gain_text, gains)],
            "Paired test": ["", *map(_test_text, gains)],
            "What it is": ["", *(fit.description for fit in fitted.values())],
        }
    )


def gain_text(difference: Difference) -> str:
    if math.isnan(size := gain(difference)):
        return "undefined"
    if METRICS[difference.metric].is_fraction:
        return f"{100 * size:+.1f} points"
    return f"{'+' if size > 0 else ''}{amount(size, 3)}"


def _test_text(difference: Difference) -> str:
    return "none" if math.isnan(difference.p) else p_text(difference.p)


def slice_gain_table(parts: Sequence[SliceGain], rival: str) -> pd.DataFrame:
    rows = []
    for part in parts:
        found, shown = part.difference, METRICS[part.difference.metric].shown
        name = f"{part.feature}: {part.label}"
        rows.append((name, f"{part.n:,}", shown(found.b), shown(found.a), gain_text(found), _test_text(found)))
    return pd.DataFrame(rows, columns=["Slice", "n", "This model", rival, "The model's gain", "Adjusted test"])


def robustness_table(found: Robustness) -> pd.DataFrame:
    """The mean of the draws, and in brackets their range."""

    def cell(draws: np.ndarray) -> str:
        mean, ends = METRICS[found.metric].shown(draws.mean()), shown_range((draws.min(), draws.max()), found.metric)
        return mean if ends == mean else f"{mean} ({ends})"

    columns = {CHANGE_TITLES[name]: list(map(cell, draws.T)) for name, draws in found.curves.items()}
    return pd.DataFrame({"Share changed": [f"{share:.0%}" for share in SHARES], **columns})


def robustness_values(found: Robustness) -> pd.DataFrame:
    rows = [
        (name, SHARES[place], seed, value)
        for name, draws in found.curves.items()
        for (seed, place), value in np.ndenumerate(draws)
    ]
    return pd.DataFrame(rows, columns=["change", "share", "seed", found.metric])


def coverage_table(sets: PredictionSets) -> pd.DataFrame:
    """Of too many slices, those with the lowest coverage are listed."""
    run, split = sets.run, sets.run.main_split
    parts = sets.reached_by_slice(split)
    lowest = sorted(sorted(range(len(parts)), key=lambda i: parts[i].coverage)[:MAX_COVERAGE_ROWS])
    named = {f"all {run.rows_named(split)}": sets.reached(split)}
    named |= {f"{parts[i].feature}: {parts[i].label}": parts[i] for i in lowest}
    rows = [
        (name, f"{part.n:,}", number(part.coverage), span(part.interval, "accuracy"), amount(part.mean_size, 3))
        for name, part in named.items()
    ]
    size = "Mean size" if run.task.has_classes else "Mean width"
    return pd.DataFrame(rows, columns=["Slice", "n", "Coverage", "95% interval", size])


def set_rows(sets: PredictionSets) -> pd.DataFrame:
    """Each row that has scores, labelled or not. A set's classes are listed from the likeliest."""
    run = sets.run
    rows = np.flatnonzero(usable_rows(run.scores.values))
    table = _identified(run, rows)
    if run.task.has_classes:
        names, order = np.array(run.class_names, dtype=object), np.argsort(-run.scores.log_probabilities[rows], axis=1)
        members = np.take_along_axis(sets.members[rows], order, axis=1)
        table["set"] = ["; ".join(names[classes[is_member]]) for classes, is_member in zip(order, members, strict=True)]
        table["set size"] = sets.sizes[rows]
    else:
        for name, values, reach in zip(run.class_names, run.scores.values[rows].T, sets.cuts, strict=True):
            table[f"low {name}"], table[f"high {name}"] = values - reach, values + reach
    is_unlabelled = run.labels[rows] < 0 if run.task.has_classes else np.isnan(run.labels[rows]).all(axis=1)
    return table.assign(covered=pd.arrays.BooleanArray(sets.covers(rows), is_unlabelled))


def hand_over_table(found: HandOver) -> pd.DataFrame:
    """Each cut is chosen on val, and read on the main split."""
    run, split, rows = found.run, found.run.main_split, []
    rare = rare_class(run)
    for cut in found.cuts_for_shares():
        answered = found.at(cut, split)
        row = {
            f"Lowest {sureness_name(found).removesuffix(',')}": cut_text(cut) if cut else "any",
            "Answered on val": f"{found.at(cut, 'val').share:.0%}",
            f"Answered on {split}": f"{answered.share:.0%}",
            "Their accuracy": with_span(answered.accuracy, answered.interval, "accuracy"),
            "Mistakes left": f"{answered.n_mistakes:,}",
        }
        if rare is not None:
            row[f"Share of {run.class_names[rare]} missed"] = number(answered.missed[rare])
        rows.append(row)
    return pd.DataFrame(rows)


def label_error_rows(run: Predictions, found: LabelErrors, places: np.ndarray | slice = slice(None)) -> pd.DataFrame:
    """The labels at these places of the ranking."""
    names = np.array(run.class_names, dtype=object)
    columns = {"suggested": names[found.suggested[places]], "support": found.support[places]}
    table = _identified(run, found.rows[places]).rename(columns={"true": "label"})
    return table.assign(**columns, **{"probably wrong": found.is_listed[places]})


def listed_label_errors(run: Predictions, found: LabelErrors, limit: int) -> pd.DataFrame:
    return label_error_rows(run, found, np.flatnonzero(found.is_listed)[:limit]).drop(columns="probably wrong")


def _identified(run: Predictions, rows: np.ndarray) -> pd.DataFrame:
    """The id, the split, and what was true and predicted, in the order of `rows`."""
    table = node_table(run, rows).loc[rows]
    answers = [f"{side} {name}" for name in run.class_names for side in ("true", "predicted")]
    return table.filter([table.columns[0], "split", "true", "predicted", *([] if run.task.has_classes else answers)])
