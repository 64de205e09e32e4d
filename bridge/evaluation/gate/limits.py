"""Read a limit, such as test.recall.low:region:EU=0.6."""

import itertools
import re
from dataclasses import dataclass
from typing import Literal, cast

from bridge.core import SPLITS, InputError
from bridge.evaluation.expected_scores import read_amount, read_fraction, usual_metrics
from bridge.metrics.table import METRICS, metric_named

Side = Literal["min", "max"]
# What the JSON of a split holds beside METRICS, and the limits that each takes, the usual first.
OTHER_NUMBERS: dict[str, tuple[Side, ...]] = {
    "log_loss": ("max",),
    "ece": ("max",),
    "coverage": ("min",),
    "mean_size": ("max",),
    "n": ("min", "max"),
    "alerts": ("max", "min"),
}
OF_SETS = ("coverage", "mean_size")
_SPELLINGS = {"support": "n", "logloss": "log_loss", "log-loss": "log_loss"}
_NAME = re.compile(
    r"(?P<split>\w+)\.(?:per_(?P<per>class|label|target)\.|prediction_sets\.)?(?P<metric>[^.]+?(?:\.\d[^.]*?)?)(?:[._](?P<bound>low|high))?"
)
_START = re.compile(r"""(?<![^\s,;])(?:--m(?:in|ax)[ =]+)?['"]?(?:train|val|test|all)\.""", re.I)
_FLAGGED = re.compile(r"(?:--(min|max)[ =]+)?(.*)", re.S)


@dataclass(frozen=True)
class Limit:
    side: Side
    split: str
    metric: str
    bound: str | None  # "low" or "high", the end of the 95% interval that must meet the limit
    where: str  # a column, for each of its slices, or COLUMN:VALUE; empty for the whole split
    value: float
    text: str  # as it was typed

    @property
    def name(self) -> str:
        return ".".join(filter(None, (self.split, self.metric, self.bound)))

    def is_met_by(self, value: float) -> bool:
        """NaN meets no limit."""
        return value >= self.value if self.side == "min" else value <= self.value


def parse_limits(line: str) -> tuple[Limit, ...]:
    """Read several limits from one line. One with no --min or --max before it takes the side that suits its metric.

    >>> [(limit.side, limit.where) for limit in parse_limits("test.f1:city:New York = 0.6, test.ece=5% --max test.n=9")]
    [('min', 'city:New York'), ('max', ''), ('max', '')]
    """
    starts = [found.start() for found in _START.finditer(line)]
    limits = []
    for start, end in itertools.pairwise(dict.fromkeys([0, *starts, len(line)])):
        flag, text = _FLAGGED.fullmatch(line[start:end].strip(" ,;")).groups()  # type: ignore[union-attr]
        if flag or text:
            limits.append(parse_limit(cast(Side | None, flag), text.strip("'\"")))
    return tuple(limits)


def parse_limit(side: Side | None, text: str) -> Limit:
    """Read SPLIT.METRIC[.low or .high][:COLUMN[:VALUE]]=NUMBER.

    >>> limit = parse_limit("min", "test.Recall@100.low:income:<=50K=60%")
    >>> limit.name, limit.where, limit.value
    ('test.recall_at_100.low', 'income:<=50K', 0.6)
    """
    left, equals, number = text.rpartition("=")
    signs: dict[str, Side] = {">": "min", "<": "max"}
    if (signed := signs.get(left[-1:])) and side in (None, signed):
        side, left = signed, left[:-1]
    name, colon, where = left.partition(":")
    found = _NAME.fullmatch(name.strip().lower())
    if not (equals and found and found["split"] in (*SPLITS, "all") and (where.strip() or not colon)):
        raise InputError(
            f"{text[:60]!r} is not a limit.",
            "Write it as test.recall=0.8, with train, val, test or all. test.recall.low=0.8 limits the interval, "
            "test.recall:region=0.8 every slice of a column, and test.recall:region:EU=0.8 one slice.",
        )
    metric = _metric(found["metric"])
    if found["bound"] and not METRICS.knows(metric):
        raise InputError(f"{metric} takes no limit on an interval.", f"Leave out .{found['bound']}.")
    where = ":".join(filter(None, (found["per"], where.strip())))
    if where and metric in OF_SETS:
        raise InputError(f"{metric} is limited on a whole split.", f"Leave out :{where[:60]}.")
    is_fraction = METRICS[metric].is_fraction if METRICS.knows(metric) else metric in ("ece", "coverage")
    value = read_fraction(number)[0] if is_fraction else float(read_amount(number, metric))
    sides = OTHER_NUMBERS.get(metric) or ("max" if METRICS[metric].lower_is_better else "min",)
    if side and side not in sides:
        better, kind = ("lower", "minimum") if side == "min" else ("higher", "maximum")
        message = f"A {better} {metric} is better, so a {kind} would pass a worse model."
        raise InputError(message, "Give the opposite limit.", options=[f"--{sides[0]} {text}"])
    return Limit(side or sides[0], found["split"], metric, found["bound"], where, value, text.strip())


def _metric(text: str) -> str:
    if (name := _SPELLINGS.get(text, text)) in OTHER_NUMBERS:
        return name
    try:
        return metric_named(text)
    except InputError as error:
        known = dict.fromkeys([*usual_metrics(), *OTHER_NUMBERS])
        raise error.reworded(hint=f"Choose from {', '.join(known)}.") from error
