"""Readings that agree in accuracy and in their ranking can still flag different rows."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import recall_score

from bridge.core import Scores
from bridge.evaluation.audit import Requests
from bridge.evaluation.gate.rules import Gate
from bridge.evaluation.recipe_questions import recipe_questions
from bridge.evaluation.results import Results
from bridge.evaluation.unsettled import at_threshold
from bridge.metrics.by_split import metric_range
from tests.runs import make_unsettled

RANDOM = np.random.default_rng(0)
LABELS = (RANDOM.random(5000) < 0.02).astype(np.int64)
READINGS = [(RANDOM.normal(size=5000) + 5 * LABELS - 4)[:, None]]
READINGS.append(READINGS[0] - 0.7)


@pytest.fixture
def run():
    run = make_unsettled(5000, 2)
    pairs = zip(run.candidates, READINGS, strict=False)
    candidates = tuple(replace(candidate, scores=Scores(logits, "logits", 2)) for candidate, logits in pairs)
    run = replace(run, labels=LABELS, scores=candidates[0].scores, candidates=candidates)
    assert recipe_questions(run) == []
    return run.with_origin(trust="reconstructed", questions=())


def recalls(run, cut):
    test = run.splits["test"]
    return sorted(recall_score(LABELS[test], logits[test, 0] > cut) for logits in READINGS)


def test_at_a_chosen_threshold_they_must_agree_in_recall(run):
    judged = at_threshold(run, 0.6)
    assert judged.is_unsettled
    assert metric_range(judged, "test", "recall") == pytest.approx(recalls(run, np.log(0.6 / 0.4)))


def test_a_limit_holds_for_each_of_them(run):
    low, high = recalls(run, 0)
    assert high - low > 0.05
    limits = (low - 0.01, (low + high) / 2)
    verdicts = [Gate.parse([f"test.recall={limit:.3f}"], [], []).judge(Results(run), Requests()) for limit in limits]
    assert [verdict.passed for verdict in verdicts] == [True, False]
