"""Choose a threshold on val by a rule. Of test, only the number of rows is ever read."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from bridge.analysis.alerts import budget_split, scored_rows
from bridge.analysis.threshold_rules import Rule
from bridge.analysis.thresholds import SATURATED, accepts_threshold, check_takes_threshold
from bridge.core import InputError, MissingError, Predictions, Scores, counted
from bridge.metrics.by_split import class_metrics
from bridge.metrics.classification import Metrics
from bridge.metrics.ranking import whole_part

Gap = tuple[float, float]  # the highest score that is not flagged, and the lowest that is; infinite where there is none
_CHOSEN: WeakKeyDictionary[Predictions, dict[Rule, float]] = WeakKeyDictionary()


def with_rule(run: Predictions, rule: Rule) -> Predictions:
    """Apply the threshold that a rule chooses. Each reading of a checkpoint has its own scores, and so gets its own."""
    _check_has_val(run, rule)
    try:
        thresholds = [choose_threshold(candidate, rule) for candidate in run.candidate_runs or (run,)]
    except InputError as error:
        if len(run.candidates) < 2:
            raise
        message = f"Under some readings of the model, no threshold gives {rule.aim(budget_split(run))}."
        raise InputError(message, "Ask for less, or give the model's settings.", options=["--threshold"]) from error
    candidates = tuple(replace(candidate, threshold=thresholds[i]) for i, candidate in enumerate(run.candidates))
    origin = replace(run.origin, threshold=thresholds[0], threshold_rule=str(rule))
    return replace(run, origin=origin, candidates=candidates)


def suggest_threshold(run: Predictions) -> float | None:
    """Return a threshold with the best F1 on val, or None unless val has both classes."""
    with suppress(InputError):
        return choose_threshold(run, Rule("f1"))
    return None


def choose_threshold(run: Predictions, rule: Rule) -> float:
    """Return a threshold of few digits that meets the rule on val. Raise InputError if there is none."""
    if rule not in (chosen := _CHOSEN.setdefault(run, {})):
        _check_has_val(run, rule)
        chosen[rule] = _chosen(run, rule)
    return chosen[rule]


def _check_has_val(run: Predictions, rule: Rule) -> None:
    check_takes_threshold(run)
    if not len(scored_rows(run, "val")):
        raise MissingError(
            f"A threshold is chosen on val, never on the rows that judge it, and {run.origin.name} has no val split.",
            "Give the threshold as a number, or set rows aside as val that the model was not trained on.",
            options=["--split-seed", "--splits"] if "all" in run.splits else ["--splits"],
        )
    if rule.name != "alerts" and not ("val" in run.splits and class_metrics(run)["val"].ranked):
        raise MissingError(
            f"Choosing a threshold by {rule.name} needs labelled rows of both classes in val.",
            "Give the threshold as a number or an alert budget, or use another split.",
            options=["--threshold", "--splits"],
        )


def _chosen(run: Predictions, rule: Rule) -> float:
    if rule.name == "alerts":
        below, above = _gap_for_budget(run, rule)
    else:
        val = class_metrics(run)["val"]
        below, above = _gap_for_errors(val, rule)
        if rule.name == "f1" and run.scores.has_probabilities and below <= run.scores.at(0.5).cut < above:
            return 0.5
    for threshold in _thresholds_between(below, above, run.scores):
        if below <= run.scores.at(threshold).cut < above and accepts_threshold(run, threshold):
            return threshold
    raise _unmet(f"No number parts the val scores {below:g} and {above:g}, as {rule} would need.")


def _gap_for_budget(run: Predictions, rule: Rule) -> Gap:
    """A count is test's budget. Val, whatever its size, gets the same share of its rows."""
    n_rows = len(scored_rows(run, split := budget_split(run)))
    share = rule.value if rule.is_share_of_alerts else rule.value / n_rows
    if share >= 1:
        message = f"A budget of {int(rule.value):,} covers all the {n_rows:,} {run.rows_named(split)}."
        raise InputError(message, "Choose a smaller one.", options=["--threshold"])
    values = np.sort(run.scores.take(scored_rows(run, "val")).ranking[1])
    budget = whole_part(share, len(values))
    below = values[-1 - budget]
    if below == values[-1]:
        raise InputError(
            f"At that rate, the {len(values):,} {run.rows_named('val')} allow {counted(budget, 'alert')}, and a "
            f"threshold that flags any of them flags at least {(values == below).sum():,}.",
            "Raise the budget.",
            options=["--threshold"],
        )
    return float(below), float(values[np.searchsorted(values, below, "right")])


def _gap_for_errors(val: Metrics, rule: Rule) -> Gap:
    """Try every cut between val's scores. Of equally good ones, take that with the fewest alerts."""
    ranked, n_positives = val.ranked[1], len(val.ranked[1].positives)
    ends = np.unique(np.r_[-np.inf, ranked.positives, ranked.negatives, np.inf])
    if val.scores.kind == "probabilities" and ends[1] == 0:
        ends = ends[1:]  # no threshold lies below a probability of 0
    hits, false_alarms = ranked.counts_at(ends[1:])
    if rule.name == "f1":
        merits = 2 * hits / (hits + false_alarms + n_positives)
    elif rule.name == "costs":
        merits = -(rule.value * (n_positives - hits) + rule.alarm_cost * false_alarms)
    else:
        reached = hits / (n_positives if rule.name == "recall" else np.maximum(hits + false_alarms, 1))
        if reached.max() < rule.value:
            most = math.floor(1000 * reached.max()) / 1000
            raise _unmet(f"No threshold gives {rule.aim('val')}. The most that any gives is {most:g}.")
        merits = np.where(reached < rule.value, -1, hits if rule.name == "precision" else 0)
    best = np.flatnonzero(np.isclose(merits, merits.max(), rtol=1e-13, atol=0))
    place = best[-1]
    if rule.name == "f1":  # the usual threshold is kept if it is as good, and otherwise the nearest one is
        usual = 0.5 if val.scores.kind == "probabilities" else 0
        holds_usual = (ends[best] <= usual) & (usual < ends[best + 1]) & val.scores.has_probabilities
        place = best[np.where(holds_usual, -1, np.abs(ends[best + 1] - usual)).argmin()]
    return float(ends[place]), float(ends[place + 1])


def _unmet(message: str) -> InputError:
    return InputError(message, "Ask for less, or give the threshold as a number.", options=["--threshold"])


def _thresholds_between(below: float, above: float, scores: Scores) -> Iterator[float]:
    """Yield the middle of a gap between scores, with ever more digits, since people will type it elsewhere."""
    from scipy.special import expit

    if scores.kind == "probabilities":
        middles = [(max(below, 0) + min(above, 1)) / 2, below]
    elif scores.kind == "scores":
        middles = [(below + above) / 2 if below > -np.inf else math.floor(above) - 1, below]
    else:
        log_odds = above - 0.5 if below == -np.inf else min((below + above) / 2, below + 1)
        probability = (expit(below) + expit(above)) / 2
        middles = [log_odds, probability] if log_odds > SATURATED else [probability, log_odds]
    for middle in middles:
        yield from (float(f"{middle:.{digits}g}") for digits in range(3, 18))
