import json
from pathlib import Path

import numpy as np
import pytest
import torch

from bridge.core import SPLITS
from tests.checkpoints.making import edges_of, trained_gcn, word_graph

pytestmark = pytest.mark.slow


@pytest.fixture
def cora_gcn(bridge_eval, shared):
    def run(*flags):
        return bridge_eval("evaluate", shared / "cases/checkpoints/cora_gcn.pt", "--dataset", "CORA", "--json", *flags)

    return run


def kinds(outcome):
    return [warning["kind"] for warning in outcome.json["warnings"]]


@pytest.mark.parametrize("printed", ["0.773", "0.7730000019073486", "77.3", "77.30%", "0,773"])
def test_a_reproduced_value_verifies_the_result(cora_gcn, printed):
    assert cora_gcn("--expect", f"test.accuracy={printed}").json["trust"] == "verified"


@pytest.mark.parametrize("printed", ["0.781", "0.8"])
def test_a_mismatch_fails_and_never_overrules_a_flag(cora_gcn, printed):
    assert cora_gcn("--self-loops", "--l2-norm", "none").json["splits"]["test"]["accuracy"] == 0.781
    outcome = cora_gcn("--no-self-loops", "--expect", f"test.accuracy={printed}")
    assert outcome.status == 1
    assert (outcome.json["splits"]["test"]["accuracy"], outcome.json["trust"]) == (0.773, "reconstructed")
    assert kinds(outcome)[0] == "expect"
    assert "MISMATCH" in outcome.err


def test_a_train_value_alone_verifies_nothing(cora_gcn):
    outcome = cora_gcn("--expect", "train.accuracy=1.0")
    assert outcome.json["trust"] == "reconstructed"
    assert "expect" not in kinds(outcome)


def test_a_saved_recipe_gives_the_same_logits_and_flags_override_it(cora_gcn):
    cora_gcn("--set", "self-loops=extra", "--activation", "GELU", "--save-recipe", "r.json", "--save-logits", "a.npy")
    assert json.loads(Path("r.json").read_text())["settings"]["activation"] == "gelu"
    again = cora_gcn("--recipe", "r.json", "--save-logits", "b.npy")
    np.testing.assert_array_equal(np.load("a.npy"), np.load("b.npy"))
    assert set(again.json["model"]["sources"].values()) == {"user"}
    assert (
        cora_gcn("--recipe", "r.json", "--activation", "relu", "--no-self-loops").json["splits"]["test"]["accuracy"]
        == 0.773
    )


@pytest.mark.parametrize("name", ["gcn_split1.pt", "split1/gcn.pt"])
def test_a_checkpoint_is_counted_on_the_split_that_its_path_names(bridge_eval, name):
    dataset = word_graph(n_splits=2)
    masks = {f"{part}_masks": [np.isin(dataset.ids, parts[part]) for parts in dataset.splits] for part in SPLITS}
    np.savez("graph.npz", x=dataset.features, y=dataset.labels, edges=edges_of(dataset).numpy(), **masks)
    Path(name).parent.mkdir(exist_ok=True)
    torch.save(trained_gcn(dataset, dataset.splits[1]["train"])[0], name)
    assert bridge_eval("evaluate", name, "--dataset", "graph.npz", "--json").json["split_index"] == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--activation", "wavy"], "Choose from relu"),
        (["--set", "loops"], "NAME=VALUE"),
        (["--set", "activation=elu", "--set", "activation=relu"], "different values"),
        (["--split-index", "3"], "split"),
        (["--model", "absent.py:build"], "names no Python file"),
    ],
)
def test_bad_flags_are_refused(cora_gcn, flags, message):
    outcome = cora_gcn(*flags)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
