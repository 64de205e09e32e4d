"""Find the edges whose removal moves a prediction most.

One gradient ranks all the edges of the receptive field. The best of them are then really removed, as far as the budget
goes: first each alone, and then on top of those already chosen.
"""

import numpy as np
from torch import Tensor

from bridge.explain.goal import Goal
from bridge.explain.message_graph import Edit
from bridge.explain.probes import Estimates, Probe

FIRST_TRIALS, LATER_TRIALS = 48, 24  # edges that are tried alone, and in each later round
MAX_ROUNDS = 10  # any further edges are ranked by their effect alone
MAX_FLIP_EDGES = 256


class EdgeSearch:
    """Edges are named by their positions in `edges`. A drop is by how much the goal's score falls."""

    def __init__(self, probe: Probe, goal: Goal, estimates: Estimates) -> None:
        self.probe, self.goal, self.edges = probe, goal, estimates.edges
        self.score = goal.scores(probe.unchanged).item()
        self.drops = estimates.without_edge.copy()  # of each edge alone
        self.is_exact = np.zeros(len(self.edges), dtype=bool)
        self._is_direct = np.isin(probe.graph.targets[self.edges], probe.centres)
        ranks = np.minimum(self._ranks(self.drops), 4 * _places(-self.drops) + 3)  # some that oppose are tried too
        self._first = self._tried([], np.argsort(ranks, kind="stable")[:FIRST_TRIALS], 0.35)
        self._note_exact(*self._first)

    def supporting(self, top: int) -> list[int]:
        """Choose up to `top` edges that together lower the score most."""
        chosen, gains, score, noise = list[int](), self.drops.copy(), self.score, self.probe.noise
        is_open = np.ones(len(self.edges), dtype=bool)
        (tried, outputs), n_wanted = self._first, min(FIRST_TRIALS, len(self.edges))
        for _ in range(n_rounds := min(top, MAX_ROUNDS)):
            if chosen:
                n_wanted = len(shortlist := self._shortlist(gains, is_open))
                tried, outputs = self._tried(chosen, shortlist, 0.45 / n_rounds)
            gains[tried] = score - self.goal.scores(outputs).numpy()
            # An edge that matters only once others are gone is harder to understand, so it counts half. One that
            # others have cut off is still listed, by its effect alone.
            alone = self.drops[tried]
            merits = np.where(alone > noise, gains[tried] + 2 * noise + 1e-4 * alone, gains[tried] / 2)
            if merits.max(initial=0) <= noise:
                break
            chosen.append(best := int(tried[merits.argmax()]))
            score, is_open[best] = score - gains[best], False
        if top > MAX_ROUNDS or len(tried) < n_wanted:  # the rest by their effects alone, which may be estimates
            others = np.flatnonzero(is_open & (self.drops > noise) & ((gains > -noise) | (top > MAX_ROUNDS)))
            others = others[np.argsort(-self.drops[others], kind="stable")][: top - len(chosen)]
            self._make_exact(others.tolist())
            chosen += others[self.drops[others] > noise].tolist()
        self._make_exact(chosen)
        return sorted(chosen, key=lambda edge: -self.drops[edge])

    def opposing(self, top: int, but: list[int]) -> list[int]:
        order = np.argsort(self.drops, kind="stable")
        strongest = order[~np.isin(order, but) & (self.drops[order] < 0)][:top].tolist()
        self._make_exact(strongest)
        return sorted((edge for edge in strongest if self.drops[edge] < -self.probe.noise), key=self.drops.__getitem__)

    def flipping(self) -> list[int]:
        """Return few edges without which another class is predicted, or none if none were found."""
        chosen, gains, score = list[int](), self.drops.copy(), self.score
        is_open = np.ones(len(self.edges), dtype=bool)
        tried, outputs = self._first
        for _ in range(MAX_ROUNDS):
            if chosen:
                tried, outputs = self._tried(chosen, self._shortlist(gains, is_open), 1 / MAX_ROUNDS)
            if not len(tried):
                break
            gains[tried] = score - self.goal.scores(outputs).numpy()
            flipping = tried[self._flips(outputs)]
            among = flipping if len(flipping) else tried
            chosen.append(best := int(among[np.argmax(gains[among])]))
            if len(flipping):
                return self._pruned(chosen)
            score, is_open[best] = score - gains[best], False
        others = np.flatnonzero(is_open & (gains > 0))
        return self._shortest_start([*chosen, *others[np.argsort(-gains[others], kind="stable")]][:MAX_FLIP_EDGES])

    def edit(self, edges: list[int]) -> Edit:
        return Edit(self.edges[edges].tolist())

    def _shortest_start(self, edges: list[int]) -> list[int]:
        """Bisect for the fewest of the first edges that flip the prediction."""
        too_few, enough = 0, len(edges)
        if not edges or not self._flips(self.probe.checked(self.edit(edges)))[0]:
            return []
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            if not len(outputs := self.probe.affordable([self.edit(edges[:middle])], self.probe.budget)):
                break
            too_few, enough = (too_few, middle) if self._flips(outputs)[0] else (middle, enough)
        return self._pruned(edges[:enough])

    def _pruned(self, edges: list[int]) -> list[int]:
        """Put back the edges that later ones made needless."""
        while 1 < len(edges) <= LATER_TRIALS:
            fewer = [edges[:i] + edges[i + 1 :] for i in range(len(edges))]
            outputs = self.probe.affordable(map(self.edit, fewer), self.probe.budget / MAX_ROUNDS)
            if not len(still_flipping := np.flatnonzero(self._flips(outputs))):
                break
            edges = fewer[still_flipping[0]]
        return edges

    def _flips(self, outputs: Tensor) -> np.ndarray:
        return self.goal.predicted(outputs) != self.goal.predicted(self.probe.unchanged)

    def _tried(self, chosen: list[int], edges: np.ndarray, fraction: float) -> tuple[np.ndarray, Tensor]:
        """Remove each of the first edges with those `chosen`, for a fraction of the budget."""
        edits = (self.edit([*chosen, edge]) for edge in edges)
        outputs = self.probe.affordable(edits, fraction * self.probe.budget)
        return edges[: len(outputs)], outputs

    def _make_exact(self, edges: list[int]) -> None:
        estimated = np.array(edges, dtype=np.int64)[~self.is_exact[edges]]
        self._note_exact(*self._tried([], estimated, 0.15))

    def _note_exact(self, edges: np.ndarray, outputs: Tensor) -> None:
        self.drops[edges], self.is_exact[edges] = self.score - self.goal.scores(outputs).numpy(), True

    def _shortlist(self, gains: np.ndarray, is_open: np.ndarray) -> np.ndarray:
        ranks = self._ranks(np.where(is_open, gains, -np.inf))
        edges = np.flatnonzero(is_open)
        return edges[np.argsort(ranks[edges], kind="stable")[:LATER_TRIALS]]

    def _ranks(self, gains: np.ndarray) -> np.ndarray:
        """Edges into the item itself get every other place, since a gradient misjudges the loss of one among few."""
        among_direct = 2 * _places(np.where(self._is_direct, gains, -np.inf)) + 1
        return np.where(self._is_direct, np.minimum(_places(gains), among_direct), _places(gains))


def _places(values: np.ndarray) -> np.ndarray:
    """Number the values from the highest.

    >>> _places(np.array([0.1, 0.7, 0.4])).tolist()
    [2, 0, 1]
    """
    places = np.empty(len(values), dtype=np.int64)
    places[np.argsort(-values, kind="stable")] = np.arange(len(values))
    return places
