"""bridge-eval explain"""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from bridge.analysis.nodes import find_node
from bridge.cli import evaluate
from bridge.cli.inputs import graph_paths, recipe_choices, split_choice
from bridge.cli.outputs import announce_mismatches
from bridge.cli.saving import saved_run
from bridge.cli.terminal import say, tell
from bridge.core import AmbiguousError, InputError, MismatchError, MissingError, Predictions
from bridge.core.questions import SPLIT
from bridge.evaluation.rerunning import explainer_of, whatever_the_split
from bridge.evaluation.results import strict_json, warning_record
from bridge.evaluation.unsettled import at_threshold
from bridge.explain.changes import Change
from bridge.explain.explainer import Explainer, Explanation, Flip
from bridge.explain.goal import Answer
from bridge.explain.nearest import nearest_in_train
from bridge.explain.network import Network
from bridge.explain.records import explanation_record
from bridge.views.tables import explanation_tables as tables
from bridge.views.tables.question_tables import expect_hint


def run(options: Namespace) -> int:
    if _names_a_saved_run(options):
        return _deliver(at_threshold(saved_run(options.checkpoint), options.threshold), options)
    with evaluate.held_open(options) as evaluated:
        return _deliver(evaluated, options)


def _names_a_saved_run(options: Namespace) -> bool:
    """A saved run has its own graph, split and recipe, so a flag for one of them means a checkpoint."""
    has_flags = options.dataset or options.script or options.model or options.expect or recipe_choices(options)
    has_flags = has_flags or graph_paths(options) or not split_choice(options).is_automatic
    return not (has_flags or Path(options.checkpoint).exists())


def _settled(evaluated: Predictions) -> Predictions:
    run = whatever_the_split(evaluated)
    if run.is_unsettled:
        about_the_model = [question for question in run.origin.questions if question.setting != SPLIT]
        for question in about_the_model or run.origin.questions:
            tell(question.with_flags)
        raise AmbiguousError(
            "The result is unsettled, so an explanation could be of another model than yours.",
            f"Answer the questions above. {expect_hint(run)}".strip(),
        )
    if evaluated.is_unsettled:
        tell(f"The split is in doubt, so no training {run.task.noun}s are listed. Nothing else here depends on it.")
    return run


def _deliver(evaluated: Predictions, options: Namespace) -> int:
    evaluated = _settled(evaluated)
    explainer, rows = explainer_of(evaluated), _rows(evaluated, options)
    answers, origin = _answers(explainer, rows, options), evaluated.origin
    if options.json:
        record: dict[str, Any] = {
            "name": origin.name,
            "dataset": origin.dataset,
            "trust": origin.trust,
            "level": evaluated.task.level,
            "task": evaluated.task.kind,
            "threshold": origin.threshold,
            "class_names": evaluated.class_names,
            "warnings": [*map(warning_record, origin.warnings)],
            "explanations": [explanation_record(evaluated, *answer, top=options.top) for answer in answers],
        }
        print(strict_json(record))
    else:
        for answer in answers:
            _say(evaluated, *answer, top=options.top)
        say(*(f"Warning ({warning.code}): {warning}" for warning in origin.warnings))
    return announce_mismatches(evaluated)


def _rows(run: Predictions, options: Namespace) -> list[int]:
    noun = run.task.noun
    if (texts := vars(options)[noun]) is None:
        raise MismatchError(f"{run.origin.name} predicts {noun}s.", f"Name a {noun}.", options=[f"--{noun}"])
    return [row for text in texts for row in _rows_named(run, text)]


def _rows_named(run: Predictions, text: str) -> list[int]:
    """Commas part several nodes or graphs, unless they belong to an id."""
    try:
        return [_row(run, text)]
    except MissingError:
        if run.level == "edge" or "," not in text:
            raise
        return [_row(run, part.strip()) for part in text.split(",") if part.strip()]


def _row(run: Predictions, text: str) -> int:
    """A link of an undirected graph can be named from either end."""
    try:
        return find_node(run, text)
    except MissingError:
        dataset = getattr(run, "dataset", None)
        if run.task.is_links and dataset and not run.types and (dataset.edges.undirected or dataset.graph.is_symmetric):
            with suppress(MissingError):
                return find_node(run, ",".join(text.split(",")[::-1]))
        raise


def _answers(
    explainer: Explainer, rows: list[int], options: Namespace
) -> Iterator[tuple[Explanation, Flip | None, Answer | None]]:
    for row in rows:
        change = _change(explainer.network_of(row), row, options)
        what_if = explainer.what_if(row, change, options.target) if change else None
        flip = explainer.flip(row, options.target) if options.flip else None
        yield explainer.explain(row, options.top, options.target), flip, what_if


def _change(network: Network, row: int, options: Namespace) -> Change:
    return Change(
        removed=tuple(map(network.find_edge, options.remove_edge)),
        added=tuple(map(network.find_edge, options.add_edge)),
        dropped=tuple(map(network.find_node, options.drop_node)),
        features=tuple(_feature(network, row, text) for text in options.set_feature),
        relation=options.added_relation,
        one_way=options.one_way,
    )


def _feature(network: Network, row: int, text: str) -> tuple[int, str, float]:
    (name, _, number), own = text.rpartition("="), network.nodes_of(row)
    try:
        value = float(number)
    except ValueError:
        raise InputError(f"{text[:80]!r} gives a feature no number.", "Write NAME=VALUE.") from None
    if ":" in name and name not in network.stored_names:
        node, _, name = name.rpartition(":")
        return network.find_node(node), name, value
    if len(own) > 1:
        raise MissingError(f"{text[:80]!r} does not say which node is changed.", "Write NODE:NAME=VALUE.")
    return int(own[0]), name, value


def _say(run: Predictions, explanation: Explanation, flip: Flip | None, what_if: Answer | None, *, top: int) -> None:
    say(tables.heading(run, explanation), tables.verdict(run, explanation), tables.edge_table(explanation))
    say(tables.feature_table(run, explanation), *tables.remarks(run, explanation))
    if nearest := nearest_in_train(run, explanation.row, top):
        say(f"{tables.nearest_title(run, nearest)}:", tables.nearest_table(run, nearest))
    if flip is not None:
        say(tables.flip_sentence(run, explanation, flip))
    if what_if is not None:
        say(tables.what_if_sentence(run, explanation, what_if))
    say("")
