"""Hide some of a graph's edges, and pair them with pairs of nodes that have none.

A pair is unordered, and is known by one number, its key.
"""

import numpy as np

from bridge.core import NO_ROWS, SPLITS, Parts, UnsupportedError
from bridge.core.ids import is_among

VAL_FRACTION, TEST_FRACTION = 0.05, 0.10
MIN_LINKS = 20


def pair_keys(pairs: np.ndarray, n_nodes: int) -> np.ndarray:
    return pairs.min(axis=0) * n_nodes + pairs.max(axis=0)


def link_keys(edges: np.ndarray, n_nodes: int) -> np.ndarray:
    """Return the sorted keys of the pairs that an edge joins, in either direction. A loop is no link."""
    return distinct_keys(pair_keys(edges[:, edges[0] != edges[1]], n_nodes))


def distinct_keys(keys: np.ndarray) -> np.ndarray:
    """As np.unique, which hashes, and is many times slower than a sort where most values differ."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def pairs_of(keys: np.ndarray, n_nodes: int) -> np.ndarray:
    return np.stack(np.divmod(keys, n_nodes))


def random_non_links(
    links: np.ndarray, n_nodes: int, count: int, random: np.random.Generator, nodes: np.ndarray | None = None
) -> np.ndarray:
    """Draw the keys of pairs of `nodes`, or of any, that are not among the sorted `links`, uniformly."""
    found = np.zeros(0, dtype=np.int64)
    while len(found) < count:
        pairs = random.choice(n_nodes if nodes is None else nodes, size=(2, count - len(found) + 16))
        keys = pair_keys(pairs[:, pairs[0] != pairs[1]], n_nodes)
        found = np.r_[found, keys[~is_among(keys, links)]]
    return found[:count]


def _non_links(
    links: np.ndarray, nodes: np.ndarray, n_nodes: int, count: int, random: np.random.Generator
) -> np.ndarray:
    """Return the sorted keys of at least `count` distinct pairs of `nodes` that are no `links`, or of all there are."""
    n_taken = np.isin(pairs_of(links, n_nodes), nodes).all(axis=0).sum()
    if len(nodes) * (len(nodes) - 1) // 2 - n_taken < 4 * count:  # so dense that drawing would mostly repeat itself
        return np.setdiff1d(pair_keys(nodes[np.stack(np.triu_indices(len(nodes), 1))], n_nodes), links)
    others = np.zeros(0, dtype=np.int64)
    while len(others) < count:
        others = distinct_keys(np.r_[others, random_non_links(links, n_nodes, count, random, nodes)])
    return others


def split_links(
    edges: np.ndarray, n_nodes: int, seed: int, parts: Parts | None = None, absent: np.ndarray = NO_ROWS
) -> tuple[np.ndarray, Parts]:
    """Return (2, n) distinct pairs, and the rows of each part. A part has as many links as non-links.

    The links are split at random, unless `parts` splits their `link_keys`. No non-link of train has an `absent` node,
    even if that leaves it fewer.
    """
    links, random = link_keys(edges, n_nodes), np.random.default_rng(seed)
    n_links, n_free = len(links), n_nodes * (n_nodes - 1) // 2 - len(links)
    if not MIN_LINKS <= n_links <= n_free:
        raise UnsupportedError(
            f"The graph has {n_links:,} links and {n_free:,} pairs with none. Link prediction needs at least "
            f"{MIN_LINKS} links, and as many pairs without one.",
            "Choose another task.",
            options=["--task"],
        )
    others = _non_links(links, np.arange(n_nodes), n_nodes, n_links, random)
    if parts is None:
        n_val, n_test = round(VAL_FRACTION * n_links), round(TEST_FRACTION * n_links)
        pieces = np.split(random.permutation(links), [n_links - n_val - n_test, n_links - n_test])
    else:
        pieces = [links[parts[name]] for name in SPLITS]
    n_train, n_val = map(len, pieces[:2])
    negatives = np.split(random.permutation(others)[:n_links], [n_train, n_train + n_val])
    if len(absent):
        taken, present = np.sort(np.concatenate([links, *negatives[1:]])), np.delete(np.arange(n_nodes), absent)
        negatives[0] = random.permutation(_non_links(taken, present, n_nodes, n_train, random))[:n_train]
    part = np.repeat(np.tile(np.arange(3), 2), [len(piece) for piece in (*pieces, *negatives)])
    keys = np.concatenate([*pieces, *negatives])
    order = np.argsort(keys)
    return pairs_of(keys[order], n_nodes), {name: np.flatnonzero(part[order] == i) for i, name in enumerate(SPLITS)}
