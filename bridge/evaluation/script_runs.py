"""Turn what a script evaluated into a run."""

from dataclasses import replace

import numpy as np

from bridge.capture.messages import Items, Moment, Recording, Script
from bridge.core import NO_ROWS, Dataset, MissingError, Origin, Parts, Run, Scores, Targets
from bridge.core.graph_types import flattened
from bridge.core.scores import Kind
from bridge.core.targets import number_names
from bridge.core.task import LINK_CLASSES
from bridge.core.validation import check_cells, check_finite, labelled_rows, usable_rows
from bridge.evaluation.unlabelled import with_unlabelled

SAVE_OUTPUTS = "Save the outputs from the script with bridge.export, or record its next training with bridge-eval run."


def run_of_items(items: Items, outputs: np.ndarray, origin: Origin, parts: Parts | None = None) -> Run:
    """The dataset, the model and the device in `origin` are filled in here. `parts` replace the script's."""
    parts, labelled, names = items.parts if parts is None else parts, labelled_rows(items.labels), _target_names(items)
    splits = {name: kept for name, rows in parts.items() if len(kept := rows[labelled[rows]])}
    if not splits:
        raise MissingError(f"The script of {origin.name} has no labelled row in any split.", "Check its labels.")
    counted, what = np.concatenate(list(splits.values())), f"The outputs of {origin.name}"
    if items.labels.ndim == 1:
        check_finite(outputs, counted, what)
    else:
        check_cells(outputs, items.labels, counted, what)
    origin = replace(
        origin,
        dataset=items.dataset_name,
        model={"layers": items.layers},
        device="CPU" if items.device == "cpu" else "GPU",
        notes=(*origin.notes, *items.notes),
        plain_rows=items.level is None,
    )
    run = Run(
        scores=scores_of(items, outputs),
        labels=items.labels,
        splits=splits,
        ids=items.ids,
        class_names=names,
        origin=origin,
        train_nodes=parts.get("train", NO_ROWS),
        edges=items.edges,
        columns=items.columns,
        level=items.level or "node",
        target_kind=items.kind,
        groups=items.groups,
        node_ids=np.arange(items.n_nodes) if items.level == "edge" and items.edges is not None else None,
        dataset=dataset_of(items, parts),
    )
    if items.graph:
        flat = run.dataset.flat if run.dataset else flattened(items.graph, items.node_type, items.relation)
        run = replace(run, edges=flat.edges, node_ids=flat.ids, types=flat.types)
    return with_unlabelled(run, parts)


def scores_of(items: Items, outputs: np.ndarray) -> Scores:
    """A model may end in a sigmoid or a softmax of its own."""
    given = outputs[usable_rows(outputs)]
    are_fractions = bool(((given >= 0) & (given <= 1)).all())
    if items.kind == "classification" and items.n_outputs > 1:
        are_probabilities = are_fractions and np.allclose(given.sum(axis=1), 1, atol=1e-2)
    else:
        are_probabilities = are_fractions and not items.are_logits
    kind: Kind = "values" if items.kind == "regression" else "probabilities" if are_probabilities else "logits"
    return Scores(outputs, kind, len(_target_names(items)))


def dataset_of(items: Items, parts: Parts) -> Dataset | None:
    """Of nodes, with the features and the edges that the model was given."""
    if items.level not in ("node", None) or not (items.are_numbered or items.edges is not None or items.graph):
        return None
    targets = Targets(items.kind, items.labels, _target_names(items))
    return Dataset(
        items.dataset_name or "the script's graph", items.whole_graph, targets, (parts,), node_type=items.node_type
    )


def has_learnt(predicted: np.ndarray, labels: np.ndarray) -> bool:
    """At least halfway from always guessing the largest class to being always right."""
    return bool((predicted == labels).mean() >= (1 + np.bincount(labels).max() / len(labels)) / 2)


def _target_names(items: Items) -> tuple[str, ...]:
    if items.kind != "classification":
        return ("target",) if items.n_outputs == 1 else tuple(f"target {i}" for i in range(items.n_outputs))
    return LINK_CLASSES if items.level == "edge" and items.n_outputs == 1 else number_names(max(items.n_outputs, 2))


def recorded_run(recording: Recording, script: Script, name: str) -> Run:
    def run_at(moment: Moment) -> Run:
        origin = Origin(name, "scored", split=f"that of {script.name}", epoch=moment.epoch)
        return replace(run_of_items(moment.items, moment.outputs, origin), curves=recording.curves)

    return replace(run_at(recording.shown), other_epoch=recording.other and run_at(recording.other))
