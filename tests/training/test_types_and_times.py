"""Training on typed graphs, and on splits by time or by group."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch

from bridge.checkpoints.own_format import read_own_checkpoint
from bridge.core import AmbiguousError, EdgeTable, Graph, MismatchError, Targets
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.evaluation.trained import train_with_config
from bridge.io.source import Source
from bridge.io.torch_files import load_entries
from bridge.training.config import checked, default_config, tasks_for, with_changes
from bridge.training.prepared import Prepared
from bridge.training.problems import build_problem
from tests.datasets.test_graph_tables import EDGES, X, Y, csv, given
from tests.graphs import communities, papers, set_of

WRITES = ("author", "writes", "paper")


def config_for(dataset, task=None, **changes):
    return checked(with_changes(default_config(dataset, task), dataset, {"epochs": 3, "width": 8} | changes), dataset)


def trained(dataset, task=None, **changes):
    return train_with_config(dataset, config_for(dataset, task, **changes), device="cpu")


def weights_of(training):
    return read_own_checkpoint(load_entries(Source("model.pt", training.checkpoint)), "model.pt").weights


def with_tables(dataset, nodes=(), edges=()):
    graph = Graph({**dataset.graph.node_tables, **dict(nodes)}, {**dataset.graph.edge_tables, **dict(edges)})
    return replace(dataset, graph=graph)


def timed_papers():
    """Paper i appears at time i, and the papers have no split of their own."""
    return replace(papers().with_nodes(times=np.arange(90.0)), splits=())


def test_the_network_equals_pygs_rgcn_with_an_inverse_for_each_relation():
    from torch_geometric.nn import RGCNConv

    dataset = papers()
    training = trained(dataset, skips=False, norm="none", features=())
    weights, tables = weights_of(training), dataset.graph.node_tables
    starts = {"author": 0, "paper": 40, "venue": 130}
    x = torch.block_diag(*(torch.tensor(tables[name].features) for name in starts))
    x = torch.hstack([x, torch.eye(3).repeat_interleave(torch.tensor([40, 90, 6]), dim=0)])
    index, relations = [], []
    for i, (key, table) in enumerate(sorted(dataset.graph.edge_tables.items())):
        edges = torch.tensor(table.index) + torch.tensor([[starts[key[0]]], [starts[key[2]]]])
        index += [edges, edges.flip(0)]
        relations += [2 * i] * edges.shape[1] + [2 * i + 1] * edges.shape[1]
    for i in range(2):
        layer, prefix = RGCNConv(x.shape[1], 8, 6), f"encoder.blocks.{i}.layer.inner."
        layer.load_state_dict({name: weights[prefix + name] for name in ("weight", "root", "bias")})
        x = layer(x.relu() if i else x, torch.hstack(index), torch.tensor(relations))
    expected = x[40:130] @ weights["head.weight"].T + weights["head.bias"]
    np.testing.assert_allclose(training.run.scores.values, expected.detach(), atol=1e-5)


@pytest.mark.parametrize("sampling", ["none", "neighbours", "subgraphs"])
def test_an_rgcn_learns_what_only_the_other_types_know(sampling):
    dataset = papers(n_papers=240).with_nodes(features=None)
    authors = replace(dataset.graph.node_tables["author"], features=np.eye(3, dtype=np.float32)[np.arange(40) % 3])
    epochs = 40 if sampling == "none" else 8
    run = trained(with_tables(dataset, {"author": authors}), epochs=epochs, sampling=sampling, lr=0.03).run
    assert (run.scores.predicted == run.labels)[run.splits["test"]].mean() > 0.75


def test_a_checkpoint_is_followed_into_reordered_types_nodes_and_columns():
    dataset = papers()
    training, order = trained(dataset), np.random.default_rng(0).permutation(40)
    authors, writes = dataset.graph.node_tables["author"], dataset.graph.edge_tables[WRITES].index
    shuffled = with_tables(
        dataset,
        {"author": replace(authors, ids=authors.ids[order], features=authors.features[order][:, ::-1])},
        {WRITES: EdgeTable(np.stack([np.argsort(order)[writes[0]], writes[1]]))},
    ).graph
    graph = Graph(*(dict(reversed(tables.items())) for tables in (shuffled.node_tables, shuffled.edge_tables)))
    run = evaluate_checkpoint(Source("model.pt", training.checkpoint), replace(dataset, graph=graph))
    assert run.origin.trust == "verified"
    np.testing.assert_allclose(run.scores.values, training.run.scores.values, atol=1e-5)
    np.testing.assert_array_equal(run.splits["test"], training.run.splits["test"])


def test_a_checkpoint_is_refused_where_the_types_differ():
    dataset, typed, plain = papers(), trained(papers()).checkpoint, trained(communities()).checkpoint
    more = with_tables(dataset, edges={("author", "reviews", "paper"): EdgeTable(np.array([[0], [0]]))})
    for other in (
        more,
        communities(),
        replace(dataset, node_type="author", targets=Targets("classification", np.arange(40) % 3, ("a", "b", "c"))),
    ):
        with pytest.raises(MismatchError):
            evaluate_checkpoint(Source("model.pt", typed), other)
    with pytest.raises(ValueError, match="--ignore-types"):
        evaluate_checkpoint(Source("model.pt", plain), dataset)


def test_only_what_tells_types_apart_is_offered_for_them():
    dataset = papers()
    assert list(tasks_for(dataset)) == ["node", "link"]
    for data, model in ((dataset, "gcn"), (communities(), "rgcn")):
        with pytest.raises(MismatchError):
            config_for(data, model=model)
    with pytest.raises(AmbiguousError, match="--relation"):
        config_for(dataset, "link")


@pytest.mark.parametrize("features", ["standardise", "degree,pagerank,standardise"])
def test_nothing_that_comes_after_train_reaches_the_weights(features):
    dataset = timed_papers()
    before = trained(dataset, features=features, epochs=1)
    assert [rows.tolist() for rows in before.run.splits.values()] == [[*range(54)], [*range(54, 72)], [*range(72, 90)]]
    writes = dataset.graph.edge_tables[WRITES].index
    rewired = np.where(writes[1] >= 54, [(writes[0] + 1) % 40, writes[1]], writes)
    future = dataset.with_nodes(features=np.where(np.arange(90)[:, None] >= 54, 9, dataset.features))
    after = trained(with_tables(future, edges={WRITES: EdgeTable(rewired)}), features=features, epochs=1)
    torch.testing.assert_close(weights_of(after), weights_of(before))
    assert not np.allclose(after.run.scores.values, before.run.scores.values)


def test_a_plain_graph_is_cut_by_the_times_of_its_edges_but_not_on_a_random_split():
    dataset = replace(communities().with_nodes(times=np.arange(90.0) % 10), splits=())
    edge_times = np.arange(dataset.edges.index.shape[1]) % 10.0
    dataset = dataset.with_edges(times=edge_times)
    for split_by, is_kept in (
        ("time", (edge_times < 6) & (dataset.edges.index % 10 < 6).all(axis=0)),
        ("none", edge_times >= 0),
    ):
        config = config_for(dataset, split_by=split_by)
        seen = Prepared(build_problem(dataset, config), config).for_training.graph.edges.index
        assert {frozenset(pair) for pair in seen.T.tolist()} == set(
            map(frozenset, dataset.edges.index.T[is_kept].tolist())
        )


def test_groups_stay_whole_by_default_and_a_split_of_the_datasets_own_wins():
    groups = np.arange(90) % 15
    own = communities().with_nodes(groups=groups)
    assert default_config(own).split_by == "none"
    run = trained(replace(own, splits=())).run
    assert [len(set(groups[rows])) for rows in run.splits.values()] == [9, 3, 3]
    with pytest.raises(MismatchError, match="--split-by"):
        config_for(own, split_by="time")


@pytest.mark.parametrize("sites", [np.arange(40) % 8, np.array(list("abcdefgh") * 5)])
def test_a_checkpoint_finds_the_groups_that_were_chosen_for_its_training(sites):
    files = {"edges.csv": EDGES, "nodes.csv": csv(id=range(40), label=Y, age=X[:, 0], site=sites)}
    training = trained(given(files, groups="site"))
    run = evaluate_checkpoint(Source("model.pt", training.checkpoint), given(files))
    assert run.groups.tolist() == sites.tolist()


@pytest.mark.parametrize("opened", [np.arange(40) // 4, np.array([f"2024-03-{1 + i // 4:02}" for i in range(40)])])
def test_a_checkpoint_finds_the_times_that_were_chosen_for_its_training(opened):
    files = {"edges.csv": EDGES, "nodes.csv": csv(id=range(40), label=Y, age=X[:, 0], opened=opened)}
    training = trained(given(files, time="opened"))
    run = evaluate_checkpoint(Source("model.pt", training.checkpoint), given(files))
    assert np.unique(run.times, return_inverse=True)[1].tolist() == (np.arange(40) // 4).tolist()


def test_a_checkpoint_is_not_counted_on_another_column_of_labels():
    files = {"edges.csv": EDGES, "nodes.csv": csv(id=range(40), label=Y, feat_0=X[:, 0], churn=Y[::-1])}
    source = Source("model.pt", trained(given(files, labels="churn")).checkpoint)
    evaluate_checkpoint(source, given(files, labels="churn"))
    with pytest.raises(MismatchError, match="--dataset-labels"):
        evaluate_checkpoint(source, given(files))


@pytest.mark.parametrize("is_timed", [False, True])
def test_links_of_a_relation_are_hidden_with_their_reverses_and_ranked_for_each_source(is_timed):
    writes = papers().graph.edge_tables[WRITES].index
    times = np.random.default_rng(0).permutation(writes.shape[1]).astype(float)
    tables = {
        WRITES: EdgeTable(writes, times=times if is_timed else None),
        ("paper", "by", "author"): EdgeTable(writes[::-1]),
    }
    dataset = replace(with_tables(papers(), edges=tables), relation=WRITES)
    problem, training = build_problem(dataset, config_for(dataset, "link")), trained(dataset, "link")
    run, links = training.run, dict(zip(map(tuple, writes.T.tolist()), times, strict=True))
    pairs = list(map(tuple, run.ids.tolist()))
    assert len(set(pairs)) == len(pairs) and [pair in links for pair in pairs] == (run.labels == 1).tolist()
    np.testing.assert_array_equal(run.groups, run.ids[:, 0])
    true = {name: [pairs[row] for row in rows if run.labels[row]] for name, rows in run.splits.items()}
    assert sum(map(len, true.values())) == len(links)
    assert (max(map(links.get, true["train"])) < min(map(links.get, true["val"]))) == is_timed
    negatives = run.ids[run.splits["test"]][run.labels[run.splits["test"]] == 0]
    assert np.bincount(negatives[:, 0])[[author for author, _ in true["test"]]].tolist() == [30] * len(true["test"])
    seen = {(source - 90, target) for source, target in problem.graph.edges.index.T.tolist() if 90 <= source < 130}
    assert seen == set(true["train"])
    again = evaluate_checkpoint(Source("model.pt", training.checkpoint), replace(dataset, relation=None))
    np.testing.assert_array_equal(again.scores.values, run.scores.values)


def test_links_of_a_plain_graph_are_split_by_time_where_they_have_one():
    dataset = communities()
    times = np.random.default_rng(0).permutation(dataset.edges.index.shape[1]).astype(float)
    run = trained(dataset.with_edges(times=times), "link").run
    time_of = dict(zip(map(frozenset, dataset.edges.index.T.tolist()), times, strict=True))
    train, val, test = (
        [time_of[frozenset(run.ids[row])] for row in rows if run.labels[row]] for rows in run.splits.values()
    )
    assert max(train) < min(val) <= max(val) < min(test)
    assert all(run.labels[rows].mean() == 0.5 for rows in run.splits.values())
    np.testing.assert_array_equal(run.times, [time_of.get(frozenset(pair), np.nan) for pair in run.ids])


def test_labels_of_a_relation_whose_pairs_recur_keep_their_split_and_never_leak_on_changed_data():
    index = np.tile(papers().graph.edge_tables[WRITES].index, 2)[:, :260]
    index = np.hstack([index, [np.arange(40), 89 - np.arange(40)]])
    times, labels = np.arange(300.0), Targets("classification", index[0] % 2, ("no", "yes"))
    dataset = with_tables(papers(), edges={WRITES: EdgeTable(index, times=times)})
    dataset = replace(dataset, relation=WRITES, edge_targets=labels)
    training = trained(dataset, "edge")
    source = Source("model.pt", training.checkpoint)
    np.testing.assert_array_equal(training.run.ids, index.T)
    np.testing.assert_array_equal(evaluate_checkpoint(source, dataset).splits["test"], np.arange(240, 300))
    shorter = with_tables(dataset, edges={WRITES: EdgeTable(index[:, 1:], times=times[1:])})
    run = evaluate_checkpoint(source, replace(shorter, edge_targets=replace(labels, values=labels.values[1:])))
    tested = set(map(tuple, run.ids[run.splits["test"]].tolist()))
    assert tested and not tested & set(map(tuple, index.T[:180].tolist()))


@pytest.mark.parametrize("task", ["node", "link"])
def test_an_edge_holds_both_ways_in_training_though_its_reverse_comes_later(task):
    dataset = replace(communities().with_nodes(times=np.arange(90.0) % 10), splits=())
    index, times = dataset.edges.index, np.arange(dataset.edges.index.shape[1]) % 7.0
    answered = dataset.with_edges(index=np.hstack([index, index[::-1, :99]]), times=np.r_[times, np.full(99, 50)])
    before, after = (trained(data, task, epochs=1) for data in (dataset.with_edges(times=times), answered))
    torch.testing.assert_close(weights_of(after), weights_of(before))


def test_a_checkpoint_takes_edge_weights_exactly_if_its_training_did():
    plain = communities()
    weighted = plain.with_edges(weights=np.linspace(0.1, 9, plain.edges.index.shape[1], dtype=np.float32))
    training = trained(plain)
    run = evaluate_checkpoint(Source("model.pt", training.checkpoint), weighted)
    np.testing.assert_array_equal(run.scores.values, training.run.scores.values)
    with pytest.raises(MismatchError, match="--dataset-weights"):
        evaluate_checkpoint(Source("model.pt", trained(weighted).checkpoint), plain)
    evaluate_checkpoint(Source("model.pt", trained(weighted, edge_weights=False).checkpoint), plain)


def test_a_checkpoint_of_links_that_were_split_by_time_needs_their_times():
    dataset = communities()
    training = trained(dataset.with_edges(times=np.arange(dataset.edges.index.shape[1]) % 20.0), "link")
    with pytest.raises(MismatchError, match="--dataset-time"):
        evaluate_checkpoint(Source("model.pt", training.checkpoint), dataset)


def test_links_that_came_after_test_change_nothing_though_they_join_a_non_link_of_train():
    index, times = communities().edges.index, np.arange(communities().edges.index.shape[1]) % 20.0
    training = trained(communities().with_edges(times=times), "link")
    before = training.run
    joined = next(before.ids[row] for row in before.splits["train"] if not before.labels[row])
    grown = communities().with_edges(index=np.column_stack([index, joined]), times=np.r_[times, 99])
    after = evaluate_checkpoint(Source("model.pt", training.checkpoint), grown)
    np.testing.assert_equal((after.scores.values, after.labels), (before.scores.values, before.labels))


@pytest.mark.parametrize(
    "changes",
    [
        {"norm": "batch", "model": "gcn", "features": ("id",)},
        {"structure": ("virtual-node",)},
        {"structure": ("virtual-node",), "sampling": "neighbours"},
    ],
)
def test_later_nodes_reach_the_weights_neither_by_a_batch_norm_nor_by_a_virtual_node(changes):
    times = np.arange(90.0) % 10
    dataset = replace(communities().with_nodes(times=times), splits=())
    future = dataset.with_nodes(features=np.where(times[:, None] >= 6, -dataset.features, dataset.features))
    before, after = (trained(data, epochs=1, **changes) for data in (dataset, future))
    torch.testing.assert_close(weights_of(after), weights_of(before))


@pytest.mark.parametrize("n_trained", [400, 300])
def test_recurring_edges_keep_their_split_by_time_in_a_shuffled_and_grown_table(n_trained):
    index = np.tile(communities().edges.index[:, :200], 2)

    def of(rows):
        dataset = communities().with_edges(index=index[:, rows], times=rows.astype(float))
        return replace(dataset, edge_targets=Targets("classification", rows % 2, ("no", "yes")))

    order = np.random.default_rng(0).permutation(400)
    run = evaluate_checkpoint(Source("model.pt", trained(of(np.arange(n_trained)), "edge").checkpoint), of(order))
    expected = np.split(np.arange(n_trained), [n_trained * 3 // 5, n_trained * 4 // 5])
    np.testing.assert_equal([np.sort(order[rows]) for rows in run.splits.values()], expected)


def growing(dataset, relation=None):
    """Node i comes at time i, and a link comes with its later node."""
    if relation is None:
        return dataset.with_nodes(times=np.arange(90.0)).with_edges(times=dataset.edges.index.max(axis=0) * 1.0)
    links = dataset.graph.edge_tables[relation]
    timed = with_tables(dataset, edges={relation: replace(links, times=links.index[1] * 1.0)})
    return replace(timed.with_nodes(times=np.arange(90.0)), relation=relation)


@pytest.mark.parametrize("changes", [{}, {"norm": "batch", "features": ("standardise",)}, {"sampling": "neighbours"}])
@pytest.mark.parametrize("make", [lambda: growing(communities()), lambda: growing(papers(), WRITES)])
def test_later_nodes_are_in_no_non_link_of_train_and_never_reach_the_weights(make, changes):
    dataset = make()
    before = trained(dataset, "link", epochs=1, **changes)
    run = before.run
    is_later = np.arange(90) > np.nanmax(run.times[run.train_nodes])
    assert is_later.sum() > 3 and not is_later[run.ids[run.train_nodes, 1]].any()
    assert run.labels[run.train_nodes].mean() == 0.5
    future = dataset.with_nodes(features=np.where(is_later[:, None], -dataset.features, dataset.features))
    torch.testing.assert_close(weights_of(trained(future, "link", epochs=1, **changes)), weights_of(before))


def test_a_set_of_graphs_says_that_its_edge_weights_are_not_used():
    plain = set_of([nx.cycle_graph(n) for n in range(3, 33)], np.arange(30) % 2)
    weighted = plain.with_edges(weights=np.full(plain.edges.index.shape[1], 2, np.float32))
    assert ["edge weights" in str(trained(data).run.origin.notes) for data in (plain, weighted)] == [False, True]
