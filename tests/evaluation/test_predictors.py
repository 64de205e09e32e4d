"""A run keeps its model, which gives the run's scores again, and those of a changed graph."""

import numpy as np
import pytest
import torch

from bridge.core import UnsupportedError
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.evaluation.reloading import load_predictor
from bridge.evaluation.trained import train_with_config
from bridge.io.source import Source
from bridge.models import GCN
from bridge.training.options import TrainConfig
from bridge.workspace.storage import read_run, write_run
from tests.checkpoints.making import dense_adjacency, plain_recipe, random_graph, randomised, saved
from tests.graphs import communities

DATASET, MODEL = random_graph(), randomised(GCN(10, 8, 3, 1, 0.5))
FEWER_EDGES = DATASET.with_edges(index=DATASET.edges.index[:, DATASET.edges.index.min(axis=0) > 9])


def by_hand(dataset):
    matrix, (first, second) = dense_adjacency(dataset, loops=True), MODEL.layers
    hidden = (matrix @ torch.tensor(dataset.features) @ first.weight + first.bias).relu()
    return matrix @ hidden @ second.weight + second.bias


def evaluated(**options):
    return evaluate_checkpoint(saved(MODEL.state_dict()), DATASET, choices=plain_recipe(self_loops=True), **options)


@pytest.mark.parametrize("factory", [None, lambda: GCN(10, 8, 3, 1, 0.5)], ids=["rebuilt", "own class"])
def test_a_checkpoints_predictor_runs_on_its_graph_and_on_a_changed_one(factory):
    run = evaluated(factory=factory)
    np.testing.assert_allclose(run.predictor.predict(run.dataset).values, run.scores.values, atol=1e-6)
    np.testing.assert_allclose(run.predictor.predict(FEWER_EDGES).values, by_hand(FEWER_EDGES), atol=1e-5)
    assert run.predictor.description["sources"]["self_loops"] == "user"
    assert (run.predictor.checkpoint() is None) == (factory is not None)


def test_its_columns_follow_the_classes_of_the_dataset_that_it_is_given():
    output = evaluated().predictor.predict(DATASET.with_classes(class_names=("c", "a", "b")))
    np.testing.assert_allclose(output.values, by_hand(DATASET)[:, [2, 0, 1]], atol=1e-5)


def test_a_saved_run_keeps_the_spec_and_the_weights(tmp_path):
    write_run(run := evaluated(), tmp_path / "run")
    predictor = read_run(tmp_path / "run").predictor
    np.testing.assert_allclose(predictor.predict(FEWER_EDGES).values, by_hand(FEWER_EDGES), atol=1e-5)
    assert predictor.description == run.predictor.description
    with pytest.raises(UnsupportedError, match="saved run"):  # its guesses must not pass for knowledge
        evaluate_checkpoint(Source.at(tmp_path / "run" / "checkpoint.pt"), DATASET)


def test_each_candidate_has_a_predictor_of_its_own():
    run = evaluate_checkpoint(saved(MODEL.state_dict()), DATASET)
    assert len(run.candidate_runs) > 1
    for candidate in run.candidate_runs:
        np.testing.assert_allclose(candidate.predictor.predict(DATASET).values, candidate.scores.values, atol=1e-5)


@pytest.mark.parametrize("task", ["node", "link", "pagerank"])
def test_a_trained_model_predicts_again_before_and_after_it_is_stored(task):
    run = train_with_config(communities(), TrainConfig(task=task, epochs=2, width=8, norm="batch")).run
    changed = run.dataset.with_nodes(features=run.dataset.features * 0.5)
    for predictor in (run.predictor, load_predictor(Source("model.pt", run.predictor.checkpoint()))):
        np.testing.assert_allclose(predictor.predict(run.dataset).values, run.scores.values, atol=1e-6)
        assert not np.allclose(predictor.predict(changed).values, run.scores.values)
        assert predictor.description["plan"]["task"] == task
