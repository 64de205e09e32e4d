from dataclasses import fields, replace
from functools import partial

import numpy as np
import pytest

from bridge.core import Dataset, Diagnostic, EdgeTable, Graph, NodeTable, TableUse, Targets
from bridge.datasets.catalogue import CATALOGUE
from bridge.datasets.loading import open_dataset
from bridge.datasets.splits import stratified_parts
from bridge.workspace.cache import catalogue_dataset
from tests.graphs import communities

GRAPH, SHAPES = communities(), open_dataset("demo-shapes")
NUMBERS = Targets("regression", np.zeros((90, 1)), ("price",))
TRAIN, VAL, TEST = GRAPH.splits[0].values()


def changes_to(dataset):
    """Another value for every field of the dataset and of its two tables."""
    nodes, edges = dataset.nodes, dataset.edges
    return {
        Dataset: {
            "name": "other",
            "graph": Graph({"paper": nodes}, dataset.graph.edge_tables),
            "targets": replace(dataset.targets, values=dataset.labels[::-1]),
            "splits": (stratified_parts(dataset.labels, 1),),
            "edge_targets": NUMBERS,
            "split_index": 1,
            "notes": ("a note",),
            "published": not dataset.published,
            "pyg_drops_loops": True,
            "pyg_binarises": True,
            "listed_rows": {"paper": np.arange(3)},
            "directed_in_libraries": True,
            "class_order_is_assumed": True,
            "node_type_is_assumed": True,
            "node_type": "paper",
            "relation": ("node", "to", "node"),
            "tables": (TableUse("nodes.csv", "nodes", {"id": "ids"}),),
            "warnings": (Diagnostic("reading", "A warning."),),
        },
        NodeTable: {
            "ids": nodes.ids + 1,
            "features": nodes.features[:, ::-1],
            "feature_names": tuple("uvwxyz"),
            "columns": {"town": np.zeros(dataset.n_nodes)},
            "graph_ids": np.r_[0, dataset.graph.graph_of_node[:-1]],
            "times": np.zeros(dataset.n_nodes, "datetime64[s]"),
            "groups": np.ones(dataset.n_nodes),
        },
        EdgeTable: {
            "index": edges.index[:, 1:],
            "weights": np.ones(edges.index.shape[1]),
            "undirected": not edges.undirected,
            "times": np.zeros(edges.index.shape[1]),
            "relations": np.zeros(edges.index.shape[1], dtype=np.int64),
        },
    }


@pytest.mark.parametrize("dataset", [GRAPH, SHAPES], ids=["graph", "set"])
def test_a_change_to_any_field_changes_the_digest(dataset):
    changed = {Dataset: partial(replace, dataset), NodeTable: dataset.with_nodes, EdgeTable: dataset.with_edges}
    digests = [
        changed[record](**{field.name: values[field.name]}).digest
        for record, values in changes_to(dataset).items()
        for field in fields(record)
    ]
    assert len(set(digests) - {dataset.digest}) == len(digests)


@pytest.mark.parametrize(
    ("field", "first", "second"),
    [
        ("splits", ({"train": TRAIN, "val": VAL},), ({"train": TRAIN, "test": VAL},)),
        ("targets", NUMBERS, replace(NUMBERS, names=("age",))),
        ("targets", replace(GRAPH.targets, names=("a", "bc", "d")), replace(GRAPH.targets, names=("ab", "c", "d"))),
    ],
)
def test_names_within_a_field_count(field, first, second):
    assert replace(GRAPH, **{field: first}).digest != replace(GRAPH, **{field: second}).digest


@pytest.mark.slow
def test_the_same_dataset_has_the_same_digest_from_the_cache():
    built, cached = (catalogue_dataset(CATALOGUE["demo-breast-cancer"]) for _ in range(2))
    assert built.digest == cached.digest
