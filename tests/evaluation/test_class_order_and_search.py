"""The search for a recipe is given labels in our order of the classes, which may not be the model's."""

from dataclasses import replace

import numpy as np

from bridge.core import Origin, Scores
from bridge.core.targets import class_targets
from bridge.datasets.splits import choose_split
from bridge.evaluation.class_order import in_models_order
from bridge.evaluation.on_graph import predictions_on
from bridge.metrics.by_split import metrics_by_split
from tests.checkpoints.making import word_graph


def test_a_wrong_recipe_that_ranks_just_above_chance_does_not_vouch_for_our_order():
    graph = word_graph()
    is_normal, noise = graph.labels % 2, np.random.default_rng(0).normal(size=(graph.n_nodes, 1))
    graph = replace(graph.with_targets(class_targets(is_normal, ("fraud", "normal"))), class_order_is_assumed=True)
    of_fraud, of_a_wrong_recipe = noise + 2 - 4 * is_normal[:, None], noise + 0.3 * is_normal[:, None]

    def searched(dataset):
        logits = of_a_wrong_recipe if dataset.class_names == graph.class_names else of_fraud
        origin = Origin(name="model.pt", trust="reconstructed", model={"recipe": {}})
        return predictions_on(dataset, choose_split(dataset), Scores(logits, "logits", 2), origin, None)

    expected = ((of_fraud[:, 0] < 0) == is_normal)[graph.splits[0]["test"]].mean()
    assert metrics_by_split(in_models_order(searched, graph))["test"].accuracy == expected
