"""The GPU gives the CPU's logits, recipe and metrics. These need only torch and NumPy."""

import numpy as np
import pytest
import torch

from bridge.evaluation.inference import evaluate_checkpoint
from bridge.metrics.by_split import metrics_by_split
from bridge.models import GCN
from tests.checkpoints.making import plain_recipe, random_graph, randomised, saved, trained_gcn, word_graph
from tests.models.layouts import LAYOUTS, checkpoint_and_recipe

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def assert_same(gpu, cpu):
    assert gpu.origin.device.startswith("GPU")
    assert gpu.origin.model["recipe"] == cpu.origin.model["recipe"]
    np.testing.assert_allclose(gpu.scores.values, cpu.scores.values, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(gpu.embeddings, cpu.embeddings, rtol=1e-3, atol=1e-3)
    for split, expected in metrics_by_split(cpu).items():
        assert metrics_by_split(gpu)[split].accuracy == pytest.approx(expected.accuracy, abs=1.01 / expected.n)
        assert metrics_by_split(gpu)[split].roc_auc == pytest.approx(expected.roc_auc, abs=5e-4)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layer_type_gives_the_cpus_logits_and_metrics(name, weighted):
    (source, choices), graph = checkpoint_and_recipe(name), random_graph(directed=True, weighted=weighted, n_nodes=3000)
    assert_same(*(evaluate_checkpoint(source, graph, choices=choices, device=one) for one in ("cuda", "cpu")))


@pytest.mark.parametrize("linear_only", [False, True])
def test_the_search_settles_on_the_cpus_recipe(linear_only):
    graph = word_graph()
    weights, _ = trained_gcn(graph, graph.splits[0]["train"], matrix=torch.eye(graph.n_nodes) if linear_only else None)
    source = saved({key: value.t() if linear_only else value for key, value in weights.items()})
    assert_same(*(evaluate_checkpoint(source, graph, device=one) for one in ("auto", "cpu")))


def test_a_users_model_runs_on_the_gpu():
    graph, model = random_graph(n_nodes=3000), randomised(GCN(10, 16, 3, 1, 0.5))
    options = {"factory": lambda: GCN(10, 16, 3, 1, 0.5), "choices": plain_recipe(), "device": "cuda"}
    run = evaluate_checkpoint(saved(model.state_dict()), graph, **options)
    assert run.origin.device.startswith("GPU")
    np.testing.assert_allclose(run.scores.values, model(graph, torch.tensor(graph.features)), atol=1e-4)


def test_the_public_gcn_has_the_cpus_logits_and_gradients():
    graph, results = random_graph(directed=True, n_nodes=3000), []
    for device in ("cuda", "cpu"):
        model = randomised(GCN(10, 16, 3, 2, 0.5)).requires_grad_(True).to(device)
        logits = model(graph, torch.tensor(graph.features, device=device))
        results.append([t.cpu() for t in (logits, *torch.autograd.grad(logits.square().mean(), [*model.parameters()]))])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["GCNConv", "GATConv"])
def test_a_graph_larger_than_the_gpus_memory_still_runs_there(name):
    (source, choices), graph = checkpoint_and_recipe(name), random_graph(n_nodes=2_000_000)
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2**27 / torch.cuda.get_device_properties(0).total_memory)
    try:
        streamed = evaluate_checkpoint(source, graph, choices=choices, device="cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "a block at a time" in streamed.origin.device
    assert_same(streamed, evaluate_checkpoint(source, graph, choices=choices, device="cpu"))
