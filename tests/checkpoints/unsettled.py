"""Checkpoints that must stay unsettled: their graph has no train or val nodes to infer a recipe from."""

import io
from functools import cache

import numpy as np

from tests.checkpoints.making import saved, trained_gcn, word_graph

GRAPH = word_graph(n_splits=2)


def graph_bytes():
    masks = [np.isin(GRAPH.ids, parts["test"]) for parts in GRAPH.splits]
    np.savez(stream := io.BytesIO(), x=GRAPH.features, y=GRAPH.labels, edges=GRAPH.edges.index.T, test_masks=masks)
    return stream.getvalue()


@cache
def checkpoint(split, n_train=150):
    """Return the bytes and the test accuracy of a GCN with self-loops, ReLU and features as they are."""
    parts = GRAPH.splits[split]
    weights, logits = trained_gcn(GRAPH, parts["train"][:n_train])
    return saved(weights).read(), (logits.argmax(axis=1) == GRAPH.labels)[parts["test"]].mean()
