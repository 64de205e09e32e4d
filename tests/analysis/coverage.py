"""Measure how often the 95% intervals hold the true value: `python -m tests.analysis.coverage`."""

from dataclasses import replace

import numpy as np
from scipy import stats

from bridge.analysis.intervals import interval, wilson
from bridge.analysis.paired_tests import paired_test
from bridge.metrics.classification import Metrics
from bridge.metrics.links import LinkMetrics
from bridge.metrics.multilabel import MultilabelMetrics
from bridge.metrics.regression import RegressionMetrics
from bridge.metrics.scores import Scores


def sample(random, sizes, signal):
    """Unit noise, plus `signal` on the true class. Two classes have one logit, so their AUC is known exactly."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    classes = np.arange(len(sizes)) if len(sizes) > 2 else np.array([1])
    logits = random.normal(size=(len(labels), len(classes))) + signal * (labels[:, None] == classes)
    return Metrics(Scores(logits, "logits", len(sizes)), labels)


def wilson_coverage(n, accuracy):
    """Exact: the sum over every possible count."""
    held = [k for k in range(n + 1) if wilson(k, n).low <= accuracy <= wilson(k, n).high]
    return stats.binom.pmf(held, n, accuracy).sum()


def auc_coverage(sizes, signal, trials):
    """Return the true AUC, and the share of simulated samples whose interval holds it."""
    random = np.random.default_rng(0)
    if len(sizes) == 2:
        truth = stats.norm.cdf(signal / np.sqrt(2))
    else:
        truth = sample(random, np.array(sizes) * (300_000 // sum(sizes)), signal).roc_auc
    intervals = [interval(sample(random, sizes, signal), "roc_auc") for _ in range(trials)]
    return truth, np.mean([one.low <= truth <= one.high for one in intervals])


def links(random, n, signal, n_rivals=None):
    """n true pairs, against n negatives in all, or against `n_rivals` of their own."""
    labels = np.repeat([1, 0], [n, n * (n_rivals or 1)])
    logits = random.normal(size=(len(labels), 1)) + signal * labels[:, None]
    return LinkMetrics(Scores(logits, "logits", 2), labels, np.arange(len(labels)) % n if n_rivals else None)


def several_labels(random, n):
    labels = (random.random((n, 5)) < [0.5, 0.3, 0.2, 0.1, 0.05]).astype(float)
    return MultilabelMetrics(Scores(1.5 * (labels - 0.5) + random.normal(size=(n, 5)), "logits", 5), labels)


def regression(random, n, degrees_of_freedom=1e9):
    """Few degrees of freedom give errors with heavy tails."""
    labels = random.normal(scale=2, size=(n, 1))
    return RegressionMetrics(Scores(labels + random.standard_t(degrees_of_freedom, (n, 1)), "values", 1), labels, None)


def coverage(draw, size, trials):
    """Return the coverage of each main metric. A rank depends on the size, so its true value is its mean there."""
    random = np.random.default_rng(0)
    samples = [draw(random, *size) for _ in range(trials)]
    others = [draw(random, *size) for _ in range(3000)] if draw is links else [draw(random, 10**6, *size[1:])]
    found = {}
    for metric in ("mrr", "hits_at_10") if draw is links else samples[0].main:
        truth, ends = np.mean([one.value(metric) for one in others]), [interval(one, metric) for one in samples]
        found[metric] = np.mean([one.low <= truth <= one.high for one in ends])
    return found


def false_alarms(size, trials):
    """Return how often two equally good link predictors, which share half of their noise, are said to differ."""
    random, found = np.random.default_rng(0), []
    for _ in range(trials):
        shared, *own = (links(random, *size) for _ in range(3))
        a, b = (replace(one, scores=Scores(one.scores.values + shared.scores.values, "logits", 2)) for one in own)
        found.append([paired_test(a, b, np.arange(a.n), metric)[0] < 0.05 for metric in ("mrr", "hits_at_10")])
    return np.mean(found, axis=0)


if __name__ == "__main__":
    for n, accuracy in [(37, 0.6), (1000, 0.8), (100, 0.98)]:
        print(f"Wilson, {n} nodes, {accuracy}: {wilson_coverage(n, accuracy):.1%}")
    for sizes, signal in [
        ((800, 200), 1.5), ((25, 25), 1.0), ((490, 10), 1.5), ((50, 50), 3.3),
        ((143,) * 7, 2.0), ((300, 100, 50, 20, 10), 1.5), ((15,) * 3, 1.0), ((20, 10, 4, 2, 1), 1.5), ((30,) * 3, 3.0),
        ((1000,) * 3, 1.5),
    ]:  # fmt: skip
        print("AUC, classes of {}, {:.3f}: {:.1%}".format(sizes, *auc_coverage(sizes, signal, 1000)))
    for draw, size in [
        (links, (50, 2)), (links, (500, 2)), (links, (500, 3.5)), (links, (100, 2, 20)),
        (several_labels, (100,)), (several_labels, (1000,)),
        (regression, (30,)), (regression, (500,)), (regression, (500, 3)),
    ]:  # fmt: skip
        print(draw.__name__, size, {name: f"{share:.1%}" for name, share in coverage(draw, size, 400).items()})
    for size in [(50, 1.4), (500, 1.4), (500, 2.5), (100, 1.4, 20)]:
        print("False alarms of MRR and Hits@10", size, false_alarms(size, 400))
