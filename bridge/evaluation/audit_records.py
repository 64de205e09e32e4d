"""The JSON of a result, with the analyses that were asked for."""

from bridge.analysis.baselines.gains import gain
from bridge.analysis.baselines.tuning import judged_metric
from bridge.analysis.comparison import Difference
from bridge.analysis.prediction_sets import Coverage, why_not_exchangeable
from bridge.evaluation import audit_findings as findings
from bridge.evaluation.audit import Audit, Requests
from bridge.evaluation.results import MAX_LISTED_IDS, Record, Results, ends_of, strict_json
from bridge.evaluation.robustness import SHARES
from bridge.evaluation.slice_records import slice_records, weak_slice_records
from bridge.metrics.by_split import metric_names


def audited_json(results: Results, requests: Requests) -> str:
    """What was asked of an unsettled run is null."""
    record, audit = results.as_record(), None if results.run.is_unsettled else Audit(results, requests)
    parts = {
        "baselines": (requests.baselines, _baselines),
        "gains": (requests.baselines, _gains),
        "robustness": (requests.robustness, _robustness),
        "hand_over": (requests.hand_over, _hand_over),
        "label_errors": (requests.label_errors, _label_errors),
    }
    record |= {"slices": slice_records(results, requests.by), "weak_slices": weak_slice_records(results, requests.by)}
    record |= {key: audit and write(audit) for key, (is_asked, write) in parts.items() if is_asked}
    for split, of_split in record["splits"].items():
        if requests.coverage and split != "train":
            of_split["prediction_sets"] = audit and _sets(audit, split)
    return strict_json(record)


def _baselines(audit: Audit) -> Record:
    return {name: audit.baseline_values(name, metric_names(audit.run)) for name in audit.baselines.fitted}


def _gains(audit: Audit) -> Record:
    split, baselines = audit.run.main_split, audit.baselines
    return {
        "metric": judged_metric(audit.run),
        "split": split,
        "summary": findings.gain_summary(audit, split),
        "over": {
            name: {"description": baselines.fitted[name].description, **_gain(difference)}
            for name, difference in audit.gains(split).items()
        },
        "slices_over": audit.rival,
        "slices": [
            {"by": part.feature, "value": part.label, "n": part.n, **_gain(part.difference)}
            for part in audit.slice_gains(split)
        ],
        "locked": {name: str(why) for name, why in baselines.locked.items()},
    }


def _gain(difference: Difference) -> Record:
    values = {"model": difference.b, "baseline": difference.a, "gain": gain(difference)}
    return values | {"p": difference.p, "method": difference.method}


def _robustness(audit: Audit) -> Record:
    found = audit.robustness
    return {
        "metric": found.metric,
        "split": found.split,
        "summary": findings.robustness_summary(found),
        "without_edges": found.without_edges,
        "shares": SHARES,
        **{name: {"mean": draws.mean(axis=0), "draws": draws} for name, draws in found.curves.items()},
    }


def _sets(audit: Audit, split: str) -> Record:
    sets = audit.sets
    return {
        "promised": sets.level,
        "promise_holds": not why_not_exchangeable(audit.run),
        **_coverage(sets.reached(split)),
        "slices": [
            {"by": part.feature, "value": part.label, **_coverage(part)} for part in sets.reached_by_slice(split)
        ],
        "notes": findings.set_findings(sets) if split == audit.run.main_split else [],
    }


def _coverage(found: Coverage) -> Record:
    return {"n": found.n, "coverage": found.coverage, "interval": ends_of(found.interval), "mean_size": found.mean_size}


def _hand_over(audit: Audit) -> Record:
    found, wanted = audit.hand_over, audit.requests.hand_over
    assert wanted is not None
    cut = found.cut_for_accuracy(wanted)
    reached = {split: found.at(cut, split) for split in audit.run.splits if split != "train"}
    return {
        "wanted": wanted,
        "cut": cut,
        "summary": findings.hand_over_summary(found, wanted),
        **{
            split: {"answered": answered.share, "accuracy": answered.accuracy, "interval": ends_of(answered.interval)}
            for split, answered in reached.items()
        },
    }


def _label_errors(audit: Audit) -> Record:
    found = audit.label_errors
    return {"n": found.n_listed, "ids": audit.run.ids[found.rows[found.is_listed][:MAX_LISTED_IDS]]}
