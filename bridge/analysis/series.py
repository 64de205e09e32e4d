"""Many runs on the same items: a leaderboard, and a curve over epochs."""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bridge.analysis.intervals import interval
from bridge.analysis.pairing import paired_positions, rows_in, split_key
from bridge.errors import InputError, some
from bridge.metrics.table import METRICS
from bridge.predictions.record import Origin, Predictions


@dataclass(frozen=True, eq=False)
class EpochCurve:
    metric: str
    epochs: np.ndarray  # rising
    names: tuple[str, ...]  # of the runs, in that order
    values: dict[str, np.ndarray]  # the metric at each epoch, for each split that every run has
    best_epoch: int | None  # the first with the best val; None without a usable val


def leaderboard(runs: Mapping[str, Predictions], split: str) -> pd.DataFrame:
    """Rank runs on the same items by their headline metric, the best first and the undefined last.

    The index is the mapping's keys. The columns are name, trust, n, and each main metric with its _low and _high.
    """
    _check_paired(list(runs.values()), split)
    if not runs:
        return pd.DataFrame()
    main = next(iter(runs.values())).metrics[split].main
    columns = ["name", "trust", "n", *(metric + end for metric in main for end in ("", "_low", "_high"))]
    records = []
    for run in runs.values():
        metrics = run.metrics[split]
        record: list[object] = [run.origin.name, run.origin.trust, metrics.n]
        for metric in main:
            ends = interval(metrics, metric)
            record += [metrics.value(metric), ends.low, ends.high]
        records.append(record)
    table = pd.DataFrame(records, index=pd.Index(list(runs), name="run"), columns=columns)
    return table.loc[ranked_names(table.to_dict("index"), [run.headline_metric for run in runs.values()])]


def ranked_names(figures: Mapping[str, Mapping[str, float]], headlines: Sequence[str]) -> list[str]:
    """Order runs by the headline metric, and then by their other metrics, the best first and the undefined last."""
    headline = _shared_headline(headlines)

    def standing(name: str) -> list[float]:
        metrics = sorted((one for one in figures[name] if one in METRICS), key=lambda metric: metric != headline)
        values = [METRICS[metric].oriented(figures[name][metric]) for metric in metrics]
        return [np.inf if np.isnan(value) else -value for value in values]

    return sorted(figures, key=standing)


def over_epochs(runs: Sequence[Predictions]) -> EpochCurve:
    """Follow the headline metric over the checkpoints of one training run."""
    if len(runs) < 2:
        raise InputError("A curve over epochs needs at least two checkpoints of one training run.")
    if others := [run.origin.name for run in runs if training_key(run.origin) != training_key(runs[0].origin)]:
        raise InputError(
            f"{runs[0].origin.name} and {some(others, 2)} are different models, or were run with different recipes, so "
            "they form no curve. Give the checkpoints of one training run, as files."
        )
    if unknown := [run.origin.name for run in runs if run.origin.epoch is None]:
        raise InputError(f"The epoch of {some(unknown)} is unknown. Save it in the checkpoint, under the key 'epoch'.")
    runs = sorted(runs, key=lambda run: run.origin.epoch or 0)
    epochs = [run.origin.epoch for run in runs]
    check_distinct(runs, epochs, "are of the same epoch", "Give the checkpoints of one training run.")
    metric, values = headline_metric(runs), {}
    for split in common_splits(runs):
        _check_paired(runs, split)
        values[split] = np.array([run.metrics[split].value(metric) for run in runs])
    usable = "val" in values and not np.isnan(values["val"]).all()
    best = epochs[np.nanargmax([METRICS[metric].oriented(value) for value in values["val"]])] if usable else None
    return EpochCurve(metric, np.array(epochs), tuple(run.origin.name for run in runs), values, best)


def training_key(origin: Origin) -> str:
    """What the checkpoints of one training run share, however long it went on."""
    model = origin.model or {}
    layers = [(layer["name"], layer.get("out")) for layer in model.get("layers", ())]
    return json.dumps([layers, model.get("recipe"), plan_without(origin, "epochs", "patience")], sort_keys=True)


def plan_without(origin: Origin, *settings: str) -> dict[str, object]:
    """Empty, unless the model was trained here."""
    return {name: value for name, value in (origin.model or {}).get("plan", {}).items() if name not in settings}


def headline_metric(runs: Sequence[Predictions]) -> str:
    return _shared_headline([run.headline_metric for run in runs])


def _shared_headline(headlines: Sequence[str]) -> str:
    return "roc_auc" if "roc_auc" in headlines else headlines[0]


def common_splits(runs: Sequence[Predictions]) -> list[str]:
    if splits := [split for split in runs[0].splits if all(split in run.splits for run in runs)]:
        return splits
    raise InputError("These runs have none of train, val and test in common. Save the same rows from each.")


def _check_paired(runs: Sequence[Predictions], split: str) -> None:
    for run in runs:
        rows_in(run, split)
    for a, b in itertools.combinations({split_key(run, split): run for run in runs}.values(), 2):
        paired_positions(a, b, split)


def check_distinct(runs: Sequence[Predictions], keys: Sequence[object], fault: str, cure: str) -> None:
    for run, key in zip(runs, keys, strict=True):
        if keys.count(key) > 1:
            other = [one for one, its in zip(runs, keys, strict=True) if its == key][1]
            raise InputError(f"{run.origin.name} and {other.origin.name} {fault}. {cure}")
