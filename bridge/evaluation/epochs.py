"""Open the files of one training. Early weights say little of their recipe or split, so the last speaks for all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bridge.checkpoints.recipe import Choices, parsed
from bridge.core import Candidate, Dataset, Run
from bridge.core.questions import SPLIT
from bridge.datasets.splits import SplitChoice
from bridge.evaluation.opening import Factory, checkpoint_has_split, holds_weights, open_run
from bridge.io.run_names import progress_of, split_in_name
from bridge.io.source import Source


def open_epoch_runs(
    sources: Sequence[Source],
    dataset: Dataset | None,
    split: SplitChoice,
    factory: Factory = None,
    *,
    choices: Choices | None = None,
) -> list[Run]:
    """Return a run for each file. What is unsettled about the last is unsettled about them all."""
    if not sources:
        return []
    progress = progress_of([source.name for source in sources], [_saved_epoch(source) for source in sources])
    last = sources[progress.numbers.index(max(progress.numbers)) if progress else -1]
    latest = open_run(last, dataset, split, factory, choices=choices)
    return [latest if source is last else _earlier(source, latest, dataset, split, factory) for source in sources]


def _saved_epoch(source: Source) -> int | None:
    if not holds_weights(source):
        return None
    from bridge.checkpoints.opening import open_checkpoint

    return open_checkpoint(source).epoch


def _earlier(source: Source, latest: Run, dataset: Dataset | None, split: SplitChoice, factory: Factory) -> Run:
    is_open = split.is_automatic and split_in_name(source.name) is None
    if is_open and dataset and latest.origin.split_index and not checkpoint_has_split(source, dataset):
        split = SplitChoice(latest.origin.split_index)

    def read_as(model: dict[str, Any] | None) -> Run:
        recipe = {name: parsed(name, value) for name, value in (model or {}).get("recipe", {}).items()}
        run = open_run(source, dataset, split, factory, choices=recipe)
        if model and run.origin.model and "sources" in model:  # the user did not choose these settings
            return run.with_origin(model=run.origin.model | {"sources": model["sources"]})
        return run

    def reread(candidate: Candidate) -> Candidate:
        run = read_as(candidate.model)
        return replace(candidate, scores=run.scores, model=run.origin.model or {})

    run = read_as(latest.origin.model)
    # Being no better on train than on val is no sign of another split so early.
    warnings = tuple(warning for warning in run.origin.warnings if warning.code != "split")
    if latest.is_unsettled:
        run = replace(run, candidates=tuple(map(reread, latest.candidates)))
        return run.with_origin(trust="unsettled", questions=latest.origin.questions, warnings=warnings)
    questions = tuple(question for question in run.origin.questions if question.setting != SPLIT)
    trust = latest.origin.trust if run.is_unsettled and not questions else run.origin.trust
    return run.with_origin(trust=trust, questions=questions, warnings=warnings)
