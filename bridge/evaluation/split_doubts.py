"""Signs that a model was not trained on the split that its result is counted on."""

import numpy as np

from bridge.core import Dataset, Diagnostic, Option, Parts, Predictions, Question, Split
from bridge.core.questions import JUDGED_METRICS, OWN_SPLIT, SPLIT, TOLERANCE
from bridge.core.splits import agrees
from bridge.core.validation import labelled_rows, usable_rows
from bridge.io.run_names import split_in_name
from bridge.metrics.by_split import class_metrics, metrics_by_split, metrics_on
from bridge.metrics.table import METRICS

LEAST_GAP = 0.03  # of accuracy, between train and val
FEW_LABELS_GAP = 0.10  # the same, with so few train nodes that any trained model knows them by heart ...
FEW_LABELS = 5  # ... which is this many features for each
GAP_ERRORS = 2.0  # standard errors that the gap must also reach
LEAD_ERRORS = 4.0  # standard errors by which another of the graph's splits must fit better
_LOOK_FOR = "Look for where the script takes or makes its train mask."
_HINT = "Give the split that it was trained on (--splits FILE, or Your own split on the page)."


def with_split_checked(
    run: Predictions,
    dataset: Dataset,
    split: Split,
    *,
    is_given: bool,
    saved: Parts | None = None,
    named_index: int | None = None,
    has_other_masks: bool = False,
) -> Predictions:
    """Ask about a doubtful split. One that the user gave stands, and a sign of a leak is then a warning.

    `saved` is the split that a checkpoint holds, and `named_index` the one that its hyperparameters name.
    """
    if saved is not None and agrees(saved, split.parts):
        return run
    leads = _published_leads(run, dataset, split)
    sign = (
        _differs(saved, split)
        if saved is not None
        else _generated(split) or _trained_elsewhere(run, dataset, split, leads)
    )
    if is_given:
        return run.with_warnings([Diagnostic("split", f"{sign} {_HINT}")]) if sign else run
    named_index = split_in_name(run.origin.name) if named_index is None else named_index
    if has_other_masks:
        sign = sign or f"The checkpoint holds masks that are not a split of {dataset.name}."
    sign = sign or _unconfirmed(run, dataset, split, leads, named_index)
    if sign is None:
        return run
    asked = split_question(dataset, f"{sign} {_LOOK_FOR}")
    # The graph comes first, since the split is judged anew on another.
    questions = sorted((asked, *run.origin.questions), key=lambda question: not question.is_open_ended)
    return run.with_origin(trust="unsettled", questions=tuple(questions))


def split_question(dataset: Dataset, look_for: str) -> Question:
    """Ask which split a model was trained on."""
    several = len(dataset.splits) > 1
    options = [
        Option(str(index), f"Split {index}" if several else f"The split of {dataset.name}", f"--split-index {index}")
        for index in range(len(dataset.splits))
    ]
    own = Option(OWN_SPLIT, "A split of its own", "--splits FILE")
    return Question(SPLIT, "Which split did your script train on?", look_for, (*options, own))


def warnings_of_replacing(run: Predictions, own_train: np.ndarray) -> list[Diagnostic]:
    """For saved outputs whose own split, with these train rows, was replaced."""
    counted = run.splits[run.main_split]
    n_seen = len(np.intersect1d(own_train, counted))
    if not n_seen or run.main_split == "train":
        return []
    message = (
        f"The file's own split was replaced, and {n_seen:,} of the {len(counted):,} {run.rows_named(run.main_split)} "
        "are in its training set, so the results are too good. Leave the split on automatic (no --splits or "
        "--split-seed, or Split on the page)."
    )
    return [Diagnostic("split", message)]


def _differs(saved: Parts, split: Split) -> str:
    counted = split.parts.get("test", split.parts.get("all", np.zeros(0)))
    n_seen = len(np.intersect1d(saved.get("train", np.zeros(0)), counted))
    seen = f": {n_seen:,} of the {len(counted):,} nodes counted here were in its training set" if n_seen else ""
    return f"The checkpoint was saved with a split other than {split.description}{seen}."


def _generated(split: Split) -> str | None:
    if split.source != "generated":
        return None
    return "This split was generated here, so its test nodes may be ones that the model was trained on."


def _trained_elsewhere(run: Predictions, dataset: Dataset, split: Split, leads: np.ndarray | None) -> str | None:
    if not _scored(run)[labelled_rows(run.labels)].all():
        return _holds_other_nodes(run, dataset, split)
    if sign := _another_fits(split, leads):
        return sign
    return _no_gap(run, dataset, split) or _no_surer(run, dataset, split) if run.task.has_classes else None


def _holds_other_nodes(run: Predictions, dataset: Dataset, split: Split) -> str | None:
    """A file of held-out nodes alone shows its split by which nodes those are."""
    rows = np.flatnonzero(_scored(run) & labelled_rows(run.labels))
    if split.index is None or "train" not in run.splits:
        return None
    for index, parts in enumerate(dataset.splits):
        if "train" in parts and not np.isin(rows, parts["train"]).any():
            return f"The file's nodes are all held out in split {index}, but not in split {split.index}."
    if len(run.splits["train"]) < len(np.intersect1d(split.parts["train"], np.flatnonzero(labelled_rows(run.labels)))):
        return f"The file holds only some nodes, and they are not the held-out ones of {split.description}."
    return None


def _another_fits(split: Split, leads: np.ndarray | None) -> str | None:
    """A model is surer of the nodes that it was trained on than of the rest, which tells its split from the others."""
    if leads is None or split.index is None or not leads.max() > max(leads[split.index], 0) + LEAD_ERRORS:
        return None
    best = int(leads.argmax())
    return (
        f"The model fits the training nodes of split {best} markedly better than those of split {split.index}, "
        f"so it was probably trained on that one (--split-index {best}, or Split on the page)."
    )


def _unconfirmed(
    run: Predictions, dataset: Dataset, split: Split, leads: np.ndarray | None, named_index: int | None
) -> str | None:
    """Of several splits the first is taken only if the model fits it best, or if they all give one result."""
    if split.index is None or named_index == split.index:
        return None
    if named_index is not None:
        return f"The file names split {named_index}, and not {split.description}."
    if leads is None or GAP_ERRORS <= leads[split.index] == leads.max() or _splits_agree(run, dataset):
        return None
    return (
        f"{dataset.name} has {len(dataset.splits)} splits, whose results differ by more than a point, and the model's "
        "outputs do not show which it was trained on."
    )


def _splits_agree(run: Predictions, dataset: Dataset) -> bool:
    labelled, shown = labelled_rows(run.labels), metrics_by_split(run)[run.main_split]
    names = [name for name in (*JUDGED_METRICS, run.headline_metric) if name in shown.names]
    for parts in dataset.splits:
        rows = parts.get(run.main_split, np.zeros(0, dtype=np.int64))
        if not labelled[rows].any():
            continue
        other = metrics_on(run, rows[labelled[rows]])
        for name in names:
            unit = 1 if METRICS[name].is_share else abs(shown.value(name))
            if abs(other.value(name) - shown.value(name)) > TOLERANCE * unit:
                return False
    return True


def _no_surer(run: Predictions, dataset: Dataset, split: Split) -> str | None:
    """A split that the user gave is usually right, so it is doubted only by the keener of the two tests."""
    if split.source != "own" or split.index is not None or "train" not in run.splits or len(run.splits) < 2:
        return None
    if not dataset.can_overfit(len(run.splits["train"])) or not _leads(run, [run.splits["train"]])[0] < GAP_ERRORS:
        return None
    return (
        f"The model is no surer of the train nodes of {split.description} than of the others, so it does not look "
        "trained on it, and may have seen these test nodes. The split and the model must come from the same run of "
        "the script, with the dataset's order of nodes."
    )


def _no_gap(run: Predictions, dataset: Dataset, split: Split) -> str | None:
    held_out = "val" if "val" in run.splits else "test"
    if split.source != "published" or not {"train", held_out} <= run.splits.keys() or run.scores.needs_threshold:
        return None
    train, other = class_metrics(run)["train"], class_metrics(run)[held_out]
    has_few_labels = dataset.n_features >= FEW_LABELS * train.n
    least = max(FEW_LABELS_GAP if has_few_labels else LEAST_GAP, GAP_ERRORS * _error(train.right, other.right))
    if not dataset.can_overfit(train.n) or train.accuracy - other.accuracy >= least:
        return None
    # Several splits were drawn at random, so the keener test is fair on them. Cora's one train set is easier than most.
    if len(dataset.splits) > 1 and _leads(run, [run.splits["train"]])[0] >= GAP_ERRORS:
        return None
    return (
        f"The model is hardly more accurate on train than on {held_out}, so it does not look trained on "
        f"{split.description}, and may have seen these test nodes."
    )


def _scored(run: Predictions) -> np.ndarray:
    return usable_rows(run.scores.values)


def _published_leads(run: Predictions, dataset: Dataset, split: Split) -> np.ndarray | None:
    """Return the lead of each of the graph's several splits. Only scores for every labelled node tell anything."""
    has_several = len(dataset.splits) > 1 and all("train" in parts for parts in dataset.splits)
    if split.index is None or not has_several or not _scored(run)[labelled_rows(run.labels)].all():
        return None
    return np.nan_to_num(_leads(run, [parts["train"] for parts in dataset.splits]))


def _leads(run: Predictions, trains: list[np.ndarray]) -> list[float]:
    """By how many standard errors the model is surer of the truth in each set of rows than outside it."""
    rows = np.flatnonzero(labelled_rows(run.labels))
    labels = run.labels[rows]
    if run.task.has_classes and run.scores.has_probabilities:
        belief = np.nan_to_num(np.exp(run.scores.log_probabilities[rows, labels]))
    else:
        belief = -np.nan_to_num(metrics_on(run, rows).item_errors.astype(np.float64))
    if run.task.has_classes:
        # Splits differ in how many nodes of the easy classes they hold, so each class's mean is taken off.
        belief -= np.bincount(labels, weights=belief)[labels] / np.bincount(labels)[labels]
    in_train = [np.isin(rows, train) for train in trains]
    parts = [(belief[inside], belief[~inside]) for inside in in_train]
    return [(a.mean() - b.mean()) / _error(a, b) if len(a) and len(b) else np.nan for a, b in parts]


def _error(a: np.ndarray, b: np.ndarray) -> float:
    """The standard error of the difference of two means, if both samples came from one population."""
    return float(max(np.concatenate([a, b]).std(), 1e-9) * np.sqrt(1 / max(len(a), 1) + 1 / max(len(b), 1)))
