"""Score a file of a model's outputs, by itself or against a dataset."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bridge.core import (
    UNLABELLED,
    AmbiguousError,
    Dataset,
    EdgeTable,
    Graph,
    Level,
    MissingError,
    NodeTable,
    Origin,
    Parts,
    Run,
    Scores,
    Targets,
    TooLargeError,
    UnsupportedError,
    some,
)
from bridge.core.ids import positions
from bridge.core.targets import number_names
from bridge.core.task import LINK_CLASSES, NOUNS
from bridge.datasets.catalogue import one_graph
from bridge.datasets.graph_options import AUTOMATIC, column_named, flag_of
from bridge.datasets.loading import with_choices
from bridge.datasets.splits import AUTOMATIC_SPLIT, SplitChoice, file_splits, read_split, resolve_split
from bridge.evaluation.aligning import aligned_with, check_split_is_clear
from bridge.evaluation.fields import described, path_of, with_fields
from bridge.evaluation.file_targets import target_names
from bridge.evaluation.on_graph import predictions_on
from bridge.evaluation.pairs_on_graph import pair_columns_in, pairs_on
from bridge.evaluation.split_checks import replacement_warnings
from bridge.evaluation.typed_rows import of_predicted_type
from bridge.io.aliases import NONE
from bridge.io.formats import ARRAY_SUFFIXES, NamedArrays, read_arrays
from bridge.io.labels import two_values
from bridge.io.predictions.answers import ReadContext
from bridge.io.predictions.classes import Classified, classify, classify_pairs
from bridge.io.predictions.fit import echoes_scores
from bridge.io.predictions.layout import Layout
from bridge.io.predictions.reader import Outputs, infer_schema, read
from bridge.io.run_fields import fields_in_keys, single_values
from bridge.io.source import Source
from bridge.io.wrong_files import expecting_arrays

_RECOGNISE_ALL = Layout()


def score_file(
    source: Source,
    dataset: Dataset | None = None,
    *,
    layout: Layout = _RECOGNISE_ALL,
    split: SplitChoice = AUTOMATIC_SPLIT,
) -> Run:
    arrays = read_arrays(source, layout.sheet)
    return score_arrays(arrays, source.name, dataset, layout=layout, split=split, path=path_of(source))


def score_arrays(
    arrays: Mapping[str, np.ndarray],
    name: str,
    dataset: Dataset | None = None,
    *,
    layout: Layout = _RECOGNISE_ALL,
    split: SplitChoice = AUTOMATIC_SPLIT,
    path: Path | None = None,
) -> Run:
    """Score what `read_arrays` returned, on the split that `resolve_split` decides on. `path` proposes fields.

    Where there is no split to choose among, the index of `split` says which the file's own is.
    """
    keys, split = single_values(arrays), split.for_file(name)
    if dataset is not None:
        dataset, layout = _with_columns_of_dataset(arrays, dataset, layout)
    by_name = {} if layout.scores else arrays  # where the user has chosen the scores, their names say nothing
    try:
        with expecting_arrays("predictions", name, by_name):
            outputs = _read(arrays, name, dataset, layout, split)
        is_whole_graph = dataset is not None and outputs.level == "node" and len(outputs.values) == dataset.n_nodes
        own_split, given = not split.replaces_own and (bool(outputs.splits) or not is_whole_graph), None
        if own_split and len(outputs.splits) < 2 and not (dataset and dataset.splits):
            given, split = split.index, replace(split, index=None)
        elif split.is_automatic and len(outputs.splits) != 1:
            split = _with_saved_index(split, keys, len(outputs.splits or (dataset.splits if dataset else ())))
        with expecting_arrays("predictions", name, by_name):
            run = _scored(arrays, outputs, name, dataset, layout, split)
    except MemoryError as error:
        raise TooLargeError(f"{name} is too large to score in this machine's memory.", "Save fewer rows.") from error
    return described(with_fields(run, split_index=given), path, keys, own_split=own_split)


def _with_columns_of_dataset(
    arrays: Mapping[str, np.ndarray], dataset: Dataset, layout: Layout
) -> tuple[Dataset, Layout]:
    """The column that was chosen as the time or the groups may be one of the dataset's."""
    uses = {column: use for table in dataset.tables for column, use in table.columns.items()}
    for option, role in (("time", "times"), ("groups", "groups")):
        if (wanted := getattr(layout, option)) in (None, NONE) or column_named(arrays, wanted):
            continue
        if column_named(dataset.nodes.columns, wanted):
            dataset = with_choices(dataset, replace(AUTOMATIC, **{option: wanted}))
        elif not (column := column_named(uses, wanted)):
            continue
        elif role not in uses[column].split():
            message = f"{wanted!r} is a column of {dataset.name}, and not of the predictions."
            raise MissingError(message, "Choose it for the dataset.", options=[f"{flag_of(option)} {column}"])
        layout = replace(layout, **{option: None})  # type: ignore[arg-type]
    return dataset, layout


def _with_saved_index(split: SplitChoice, keys: Mapping[str, object], n_splits: int) -> SplitChoice:
    index = fields_in_keys(keys).get("split_index")
    return split if index is None or n_splits < 2 else replace(split, index=index - split.first_number)


def _scored(
    arrays: Mapping[str, np.ndarray],
    outputs: Outputs,
    name: str,
    dataset: Dataset | None,
    layout: Layout,
    split: SplitChoice,
) -> Run:
    if dataset is None:
        return _score_alone(outputs, name, split).with_origin(plain_rows=_are_plain_rows(arrays, outputs, name, layout))
    if outputs.level == "edge":
        return pairs_on(dataset, replace(_score_alone(outputs, name, split), dataset=dataset))
    run = aligned_with(dataset, outputs, name, split)
    times, groups = None if layout.time == NONE else run.times, None if layout.groups == NONE else run.groups
    return replace(run, times=times, groups=groups)


def has_one_split(source: Source, dataset: Dataset, layout: Layout = _RECOGNISE_ALL) -> bool:
    """Say whether a predictions file has a single split of its own, beside which no split index can be chosen."""
    return len(_read(read_arrays(source, layout.sheet), source.name, dataset, layout, AUTOMATIC_SPLIT).splits) == 1


def _read(
    arrays: Mapping[str, np.ndarray], name: str, dataset: Dataset | None, layout: Layout, split: SplitChoice
) -> Outputs:
    around = ReadContext(deals_rows=split.deals_rows, rows_in_a_split=partial(_rows_in_a_split, name, dataset, split))
    notes = list(arrays.notes if isinstance(arrays, NamedArrays) else ())
    if dataset is not None:
        targets = one_graph(dataset).targets
        task = targets.kind if targets else "classification"
        around = replace(around, task=task, class_names=dataset.class_names, dataset=dataset)
        if not (layout.pairs or layout.level or layout.ids):
            layout = replace(layout, pairs=pair_columns_in(dataset, arrays))
        if not layout.pairs and layout.level in (None, "node"):
            arrays, of_types = of_predicted_type(arrays, dataset, name)
            notes += of_types
    outputs = read(infer_schema(arrays, layout, around))
    notes = [*outputs.notes, *notes]
    if outputs.splits and split.replaces_own:
        notes.append("the file's own split replaced")
    return replace(outputs, notes=notes)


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
        if not versions and not choice.by:
            rows, versions = nodes, [resolve_split(dataset, name, choice).split.parts]
    elif choice.file is not None:
        versions = [
            read_split(choice.file, rows if ids is None else ids, name, choice.index or 0, named=choice.named).parts
        ]
    if not any(versions):
        return None
    in_split = np.zeros(max(n_rows, dataset.n_nodes if dataset else 0), dtype=bool)
    for parts in versions:
        for members in parts.values():
            in_split[members] = True
    return counts & in_split[rows]


def _are_plain_rows(arrays: Mapping[str, np.ndarray], outputs: Outputs, name: str, layout: Layout) -> bool:
    """A spreadsheet of customers or patients is scored as nodes are, but its reader has never heard of those."""
    speaks_of_nodes = layout.level or outputs.edges is not None or any("node" in column.lower() for column in arrays)
    return outputs.level == "node" and not speaks_of_nodes and not name.lower().endswith(ARRAY_SUFFIXES)


def _score_alone(outputs: Outputs, name: str, choice: SplitChoice) -> Run:
    """The file's rows stand in for the nodes of a dataset that has no splits."""
    _check_has_labels(outputs, name)
    if outputs.level == "edge" and (choice.file or (outputs.groups is not None and choice.deals_rows)):
        message = f"Such a split cannot be laid over the pairs of {name}."
        raise UnsupportedError(message, "Add a split column to the file, or split by time or group.")
    check_split_is_clear(outputs, choice)
    classified, are_links = _answers(outputs)
    scores, labels = classified.scores, classified.labels
    assert labels is not None
    if are_links and choice.by == "time" and outputs.times is not None and np.isnan(outputs.times[labels == 0]).any():
        message = f"Some negatives of {name} have no time, so a split by time would leave them out."
        raise MissingError(message, "Give each the time of its true pair, or add a split column.")
    ids = np.arange(len(labels)) if outputs.ids is None else outputs.ids
    nodes = NodeTable(ids, columns=outputs.columns, times=outputs.times, groups=outputs.groups)
    targets = Targets(outputs.task, labels, classified.class_names or number_names(scores.n_classes))
    rows = Dataset(name, Graph.of(nodes, EdgeTable(np.zeros((2, 0), dtype=np.int64))), targets)
    resolved = resolve_split(rows, name, choice, file_splits(outputs.splits, name))
    notes, warnings = (*outputs.notes, *resolved.notes), (*outputs.warnings, *classified.warnings)
    named_links = are_links and targets.names != LINK_CLASSES
    has_ids = outputs.ids is not None and not outputs.ids_are_row_numbers
    origin = Origin(name, "scored", notes=notes, warnings=warnings, named_links=named_links, has_ids=has_ids)
    run = predictions_on(rows, resolved.split, scores, origin, outputs.embeddings, np.ones(len(labels), dtype=bool))
    if outputs.label_column and echoes_scores(outputs.label_column, scores, labels, run.splits):
        raise AmbiguousError(
            f"{outputs.label_column!r} never differs from what the scores predict, so it may be the prediction and "
            "not the truth.",
            "Choose the column of true labels, even if it is this one, or the dataset that has them.",
            options=["--labels", "--dataset"],
        )
    run = replace(run, edges=outputs.edges, level=outputs.level, node_ids=outputs.node_ids)
    run = replace(run, dataset=None).with_origin(dataset=None)
    return run.with_warnings(replacement_warnings(run, outputs.sole_train_rows) if choice.replaces_own else ())


def _check_has_labels(outputs: Outputs, name: str) -> None:
    if outputs.labels is not None:
        return
    if outputs.level != "node":
        raise MissingError(
            f"{name} has no labels for its {NOUNS[outputs.level]}s.",
            "Save them beside the scores, as a column named label (for links: 1 for a true pair and 0 for a "
            "negative), or name it.",
            options=["--labels"],
        )
    likely = [repr(column) for column, values in outputs.columns.items() if two_values(values) is not None]
    guess = f"; they may be {some(likely, 3)}" if likely else ""
    raise MissingError(
        f"{name} has no labels under a usual name{guess}.",
        "Choose their column or, if it has none, the dataset that it belongs to.",
        options=["--labels", "--targets", "--dataset"],
    )


def _answers(outputs: Outputs) -> tuple[Classified, bool]:
    """Number the classes or name the targets, and say whether the rows are links."""
    if outputs.task != "classification":
        scores = Scores(outputs.values, outputs.kind, outputs.values.shape[1])
        return Classified(scores, outputs.labels, target_names(outputs), []), False
    return classify_pairs(outputs) if outputs.level == "edge" else (classify(outputs), False)
