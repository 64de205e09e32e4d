"""Graph classifiers and link predictors, rebuilt from the weights of real DGL and PyG models."""

import io
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import ndcg_score, roc_auc_score
from torch import nn

from bridge.core import InputError, MismatchError, MissingError, UnsupportedError
from bridge.datasets.loading import open_dataset
from bridge.datasets.splits import choose_split
from bridge.evaluation.expectations import with_expectations
from bridge.evaluation.expected_scores import expected_score
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.io.source import Source
from bridge.metrics.by_split import metric_range, metric_value, metrics_by_split
from bridge.workspace.storage import read_run, write_run
from tests.checkpoints.making import (
    edges_of,
    fit,
    is_among_the_readings,
    library,
    plain_recipe,
    random_graph,
    randomised,
    saved,
    trained_gcn,
    word_graph,
)

pytestmark = pytest.mark.slow
pyg, dgl = library("pyg"), library("dgl")

from benchmarks import graphs_and_links as zoo  # noqa: E402  it needs both libraries
from benchmarks import recipes  # noqa: E402

GRAPH = word_graph(n_nodes=300, n_words=40)
LAYERS = [(name, layer) for name in ("dgl", "pyg") for layer in ("gcn", "sage", "gin")]
opened = cache(open_dataset)


@pytest.fixture
def mutag(shared):
    return opened("mutag")


@cache
def trained(script, name=None):
    return zoo.trained(script, opened(name) if name else GRAPH)


def told(script, **changes):
    """Every setting, as the script's author would give it."""
    head = {"link_decoder" if script.predicts_links else "pooling": script.head}
    settings = plain_recipe(self_loops=script.layer == "gcn", mirror_edges=True, **head) | changes
    return {name: value for name, value in settings.items() if name != "jk" or value != "none" or not changes}


def evaluate(content, dataset, split=None, **choices):
    split = split if split is None else choose_split(dataset, file=split if isinstance(split, Source) else saved(split))
    return evaluate_checkpoint(saved(content), dataset, split, choices=choices, device="cpu")


def assert_scores_test_as(run, logits):
    np.testing.assert_allclose(run.scores.values[run.splits["test"]], logits, rtol=1e-3, atol=1e-4)


def assert_asks_for_the_split(run):
    assert [option.flag for option in run.origin.questions[0].options] == ["--splits FILE"]
    assert np.isnan([metric_value(run, split, metric) for split in run.splits for metric in run.task.metrics]).all()


def assert_saved_run_predicts_again(run, dataset, folder):
    write_run(run, folder / "run")
    stored = read_run(folder / "run")
    assert (stored.task, stored.origin.trust) == (run.task, run.origin.trust)
    np.testing.assert_allclose(stored.predictor.predict(dataset, "cpu").values, run.scores.values, atol=1e-5)


@pytest.mark.parametrize(("name", "layer"), LAYERS)
@pytest.mark.parametrize(("pooling", "head_depth"), [("sum", 2), ("mean", 0), ("max", 1)])
def test_a_graph_classifier_gives_its_own_logits(name, layer, pooling, head_depth, mutag):
    script = zoo.Script(name, layer, pooling, head_depth=head_depth, batchnorm=layer == "gin", epochs=2)
    model = trained(script, "mutag")
    run = evaluate(model.model.state_dict(), mutag, model.split, **told(script))
    assert_scores_test_as(run, model.test_logits)
    assert (run.task.title, run.origin.warnings) == ("graph classification", ())
    assert {question.setting for question in run.origin.questions} <= {"layer_order"}  # which nobody gave
    assert metrics_by_split(run)["test"].accuracy == (model.test_logits.argmax(1) == model.test_labels).mean()


@pytest.mark.parametrize(("name", "layer"), LAYERS)
@pytest.mark.parametrize("decoder", ["dot", "product", "concat"])
def test_a_link_predictor_gives_its_own_logits(name, layer, decoder):
    model = trained(script := zoo.Script(name, layer, decoder, epochs=2))
    run = evaluate(model.model.state_dict(), GRAPH, tuple(model.split.values()), **told(script))
    assert_scores_test_as(run, model.test_logits)
    assert (run.task.title, run.origin.trust, run.origin.warnings) == ("link prediction", "reconstructed", ())
    assert metrics_by_split(run)["test"].roc_auc == pytest.approx(
        roc_auc_score(model.test_labels, model.test_logits), abs=1e-3
    )


@pytest.mark.parametrize(
    ("script", "name"),
    [
        (zoo.Script("pyg", "gin", "sum"), "mutag"),
        (zoo.Script("dgl", "gcn", "max"), "mutag"),
        (zoo.Script("pyg", "gcn", "dot", epochs=60), None),
        (zoo.Script("dgl", "sage", "concat", epochs=60), None),
    ],
)
def test_with_its_split_saved_and_nothing_else_the_result_is_right_or_in_the_range(script, name, shared, tmp_path):
    model, dataset = trained(script, name), opened(name) if name else GRAPH
    run = zoo.evaluate(model, dataset)
    assert recipes.verdict_on(run, zoo.truth_of(model)) in ("settled, right", "range holds")
    assert_saved_run_predicts_again(run, dataset, tmp_path)


def test_the_examples_of_pyg_open_and_ask_for_their_splits(shared, mutag):
    folder = shared / "scripts/checkpoints"
    assert_asks_for_the_split(evaluate_checkpoint(Source.at(folder / "pyg_mutag_gin.pt"), mutag, device="cpu"))
    encoder, cora = Source.at(folder / "pyg_link_pred.pt"), opened("cora")
    with pytest.raises(MismatchError) as refusal:
        evaluate_checkpoint(encoder, cora, device="cpu")
    assert "--link-decoder dot" in refusal.value.diagnostic.options
    assert_asks_for_the_split(evaluate_checkpoint(encoder, cora, choices=told(zoo.Script("pyg", "gcn", "dot"))))


def test_neither_a_name_nor_a_lucky_score_stands_for_the_split_of_the_graphs(mutag):
    model = trained(script := zoo.Script("pyg", "gin", "sum"), "mutag")
    run = evaluate_checkpoint(saved(model.model.state_dict(), "gin_fold0.pt"), mutag, choices=told(script))
    lucky = expected_score("test", "roc_auc", f"{metrics_by_split(run)['test'].roc_auc:.5f}")
    assert_asks_for_the_split(with_expectations(run, [lucky]))
    chosen = evaluate_checkpoint(saved(model.model.state_dict()), mutag, choose_split(mutag, 3), choices=told(script))
    assert [warning.code for warning in chosen.origin.warnings] == ["split"]


def test_the_test_graphs_alone_are_enough(mutag):
    model = trained(zoo.Script("pyg", "gin", "sum"), "mutag")
    run = evaluate({"model": model.model.state_dict(), "test_idx": model.split["test_idx"]}, mutag)
    assert list(run.splits) == ["test"]
    assert recipes.verdict_on(run, zoo.truth_of(model)) in ("settled, right", "range holds")


def test_a_graph_classifier_may_have_numbered_named_classes_otherwise(tmp_path):
    torch.manual_seed(0)
    random, graph_of_node = np.random.default_rng(0), np.arange(600) // 2
    labels, edges = random.integers(3, size=300), np.stack([np.arange(600), np.arange(600) ^ 1])
    x = (random.normal(size=(600, 6)) + np.eye(3, 6)[labels[graph_of_node]] * 1.5).astype(np.float32)
    model = nn.ModuleDict({"conv": pyg.SAGEConv(6, 8), "lin": nn.Linear(8, 3)})

    def forward():
        hidden = model.conv(torch.tensor(x), torch.tensor(edges)).relu()
        return model.lin(pyg.global_add_pool(hidden, torch.tensor(graph_of_node)))

    fit(model.parameters(), forward, torch.tensor(labels), np.arange(200))
    nodes = {"graph_id": graph_of_node, "node_id": np.arange(600) % 2, "feat": [",".join(map(str, row)) for row in x]}
    pd.DataFrame(nodes).to_csv(tmp_path / "nodes.csv", index=False)
    ends = {"graph_id": graph_of_node, "src_id": edges[0] % 2, "dst_id": edges[1] % 2}
    pd.DataFrame(ends).to_csv(tmp_path / "edges.csv", index=False)
    graphs = {"graph_id": np.arange(300), "label": np.array(["low", "medium", "high"])[labels]}
    pd.DataFrame(graphs).to_csv(tmp_path / "graphs.csv", index=False)
    files = "edge_data:\n- file_name: edges.csv\nnode_data:\n- file_name: nodes.csv\n"
    (tmp_path / "meta.yaml").write_text(f"dataset_name: set\n{files}graph_data:\n  file_name: graphs.csv\n")
    split = {"train_idx": torch.arange(200), "test_idx": torch.arange(200, 300)}
    run = evaluate(model.state_dict(), open_dataset(str(tmp_path)), split, **plain_recipe())
    assert run.class_names == ("high", "low", "medium")
    assert metrics_by_split(run)["test"].accuracy == (forward().argmax(dim=1).numpy() == labels)[200:].mean()


def test_a_model_that_has_learnt_nothing_under_any_reading_is_refused(mutag):
    model = trained(zoo.Script("pyg", "gcn", "mean", epochs=0), "mutag")
    weights = {key: weight * 0 if "classifier" in key else weight for key, weight in model.model.state_dict().items()}
    with pytest.raises(UnsupportedError, match="--script"):
        evaluate(weights, mutag, model.split)


def whole_set(dataset):
    return torch.tensor(dataset.features), torch.tensor(dataset.edges.index), torch.tensor(dataset.graph.graph_of_node)


@pytest.mark.parametrize("depth", [2, 3])
@pytest.mark.parametrize("pooling", ["mean-max", "max-mean"])
def test_two_poolings_side_by_side(depth, pooling, mutag):
    gnn = zoo.Encoder(script := zoo.Script("pyg", "gcn", pooling), [7, *[8] * depth], True)
    model, (x, edges, batch) = randomised(nn.ModuleDict({"gnn": gnn, "lin": nn.Linear(16, 2)})), whole_set(mutag)
    pooled = [getattr(pyg, f"global_{how}_pool")(gnn(x, edges), batch) for how in pooling.split("-")]
    run = evaluate(model.state_dict(), mutag, **told(script, activation="relu"))
    np.testing.assert_allclose(run.scores.values, model["lin"](torch.hstack(pooled)), atol=1e-4)


def test_a_linear_for_each_layer_as_in_the_gin_paper(mutag):
    gnn = zoo.Encoder(script := zoo.Script("dgl", "gin", "sum", batchnorm=True), [7, 16, 16], True)
    heads = nn.ModuleList(nn.Linear(width, 2) for width in (7, 16, 16))
    model, (x, edges, batch) = randomised(nn.ModuleDict({"gnn": gnn, "linear_prediction": heads})), whole_set(mutag)
    g, hidden = zoo.dgl.graph(tuple(edges)), [x]
    for conv, norm in zip(gnn.convs, gnn.bns, strict=True):
        hidden.append(norm(conv(g, hidden[-1])).relu())
    logits = sum(head(pyg.global_add_pool(h, batch)) for head, h in zip(heads, hidden, strict=True))
    run = evaluate(model.state_dict(), mutag, **told(script, activation="relu"))
    np.testing.assert_allclose(run.scores.values, logits, rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("columns", [slice(18, None), slice(18)])
def test_a_model_of_only_the_node_labels_or_attributes_gets_those(columns, shared, tmp_path):
    enzymes, script = opened("enzymes"), zoo.Script("pyg", "gcn", "mean", epochs=1)
    model = zoo.trained(script, enzymes.with_nodes(features=enzymes.features[:, columns]))
    run = evaluate(model.model.state_dict(), enzymes, model.split, **told(script))
    assert_scores_test_as(run, model.test_logits)
    assert_saved_run_predicts_again(run, enzymes, tmp_path)


def test_weights_for_another_set_of_graphs_are_refused(mutag):
    with pytest.raises(MismatchError):
        evaluate(trained(zoo.Script("pyg", "gin", "sum"), "mutag").model.state_dict(), opened("enzymes"))


PRODUCT = zoo.Script("pyg", "gcn", "product", epochs=60)


def held_out(model):
    """Each part's links and non-links, as (2, n) tensors."""
    parts = {name.removesuffix("_data"): data for name, data in model.split.items()}
    return {name: [data.edge_label_index[:, data.edge_label == y] for y in (1, 0)] for name, data in parts.items()}


def as_table(parts):
    rows = [
        {"source": u, "target": v, "label": label, "split": name}
        for name, both in parts.items()
        for label, pairs in zip((1, 0), both, strict=True)
        for u, v in pairs.T.tolist()
    ]
    return Source("pairs.csv", pd.DataFrame(rows).to_csv(index=False).encode())


def as_npz(arrays):
    np.savez(content := io.BytesIO(), **arrays)
    return Source("split.npz", content.getvalue())


SIGNS = ("pos", "neg")
LAYOUTS = {
    "OGB": lambda parts: {
        name.replace("val", "valid"): {"edge": true.T, **({"edge_neg": false.T} if false.numel() else {})}
        for name, (true, false) in parts.items()
    },
    "train_test_split_edges": lambda parts: as_npz(
        {f"{name}_{SIGNS[i]}_edge_index": parts[name][i] for name in ("val", "test") for i in (0, 1)}
    ),
    "DGL's tutorial": lambda parts: {
        f"{name}_{SIGNS[i]}_{'uv'[end]}": parts[name][i][end] for name in parts for i in (0, 1) for end in (0, 1)
    },
    "a table": as_table,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_in_the_other_layouts_no_held_out_link_carries_a_message(layout):
    model = trained(PRODUCT)
    run = evaluate(model.model.state_dict(), GRAPH, LAYOUTS[layout](held_out(model)), **told(PRODUCT))
    x, train, test = torch.tensor(GRAPH.features), model.split["train_data"], model.split["test_data"]
    assert_scores_test_as(run, model.model(x, train.edge_index, test.edge_label_index).detach())
    np.testing.assert_array_equal(run.labels[run.splits["test"]], model.test_labels)


def test_negatives_for_each_source_are_ranked_within_their_group():
    model = trained(PRODUCT)
    (sources, targets), x = held_out(model)["test"][0], torch.tensor(GRAPH.features)
    others = torch.randint(GRAPH.n_nodes, (len(sources), 5), generator=torch.Generator().manual_seed(0))
    split = {"test": {"source_node": sources, "target_node": targets, "target_node_neg": others}}
    run = evaluate(model.model.state_dict(), GRAPH, split, **told(PRODUCT))
    shown = model.split["test_data"].edge_index
    scores = torch.hstack([model.model(x, shown, torch.stack([sources, ends])) for ends in (targets, *others.T)])
    ranks = 1 + ((scores[:, 1:] > scores[:, :1]).sum(1) + (scores[:, 1:] >= scores[:, :1]).sum(1)) / 2
    unfiltered = metrics_by_split(run)["test"].unfiltered  # some of these random negatives are edges
    assert unfiltered.value("mrr") == pytest.approx(float((1 / ranks).mean()), abs=1e-3)


def test_readings_that_differ_only_in_the_headline_of_a_recommender_are_a_question():
    model = trained(script := zoo.Script("pyg", "sage", "dot", epochs=60))
    sources, targets = held_out(model)["test"][0]
    others = torch.randint(GRAPH.n_nodes, (len(sources), 20), generator=torch.Generator().manual_seed(0))
    split = {"test": {"source_node": sources, "target_node": targets, "target_node_neg": others}}
    choices = {name: value for name, value in told(script).items() if name != "self_loops"}
    run = evaluate(model.model.state_dict(), GRAPH, split, **choices)
    rows = run.splits["test"]
    rows = rows[~metrics_by_split(run)["test"].known]
    groups = [rows[run.groups[rows] == group] for group in np.unique(run.groups[rows])]
    values = [
        np.mean([ndcg_score([run.labels[own]], candidate.scores.values[own].T, k=10) for own in groups])
        for candidate in run.candidates
    ]
    assert np.ptp(values) > 0.01
    assert [question.setting for question in run.origin.questions] == ["self_loops"]
    assert metric_range(run, "test", "ndcg_at_10") == pytest.approx((min(values), max(values)), abs=1e-3)


def test_the_times_of_the_nodes_are_not_taken_for_those_of_the_pairs():
    model, graph = trained(PRODUCT), GRAPH.with_nodes(times=np.arange(300.0))
    run = evaluate(model.model.state_dict(), graph, model.split, **told(PRODUCT))
    assert run.times is None
    expected = roc_auc_score(model.test_labels, model.test_logits)
    assert metric_value(run, "test", "roc_auc") == pytest.approx(expected, abs=1e-3)


def test_on_a_directed_graph_the_reverse_of_a_held_out_edge_stays():
    graph = random_graph(directed=True, n_nodes=40)
    edges = graph.edges.index[:, graph.edges.index[0] != graph.edges.index[1]]
    graph = graph.with_edges(index=np.unique(np.hstack([edges, edges[::-1, :50]]), axis=1))
    zoo.seed_everything(0)
    split = zoo.RandomLinkSplit(0.1, 0.2)(zoo.Data(edge_index=edges_of(graph), num_nodes=40))
    model = randomised(zoo.LinkPredictor(script := zoo.Script("pyg", "sage", "concat"), graph))
    run = evaluate(model.state_dict(), graph, split, **told(script) | {"mirror_edges": False})
    assert_scores_test_as(run, model(torch.tensor(graph.features), split[2].edge_index, split[2].edge_label_index))


def test_loops_among_the_held_out_edges_do_not_hide_the_val_links_from_test():
    graph = random_graph(directed=True, n_nodes=40)
    graph = graph.with_edges(index=np.unique(np.hstack([graph.edges.index, np.tile(np.arange(40), (2, 1))]), axis=1))
    zoo.seed_everything(0)
    split = zoo.RandomLinkSplit(0.1, 0.2)(zoo.Data(edge_index=edges_of(graph), num_nodes=40))
    model = randomised(zoo.LinkPredictor(script := zoo.Script("pyg", "sage", "concat"), graph))
    run = evaluate(model.state_dict(), graph, split, **told(script) | {"mirror_edges": False})
    assert_scores_test_as(run, model(torch.tensor(graph.features), split[2].edge_index, split[2].edge_label_index))


def test_links_that_were_trained_on_in_reverse_are_warned_of():
    model = trained(PRODUCT)
    parts = held_out(model)
    parts["train"][0] = torch.hstack([parts["train"][0], parts["test"][0].flip(0)])
    run = evaluate(model.model.state_dict(), GRAPH, LAYOUTS["OGB"](parts), **told(PRODUCT))
    assert [warning.code for warning in run.origin.warnings] == ["overlap"]


@pytest.mark.parametrize("n_classes", [2, 3, 0])
def test_an_encoder_and_a_predictor_side_by_side_are_known_by_how_they_score_links(n_classes):
    """With two classes, the same shapes would also make a node classifier."""
    model = trained(PRODUCT).model
    graph = GRAPH.with_classes(GRAPH.labels % n_classes, tuple("abc"[:n_classes])) if n_classes else GRAPH
    parts = {"model": model.encoder.state_dict(), "predictor": model.predictor.state_dict()}
    run = evaluate(parts, graph if n_classes else replace(GRAPH, targets=None, splits=()))
    assert run.origin.model["recipe"]["link_decoder"] == "product"
    assert_asks_for_the_split(run)


def test_a_node_classifier_with_one_output_stays_one():
    graph = GRAPH.with_classes(GRAPH.labels % 2, ("a", "b"))
    model = randomised(zoo.LinkPredictor(PRODUCT, graph))
    logits = model.predictor(model.encoder(torch.tensor(graph.features), edges_of(graph)).relu())
    run = evaluate(model.state_dict(), graph, feature_norm="none")
    assert run.level == "node"
    assert is_among_the_readings(run, logits)


def test_a_variational_encoder_is_run_by_its_means():
    layers = {"conv1": pyg.GCNConv(40, 16), "conv_mu": pyg.GCNConv(16, 8), "conv_logstd": pyg.GCNConv(16, 8)}
    encoder, split = randomised(nn.ModuleDict(layers)), trained(PRODUCT).split
    x, test = torch.tensor(GRAPH.features), split["test_data"]
    z = encoder["conv_mu"](encoder["conv1"](x, test.edge_index).relu(), test.edge_index)
    run = evaluate(encoder.state_dict(prefix="encoder."), GRAPH, split, **told(zoo.Script("pyg", "gcn", "dot")))
    assert_scores_test_as(run, pyg.InnerProductDecoder()(z, test.edge_label_index, sigmoid=False)[:, None])


def test_a_node_classifier_without_its_head_or_for_other_classes_is_refused():
    weights, _ = trained_gcn(GRAPH, GRAPH.splits[0]["train"])
    headless = {key: weight for key, weight in weights.items() if key.startswith("conv1")}
    for content, graph in ((headless, GRAPH), (weights, GRAPH.with_classes(np.arange(300) % 5, tuple("abcde")))):
        with pytest.raises(MismatchError, match="outputs for each node") as refusal:
            evaluate(content, graph)
        assert refusal.value.diagnostic.options == ("--link-decoder dot",)


def test_a_split_or_a_decoder_that_does_not_fit_is_refused():
    model = trained(PRODUCT)
    weights, parts, choices = model.model.state_dict(), held_out(model), told(PRODUCT)
    shuffled = torch.randperm(GRAPH.n_nodes, generator=torch.Generator().manual_seed(0))
    cases = [
        (LAYOUTS["OGB"]({name: [shuffled[pairs] for pairs in both] for name, both in parts.items()}), MismatchError),
        (
            {"test_edge_label_index": parts["test"][0], "test_edge_label": torch.ones(parts["test"][0].shape[1])},
            MissingError,
        ),
        ({"test": {"edge": parts["test"][0].T + 300, "edge_neg": parts["test"][1].T}}, InputError),
        ({"test": {"edge_neg": parts["test"][1].T}}, InputError),
        ({"test_mask": torch.arange(300) < 50}, MismatchError),
    ]
    for split, error in cases:
        with pytest.raises(error):
            evaluate(weights, GRAPH, split, **choices)
    for decoder in ("concat", "none"):
        with pytest.raises(MismatchError):
            evaluate(weights, GRAPH, model.split, link_decoder=decoder)
