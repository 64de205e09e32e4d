"""The properties of a row that results are sliced by and that the item table shows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bridge.analysis import bins
from bridge.analysis.answers import score_columns
from bridge.analysis.pairs import has_pair_graph, pair_structure_of
from bridge.analysis.structure import structure_of
from bridge.core import InputError, Predictions, some


@dataclass(frozen=True)
class Feature:
    applies: Callable[[Predictions], bool]
    values: Callable[[Predictions], np.ndarray]
    binned: Callable[[np.ndarray], bins.Bins]
    counts: bool = False  # whole numbers, held as floats since some are missing


def _has_one_target(run: Predictions) -> bool:
    return run.task.kind == "regression" and run.n_classes == 1


MEASURED = {
    "degree": Feature(lambda run: run.has_node_graph, lambda run: structure_of(run).degree, bins.degree_bins),
    "local homophily": Feature(
        lambda run: run.has_node_graph and run.task.has_classes,
        lambda run: structure_of(run).local_homophily,
        bins.homophily_bins,
    ),
    "distance to train": Feature(
        lambda run: run.has_node_graph and len(run.train_nodes) > 0,
        lambda run: structure_of(run).distance_to_train,
        bins.distance_bins,
        counts=True,
    ),
    "common neighbours": Feature(
        has_pair_graph, lambda run: pair_structure_of(run).common_neighbours, bins.degree_bins
    ),
    "lower degree": Feature(has_pair_graph, lambda run: pair_structure_of(run).degrees[0], bins.degree_bins),
    "higher degree": Feature(has_pair_graph, lambda run: pair_structure_of(run).degrees[1], bins.degree_bins),
    "confidence": Feature(
        # Beside a moved threshold, the likelier class is not the predicted one.
        lambda run: run.scores.has_probabilities and run.task.has_classes and run.scores.threshold == 0.5,
        lambda run: run.scores.confidence,
        bins.probability_bins,
    ),
}
# These are in the item table already, as what was true or predicted.
_OF_TARGETS = {
    "true value": Feature(_has_one_target, lambda run: run.labels[:, 0], bins.column_bins),
    "predicted value": Feature(_has_one_target, lambda run: run.scores.values[:, 0], bins.column_bins),
    "number of labels": Feature(
        lambda run: run.task.kind == "multilabel", lambda run: (run.labels == 1).sum(axis=1), bins.column_bins
    ),
}
_TABLE_COLUMNS = {
    "classification": ["right"],
    "multilabel": ["right", "wrong labels"],
    "regression": ["residual", "error"],
}


def features(run: Predictions) -> list[str]:
    """Name what this run can be sliced by. Until its scores have a threshold, there is no accuracy to slice."""
    if run.scores.needs_threshold:
        return []
    return [*_built_in(run), *["class"] * (run.task.has_classes), *own_columns(run)]


def _built_in(run: Predictions) -> dict[str, Feature]:
    return {name: feature for name, feature in (MEASURED | _OF_TARGETS).items() if feature.applies(run)}


def id_column(run: Predictions) -> str:
    return "id" if run.task.noun == "row" and not run.is_numbered else run.task.noun


def own_columns(run: Predictions) -> dict[str, np.ndarray]:
    """Return the user's columns. One that has the name of a built-in feature or table column gets a suffix."""
    reserved = [*_built_in(run), "class", id_column(run), "split", "true", "predicted", *_TABLE_COLUMNS[run.task.kind]]
    reserved += [*score_columns(run), *[*MEASURED] * (run.task.level == "node")]
    reserved += [
        f"{side} {name}" for side in ("true", "predicted") for name in run.class_names if run.task.kind == "regression"
    ]
    taken = [*reserved, *run.columns]
    return {
        bins.unused_name(name, taken, " (column)") if name in reserved else name: values
        for name, values in run.columns.items()
    }


def feature_bins(run: Predictions, rows: np.ndarray, feature: str) -> bins.Bins:
    """Group counted rows by one of `features(run)`."""
    if feature not in features(run):
        raise InputError(
            f"{run.origin.name} cannot be sliced by {feature!r}.", f"Choose from {some(features(run), 12)}."
        )
    if feature == "class":
        return bins.Bins(run.labels[rows], list(run.class_names))
    if built_in := _built_in(run).get(feature):
        found = built_in.binned(built_in.values(run)[rows])
    else:
        found = bins.column_bins(own_columns(run)[feature][rows])
    if not run.task.is_links or feature == "confidence":
        return found
    # What makes a true pair easy makes a negative hard, so in one slice each would hide the other's mistakes.
    labels = [f"{label}, {name}" for label in found.labels for name in run.class_names]
    return bins.Bins(2 * found.codes.astype(np.int64) + run.labels[rows], labels)
