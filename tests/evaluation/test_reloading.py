import io
import json
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch

from bridge import InputError
from bridge.core import Targets
from bridge.datasets.loading import open_dataset
from bridge.datasets.splits import choose_split, stratified_parts
from bridge.evaluation import reloading
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.evaluation.rerunning import explainer_of
from bridge.evaluation.robustness import rerun_of
from bridge.evaluation.trained import train_with_config
from bridge.io.source import Source
from bridge.training.config import TrainConfig
from tests.graphs import communities

pytestmark = pytest.mark.slow
GRAPH, TRADE, SHAPES = communities(), open_dataset("demo-trade"), open_dataset("demo-shapes")
STEPS = "row-normalise,constant,degree,clustering,pagerank,centrality,cycles,standardise"
CASES = [
    (GRAPH, {"features": f"{STEPS},id", "structure": "two-hop,virtual-node", "model": "gat", "norm": "batch"}),
    (GRAPH, {"task": "link", "features": STEPS, "head": "concat", "sampling": "neighbours", "split_index": 3}),
    (GRAPH, {"task": "pagerank", "model": "mlp", "skips": True, "norm": "layer"}),
    (TRADE, {"task": "edge", "model": "sage", "sampling": "subgraphs", "batch_size": 500, "class_weights": True}),
    (SHAPES, {"task": "graph", "pooling": "diffpool", "structure": "virtual-node", "depth": 1, "split_index": 4}),
    (SHAPES, {"task": "statistic", "features": STEPS, "model": "gin", "norm": "batch", "pooling": "max"}),
    (SHAPES, {"task": "isomorphism", "features": "cycles,standardise", "batch_size": 200}),
]


def trained_on(dataset, device="cpu", **values):
    return train_with_config(dataset, TrainConfig(width=8, epochs=2, **values), device=device)


def reloaded(checkpoint, dataset, split=None, device="cpu", **options):
    return evaluate_checkpoint(Source("model.pt", checkpoint), dataset, split, device=device, **options)


@pytest.mark.parametrize(("dataset", "values"), CASES)
def test_a_checkpoint_reloads_to_the_same_run(dataset, values):
    trained = trained_on(dataset, **values)
    run = reloaded(trained.checkpoint, dataset)
    np.testing.assert_array_equal(run.scores.values, trained.run.scores.values)
    np.testing.assert_equal(
        (run.ids, run.labels, run.splits), (trained.run.ids, trained.run.labels, trained.run.splits)
    )
    assert run.origin == replace(trained.run.origin, name="model.pt")
    assert json.loads(json.dumps(run.origin.model)) == run.origin.model


def test_another_graph_is_scaled_by_the_stored_statistics():
    named = GRAPH.with_nodes(feature_names=tuple("uvwxyz"))
    trained, features = trained_on(named, model="mlp", features="standardise"), GRAPH.features.copy()
    features[1:] += 100
    run = reloaded(trained.checkpoint, named.with_nodes(features=features))
    np.testing.assert_allclose(run.scores.values[0], trained.run.scores.values[0], rtol=1e-6)


def test_a_field_that_came_after_the_checkpoint_takes_its_default(monkeypatch):
    trained = trained_on(GRAPH)
    record = torch.load(io.BytesIO(trained.checkpoint), weights_only=True)
    facts = json.loads(record["metadata"])
    del facts["config"]["skips"]
    torch.save(record | {"metadata": json.dumps(facts)}, content := io.BytesIO())
    with pytest.raises(InputError, match=r"damaged.*lacks skips"):
        reloaded(content.getvalue(), GRAPH)
    monkeypatch.setattr(reloading, "FIRST_FIELDS", reloading.FIRST_FIELDS - {"skips"})
    np.testing.assert_array_equal(reloaded(content.getvalue(), GRAPH).scores.values, trained.run.scores.values)


def test_a_model_that_was_stopped_by_hand_says_so_when_it_is_evaluated_again():
    stop = threading.Event()
    stopped = train_with_config(GRAPH, TrainConfig(width=8, epochs=9), watcher=lambda *_: stop.set(), stop=stop)
    assert stopped.run.origin.model["stopped_by_hand"] is True
    assert reloaded(stopped.checkpoint, GRAPH).origin.model["stopped_by_hand"] is True
    assert "stopped_by_hand" not in reloaded(trained_on(GRAPH).checkpoint, GRAPH).origin.model


def test_a_saved_split_is_not_called_the_datasets_once_that_has_other_masks():
    trained = trained_on(GRAPH)
    run = reloaded(trained.checkpoint, replace(GRAPH, splits=(stratified_parts(GRAPH.labels, 5),)))
    np.testing.assert_equal(run.splits, trained.run.splits)
    assert (run.origin.split, run.origin.split_index) == ("the split saved in model.pt", None)


def test_another_split_is_doubted_with_the_count_of_what_was_seen():
    checkpoint = trained_on(SHAPES, task="graph", split_index=0).checkpoint
    assert not reloaded(checkpoint, SHAPES, choose_split(SHAPES, 0)).origin.warnings
    assert "30 of the 30 graphs" in reloaded(checkpoint, SHAPES, choose_split(SHAPES, 5)).origin.warnings[0].message


@pytest.mark.parametrize(
    ("values", "dataset", "options", "message"),
    [
        ({"features": "id"}, communities(seed=1), {}, "one-hot ids"),
        ({}, TRADE, {}, "with 6 features, but demo-trade has 8"),
        ({}, SHAPES, {}, "does not allow"),
        ({}, communities(seed=1).with_classes(class_names=("c", "b", "a")), {}, "nothing shows"),
        ({}, GRAPH, {"choices": {"self_loops": True}}, "holds its whole plan"),
        ({"task": "link"}, GRAPH, {"split": choose_split(GRAPH)}, "its own split"),
    ],
)
def test_what_a_checkpoint_does_not_fit_is_refused(values, dataset, options, message):
    with pytest.raises(InputError, match=message):
        reloaded(trained_on(GRAPH, **values).checkpoint, dataset, **options)


def with_plan(record, **changes):
    facts = json.loads(record["metadata"])
    record["metadata"] = json.dumps(facts | {"config": facts["config"] | changes})


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (lambda record: record.update(version=3), "newer bridge-eval"),
        (lambda record: record.update(metadata="[]"), "metadata cannot be read"),
        (lambda record: with_plan(record, width=10**9), "damaged.*width"),
        (lambda record: with_plan(record, width=2048, depth=100), "parameters, and the limit"),
        (lambda record: with_plan(record, width=2048), "weights do not fit"),
        (lambda record: with_plan(record, colour="red"), "has colour, was saved by a newer bridge-eval"),
        (lambda record: record["state_dict"].popitem(), "weights do not fit"),
        (lambda record: record["state_dict"]["head.bias"].fill_(torch.nan), "not all finite"),
        (lambda record: record["statistics"].clear(), "statistics do not fit"),
        (lambda record: record["statistics"]["features"].zero_(), "standard deviations"),
        (lambda record: record["split"].update(test=record["split"]["train"]), "split is not one"),
        (lambda record: record["pairs"].add_(50), "pairs are not nodes"),
    ],
)
def test_a_damaged_checkpoint_is_refused(alter, message):
    record = torch.load(
        io.BytesIO(trained_on(GRAPH, task="link", features="standardise").checkpoint), weights_only=True
    )
    alter(record)
    torch.save(record, content := io.BytesIO())
    with pytest.raises(InputError, match=message):
        reloaded(content.getvalue(), GRAPH)


@pytest.mark.parametrize("task", ["node", "edge"])
def test_every_unlabelled_item_can_raise_an_alert_after_training_and_after_reloading(task):
    index = np.hstack([GRAPH.edges.index, GRAPH.edges.index[::-1, :100]])
    labels = np.random.default_rng(0).integers(-1, 2, 90 if task == "node" else index.shape[1])
    targets = {"targets" if task == "node" else "edge_targets": Targets("classification", labels, ("no", "yes"))}
    dataset = replace(GRAPH.with_edges(index=index), splits=(), **targets)
    trained = trained_on(dataset, task=task)
    assert sorted(np.concatenate([*trained.run.unlabelled.values()])) == np.flatnonzero(labels < 0).tolist()
    np.testing.assert_equal(reloaded(trained.checkpoint, dataset).unlabelled, trained.run.unlabelled)


def test_links_on_another_graph_are_run_again_on_the_pairs_that_were_scored():
    other = communities(seed=1).with_nodes(ids=np.arange(100, 190))
    run = reloaded(trained_on(GRAPH, task="link", split_index=3).checkpoint, other, choose_split(other))
    graph, rerun = rerun_of(run)
    np.testing.assert_array_equal(rerun(graph), run.scores.values)
    row = int(run.splits["test"][0])
    assert explainer_of(run).explain(row).before.value == pytest.approx(run.scores.confidence[row], abs=1e-5)
