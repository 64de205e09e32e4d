import io
from dataclasses import replace

import numpy as np
import torch

from bridge.checkpoints.own_format import checkpoint_bytes
from bridge.core import Split
from bridge.datasets.splits import choose_split
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.io.source import Source
from bridge.models import GCN
from tests.checkpoints.making import dense_adjacency, random_graph, randomised, thirds

GRAPH = replace(random_graph(), splits=(thirds(60, 0), thirds(60, 1)))
MODEL = randomised(GCN(10, 10, 3, 2, 0.5, activation=torch.tanh))
SETTINGS = {"feature_norm": "l2", "self_loops": True, "activation": "tanh"}
OWN_SPLIT = Split(thirds(60, 7), "mine", "own")


def own_checkpoint(split=OWN_SPLIT):
    return Source("own.pt", checkpoint_bytes(MODEL, SETTINGS, GRAPH, split, epoch=12))


def split_messages(run):
    return " ".join(warning.message for warning in run.origin.warnings if warning.code == "split")


def test_it_loads_with_plain_torch_into_the_public_gcn():
    record = torch.load(io.BytesIO(own_checkpoint().read()), weights_only=True)
    assert record["version"] == 2
    torch.testing.assert_close(record["state_dict"], MODEL.state_dict())


def test_it_is_verified_and_run_with_its_own_recipe_and_split():
    run = evaluate_checkpoint(own_checkpoint(), GRAPH)
    expected, matrix = torch.nn.functional.normalize(torch.tensor(GRAPH.features)), dense_adjacency(GRAPH, loops=True)
    for i, layer in enumerate(MODEL.layers):
        expected = matrix @ (expected.tanh() if i else expected) @ layer.weight + layer.bias
    np.testing.assert_allclose(run.scores.values, expected, atol=1e-5)
    np.testing.assert_equal(run.splits, OWN_SPLIT.parts)
    assert (run.origin.trust, run.origin.epoch, run.origin.split) == ("verified", 12, "the split saved in own.pt")
    assert {run.origin.model["sources"][name] for name in SETTINGS} == {"checkpoint"}
    assert run.origin.model["alternatives"] == []


def test_a_saved_split_that_is_one_of_the_graphs_is_reported_as_that():
    run = evaluate_checkpoint(own_checkpoint(choose_split(GRAPH, 1)), GRAPH)
    assert run.origin.split_index == 1
    assert "saved with a split" not in split_messages(run)


def test_counting_on_another_split_says_how_many_test_nodes_were_trained_on():
    run = evaluate_checkpoint(own_checkpoint(), GRAPH, choose_split(GRAPH, 0))
    n_seen = len(set(OWN_SPLIT.parts["train"]) & set(GRAPH.splits[0]["test"]))
    assert f"{n_seen} of the 20 nodes counted here were in its training set" in split_messages(run)


def test_only_a_choice_that_changes_the_recipe_costs_the_trust():
    recipe = evaluate_checkpoint(own_checkpoint(), GRAPH).origin.model["recipe"]
    assert evaluate_checkpoint(own_checkpoint(), GRAPH, choices=recipe).origin.trust == "verified"
    changes = {"self_loops": False, "residual": True, "layer_order": ("layers.0:linear", "layers.1", "layers.2")}
    for name, value in changes.items():
        assert evaluate_checkpoint(own_checkpoint(), GRAPH, choices={name: value}).origin.trust == "reconstructed"
