"""Several runs: the leaderboard, a pair of them, and a series over splits or epochs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bridge.analysis.across_splits import SplitSummary, by_model, paired_over_splits, summaries
from bridge.analysis.answers import answers, score_columns
from bridge.analysis.comparison import Comparison, Difference
from bridge.analysis.intervals import Interval
from bridge.analysis.nodes import node_table
from bridge.analysis.series import EpochCurve
from bridge.errors import InputError, counted, some
from bridge.evaluation.results import Results
from bridge.metrics.table import METRICS, number
from bridge.predictions.record import BY_INTEREST, Predictions, on_split
from bridge.tables.run_tables import with_span

SEED_CAVEAT = "The tests compare these trained models on these rows. Another training seed may differ more."


@dataclass(frozen=True)
class OverSplits:
    """Each model's runs and their summary, and the best model's headline metric against each other's."""

    runs: dict[str, list[str]]
    summaries: dict[str, SplitSummary]
    differences: dict[str, Difference]

    @classmethod
    def of(cls, runs: Mapping[str, Predictions], split: str | None = None) -> "OverSplits":
        found = summaries(runs, groups := by_model(runs), split)
        (best, summary), *others = found.items()
        members = {model: [runs[name] for name in names] for model, names in groups.items()}
        measure = summary.split, summary.headline_metric
        return cls(groups, found, {one: paired_over_splits(members[one], members[best], *measure) for one, _ in others})

    @property
    def best(self) -> str:
        return next(iter(self.summaries))

    @property
    def left_out(self) -> list[str]:
        return [name for model, names in self.runs.items() if model not in self.summaries for name in names]

    @property
    def sentences(self) -> list[str]:
        where = on_split(self.summaries[self.best].split)
        lone = f"Left out, since each is the only run of its model: {some(self.left_out)}."
        return [lone] * bool(self.left_out) + [
            f"{self.best} against {model}, {METRICS[one.metric].in_sentence}{where} ({one.method}): {one.sentence}"
            for model, one in self.differences.items()
        ]


def shared_splits(runs: Sequence[Predictions]) -> list[str]:
    """List the splits that every run has, the one to compare on first."""
    if splits := [name for name in BY_INTEREST if all(name in run.splits for run in runs)]:
        return splits
    raise InputError("These runs have no split in common. Score them on the same data and split.")


def trust_cell(trust: str, warning_kinds: Iterable[str]) -> str:
    """
    >>> trust_cell("scored", []), trust_cell("reconstructed", ["recipe", "split", "split"])
    ('scored', 'reconstructed; warned of recipe, split')
    """
    kinds = ", ".join(dict.fromkeys(warning_kinds))
    return trust + f"; warned of {kinds}" * bool(kinds)


def _trust_of(results: Results) -> str:
    origin = results.run.origin
    chosen = f"; at a threshold of {origin.threshold}" * (origin.threshold is not None)
    return trust_cell(origin.trust + chosen, (doubt.kind for doubt in results.warnings))


def leaderboard_table(board: pd.DataFrame, runs: Mapping[str, Results]) -> pd.DataFrame:
    return pd.DataFrame(
        {"Run": name, **figure_cells(dict(record)), "Trust": _trust_of(runs[name])} for name, record in board.iterrows()
    )


def figure_cells(record: Mapping[str, Any]) -> dict[str, str]:
    """Write out the size and the metrics of one row of a leaderboard, each with its interval."""
    cells = {"n": f"{record['n']:,}"}
    for metric in (column for column in record if column in METRICS):
        ends = Interval(record[f"{metric}_low"], record[f"{metric}_high"], "")
        cells[METRICS[metric].title] = with_span(record[metric], ends, metric)
    return cells


def outcomes(a: Predictions, comparison: Comparison) -> dict[str, tuple[str, np.ndarray]]:
    """Group the rows by what run b changed, each group under its JSON key and with its title."""
    if a.task != "classification":
        return {"better": ("Better in B", comparison.fixed), "worse": ("Worse in B", comparison.broken)}
    return {
        "fixed": ("Fixed by B", comparison.fixed),
        "broken": ("Broken by B", comparison.broken),
        "both_wrong": ("Both wrong", comparison.both_wrong),
    }


def outcome_sentence(a: Predictions, comparison: Comparison) -> str:
    n_fixed, n_broken = len(comparison.fixed), len(comparison.broken)
    if a.task == "classification":
        return f"fixed {n_fixed:,}, broke {n_broken:,}"
    return f"better on {counted(n_fixed, a.noun)}, worse on {n_broken:,}"


def threshold_lines(a: Predictions, b: Predictions, split: str) -> list[str]:
    """For two classes, accuracy can hide that one run finds far fewer positives, above all at another threshold."""
    if a.task != "classification" or a.n_classes != 2:
        return []
    figures = [
        f"{name} A {number(a.metrics[split].value(name))}, B {number(b.metrics[split].value(name))}"
        for name in ("precision", "recall")
    ]
    lines = [f"For the class {a.class_names[1]}: {'; '.join(figures)}."]
    if a.scores.threshold != b.scores.threshold:
        lines.append(
            f"A is at a threshold of {a.scores.threshold}, and B at {b.scores.threshold}. Accuracy, precision and "
            "recall depend on that, and ROC AUC does not."
        )
    return lines


def paired_nodes(a: Predictions, b: Predictions, comparison: Comparison, rows: np.ndarray) -> pd.DataFrame:
    """Describe rows of run a, with both runs' answers. Errors are listed by how much they changed."""
    table = node_table(a, rows).drop(columns=["right"] if a.task != "regression" else ["residual"], errors="ignore")
    b = replace(b, class_names=a.class_names)
    theirs = answers(b, comparison.rows_in_b(table.index.to_numpy())).columns
    ours = answers(a, rows[:0]).columns
    paired = ("predicted", *score_columns(a), *score_columns(b), "error", "wrong labels")
    differing = [name for name in dict.fromkeys(paired) if name in ours]
    for name in (name for name in dict.fromkeys(paired) if name in theirs):
        beside = name if name in differing else differing[-1]
        table.insert(table.columns.get_loc(beside) + 1, f"{name} (B)", theirs[name], allow_duplicates=True)
    if a.task == "regression":
        table = table.iloc[np.argsort(-np.abs(theirs["error"] - table["error"].to_numpy()), kind="stable")]
    return table.rename(columns={name: f"{name} (A)" for name in differing})


def spread_table(by_name: Mapping[str, SplitSummary]) -> pd.DataFrame:
    rows = []
    for model, summary in by_name.items():
        for split, spreads in summary.spreads.items():
            row = {"Model": model, "Splits": ", ".join(map(str, summary.split_indices)), "On": split}
            for metric, one in spreads.items():
                partly = f" ({one.n} runs)" * (0 < one.n < len(summary.split_indices))
                mean, std = (METRICS[metric].shown(value, 4) for value in (one.mean, one.std))
                row[METRICS[metric].title] = f"{mean} ± {std}{partly}" if one.n else "undefined"
            rows.append(row)
    return pd.DataFrame(rows)


def per_split_table(runs: Mapping[str, Results], split: str) -> pd.DataFrame:
    rows = [
        {
            "Split": results.run.origin.split_index,
            "Run": name,
            **{METRICS[metric].title: METRICS[metric].shown(metrics.value(metric), 4) for metric in metrics.main},
            "Trust": _trust_of(results),
        }
        for name, results in runs.items()
        for metrics in [results.run.metrics[split]]
    ]
    return pd.DataFrame(rows).sort_values("Split")


def epoch_table(curve: EpochCurve) -> pd.DataFrame:
    return pd.DataFrame({"Epoch": curve.epochs, "Run": curve.names, **curve.values})


def epoch_text_table(curve: EpochCurve, digits: int = 3) -> pd.DataFrame:
    shown = METRICS[curve.metric].shown
    return epoch_table(curve).map(lambda cell: shown(cell, digits) if isinstance(cell, float) else cell)


def best_epoch_sentence(curve: EpochCurve) -> str:
    if curve.best_epoch is None:
        return "No epoch is chosen, since that needs a val split."
    i = curve.epochs.tolist().index(curve.best_epoch)
    figures = ", ".join(f"{split} {METRICS[curve.metric].shown(values[i])}" for split, values in curve.values.items())
    return f"Epoch {curve.best_epoch} ({curve.names[i]}) is best on val. {METRICS[curve.metric].title}: {figures}."
