from dataclasses import fields, replace

import numpy as np
import pytest

from bridge.core import Targets
from bridge.datasets.catalogue import CATALOGUE
from bridge.datasets.loading import open_any_dataset
from bridge.datasets.splits import stratified_parts
from bridge.workspace.cache import catalogue_graph
from tests.graphs import communities

GRAPH, SHAPES = communities(), open_any_dataset("demo-shapes")
NUMBERS = Targets("regression", np.zeros((90, 1)), ("price",))
TRAIN, VAL, TEST = GRAPH.splits[0].values()
CHANGES = {
    "name": "other",
    "features": GRAPH.features[:, ::-1],
    "labels": GRAPH.labels[::-1],
    "class_names": ("a", "c", "b"),
    "ids": GRAPH.ids + 1,
    "stored_edges": GRAPH.edges.index[:, 1:],
    "edges": SHAPES.edges.index[:, 1:],
    "graph_of_node": np.r_[0, SHAPES.graph.graph_of_node[:-1]],
    "undirected": False,
    "edge_weights": np.ones(GRAPH.edges.index.shape[1]),
    "splits": (stratified_parts(GRAPH.labels, 1),),
    "split_index": 1,
    "columns": {"town": np.zeros(90)},
    "notes": ("a note",),
    "pyg_drops_loops": True,
    "targets": NUMBERS,
    "edge_targets": NUMBERS,
    "feature_names": tuple("uvwxyz"),
    "directed_in_libraries": True,
    "class_order_is_assumed": True,
}


@pytest.mark.parametrize("dataset", [GRAPH, SHAPES], ids=["graph", "set"])
def test_a_change_to_any_field_changes_the_digest(dataset):
    changes = CHANGES | {"published": not dataset.published}
    digests = {replace(dataset, **{field.name: changes[field.name]}).digest for field in fields(dataset)}
    assert len(digests - {dataset.digest}) == len(fields(dataset))


@pytest.mark.parametrize(
    ("field", "first", "second"),
    [
        ("splits", ({"train": TRAIN, "val": VAL},), ({"train": TRAIN, "test": VAL},)),
        ("targets", NUMBERS, replace(NUMBERS, names=("age",))),
        ("class_names", ("a", "bc"), ("ab", "c")),
    ],
)
def test_names_within_a_field_count(field, first, second):
    assert replace(GRAPH, **{field: first}).digest != replace(GRAPH, **{field: second}).digest


def test_the_same_dataset_has_the_same_digest_from_the_cache():
    built, cached = (catalogue_graph(CATALOGUE["demo-breast-cancer"]) for _ in range(2))
    assert built.digest == cached.digest
