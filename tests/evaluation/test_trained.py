import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.class_weight import compute_sample_weight

from bridge import InputError
from bridge.core import Targets
from bridge.datasets.loading import open_dataset
from bridge.evaluation.trained import train_with_config
from bridge.metrics.by_split import metrics_by_split
from bridge.training.config import TrainConfig, default_config
from bridge.training.prepared import Prepared
from bridge.training.problems import build_problem
from tests.graphs import communities, edges_of, set_of

pytestmark = pytest.mark.slow
TRADE, SHAPES = open_dataset("demo-trade"), open_dataset("demo-shapes")
SMALL = TrainConfig(width=16, epochs=30)


def with_targets(task, values):
    targets = Targets(task, values, tuple("pqr"[: values.shape[1]]))
    return replace(communities(), targets=targets)


def explained(run):
    rows = run.splits["test"]
    return 1 - np.nanmean((run.scores.values - run.labels)[rows] ** 2, axis=0) / np.nanvar(run.labels[rows], axis=0)


@pytest.mark.parametrize(
    "changes",
    [
        {"model": "gcn"},
        {"model": "sage", "depth": 5, "skips": True, "norm": "layer"},
        {"model": "gat", "sampling": "neighbours", "fanouts": (3, 2)},
        {"model": "gin", "norm": "batch", "sampling": "subgraphs"},
        {"own_features": False, "features": ("id",)},
    ],
)
def test_each_model_learns_communities(changes):
    assert metrics_by_split(train_with_config(communities(), replace(SMALL, **changes)).run)["test"].accuracy > 0.85


def test_an_mlp_ignores_the_edges():
    dataset, config = communities(), replace(SMALL, model="mlp", epochs=3)
    assert (
        train_with_config(dataset, config).curves
        == train_with_config(dataset.with_edges(index=np.zeros((2, 0), int)), config).curves
    )


def test_edge_labels_and_links_are_learnt():
    run = train_with_config(TRADE, replace(default_config(TRADE, "edge"), epochs=40, width=16)).run
    assert (run.task.level, run.ids.shape) == ("edge", (TRADE.edges.index.shape[1], 2))
    assert metrics_by_split(run)["test"].accuracy > 0.75
    run = train_with_config(communities(), replace(default_config(communities(), "link"), epochs=30)).run
    assert (run.class_names, run.scores.values.shape[1]) == (("no link", "link"), 1)
    assert metrics_by_split(run)["test"].roc_auc > 0.75


def test_both_directions_of_a_labelled_edge_are_in_one_split():
    edges, kinds = TRADE.edges.index, TRADE.edge_targets
    doubled = replace(kinds, values=np.tile(kinds.values, 2))
    dataset = replace(TRADE, edge_targets=doubled).with_edges(index=np.hstack([edges, edges[::-1]]), undirected=False)
    problem = build_problem(dataset, TrainConfig(task="edge"))
    train, test = (
        {frozenset(pair) for pair in problem.ids[problem.parts[name]].tolist()} for name in ("train", "test")
    )
    assert len(test) > 400
    assert not train & test


@pytest.mark.parametrize("pooling", ["mean", "max", "sum", "diffpool"])
def test_each_pooling_learns_shapes(pooling):
    run = train_with_config(SHAPES, replace(SMALL, task="graph", model="sage", pooling=pooling, epochs=8)).run
    assert metrics_by_split(run)["test"].accuracy > 0.8
    assert run.columns["nodes"].tolist() == np.bincount(SHAPES.graph.graph_of_node).tolist()


@pytest.mark.parametrize("model", ["gcn", "sage", "gat", "gin"])
def test_two_triangles_and_a_hexagon_look_alike_until_cycles_are_counted(model):
    graphs = set_of([nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3)), nx.cycle_graph(6)] * 10, [0, 1] * 10)
    config = replace(SMALL, task="graph", model=model, pooling="sum", best_by="loss", features=("constant",))
    blind = train_with_config(graphs, config).run.scores.values
    np.testing.assert_allclose(blind[0], blind[1], atol=1e-6)
    seeing = train_with_config(graphs, replace(config, features=("constant", "cycles"))).run
    assert seeing.scores.predicted.tolist() == graphs.labels.tolist()


def test_a_virtual_node_carries_news_between_parts_and_is_never_counted():
    stars = [nx.empty_graph(2)] * 40
    bits = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 10)
    graphs = set_of(stars, bits[:, 0] ^ bits[:, 1]).with_nodes(features=np.eye(2, dtype="f")[bits.ravel()])
    config = replace(SMALL, task="graph", model="sage", pooling="sum", dropout=0, epochs=60, best_by="loss")
    assert (
        metrics_by_split(train_with_config(graphs, config).run)["train"].accuracy < 0.9
    )  # a sum of two terms cannot give XOR
    run = train_with_config(graphs, replace(config, structure=("virtual-node",))).run
    assert (metrics_by_split(run)["train"].accuracy, set(run.columns["nodes"])) == (1, {2})
    dataset = communities()
    run = train_with_config(dataset, replace(SMALL, structure=("two-hop", "virtual-node"), epochs=1)).run
    assert len(run.scores) == len(run.embeddings) == sum(map(len, run.splits.values())) == 90
    np.testing.assert_array_equal(run.edges, dataset.edges.index)


def test_regression_answers_in_each_targets_own_units_and_skips_blanks():
    values = communities().features[:, :2].astype(float) * [1e4, 1e-4] + [1e6, 0]
    values[::7, 0] = np.nan
    trained = train_with_config(with_targets("regression", values), replace(SMALL, model="mlp", dropout=0, epochs=100))
    run, curves = trained.run, trained.curves
    assert (run.task.kind, run.scores.kind, curves.metric_type) == ("regression", "values", "rmse")
    assert explained(run).min() > 0.9
    errors = (run.scores.values - values)[run.splits["val"]]
    assert min(curves.val_metric) == pytest.approx(np.sqrt(np.nanmean(errors**2)), rel=1e-4)


def test_several_labels_are_followed_by_their_macro_auc():
    values = (communities().features[:, 3:] > 0).astype(float)
    trained = train_with_config(with_targets("multilabel", values), replace(SMALL, model="mlp", class_weights=True))
    val = trained.run.splits["val"]
    assert max(trained.curves.val_metric) == pytest.approx(roc_auc_score(values[val], trained.run.scores.values[val]))
    assert max(trained.curves.val_metric) > 0.9


def test_numbered_classes_can_be_regressed_on_as_their_numbers():
    dataset = communities().with_classes(class_names=("1", "2", "5"))
    run = train_with_config(dataset, replace(SMALL, as_numbers=True, epochs=1)).run
    assert run.labels[::30].tolist() == [[1], [2], [5]]


def test_self_supervised_targets_are_networkxs_and_can_be_learnt():
    source = nx.powerlaw_cluster_graph(90, 2, 0.5, seed=0)
    dataset = (
        communities()
        .with_nodes(features=None)
        .with_edges(index=edges_of(source))
        .with_classes(labels=np.full(90, -1), class_names=())
    )
    run = train_with_config(dataset, replace(default_config(dataset, "pagerank"), epochs=150)).run
    np.testing.assert_allclose(run.labels[:, 0], list(nx.pagerank(source, tol=1e-12, max_iter=999).values()), 1e-6)
    assert explained(run) > 0.9
    run = train_with_config(dataset, replace(SMALL, task="clustering", epochs=1, features=("degree", "cycles"))).run
    np.testing.assert_allclose(run.labels[:, 0], list(nx.clustering(source).values()))
    assert any("determine the target" in note for note in run.origin.notes)


@pytest.mark.parametrize(
    ("statistic", "measure"),
    [
        ("diameter", nx.diameter),
        ("mean-degree", lambda dataset: 2 * dataset.number_of_edges() / len(dataset)),
        ("triangles", lambda dataset: sum(nx.triangles(dataset).values()) / 3),
        ("mean-clustering", nx.average_clustering),
    ],
)
def test_graph_statistics_are_networkxs(statistic, measure):
    graphs = [nx.wheel_graph(6), nx.lollipop_graph(4, 3), nx.path_graph(5)]
    problem = build_problem(set_of(graphs, [0, 1, 0]), TrainConfig(task="statistic", statistic=statistic))
    np.testing.assert_allclose(problem.targets.values[:, 0], list(map(measure, graphs)))


def test_isomorphism_is_learnt_and_pairs_from_one_graph_share_a_split():
    graphs = set_of([nx.gnm_random_graph(10, 15, seed=seed) for seed in range(60)], [0, 1] * 30)
    run = train_with_config(graphs, replace(default_config(graphs, "isomorphism"), epochs=3, width=16)).run
    assert metrics_by_split(run)["test"].roc_auc > 0.9
    assert set(run.columns["graph"][run.splits["test"]]) == set(graphs.splits[0]["test"])


def test_class_weights_are_sklearns_balanced_ones():
    dataset = communities().with_classes(labels=(np.arange(90) % 6 == 0).astype(int), class_names=("usual", "rare"))
    trained = train_with_config(dataset, replace(SMALL, class_weights=True, epochs=1))
    train, val = (trained.run.splits[name] for name in ("train", "val"))
    weights = compute_sample_weight("balanced", dataset.labels[train])
    by_class = np.array([weights[dataset.labels[train] == label][0] for label in (0, 1)])
    probabilities = np.exp(trained.run.scores.log_probabilities[val])
    expected = log_loss(dataset.labels[val], probabilities, sample_weight=by_class[dataset.labels[val]])
    assert trained.curves.val_loss[0] == pytest.approx(expected, rel=1e-5)


def test_statistics_are_fitted_on_train_alone():
    dataset, config = communities(), TrainConfig(features=("constant", "standardise"))
    features = Prepared(build_problem(dataset, config), config).features[dataset.splits[0]["train"]]
    np.testing.assert_allclose([features.mean(axis=0), features.std(axis=0)], [[0] * 6 + [1], [1] * 6 + [0]], atol=1e-5)


def test_test_labels_change_nothing_and_patience_counts_from_the_best_epoch():
    dataset, config = communities(), replace(SMALL, epochs=500, patience=4, best_by="loss", lr=0.1, class_weights=True)
    labels = dataset.labels.copy()
    labels[dataset.splits[0]["test"]] = 0
    trained, other = train_with_config(dataset, config), train_with_config(dataset.with_classes(labels=labels), config)
    np.testing.assert_array_equal(trained.run.scores.values, other.run.scores.values)
    assert np.argmin(trained.curves.val_loss) == trained.run.origin.epoch == len(trained.curves.val_loss) - 5


def test_a_split_with_no_val_takes_it_from_train():
    dataset = communities()
    parts = {name: dataset.splits[0][name] for name in ("train", "test")}
    run = train_with_config(replace(dataset, splits=(parts,)), replace(SMALL, epochs=1)).run
    assert sorted([*run.splits["train"], *run.splits["val"]]) == parts["train"].tolist()
    assert "set aside as val" in run.origin.split


def test_stop_keeps_the_best_epoch_so_far():
    stop, config = threading.Event(), replace(SMALL, lr=1, epochs=999, best_by="loss")
    trained = train_with_config(
        communities(),
        config,
        stop=stop,
        watcher=lambda so_far: so_far.val_loss[-1] > min(so_far.val_loss) and stop.set(),
    )
    assert (n_epochs := len(trained.curves.val_loss)) == trained.curves.best_epoch + 2
    assert metrics_by_split(trained.run)["val"].log_loss == pytest.approx(min(trained.curves.val_loss), rel=1e-5)
    assert f"stopped by hand after {n_epochs} epochs" in trained.run.origin.notes


class SetAtTheLook(threading.Event):
    """A Stop that comes when training looks for it for the nth time."""

    def __init__(self, n):
        super().__init__()
        self.left = n

    def is_set(self):
        self.left -= 1
        return self.left <= 0


def test_a_stop_within_an_epoch_is_repeated_by_the_whole_epochs_before_it():
    config = replace(SMALL, sampling="neighbours", batch_size=6, best_by="loss")  # nine steps an epoch
    stopped = train_with_config(communities(), config, stop=SetAtTheLook(23))
    assert "stopped by hand after 2 epochs" in stopped.run.origin.notes
    repeated = train_with_config(communities(), replace(config, epochs=2))
    np.testing.assert_array_equal(stopped.run.scores.values, repeated.run.scores.values)
    at_once = train_with_config(communities(), config, stop=SetAtTheLook(1))
    assert "stopped by hand within the first epoch" in at_once.run.origin.notes


def test_two_trainings_in_step_in_two_threads_each_repeat_their_lone_result():
    configs = [replace(SMALL, epochs=5, dropout=0.5, sampling="neighbours", seed=seed) for seed in (1, 2)]
    state, barrier = torch.get_rng_state(), threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        together = list(
            pool.map(
                lambda config: train_with_config(communities(), config, watcher=lambda _: barrier.wait(60)), configs
            )
        )
    assert [trained.checkpoint for trained in together] == [
        train_with_config(communities(), config).checkpoint for config in configs
    ]
    assert together[0].curves != together[1].curves
    assert torch.equal(state, torch.get_rng_state())


def test_ids_for_many_nodes_build_no_square_matrix():
    nodes = np.arange(200_000)  # whose identity matrix would take 160 GB
    ring = replace(communities(), splits=()).with_nodes(features=None, ids=nodes).with_classes(labels=nodes % 3)
    run = train_with_config(ring, replace(SMALL, width=2, depth=1, epochs=1, features=("id",))).run
    assert run.origin.model["layers"][0]["in"] == len(run.scores) == 200_000


@pytest.mark.parametrize(
    ("dataset", "changes", "message"),
    [
        (communities(), {"model": "sage", "depth": 100, "width": 2048}, "parameters, and the limit"),
        (
            SHAPES,
            {
                "task": "graph",
                "model": "gat",
                "depth": 100,
                "width": 960,
                "attention_heads": 64,
                "batch_size": 999,
                "structure": "two-hop,virtual-node",
            },
            "lower the batch size",
        ),
        (communities().with_classes(labels=np.zeros(90, int)), {}, "nothing to learn"),
        (replace(communities(), splits=({"test": np.arange(90)},)), {}, "none in train or val"),
        (replace(communities(), splits=({"train": np.arange(50), "val": np.arange(49, 90)},)), {}, "share 1 node"),
        (TRADE.with_edges(weights=-np.ones(TRADE.edges.index.shape[1], "f")), {}, "negative edge weights"),
    ],
)
def test_what_cannot_be_trained_is_refused(dataset, changes, message):
    with pytest.raises(InputError, match=message):
        train_with_config(dataset, replace(SMALL, **changes))
