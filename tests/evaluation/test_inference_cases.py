"""Checkpoints that real DGL and PyG scripts wrote, evaluated with no settings given."""

import json
from functools import cache

import numpy as np
import pytest

from bridge.core import Origin, Scores
from bridge.datasets.loading import open_dataset
from bridge.datasets.splits import choose_split
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.evaluation.on_graph import predictions_on
from bridge.evaluation.split_checks import with_split_checked
from bridge.io.source import Source
from bridge.metrics.by_split import metrics_by_split

pytestmark = pytest.mark.slow

dataset = cache(open_dataset)


@cache
def evaluate(path, dataset_name, split_index=None):
    graph = dataset(dataset_name)
    split = None if split_index is None else choose_split(graph, split_index)
    return evaluate_checkpoint(Source.at(path), graph, split, device="cpu")


def is_right(run, case):
    """The likeliest reading, whether or not it is the only one."""
    got, expected = metrics_by_split(run)["test"], case["expected"]["test"]
    close_accuracy = abs(got.accuracy - expected["accuracy"]) <= 1.01 / expected["n"]
    return close_accuracy and abs(got.roc_auc - expected["roc_auc"]) <= 5e-4


@pytest.fixture
def ordinary(shared):
    cases = [case for case in json.loads((shared / "cases/expected.json").read_text()) if case["reference_logits"]]
    assert len(cases) == 16
    return [(case, evaluate(shared / "cases" / case["file"], case["dataset"], case["split_index"])) for case in cases]


def test_every_ordinary_checkpoint_gives_its_true_result_or_offers_it_as_an_answer(ordinary):
    def offers_it(run, case):
        return any(is_right(reading, case) for reading in (run.candidate_runs if run.is_unsettled else ()) or (run,))

    assert [case["file"] for case, run in ordinary if not offers_it(run, case)] == []


def test_at_most_half_are_unsettled_and_none_is_warned_of_its_split(ordinary):
    assert sum(run.is_unsettled for _, run in ordinary) <= 8
    assert [
        case["file"] for case, run in ordinary if any(warning.code == "split" for warning in run.origin.warnings)
    ] == []


@pytest.mark.parametrize("name", ["cora_appnp", "cora_sgc", "cora_mean_gcn", "minesweeper_residual"])
def test_a_lookalike_is_seen_for_what_it_is(name, shared):
    (case,) = (case for case in json.loads((shared / "cases/lookalikes.json").read_text()) if name in case["file"])
    assert is_right(evaluate(shared / "cases" / case["file"], case["dataset"]), case)


def test_a_model_trained_on_its_own_split_of_cora_gets_no_figure(shared):
    assert evaluate(shared / "cases/lookalikes/cora_own_split.pt", "cora").has_split_question


def test_the_wrong_one_of_ten_splits_is_noticed_and_the_right_one_named(shared):
    run = evaluate(shared / "cases/checkpoints/chameleon_filtered_pyg_models_gcn.safetensors", "chameleon_filtered")
    assert "nodes of split 2" in run.origin.questions[0].look_for


@pytest.mark.parametrize(("held_out_accuracy", "is_doubted"), [(0.94, True), (0.85, False)])
def test_with_few_labels_a_small_lead_on_train_is_no_proof_of_the_split(shared, held_out_accuracy, is_doubted):
    cora, random = dataset("cora"), np.random.default_rng(0)
    split, wrong = choose_split(cora), random.random(cora.n_nodes) > held_out_accuracy
    wrong[split.parts["train"]] = False
    scores = Scores(np.eye(7)[(cora.labels + wrong) % 7], "logits", 7)
    run = predictions_on(cora, split, scores, Origin("model", "reconstructed"))
    assert with_split_checked(run, cora, split, is_given=False).has_split_question == is_doubted
