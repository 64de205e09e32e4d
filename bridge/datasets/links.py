"""Hide some of a graph's edges, and pair them with pairs of nodes that have none.

A pair is unordered, and is known by one number, its key.
"""

import numpy as np

from bridge.core import SPLITS, Parts, UnsupportedError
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


def random_non_links(links: np.ndarray, n_nodes: int, count: int, random: np.random.Generator) -> np.ndarray:
    """Draw the keys of pairs that are not among the sorted `links`, uniformly and independently."""
    found = np.zeros(0, dtype=np.int64)
    while len(found) < count:
        pairs = random.integers(n_nodes, size=(2, count - len(found) + 16))
        keys = pair_keys(pairs[:, pairs[0] != pairs[1]], n_nodes)
        found = np.r_[found, keys[~is_among(keys, links)]]
    return found[:count]


def split_links(edges: np.ndarray, n_nodes: int, seed: int, parts: Parts | None = None) -> tuple[np.ndarray, Parts]:
    """Return (2, n) distinct pairs, and the rows of each part. A part has as many links as non-links.

    The links are split at random, unless `parts` splits their `link_keys`.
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
    if n_free < 4 * n_links:  # so dense that drawing would mostly repeat itself
        others = np.setdiff1d(pair_keys(np.stack(np.triu_indices(n_nodes, 1)), n_nodes), links)
    else:
        others = np.zeros(0, dtype=np.int64)
        while len(others) < n_links:
            others = distinct_keys(np.r_[others, random_non_links(links, n_nodes, n_links, random)])
    if parts is None:
        n_val, n_test = round(VAL_FRACTION * n_links), round(TEST_FRACTION * n_links)
        pieces = np.split(random.permutation(links), [n_links - n_val - n_test, n_links - n_test])
    else:
        pieces = [links[parts[name]] for name in SPLITS]
    part = np.tile(np.repeat(np.arange(3), [len(piece) for piece in pieces]), 2)
    keys = np.concatenate([*pieces, random.permutation(others)[:n_links]])
    order = np.argsort(keys)
    return pairs_of(keys[order], n_nodes), {name: np.flatnonzero(part[order] == i) for i, name in enumerate(SPLITS)}
