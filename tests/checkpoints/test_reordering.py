"""A checkpoint of ours, on the same two tables with their rows in another order."""

import numpy as np
import pandas as pd
import pytest

from bridge import InputError
from bridge.datasets.graph_tables import read_graph
from bridge.datasets.splits import choose_split
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.evaluation.trained import train_with_config
from bridge.io.source import Source
from bridge.training.baseline import train_baseline
from bridge.training.config import TrainConfig
from tests.graphs import communities

SOURCE = communities()
NAMES = np.array([f"n{i}" for i in range(SOURCE.n_nodes)])
NODES = pd.DataFrame(SOURCE.features).add_prefix("feat_").assign(id=NAMES, label=SOURCE.labels)
EDGES = pd.DataFrame(NAMES[SOURCE.edges.index.T], columns=["source", "target"]).assign(weight=lambda e: 1 + e.index % 3)


def graph_of(nodes=NODES, edges=EDGES, seed=0):
    tables = {"nodes.csv": nodes, "edges.csv": edges}
    shuffled = {name: table.sample(frac=1, random_state=seed) for name, table in tables.items()}
    return read_graph([Source(name, table.to_csv(index=False).encode()) for name, table in shuffled.items()])


def by_id(run):
    table = pd.DataFrame(run.scores.values, index=run.id_texts().tolist())
    return table.assign(**{split: np.isin(range(len(table)), rows) for split, rows in run.splits.items()}).sort_index()


def assert_same_run(checkpoint, before, after):
    first, second = (evaluate_checkpoint(Source("model.pt", checkpoint), graph) for graph in (before, after))
    pd.testing.assert_frame_equal(by_id(second), by_id(first), rtol=1e-4, atol=1e-5)
    assert (second.origin.trust, second.origin.warnings) == ("verified", ())
    return second


@pytest.mark.parametrize("task", ["link", "node", "pagerank", "edge"])
def test_a_trained_model_gives_each_item_the_same_output_and_split(task):
    edges = EDGES.assign(label=EDGES.index % 2) if task == "edge" else EDGES
    config = TrainConfig(task=task, features="id", structure="virtual-node", width=8, epochs=2)
    before = graph_of(edges=edges)
    assert_same_run(train_with_config(before, config).checkpoint, before, graph_of(edges=edges, seed=1))


def test_the_baseline_keeps_its_split_and_answers_in_the_new_order():
    before, after = graph_of(), graph_of(seed=1)
    run = assert_same_run(train_baseline(before, choose_split(before, seed=3)), before, after)
    assert run.ids.tolist() == after.ids.tolist()


@pytest.fixture(scope="module")
def links():
    return train_with_config(graph_of(), TrainConfig(task="link", features="id", width=8, epochs=2)).checkpoint


def test_an_undirected_edge_may_be_listed_either_way_or_both(links):
    turned = EDGES.rename(columns={"source": "target", "target": "source"})
    assert_same_run(links, graph_of(), graph_of(edges=pd.concat([EDGES[:50], turned[20:]])))


def test_each_node_keeps_its_row_of_the_id_table_when_others_are_lost():
    checkpoint = train_with_config(graph_of(), TrainConfig(model="mlp", features="id", width=8, epochs=2)).checkpoint
    fewer = graph_of(NODES[1:], EDGES[EDGES.source != "n0"], seed=1)
    before, after = (by_id(evaluate_checkpoint(Source("model.pt", checkpoint), one)) for one in (graph_of(), fewer))
    pd.testing.assert_frame_equal(after, before.drop("n0"), rtol=1e-4, atol=1e-5)


def test_one_hot_ids_refuse_a_node_that_they_do_not_know(links):
    with pytest.raises(InputError, match="one-hot ids"):
        evaluate_checkpoint(Source("model.pt", links), graph_of(pd.concat([NODES, NODES[:1].assign(id="new")])))
