"""Finish the run of one of our own checkpoints with what it knows of its training."""

from dataclasses import replace

import numpy as np

from bridge.checkpoints.training_data import Match
from bridge.core import Diagnostic, InputError, Predictions, Question, counted
from bridge.evaluation.class_order import in_order

_NO_ROWS = np.zeros(0, dtype=np.int64)


def with_match(run: Predictions, match: Match, question: Question, *, is_split_given: bool) -> Predictions:
    """`question` is asked if it is not known what the model was trained on, and the user chose no split."""
    run = run.with_origin(notes=(*run.origin.notes, *match.notes))
    if match.output_order is not None:
        run = in_order(run, match.output_order)
    if is_split_given:
        return _with_leak_counted(run, match)
    if match.doubt:
        return run.with_origin(trust="unsettled", questions=(question, *run.origin.questions))
    return run if match.keeps_split else _without_seen(run, match)


def _with_leak_counted(run: Predictions, match: Match) -> Predictions:
    rows = run.splits[run.main_split]
    n_seen = int(np.isin(rows, match.seen.get("train", _NO_ROWS)).sum())
    if not n_seen or run.main_split == "train":
        return run
    message = (
        f"The model was trained on a split other than {run.origin.split}: {n_seen:,} of the {len(rows):,} {run.task.noun}s "
        "counted here were in its training set. Leave the split on automatic (no --split-index or --splits, or Split "
        "on the page) to count none of those."
    )
    return run.with_warnings([Diagnostic("split", message)])


def _without_seen(run: Predictions, match: Match) -> Predictions:
    """On other data, the few items that the model learnt from, or was chosen by, are held out of val and test."""
    train, val = (match.seen.get(name, _NO_ROWS) for name in ("train", "val"))
    barred: dict[str, np.ndarray] = {"train": _NO_ROWS, "val": train}
    splits = {
        name: np.setdiff1d(rows, barred.get(name, np.concatenate([train, val]))) for name, rows in run.splits.items()
    }
    if not (n_seen := sum(len(run.splits[name]) - len(rows) for name, rows in splits.items())):
        return run
    if not len(splits[run.main_split]):
        raise InputError(
            f"{run.origin.name} was trained or chosen on all the {run.rows_named(run.main_split)} of "
            f"{run.origin.dataset}.",
            "Give a split whose test part it has not seen.",
            options=["--splits FILE"],
        )
    run = replace(run, splits={name: rows for name, rows in splits.items() if len(rows)})
    return run.with_origin(notes=(*run.origin.notes, f"{counted(n_seen, run.task.noun)} seen in training left out"))
