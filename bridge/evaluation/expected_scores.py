"""Scores that the user expects, since their script printed them."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from bridge.core import SPLITS, InputError, Predictions
from bridge.metrics.by_split import check_applies, metric_range, metrics_by_split
from bridge.metrics.links import LinkMetrics
from bridge.metrics.table import METRICS

FLOAT_NOISE = 1e-5  # a script that prints every digit of a float32 is not right in all of them
_NUMBER = re.compile(r"(\d{0,3})(?:[.,](\d{0,30}))?\s*(%?)")
_AMOUNT = re.compile(r"-?(\d{1,20}\.?\d{0,30}|\.\d{1,30})(e[+-]?\d\d?)?", re.I)


@dataclass(frozen=True)
class ExpectedScore:
    split: str
    metric: str
    value: float
    decimals: int

    @property
    def name(self) -> str:
        return f"{self.split}.{self.metric}"

    def measured(self, run: Predictions) -> float:
        """The value under the run's own scores and split, even if those are unsettled."""
        check_applies(run, self.metric)
        return metrics_by_split(run)[self.split].value(self.metric) if self.split in run.splits else np.nan

    def span(self, run: Predictions) -> tuple[float, float]:
        check_applies(run, self.metric)
        return metric_range(run, self.split, self.metric) if self.split in run.splits else (np.nan, np.nan)

    def is_reproduced(self, run: Predictions) -> bool:
        """A script may or may not have left known links out of its ranks, so either value will do."""
        noise = FLOAT_NOISE * (self.value if METRICS[self.metric].lower_is_better else 1)
        values, metrics = [self.measured(run)], metrics_by_split(run).get(self.split)
        if isinstance(metrics, LinkMetrics) and metrics.n_known:
            values.append(metrics.unfiltered.value(self.metric))
        return any(abs(value - self.value) <= 0.5 * 10**-self.decimals + noise for value in values)

    def to_three_digits(self) -> "ExpectedScore":
        """Read 0.77 as 0.770, which Python prints so."""
        least = 3 if METRICS[self.metric].is_fraction else 2 - Decimal(repr(self.value)).adjusted()
        return replace(self, decimals=max(self.decimals, least))

    def shown(self, value: float) -> str:
        return METRICS[self.metric].shown(value, min(max(self.decimals, 4), 6))


def parse_expected(text: str) -> ExpectedScore:
    """Read SPLIT.METRIC=VALUE.

    >>> parse_expected("test.accuracy=77.3%")
    ExpectedScore(split='test', metric='accuracy', value=0.773, decimals=3)
    """
    name, equals, number = text.partition("=")
    split, _, metric = name.strip().lower().replace("@", "_at_").partition(".")
    if not equals or split not in (*SPLITS, "all") or not METRICS.knows(metric):
        raise InputError(
            f"{text[:60]!r} is not a figure.",
            f"Write it as test.accuracy=0.773, with train, val, test or all, and one of {', '.join(usual_metrics())}.",
        )
    return expected_score(split, metric, number)


def usual_metrics() -> list[str]:
    return list(dict.fromkeys(re.sub(r"_at_\d+$", "_at_K", name) for name in METRICS))


def expected_score(split: str, metric: str, number: str) -> ExpectedScore:
    """Python prints 0.800 as 0.8, so one digit is not taken for coarse rounding."""
    if METRICS[metric].is_fraction:
        fraction, decimals = read_fraction(number)
        return ExpectedScore(split, metric, fraction, decimals if decimals > 1 else 3)
    value = read_amount(number, metric)
    _, digits, exponent = value.as_tuple()
    decimals = -int(exponent) + 2 * (len(digits) == 1)
    return ExpectedScore(split, metric, float(value), decimals if value or metric == "r2" else 12)


def read_fraction(number: str) -> tuple[float, int]:
    """Return a share from 0 to 1, and the number of decimals that it was given with. 80 means 80%."""
    found = _NUMBER.fullmatch(number.strip())
    whole, digits, percent = found.groups("") if found else ("", "", "")
    value = float(f"0{whole}.{digits}")
    if not (whole or digits) or value > 100:
        raise InputError(f"{number[:40]!r} is not a share.", "Write it as 0.773 or 77.3%.")
    shift = 2 if percent or value > 1 else 0
    decimals = len(digits) + shift
    return round(value / 10**shift, decimals), decimals


def read_amount(number: str, metric: str) -> Decimal:
    if not _AMOUNT.fullmatch(number := number.strip()) or (number.startswith("-") and metric != "r2"):
        raise InputError(
            f"{number[:40]!r} is no value of {metric}.", "Write it as 0.412 or 4.1e-4, with no percent sign."
        )
    return Decimal(number)
