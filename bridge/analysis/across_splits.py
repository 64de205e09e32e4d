"""Models over a dataset's numbered splits: which runs count, each model's mean and spread, and whether two differ."""

import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bridge.analysis.comparison import Difference
from bridge.analysis.features import unused_name
from bridge.analysis.pairing import check_same_task, paired_positions, relabelled
from bridge.analysis.series import check_distinct, common_splits, config_without, headline_metric
from bridge.analysis.significance import resampled_t_p
from bridge.core import MismatchError, MissingError, Origin, Predictions, some
from bridge.core.ids import positions
from bridge.core.splits import main_split
from bridge.core.validation import labelled_rows, usable_rows
from bridge.io.run_names import model_in_name, split_in_name
from bridge.metrics.by_split import metric_value
from bridge.metrics.table import METRICS, amount, number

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
Runs = Mapping[str, Predictions]
Groups = dict[str, list[str]]  # the names of each model's runs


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
            written = (lambda value: number(100 * value, 2)) if METRICS[metric].is_fraction else amount
            cell = written(spread.mean) + (f" {plus_minus} {written(spread.std)}" if spread.n > 1 else "")
            cells.append(cell + (f" ({spread.n} of {n_splits} splits)" if 0 < spread.n < n_splits else ""))
        return cells


def summaries(runs: Runs, groups: Groups, split: str) -> dict[str, SplitSummary]:
    """Summarise models that were counted on the same splits, the best first."""
    members = [runs[name] for names in groups.values() for name in names]
    for run in members:
        _check_own_split(run, members[0])
    found = {
        model: replace(across_splits([runs[name] for name in names], split), headline_metric=headline_metric(members))
        for model, names in groups.items()
    }
    return dict(sorted(found.items(), key=lambda item: -item[1].merit))


def paired_over_splits(a: Sequence[Predictions], b: Sequence[Predictions], split: str, metric: str) -> Difference:
    """Compare two models on the splits that both have, allowing for the overlap between splits."""
    pairs = [(run, other) for run in a for other in b if run.origin.split_index == other.origin.split_index]
    for run, other in pairs:
        paired_positions(run, other, split)
    values = np.array([[metric_value(run, split, metric) for run in pair] for pair in pairs])
    n_train = np.mean([max(len(run.train_nodes) for run in pair) for pair in pairs])
    test_per_train = np.mean([len(run.splits[split]) for run, _ in pairs]) / n_train if n_train else math.nan
    mean_a, mean_b = values.mean(axis=0).tolist()
    p = resampled_t_p(values[:, 1] - values[:, 0], float(test_per_train))
    return Difference(mean_a, mean_b, p, f"corrected resampled t over {len(pairs)} splits", metric, "split")


def across_splits(runs: Sequence[Predictions], on: str | None = None) -> SplitSummary:
    """Summarise one run for each published split of a dataset, as `select_runs` chooses them."""
    for run in runs:
        _check_own_split(run, runs[0])
    indices = _distinct_splits(runs)
    for a, b in itertools.combinations(runs, 2):
        if _same_model(a, b):
            raise MismatchError(
                f"{a.origin.name} and {b.origin.name} have the same scores, and a model counts only on the split that "
                "it was trained on.",
                "Train one for each split.",
            )
    spreads = {
        split: {name: Spread.of([metric_value(run, split, name) for run in runs]) for name in runs[0].task.metrics}
        for split in common_splits(runs)
    }
    return SplitSummary(tuple(sorted(indices)), on or main_split(spreads), headline_metric(runs), spreads)


def _distinct_splits(runs: Sequence[Predictions]) -> list[Any]:
    indices = [run.origin.split_index for run in runs]
    check_distinct(runs, indices, "are on the same split", "Give one run for each split.")
    return indices


def _check_own_split(run: Predictions, first: Predictions) -> None:
    name = run.origin.name
    check_same_task(first, run)
    found = _positions(run, first)
    own, theirs = run.labels[found >= 0], first.labels[found[found >= 0]]
    differ = relabelled(own, theirs) & labelled_rows(own) & labelled_rows(theirs)
    if run.origin.dataset != first.origin.dataset or differ.any():
        raise MismatchError(f"{first.origin.name} and {name} are on different datasets.", "Give runs on one dataset.")
    if run.origin.split_index is None:
        raise MissingError(f"{name} is not on one of a dataset's numbered splits.", "Choose its dataset and its split.")
    if any(warning.code == "split" for warning in run.origin.warnings):
        raise MismatchError(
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


@dataclass(frozen=True)
class Selection:
    counted: Groups = field(default_factory=dict)  # every model here has the same splits
    unsettled: Groups = field(default_factory=dict)  # a model has no mean while one of its runs is unsettled
    left_out: Groups = field(default_factory=lambda: defaultdict(list))  # the other runs, by the reason


def select_runs(runs: Runs, split: str) -> Selection:
    """Choose the runs whose means can be ranked: finished, settled, and on the splits that every model has."""
    selection = Selection()
    if stopped := [name for name, run in runs.items() if was_stopped_by_hand(run.origin)]:
        selection.left_out["their training was stopped by hand"] = stopped
    groups = by_model({name: run for name, run in runs.items() if name not in stopped})
    for model, names in groups.items():
        known_splits = {runs[name].origin.split_index for name in names if not runs[name].is_unsettled}
        for name in [name for name in names if runs[name].is_unsettled]:
            if runs[name].origin.split_index in known_splits and not runs[name].has_split_question:
                selection.left_out["a settled run of the same model and split takes their place"].append(name)
                names.remove(name)
        if any(runs[name].is_unsettled for name in names):
            selection.unsettled[model] = names
        elif len(names) > 1:
            selection.counted[model] = names
        else:
            selection.left_out["each is the only run of its model"] += names
    if not selection.counted and not selection.unsettled:
        raise _too_few(groups, stopped)
    if len(selection.counted) > 1:
        _keep_shared_splits(selection, runs, split)
    return selection


def was_stopped_by_hand(origin: Origin) -> bool:
    """A saved run of version 1 says so only in a note."""
    in_notes = any(note.startswith("stopped by hand") for note in origin.notes)
    return in_notes or bool((origin.model or {}).get("stopped_by_hand"))


def _too_few(groups: Groups, stopped: list[str]) -> MissingError:
    uncounted = f" A run that was stopped by hand does not count ({some(stopped)})." if stopped else ""
    if len(groups) < 2:
        return MissingError("A mean over splits needs at least two runs.", f"Give one for each split.{uncounted}")
    return MissingError(
        f"These runs are of {len(groups)} different models ({some(groups)}), and a mean needs two splits of one.",
        "Add more splits. Files are one model only if they are named alike, such as gcn_split0 and "
        f"gcn_split1.{uncounted}",
    )


def _keep_shared_splits(selection: Selection, runs: Runs, split: str) -> None:
    """Some splits are easier than others, so a mean over one set of them says nothing against a mean over another."""
    counted = selection.counted
    metric = headline_metric([runs[name] for names in counted.values() for name in names])
    splits_of = {}
    for model, names in counted.items():
        members = [runs[name] for name in names]
        if any(run.origin.split_index is None for run in members):
            return  # the summary refuses it
        indices = _distinct_splits(members)
        defined = {run.origin.split_index for run in members if not math.isnan(metric_value(run, split, metric))}
        splits_of[model] = defined if len(defined) > 1 else set(indices)
    fullest_first = sorted(counted, key=lambda model: (-len(splits_of[model]), model))
    shared = splits_of[fullest_first[0]]
    for model in fullest_first[1:]:
        if len(shared & splits_of[model]) > 1:
            shared = shared & splits_of[model]
        else:
            selection.left_out["their model shares fewer than two splits with the others"] += counted.pop(model)
    shortest = some(model for model in fullest_first if model in counted and splits_of[model] == shared)
    why = "not every model has a result on their split" + (f" ({shortest} has the fewest)" if shortest else "")
    for model, names in counted.items():
        counted[model] = [name for name in names if runs[name].origin.split_index in shared]
        if others := [name for name in names if name not in counted[model]]:
            selection.left_out[why] += others


def by_model(runs: Runs) -> Groups:
    """Group the runs' names by model, so that no mean mixes two. Each group is named by what its names share.

    A model that was trained here is known by its config. Files do not say how they were trained, so they are one model
    only if their names agree too, as gcn_split0 and gcn_split1 do. Names also part two runs of a config on one split.
    """
    stems = _stems(runs)
    alike: Groups = defaultdict(list)
    for name, run in runs.items():
        alike[json.dumps([_layers(run), _config(run) or stems[name]], sort_keys=True)].append(name)
    groups: Groups = {}
    for names in alike.values():
        parts: Groups = defaultdict(list)
        repeats = len({runs[name].origin.split_index for name in names}) < len(names)
        for name in names:
            parts[stems[name] if repeats else ""].append(name)
        for part in parts.values():
            title = stems[part[0]]
            if title in groups:
                own, theirs = _config(runs[part[0]]), _config(runs[groups[title][0]])
                changes = some((f"{key} {value}" for key, value in own.items() if theirs.get(key) != value), 3)
                title += f" ({changes or 'other layers'})"
            groups[unused_name(title, [*groups])] = part
    return groups


def _layers(run: Predictions) -> list[list[object]]:
    """Only what the weights show. An inferred activation may differ from one split's checkpoint to the next."""
    layers = (run.origin.model or {}).get("layers", ())
    return [[layer.get(key) for key in ("name", "type", "in", "out")] for layer in layers]


def _config(run: Predictions) -> dict[str, object]:
    return config_without(run.origin, "split_index", "seed")


def _stems(runs: Runs) -> dict[str, str]:
    """Name each run's model. The 2 of gcn2 is its split only if it is counted on split 2, and no gcn2 on another."""
    stems = {name: model_in_name(run.origin.name) for name, run in runs.items()}
    splits_of = defaultdict(set)
    for name, run in runs.items():
        splits_of[stems[name]].add(run.origin.split_index)
    for name, run in runs.items():
        if split_in_name(run.origin.name) is None and len(splits_of[stems[name]]) == 1:
            stems[name] = re.sub(rf"[ _/-]?(?<!\d)(?<!\d\.)0*{run.origin.split_index}$", "", stems[name])
    return {name: stem or "Model" for name, stem in stems.items()}
