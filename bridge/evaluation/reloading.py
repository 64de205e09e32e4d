"""Run a checkpoint that was trained here again, replaying its augmentation with the statistics that it stored."""

from dataclasses import replace

from bridge.checkpoints.reordering import parts_among
from bridge.checkpoints.trained_format import SavedModel
from bridge.checkpoints.training_data import Match, damaged
from bridge.core import Dataset, Option, Origin, Parts, Predictions, Question, Split, some
from bridge.core.errors import InputError, MismatchError, MissingError, UnsupportedError
from bridge.core.questions import SPLIT
from bridge.core.splits import agrees
from bridge.datasets.links import pair_keys
from bridge.evaluation.as_trained import with_match
from bridge.evaluation.split_doubts import split_question
from bridge.evaluation.trained import run_of, stopped_by_hand
from bridge.models.devices import choose_device, on_device
from bridge.training.config import checked, has_own_splits, uses_own_features
from bridge.training.options import FIRST_FIELDS, OPTIONS, TrainConfig
from bridge.training.prepared import Prepared
from bridge.training.problems import Problem, build_problem


def evaluate_saved(
    saved: SavedModel, file_name: str, dataset: Dataset, split: Split | None = None, device: str = "auto"
) -> Predictions:
    """Take the model and the dataset as `matched` returns them.

    With no `split`, use the saved one on the data that the model was trained on, and the first on any other.
    """
    wanted_device, config = choose_device(device), _config(saved, file_name, dataset)
    if (match := saved.match) is None:
        raise ValueError("the checkpoint was not matched with the dataset")
    problem = _problem(saved, match, file_name, dataset, config, split)
    if not problem.parts:
        raise MissingError(
            f"{dataset.name} has no labelled {problem.level} in any split.", "Check the labels and the split."
        )
    prepared = Prepared(problem, config, saved.statistics)
    if {name: scale.shape[1] for name, scale in saved.statistics.items()} != prepared.statistic_widths:
        raise damaged(file_name, "its statistics do not fit its plan")
    if {key: weight.shape for key, weight in saved.weights.items()} != prepared.weight_shapes():
        raise damaged(file_name, "its weights do not fit its plan")
    network = prepared.network()
    network.load_state_dict(saved.weights)
    origin = Origin(file_name, "verified", epoch=saved.epoch)
    run, device_words = on_device(lambda where: run_of(network, prepared, dataset, origin, where), wanted_device)
    run = stopped_by_hand(run, "in training") if saved.stopped_by_hand else run
    match = replace(match, seen=_seen_items(saved, match, problem, dataset))
    question = _split_question(dataset, config, match.doubt)
    return with_match(run.with_origin(device=device_words), match, question, is_split_given=split is not None)


def _config(saved: SavedModel, file_name: str, dataset: Dataset) -> TrainConfig:
    """A field that came after the checkpoint was saved takes its default."""
    if unknown := sorted(saved.plan.keys() - OPTIONS.keys()):
        message = f"{file_name} was saved by a newer bridge-eval, with {some(unknown)}."
        raise UnsupportedError(message, "Upgrade to open it.")
    if lacking := sorted(FIRST_FIELDS - saved.plan.keys()):
        raise damaged(file_name, f"its plan lacks {some(lacking)}")
    try:
        config = TrainConfig(**saved.plan)
    except InputError as error:
        raise damaged(file_name, error.diagnostic.message.removesuffix(".")) from error
    if not (task := config.training_task).suits(dataset):
        raise MismatchError(
            f"{file_name} was trained on {saved.dataset[:80]} for the task {task.title!r}, which {dataset.name} "
            "does not allow.",
            "Choose that dataset.",
            options=["--dataset"],
        )
    if not saved.n_features and uses_own_features(config, dataset):
        config = replace(config, own_features=False)
    if saved.version == 1 and dataset.features is not None and dataset.features.min(initial=0) < 0:
        # Version 1 divided by the sum of absolute values. Without negative features, the two steps are the same.
        config = replace(
            config, features=tuple(step.replace("row-normalise", "l1-normalise") for step in config.features)
        )
    fitted = checked(replace(config, split_index=0), dataset)
    return replace(fitted, split_index=config.split_index)


def _problem(
    saved: SavedModel, match: Match, file_name: str, dataset: Dataset, config: TrainConfig, split: Split | None
) -> Problem:
    if split is not None and config.training_task.level == "edge":
        if match.keeps_split or (split.index is None and split.source != "none"):
            raise MismatchError(
                f"{file_name} predicts edges, and carries its own split of them.", "Leave the split on automatic."
            )
        return build_problem(dataset, replace(config, split_index=split.index or 0))
    if split is None and match.keeps_split:
        return build_problem(dataset, config, _saved_split(saved, file_name, dataset), saved.pairs)
    return build_problem(dataset, replace(config, split_index=0) if has_own_splits(config, dataset) else config, split)


def _saved_split(saved: SavedModel, file_name: str, dataset: Dataset) -> Split:
    """The saved description may name one of the dataset's splits, which it then must still be."""
    index, description = saved.split_index, saved.split_description[:200]
    if index is not None:
        is_current = 0 <= index < len(dataset.splits) and agrees(saved.parts, dataset.splits[index])
    else:  # generated, or else the dataset's own with a val that was set aside
        test = {name: rows for name, rows in saved.parts.items() if name == "test"}
        is_current = "generated" in description or any(agrees(test, parts) for parts in dataset.splits)
    if is_current:
        return Split(saved.parts, description, "own", index)
    return Split(saved.parts, f"the split saved in {file_name}", "own")


def _seen_items(saved: SavedModel, match: Match, problem: Problem, dataset: Dataset) -> Parts:
    """Turn the saved rows into the problem's, where its items are pairs that it made itself."""
    if problem.source is not None:
        return replace(problem, split=replace(problem.split, parts=match.seen)).parts
    if problem.pairs is None or saved.pairs is None:
        return match.seen
    return parts_among(pair_keys(problem.pairs, dataset.n_nodes), pair_keys(saved.pairs, dataset.n_nodes), match.seen)


def _split_question(dataset: Dataset, config: TrainConfig, look_for: str) -> Question:
    if config.training_task.level != "edge":
        return split_question(dataset, look_for)
    option = Option("0", "Yes: generate a split of its edges", "--split-index 0")
    return Question(SPLIT, f"Are the edges of {dataset.name} all new to the model?", look_for, (option,))
