"""Score a file of a model's outputs, by itself or against a dataset."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bridge.datasets.catalogue import one_graph
from bridge.datasets.graph import Graph
from bridge.datasets.graph_set import Dataset
from bridge.datasets.splits import (
    AUTOMATIC_SPLIT,
    SplitChoice,
    generated_split,
    own_split,
    read_split,
    whole_split,
)
from bridge.errors import InputError, some
from bridge.evaluation.aligning import aligned_with
from bridge.evaluation.file_targets import one_class, target_names
from bridge.evaluation.on_graph import counted_rows
from bridge.evaluation.on_pairs import pair_columns_in, pairs_on
from bridge.evaluation.split_doubts import doubts_of_replacing
from bridge.files.formats import ARRAY_SUFFIXES, read_arrays
from bridge.files.source import Source
from bridge.metrics.scores import Scores
from bridge.predictions.classes import Classified, classify
from bridge.predictions.labels import known_pair, names_in, number_names, places_of, two_values
from bridge.predictions.layout import Layout
from bridge.predictions.reader import Outputs, read_outputs
from bridge.predictions.record import LINK_CLASSES, NOUNS, Origin, Predictions, Task
from bridge.predictions.splits import pick_version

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
    graph: Graph | None = None,
    *,
    layout: Layout = _RECOGNISE_ALL,
    split: SplitChoice = AUTOMATIC_SPLIT,
) -> Predictions:
    """Score what `read_arrays` returned. The split is the one given, else the file's own, else the dataset's."""
    dataset_task: Task | None = None if graph is None else graph.targets.task if graph.targets else "classification"
    if graph is not None and not (layout.pairs or layout.level or layout.ids):
        layout = replace(layout, pairs=pair_columns_in(graph, arrays))
    outputs = read_outputs(arrays, layout, dataset_task)
    if outputs.splits and split.replaces_own:
        outputs = replace(outputs, notes=[*outputs.notes, "the file's own split replaced"])
    if graph is None:
        return _score_alone(outputs, name, split).with_origin(plain_rows=_are_plain_rows(arrays, outputs, name, layout))
    if outputs.level == "edge":
        return pairs_on(graph, _score_alone(outputs, name, split))
    if outputs.level != "node":
        raise InputError(
            f"The rows of {name} are graphs, which bring their own labels and split. Leave out the "
            "dataset, or say that they are nodes (--level node, or Level under Columns on the page)."
        )
    return aligned_with(graph, outputs, name, split)


def _are_plain_rows(arrays: Mapping[str, np.ndarray], outputs: Outputs, name: str, layout: Layout) -> bool:
    """A spreadsheet of customers or patients is scored as nodes are, but its reader has never heard of those."""
    speaks_of_nodes = layout.level or outputs.edges is not None or any("node" in one.lower() for one in arrays)
    return outputs.level == "node" and not speaks_of_nodes and not name.lower().endswith(ARRAY_SUFFIXES)


def _score_alone(outputs: Outputs, name: str, choice: SplitChoice) -> Predictions:
    index, split_file, seed = choice.index or 0, choice.file, choice.seed
    if outputs.labels is None and outputs.level != "node":
        raise InputError(
            f"{name} has no labels for its {NOUNS[outputs.level]}s. Save them beside the scores, as a column named "
            "label (for links: 1 for a true pair and 0 for a negative), or name it (--labels, or Columns on the page)."
        )
    if outputs.labels is None:
        likely = [repr(column) for column, values in outputs.columns.items() if two_values(values) is not None]
        raise InputError(
            f"{name} has no labels under a usual name{f'; they may be {some(likely, 3)}' * bool(likely)}. Choose their "
            "column (--labels or --targets, or Columns on the page) or, if it has none, the dataset that it belongs "
            "to (--dataset, or Dataset on the page)."
        )
    if (outputs.level == "edge" and split_file is not None) or (outputs.groups is not None and seed is not None):
        raise InputError(f"Such a split cannot be laid over the pairs of {name}. Add a split column to the file.")
    classified = _answers(outputs)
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
    origin = Origin(
        name,
        "scored",
        split=split.description,
        split_index=index if len(outputs.splits) > 1 and not choice.replaces_own else None,
        notes=(*outputs.notes, *notes),
        doubts=(*outputs.doubts, *classified.doubts),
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
    return run.with_doubts(doubts_of_replacing(run, outputs.sole_train_rows) if choice.replaces_own else ())


def _answers(outputs: Outputs) -> Classified:
    """Number the classes or name the targets. Pairs of two classes, with no names of their own, are links."""
    if outputs.task != "classification":
        scores = Scores(outputs.values, outputs.kind, outputs.values.shape[1])
        return Classified(scores, outputs.labels, target_names(outputs), [])
    if outputs.level != "edge":
        return classify(outputs)
    labels = outputs.labels
    if labels is not None and labels.dtype.kind == "T" and places_of(names_in(labels), LINK_CLASSES) is not None:
        outputs = replace(outputs, class_names=outputs.class_names or LINK_CLASSES)
    found = classify(outputs)
    listed = found.class_names
    unnamed = listed in ((), ("0", "1"), ("-1", "1"), LINK_CLASSES) or known_pair(listed) == listed
    if found.scores.n_classes == 2 and unnamed:
        return replace(found, class_names=LINK_CLASSES)
    if outputs.groups is not None:
        raise InputError(
            "Ranking groups are for links, whose labels are 0 and 1. Ignore them "
            "(--groups none, or Columns on the page)."
        )
    return found
