"""Check a run against the scores that the user's script printed, which may choose among its readings."""

from collections.abc import Sequence

from bridge.core import Candidate, Diagnostic, Predictions
from bridge.evaluation.expected_scores import ExpectedScore
from bridge.evaluation.unsettled import with_candidates, with_data_confirmed
from bridge.metrics.by_split import metrics_by_split

CHOSEN = "expect"  # the source of a setting that an expected score chose
MIN_TELLING_ROWS = 100  # on fewer, accuracy takes so few values that another graph or split often gives the same


def with_expectations(run: Predictions, expected: Sequence[ExpectedScore]) -> Predictions:
    """Keep the readings that reproduce every score. Where they leave one result, three digits verify it."""
    if not expected:
        return run
    if run.has_unknowable_split:  # so a match would be luck
        return run.with_notes(f"{_listed(expected)} cannot be checked until the split is known")
    candidates = run.candidate_runs or (run,)
    matches = [i for i, candidate in enumerate(candidates) if all(score.is_reproduced(candidate) for score in expected)]
    if not matches:
        return _with_mismatch(run, expected)
    if run.lacks_range:
        matches = [i for i in matches if _confirm_the_data(expected, candidates[i])]
        if not matches:
            return run.with_notes(*(_too_weak(score, run) for score in expected))
        run = with_data_confirmed(run)
    if len(matches) < len(candidates):
        run = _with_choice(run, [run.candidates[i] for i in matches], expected)
    if run.is_unsettled:
        return run.with_notes(f"{len(matches)} readings that differ all give {_listed(expected)}")
    telling = [score for score in expected if _is_telling(score, run)]
    run = run.with_notes(
        *(f"reproduces {_listed([score])}" if score in telling else _too_weak(score, run) for score in expected)
    )
    if not telling:
        return run
    warnings = tuple(warning for warning in run.origin.warnings if warning.code not in ("split", "recipe"))
    return run.with_origin(trust="verified", warnings=warnings)


def _is_telling(score: ExpectedScore, run: Predictions) -> bool:
    """A wrong recipe or split often agrees to two digits, and nearly any reproduces a train accuracy of 1."""
    return score.split != "train" and score.to_three_digits().is_reproduced(run)


def _confirm_the_data(expected: Sequence[ExpectedScore], run: Predictions) -> bool:
    """Say whether the scores are too unlikely to match by luck, had the script used another graph or split."""
    telling = {score.name: score for score in expected if _is_telling(score, run)}
    return len(telling) > 1 or any(not _is_coarse(score, run) for score in telling.values())


def _is_coarse(score: ExpectedScore, run: Predictions) -> bool:
    return score.metric == "accuracy" and metrics_by_split(run)[score.split].n < MIN_TELLING_ROWS


def _too_weak(score: ExpectedScore, run: Predictions) -> str:
    if score.split == "train":
        needed = "a val or test figure"
    elif run.lacks_range and _is_coarse(score, run):
        needed = f"a second figure, on only {metrics_by_split(run)[score.split].n} {run.task.noun}s,"
    else:
        needed = "three digits"
    return f"agrees with {_listed([score])}, but it takes {needed} to verify a result"


def _with_choice(run: Predictions, matching: Sequence[Candidate], expected: Sequence[ExpectedScore]) -> Predictions:
    likeliest = matching[0]
    chosen = [
        name
        for name, value in likeliest.settings.items()
        if all(candidate.settings.get(name) == value for candidate in matching)
    ]
    narrowed = with_candidates(run, matching)
    only_confirms = not run.is_unsettled and likeliest is run.candidates[0]
    if narrowed.is_unsettled or only_confirms:
        return narrowed
    sources = {
        name: CHOSEN if name in chosen else source for name, source in likeliest.model.get("sources", {}).items()
    }
    note = f"{_listed(expected)} chose one of {len(run.candidates)} plausible readings ({likeliest.description})"
    model = likeliest.model | ({"sources": sources} if sources else {})
    return narrowed.with_origin(model=model).with_notes(note)


def _with_mismatch(run: Predictions, expected: Sequence[ExpectedScore]) -> Predictions:
    if run.has_split_question:
        found = "this split does not give that, so your script probably used another"
    elif run.lacks_range:
        found = f"no plausible reading gives that on {run.origin.dataset}, so your script probably used another graph"
    elif run.is_unsettled:
        spans = [" to ".join(dict.fromkeys(map(score.shown, score.span(run)))) for score in expected]
        found = f"none of the plausible readings gives that (they give {' and '.join(spans)})"
    else:
        found = f"this gives {' and '.join(score.shown(score.measured(run)) for score in expected)}"
    message = (
        f"MISMATCH: you expected {_listed(expected)}, but {found}. The recipe, the split or the epoch differs from "
        "your script's."
    )
    warning = Diagnostic("expect", message, "Correct those, or export the logits from the script.")
    trust = "reconstructed" if run.origin.trust == "verified" else run.origin.trust
    return run.with_origin(trust=trust, warnings=(warning, *run.origin.warnings))


def _listed(expected: Sequence[ExpectedScore]) -> str:
    return " and ".join(f"{score.name} = {score.value}" for score in expected)
