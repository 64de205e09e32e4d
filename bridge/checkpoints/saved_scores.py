"""The val and test scores that a script saved beside its weights."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from bridge.io.aliases import SPLIT_WORDS, key
from bridge.io.migrations import Entries
from bridge.io.run_names import epoch_in_name

MAX_SCORES = 12  # a file with more keeps a log of its epochs, in which some score matches by luck
FLOAT_NOISE = 1e-5
_METRICS = {"acc": "accuracy", "accuracy": "accuracy", "auc": "roc_auc", "auroc": "roc_auc", "rocauc": "roc_auc"}
_METRICS |= {"loss": "log_loss", "losses": "log_loss", "accs": "accuracy"}
_BEST = {"best", "max", "min"}
_FILLERS = {"roc", "score", "final", "last", "current", "epoch", "history"}


@dataclass(frozen=True)
class SavedScore:
    name: str
    split: str | None  # None where the name leaves open whether it is val or test
    metric: str
    value: float
    tolerance: float  # for the digits that were saved
    may_be_older: bool  # it is the best of a training, and nothing shows that these weights are that epoch's


def saved_scores(entries: Entries, file_name: str, epoch: int | None) -> tuple[SavedScore, ...]:
    """Read names such as best_val_acc and metrics.test.auc, and the score that Lightning's checkpoints monitor."""
    best_epochs = [_number(value) for path, value in entries.items() if path and key(path[-1]) == "best_epoch"]
    is_best = epoch in best_epochs if best_epochs and epoch is not None else "best" in key(file_name).split("_")
    found = []
    for path, saved in entries.items():
        if not path or (value := _number(saved)) is None:
            continue
        name, is_of_these_weights = ".".join(path[-2:]), is_best
        if path[-1] == "best_model_score":
            name = f"best {entries.get((*path[:-1], 'monitor'))}"
            best_path = entries.get((*path[:-1], "best_model_path"))
            is_of_these_weights = epoch is not None and epoch == epoch_in_name(re.split(r"[/\\]", str(best_path))[-1])
        words = set(key(name.rpartition(".")[2]).split("_"))
        around = words | (set(key(name).split("_")) & {*SPLIT_WORDS, *_BEST})
        metrics = {_METRICS[word] for word in words & _METRICS.keys()}
        splits = {SPLIT_WORDS[word] for word in around & SPLIT_WORDS.keys()}
        if (
            len(metrics) != 1
            or len(splits) > 1
            or "train" in splits
            or words - {*_METRICS, *SPLIT_WORDS, *_BEST, *_FILLERS}
        ):
            continue
        metric, may_be_older = metrics.pop(), bool(around & _BEST) and not is_of_these_weights
        found.append(SavedScore(name, next(iter(splits), None), metric, *_with_tolerance(value, metric), may_be_older))
    return tuple(found) if len(found) <= MAX_SCORES else ()


def _number(saved: Any) -> float | None:
    """Of a history, the last."""
    saved = saved[-1] if isinstance(saved, list) and saved else saved
    saved = saved.item() if isinstance(saved, Tensor | np.generic) and math.prod(saved.shape) == 1 else saved
    is_number = isinstance(saved, int | float) and not isinstance(saved, bool)
    return float(saved) if is_number and 0 < saved < 1e9 else None


def _with_tolerance(value: float, metric: str) -> tuple[float, float]:
    """
    >>> [round(number, 6) for number in _with_tolerance(81.25, "accuracy")]
    [0.8125, 6e-05]
    """
    unit = 100 if value > 1 and metric != "log_loss" else 1
    decimals = next((n for n in range(1 if unit == 100 else 3, 7) if round(value, n) == value), math.inf)
    return value / unit, (0.5 * 10**-decimals + FLOAT_NOISE * (value if metric == "log_loss" else unit)) / unit
