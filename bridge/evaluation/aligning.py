"""Bring a file's rows, classes and split into the order of a dataset's nodes."""

from dataclasses import replace

import numpy as np

from bridge.core import (
    UNLABELLED,
    AmbiguousError,
    Dataset,
    MismatchError,
    MissingError,
    Origin,
    Parts,
    Run,
    Scores,
    Split,
    counted,
)
from bridge.core.ids import check_no_unused_ids, rows_of
from bridge.core.targets import number_names
from bridge.core.validation import usable_rows
from bridge.datasets.class_count import with_classes_for
from bridge.datasets.splits import SplitChoice, choose_split, file_splits, resolve_split
from bridge.evaluation.class_order import in_models_order
from bridge.evaluation.file_targets import target_order, with_file_targets
from bridge.evaluation.on_graph import predictions_on
from bridge.evaluation.row_order import check_rows_are_clear
from bridge.evaluation.split_checks import replacement_warnings, with_split_checked
from bridge.io.columns import as_texts
from bridge.io.labels import classes_called
from bridge.io.predictions.classes import Classified, classify
from bridge.io.predictions.fit import echoes_scores
from bridge.io.predictions.matching import match_classes
from bridge.io.predictions.reader import Outputs
from bridge.io.times import unknown_times


def aligned_with(dataset: Dataset, outputs: Outputs, name: str, choice: SplitChoice) -> Run:
    _check_rows_fit(dataset, outputs, name)
    rows, nodes = _graph_rows(outputs, name, dataset), dataset.nodes
    check_rows_are_clear(outputs, rows, name, dataset)
    times, groups = nodes.times, nodes.groups
    if outputs.times is not None:
        is_alike = times is not None and times.dtype == outputs.times.dtype
        times = np.array(times) if is_alike else unknown_times(dataset.n_nodes, outputs.times.dtype)
        times[rows] = outputs.times
    # The dataset's groups also cover the nodes that the file lacks, and a split by group depends on those.
    if outputs.groups is not None and (groups is None or as_texts(groups[rows]) != as_texts(outputs.groups)):
        groups = _spread(outputs.groups, rows, dataset.n_nodes)
    if choice.by:
        choice = SplitChoice(ready=choice.on(dataset.with_nodes(times=times, groups=groups)))
    return replace(_on_its_split(dataset, outputs, name, rows, choice), times=times, groups=groups)


def _on_its_split(dataset: Dataset, outputs: Outputs, name: str, rows: np.ndarray, choice: SplitChoice) -> Run:
    if outputs.task != "classification":
        dataset = with_file_targets(dataset, outputs, rows, name)
    elif outputs.kind != "classes":
        fitted = with_classes_for(dataset, outputs.values.shape[1:], _given_parts(dataset, outputs, rows, choice))
        dataset = dataset if _predicts_a_gap(outputs, fitted, dataset) else fitted
    resolved = resolve_split(dataset, name, choice, file_splits(outputs.splits, name))
    outputs = replace(outputs, notes=[*outputs.notes, *resolved.notes])
    if resolved.is_own:
        wanted = choice.index if resolved.split.index is None else resolved.split.index
        own = _among_datasets(dataset, resolved.split, rows, wanted)
        if own.index is None:
            check_split_is_clear(outputs, choice)
        if len(outputs.splits) == 1 and choice.index not in (None, own.index):
            raise MismatchError(
                f"{name} holds a split of its own, which is not split {choice.index} of {dataset.name}.",
                "To count the file's, leave the split on automatic. To count the dataset's, ignore the file's.",
                options=["--split-index", "--split-column none"],
            )
        run = _score_on(dataset, outputs, name, rows, own)
        whole = own.parts if own.index is None else dataset.splits[own.index]
        return replace(run, train_nodes=whole.get("train", run.train_nodes))
    if not resolved.is_given:
        check_split_is_clear(outputs, choice)
    run = _score_on(dataset, outputs, name, rows, resolved.split)
    if outputs.splits:
        return run.with_warnings(replacement_warnings(run, rows[outputs.sole_train_rows]))
    return with_split_checked(run, dataset, resolved.split, is_given=resolved.is_given)


def _check_rows_fit(dataset: Dataset, outputs: Outputs, name: str) -> None:
    if outputs.level != "node":
        raise MismatchError(
            f"The rows of {name} are graphs, which bring their own labels and split.",
            "Leave out the dataset, or say that they are nodes.",
            options=["--level node"],
        )
    if outputs.task != "classification" and dataset.node_type_is_assumed and dataset.graph.is_typed:
        raise AmbiguousError(
            f"No type of {dataset.name} has labels or a split, so the rows of {name} could be of any.",
            "Choose the type that was predicted.",
            options=[f"--node-type {node_type}" for node_type in list(dataset.graph.node_tables)[:12]],
        )
    if outputs.task == "classification" and not dataset.class_names:
        if dataset.targets:
            dataset.check_has_classes()
        raise MissingError(
            f"The rows of {name} were read as nodes, but those of {dataset.name} have no classes to score against.",
            "Add those to the graph or, if the rows are pairs, choose their two columns.",
            options=["--pairs A,B"],
        )


def _predicts_a_gap(outputs: Outputs, fitted: Dataset, stored: Dataset) -> bool:
    """A model that took the labels 1 and 2 as places never predicts 0. One that does has the classes 1, 2 and 3."""
    gaps = [place for place, name in enumerate(fitted.class_names) if name not in stored.class_names]
    if not gaps or outputs.values.shape[1] == 1:
        return False
    predicted = outputs.values[usable_rows(outputs.values)].argmax(axis=1)
    return bool(np.isin(predicted, gaps).sum() > 0.1 * len(predicted))


def _given_parts(dataset: Dataset, outputs: Outputs, rows: np.ndarray, choice: SplitChoice) -> Parts | None:
    if choice.replaces_own:
        return choice.on(dataset).parts
    if not outputs.splits:
        return None
    return {part: rows[np.concatenate([parts[part] for parts in outputs.splits])] for part in outputs.splits[0]}


def check_split_is_clear(outputs: Outputs, choice: SplitChoice) -> None:
    if outputs.split_ambiguity and not choice.replaces_own:
        raise outputs.split_ambiguity


def _score_on(dataset: Dataset, outputs: Outputs, name: str, rows: np.ndarray, split: Split) -> Run:
    if _states_its_classes(outputs, dataset):
        return _scored(dataset, outputs, name, rows, split)
    return in_models_order(
        lambda numbered: _scored(numbered, outputs, name, rows, split), dataset, may_be_untrained=False
    )


def _states_its_classes(outputs: Outputs, dataset: Dataset) -> bool:
    """What a file says by labels or by names is never overruled by a better fit."""
    if outputs.class_names or outputs.values.dtype.kind == "T":
        return True
    if outputs.labels is not None:  # names say nothing of how predicted classes are numbered
        return outputs.kind != "classes" or outputs.labels.dtype.kind != "T"
    suffixes = outputs.score_columns.suffixes
    return suffixes != number_names(len(suffixes)) and any(classes_called(end, dataset.class_names) for end in suffixes)


def _scored(dataset: Dataset, outputs: Outputs, name: str, rows: np.ndarray, split: Split) -> Run:
    notes, warnings = list(outputs.notes), list(outputs.warnings)
    if outputs.task == "classification":
        classified = classify(outputs, dataset.class_names, dataset.labels[rows])
        if _labels_only_echo(outputs.label_column, classified, dataset.labels[rows]):
            classified = replace(classified, labels=None)
            notes.append(
                f"{outputs.label_column} only repeats the predictions, so the labels of {dataset.name} were used"
            )
        matched = match_classes(classified, dataset.labels[rows], dataset.class_names, name, dataset.name)
        notes, warnings = [*notes, *matched.notes], [*warnings, *classified.warnings, *matched.warnings]
        scores, class_names = matched.scores, matched.class_names
    else:
        assert dataset.targets is not None
        class_names, values = dataset.targets.names, outputs.values[:, target_order(outputs, dataset.targets)]
        scores = Scores(values, outputs.kind, len(class_names))
    if outputs.edges is not None:
        notes.append(f"the edges of {dataset.name} used instead")
    origin = Origin(name, "scored", notes=tuple(notes), warnings=tuple(warnings))
    scores = replace(scores, values=_spread(scores.values, rows, dataset.n_nodes))
    embeddings = None if outputs.embeddings is None else _spread(outputs.embeddings, rows, dataset.n_nodes)
    present = np.zeros(dataset.n_nodes, dtype=bool)
    present[rows] = True
    run = predictions_on(dataset, split, scores, origin, embeddings, present)
    columns = {column: _spread(values, rows, dataset.n_nodes) for column, values in outputs.columns.items()}
    return replace(run, class_names=class_names, columns=dataset.nodes.columns | columns)


def _labels_only_echo(column: str | None, classified: Classified, ours: np.ndarray) -> bool:
    """Say whether a file's labels repeat its predictions, and differ from `ours` by more than their numbering."""
    if not column or (theirs := classified.labels) is None:
        return False
    both = (theirs != UNLABELLED) & (ours != UNLABELLED)
    n_pairs = len(np.unique(theirs[both] * (ours.max() + 1) + ours[both]))
    differ = n_pairs > min(len(np.unique(theirs[both])), len(np.unique(ours[both])))
    return differ and echoes_scores(column, classified.scores, theirs, {})


def _graph_rows(outputs: Outputs, name: str, dataset: Dataset) -> np.ndarray:
    """Return the graph's row for each of the file's rows."""
    n_rows = len(outputs.values)
    if outputs.ids is not None and not (outputs.ids_are_row_numbers and n_rows != dataset.n_nodes):
        return rows_of(outputs.ids, dataset.ids, name, dataset.name)
    if n_rows != dataset.n_nodes:
        raise MismatchError(
            f"{name} has {counted(n_rows, 'row')}, but {dataset.name} has {counted(dataset.n_nodes, 'node')}.",
            "Check the dataset, and save scores for every node or add a node_id column.",
        )
    if not outputs.in_graph_order:
        check_no_unused_ids(outputs.columns, dataset.ids, name)
    return np.arange(n_rows)


def _among_datasets(dataset: Dataset, own: Split, rows: np.ndarray, likeliest: int | None) -> Split:
    """Return the file's split in the graph's rows. It has an index only if it equals one of the dataset's."""
    parts = {part: np.sort(rows[members]) for part, members in own.parts.items()}
    comparable = np.zeros(dataset.n_nodes, dtype=bool)
    comparable[rows] = dataset.targets.labelled[rows] if dataset.targets else True
    for i in sorted(range(len(dataset.splits)), key=lambda i: i != likeliest):
        known = choose_split(dataset, i)
        if parts.keys() <= known.parts.keys() and all(
            comparable[np.setxor1d(members, known.parts[part], assume_unique=True)].sum() == 0
            for part, members in parts.items()
        ):
            description = f"{own.description}, which equals {known.description}"
            return Split({part: known.parts[part] for part in parts}, description, "own", i)
    in_place = f", in place of that of {dataset.name}" if dataset.splits else ""
    return Split(parts, own.description + in_place, "own")


def _spread(values: np.ndarray, rows: np.ndarray, n_nodes: int) -> np.ndarray:
    """Put each of the file's rows at its node. Nodes that the file lacks get NaN, or empty text."""
    if len(rows) == n_nodes:
        return values if (np.diff(rows) == 1).all() else values[np.argsort(rows)]
    dtype = values.dtype if values.dtype.kind in "fT" else np.dtype(np.float64)
    spread = np.full((n_nodes, *values.shape[1:]), "" if dtype.kind == "T" else np.nan, dtype=dtype)
    spread[rows] = values
    return spread
