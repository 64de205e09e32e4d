"""Run a checkpoint that was trained here again, replaying its augmentation with the statistics that it stored."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from bridge.checkpoints.matching import Match, parts_among
from bridge.checkpoints.own_format import Metadata, OwnCheckpoint, damaged, read_own_checkpoint
from bridge.checkpoints.predictors import GraphPredictor, PairPredictor, SpecPredictor
from bridge.checkpoints.typed_matching import matched_with_types
from bridge.core import (
    Dataset,
    InputError,
    MismatchError,
    MissingError,
    Origin,
    Parts,
    Predictions,
    Predictor,
    Run,
    Split,
    some,
)
from bridge.core.errors import newer_version
from bridge.core.predictor import ModelDescription, ModelOutput
from bridge.core.splits import agrees
from bridge.datasets.link_splits import Links
from bridge.datasets.links import pair_keys
from bridge.datasets.splits import SplitChoice, resolve_split
from bridge.evaluation.as_trained import run_of, stopped_by_hand, with_match
from bridge.evaluation.fields import described
from bridge.evaluation.split_checks import edge_split_question, split_question
from bridge.io.source import Source
from bridge.io.torch_files import load_entries
from bridge.models.devices import choose_device, on_device
from bridge.training.config import applicable, checked, choices_for, has_own_splits, uses_own_features
from bridge.training.options import FIRST_FIELDS, OPTIONS, TrainConfig
from bridge.training.prepared import Prepared
from bridge.training.problem import Problem
from bridge.training.problems import build_problem


@dataclass(frozen=True, eq=False)
class TrainedPredictor:
    own: OwnCheckpoint
    source: Source

    @property
    def description(self) -> ModelDescription:
        return cast(ModelDescription, {"plan": self.own.metadata.config} | self.own.metadata.description)

    def prepared(self, dataset: Dataset) -> tuple[Match, Prepared]:
        """The caller vouches for the dataset, as a user does by choosing a split."""
        return _prepared(self.own, self.source.name, dataset, None, given={})

    def prepared_for(self, run: Predictions, dataset: Dataset) -> tuple[Match, Prepared]:
        """On another graph than that of training, the run's links may have been drawn with another seed."""
        match, prepared = self.prepared(dataset)
        if not prepared.problem.is_links or match.keeps_split:
            return match, prepared
        split = replace(prepared.problem.split, parts=run.splits)
        return match, replace(prepared, problem=build_problem(match.dataset, prepared.config, split, run.pair_ends))

    def predict(self, dataset: Dataset, device: str = "auto") -> ModelOutput:
        match, prepared = self.prepared(dataset)
        output, _ = on_device(partial(prepared.predict, prepared.model(match.own.weights)), choose_device(device))
        names, order = prepared.problem.targets.names, match.output_order
        return output if order is None else output.in_order_of(tuple(names[i] for i in order), names)

    def checkpoint(self) -> bytes:
        return self.source.read()


def load_predictor(source: Source) -> Predictor:
    """Open what `Predictor.checkpoint` gave."""
    own = read_own_checkpoint(load_entries(source), source.name)
    if own and own.metadata.config is not None:
        return TrainedPredictor(own, source)
    if not (own and own.metadata.spec):
        raise damaged(source.name, "it describes no model")
    names, description = own.metadata.target_names, cast(ModelDescription, own.metadata.description)
    spec = own.metadata.spec
    if own.pairs is None:
        kind = SpecPredictor if spec.head is None else GraphPredictor
        return kind(names, own.parts.get("train"), spec, own.weights, description=description)
    try:
        return PairPredictor(
            names, None, spec, own.weights, Links.from_rows(own.pairs, own.parts), description=description
        )
    except KeyError as error:
        raise damaged(source.name, "its split of the links cannot be read") from error


def evaluate_trained(own: OwnCheckpoint, source: Source, dataset: Dataset, split: Split | None, device: str) -> Run:
    """With no `split`, use the saved one on the data that the model was trained on, and the first on any other."""
    match, prepared = _prepared(own, source.name, dataset, split, split.parts if split else None)
    model, origin = prepared.model(match.own.weights), Origin(source.name, "verified", epoch=own.metadata.epoch)
    run, device_words = on_device(partial(run_of, model, prepared, match.dataset, origin), choose_device(device))
    run = replace(described(run).with_origin(device=device_words), predictor=TrainedPredictor(own, source))
    run = stopped_by_hand(run, "in training") if own.metadata.stopped_by_hand else run
    match = replace(match, seen=_seen_items(match, prepared.problem))
    ask = edge_split_question if run.level == "edge" else split_question
    return with_match(run, match, ask(dataset, match.why_unknown), is_split_given=split is not None)


def _prepared(
    own: OwnCheckpoint, file_name: str, dataset: Dataset, split: Split | None, given: Parts | None
) -> tuple[Match, Prepared]:
    config = _config(own.metadata, file_name, dataset)
    match = matched_with_types(own, file_name, dataset, given)
    if not own.metadata.n_features and uses_own_features(config, match.dataset):
        config = replace(config, own_features=False)
    config = _with_trained_weights(config, own.metadata, file_name, match.dataset)
    if config.split_by not in choices_for("split_by", config, match.dataset):
        if config.task == "link" and config.split_by == "time" and match.keeps_split:
            raise MismatchError(
                f"{file_name} was tested on the graph as it was when train ended, and the edges of {dataset.name} "
                "have no times to cut it by.",
                "Name their column.",
                options=["--dataset-time"],
            )
        config = replace(config, split_by="none")
    config = replace(checked(replace(config, split_index=0), match.dataset), split_index=config.split_index)
    problem = _problem(match, file_name, config, split)
    if not problem.parts:
        raise MissingError(
            f"{dataset.name} has no labelled {problem.level} in any split.", "Check the labels and the split."
        )
    prepared = Prepared(problem, config, own.statistics)
    if {name: scale.shape[1] for name, scale in own.statistics.items()} != prepared.statistic_widths:
        raise damaged(file_name, "its statistics do not fit its plan")
    if {key: weight.shape for key, weight in match.own.weights.items()} != prepared.weight_shapes():
        raise damaged(file_name, "its weights do not fit its plan")
    return match, prepared


def _with_trained_weights(config: TrainConfig, metadata: Metadata, file_name: str, dataset: Dataset) -> TrainConfig:
    """The described plan lists only the fields that applied, so it tells whether the edges had weights in training."""
    if not isinstance(plan := metadata.description.get("plan"), dict):
        return config
    if not plan.get("edge_weights"):
        return replace(config, edge_weights=False)
    if "edge_weights" not in applicable(config, dataset):
        raise MismatchError(
            f"{file_name} was trained with edge weights, and {dataset.name} has none.",
            "Name their column.",
            options=["--dataset-weights"],
        )
    return config


def _config(metadata: Metadata, file_name: str, dataset: Dataset) -> TrainConfig:
    """A field that came after the checkpoint was saved takes its default."""
    stored = metadata.config or {}
    if unknown := sorted(stored.keys() - OPTIONS.keys()):
        raise newer_version(f"{file_name}, whose plan has {some(unknown)},")
    if lacking := sorted(FIRST_FIELDS - stored.keys()):
        raise damaged(file_name, f"its plan lacks {some(lacking)}")
    try:
        config = TrainConfig(**stored)
    except InputError as error:
        raise damaged(file_name, error.diagnostic.message.removesuffix(".")) from error
    if not (task := config.training_task).suits(dataset):
        raise MismatchError(
            f"{file_name} was trained on {metadata.dataset[:80]} for the task {task.title!r}, which {dataset.name} "
            "does not allow.",
            "Choose that dataset.",
            options=["--dataset"],
        )
    return config


def _problem(match: Match, file_name: str, config: TrainConfig, split: Split | None) -> Problem:
    own, dataset = match.own, match.dataset
    if split is not None and config.training_task.level == "edge":
        if match.keeps_split or (split.index is None and split.source != "none"):
            raise MismatchError(
                f"{file_name} predicts edges, and carries its own split of them.", "Leave the split on automatic."
            )
        return build_problem(dataset, replace(config, split_index=split.index or 0))
    if split is None and not match.keeps_split:  # new data, of which a file's name says nothing
        return build_problem(dataset, replace(config, split_index=0) if has_own_splits(config, dataset) else config)
    saved = [_saved_split(own, file_name, dataset)] if match.keeps_split else []
    resolved = resolve_split(dataset, file_name, SplitChoice(ready=split), saved)
    return build_problem(dataset, config, resolved.split, own.pairs if resolved.is_own else None)


def _saved_split(own: OwnCheckpoint, file_name: str, dataset: Dataset) -> Split:
    """The saved description may name one of the dataset's splits, which it then must still be."""
    index, description = own.metadata.split_index, own.metadata.split_description[:200]
    if index is not None:
        is_current = 0 <= index < len(dataset.splits) and agrees(own.parts, dataset.splits[index])
    elif "generated" in description:
        return Split(own.parts, description, "generated")
    else:  # the dataset's own, with a val that was set aside
        test = {name: rows for name, rows in own.parts.items() if name == "test"}
        is_current = any(agrees(test, parts) for parts in dataset.splits)
    if is_current:
        return Split(own.parts, description, "own", index)
    return Split(own.parts, f"the split saved in {file_name}", "own")


def _seen_items(match: Match, problem: Problem) -> Parts:
    """Turn the saved rows into the problem's, where its items are pairs that it made itself."""
    if problem.source is not None:
        return replace(problem, split=replace(problem.split, parts=match.seen)).parts
    if problem.pairs is None or match.own.pairs is None:
        return match.seen
    now, then = (pair_keys(pairs, problem.graph.n_nodes) for pairs in (problem.pairs, match.own.pairs))
    return parts_among(now, then, match.seen)
