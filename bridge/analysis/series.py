"""Many runs on the same items: a leaderboard, and a curve over epochs."""

import itertools
import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bridge.analysis.intervals import interval, no_interval
from bridge.analysis.pairing import check_comparable, paired_positions, split_key
from bridge.analysis.shared_rows import on_shared_rows
from bridge.core import MismatchError, MissingError, Origin, Predictions, some
from bridge.io.run_names import progress_of, without_numbers
from bridge.metrics.by_split import metric_range, metric_value, metrics_by_split
from bridge.metrics.table import METRICS

_ONE_TRAINING = "Give the checkpoints of one training run."


@dataclass(frozen=True, eq=False)
class EpochCurve:
    metric: str
    epochs: np.ndarray  # rising
    runs: tuple[Predictions, ...]  # in that order
    values: dict[str, np.ndarray]  # the metric at each epoch, for each split that every run has; NaN if in doubt
    spans: dict[str, np.ndarray]  # (n_epochs, 2): the lowest and highest that each of those may be
    best_epoch: int | None  # the first with the best val; None without a usable val, or if it may be unsettled
    unit: str  # what `epochs` counts: "epoch", or "step" where the files give only that


def leaderboard(runs: Mapping[str, Predictions], split: str) -> pd.DataFrame:
    """Rank runs on the rows that they all share by their headline metric, the best first and the undefined last.

    The index is the mapping's keys. The columns are name, trust, n, and each main metric with its _low and _high.
    Unsettled runs follow in the order given, with no interval, and with NaN for each metric that is in doubt.
    """
    headline = headline_metric(list(runs.values()))
    runs = on_shared_rows(runs, split).runs
    if (first := next((run for run in runs.values() if not run.has_split_question), None)) and first.task.is_links:
        for run in (run for run in runs.values() if run is not first and not run.has_split_question):
            paired_positions(first, run, split, same_train=False)  # they must rank within the same groups
    main_metrics = dict.fromkeys(metric for run in runs.values() for metric in run.task.metrics)
    records: dict[str, dict[str, Any]] = {}
    for name, run in runs.items():
        metrics = metrics_by_split(run)[split]
        records[name] = {"name": run.origin.name, "trust": run.origin.trust, "n": metrics.n}
        for metric in main_metrics:
            ends = no_interval("unsettled") if run.is_unsettled else interval(metrics, metric)
            value = metric_value(run, split, metric)
            records[name] |= {metric: value, f"{metric}_low": ends.low, f"{metric}_high": ends.high}
    unsettled = [name for name, run in runs.items() if run.is_unsettled]
    order = ranked_names(records, [headline], unsettled)
    return pd.DataFrame([records[name] for name in order], index=pd.Index(order, name="run"))


def ranked_names(
    records: Mapping[str, Mapping[str, float]], headlines: Sequence[str], unsettled: Collection[str]
) -> list[str]:
    """Order runs by the headline metric, and then by their other metrics. The unsettled follow, in their own order."""
    listed = (key for record in records.values() for key in record if METRICS.knows(key))
    metrics = dict.fromkeys([shared_headline(headlines), *listed])

    def standing(name: str) -> list[float]:
        values = [METRICS[metric].oriented(records[name].get(metric, math.nan)) for metric in metrics]
        return [np.inf if np.isnan(value) else -value for value in values]

    return [*sorted((name for name in records if name not in unsettled), key=standing), *unsettled]


def over_epochs(runs: Sequence[Predictions]) -> EpochCurve:
    """Follow the headline metric over the checkpoints of one training run."""
    if len(runs) < 2:
        raise MissingError("A curve over epochs needs at least two checkpoints.", _ONE_TRAINING)
    progress = progress_of([run.origin.name for run in runs], [run.origin.epoch for run in runs])
    if progress is None:
        unknown = [run.origin.name for run in runs if run.origin.epoch is None]
        raise MissingError(
            f"The epoch of {some(unknown)} is unknown.",
            "Put it in the name, as in gcn_epoch40.pt, or save it in the checkpoint, under the key 'epoch'.",
        )
    seeds = {run.origin.seed for run in runs} - {None}
    if len(seeds) > 1:
        raise MismatchError(f"These runs are of {len(seeds)} seeds.", _ONE_TRAINING)
    if others := [run.origin.name for run in runs if _model_of(run.origin) != _model_of(runs[0].origin)]:
        raise MismatchError(
            f"{runs[0].origin.name} and {some(others, 2)} are different models, or were run with different recipes, "
            "so they form no curve.",
            "Give the checkpoints of one training run, as files.",
        )
    runs, epochs = [runs[i] for i in np.argsort(progress.numbers, kind="stable")], sorted(progress.numbers)
    for i, (run, following) in enumerate(itertools.pairwise(runs)):
        if epochs[i] == epochs[i + 1]:
            message = f"{run.origin.name} and {following.origin.name} are of the same {progress.unit}."
            raise MismatchError(message, _ONE_TRAINING)
    metric, values, spans = headline_metric(runs), {}, {}
    for split in common_splits(runs):
        _check_paired(runs, split)
        values[split] = np.array([metric_value(run, split, metric) for run in runs])
        spans[split] = np.array([metric_range(run, split, metric) for run in runs])
    best = _best_on_val(runs, metric) if "val" in values else None
    best_epoch = None if best is None else epochs[best]
    return EpochCurve(metric, np.array(epochs), tuple(runs), values, spans, best_epoch, progress.unit)


def _best_on_val(runs: Sequence[Predictions], metric: str) -> int | None:
    """Return the position of the first settled run with the best val, if no unsettled one may match it."""
    oriented = METRICS[metric].oriented
    known = np.array([math.nan if run.is_unsettled else oriented(metric_value(run, "val", metric)) for run in runs])
    if np.isnan(known).all():
        return None
    rivals = [oriented(end) for run in runs if run.is_unsettled for end in metric_range(run, "val", metric)]
    return int(np.nanargmax(known)) if all(end < np.nanmax(known) for end in rivals) else None


def training_key(origin: Origin) -> str:
    """What the checkpoints of one training run share, however long it went on."""
    return json.dumps(_model_of(origin) | {"seed": origin.seed}, sort_keys=True)


def differ_only_in_recipe(key: str, other: str) -> bool:
    """Take two `training_key`s. Checkpoints that were evaluated one by one may have been given different recipes."""
    return key != other and json.loads(key) | {"recipe": None} == json.loads(other) | {"recipe": None}


def _model_of(origin: Origin) -> dict[str, object]:
    """Predictions have only their names to tell two models apart."""
    if origin.model is None:
        return {"name": without_numbers(origin.model_name or origin.name)}
    layers = [(layer["name"], layer.get("out")) for layer in origin.model.get("layers", ())]
    return {
        "layers": layers,
        "recipe": origin.model.get("recipe"),
        "plan": config_without(origin, "epochs", "patience"),
    }


def config_without(origin: Origin, *settings: str) -> dict[str, object]:
    """Empty, unless the model was trained here."""
    return {name: value for name, value in (origin.model or {}).get("plan", {}).items() if name not in settings}


def headline_metric(runs: Sequence[Predictions]) -> str:
    """The first that was chosen for one of the runs, or else the most telling of their own."""
    chosen = next((run.origin.metric for run in runs if run.origin.metric), None)
    return chosen or shared_headline([run.headline_metric for run in runs])


def shared_headline(headlines: Sequence[str]) -> str:
    return next((name for name in ("average_precision", "roc_auc") if name in headlines), headlines[0])


def common_splits(runs: Sequence[Predictions]) -> list[str]:
    if splits := [split for split in runs[0].splits if all(split in run.splits for run in runs)]:
        return splits
    raise MismatchError("These runs have none of train, val and test in common.", "Save the same rows from each.")


def _check_paired(runs: Sequence[Predictions], split: str) -> None:
    """A run whose split is in doubt shows no number, so its rows need not be the others'."""
    check_comparable(runs, split)
    distinct = {split_key(run, split): run for run in runs if not run.has_split_question}
    for a, b in itertools.combinations(distinct.values(), 2):
        paired_positions(a, b, split)
