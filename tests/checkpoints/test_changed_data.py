"""A checkpoint of ours, on data that has changed since its training, and on other data."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from bridge import InputError
from bridge.core import DamagedError, Targets
from bridge.datasets.graph_tables import read_graph
from bridge.datasets.loading import open_dataset
from bridge.datasets.splits import choose_split, stratified_parts
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.evaluation.trained import train_with_config
from bridge.io.source import Source
from bridge.metrics.by_split import metric_value
from bridge.training.baseline import train_baseline
from bridge.training.config import TrainConfig
from tests.checkpoints.making import saved
from tests.graphs import communities, subgraph

COLUMNS = ("age", "income", "visits", "tenure", "debt", "calls")
PLAIN = replace(communities(), splits=()).with_classes(
    class_names=("0", "1", "2")
)  # as from a file of arrays: no name anywhere
NAMES = np.array([f"user {i}" for i in range(90)], dtype=np.dtypes.StringDType())
NAMED = (
    replace(PLAIN, name="users")
    .with_nodes(ids=NAMES, feature_names=COLUMNS)
    .with_classes(class_names=("free", "paid", "trial"))
)
SHUFFLE = [3, 0, 5, 1, 2, 4]


def evaluated(checkpoint, dataset, split=None):
    return evaluate_checkpoint(Source("model.pt", checkpoint), dataset, split)


def trained(kind, graph):
    if kind == "baseline":
        return train_baseline(graph, choose_split(graph, seed=3))
    return train_with_config(
        graph, TrainConfig(width=8, epochs=15, lr=0.05, split_index=3, features="standardise")
    ).checkpoint


@pytest.fixture(scope="module", params=["baseline", "model"])
def checkpoints(request):
    return {graph.name: trained(request.param, graph) for graph in (PLAIN, NAMED)}


@pytest.fixture(params=[PLAIN, NAMED], ids=["plain", "named"])
def case(request, checkpoints):
    graph = request.param
    return graph, checkpoints[graph.name], evaluated(checkpoints[graph.name], graph)


def with_node(graph, name="newcomer"):
    return (
        graph.with_nodes(
            features=np.vstack([graph.features, graph.features.mean(axis=0)]),
            ids=np.append(graph.ids, name if graph.ids.dtype.kind == "T" else graph.n_nodes),
        )
        .with_edges(index=np.hstack([graph.edges.index, [[0], [graph.n_nodes]]]))
        .with_classes(labels=np.r_[graph.labels, 0])
    )


def other_nodes(graph):
    fresh = communities(seed=7)
    ids = "new " + graph.ids if graph.ids.dtype.kind == "T" else graph.ids
    others = replace(graph, name="others", splits=fresh.splits).with_edges(index=fresh.edges.index)
    return subgraph(others.with_nodes(ids=ids, features=fresh.features), np.random.default_rng(0).permutation(90))


def test_a_graph_that_gained_an_edge_or_a_node_keeps_the_split(case):
    graph, checkpoint, before = case
    decoy = (stratified_parts(graph.labels, 9),)
    edged = replace(graph, splits=decoy).with_edges(index=np.hstack([graph.edges.index, [[0], [89]]]))
    for changed in (edged, with_node(edged)):
        run = evaluated(checkpoint, changed)
        np.testing.assert_equal(run.splits, before.splits)
        assert (run.origin.trust, run.origin.warnings) == ("verified", ())


@pytest.mark.parametrize("seed", range(3))
def test_the_split_follows_its_nodes_through_any_mix_of_changes(case, seed):
    graph, checkpoint, before = case
    random = np.random.default_rng(seed)
    kept, columns, classes = random.permutation(90)[: 90 - 5 * seed], random.permutation(6), random.permutation(3)
    changed = subgraph(graph, kept)
    changed = changed.with_edges(index=changed.edges.index[:, 3:]).with_classes(labels=classes[changed.labels])
    if graph.nodes.feature_names:
        changed = changed.with_nodes(
            features=changed.features[:, columns], feature_names=tuple(np.array(COLUMNS)[columns].tolist())
        ).with_classes(class_names=tuple(np.array(graph.class_names)[np.argsort(classes)].tolist()))
    run = evaluated(checkpoint, changed)
    for name, rows in before.splits.items():
        assert sorted(kept[run.splits[name]]) == sorted(np.intersect1d(rows, kept))
    assert (run.scores.predicted == classes[before.scores.predicted[kept]]).mean() > 0.9
    assert run.origin.trust == "verified"


def test_reordered_columns_give_the_same_outputs(case):
    graph, checkpoint, before = case
    names = tuple(graph.nodes.feature_names[i] for i in SHUFFLE) if graph.nodes.feature_names else ()
    run = evaluated(checkpoint, graph.with_nodes(features=graph.features[:, SHUFFLE], feature_names=names))
    np.testing.assert_allclose(run.scores.values, before.scores.values, atol=1e-5)
    np.testing.assert_equal(run.splits, before.splits)


def test_renumbered_classes_give_the_same_outputs_in_the_new_order(case):
    graph, checkpoint, before = case
    names = ("trial", "free", "paid") if graph.nodes.feature_names else graph.class_names
    changed = graph.with_classes(labels=np.array([1, 2, 0])[graph.labels], class_names=names)
    run = evaluated(checkpoint, changed)
    np.testing.assert_allclose(run.scores.values, before.scores.values[:, [2, 0, 1]], atol=1e-5)
    assert (run.class_names, run.labels.tolist()) == (names, changed.labels.tolist())


def test_a_table_may_reorder_its_columns_and_gain_one(checkpoints):
    nodes = pd.DataFrame(NAMED.features, columns=COLUMNS).assign(
        id=NAMES.tolist(), label=np.array(NAMED.class_names)[NAMED.labels]
    )
    edges = pd.DataFrame(NAMES[NAMED.edges.index.T].tolist(), columns=["source", "target"])
    tables = {"nodes.csv": nodes.assign(height=1.5).iloc[::-1, ::-1], "edges.csv": edges}
    graph = read_graph([Source(name, table.to_csv(index=False).encode()) for name, table in tables.items()])
    run, before = (evaluated(checkpoints["users"], one) for one in (graph, NAMED))
    np.testing.assert_allclose(run.scores.values[::-1], before.scores.values, atol=1e-5)
    assert "features that the model does not take: height" in run.origin.notes


def test_another_dataset_of_the_same_width_is_refused_by_name(checkpoints):
    with pytest.raises(InputError, match=r"trained on communities.*others.*--split-index 0"):
        evaluated(checkpoints["communities"], other_nodes(PLAIN))
    with pytest.raises(InputError, match="nothing shows"):
        evaluated(checkpoints["communities"], PLAIN.with_nodes(features=PLAIN.features / 10))
    others = other_nodes(NAMED)
    with pytest.raises(InputError, match="others lacks age"):
        evaluated(checkpoints["users"], others.with_nodes(feature_names=("size", *COLUMNS[1:])), choose_split(others))
    with pytest.raises(InputError, match="others has gold, which the model cannot predict"):
        evaluated(checkpoints["users"], others.with_classes(class_names=("free", "gold", "trial")))


def test_the_user_can_vouch_for_unnamed_data_by_choosing_its_split(checkpoints):
    others = other_nodes(PLAIN)
    run = evaluated(checkpoints["communities"], others, choose_split(others))
    assert metric_value(run, "test", "accuracy") > 0.9


def test_one_published_dataset_never_passes_for_another():
    checkpoint = trained("model", replace(PLAIN, name="texas", published=True))
    cornell = replace(other_nodes(PLAIN), name="cornell", published=True)
    with pytest.raises(InputError, match="cornell is another dataset"):
        evaluated(checkpoint, cornell, choose_split(cornell))


def test_other_nodes_with_the_same_named_columns_are_counted_on_their_own_split(checkpoints):
    others = other_nodes(NAMED)
    shuffled = others.with_nodes(features=others.features[:, SHUFFLE], feature_names=tuple(COLUMNS[i] for i in SHUFFLE))
    run = evaluated(checkpoints["users"], shuffled)
    np.testing.assert_equal(run.splits, others.splits[0])
    assert (run.origin.trust, run.origin.warnings) == ("verified", ())
    assert metric_value(run, "test", "accuracy") > 0.9


def test_training_nodes_among_other_data_are_not_counted(checkpoints):
    others, old = other_nodes(NAMED), evaluated(checkpoints["users"], NAMED).splits["train"][:5]
    ids, features, test = others.ids.copy(), others.features.copy(), others.splits[0]["test"]
    ids[test[:5]], features[test[:5]] = NAMED.ids[old], NAMED.features[old]
    run = evaluated(checkpoints["users"], others.with_nodes(ids=ids, features=features))
    assert run.splits["test"].tolist() == test[5:].tolist()


def test_a_class_that_the_data_lacks_can_still_be_predicted(checkpoints):
    part = subgraph(NAMED, np.flatnonzero(NAMED.labels > 0))
    run = evaluated(checkpoints["users"], part.with_classes(labels=part.labels - 1, class_names=("paid", "trial")))
    assert run.class_names == ("paid", "trial", "free")
    np.testing.assert_array_equal(run.scores.values, evaluated(checkpoints["users"], part).scores.values[:, [1, 2, 0]])


def test_it_asks_where_it_cannot_tell_whether_the_nodes_were_in_train(checkpoints):
    rebuilt = other_nodes(NAMED).with_nodes(ids=NAMES)  # the same names, with nothing else in common
    run = evaluated(checkpoints["users"], rebuilt)
    assert run.has_split_question
    assert np.isnan(metric_value(run, "test", "accuracy"))
    assert evaluated(checkpoints["users"], rebuilt, choose_split(rebuilt)).origin.trust == "verified"


def test_a_baseline_standardises_other_nodes_as_it_did_in_training():
    large = NAMED.with_nodes(features=100 * NAMED.features + 500)
    checkpoint, far = trained("baseline", large), with_node(large)
    far.features[-1] = 1e6
    far = far.with_edges(index=large.edges.index)
    before, after = (evaluated(checkpoint, graph).scores.values for graph in (large, far))
    np.testing.assert_allclose(after[:-1], before, atol=1e-4)


@pytest.mark.parametrize("task", ["link", "edge"])
def test_pairs_keep_their_parts_when_the_graph_gains_a_node(task):
    def labelled(graph):
        is_within = np.equal(*graph.labels[graph.edges.index]).astype(np.int64)
        return replace(graph, edge_targets=Targets("classification", is_within, ("across", "within")))

    first = train_with_config(labelled(NAMED), TrainConfig(task=task, width=8, epochs=2))
    run = evaluated(first.checkpoint, labelled(subgraph(with_node(NAMED), np.arange(91)[::-1])))
    for name, rows in first.run.splits.items():
        assert sorted(run.id_texts(run.splits[name]).tolist()) == sorted(first.run.id_texts(rows).tolist())


def test_one_logit_for_two_classes_changes_its_sign_with_their_order():
    is_odd = np.arange(NAMED.edges.index.shape[1]) % 2
    first = train_with_config(
        replace(NAMED, edge_targets=Targets("classification", is_odd, ("even", "odd"))),
        TrainConfig(task="edge", width=8, epochs=2),
    )
    run = evaluated(
        first.checkpoint, replace(NAMED, edge_targets=Targets("classification", 1 - is_odd, ("odd", "even")))
    )
    np.testing.assert_allclose(run.scores.values, -first.run.scores.values)
    assert (run.class_names, run.labels.tolist()) == (("odd", "even"), (1 - is_odd).tolist())


def test_numeric_targets_are_matched_by_name():
    values = NAMED.features[:, :2].astype(np.float64) * [1, 100]
    graph = replace(NAMED, targets=Targets("regression", values, ("a", "b")))
    first = train_with_config(graph, TrainConfig(width=8, epochs=2))
    run = evaluated(first.checkpoint, replace(graph, targets=Targets("regression", values[:, ::-1], ("b", "a"))))
    np.testing.assert_allclose(run.scores.values, first.run.scores.values[:, ::-1])
    np.testing.assert_array_equal(run.labels, values[:, ::-1])


def test_a_set_that_lost_its_first_graph_keeps_the_split_of_the_others():
    shapes = open_dataset("demo-shapes")
    first, start = (
        train_with_config(shapes, TrainConfig(task="graph", width=8, epochs=1)),
        int((shapes.graph.graph_of_node == 0).sum()),
    )
    fewer = (
        replace(shapes, splits=(stratified_parts(shapes.labels[1:], 0),))
        .with_nodes(
            ids=shapes.nodes.ids[:-start],
            features=shapes.features[start:],
            graph_ids=shapes.graph.graph_of_node[start:] - 1,
        )
        .with_edges(index=shapes.edges.index[:, shapes.edges.index[0] >= start] - start)
        .with_classes(labels=shapes.labels[1:])
    )
    run, test = evaluated(first.checkpoint, fewer), first.run.splits["test"]
    assert (run.splits["test"] + 1).tolist() == test[test > 0].tolist()


def test_a_checkpoint_holds_no_node_id(checkpoints):
    assert b"user 1" not in checkpoints["users"]


@pytest.mark.parametrize("entry", ["features", "ids", "labels", "columns"])
def test_a_damaged_record_is_refused(checkpoints, entry):
    record = torch.load(io.BytesIO(checkpoints["users"]), weights_only=True)
    record["training_data"][entry] = record["training_data"][entry][:-1]
    with pytest.raises(DamagedError):
        evaluate_checkpoint(saved(record), NAMED)
