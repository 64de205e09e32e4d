"""Hide some links of one relation, and give each of their sources other targets to rank them among."""

import numpy as np

from bridge.core import Parts, UnsupportedError
from bridge.core.ids import is_among
from bridge.datasets.links import MIN_LINKS, pair_keys

FRACTIONS = (0.8, 0.1)  # of the links, for train and for val
MOST_CANDIDATES, FEWEST_CANDIDATES = 100, 10  # negatives for each source, in val and again in test
_NEGATIVES_IN_A_PART = 2_000_000  # beyond which sources get fewer than the most
_ROUNDS = 20


def with_negatives(
    links: np.ndarray, parts: Parts, targets: np.ndarray, n_nodes: int, seed: int, absent: np.ndarray
) -> tuple[np.ndarray, Parts, int]:
    """Return (2, n) distinct pairs, the rows of each part, and how many negatives a source of val or test was to get.

    `links` are (2, m) nodes, `parts` splits them, and `targets` are the nodes that a link may lead to. Train gets one
    negative for each link. No negative is a link of any part, and a source that has too few non-links gets them all.
    None of train leads to an `absent` node.
    """
    if links.shape[1] < MIN_LINKS:
        message = f"The relation has {links.shape[1]:,} links, and link prediction needs at least {MIN_LINKS}."
        raise UnsupportedError(message, "Choose another relation, or another task.", options=["--relation", "--task"])
    random, taken = np.random.default_rng(seed), np.sort(pair_keys(links, n_nodes))
    n_sources = len(np.unique(links[0, parts["test"]]))
    n_candidates = int(np.clip(_NEGATIVES_IN_A_PART // n_sources, FEWEST_CANDIDATES, MOST_CANDIDATES))
    n_candidates = min(n_candidates, max(1, len(targets) // 3))  # so that val has its share too
    pieces = {}
    for name in ("test", "val", "train"):
        true = links[:, parts[name]]
        sources = true[0] if name == "train" else np.repeat(np.unique(true[0]), n_candidates)
        among = np.setdiff1d(targets, absent) if name == "train" else targets
        negatives = _new_pairs(sources, among, taken, n_nodes, random)
        taken = np.sort(np.r_[taken, pair_keys(negatives, n_nodes)])
        pieces[name] = np.hstack([true, negatives])
    pairs = np.hstack(list(pieces.values()))
    order = np.lexsort(pairs[::-1])
    part = np.repeat(list(pieces), [piece.shape[1] for piece in pieces.values()])[order]
    return pairs[:, order], {name: np.flatnonzero(part == name) for name in parts}, n_candidates


def random_targets(
    sources: np.ndarray, targets: np.ndarray, links: np.ndarray, n_nodes: int, random: np.random.Generator
) -> np.ndarray:
    """Draw a target for each source that is not among the sorted keys `links`, unless it has hardly any such."""
    drawn, again = np.empty_like(sources), np.arange(len(sources))
    for _ in range(_ROUNDS):
        drawn[again] = random.choice(targets, len(again))
        again = again[is_among(pair_keys(np.stack([sources[again], drawn[again]]), n_nodes), links)]
    return drawn


def _new_pairs(
    sources: np.ndarray, targets: np.ndarray, taken: np.ndarray, n_nodes: int, random: np.random.Generator
) -> np.ndarray:
    """Give each source a target, so that the pairs are distinct, no loops and not `taken`. Some may find none."""
    found = [np.zeros((2, 0), dtype=np.int64)]
    for _ in range(_ROUNDS):
        pairs = np.stack([sources, random_targets(sources, targets, taken, n_nodes, random)])
        keys, is_new = pair_keys(pairs, n_nodes), np.zeros(len(sources), dtype=bool)
        is_new[np.unique(keys, return_index=True)[1]] = True
        is_new &= (pairs[0] != pairs[1]) & ~is_among(keys, taken)
        found.append(pairs[:, is_new])
        if not len(sources := sources[~is_new]):
            break
        taken = np.sort(np.r_[taken, keys[is_new]], kind="stable")
    return np.hstack(found)
