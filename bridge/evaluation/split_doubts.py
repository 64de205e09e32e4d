"""Signs that a model was not trained on the split that its result is counted on."""

import numpy as np

from bridge.datasets.graph import Graph
from bridge.datasets.graph_set import Dataset
from bridge.datasets.splits import Split
from bridge.metrics.inputs import usable_rows
from bridge.predictions.questions import OWN_SPLIT, SPLIT, Option, Question
from bridge.predictions.record import Doubt, Predictions
from bridge.predictions.splits import Parts, agrees

CHANCE_AUC = 0.55
CHANCE_MARGIN = 0.03  # of accuracy, above one in n_classes
LEAST_GAP = 0.03  # of accuracy, between train and val
FEW_LABELS_GAP = 0.10  # the same, with so few train nodes that any trained model knows them by heart ...
FEW_LABELS = 5  # ... which is this many features for each
GAP_ERRORS = 2.0  # standard errors that the gap must also reach
LEAD_ERRORS = 4.0  # standard errors by which another of the graph's splits must fit better
_CURE = "Give the split that it was trained on (--splits FILE, or Your own split on the page)."


def with_split_checked(
    run: Predictions, graph: Graph, split: Split, *, is_given: bool, saved: Parts | None = None
) -> Predictions:
    """Ask about a doubtful split, unless the user gave it. Only scores for every labelled node tell anything."""
    if saved is not None:
        return run if agrees(saved, split.parts) else run.with_doubts([Doubt("split", _differs(saved, split))])
    is_whole = (
        run.task == "classification"
        and run.scores.has_probabilities
        and usable_rows(run.scores.values)[run.labels >= 0].all()
    )
    sign = _generated(split) or (_trained_elsewhere(run, graph, split) if is_whole else None)
    if sign is None:
        return run
    if is_given:
        return run.with_doubts([Doubt("split", sign)])
    return run.with_origin(trust="unsettled", questions=(split_question(graph, sign), *run.origin.questions))


def split_question(graph: Dataset, look_for: str) -> Question:
    """Ask which split a model was trained on."""
    several = len(graph.splits) > 1
    options = [
        Option(str(index), f"Split {index}" if several else f"The split of {graph.name}", f"--split-index {index}")
        for index in range(len(graph.splits))
    ]
    own = Option(OWN_SPLIT, "A split of its own", "--splits FILE")
    return Question(SPLIT, "Which split did your script train on?", look_for, (*options, own))


def doubts_of_replacing(run: Predictions, own_train: np.ndarray) -> list[Doubt]:
    """For saved outputs whose own split, with these train rows, was replaced."""
    counted = run.splits[run.main_split]
    n_seen = len(np.intersect1d(own_train, counted))
    message = (
        f"The file's own split was replaced, and {n_seen:,} of the {len(counted):,} {run.rows_named(run.main_split)} "
        "are in its training set, so the results are too good. Leave the split on automatic (no --splits or "
        "--split-seed, or Split on the page)."
    )
    return [Doubt("split", message)] * (n_seen > 0 and run.main_split != "train")


def _trained_elsewhere(run: Predictions, graph: Graph, split: Split) -> str | None:
    return _another_fits(run, graph, split) or _no_gap(run, graph, split) or _no_surer(run, graph, split)


def _differs(saved: Parts, split: Split) -> str:
    counted = split.parts.get("test", split.parts.get("all", np.zeros(0)))
    n_seen = len(np.intersect1d(saved.get("train", np.zeros(0)), counted))
    seen = f": {n_seen:,} of the {len(counted):,} nodes counted here were in its training set" * bool(n_seen)
    cure = "Leave the split on automatic (no --split-index or --splits, or Split on the page) to use the saved one."
    cure = cure if "test" in saved else _CURE
    return f"The checkpoint was saved with a split other than {split.description}{seen}. {cure}"


def _generated(split: Split) -> str | None:
    if split.source != "generated":
        return None
    return f"This split was generated here, so its test nodes may be ones that the model was trained on. {_CURE}"


def _another_fits(run: Predictions, graph: Graph, split: Split) -> str | None:
    """A model is surer of the nodes that it was trained on than of the rest, which tells its split from the others."""
    if split.index is None or len(graph.splits) < 2 or not all("train" in parts for parts in graph.splits):
        return None
    leads = _leads(run, [parts["train"] for parts in graph.splits])
    best = int(np.argmax(np.nan_to_num(leads)))
    if not leads[best] > max(leads[split.index], 0) + LEAD_ERRORS:
        return None
    return (
        f"The model fits the training nodes of split {best} markedly better than those of split {split.index}, "
        f"so it was probably trained on that one. Choose it (--split-index {best}, or Split on the page)."
    )


def _no_surer(run: Predictions, graph: Graph, split: Split) -> str | None:
    """A split that the user gave is usually right, so it is doubted only by the keener of the two tests."""
    if split.source != "own" or split.index is not None or "train" not in run.splits or len(run.splits) < 2:
        return None
    if not graph.can_overfit(len(run.splits["train"])) or not _leads(run, [run.splits["train"]])[0] < GAP_ERRORS:
        return None
    return (
        f"The model is no surer of the train nodes of {split.description} than of the others, so it does not look "
        "trained on it, and may have seen these test nodes. Check that the split and the model come from the same run "
        "of the script, and that it kept the dataset's order of nodes."
    )


def _leads(run: Predictions, trains: list[np.ndarray]) -> list[float]:
    """By how many standard errors the model is surer of the true class in each set of rows than outside it."""
    rows = np.flatnonzero(run.labels >= 0)
    labels = run.labels[rows]
    belief = np.nan_to_num(np.exp(run.scores.log_probabilities[rows, labels]))
    # Splits differ in how many nodes of the easy classes they hold, so each class's mean is taken off.
    belief -= np.bincount(labels, weights=belief)[labels] / np.bincount(labels)[labels]
    in_train = [np.isin(rows, train) for train in trains]
    parts = [(belief[one], belief[~one]) for one in in_train]
    return [(a.mean() - b.mean()) / _error(a, b) if len(a) and len(b) else np.nan for a, b in parts]


def _no_gap(run: Predictions, graph: Graph, split: Split) -> str | None:
    held_out = "val" if "val" in run.splits else "test"
    if split.source != "published" or not {"train", held_out} <= run.splits.keys():
        return None
    train, other = run.class_metrics["train"], run.class_metrics[held_out]
    has_few_labels = graph.n_features >= FEW_LABELS * train.n
    least = max(FEW_LABELS_GAP if has_few_labels else LEAST_GAP, GAP_ERRORS * _error(train.right, other.right))
    if not graph.can_overfit(train.n) or train.accuracy - other.accuracy >= least:
        return None
    # Several splits were drawn at random, so the keener test is fair on them. Cora's one train set is easier than most.
    if len(graph.splits) > 1 and _leads(run, [run.splits["train"]])[0] >= GAP_ERRORS:
        return None
    return (
        f"The model has no clear lead on train ({train.accuracy:.3f}) over {held_out} ({other.accuracy:.3f}), so it "
        f"does not look trained on {split.description}, and may have seen these test nodes. {_CURE}"
    )


def _near_chance(run: Predictions) -> str | None:
    metrics = run.class_metrics[run.main_split]
    guessing = run.n_classes > 2 and metrics.accuracy < 1 / run.n_classes + CHANCE_MARGIN
    if not (guessing or metrics.roc_auc < CHANCE_AUC):
        return None
    figure = f"accuracy {metrics.accuracy:.3f}" if guessing else f"ROC AUC {metrics.roc_auc:.3f}"
    return (
        f"The model scores near chance ({figure}). Check that it was trained, on this dataset, and with this recipe "
        "(--set NAME=VALUE, or Recipe on the page); or score its saved outputs (bridge-eval score, or the Score page)."
    )


def _error(a: np.ndarray, b: np.ndarray) -> float:
    """The standard error of the difference of two means, if both samples came from one population."""
    return float(max(np.concatenate([a, b]).std(), 1e-9) * np.sqrt(1 / max(len(a), 1) + 1 / max(len(b), 1)))
