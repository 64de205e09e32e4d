"""Weigh the readings of a checkpoint by the scores that its script saved in it.

A saved score may be another epoch's, or be counted in another way. So a reading that gives it gains the odds against
doing so by luck, and one that does not loses nothing.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import log, prod

import numpy as np
from torch import Tensor

from bridge.checkpoints.saved_scores import SavedScore
from bridge.checkpoints.trials import Labelled
from bridge.core import Run, some
from bridge.metrics.from_gpu import metrics_of_rows

Matches = dict[SavedScore, str]  # the scores that a reading gives, each with its split
ODDS_OF_THE_SAME_EPOCH = {False: 1.5, True: 0.25}  # of a score and the weights, by `may_be_older`
# The rivals of a reading, and its other epochs, have scores within about this span. That of a loss is relative.
SPANS = {"accuracy": 0.025, "roc_auc": 0.01, "log_loss": 0.1}
RARE = 0.005  # a val score that is matched by luck less often than this can be tried on every recipe of the search
BEYOND_LUCK = 5e-4  # scores that are so hard to match show that the split is the script's too


class ScoreClues:
    def __init__(self, scores: Sequence[SavedScore], parts: Mapping[str, Labelled], n_classes: int) -> None:
        self._parts, self._n_classes = parts, n_classes
        self._scores = [score for score in scores if self._splits(score)]

    def matches(self, logits: np.ndarray | Tensor) -> Matches:
        splits = {split for score in self._scores for split in self._splits(score)}
        metrics = {split: metrics_of_rows(logits, *self._parts[split], self._n_classes) for split in splits}
        return {
            score: split
            for score in self._scores
            for split in reversed(self._splits(score))  # a match on val stands, whatever test gives
            if abs(getattr(metrics[split], score.metric) - score.value) <= score.tolerance
        }

    def in_search(self, matches: Matches) -> float:
        """The log-odds that every recipe can be given, which owe nothing to test labels."""
        return self._of_rare(matches, "val")

    def after_search(self, matches: Matches) -> float:
        """The log-odds of the other scores. Those that luck often matches count only where all of one epoch do."""
        common = [score for score in self._scores if self._luck(score) >= RARE and score.metric != "log_loss"]
        epochs = [[score for score in common if score.may_be_older == is_older] for is_older in (False, True)]
        # One such score that may be another epoch's is matched by a wrong reading too often to count at all.
        telling = [scores for scores in epochs if len({s.value for s in scores}) > any(s.may_be_older for s in scores)]
        matched = [scores for scores in telling if matches.keys() >= set(scores)]
        return self._of_rare(matches, "test") + max(map(self._log_odds, matched), default=0.0)

    def joint_luck(self, scores: Iterable[SavedScore]) -> float:
        """One value that is saved under two names counts once."""
        return prod({(score.metric, round(score.value, 4)): self._luck(score) for score in scores}.values())

    def _of_rare(self, matches: Matches, split: str) -> float:
        rare = [score for score, on in matches.items() if on == split and self._luck(score) < RARE]
        return self._log_odds(rare) if rare else 0.0

    def _log_odds(self, scores: Sequence[SavedScore]) -> float:
        odds = ODDS_OF_THE_SAME_EPOCH[all(score.may_be_older for score in scores)]
        return log(1 + odds / self.joint_luck(scores))

    def _luck(self, score: SavedScore) -> float:
        """How often a reading that is not the script's gives this score."""
        labels = min((self._parts[split][1] for split in self._splits(score)), key=len)
        steps = {"accuracy": 1 / len(labels), "roc_auc": 4 / len(labels) ** 2, "log_loss": 0.0}
        span = SPANS[score.metric] * (score.value if score.metric == "log_loss" else 1)
        is_perfect = score.metric != "log_loss" and score.value > 0.999
        chance = len(self._splits(score)) * max(2 * score.tolerance, steps[score.metric]) / span
        return 1.0 if is_perfect else min(1.0, chance)

    def _splits(self, score: SavedScore) -> list[str]:
        return [
            split for split in ("val", "test") if score.split in (None, split) and len(self._parts.get(split, [()])[0])
        ]


def with_saved_scores(run: Run, scores: Sequence[SavedScore]) -> tuple[Run, bool]:
    """Note the saved scores that the likeliest reading gives, and say whether they confirm the split."""
    clues = ScoreClues(scores, {name: (rows, run.labels[rows]) for name, rows in run.splits.items()}, run.n_classes)
    matches = clues.matches(run.scores.values)
    if not matches or run.is_unsettled:
        return run, clues.joint_luck(matches) <= BEYOND_LUCK
    note = f"gives the {some(score.name for score in matches)} that the checkpoint holds"
    return run.with_notes(note), clues.joint_luck(matches) <= BEYOND_LUCK
