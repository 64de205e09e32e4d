"""Models over a dataset's numbered splits: each one's mean and spread, and whether two of them differ."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bridge.analysis.comparison import Difference
from bridge.analysis.pairing import check_same_task, check_settled, paired_positions, relabelled, rows_in
from bridge.analysis.series import check_distinct, common_splits, headline_metric
from bridge.analysis.significance import resampled_t_p
from bridge.core import InputError, Predictions
from bridge.core.ids import positions
from bridge.core.splits import main_split
from bridge.core.validation import labelled_rows, usable_rows
from bridge.metrics.by_split import metrics_by_split
from bridge.metrics.table import METRICS, amount

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after the previous row's line break, these two would be read as its options
    "*": "{*}",
}


@dataclass(frozen=True)
class Spread:
    """The mean and the sample standard deviation over the `n` runs where a metric is defined."""

    mean: float
    std: float
    n: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        defined = [value for value in values if not math.isnan(value)]
        n = len(defined)
        return cls(float(np.mean(defined)) if n else math.nan, float(np.std(defined, ddof=1)) if n > 1 else math.nan, n)


@dataclass(frozen=True)
class SplitSummary:
    split_indices: tuple[int, ...]
    split: str  # the part that the table rows report: the one asked for, or else test if every run has it
    headline_metric: str
    spreads: dict[str, dict[str, Spread]]  # by part, then by metric

    @property
    def merit(self) -> float:
        """Higher is better, and undefined is worst."""
        mean = self.spreads[self.split][self.headline_metric].mean
        return -math.inf if math.isnan(mean) else METRICS[self.headline_metric].oriented(mean)

    @property
    def markdown_header(self) -> str:
        titles = [METRICS[metric].title for metric in self.spreads[self.split]]
        return f"| Model | {' | '.join(titles)} |\n|---|{'--:|' * len(titles)}"

    def markdown(self, name: str) -> str:
        """Return a table row: the name, then each main metric, in percent if it is a share."""
        plain = re.sub(r"[\\`*_\[\]<>|~&$!:#@]", r"\\\g<0>", " ".join(name.split()))
        return f"| {' | '.join([plain, *self._cells('±')])} |"

    def latex(self, name: str) -> str:
        """Return the same row for a tabular environment."""
        plain = " ".join(name.split()).translate(str.maketrans(_LATEX))
        return " & ".join([plain, *self._cells(r"$\pm$")]) + r" \\"

    def _cells(self, plus_minus: str) -> list[str]:
        cells, n_splits = [], len(self.split_indices)
        for metric, spread in self.spreads[self.split].items():
            mean, std = (
                f"{100 * one:.2f}" if METRICS[metric].is_share else amount(one) for one in (spread.mean, spread.std)
            )
            cell = (mean if spread.n else "undefined") + f" {plus_minus} {std}" * (spread.n > 1)
            cells.append(cell + (f" ({spread.n} of {n_splits} splits)" if 0 < spread.n < n_splits else ""))
        return cells


def summaries(runs: Mapping[str, Predictions], groups: Mapping[str, list[str]], split: str) -> dict[str, SplitSummary]:
    """Summarise models that were counted on the same splits, the best first."""
    members = [runs[name] for names in groups.values() for name in names]
    for run in members:
        check_own_split(run, members[0])
    found = {
        model: replace(across_splits([runs[name] for name in names], split), headline_metric=headline_metric(members))
        for model, names in groups.items()
    }
    return dict(sorted(found.items(), key=lambda item: -item[1].merit))


def paired_over_splits(a: Sequence[Predictions], b: Sequence[Predictions], split: str, metric: str) -> Difference:
    """Compare two models on the splits that both have, allowing for the overlap between splits."""
    pairs = [(one, other) for one in a for other in b if one.origin.split_index == other.origin.split_index]
    for one, other in pairs:
        paired_positions(one, other, split)
    values = np.array([[metrics_by_split(run)[split].value(metric) for run in pair] for pair in pairs]).reshape(-1, 2)
    method = f"corrected resampled t over {len(pairs)} splits"
    if not pairs:
        return Difference(math.nan, math.nan, math.nan, method, metric, "split")
    n_train = np.mean([max(len(run.train_nodes) for run in pair) for pair in pairs])
    share = np.mean([metrics_by_split(one)[split].n for one, _ in pairs]) / n_train if n_train else math.nan
    mean_a, mean_b = values.mean(axis=0).tolist()
    return Difference(mean_a, mean_b, resampled_t_p(values[:, 1] - values[:, 0], float(share)), method, metric, "split")


def across_splits(runs: Sequence[Predictions], on: str | None = None) -> SplitSummary:
    """Summarise one run for each published split of a dataset."""
    if len(runs) < 2:
        raise InputError("A mean over splits needs at least two runs.", "Give one for each split.")
    for run in runs:
        check_settled(run)
        check_own_split(run, runs[0])
        rows_in(run, on or run.main_split)
    indices = [run.origin.split_index or 0 for run in runs]
    check_distinct(runs, indices, "are on the same split", "Give one run for each split.")
    for a, b in itertools.combinations(runs, 2):
        if _same_model(a, b):
            raise InputError(
                f"{a.origin.name} and {b.origin.name} have the same scores, and a model counts only on the split that "
                "it was trained on.",
                "Train one for each split.",
            )
    spreads = {
        split: {
            metric: Spread.of([metrics_by_split(run)[split].value(metric) for run in runs])
            for metric in metrics_by_split(runs[0])[split].main
        }
        for split in common_splits(runs)
    }
    return SplitSummary(tuple(sorted(indices)), on or main_split(spreads), headline_metric(runs), spreads)


def check_own_split(run: Predictions, first: Predictions) -> None:
    name = run.origin.name
    check_same_task(first, run)
    found = _positions(run, first)
    own, theirs = run.labels[found >= 0], first.labels[found[found >= 0]]
    differ = relabelled(own, theirs) & labelled_rows(own) & labelled_rows(theirs)
    if run.origin.dataset != first.origin.dataset or differ.any():
        raise InputError(f"{first.origin.name} and {name} are on different datasets.", "Give runs on one dataset.")
    if run.origin.split_index is None:
        raise InputError(f"{name} is not on one of a dataset's numbered splits.", "Choose its dataset and its split.")
    if any(warning.code == "split" for warning in run.origin.warnings):
        raise InputError(
            f"{name} does not look trained on split {run.origin.split_index}, and a model counts only on the split "
            "that it was trained on.",
            "Choose that split, or leave this run out. If the split is right, save its masks in the file.",
        )


def _same_model(a: Predictions, b: Predictions) -> bool:
    """Say whether two runs give the same scores to the items that both cover."""
    found, (scored_a, scored_b) = _positions(a, b), (usable_rows(run.scores.values) for run in (a, b))
    rows = np.flatnonzero((found >= 0) & scored_a & scored_b[found])
    values = a.scores.values[rows]
    # Different models can agree on hard, one-hot or constant scores.
    return np.array_equal(values, b.scores.values[found[rows]]) and len(np.unique(values)) > max(a.n_classes, 2)


def _positions(a: Predictions, b: Predictions) -> np.ndarray:
    return positions(a.ids, b.ids) if a.ids.ndim == 1 else positions(a.id_texts(), b.id_texts())
