"""Weights that are averaged, or stored in pieces, give the logits of the real model that holds them."""

import copy
import json
import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune
from torch.optim.swa_utils import AveragedModel

from bridge.checkpoints.opening import open_checkpoint
from bridge.cli import main
from bridge.core import AmbiguousError
from bridge.evaluation.inference import evaluate_checkpoint
from tests.checkpoints.making import library, plain_recipe, random_graph, randomised, saved

GRAPH = random_graph()
X = torch.tensor(GRAPH.features)


def network(seed=0):
    layers = [nn.Linear(10, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 6), nn.ReLU(), nn.Linear(6, 3)]
    return randomised(nn.Sequential(*layers), seed)


def evaluate(content, factory=None, **choices):
    settings = {"feature_norm": "none", **choices} if factory else plain_recipe(**choices)
    return evaluate_checkpoint(saved(content), GRAPH, choices=settings, factory=factory, device="cpu")


def prefixed(prefix, weights):
    return {prefix + key: value for key, value in weights.items()}


PIECES = {
    "old weight_norm": nn.utils.weight_norm,
    "old weight_norm by column": lambda layer: nn.utils.weight_norm(layer, dim=1),
    "weight_norm": parametrizations.weight_norm,
    "weight_norm of the whole": lambda layer: parametrizations.weight_norm(layer, dim=None),
    "old spectral_norm": nn.utils.spectral_norm,
    "spectral_norm": parametrizations.spectral_norm,
    "pruning": lambda layer: prune.random_unstructured(layer, "weight", 0.3),
}


def in_pieces(name, seed):
    torch.manual_seed(seed)
    model = network()
    with warnings.catch_warnings(action="ignore"):
        for layer in (model[0], model[3], model[5]):
            PIECES[name](layer)
    for parameter in model.parameters():  # as training would, which leaves the singular vectors a step behind
        parameter.data.mul_(1 + 0.3 * torch.rand_like(parameter))
    return model.eval()


@pytest.mark.parametrize("name", PIECES)
def test_a_weight_in_pieces_is_folded_and_the_users_class_gets_the_pieces(name):
    model = in_pieces(name, 0)
    logits = model(X).detach()
    for factory in (None, lambda: in_pieces(name, 1), network):
        np.testing.assert_allclose(evaluate(model.state_dict(), factory).scores.values, logits, rtol=1e-4, atol=1e-4)
    assert open_checkpoint(saved(model.state_dict())).stored.keys() == model.state_dict().keys()


def test_keys_that_only_look_like_pieces_are_left_alone():
    weights = {"att.proj_g": torch.ones(4, 3), "att.proj_v": torch.ones(4, 3)}
    assert open_checkpoint(saved(weights)).weights.keys() == weights.keys()


@pytest.mark.parametrize("factory", [None, network, lambda: AveragedModel(network(5))])
def test_an_averaged_model_gives_the_logits_of_its_average(factory):
    averaged = AveragedModel(network(), use_buffers=False)
    for seed in (1, 2):
        averaged.update_parameters(network(seed))
    np.testing.assert_allclose(evaluate(averaged.state_dict(), factory).scores.values, averaged(X), atol=1e-5)


MODEL, AVERAGE = network(), network(1)
AVERAGE[1].load_state_dict(dict(MODEL[1].named_buffers()), strict=False)
PLAIN, EMA, NAMED = MODEL.state_dict(), AVERAGE.state_dict(), dict(AVERAGE.named_parameters())
COUNTERS = {"initted": torch.tensor(True), "step": torch.tensor(9)}
BOTH = {
    "a second state_dict": ({"model": PLAIN, "model_ema": prefixed("module.", EMA)}, "model", "model_ema"),
    "an AveragedModel": ({"net": PLAIN, "swa": AveragedModel(AVERAGE).state_dict()}, "net", "swa"),
    "parameters alone": ({"model": PLAIN, "ema": {"decay": 0.9, "shadow": NAMED}}, "model", "ema.shadow"),
    "torch_ema": ({"model": PLAIN, "ema": {"shadow_params": list(AVERAGE.parameters())}}, "model", "ema"),
    "a prefix": (PLAIN | prefixed("ema.", EMA), "plain", "ema"),
    "two prefixes": (
        {"state_dict": prefixed("model.", PLAIN) | prefixed("model_ema.module.", EMA)},
        "state_dict",
        "model_ema",
    ),
    "names without dots": (
        prefixed("model.", PLAIN) | {f"model_ema.{key.replace('.', '')}": value for key, value in NAMED.items()},
        "plain",
        "model_ema",
    ),
    "ema-pytorch": (prefixed("online_model.", PLAIN) | prefixed("ema_model.", EMA) | COUNTERS, "plain", "ema_model"),
    "a callback": ({"state_dict": prefixed("net.", PLAIN), "callbacks": {"EMA": EMA}}, "state_dict", "callbacks.EMA"),
    "in two parts": (
        {
            name + suffix: part.state_dict()
            for suffix, model in (("", MODEL), ("_ema", AVERAGE))
            for name, part in (("encoder", model[:4]), ("head", model[5]))
        },
        "encoder+head",
        "encoder_ema+head_ema",
    ),
}


@pytest.mark.parametrize("name", BOTH)
def test_a_file_with_plain_and_averaged_weights_is_a_question_whose_answers_give_each(name):
    content, *entries = BOTH[name]
    (question,) = evaluate(content).origin.questions
    assert (question.setting, [option.value for option in question.options]) == ("weights_key", entries)
    for entry, model in zip(entries, (MODEL, AVERAGE), strict=True):
        run = evaluate(content, weights_key=entry)
        np.testing.assert_allclose(run.scores.values, model(X), atol=1e-5)
        assert not run.is_unsettled


def test_a_class_that_holds_its_own_average_is_loaded_whole():
    class WithAverage(nn.Module):
        def __init__(self, model, ema):
            super().__init__()
            self.model, self.ema = model, AveragedModel(ema)

        def forward(self, x):
            return self.ema(x)

    run = evaluate(WithAverage(MODEL, AVERAGE).state_dict(), lambda: WithAverage(network(2), network(3)))
    np.testing.assert_allclose(run.scores.values, AVERAGE(X), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("train_eps", [False, True])
def test_a_nameless_list_is_matched_past_buffers_and_tied_weights(train_eps):
    pyg = library("pyg")
    gin = pyg.GINConv(nn.utils.spectral_norm(nn.Linear(10, 8)), train_eps=train_eps)
    model = nn.ModuleList([gin, pyg.BatchNorm(8), pyg.GATv2Conv(8, 3, share_weights=True)])
    average = copy.deepcopy(model)
    for parameter in average.parameters():
        parameter.data.add_(1)
    source = saved({"model": model.state_dict(), "ema": {"shadow_params": list(average.parameters())}})
    expected = {key.replace("module.", ""): value for key, value in average.state_dict().items()}
    torch.testing.assert_close(open_checkpoint(source, "ema").stored, expected)


def test_an_average_that_cannot_be_placed_is_not_passed_over():
    content = {"model": PLAIN, "ema": {"shadow_params": list(AVERAGE.parameters())[::2]}}
    with pytest.raises(AmbiguousError) as refusal:
        evaluate(content)
    assert refusal.value.diagnostic.options == ("--weights-key model",)
    np.testing.assert_allclose(evaluate(content, weights_key="model").scores.values, MODEL(X), atol=1e-5)


def test_a_layer_that_is_only_named_like_an_average_stays_in_the_model():
    weights = prefixed("lin.", MODEL[3].state_dict()) | prefixed("ema.", AVERAGE[3].state_dict()) | PLAIN
    assert open_checkpoint(saved(weights)).weights.keys() == weights.keys()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["averaged_model", "ema_shadow_params", "weight_norm", "spectral_norm"])
def test_the_files_of_real_scripts_give_their_own_results(name, shared, monkeypatch, capsys):
    (case,) = (case for case in json.loads((shared / "wild/cases.json").read_text()) if case["name"] == name)
    monkeypatch.chdir(shared / "wild")
    assert main([*case["args"], "--json"]) == 0
    test = json.loads(capsys.readouterr().out)["splits"]["test"]
    assert {path: test[path.rpartition(".")[2]] for path in case["expect"]} == pytest.approx(case["expect"])
