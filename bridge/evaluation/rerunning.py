"""What it takes to run a result's model again, or what would unlock that. torch is imported only once it is run."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bridge.core import (
    AmbiguousError,
    Dataset,
    InputError,
    MismatchError,
    MissingError,
    Predictions,
    Predictor,
    Run,
    TooLargeError,
)
from bridge.core.questions import SPLIT
from bridge.datasets.catalogue import CATALOGUE
from bridge.evaluation.unsettled import with_questions
from bridge.io.source import Source

if TYPE_CHECKING:
    from bridge.explain.explainer import Explainer

MAX_EXPLAINED_EDGES = 20_000_000
_EVALUATE = "Evaluate the checkpoint on its graph"


def explainer_of(run: Predictions) -> "Explainer":
    """Keep the result: its first explanation runs the model on the whole graph, and the later ones reuse that."""
    if run.edges is not None and run.edges.shape[1] > MAX_EXPLAINED_EDGES:
        message = f"The graph has {run.edges.shape[1]:,} edges, and explanations take up to {MAX_EXPLAINED_EDGES:,}."
        raise TooLargeError(message, "Evaluate the checkpoint on a part of it.")
    predictor = predictor_of(run)
    from bridge.evaluation.networks import networks_of
    from bridge.explain.explainer import Explainer

    return Explainer(run, networks_of(predictor, dataset_of(run), run))


def whatever_the_split(run: Predictions) -> Predictions:
    """An explanation reads no split, so a doubt about that alone is set aside, and with it which rows are train."""
    if not run.is_unsettled or any(question.setting != SPLIT for question in run.origin.questions):
        return run
    models = [run.origin.model or {}, *(candidate.model for candidate in run.candidates)]
    if any("standard-train" in model.get("recipe", {}).values() for model in models):  # features scaled on train
        return run
    return replace(with_questions(run, ()), train_nodes=run.train_nodes[:0])


def why_unrunnable(run: Predictions) -> InputError | None:
    """This is quick, and opens neither the model nor a dataset."""
    if run.is_unsettled:
        questions = run.origin.questions
        first = min(questions, key=lambda question: question.setting == SPLIT)
        return AmbiguousError(
            "The result is unsettled, so this could be of another model than yours.",
            f"{first.text} Answer that first.",
            options=[option.flag for option in first.options],
        )
    if not isinstance(run, Run) or run.predictor is None:
        return MissingError(
            "Only the model's outputs are known here, and this has to run the model again.",
            f"{_EVALUATE}, from its weights alone or with your own class.",
            options=["bridge-eval evaluate", "--model"],
        )
    if not has_dataset(run):
        return MissingError(
            f"This run was saved without the features of {run.origin.scored_dataset}, which the model needs.",
            f"{_EVALUATE} again.",
            options=["bridge-eval evaluate"],
        )
    return None


def predictor_of(run: Predictions) -> Predictor:
    """Return the model as it was rebuilt, trained or given, even where a saved run holds it as a file."""
    if refusal := why_unrunnable(run):
        raise refusal
    from bridge.checkpoints.predictors import RecipePredictor
    from bridge.evaluation.reloading import TrainedPredictor, load_predictor

    assert isinstance(run, Run) and run.predictor is not None
    if isinstance(run.predictor, RecipePredictor | TrainedPredictor):
        return run.predictor
    return load_predictor(Source("checkpoint.pt", run.predictor.checkpoint() or b""))


def has_dataset(run: Predictions) -> bool:
    entry = CATALOGUE.get(run.origin.scored_dataset or "")
    return bool((isinstance(run, Run) and (run.dataset or run.stored_dataset)) or (entry and entry.on_disk))


def dataset_of(run: Predictions) -> Dataset:
    """A saved run keeps a dataset of the user's own, and only the name of a built-in one.

    That is taken if the model gives all the saved scores on it, or, with no model, if it has the same rows.
    """
    if isinstance(run, Run) and run.dataset is not None:
        return run.dataset
    if isinstance(run, Run) and run.stored_dataset is not None:
        return run.stored_dataset()
    if not has_dataset(run):
        raise MissingError(f"The graph of {run.origin.name} is not known here.", "Give it.", options=["--dataset"])
    dataset = CATALOGUE[run.origin.scored_dataset or ""].load()
    predictor = run.predictor if isinstance(run, Run) else None
    if not (_gives_the_scores(predictor, dataset, run) if predictor else _has_the_rows(dataset, run)):
        raise MismatchError(
            f"{dataset.name} as it is here does not give the saved result again.",
            f"{_EVALUATE} again." if predictor else "Score the file again, with its graph.",
            options=["bridge-eval evaluate" if predictor else "bridge-eval score"],
        )
    return dataset


def _gives_the_scores(predictor: Predictor, dataset: Dataset, run: Predictions) -> bool:
    saved = run.scores.values
    found = predictor.predict(dataset).in_order_of(run.class_names, dataset.class_names).values
    return found.shape == saved.shape and np.allclose(found, saved, rtol=0, atol=1e-3 * np.abs(saved).max())


def _has_the_rows(dataset: Dataset, run: Predictions) -> bool:
    if run.level == "edge":
        return run.node_ids is not None and np.array_equal(run.node_ids, dataset.flat.ids)
    labels = dataset.labels if dataset.targets is None else dataset.targets.values
    return np.array_equal(run.ids, dataset.ids) and np.array_equal(run.labels, labels, equal_nan=True)
