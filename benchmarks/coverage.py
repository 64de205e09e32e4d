"""Measure how often each 95% interval holds the true value, and how often each test calls equal models different.

    python -m benchmarks.coverage [GROUP ...] [--trials N]

Both are shares of the samples for which an interval or a test is given at all. A missed target exits with 1.
"""

import argparse
import sys
from dataclasses import dataclass

import numpy as np
from scipy import stats

from benchmarks.coverage_cases import CASES, Case
from bridge.analysis.intervals import interval, share_interval
from bridge.analysis.paired_tests import paired_test
from bridge.analysis.significance import LEVEL, mcnemar_p, resampled_t_p
from bridge.metrics.table import METRICS

LEAST_COVERAGE, MOST_FALSE_ALARMS = 0.93, 0.06


@dataclass(frozen=True)
class Rates:
    """A rate is NaN where it was not measured."""

    coverage: float = np.nan
    false_alarms: float = np.nan
    shown: float = 1.0  # the share of the samples that had an interval

    @property
    def are_met(self) -> bool:
        return not (self.coverage < LEAST_COVERAGE or self.false_alarms > MOST_FALSE_ALARMS)


def simulate(case: Case, trials: int, seed: int = 0) -> dict[str, Rates]:
    random, truths = np.random.default_rng(seed), {metric: case.truth(metric) for metric in case.metrics}
    held: dict[str, list[bool]] = {metric: [] for metric in case.metrics}
    alarms: dict[str, list[bool]] = {metric: [] for metric in case.metrics}
    for _ in range(trials):
        a, b = case.draw(random)
        for metric, truth in truths.items():
            ends, (p, _) = interval(a, metric), paired_test(a, b, np.arange(a.n), metric)
            if not np.isnan(ends.low):
                held[metric].append(ends.low <= truth <= ends.high)
            if not np.isnan(p):
                alarms[metric].append(p < LEVEL)
    return {metric: Rates(_share(held[metric]), _share(alarms[metric]), len(held[metric]) / trials) for metric in held}


def _share(outcomes: list[bool]) -> float:
    return float(np.mean(outcomes)) if outcomes else np.nan


def accuracy_rates(n: int) -> Rates:
    """Return exact rates, at the worst true accuracy: coverage is lowest just outside some interval's end."""
    counts = np.arange(n + 1)
    lows, highs = np.array([(ends.low, ends.high) for count in counts for ends in [share_interval(count, n)]]).T
    truths = np.r_[lows[1:] - 1e-9, highs[:-1] + 1e-9][:, None]
    coverage = (stats.binom.pmf(counts, n, truths) * ((lows <= truths) & (truths <= highs))).sum(axis=1).min()
    alarms = [count for count in counts if mcnemar_p(count, n - count) < LEVEL]
    return Rates(float(coverage), float(stats.binom.pmf(alarms, n, 0.5).sum()))


def across_splits_rates(n_splits: int, train_share: float, trials: int, seed: int = 0) -> Rates:
    """Two nearest-mean classifiers read features that are equally telling, on random splits of one sample."""
    random, n = np.random.default_rng(seed), 400
    n_train, n_test, alarms = int(train_share * n), int((1 - train_share) * n / 2), []
    for _ in range(trials):
        signs = random.choice([-1, 1], n)
        aligned = 0.3 + random.normal(size=(2, n, 5)) * signs[:, None]  # each model's features, times the label
        differences = []
        for _ in range(n_splits):
            rows = random.permutation(n)
            margins = np.einsum("mij,mj->mi", aligned[:, rows[-n_test:]], aligned[:, rows[:n_train]].mean(axis=1))
            differences.append(np.diff((margins > 0).mean(axis=1))[0])
        alarms.append(resampled_t_p(np.array(differences), n_test / n_train) < LEVEL)
    return Rates(false_alarms=_share(alarms))


def _report(title: str, metric: str, rates: Rates) -> bool:
    cells = ["" if np.isnan(rate) else f"{rate:.1%}" for rate in (rates.shown, rates.coverage, rates.false_alarms)]
    print(
        f"| {title} | {METRICS[metric].title} | {' | '.join(cells)} | {'' if rates.are_met else 'MISSED'} |", flush=True
    )
    return rates.are_met


def main() -> int:
    groups = ["accuracy", *CASES, "splits"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(groups)}; all by default")
    parser.add_argument(
        "--trials", type=int, default=2000, help="samples for each case, and half as many for slow ones"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.groups) - set(groups):
        parser.error(f"no group is named {min(unknown)}")
    chosen, met = options.groups or groups, []
    print("| Case | Metric | Shown | Coverage | False alarms | |\n|---|---|--:|--:|--:|---|")
    if "accuracy" in chosen:
        rates = [accuracy_rates(n) for n in [*range(1, 201), 500, 1000]]
        worst = Rates(min(rate.coverage for rate in rates), max(rate.false_alarms for rate in rates))
        met.append(_report("The worst of 1 to 200, 500 and 1,000 rows", "accuracy", worst))
    for case in (case for group in chosen for case in CASES.get(group, ())):
        found = simulate(case, options.trials // 2 if case.is_slow else options.trials, options.seed)
        met += [_report(case.title, metric, rates) for metric, rates in found.items()]
    if "splits" in chosen:
        for n_splits, train_share in [(3, 0.5), (10, 0.1), (10, 0.5), (10, 0.8), (30, 0.6)]:
            rates_over_splits = across_splits_rates(n_splits, train_share, options.trials, options.seed)
            met.append(_report(f"{n_splits} splits, {train_share:.0%} in train", "accuracy", rates_over_splits))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
