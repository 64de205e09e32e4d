"""Settings that leave no key in the weights. The truth is what the real DGL or PyG model gave, by scikit-learn."""

from dataclasses import replace
from functools import cache

import pytest

from bridge.checkpoints.recipe import parsed
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.io.source import Source
from tests.checkpoints.making import is_among_the_readings, library

library("dgl"), library("pyg")

from benchmarks import recipes, zoo  # noqa: E402

pytestmark = pytest.mark.slow

PLAIN = zoo.Script(
    seed=7,
    dataset="directed measurements",
    library="pyg",
    layer="gcn",
    twist="",
    depth=2,
    width=16,
    loops=True,
    feature_norm="none",
    activation="relu",
    weight_decay=5e-4,
    learning_rate=0.01,
    epochs=60,
    keeps_best=False,
    dropout=0.5,
)
SCRIPTS = {
    "jumping knowledge": {"twist": "jk", "depth": 3},
    "PyG's GAT without loops": {"layer": "gat", "twist": "add_self_loops=False", "loops": False},
    "a GCNConv of PyG 1": {"twist": "old keys"},
    "DGL's residual GAT": {"library": "dgl", "layer": "gat", "twist": "residual=True", "depth": 3},
    "DGL's residual GATv2": {"library": "dgl", "layer": "gatv2", "twist": "residual=True", "depth": 3},
    "GraphConv normalised on the left": {"library": "dgl", "twist": "norm", "value": "left"},
    "GraphConv on nodes with no incoming edge": {"library": "dgl", "loops": False},
    "a steep attention slope": {"layer": "gat", "twist": "negative_slope", "value": 0.5},
    "a GCNConv that does not normalise": {"twist": "normalize=False", "loops": False},
    "a SAGEConv that normalises": {"layer": "sage", "twist": "normalize=True", "loops": False},
    "APPNP's alpha": {"layer": "appnp", "twist": "alpha", "value": 0.3},
    "standardised on all nodes": {"twist": "scaling", "feature_norm": "standard"},
    "standardised on train": {"twist": "scaling", "feature_norm": "standard-train"},
    "NormalizeFeatures on negative features": {"twist": "scaling", "feature_norm": "row-shifted"},
    "a directed graph made undirected": {"twist": "direction"},
}


@cache
def trained(name):
    script = replace(PLAIN, **SCRIPTS[name])
    return script, zoo.graph_of(script), zoo.trained(script)


@pytest.mark.parametrize("name", SCRIPTS)
def test_with_no_settings_the_result_is_right_or_its_range_holds_the_truth(name):
    script, graph, model = trained(name)
    truth = zoo.scores(model.logits, graph.labels, graph.splits[0]["test"])
    assert recipes.verdict_on(recipes.evaluate(script, model), truth) in ("settled, right", "range holds")


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_authors_answers_give_the_librarys_own_logits(name):
    script, graph, model = trained(name)
    choices = {setting: parsed(setting, value) for setting, value in zoo.true_settings(script).items()}
    run = evaluate_checkpoint(Source("model.pt", model.checkpoint), graph, choices=choices, device="cpu")
    assert is_among_the_readings(run, model.logits)
