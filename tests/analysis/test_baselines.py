import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bridge.analysis.baselines import features_only
from bridge.analysis.baselines.fitting import fit_baselines
from bridge.analysis.baselines.gains import baseline_metrics, overall_gain, slice_gains
from bridge.analysis.baselines.tuning import Tuning, judged_metric
from bridge.analysis.structure import structure_of
from bridge.core import Dataset, EdgeTable, Graph, NodeTable, Origin, Scores, Split
from bridge.evaluation.on_graph import predictions_on, with_graph
from tests.graphs import papers
from tests.runs import make_links, make_multilabel, make_regression, make_run, with_logits, with_rows

NODE_TASKS = {
    "classes": make_run,
    "two classes": lambda: make_run(n_classes=2),
    "labels": lambda: make_multilabel(k=2, blanks=0.2),
    "targets": lambda: make_regression(k=2, blanks=0.2),
}


def dataset_for(run, features=None, weights=None):
    """The run's graph, with features that are a noisy hint of its labels."""
    if features is None:
        hints = np.eye(run.n_classes)[run.labels] if run.task.has_classes else np.nan_to_num(run.labels)
        features = 50 + 10 * (hints + np.random.default_rng(1).normal(scale=0.7, size=hints.shape))
    return Dataset(
        "synthetic", Graph.of(NodeTable(run.ids, features.astype(np.float32)), EdgeTable(run.edges, weights))
    )


def number_in(description, before):
    return float(re.search(rf"{before}([\d.]+\d|\d)", description)[1])


def as_pyg(run, description, weights=None):
    import torch
    from torch_geometric.nn import LabelPropagation
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.utils import remove_self_loops, to_undirected

    n_nodes = len(run.labels if run.node_ids is None else run.node_ids)
    labels = torch.tensor(np.pad(run.labels, (0, n_nodes - len(run.labels))))
    edges = torch.tensor(run.edges)
    if weights is None:
        edges = to_undirected(remove_self_loops(edges)[0])
    else:
        edges, weights = to_undirected(*remove_self_loops(edges, torch.tensor(weights).float()), reduce="max")
        edges, weights = gcn_norm(edges, weights, n_nodes, add_self_loops=False)
    propagation = LabelPropagation(int(number_in(description, "^")), number_in(description, "alpha "))
    return propagation(labels, edges, torch.tensor(run.train_nodes), weights).numpy()[: len(run.labels)]


def assert_agrees_with_pyg(run, baseline, weights=None):
    theirs = as_pyg(run, baseline.description, weights)
    reached = theirs.sum(axis=1) > 0
    assert reached.mean() > 0.5
    expected = theirs[reached] / theirs[reached].sum(axis=1, keepdims=True)
    np.testing.assert_allclose(baseline.scores.values[reached], expected, atol=1e-5)


def test_the_majority_and_the_mean_are_those_of_scikit_learn():
    run, numbers = make_run(labels=np.random.default_rng(0).choice(3, 300, p=[0.2, 0.5, 0.3])), make_regression(k=2)
    train, x = run.train_nodes, np.zeros((300, 1))
    expected = DummyClassifier().fit(x[train], run.labels[train]).predict_proba(x)
    np.testing.assert_allclose(fit_baselines(run, None).fitted["majority"].scores.values, expected)
    expected = DummyRegressor().fit(x[train], numbers.labels[train]).predict(x)
    np.testing.assert_allclose(fit_baselines(numbers, None).fitted["majority"].scores.values, expected)


def test_val_decides_among_classes_that_tie_in_train():
    splits = {"train": np.arange(30), "val": np.arange(30, 100), "test": np.arange(100, 300)}
    run = make_run(splits=splits, labels=np.r_[np.arange(30) % 3, np.full(70, 2), np.full(200, 1)], edges=None)
    assert set(fit_baselines(run, None).fitted["majority"].scores.predicted) == {2}


def test_a_linear_baseline_is_scikit_learns_with_the_best_penalty_on_val():
    run = make_run()
    x, train, val = dataset_for(run).features, run.train_nodes, run.splits["val"]
    found = fit_baselines(run, dataset_for(run)).fitted["features_only"]
    models = {
        c: make_pipeline(StandardScaler(), LogisticRegression(C=c)).fit(x[train], run.labels[train])
        for c in features_only.INVERSE_PENALTIES
    }
    np.testing.assert_allclose(
        found.scores.values, models[number_in(found.description, "C = ")].predict_proba(x), atol=5e-3
    )
    best = max(model.score(x[val], run.labels[val]) for model in models.values())
    assert baseline_metrics(run, found, "val").value("accuracy") == pytest.approx(best)


def test_numeric_targets_get_scikit_learns_ridge_in_their_own_units():
    run = make_regression()
    x, train = dataset_for(run).features, run.train_nodes
    found = fit_baselines(run, dataset_for(run)).fitted["features_only"]
    ridge = make_pipeline(StandardScaler(), Ridge(number_in(found.description, "alpha "))).fit(
        x[train], run.labels[train]
    )
    np.testing.assert_allclose(found.scores.values.ravel(), ridge.predict(x).ravel(), atol=1e-3)


def test_features_that_interact_do_not_flatter_the_graph():
    x = np.random.default_rng(0).normal(size=(1000, 4)).astype(np.float32)
    run = make_run(1000, 2, labels=(x[:, 0] * x[:, 1] > 0).astype(np.int64))
    found, train = fit_baselines(run, dataset_for(run, x)).fitted["features_only"], run.train_nodes
    assert baseline_metrics(run, found, "test").value("accuracy") > 0.9
    trees = HistGradientBoostingClassifier(
        max_iter=int(number_in(found.description, "^")), min_samples_leaf=10, l2_regularization=1.0
    )
    assert (trees.fit(x[train], run.labels[train]).predict(x) == found.scores.predicted).mean() > 0.98


@pytest.mark.parametrize("task", ["classes", "labels", "targets"])
def test_a_network_stands_in_for_trees_that_would_be_slow(task, monkeypatch):
    monkeypatch.setattr(features_only, "MAX_TREE_COLUMNS", 0)
    x = np.random.default_rng(0).normal(size=(600, 2))
    labels = {"classes": (x.prod(axis=1) > 0) * 2, "labels": np.c_[x.prod(axis=1) > 0, x[:, 0] ** 2 > 1] * 1.0}
    run = {"classes": make_run(600), "labels": make_multilabel(600, 2), "targets": make_regression(600, 2)}[task]
    run = replace(run, labels=labels.get(task, 1000 * x**2), edges=None)
    found = fit_baselines(run, dataset_for(replace(run, edges=np.zeros((2, 0), int)), x)).fitted["features_only"]
    assert "neural network" in found.description
    assert baseline_metrics(run, found, "test").value("r2" if task == "targets" else "roc_auc") > 0.8


@pytest.mark.slow
def test_label_propagation_is_pygs_on_plain_weighted_and_typed_graphs():
    run = make_run()
    assert_agrees_with_pyg(run, fit_baselines(run, None).fitted["label_propagation"])

    run = replace(run, edges=np.unique(np.random.default_rng(0).integers(300, size=(2, 2000)), axis=1))
    weights = np.where(run.labels[run.edges[0]] == run.labels[run.edges[1]], 5.0, 0.1)
    found = fit_baselines(run, dataset_for(run, weights=weights)).fitted["label_propagation"]
    assert "weighted" in found.description
    assert_agrees_with_pyg(run, found, weights)

    typed = papers(300)
    scores = Scores(np.zeros((300, 3)), "logits", 3)
    run = predictions_on(typed, Split(typed.splits[0], "", "own"), scores, Origin("model", "scored"))
    assert_agrees_with_pyg(run, fit_baselines(run, None).fitted["label_propagation"])
    cites = EdgeTable(np.random.default_rng(0).integers(300, size=(2, 20_000)))
    typed = replace(
        typed, graph=Graph(typed.graph.node_tables, {**typed.graph.edge_tables, ("paper", "cites", "paper"): cites})
    )
    run = with_graph(run, typed)
    found = fit_baselines(run, None).fitted["label_propagation"]
    assert "along writes alone" in found.description  # through the authors, since citations are random
    assert_agrees_with_pyg(replace(run, edges=run.edges[:, run.types.of_edges == 0]), found)
    assert baseline_metrics(run, found, "test").value("accuracy") > 0.85


def test_numbers_spread_as_means_and_what_is_out_of_reach_gets_that_of_train():
    run = make_regression(40, splits={"train": np.arange(20), "val": np.arange(20, 30), "test": np.arange(30, 40)})
    labels = np.tile(np.arange(10.0), 4)[:, None] + np.repeat([1, -1, 0, 0], 10)[:, None]
    edges = np.array([(leaf + i, hub + i) for i in range(9) for leaf in (0, 10) for hub in (20, 30)]).T
    run = replace(run, labels=labels, edges=edges, train_nodes=np.arange(20))
    found = fit_baselines(run, None).fitted["label_propagation"]
    np.testing.assert_allclose(found.scores.values[30:, 0], [*range(9), 4.5], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("task", NODE_TASKS)
@pytest.mark.parametrize("has_val", [True, False])
def test_other_test_labels_change_no_prediction(task, has_val, monkeypatch):
    monkeypatch.setattr(features_only, "ROUNDS", (5, 10))
    run = NODE_TASKS[task]()
    test, dataset = run.splits["test"], dataset_for(run)
    run = replace(run, train_nodes=np.r_[run.train_nodes, test[:20]])  # even those that are listed in train too
    run = run if has_val else replace(run, splits={"train": run.train_nodes, "test": test})
    labels = run.labels.copy()
    labels[test] = labels[test[0]]
    before, after = (fit_baselines(one, dataset).fitted for one in (run, replace(run, labels=labels)))
    assert list(before) == ["majority", "features_only", "label_propagation"]
    for name in before:
        np.testing.assert_array_equal(before[name].scores.values, after[name].scores.values)


def test_a_split_by_time_hides_later_edges_and_tunes_on_the_latest_of_train():
    splits = {"train": np.arange(120), "val": np.arange(120, 180), "test": np.arange(180, 300)}
    run = make_run(splits=splits, times=np.arange(300.0))
    run = replace(run, edge_times=run.edges.max(axis=0).astype(float))
    noise = np.random.default_rng(0).integers(180, size=(2, 3000))

    def predicted(time):
        noisy = replace(run, edges=np.c_[run.edges, noise], edge_times=np.r_[run.edge_times, np.full(3000, time)])
        return fit_baselines(noisy, None).fitted["label_propagation"].scores.values

    clean = fit_baselines(run, None).fitted["label_propagation"].scores.values
    np.testing.assert_array_equal(predicted(1000.0), clean)
    np.testing.assert_array_equal(predicted(200.0)[:180], clean[:180])
    assert not np.allclose(predicted(200.0)[180:], clean[180:])
    without_val = replace(run, splits={name: splits[name] for name in ("train", "test")})
    assert Tuning.of(without_val, None).val.tolist() == list(range(96, 120))


def test_each_baseline_appears_where_its_inputs_are():
    run = make_run()
    bare, only_test = replace(run, edges=None), with_rows(run, run.splits["test"])
    assert list(fit_baselines(run, None).fitted) == ["majority", "label_propagation"]
    assert list(fit_baselines(bare, None).fitted) == ["majority"]
    assert {name: why.options for name, why in fit_baselines(bare, None).locked.items()} == {
        "features_only": ("--dataset",),
        "label_propagation": ("--dataset",),
    }
    assert fit_baselines(only_test, None).fitted == {}


def test_links_are_compared_with_counts_that_see_no_held_out_link():
    import networkx as nx

    run = make_links(2000)
    links, in_train = run.ids[run.labels == 1], run.train_nodes[run.labels[run.train_nodes] == 1]
    run = replace(run, edges=links.T, node_ids=np.arange(200), groups=run.ids[:, 0])
    known, found = nx.Graph(run.ids[in_train].tolist()), fit_baselines(run, None).fitted
    known.add_nodes_from(range(200))
    shared = [len(list(nx.common_neighbors(known, a, b))) for a, b in run.ids.tolist()]
    assert found["common_neighbours"].scores.values[:, 0].tolist() == shared
    assert found["popularity"].scores.values[:, 0].tolist() == [known.degree[b] for b in run.ids[:, 1]]


def test_the_labels_of_pairs_spread_through_their_nodes():
    pairs = make_links(600).ids
    run = make_run(600, level="edge", ids=pairs, labels=pairs[:, 0] % 3, edges=None, embeddings=None)
    found = fit_baselines(run, None).fitted["label_propagation"]
    assert baseline_metrics(run, found, "test").value("accuracy") > 0.6


def test_rare_positives_are_not_judged_by_accuracy():
    labels = (np.random.default_rng(0).random(1000) < 0.05).astype(np.int64)
    run = make_run(1000, 2, labels=labels)
    found, test = fit_baselines(run, dataset_for(run)).fitted["features_only"], run.splits["test"]
    assert (judged_metric(run), judged_metric(make_run(n_classes=2))) == ("average_precision", "accuracy")
    assert overall_gain(run, found, "test").a == pytest.approx(
        average_precision_score(labels[test], found.scores.values[test, 1])
    )


def test_gains_are_tested_in_pairs_overall_and_in_each_slice():
    run = make_run(900)
    disagree = structure_of(run).local_homophily < 0.4
    run = with_logits(run, np.eye(3)[(run.labels + disagree) % 3])
    found, test = fit_baselines(run, dataset_for(run)).fitted["features_only"], run.splits["test"]
    ours, theirs = ~disagree[test], found.scores.predicted[test] == run.labels[test]
    overall = overall_gain(run, found, "test")
    assert (overall.a, overall.b) == pytest.approx((theirs.mean(), ours.mean()))
    assert overall.p == pytest.approx(binomtest((ours & ~theirs).sum(), (ours != theirs).sum()).pvalue)
    parts = {part.label: part for part in slice_gains(run, found, "test", "local homophily")}
    rows = test[structure_of(run).local_homophily[test] >= 0.8]
    assert parts["80 to 100%"].n == len(rows)
    assert parts["80 to 100%"].difference.a == accuracy_score(run.labels[rows], found.scores.predicted[rows])
    assert parts["0 to 20%"].difference.b == 0


def test_how_rare_positives_are_in_test_changes_no_baseline():
    run = make_run(n_classes=2)
    labels, dataset = run.labels.copy(), dataset_for(run)
    labels[run.splits["test"]] = np.arange(len(run.splits["test"])) < 2
    rare = replace(run, labels=labels)
    assert (run.headline_metric, rare.headline_metric) == ("accuracy", "average_precision")
    before, after = (fit_baselines(each, dataset).fitted for each in (run, rare))
    for name, baseline in before.items():
        np.testing.assert_array_equal(after[name].scores.values, baseline.scores.values)
