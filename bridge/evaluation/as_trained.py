"""The run of a model that was trained here, with what its checkpoint knows of that training."""

from dataclasses import replace

import numpy as np
import torch

from bridge.checkpoints.matching import Match
from bridge.core import NO_ROWS, Dataset, Diagnostic, InputError, MismatchError, Origin, Question, Run, Scores, counted
from bridge.evaluation.class_order import in_order
from bridge.evaluation.on_graph import with_graph
from bridge.evaluation.pairs_on_graph import pairs_on
from bridge.evaluation.unlabelled import with_unlabelled
from bridge.metrics.from_gpu import tabulate
from bridge.models.build import Model
from bridge.training.config import config_record
from bridge.training.prepared import Prepared


def stopped_by_hand(run: Run, when: str) -> Run:
    notes, model = (*run.origin.notes, f"stopped by hand {when}"), run.origin.model or {}
    return run.with_origin(notes=notes, model=model | {"stopped_by_hand": True})


def run_of(model: Model, prepared: Prepared, dataset: Dataset, origin: Origin, device: torch.device) -> Run:
    """Predict every item. The dataset, the split and the model in `origin` are filled in here."""
    problem, targets = prepared.problem, prepared.problem.targets
    values, embeddings = prepared.predict(model, device)
    if not np.isfinite(values).all():
        hint = "Train with a lower lr, or standardise the features."
        raise InputError("The model's outputs are not all finite.", hint, options=["--lr", "--features standardise"])
    run = Run(
        scores=Scores(values, "values" if targets.kind == "regression" else "logits", len(targets.names)),
        labels=targets.values,
        splits=problem.parts,
        ids=problem.ids,
        class_names=targets.names,
        origin=origin,
        train_nodes=problem.parts.get("train", NO_ROWS),
        embeddings=embeddings,
        columns=problem.columns,
        level=problem.level,
        target_kind=targets.kind,
        groups=problem.groups,
        times=problem.times,
        dataset=dataset,
    )
    if targets.kind == "classification" and device.type != "cpu":  # its batches came back one by one
        tabulate(run.scores, torch.tensor(values, device=device), run.splits, run.labels)
    if problem.source is None:  # or else the split is not of the items
        # A generated split may list an unlabelled edge only because another edge of its pair has a label.
        is_generated = problem.split.source == "generated"
        run = with_unlabelled(run, problem.parts if is_generated else problem.split.parts, is_generated=is_generated)
    if problem.level != "graph":
        run = pairs_on(dataset, run) if problem.level == "edge" else with_graph(run, dataset)
    return run.with_origin(
        dataset=dataset.name,
        split=problem.split.description,
        split_index=problem.split.index,
        notes=(*origin.notes, *_notes(prepared, dataset)),
        model={"layers": list(model.spec.summary), "plan": config_record(prepared.config, dataset)},
    )


def _notes(prepared: Prepared, dataset: Dataset) -> list[str]:
    config, problem = prepared.config, prepared.problem
    n_unlabelled = int((~problem.targets.labelled).sum())
    n_outside = len(problem.ids) - n_unlabelled - sum(map(len, problem.parts.values()))
    remarks = {
        f"{counted(n_unlabelled, f'unlabelled {problem.level}')} left out": n_unlabelled > 0,
        f"{counted(n_outside, problem.level)} in no split left out": n_outside > 0,
        "the model learnt on the graph as it was when train ended": prepared.end_of_train is not None,
        "class weights move the probabilities towards the rare classes": config.class_weights,
        "cycle counts and degrees determine the target, so this shows only that a model can learn the formula": (
            "cycles" in config.features and config.measure is not None and config.measure.giveaway == "clustering"
        ),
    }
    # The features of a node table are found by their names or their numbers, so the result says which they are.
    uses_features = problem.graph.nodes.features is not None
    feature_notes = [note for note in dataset.notes if uses_features and note.startswith("features from ")]
    return [*feature_notes, *problem.notes, *(remark for remark, applies in remarks.items() if applies)]


def with_match(run: Run, match: Match, question: Question, *, is_split_given: bool) -> Run:
    """`question` is asked if it is not known what the model was trained on, and the user chose no split."""
    run = run.with_notes(*match.notes)
    if match.output_order is not None:
        run = in_order(run, match.output_order)
    if is_split_given:
        return _with_leak_counted(run, match)
    if match.why_unknown:
        return run.with_origin(trust="unsettled", questions=(question, *run.origin.questions))
    return run if match.keeps_split else _without_seen(run, match)


def _with_leak_counted(run: Run, match: Match) -> Run:
    rows = run.splits[run.main_split]
    n_seen = int(np.isin(rows, match.seen.get("train", NO_ROWS)).sum())
    if not n_seen or run.main_split == "train":
        return run
    message = (
        f"The model was trained on a split other than {run.origin.split}: {n_seen:,} of the {len(rows):,} "
        f"{run.task.noun}s counted here were in its training set."
    )
    hint = "To count none of those, leave the split on automatic."
    return run.with_warnings([Diagnostic("split", message, hint, ["--split-index", "--splits"])])


def _without_seen(run: Run, match: Match) -> Run:
    """On other data, the few items that the model learnt from, or was chosen by, are held out of val and test."""
    train, val = (match.seen.get(name, NO_ROWS) for name in ("train", "val"))
    seen = np.concatenate([train, val])
    barred: dict[str, np.ndarray] = {"train": NO_ROWS, "val": train}
    splits = {name: np.setdiff1d(rows, barred.get(name, seen)) for name, rows in run.splits.items()}
    if not (n_seen := sum(len(run.splits[name]) - len(rows) for name, rows in splits.items())):
        return run
    if not len(splits[run.main_split]):
        raise MismatchError(
            f"{run.origin.name} was trained or chosen on all the {run.rows_named(run.main_split)} of "
            f"{run.origin.dataset}.",
            "Give a split whose test part it has not seen.",
            options=["--splits FILE"],
        )
    run = replace(run, splits={name: rows for name, rows in splits.items() if len(rows)})
    return run.with_notes(f"{counted(n_seen, run.task.noun)} seen in training left out")
