"""Score a file of a model's outputs, by itself or against a dataset."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bridge.core import UNLABELLED, Dataset, InputError, Level, Origin, Parts, Predictions, Scores, TargetKind, some
from bridge.core.ids import positions
from bridge.core.splits import pick_version
from bridge.core.targets import number_names
from bridge.core.task import LINK_CLASSES, NOUNS
from bridge.datasets.catalogue import one_graph
from bridge.datasets.splits import (
    AUTOMATIC_SPLIT,
    SplitChoice,
    generated_split,
    own_split,
    read_split,
    whole_split,
)
from bridge.evaluation.aligning import aligned_with, check_split_is_settled
from bridge.evaluation.file_targets import one_class, target_names
from bridge.evaluation.on_graph import counted_rows
from bridge.evaluation.on_pairs import pair_columns_in, pairs_on
from bridge.evaluation.split_doubts import warnings_of_replacing
from bridge.io.formats import ARRAY_SUFFIXES, NamedArrays, read_arrays
from bridge.io.labels import two_values
from bridge.io.predictions.classes import Classified, classify
from bridge.io.predictions.echoes import echoes_scores
from bridge.io.predictions.layout import Layout
from bridge.io.predictions.link_classes import classify_pairs
from bridge.io.predictions.reader import Outputs, Surroundings, read_outputs
from bridge.io.source import Source

_RECOGNISE_ALL = Layout()


def score_file(
    source: Source,
    dataset: Dataset | None = None,
    *,
    layout: Layout = _RECOGNISE_ALL,
    split: SplitChoice = AUTOMATIC_SPLIT,
) -> Predictions:
    graph = None if dataset is None else one_graph(dataset)
    return score_arrays(read_arrays(source, layout.sheet), source.name, graph, layout=layout, split=split)


def score_arrays(
    arrays: Mapping[str, np.ndarray],
    name: str,
    dataset: Dataset | None = None,
    *,
    layout: Layout = _RECOGNISE_ALL,
    split: SplitChoice = AUTOMATIC_SPLIT,
) -> Predictions:
    """Score what `read_arrays` returned. The split is the one given, else the file's own, else the dataset's."""
    try:
        return _score(arrays, name, dataset, layout, split)
    except MemoryError as error:
        raise InputError(f"{name} is too large to score in this machine's memory.", "Save fewer rows.") from error


def has_one_split(source: Source, dataset: Dataset, layout: Layout | None = None) -> bool:
    """Say whether a predictions file has a single split of its own, beside which no split index can be chosen."""
    layout = layout or _RECOGNISE_ALL
    with contextlib.suppress(InputError):  # scoring the file raises it again
        arrays = read_arrays(source, layout.sheet)
        return len(_read(arrays, source.name, one_graph(dataset), layout, AUTOMATIC_SPLIT).splits) == 1
    return False


def _read(
    arrays: Mapping[str, np.ndarray], name: str, dataset: Dataset | None, layout: Layout, split: SplitChoice
) -> Outputs:
    around = Surroundings(rows_in_a_split=partial(_rows_in_a_split, name, dataset, split))
    if dataset is not None:
        task: TargetKind = dataset.numeric_targets.kind if dataset.numeric_targets else "classification"
        around = replace(around, task=task, class_names=dataset.class_names, n_nodes=dataset.n_nodes)
        if not (layout.pairs or layout.level or layout.ids):
            layout = replace(layout, pairs=pair_columns_in(dataset, arrays))
    outputs = read_outputs(arrays, layout, around)
    return replace(outputs, notes=[*outputs.notes, *arrays.notes]) if isinstance(arrays, NamedArrays) else outputs


def _rows_in_a_split(
    name: str,
    dataset: Dataset | None,
    choice: SplitChoice,
    level: Level,
    ids: np.ndarray | None,
    n_rows: int,
    own: list[Parts],
) -> np.ndarray | None:
    """Mark the file's rows that the split could count. Return None where it could count any."""
    rows, versions = np.arange(n_rows), [] if choice.replaces_own else own
    counts = np.ones(n_rows, dtype=bool)
    if dataset is not None and level == "node" and (ids is not None or n_rows == dataset.n_nodes):
        nodes = rows if ids is None else positions(ids, dataset.ids)
        counts = dataset.labels[nodes] != UNLABELLED if dataset.class_names else counts
        if not versions:
            rows, versions = nodes, [choice.on(dataset).parts]
    elif choice.file is not None:
        versions = [read_split(choice.file, rows if ids is None else ids, name, choice.index or 0).parts]
    if not any(versions):
        return None
    in_split = np.zeros(max(n_rows, dataset.n_nodes if dataset else 0), dtype=bool)
    for parts in versions:
        for members in parts.values():
            in_split[members] = True
    return counts & in_split[rows]


def _score(
    arrays: Mapping[str, np.ndarray], name: str, dataset: Dataset | None, layout: Layout, split: SplitChoice
) -> Predictions:
    outputs = _read(arrays, name, dataset, layout, split)
    if outputs.splits and split.replaces_own:
        outputs = replace(outputs, notes=[*outputs.notes, "the file's own split replaced"])
    if dataset is None:
        return _score_alone(outputs, name, split).with_origin(plain_rows=_are_plain_rows(arrays, outputs, name, layout))
    if outputs.level == "edge":
        return pairs_on(dataset, _score_alone(outputs, name, split))
    if outputs.level != "node":
        raise InputError(
            f"The rows of {name} are graphs, which bring their own labels and split.",
            "Leave out the dataset, or say that they are nodes.",
            options=["--level node"],
        )
    return aligned_with(dataset, outputs, name, split)


def _are_plain_rows(arrays: Mapping[str, np.ndarray], outputs: Outputs, name: str, layout: Layout) -> bool:
    """A spreadsheet of customers or patients is scored as nodes are, but its reader has never heard of those."""
    speaks_of_nodes = layout.level or outputs.edges is not None or any("node" in one.lower() for one in arrays)
    return outputs.level == "node" and not speaks_of_nodes and not name.lower().endswith(ARRAY_SUFFIXES)


def _score_alone(outputs: Outputs, name: str, choice: SplitChoice) -> Predictions:
    index, split_file, seed = choice.index or 0, choice.file, choice.seed
    if outputs.labels is None and outputs.level != "node":
        raise InputError(
            f"{name} has no labels for its {NOUNS[outputs.level]}s.",
            "Save them beside the scores, as a column named label (for links: 1 for a true pair and 0 for a "
            "negative), or name it.",
            options=["--labels"],
        )
    if outputs.labels is None:
        likely = [repr(column) for column, values in outputs.columns.items() if two_values(values) is not None]
        raise InputError(
            f"{name} has no labels under a usual name{f'; they may be {some(likely, 3)}' * bool(likely)}.",
            "Choose their column or, if it has none, the dataset that it belongs to.",
            options=["--labels", "--targets", "--dataset"],
        )
    if (outputs.level == "edge" and split_file is not None) or (outputs.groups is not None and seed is not None):
        raise InputError(f"Such a split cannot be laid over the pairs of {name}.", "Add a split column to the file.")
    check_split_is_settled(outputs, choice)
    classified, are_links = _answers(outputs)
    scores, labels = classified.scores, classified.labels
    assert labels is not None
    ids = np.arange(len(labels)) if outputs.ids is None else outputs.ids
    if split_file is not None:
        split = read_split(split_file, ids, name, index, labels)
    elif seed is not None:
        split = generated_split(labels if labels.ndim == 1 else one_class(labels), seed)
    else:
        parts = pick_version(outputs.splits or [{}], index, name)
        split = own_split(parts, len(outputs.splits), index, name) if outputs.splits else whole_split(len(labels))
    splits, notes = counted_rows(split.parts, labels, scores, name, np.ones(len(labels), dtype=bool))
    if outputs.label_column and echoes_scores(outputs.label_column, scores, labels, splits):
        raise InputError(
            f"{outputs.label_column!r} never differs from what the scores predict, so it may be the prediction and "
            "not the truth.",
            "Choose the column of true labels, even if it is this one, or the dataset that has them.",
            options=["--labels", "--dataset"],
        )
    origin = Origin(
        name,
        "scored",
        split=split.description,
        split_index=index if len(outputs.splits) > 1 and not choice.replaces_own else None,
        notes=(*outputs.notes, *notes),
        warnings=(*outputs.warnings, *classified.warnings),
        named_links=are_links and classified.class_names != LINK_CLASSES,
    )
    class_names = classified.class_names or number_names(scores.n_classes)
    train_nodes = split.parts.get("train", np.zeros(0, dtype=np.int64))
    run = Predictions(
        scores,
        labels,
        splits,
        ids,
        class_names,
        origin,
        train_nodes,
        outputs.edges,
        outputs.embeddings,
        outputs.columns,
        outputs.level,
        outputs.task,
        outputs.groups,
        outputs.node_ids,
    )
    return run.with_warnings(warnings_of_replacing(run, outputs.sole_train_rows) if choice.replaces_own else ())


def _answers(outputs: Outputs) -> tuple[Classified, bool]:
    """Number the classes or name the targets, and say whether the rows are links."""
    if outputs.task != "classification":
        scores = Scores(outputs.values, outputs.kind, outputs.values.shape[1])
        return Classified(scores, outputs.labels, target_names(outputs), []), False
    return classify_pairs(outputs) if outputs.level == "edge" else (classify(outputs), False)
