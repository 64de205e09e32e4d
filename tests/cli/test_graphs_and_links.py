"""Rebuilt graph classifiers and link predictors, through each command and the Evaluate page."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch

from bridge.checkpoints.recipe import recipe_file
from tests.evaluation.test_graphs_and_links import GRAPH, opened, told, zoo
from tests.ui.visiting import Visitor

pytestmark = pytest.mark.slow


@dataclass
class Files:
    dataset: str
    checkpoints: list[Path]  # of two epochs
    split: Path
    recipe: Path
    roc_auc: float  # of the last, by scikit-learn


@pytest.fixture(params=["links", "graphs"])
def files(request, shared, tmp_path):
    if request.param == "links":
        script, dataset, name = zoo.Script("pyg", "gcn", "product"), GRAPH, str(tmp_path / "graph.npz")
        np.savez(
            name, x=GRAPH.features, y=GRAPH.labels, edge_index=np.hstack([GRAPH.edges.index, GRAPH.edges.index[::-1]])
        )
    else:
        script, dataset, name = zoo.Script("dgl", "gcn", "mean"), opened("mutag"), "mutag"
    paths = {epochs: tmp_path / f"model_epoch{epochs}.pt" for epochs in (20, 60)}
    for epochs, path in paths.items():
        model = zoo.trained(replace(script, epochs=epochs), dataset)  # one seed, and so one split
        torch.save(model.model.state_dict(), path)
    torch.save(model.split, split := tmp_path / "held_out.pt")
    (recipe := tmp_path / "recipe.json").write_text(recipe_file(told(script)))
    return Files(name, list(paths.values()), split, recipe, zoo.truth_of(model)[1])


def test_evaluate_asks_for_the_split_and_then_gives_the_scripts_result(files, bridge_eval):
    command = ["evaluate", files.checkpoints[1], "--dataset", files.dataset, "--recipe", files.recipe, "--json"]
    asked = bridge_eval(*command).json
    assert (asked["trust"], asked["splits"]["test"]["roc_auc"]) == ("unsettled", None)
    assert asked["questions"][0]["setting"] == "split"
    result = bridge_eval(*command, "--splits", files.split, "--report", "report.html", "--save-recipe", "again.json")
    assert result.json["splits"]["test"]["roc_auc"] == pytest.approx(files.roc_auc, abs=1e-3)
    command[command.index(files.recipe)] = "again.json"
    assert bridge_eval(*command, "--splits", files.split).json["splits"] == result.json["splits"]


def test_compare_sweep_and_saved_runs_give_the_same_result(files, bridge_eval):
    flags = ["--dataset", files.dataset, "--recipe", files.recipe, "--splits", files.split, "--json"]
    expected = pytest.approx(files.roc_auc, abs=1e-3)
    for name, checkpoint in zip("ab", files.checkpoints, strict=True):
        assert bridge_eval("evaluate", checkpoint, *flags, "--save", name).status == 0
    for command in (
        ["compare", *files.checkpoints, *flags],
        ["compare", "a", "b", "--json"],
        ["sweep", *files.checkpoints, *flags],
    ):
        assert expected in values_under("roc_auc", bridge_eval(*command).json)
    assert bridge_eval("compare", *files.checkpoints, *flags, "--across", "epochs").json["epochs"] == [20, 60]


def values_under(key, record):
    found = []
    json.loads(json.dumps(record), object_hook=lambda inner: found.append(inner.get(key)) or inner)
    return [value for value in found if isinstance(value, float)]


def test_a_split_of_links_is_refused_for_the_outputs_of_nodes(bridge_eval, shared):
    pairs = {
        "edge": torch.tensor(opened("cora").edges.index[:, :9].T),
        "edge_neg": torch.tensor([[0, 1], [2, 3], [4, 5]]),
    }
    torch.save({"test": pairs}, "links.pt")
    for command, file in (("score", "cora_gcn.logits.npy"), ("evaluate", "cora_gcn.pt")):
        outcome = bridge_eval(command, shared / "cases/checkpoints" / file, "--dataset", "cora", "--splits", "links.pt")
        assert (outcome.status, "pairs of nodes" in outcome.err) == (2, True)


def test_the_evaluate_page_asks_for_the_split_and_then_shows_every_tab(files):
    if files.dataset == "mutag":
        visitor = Visitor().set("selectbox", "Dataset", "mutag")
    else:
        visitor = Visitor(dataset="Your own graph")
        visitor.set("file_uploader", "Graph", [("graph.npz", Path(files.dataset).read_bytes(), "application/zip")])
    visitor.upload("Upload a checkpoint", "model.pt", files.checkpoints[1].read_bytes())
    visitor.upload("Recipe file", "recipe.json", files.recipe.read_bytes())
    assert visitor.says("did your script hold out?")
    visitor.click("Those in a file of mine").upload("Split file", "held_out.pt", files.split.read_bytes())
    assert visitor.number("Test ROC AUC") == pytest.approx(files.roc_auc, abs=2e-3)
    for tab in [tab.label for tab in visitor.app.tabs]:
        assert not visitor.open_tab(tab).app.error
