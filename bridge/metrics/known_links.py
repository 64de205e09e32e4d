"""Find the negatives that are known to be links. A model that ranks them high is right, so they are no rivals."""

import numpy as np

from bridge.core import Predictions
from bridge.core.ids import coded, is_among
from bridge.io.aliases import Aliases

_RELATIONS = Aliases("relations", "relation rel relation_id rel_id relation_type edge_type etype predicate")


def known_links(run: Predictions) -> np.ndarray:
    """Mark the (n,) rows that are negatives, though the same pair is a true row too, or an edge of the graph.

    Pairs are ordered, unless the graph holds each of its edges both ways.
    """
    is_negative, is_true = run.labels == 0, run.labels == 1
    if run.ids.ndim == 1 or not (run.origin.filters_known_links and run.scores.ranks and is_negative.any()):
        return np.zeros(len(is_negative), dtype=bool)
    sources, targets = run.pair_numbers
    n_nodes = int(run.pair_numbers.max()) + 1 if run.node_ids is None else len(run.node_ids)
    pairs = sources * n_nodes + targets
    facts = _facts(run, pairs)
    known = is_negative & _among(facts, facts[is_true])
    if facts is not pairs or not run.has_pair_graph or run.edges is None:
        return known
    edges = run.edges[:, run.types.edges_of(run.types.relation)] if run.types and run.types.relation else run.edges
    edges = edges.astype(np.int64, copy=False)
    links = edges[0] * n_nodes + edges[1]
    in_graph = is_negative & _among(pairs, links)
    if in_graph.sum() > is_negative.sum() / 2:
        return known  # the labels tell good edges from bad ones, and not edges from other pairs
    mirrored = is_negative & ~in_graph & _among(targets * n_nodes + sources, pairs[is_true])
    is_undirected = mirrored.any() and len(links) > 0 and _among(edges[1] * n_nodes + edges[0], links).all()
    return known | in_graph | (mirrored & is_undirected)


def _facts(run: Predictions, pairs: np.ndarray) -> np.ndarray:
    """Number what each row claims. That is its pair, with its relation, and with its time if links come again.

    Where they do, an earlier link that does not come again is a real negative, and a hard one.
    """
    facts, is_true = pairs, run.labels == 1
    for relations in relation_columns(run):
        facts = joined(facts, relations)
    if run.times is None:
        return facts
    timed = joined(facts, run.times)
    return timed if len(np.unique(timed[is_true])) > len(np.unique(facts[is_true])) else facts


def relation_columns(run: Predictions) -> list[np.ndarray]:
    return [values for name, values in run.columns.items() if _RELATIONS.matches(name)]


def joined(numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Number each combination of a number and a value."""
    return coded(numbers)[1] * len(numbers) + coded(values)[1]


def _among(numbers: np.ndarray, others: np.ndarray) -> np.ndarray:
    return is_among(numbers, np.sort(others))
