"""A model of two classes may have one output. The truth is what the real PyG model gave."""

import numpy as np
import torch
from torch import nn

from bridge.core.targets import class_targets
from bridge.evaluation.inference import evaluate_checkpoint
from tests.checkpoints.making import edges_of, library, plain_recipe, random_graph, randomised, saved

pyg = library("pyg")


def test_no_reading_scales_one_logit_to_length_1():
    graph = random_graph()
    graph, edges = graph.with_targets(class_targets(graph.labels % 2, ("a", "b"))), edges_of(graph)
    model = randomised(nn.ModuleDict({"conv1": pyg.SAGEConv(10, 8, normalize=True), "conv2": pyg.SAGEConv(8, 1)}))
    expected = model.conv2(model.conv1(torch.tensor(graph.features), edges).relu(), edges)
    run = evaluate_checkpoint(saved(model.state_dict()), graph, choices=plain_recipe(l2_norm="layers"), device="cpu")
    np.testing.assert_allclose(run.scores.values, expected, rtol=1e-4, atol=1e-4)
