import copy

import numpy as np
import pytest
import torch
from sklearn.metrics import accuracy_score, roc_auc_score
from torch_geometric.data import Data
from torch_geometric.nn.models import GraphSAGE

from bridge import InputError
from bridge.datasets import load_dataset
from bridge.models import GCN
from bridge.training import evaluate_model, train

pytestmark = pytest.mark.slow


def planted(n_classes=3, n=150, seed=0):
    """Nodes of one class are joined, and their features are a noisy hint."""
    random = torch.Generator().manual_seed(seed)
    y = torch.arange(n) % n_classes
    x = torch.eye(8)[y] + torch.randn(n, 8, generator=random)
    sources = torch.randint(n, (4 * n,), generator=random)
    targets = (sources + n_classes * torch.randint(1, 20, (4 * n,), generator=random)) % n
    part = torch.arange(n) * 3 // n
    edges = torch.stack([torch.cat([sources, targets]), torch.cat([targets, sources])])
    return Data(x=x, y=y, edge_index=edges, train_mask=part == 0, val_mask=part == 1, test_mask=part == 2)


def gcn(n_out=3):
    torch.manual_seed(0)
    return GCN(8, 16, n_out, 1, 0.5)


def test_the_model_is_left_at_its_best_validation_epoch():
    graph, model = planted(), gcn()
    result = train(model, graph, epochs=40, lr=0.3)
    assert len(result.train_loss) == len(result.val_loss) == len(result.val_metric) == 40
    assert result.best_epoch < 39
    assert result.val_metric[result.best_epoch] == max(result.val_metric) > 0.9
    logits = model.eval()(graph, graph.x)[graph.val_mask]
    loss = torch.nn.functional.cross_entropy(logits, graph.y[graph.val_mask]).item()
    assert loss == pytest.approx(result.val_loss[result.best_epoch], abs=1e-5)


def test_test_labels_do_not_change_training():
    graph, other = planted(), planted()
    other.y[other.test_mask] = 0
    assert train(gcn(), graph, epochs=10) == train(gcn(), other, epochs=10)


def test_the_seed_fixes_dropout_and_leaves_the_callers_generator_alone():
    model = gcn()
    state = torch.get_rng_state()
    losses = [train(copy.deepcopy(model), planted(), epochs=3, seed=seed).train_loss for seed in (1, 1, 2)]
    assert losses[0] == losses[1] != losses[2]
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("n_out", [1, 2])
def test_two_classes_are_followed_by_roc_auc(n_out):
    result = train(gcn(n_out), planted(n_classes=2), epochs=30)
    assert result.metric_type == "roc_auc"
    assert max(result.val_metric) > 0.9


def test_evaluate_model_agrees_with_sklearn_on_a_pyg_model_and_keeps_its_mode():
    graph, model = planted(), GraphSAGE(8, 16, 2, 3, dropout=0.5)
    train(model, graph, epochs=2)
    found = evaluate_model(model.train(), graph)
    assert model.training
    probabilities = model.eval()(graph.x, graph.edge_index).detach().double().softmax(1).numpy()
    for split in ("train", "val", "test"):
        labels, scores = graph.y[graph[f"{split}_mask"]].numpy(), probabilities[graph[f"{split}_mask"]]
        expected = accuracy_score(labels, scores.argmax(1)), roc_auc_score(labels, scores, multi_class="ovr")
        assert (found[split]["accuracy"], found[split]["roc_auc"]) == pytest.approx(expected)


def test_masks_of_several_splits_are_refused():
    graph = planted()
    for name in ("train_mask", "val_mask", "test_mask"):
        graph[name] = torch.stack([graph[name], graph[name].roll(7), graph[name].roll(20)], dim=1)
    with pytest.raises(InputError, match="3 splits"):
        evaluate_model(gcn(), graph)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"epochs": 0}, "1 or more"), ({"device": "tpu"}, "Unknown device"), ({"lr": 1e30}, "Lower lr")],
)
def test_bad_settings_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        train(gcn(), planted(), **{"epochs": 5} | change)


def test_a_missing_mask_is_named():
    graph = planted()
    del graph.val_mask
    with pytest.raises(InputError, match="no val_mask"):
        train(gcn(), graph)
    assert list(evaluate_model(gcn(), graph, ["test"])) == ["test"]


def test_evaluate_model_gives_the_reference_numbers_on_dgls_own_cora(shared, dgl_cora):
    model = GCN(1433, 64, 7, 2, 0.5)
    model.load_state_dict(torch.load(shared / "cases/checkpoints/cora_gcn.pt", weights_only=True))
    found = evaluate_model(model, dgl_cora)["test"]
    assert (round(found["accuracy"], 3), round(found["roc_auc"], 3)) == (0.773, 0.948)


def test_load_dataset_prepares_cora_as_dgl_does(dgl_cora):
    ours, theirs = load_dataset("cora", self_loops=True, row_normalise=True), dgl_cora.add_self_loop()
    model = GCN(1433, 16, 7, 1, 0.5).eval()
    torch.testing.assert_close(model(ours, ours.ndata["feat"]), model(theirs, theirs.ndata["feat"]))


def test_a_gcn_reaches_80_5_percent_on_cora_over_five_seeds(dgl_cora):
    graph, accuracies = dgl_cora.add_self_loop(), []
    for seed in range(5):
        torch.manual_seed(seed)
        model = GCN(1433, 16, 7, 1, 0.5)
        train(model, graph, seed=seed)
        accuracies.append(evaluate_model(model, graph)["test"]["accuracy"])
    assert np.mean(accuracies) >= 0.805
