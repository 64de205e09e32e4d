"""Train a config on a dataset, and return its checkpoint, its run and its curves."""

import threading
from dataclasses import asdict, dataclass

import numpy as np
import torch

from bridge.checkpoints.trained_format import SavedModel
from bridge.checkpoints.training_data import TrainingData
from bridge.core import Dataset, InputError, Origin, Predictions, Scores, counted
from bridge.datasets.class_count import without_idle_classes
from bridge.evaluation.on_pairs import pairs_on
from bridge.models.devices import choose_device, on_device
from bridge.models.networks import Network
from bridge.training.config import checked, config_record, default_name
from bridge.training.curves import TrainingResult, Watcher
from bridge.training.loop import Schedule, run_epochs
from bridge.training.objective import PlanObjective, check_step_size, check_trainable
from bridge.training.options import TrainConfig
from bridge.training.prepared import Prepared
from bridge.training.problems import build_problem


@dataclass(frozen=True, eq=False)
class Trained:
    checkpoint: bytes
    run: Predictions
    curves: TrainingResult


def train_with_config(
    dataset: Dataset,
    config: TrainConfig,
    *,
    device: str = "auto",
    watcher: Watcher | None = None,
    stop: threading.Event | None = None,
) -> Trained:
    """Train until the epochs or the patience run out or `stop` is set, and keep the epoch that was best on val."""
    wanted_device, config = choose_device(device), checked(config, dataset)
    task = config.training_task
    if task.labels and task.level == "node" and not config.as_numbers:
        dataset = without_idle_classes(dataset)
    prepared = Prepared(problem := build_problem(dataset, config), config)
    check_trainable(problem)
    prepared.weight_shapes()  # refuses a model that is too large, before it takes any memory
    check_step_size(prepared)
    schedule = Schedule(config.epochs, config.lr, config.weight_decay, patience=config.patience, best_by=config.best_by)

    def attempt(where: torch.device) -> tuple[Network, TrainingResult, Predictions]:
        network = prepared.network().to(where)
        curves = run_epochs(network, PlanObjective(prepared, network, where), schedule, watcher, stop)
        origin = Origin(default_name(config, dataset), "verified", epoch=curves.best_epoch)
        return network, curves, run_of(network, prepared, dataset, origin, where)

    (network, curves, run), device_words = on_device(attempt, wanted_device)
    curves.device, n_epochs = device_words, len(curves.train_loss)
    stopped = curves.cut_short or (stop is not None and stop.is_set() and n_epochs < config.epochs)
    when = "within the first epoch" if curves.cut_short else f"after {counted(n_epochs, 'epoch')}"
    run = stopped_by_hand(run, when) if stopped else run
    saved = SavedModel(
        weights=network.state_dict(),
        statistics=prepared.statistics,
        parts=problem.split.parts,
        pairs=problem.pairs,
        plan=asdict(config),
        dataset=dataset.name,
        digest=dataset.content_digest,
        n_features=0 if problem.graph.nodes.features is None else dataset.n_features,
        target_kind=problem.targets.kind,
        target_names=list(problem.targets.names),
        split_description=problem.split.description,
        split_index=problem.split.index,
        epoch=curves.best_epoch,
        stopped_by_hand=stopped,
        data=TrainingData.of(dataset, problem.split.parts if task.labels and task.level != "edge" else {}),
    )
    return Trained(saved.as_bytes(), run.with_origin(device=device_words), curves)


def stopped_by_hand(run: Predictions, when: str) -> Predictions:
    notes, model = (*run.origin.notes, f"stopped by hand {when}"), run.origin.model or {}
    return run.with_origin(notes=notes, model=model | {"stopped_by_hand": True})


def run_of(network: Network, prepared: Prepared, dataset: Dataset, origin: Origin, device: torch.device) -> Predictions:
    """Predict every item. The dataset, the split and the model in `origin` are filled in here."""
    problem, targets = prepared.problem, prepared.problem.targets
    values, embeddings = prepared.predict(network, device)
    if not np.isfinite(values).all():
        hint = "Train with a lower lr, or standardise the features."
        raise InputError("The model's outputs are not all finite.", hint, options=["--lr", "--features standardise"])
    run = Predictions(
        scores=Scores(values, "values" if targets.kind == "regression" else "logits", len(targets.names)),
        labels=targets.values,
        splits=problem.parts,
        ids=problem.ids,
        class_names=targets.names,
        origin=origin,
        train_nodes=problem.parts.get("train", np.zeros(0, dtype=np.int64)),
        edges=dataset.edges.index if problem.level == "node" else None,
        embeddings=embeddings,
        columns=problem.columns,
        level=problem.level,
        target_kind=targets.kind,
    )
    run = pairs_on(dataset, run) if problem.level == "edge" else run
    return run.with_origin(
        dataset=dataset.name,
        split=problem.split.description,
        split_index=problem.split.index,
        notes=(*origin.notes, *_notes(prepared, dataset)),
        model={"layers": network.describe(), "plan": config_record(prepared.config, dataset)},
    )


def _notes(prepared: Prepared, dataset: Dataset) -> list[str]:
    config, problem = prepared.config, prepared.problem
    n_unlabelled = int((~problem.targets.labelled).sum())
    n_outside = len(problem.ids) - n_unlabelled - sum(map(len, problem.parts.values()))
    remarks = {
        f"{counted(n_unlabelled, f'unlabelled {problem.level}')} left out": n_unlabelled > 0,
        f"{counted(n_outside, problem.level)} in no split left out": n_outside > 0,
        "class weights move the probabilities towards the rare classes": config.class_weights,
        "cycle counts and degrees determine the target, so this shows only that a model can learn the formula": (
            "cycles" in config.features and config.measure is not None and config.measure.giveaway == "clustering"
        ),
    }
    # The features of a node table are found by their names or their numbers, so the result says which they are.
    uses_features = problem.graph.nodes.features is not None
    feature_notes = [note for note in dataset.notes if uses_features and note.startswith("features from ")]
    return [*feature_notes, *problem.notes, *(remark for remark, applies in remarks.items() if applies)]
