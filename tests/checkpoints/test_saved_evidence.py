"""Saved scores and Adam's moments narrow the readings down, and those of another epoch do no harm."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from benchmarks import recipes, zoo
from bridge.checkpoints.hyperparameters import saved_settings
from bridge.checkpoints.moments import FirstLayerMoments
from bridge.checkpoints.opening import open_checkpoint
from bridge.checkpoints.runners import Rebuilt
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.models.inputs import Inputs
from tests.checkpoints.making import saved, trained_gcn, word_graph
from tests.checkpoints.test_fitting import GRAPH, trained

WEIGHTS = torch.nn.Linear(3, 2).state_dict()


def lightning(best_epoch):
    state = {
        "monitor": "val/acc",
        "best_model_score": torch.tensor(0.75),
        "best_model_path": f"a/epoch={best_epoch}.ckpt",
    }
    return {"epoch": 4, "callbacks": {"ModelCheckpoint{'monitor': 'val/acc'}": state}}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"val_acc": 0.812}, [("val", "accuracy", 0.812, False)]),
        ({"best_val_acc": np.float64(81.2)}, [("val", "accuracy", 0.812, True)]),
        ({"best_acc": 0.8, "best_epoch": 3, "epoch": 3}, [(None, "accuracy", 0.8, False)]),
        ({"metrics": {"test": {"roc_auc": torch.tensor(0.5)}}}, [("test", "roc_auc", 0.5, False)]),
        ({"history": {"train_loss": [2.0, 1.0], "valid_loss": [2.5, 1.5]}}, [("val", "log_loss", 1.5, False)]),
        (lightning(4), [("val", "accuracy", 0.75, False)]),
        (lightning(2), [("val", "accuracy", 0.75, True)]),
        ({"val_acc_top5": 0.9, "best_loss": float("inf"), "loss_weight": 0.5, "acc": "high", "val_f1": 0.3}, []),
    ],
)
def test_saved_scores_are_read_by_their_names(content, expected):
    scores = open_checkpoint(saved({"model": WEIGHTS, **content})).scores
    assert [(score.split, score.metric, round(score.value, 6), score.may_be_older) for score in scores] == expected


def test_a_saved_number_of_one_is_no_yes():
    assert saved_settings({"heads": 1, "self_loop": 1}) == {"heads": 1, "self_loops": True}


def scores_of(logits, graph, split=0):
    val, test = (graph.splits[split][name] for name in ("val", "test"))
    loss = F.cross_entropy(torch.tensor(logits[val]), torch.tensor(graph.labels[val]))
    val_accuracy, test_accuracy = (zoo.scores(logits, graph.labels, rows)[0] for rows in (val, test))
    return {"val_loss": loss, "val_acc": val_accuracy, "test_acc": test_accuracy}


def evaluate(weights, graph=GRAPH, **extra):
    return evaluate_checkpoint(saved({"model": weights, **extra}), graph, device="cpu")


@pytest.mark.slow
def test_a_saved_val_loss_settles_what_the_weights_leave_open():
    weights, logits = trained("pyg", "gat", "row", epochs=20)
    assert evaluate(weights).is_unsettled
    run = evaluate(weights, val_loss=scores_of(logits, GRAPH)["val_loss"])
    np.testing.assert_allclose(run.scores.values, logits, atol=1e-4)
    assert run.origin.trust == "reconstructed"
    assert any("val_loss" in note for note in run.origin.notes)


@pytest.mark.slow
def test_scores_of_another_epoch_change_nothing_and_one_lucky_best_score_settles_nothing():
    weights, _ = trained("pyg", "gat", "row", epochs=20)
    bare = evaluate(weights)
    older = evaluate(weights, **scores_of(trained("pyg", "gat", "row")[1], GRAPH))
    assert [reading.settings for reading in older.candidates] == [reading.settings for reading in bare.candidates]
    wrong = bare.candidates[-1]
    lucky = evaluate(weights, best_val_acc=scores_of(wrong.scores.values, GRAPH)["val_acc"])
    assert [reading.settings for reading in lucky.candidates] == [reading.settings for reading in bare.candidates]


@pytest.mark.slow
def test_a_saved_test_score_brings_in_no_reading_that_the_search_ruled_out():
    weights, _ = trained("pyg", "gcn", "none")
    other = evaluate_checkpoint(saved(weights), GRAPH, choices={"activation": "sigmoid", "feature_norm": "row"})
    rows = GRAPH.splits[0]["test"]
    loss = F.cross_entropy(torch.tensor(other.scores.values[rows]), torch.tensor(GRAPH.labels[rows]))
    np.testing.assert_array_equal(evaluate(weights, test_loss=loss).scores.values, evaluate(weights).scores.values)


@pytest.mark.slow
def test_a_saved_val_loss_confirms_a_split_that_the_fit_leaves_in_doubt():
    graph = word_graph(n_splits=3)
    weights, logits = trained_gcn(graph, graph.splits[0]["train"][:5])
    assert evaluate(weights, graph).has_split_question
    assert not evaluate(weights, graph, val_loss=scores_of(logits, graph)["val_loss"]).has_split_question
    assert evaluate(weights, graph, val_loss=scores_of(logits, graph, 1)["val_loss"]).has_split_question


@cache
def with_optimiser(seed, dataset, layer, scaling):
    script = replace(zoo.random_script(seed), dataset=dataset, layer=layer, twist="", feature_norm=scaling, epochs=60)
    script = replace(script, loops=True, train_share=0)
    model = zoo.trained(script)
    return script, model, {"model": torch.load(io.BytesIO(model.checkpoint)), "optimizer": model.optimiser}


def ruled_out(*arguments):
    script, _, content = with_optimiser(*arguments)
    checkpoint, graph = open_checkpoint(saved(content)), zoo.graph_of(script)
    runner, train = Rebuilt(checkpoint, graph, {}), graph.splits[0]["train"]
    moments, inputs = FirstLayerMoments.find(checkpoint.moments, graph, train), Inputs(graph, torch.device("cpu"))
    outputs = {
        name: runner.run(replace(runner.starts[0], feature_norm=name), inputs) for name in ("none", "row", "standard")
    }
    return {name for name, output in outputs.items() if moments.contradict(name, output.weights, output.logits[train])}


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 2, 4])
@pytest.mark.parametrize("layer", ["gcn", "sage", "gat"])
@pytest.mark.parametrize(
    ("dataset", "scaling"),
    [("directed words", "none"), ("directed words", "row"), ("measurements", "none"), ("measurements", "standard")],
)
def test_adams_moments_never_rule_out_the_true_scaling(seed, dataset, layer, scaling):
    assert scaling not in ruled_out(seed, dataset, layer, scaling)


@pytest.mark.slow
@pytest.mark.parametrize(("scaling", "other"), [("none", "row"), ("row", "none")])
def test_adams_moments_tell_raw_counts_from_rows_that_sum_to_one(scaling, other):
    assert other in ruled_out(0, "directed words", "gcn", scaling)


@pytest.mark.slow
def test_the_state_of_another_models_optimiser_is_passed_over():
    script, model, content = with_optimiser(0, "directed words", "gcn", "row")
    mixed = saved(content | {"optimizer": with_optimiser(0, "measurements", "gat", "none")[2]["optimizer"]})
    assert not open_checkpoint(mixed).moments
    run = recipes.evaluate(script, replace(model, checkpoint=mixed.read()))
    np.testing.assert_array_equal(run.scores.values, recipes.evaluate(script, model).scores.values)
