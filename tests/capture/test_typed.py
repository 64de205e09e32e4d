"""Scripts for typed graphs, and the models of scripts on changed graphs."""

import shutil
from contextlib import chdir, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from bridge.capture.captured import CapturedScript
from bridge.capture.messages import Script
from bridge.capture.recorded import record
from bridge.core import EdgeTable, Graph
from bridge.evaluation.rerunning import explainer_of
from bridge.evaluation.results import Results
from bridge.evaluation.script_runs import recorded_run
from bridge.evaluation.scripted import evaluate_with_script
from bridge.io.source import Source
from bridge.views.report import report_html
from tests.capture.checking import assert_is_true
from tests.capture.scripts.typed import COUNTS, academic
from tests.checkpoints.making import library
from tests.checkpoints.typed_models import Rgcn, Sage

pytestmark = pytest.mark.slow

NODES = ("pyg_to_hetero", "pyg_attention", "pyg_rgcn", "dgl_hetero", "dgl_relgraph", "dgl_sampled")
LINKS = ("pyg_links", "dgl_links")
WRITES = "author", "writes", "paper"


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """Each script's recorded run, and what evaluates a checkpoint through it."""
    library("dgl"), library("pyg")
    folder = shutil.copytree(Path(__file__).with_name("scripts"), tmp_path_factory.mktemp("typed"), dirs_exist_ok=True)
    script = Script(Path("typed_authors.py"), (*NODES, *LINKS, "plain_inputs"))
    with chdir(folder):
        status, recordings = record(script)
        assert status == 0
        recorded = {name: recorded_run(one, script, name) for name, one in zip(NODES + LINKS, recordings, strict=False)}
        with closing(CapturedScript(script)) as captured:
            yield recorded, lambda name: evaluate_with_script(Source.at(f"{name}.pt"), captured)


def both_runs(scripts, name):
    recorded, evaluate = scripts
    epochs = [epoch for epoch in (recorded[name], recorded[name].other_epoch) if epoch and "test" in epoch.splits]
    return evaluate(name), max(epochs, key=lambda run: run.origin.epoch)


def edges_of(run, edge_type):
    starts = [[run.types.nodes_of(end).start] for end in edge_type[::2]]
    return {*map(tuple, (run.edges[:, run.types.edges_of(edge_type)] - starts).T)}


@pytest.mark.parametrize("name", NODES)
def test_a_node_classifier_gives_its_own_result_on_its_typed_graph(scripts, name):
    for run in both_runs(scripts, name):
        assert_is_true(run, name)
        assert run.origin.trust in ("verified", "scored")
        assert run.types.node_types[0] == "paper"
        assert dict(zip(run.types.node_types, run.types.node_counts, strict=True)) == COUNTS
        assert edges_of(run, WRITES) == {*map(tuple, academic()[1][WRITES].T.numpy())}
        assert (run.labels[run.splits["val"]] == run.splits["val"] % 3).all()


@pytest.mark.parametrize("name", LINKS)
def test_a_link_predictor_between_two_types_gives_its_own_result(scripts, name):
    links = {*map(tuple, academic()[1][WRITES].T.numpy())}
    for run in both_runs(scripts, name):
        assert_is_true(run, name)
        assert (run.task.title, run.types.relation) == ("link prediction", WRITES)
        held_out = {*map(tuple, run.ids[run.splits["test"]][run.labels[run.splits["test"]] == 1])}
        assert held_out <= links - edges_of(run, WRITES)


@pytest.mark.parametrize("name", ["pyg_rgcn", "dgl_links"])
def test_the_report_of_a_typed_script_is_written(scripts, name):
    assert "author" in report_html(Results(scripts[1](name)))


def halved(dataset):
    tables = {key: EdgeTable(table.index[:, ::2]) for key, table in dataset.graph.edge_tables.items()}
    return replace(dataset, graph=Graph(dataset.graph.node_tables, tables)).with_nodes(features=dataset.features / 2)


def loaded(model, name):
    model.load_state_dict(torch.load(f"{name}.pt"))
    return model.eval().requires_grad_(False)


@pytest.mark.parametrize("name", ["pyg_to_hetero", "pyg_attention", "pyg_rgcn", "cached"])
def test_a_scripts_model_gives_its_outputs_again(scripts, name):
    run = scripts[1](name)
    np.testing.assert_allclose(run.predictor.predict(run.dataset).values, run.scores.values, atol=1e-5)


def test_a_scripts_model_runs_on_a_changed_graph_as_the_real_one_does(scripts):
    pyg, evaluate = library("pyg"), scripts[1]
    changed = halved((run := evaluate("pyg_to_hetero")).dataset)
    x = {name: torch.tensor(table.features) for name, table in changed.graph.node_tables.items()}
    edges = {key: torch.tensor(table.index) for key, table in changed.graph.edge_tables.items()}
    model = loaded(pyg.to_hetero(Sage(3), (list(x), list(edges)), aggr="mean"), "pyg_to_hetero")
    np.testing.assert_allclose(run.predictor.predict(changed).values, model(x, edges)["paper"], atol=1e-5)

    changed = halved((run := evaluate("pyg_rgcn")).dataset)
    x = torch.tensor(np.vstack([changed.graph.node_tables[name].features for name in changed.flat.types.node_types]))
    model = Rgcn(12, 3, 5, activation=torch.nn.functional.elu)
    model.conv1 = pyg.RGCNConv(12, 8, 5, num_bases=2)
    expected = loaded(model, "pyg_rgcn")(x, torch.tensor(changed.flat.edges), torch.tensor(changed.flat.types.of_edges))
    np.testing.assert_allclose(run.predictor.predict(changed).values, expected[:150], atol=1e-5)

    changed = halved((run := evaluate("cached")).dataset)
    model = loaded(torch.nn.ModuleDict({"cached": pyg.GCNConv(100, 3)}), "cached")
    expected = model["cached"](torch.tensor(changed.features), torch.tensor(changed.edges.index))
    np.testing.assert_allclose(run.predictor.predict(changed).values, expected, atol=1e-5)
    assert_is_true(evaluate("cached"), "cached")  # its cache holds no other graph afterwards


@pytest.mark.parametrize("name", ["pyg_to_hetero", "cached"])
def test_a_node_of_a_scripts_model_is_explained(scripts, name):
    explanation = explainer_of(scripts[1](name)).explain(0, 3, None)
    assert len(explanation.edges)


@pytest.mark.parametrize(
    "name", ["weighted", "smoothed", "gated", "degrees", "dgl_hetero", "dgl_relgraph", "dgl_sampled"]
)
def test_a_model_that_would_not_follow_a_change_of_the_graph_gets_no_predictor(scripts, name):
    run = scripts[1](name)
    assert_is_true(run, name)
    assert run.predictor is None
