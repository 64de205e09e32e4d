"""Typed models, rebuilt or as the user's own class, against the real ones without the same directed edges."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from bridge.checkpoints.opening import open_checkpoint
from bridge.checkpoints.typed_user_code import UsersTypedModel
from bridge.core import EdgeTable, Graph, Origin, Scores
from bridge.datasets.libraries import import_dgl
from bridge.datasets.splits import choose_split
from bridge.evaluation.on_graph import predictions_on
from bridge.evaluation.rerunning import explainer_of
from bridge.evaluation.trained import train_with_config
from bridge.explain.changes import Change
from bridge.models.inputs import Inputs
from bridge.training.config import TrainConfig
from tests.checkpoints.making import library, randomised, saved
from tests.checkpoints.test_typed_layers import WIDTHS, rebuilt
from tests.checkpoints.typed_models import (
    Rgcn,
    Sage,
    Typed,
    dgl_layers,
    features_of,
    graph_conv,
    hetero_data,
    heterograph,
)
from tests.explain.making import probability, with_feature
from tests.graphs import papers

PAPERS = papers(n_papers=600, n_authors=600, n_venues=200)


def without(edge_tables, explanation):
    """Take the explanation's edges out of a dict of edge_index by type."""
    network, tables = explanation.network, dict(edge_tables)
    for edge in explanation.edges:
        key = network.type_of(edge.source), edge.relation, network.type_of(edge.target)
        ends = torch.tensor(network.ids[[edge.source, edge.target]])
        kept = (tables[key] != ends[:, None]).any(dim=0)
        assert not kept.all()
        tables[key] = tables[key][:, kept]
    return tables


def to_hetero():
    data = hetero_data(PAPERS)
    model = library("pyg").to_hetero(Sage(3, norm=True), data.metadata())
    model(data.x_dict, data.edge_index_dict)
    return model, data.edge_index_dict, lambda x, edges: model(x, edges)["paper"]


def hetero_graph_conv():
    graph = heterograph(PAPERS)
    model = Typed(dgl_layers(graph, graph_conv(), [WIDTHS, 8, 3]), "paper")
    counts = {name: graph.num_nodes(name) for name in graph.ntypes}

    def forward(x, edges):
        return model(import_dgl().heterograph({key: tuple(index) for key, index in edges.items()}, counts), x)["paper"]

    return model, {key: torch.stack(graph.edges(etype=key)) for key in graph.canonical_etypes}, forward


def rgcn():
    data, model = hetero_data(PAPERS), Rgcn(5, 3, 5)

    def forward(x, edges):
        changed = data.clone()
        for name, key in (("x", x), ("edge_index", edges)):
            changed.set_value_dict(name, key)
        flat = changed.to_homogeneous(["x"])
        return model(flat.x, flat.edge_index, flat.edge_type)[flat.node_type == 1]

    return model, data.edge_index_dict, forward


@pytest.mark.parametrize("is_own_class", [False, True], ids=["rebuilt", "own class"])
@pytest.mark.parametrize("make", [to_hetero, hetero_graph_conv, rgcn])
def test_a_typed_model_equals_the_real_one_on_the_changed_graph(make, is_own_class):
    model, edges, forward = make()
    predictor = rebuilt(randomised(model), PAPERS)
    if is_own_class:
        runner = UsersTypedModel(lambda: model, open_checkpoint(saved(model.state_dict())), PAPERS, {})
        predictor = runner.predictor(runner.starts[0], Inputs(PAPERS, torch.device("cpu")))
    scores = Scores(forward(features_of(PAPERS), edges).numpy(), "logits", 3)
    run = predictions_on(PAPERS, choose_split(PAPERS), scores, Origin("model", "verified"))
    explainer = explainer_of(replace(run, predictor=predictor))

    found = explainer.explain(4, 3)
    expected = probability(forward(features_of(PAPERS), without(edges, found))[4], found.goal.column)
    assert found.after.value == pytest.approx(expected, abs=1e-5) and expected < found.before.value
    assert found.method == ("subgraph" if is_own_class else "local")
    assert is_own_class or explainer.network_of(4).recording.depth == 2
    assert {feature.name.split()[0] for feature in found.features} <= set(WIDTHS) and len(found.features) >= 4

    answer = explainer.what_if(4, Change(features=((4, "paper feature 1", 5.0),)))
    logits = forward(features_of(with_feature(PAPERS, 4, 1, 5.0)), edges)
    assert answer.value == pytest.approx(probability(logits[4], found.goal.column), abs=1e-5)


@pytest.mark.parametrize("is_added", [False, True])
@pytest.mark.parametrize("other", ["its reverse", "a wider relation"])
def test_an_edge_changes_with_all_its_reverses_and_no_others(other, is_added):
    dataset, key = papers(), ("author", "writes", "paper")
    writes = dataset.graph.edge_tables[key].index
    author, paper = (39, 0) if is_added else writes[:, 0].tolist()

    def with_edges(index, read):
        beside = {("paper", "by", "author"): index[::-1]}
        if other == "a wider relation":
            beside = {("author", "reads", "paper"): np.column_stack([read, [39, 89]])}
        tables = {name: EdgeTable(edges) for name, edges in {key: index, **beside}.items()}
        return replace(dataset, graph=Graph(dataset.graph.node_tables, tables))

    run = train_with_config(with_edges(writes, writes), TrainConfig(model="rgcn", width=8, epochs=2), device="cpu").run
    ends = ((90 + author, paper),)
    if is_added:
        change, changed = Change(added=ends, relation="writes"), with_edges(np.column_stack([writes, [39, 0]]), writes)
    else:
        change, changed = Change(removed=ends), with_edges(writes[:, 1:], writes[:, 1:])
    logits = torch.tensor(run.predictor.predict(changed).values)
    for row in [paper, *writes[1][writes[0] == author].tolist()]:
        expected = probability(logits[row], 0)
        assert explainer_of(run).what_if(row, change, "a").value == pytest.approx(expected, abs=1e-6)
