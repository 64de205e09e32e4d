"""Files that each released format version wrote. They must open for good, so they are never written again.

outputs.npz holds what each model gave when it was saved. The saved run is opened in tests/workspace/test_storage.py.
"""

from pathlib import Path

import numpy as np
import pytest
import torch

from bridge.checkpoints.recipe import read_recipe_file
from bridge.core import InputError
from bridge.datasets.graph_tables import read_graph
from bridge.datasets.loading import open_dataset
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.evaluation.scoring import score_file
from bridge.io.source import Source
from bridge.metrics.by_split import metrics_by_split
from bridge.workspace.storage import read_run
from tests.checkpoints.making import saved

ONE = Path(__file__).parent / "version-1"
GRAPH = open_dataset(str(ONE / "graph.npz"))


@pytest.mark.parametrize("name", ["baseline", "nodes", "links", "values", "graphs"])
def test_a_checkpoint_gives_the_outputs_that_it_gave_when_saved(name):
    dataset = open_dataset(str(ONE / "graphs.zip")) if name == "graphs" else GRAPH
    run = evaluate_checkpoint(Source.at(ONE / f"{name}.pt"), dataset)
    np.testing.assert_allclose(run.scores.values, np.load(ONE / "outputs.npz")[name], rtol=1e-4, atol=1e-5)
    assert run.origin.trust == "verified"


@pytest.mark.parametrize("version", [1, 2])
def test_a_recipe_gives_the_outputs_that_it_gave_when_saved(version):
    choices = read_recipe_file((ONE.parent / f"version-{version}/recipe.json").read_bytes(), "recipe.json")
    run = evaluate_checkpoint(Source.at(ONE / "bare.pt"), GRAPH, choices=choices)
    np.testing.assert_allclose(run.scores.values, np.load(ONE / "outputs.npz")["bare"], rtol=1e-4, atol=1e-5)


def test_exported_predictions_open_whole():
    run = score_file(Source.at(ONE / "exported.npz"))
    assert metrics_by_split(run)["test"].confusion.counts.tolist() == [[0, 0], [1, 2]]
    assert (run.class_names, run.edges.tolist(), run.train_nodes.tolist()) == (("no", "yes"), [[0, 1], [1, 2]], [0])


def test_each_format_of_a_newer_version_asks_for_an_upgrade(tmp_path):
    for name in ("baseline.pt", "nodes.pt"):
        with pytest.raises(InputError, match="newer bridge-eval"):
            evaluate_checkpoint(saved(torch.load(ONE / name, weights_only=True) | {"version": 99}), GRAPH)
    with pytest.raises(InputError, match="newer bridge-eval"):
        read_recipe_file((ONE / "recipe.json").read_bytes().replace(b'"version": 1', b'"version": 99'), "recipe.json")
    np.savez(tmp_path / "new.npz", **{**np.load(ONE / "exported.npz"), "bridge_export_version": [99]})
    with pytest.raises(InputError, match="newer bridge-eval"):
        score_file(Source.at(tmp_path / "new.npz"))


def test_a_checkpoint_still_knows_its_graph_in_another_order():
    header, *rows = (ONE / "edges.csv").read_bytes().splitlines()
    graph = read_graph([Source("edges.csv", b"\n".join([header, *rows[::-1]]))])
    run = evaluate_checkpoint(Source.at(ONE / "ids.pt"), graph)
    np.testing.assert_allclose(run.scores.values, np.load(ONE / "ids.npy"), rtol=1e-4, atol=1e-5)


def test_pairs_open_with_their_graph_and_a_saved_run_with_its_threshold():
    exported, saved_run = score_file(Source.at(ONE / "pairs.npz")), read_run(ONE / "pairs-run")
    for run in (exported, saved_run):
        assert run.node_ids[run.edges].tolist() == [["a", "a", "b", "e"], ["b", "c", "c", "b"]]
        assert run.id_texts().tolist() == ["a → b", "a → c", "b → d", "c → d"]
    assert metrics_by_split(exported)["test"].confusion.counts.tolist() == [[1, 1], [1, 0]]
    assert metrics_by_split(saved_run)["test"].confusion.counts.tolist() == [[1, 1], [0, 1]]
