"""See the comparisons that scikit-learn, torchmetrics and OGB make for a script, and cut Lightning's training."""

import re
from collections.abc import Callable, Iterator
from functools import partial, wraps
from typing import Any

import numpy as np

from bridge.capture.inside.imports import ImportHooks
from bridge.capture.inside.selection import Piece, pieces_of
from bridge.capture.inside.tape import Value
from bridge.capture.inside.tracer import Tracer
from bridge.core.arrays import as_array

_METRIC = re.compile(r"accuracy|f1|fbeta|precision|recall|roc|confusion|classification_report|log_loss|matthews|kappa")
_NUMERIC_METRIC = re.compile(r"squared_?error|absolute_?error|r2_?score", re.I)
_DECISIONS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (  # that scripts make in NumPy
    lambda scores: scores,
    lambda scores: scores.argmax(axis=-1),
    lambda scores: scores > 0.5,
    lambda scores: scores > 0,
    lambda scores: scores[..., -1],
)


def watch_metrics(tracer: Tracer, hooks: ImportHooks) -> None:
    def watched(function: Callable[..., Any], see: Callable[..., None]) -> Callable[..., Any]:
        @wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if tracer.is_watching:
                with tracer.faults:
                    tracer.unwatched(see, tracer, [*args, *kwargs.values()])
            return tracer.unwatched(function, *args, **kwargs)

        return wrapper

    def watch_functions(module: Any) -> None:
        for name in module.__all__:
            if name.islower() and ((is_numeric := bool(_NUMERIC_METRIC.search(name))) or _METRIC.search(name)):
                setattr(module, name, watched(getattr(module, name), partial(_see_pair, is_numeric=is_numeric)))

    def watch_update(wrap_update: Any, metric: Any, update: Any) -> Any:
        is_numeric = bool(_NUMERIC_METRIC.search(type(metric).__name__))
        return watched(wrap_update(metric, update), partial(_see_pair, is_numeric=is_numeric))

    def watch_evaluator(module: Any) -> None:
        module.Evaluator.eval = watched(module.Evaluator.eval, _see_evaluator)

    hooks.after("sklearn.metrics", watch_functions)
    hooks.after("torchmetrics.functional", watch_functions)
    hooks.patch("torchmetrics.metric", "Metric", "_wrap_update", watch_update)
    for level in ("node", "link", "graph"):
        hooks.after(f"ogb.{level}proppred", watch_evaluator)


def _see_pair(tracer: Tracer, arguments: list[Any], *, is_numeric: bool = False) -> None:
    """scikit-learn takes the labels first, and torchmetrics second."""
    for outputs, labels in (arguments[1::-1], arguments[:2]) if len(arguments) > 1 else ():
        if not tracer.value_of(labels) and (pieces := _pieces_in(tracer, outputs)):
            tracer.compare(pieces, labels, is_numeric=is_numeric)
            return


def _see_evaluator(tracer: Tracer, arguments: list[Any]) -> None:
    evaluator, given = arguments[:2]
    if "y_true" in given:
        is_numeric = getattr(evaluator, "eval_metric", "") in ("rmse", "mae")
        _see_pair(tracer, [given["y_true"], given.get("y_pred")], is_numeric=is_numeric)
        return
    true, false = given.get("y_pred_pos"), given.get("y_pred_neg")
    if (positives := _pieces_in(tracer, true)) and (negatives := _pieces_in(tracer, false)):
        n_true, shape = len(true), tuple(false.shape)
        own = np.arange(n_true)  # a table of negatives has a row for each true pair
        groups = np.r_[own, own.repeat(shape[1])] if len(shape) == 2 and shape[0] == n_true and shape[1] > 1 else None
        tracer.compare(positives + negatives, np.r_[np.ones(n_true), np.zeros(np.prod(shape))], groups=groups)


def _pieces_in(tracer: Tracer, outputs: Any) -> list[Piece]:
    """An array or a list is known by its values, among the tensors that have lately left torch."""
    if value := tracer.value_of(outputs):
        return pieces_of(value)
    if not isinstance(outputs, np.ndarray | list) or not len(outputs) or not tracer.exits:
        return []
    wanted = np.asarray([as_array(item) for item in outputs] if hasattr(outputs[0], "detach") else outputs)
    for exits in _likely_exits(list(tracer.exits), len(wanted)):
        joined = np.concatenate([as_array(value.tensor) for value in exits])
        if any(np.array_equal(np.ravel(decide(joined)), wanted.ravel()) for decide in _DECISIONS):
            return [piece for value in exits for piece in pieces_of(value)]
    return []


def _likely_exits(exits: list[Value], n_rows: int) -> Iterator[list[Value]]:
    """Yield runs of exits that hold this many rows, the latest first. Each batch may have had several of its own."""
    exits = [value for value in exits if value.tensor.ndim]
    for stride in (1, 2, 3):
        for end in range(len(exits) - 1, max(len(exits) - 8, -1), -1):
            run, n_left = [], n_rows
            for value in exits[end::-stride]:
                if n_left <= 0 or value.tensor.shape[1:] != exits[end].tensor.shape[1:]:
                    break
                run.append(value)
                n_left -= len(value.tensor)
            if n_left == 0:
                yield run[::-1]


def shorten_lightning(hooks: ImportHooks, n_batches: int) -> None:
    """Its loops are not in the user's files. One short epoch on one device takes their place."""

    def create_trainer(create: Any, *args: Any, **kwargs: Any) -> None:
        short = {"max_epochs": 1, "min_epochs": None, "min_steps": None, "limit_train_batches": n_batches}
        checks = {"num_sanity_val_steps": 0, "check_val_every_n_epoch": 1, "val_check_interval": None}
        create(*args, **kwargs | short | checks | {"devices": 1, "num_nodes": 1, "strategy": "auto"})

    for package in ("lightning.pytorch", "pytorch_lightning"):
        hooks.patch(package, "Trainer", "__init__", create_trainer)
