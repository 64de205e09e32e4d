"""What an audit finds, in sentences. They claim a difference only where a test finds one."""

import math

import numpy as np

from bridge.analysis.baselines.fitting import baseline_title
from bridge.analysis.baselines.gains import SliceGain, gain
from bridge.analysis.baselines.tuning import rare_class
from bridge.analysis.comparison import Difference
from bridge.analysis.hand_over import MIN_ANSWERED, HandOver
from bridge.analysis.intervals import Interval
from bridge.analysis.label_errors import MIN_FITTED, LabelErrors
from bridge.analysis.prediction_sets import PredictionSets, fewest_rows, why_not_exchangeable
from bridge.core import Predictions, counted, some
from bridge.core.splits import on_split
from bridge.evaluation.audit import Audit
from bridge.evaluation.robustness import SHARES, Robustness
from bridge.metrics.table import METRICS, amount

_HOMOPHILY_WORDS = {"0 to 20%": "disagree", "20 to 40%": "mostly disagree"}
_MEMORISED = 0.5


def gain_summary(audit: Audit, split: str) -> str:
    """Compare with the main rival, overall and where the model loses most, and name any baseline that is not beaten."""
    if (rival := audit.rival) is None:
        return "No baseline can be fitted."
    run, gains = audit.run, audit.gains(split)
    overall, title = gains[rival], baseline_title(run, rival).lower()
    metric = f"{METRICS[overall.metric].in_sentence}{on_split(split)}"
    model, baseline = map(METRICS[overall.metric].shown, (overall.b, overall.a))
    if math.isnan(overall.p):
        claim = f"the model's {metric} is {model} beside {baseline}, but there is {overall.method}"
    elif overall.significant:
        claim = f"the model {_verb(overall)} {_size(overall)} in {metric}"
    else:
        claim = f"the model's {metric} is {model} beside {baseline}, a gap of no more than chance"
    # The slice that is worth a mention is one that goes against the whole.
    sign = 1 if overall.significant and gain(overall) < 0 else -1
    found = [part for part in audit.slice_gains(split) if part.difference.significant]
    if against := [part for part in found if sign * gain(part.difference) > 0]:
        part = max(against, key=lambda part: sign * gain(part.difference))
        claim += f", but it {_verb(part.difference)} {_size(part.difference)} {_where(part)}"
    sentences = [f"Against {'the ' if rival == 'majority' else ''}{title}, {claim}."]
    for name, other in gains.items():
        if name != rival and not math.isnan(other.p) and not (other.significant and gain(other) > 0):
            verdict = f"beats the model by {_size(other)}" if other.significant else "is within chance of the model"
            sentences.append(f"{baseline_title(run, name)} {verdict}.")
    return " ".join(sentences)


def _verb(difference: Difference) -> str:
    if METRICS[difference.metric].lower_is_better:  # to gain in an error would read as to have more of it
        return "is better by" if gain(difference) > 0 else "is worse by"
    return "gains" if gain(difference) > 0 else "loses"


def _size(difference: Difference) -> str:
    size = abs(difference.difference)
    if not METRICS[difference.metric].is_fraction:
        return amount(size, 3)
    return f"{100 * size:.1f} points" if size >= 0.0005 else f"{100 * size:.1g} points"


def _where(part: SliceGain) -> str:
    if "homophily" in part.feature and part.label in _HOMOPHILY_WORDS:
        return f"where neighbours {_HOMOPHILY_WORDS[part.label]} ({part.feature} {part.label})"
    return f"in the slice {part.feature}: {part.label}"


def robustness_summary(found: Robustness) -> str:
    metric, half = METRICS[found.metric], SHARES.index(0.5)
    if not found.curves:
        return "The model is given neither edges nor features, so there is nothing to change."
    points = {
        "edges_dropped": (-1, "with no edges"),
        "edges_rewired": (half, "with half the edges rewired"),
        "features_masked": (half, "with half the features masked"),
    }
    values = [
        f"{metric.shown(found.curves[name][:, place].mean())} {words}"
        for name, (place, words) in points.items()
        if name in found.curves
    ]
    given = metric.shown(next(iter(found.curves.values()))[0, 0])
    failure = f" Where it is undefined, the model failed: {found.failure}" if found.failure else ""
    return f"{metric.title}{on_split(found.split)} goes from {given} to {', '.join(values)}.{failure}"


def set_findings(sets: PredictionSets) -> list[str]:
    """The first says what was reached, and the others why that may not be what was promised."""
    run, split, promised = sets.run, sets.run.main_split, percent(sets.level)
    reached = sets.reached(split)
    what = "Sets" if run.task.has_classes else "Ranges"
    size = f"{reached.mean_size:.2f} classes" if run.task.has_classes else f"a width of {amount(reached.mean_size)}"
    findings = [
        f"{what} that were calibrated on val for {promised} cover {reached.coverage:.1%} of the "
        f"{run.rows_named(split)}{_in_brackets(reached.interval)}, with {size} on average."
    ]
    if split == "val":
        findings.append("There is no test split, so this is counted on the very rows that calibrated it.")
    if why := why_not_exchangeable(run):
        findings.append(f"The promise does not hold here, since {why}. Go by the coverage that was reached.")
    if len(too_few := np.flatnonzero(sets.n_calibrated < fewest_rows(sets.level))):
        needs = f"{promised} needs {fewest_rows(sets.level):,} val {run.task.noun}s"
        if sets.by_class:
            findings.append(f"{needs} of a class, so every set holds {some(run.class_names[c] for c in too_few)}.")
        else:
            return [*findings, f"{needs}, and there are {len(run.splits['val'])}. So nothing is ruled out."]
    if sets.n_tied > 0.01 * len(run.splits["val"]):
        findings.append(f"Tied scores are all kept, so {sets.reached('val').coverage:.1%} of val is covered.")
    elif not (why or sets.by_class or split == "val"):
        findings.append(_beside_chance(sets, split, reached.coverage))
    # Where the whole split falls short, a slice is named only if it does worse still.
    bar = reached.coverage if reached.interval.high < sets.level else sets.level
    if short := [part for part in sets.reached_by_slice(split) if part.interval.high < bar]:
        names = some((f"{part.feature} {part.label} ({part.coverage:.0%})" for part in short), 4)
        findings.append(f"Coverage falls short for {names}. The promise is only for the average.")
        if not sets.by_class and any(part.feature == "class" for part in short):
            findings.append("To cover each class, calibrate by class.")
    if run.task.has_classes and (empty := (sets.sizes[run.splits[split]] == 0).mean()):
        findings.append(f"{empty:.1%} of the sets are empty: there, no class is likely enough.")
    return findings


def _beside_chance(sets: PredictionSets, split: str, coverage: float) -> str:
    run, (low, high) = sets.run, sets.likely_coverage(split)
    sizes = f"{len(run.splits['val']):,} val and {counted(len(run.splits[split]), f'{split} {run.task.noun}')}"
    usual = f"With {sizes}, the coverage is likely to lie between {low:.1%} and {high:.1%}."
    if coverage < low:
        return f"{usual} It is lower, so val may be easier than {split}, as it is if the model was tuned on it."
    return usual


def hand_over_summary(found: HandOver, wanted: float) -> str:
    run, cut = found.run, found.cut_for_accuracy(wanted)
    if cut == math.inf:
        return f"No cut gives {MIN_ANSWERED} or more val {run.task.noun}s an accuracy of {percent(wanted)}."
    reached = found.at(cut, run.main_split)
    rule = f"from a {sureness_name(found)} of {cut_text(cut)}" if cut else "every time"
    accuracy = f", with an accuracy of {reached.accuracy:.1%}{_in_brackets(reached.interval)}" if reached.share else ""
    missed = ""
    if (rare := rare_class(run)) is not None and reached.missed[rare] > 0:  # which accuracy hardly notices
        missed = f" Those answers miss {reached.missed[rare]:.1%} of the class {run.class_names[rare]}."
    return (
        f"For an accuracy of {percent(wanted)} on val, let the model answer {rule}. It then answers "
        f"{reached.share:.1%} of the {run.rows_named(run.main_split)}{accuracy}.{missed}"
    )


def sureness_name(found: HandOver) -> str:
    if found.is_by_confidence:
        return "confidence"
    return f"distance to the threshold{', in log-odds,' if found.run.scores.has_probabilities else ''}"


def cut_text(cut: float) -> str:
    """Near 1, it is the last digits that count.

    >>> cut_text(0.731234), cut_text(0.99999312), cut_text(1.0), cut_text(12.3456)
    ('0.7312', '0.99999312', '1', '12.35')
    """
    return f"{cut:.{max(4, 2 - math.floor(math.log10(1 - cut))) if 0 < cut < 1 else 4}g}"


def label_findings(run: Predictions, found: LabelErrors) -> list[str]:
    evidence = "the model and the neighbours" if found.uses_graph else "the model's confidence alone"
    listed = {0: "none looks", 1: "1 looks"}.get(found.n_listed, f"{found.n_listed:,} look")
    findings = [f"Of {counted(len(found.rows), 'label')}, {listed} wrong, by {evidence}."]
    if found.n_listed:
        findings.append("A hard case looks the same, so check each before you change it.")
    if run.has_node_graph and not found.uses_graph:
        findings.append(f"With {MIN_FITTED} val nodes or more, the neighbours would count too.")
    if found.memorised > _MEMORISED and not found.uses_graph:
        findings.append("The model has largely learnt train by heart, so few wrong labels are found there.")
    return findings


def percent(fraction: float) -> str:
    return f"{100 * fraction:.6g}%"


def _in_brackets(interval: Interval) -> str:
    return "" if math.isnan(interval.low) else f" ({interval.low:.1%} to {interval.high:.1%})"
