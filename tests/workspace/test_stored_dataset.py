"""A saved run keeps the user's own dataset, and so can be run again."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import bridge
from bridge.core import DamagedError, MissingError
from bridge.datasets.loading import open_dataset
from bridge.evaluation.audit import baselines_of
from bridge.evaluation.rerunning import dataset_of, explainer_of
from bridge.io.home import bridge_home
from bridge.workspace import stored_dataset
from bridge.workspace.runs import load_run, save_run
from bridge.workspace.stored_dataset import DATASET
from tests.explain.making import trained_run
from tests.graphs import communities, papers, set_of


def named_and_weighted():
    plain, texts = communities(), np.dtypes.StringDType()
    nodes = {
        "ids": np.array([f"é{i}" for i in range(plain.n_nodes)], dtype=texts),
        "feature_names": tuple(f"word {i}" for i in range(plain.n_features)),
        "columns": {"site": np.array(["north", "south"] * (plain.n_nodes // 2), dtype=texts)},
        "times": np.datetime64("2020-01-01", "s") + np.arange(plain.n_nodes),
    }
    weights = np.linspace(1, 2, plain.edges.index.shape[1], dtype=np.float32)
    return plain.with_nodes(**nodes).with_edges(weights=weights)


def rings():
    return set_of([nx.cycle_graph(n) if n % 2 else nx.wheel_graph(n) for n in range(5, 35)], np.arange(30) % 2)


def file_of(run_id):
    return bridge_home() / "runs" / run_id / DATASET


@pytest.mark.parametrize(
    ("make", "task"), [(named_and_weighted, "node"), (communities, "link"), (papers, "node"), (rings, "graph")]
)
def test_the_dataset_comes_back_whole_and_gives_the_same_explanation(make, task):
    run = trained_run(make(), task)
    stored = load_run(save_run(load_run(save_run(run, "first")), "saved again"))
    assert dataset_of(stored).digest == run.dataset.digest
    found, expected = (explainer_of(each).explain(run.splits["test"][0]) for each in (stored, run))
    assert found.edges and (found.edges, found.after) == (expected.edges, expected.after)


def test_a_scored_file_keeps_the_features_for_its_baseline():
    run = replace(trained_run(communities()), predictor=None)
    found, expected = (baselines_of(each).fitted["features_only"] for each in (load_run(save_run(run, "scored")), run))
    np.testing.assert_array_equal(found.scores.values, expected.scores.values)


def test_runs_share_one_copy_and_a_built_in_dataset_needs_none():
    first, second = (file_of(save_run(trained_run(communities(), seed=seed), "mine")) for seed in (0, 1))
    assert first.samefile(second)
    assert not file_of(save_run(trained_run(open_dataset("demo-trade"), "node"), "demo")).exists()


def test_a_run_on_too_large_a_dataset_is_saved_without_it(monkeypatch):
    monkeypatch.setattr(stored_dataset, "MAX_BYTES", 1000)
    with pytest.raises(MissingError) as refusal:
        explainer_of(load_run(save_run(trained_run(communities()), "large")))
    assert refusal.value.diagnostic.options == ("bridge-eval evaluate",)


def test_a_changed_file_is_never_explained():
    path = file_of(run_id := save_run(trained_run(communities()), "mine"))
    path.write_bytes(path.read_bytes()[::-1])
    with pytest.raises(DamagedError):
        explainer_of(load_run(run_id))


@pytest.mark.parametrize("max_bytes", [stored_dataset.MAX_BYTES, 1000])
def test_edge_weights_are_kept_for_label_propagation_where_there_are_no_features(tmp_path, monkeypatch, max_bytes):
    monkeypatch.setattr(stored_dataset, "MAX_BYTES", max_bytes)
    random = np.random.default_rng(0)
    labels, edges = random.integers(3, size=300), random.integers(300, size=(2, 3000))
    weights = np.where(labels[edges[0]] == labels[edges[1]], 10, 0.1)  # only they show the classes
    masks = {f"{split}_mask": np.arange(300) % 3 == i for i, split in enumerate(("train", "val", "test"))}
    np.savez(graph := tmp_path / "graph.npz", edge_index=edges, edge_weight=weights, y=labels, **masks)
    run_id = bridge.score(random.normal(size=(300, 3)), dataset=graph).save("weighted")
    baselines = bridge.load_run(run_id, baselines=True).as_dict()["baselines"]
    assert baselines["label_propagation"]["test"]["accuracy"] > 0.9
