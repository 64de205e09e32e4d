"""Check a run against the figures that the user's script printed, which may choose among its readings."""

from collections.abc import Sequence

from bridge.core import Candidate, Diagnostic, Predictions
from bridge.evaluation.stated_figures import Stated
from bridge.evaluation.unsettled import with_candidates, with_data_confirmed
from bridge.metrics.by_split import metrics_by_split

CHOSEN = "expect"  # the source of a setting that a figure chose
MIN_TELLING_ROWS = 100  # on fewer, accuracy takes so few values that another graph or split often gives the same


def with_expectations(run: Predictions, figures: Sequence[Stated]) -> Predictions:
    """Keep the readings that reproduce every figure. Where they leave one result, three digits verify it."""
    if not figures:
        return run
    candidates = run.candidate_runs or (run,)
    matches = [i for i, each in enumerate(candidates) if all(figure.is_reproduced(each) for figure in figures)]
    if not matches:
        return _with_mismatch(run, figures)
    if run.lacks_range:
        matches = [i for i in matches if _confirm_the_data(figures, candidates[i])]
        if not matches:
            return _with_notes(run, [_too_weak(figure, run) for figure in figures])
        run = with_data_confirmed(run)
    if len(matches) < len(candidates):
        run = _with_choice(run, [run.candidates[i] for i in matches], figures)
    if run.is_unsettled:
        return _with_notes(run, [f"{len(matches)} readings that differ all give {_listed(figures)}"])
    telling = [figure for figure in figures if _is_telling(figure, run)]
    run = _with_notes(
        run, [f"reproduces {_listed([each])}" if each in telling else _too_weak(each, run) for each in figures]
    )
    if not telling:
        return run
    warnings = tuple(warning for warning in run.origin.warnings if warning.code not in ("split", "recipe"))
    return run.with_origin(trust="verified", warnings=warnings)


def _is_telling(figure: Stated, run: Predictions) -> bool:
    """A wrong recipe or split often agrees to two digits, and nearly any reproduces a train accuracy of 1."""
    return figure.split != "train" and figure.to_three_digits().is_reproduced(run)


def _confirm_the_data(figures: Sequence[Stated], run: Predictions) -> bool:
    """Say whether the figures are too unlikely to match by luck, had the script used another graph or split."""
    telling = {figure.name: figure for figure in figures if _is_telling(figure, run)}
    return len(telling) > 1 or any(not _is_coarse(figure, run) for figure in telling.values())


def _is_coarse(figure: Stated, run: Predictions) -> bool:
    return figure.metric == "accuracy" and metrics_by_split(run)[figure.split].n < MIN_TELLING_ROWS


def _too_weak(figure: Stated, run: Predictions) -> str:
    if figure.split == "train":
        needed = "a val or test figure"
    elif run.lacks_range and _is_coarse(figure, run):
        needed = f"a second figure, on only {metrics_by_split(run)[figure.split].n} {run.task.noun}s,"
    else:
        needed = "three digits"
    return f"agrees with {_listed([figure])}, but it takes {needed} to verify a result"


def _with_choice(run: Predictions, matching: Sequence[Candidate], figures: Sequence[Stated]) -> Predictions:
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
    sources = {name: CHOSEN if name in chosen else source for name, source in likeliest.model["sources"].items()}
    note = f"{_listed(figures)} chose one of {len(run.candidates)} plausible readings ({likeliest.description})"
    return _with_notes(narrowed.with_origin(model=likeliest.model | {"sources": sources}), [note])


def _with_mismatch(run: Predictions, figures: Sequence[Stated]) -> Predictions:
    if run.is_split_in_doubt:
        found = "this split does not give that, so your script probably used another"
    elif run.lacks_range:
        found = f"no plausible reading gives that on {run.origin.dataset}, so your script probably used another graph"
    elif run.is_unsettled:
        spans = [" to ".join(dict.fromkeys(map(figure.shown, figure.span(run)))) for figure in figures]
        found = f"none of the plausible readings gives that (they give {' and '.join(spans)})"
    else:
        found = f"this gives {' and '.join(figure.shown(figure.measured(run)) for figure in figures)}"
    message = (
        f"MISMATCH: you expected {_listed(figures)}, but {found}. The recipe, the split or the epoch differs from your "
        "script's. Correct those, or export the logits from the script."
    )
    trust = "reconstructed" if run.origin.trust == "verified" else run.origin.trust
    return run.with_origin(trust=trust, warnings=(Diagnostic("expect", message), *run.origin.warnings))


def _listed(figures: Sequence[Stated]) -> str:
    return " and ".join(f"{figure.name} = {figure.value}" for figure in figures)


def _with_notes(run: Predictions, notes: Sequence[str]) -> Predictions:
    return run.with_origin(notes=(*run.origin.notes, *notes))
