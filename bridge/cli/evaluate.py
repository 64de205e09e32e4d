"""bridge-eval evaluate"""

from argparse import Namespace
from dataclasses import replace

from bridge.checkpoints.recipe import recipe_file
from bridge.checkpoints.user_code import load_factory
from bridge.cli.choices import recipe_choices
from bridge.cli.destinations import check_destinations, logits_file
from bridge.cli.inputs import required_dataset, split_choice
from bridge.cli.outputs import checked_floors, deliver
from bridge.core import InputError, Predictions
from bridge.evaluation.expectations import with_expectations
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.evaluation.opening import absolute, short_names, split_for, with_named_split_checked
from bridge.evaluation.stated_figures import parse_stated
from bridge.evaluation.unsettled import at_threshold
from bridge.io.source import Source
from bridge.views.tables.question_tables import expect_hint, question_lines


def run(options: Namespace) -> int:
    floors, expected = checked_floors(options), [parse_stated(text) for text in options.expect]
    check_destinations(options)
    path = absolute(options.checkpoint)
    source, choices = replace(Source.at(options.checkpoint), name=short_names([path])[path]), recipe_choices(options)
    graph, chosen = required_dataset(options), split_choice(options)
    split = split_for(source, graph, chosen).unless_automatic(graph)
    factory = load_factory(options.model) if options.model is not None else None
    evaluated = evaluate_checkpoint(source, graph, split, choices=choices, factory=factory, device=options.device)
    evaluated = with_named_split_checked(evaluated, source, graph, chosen)
    checked = at_threshold(with_expectations(evaluated, expected), options.threshold)
    return deliver(checked, options, floors, files=_files(checked, options))


def _files(run: Predictions, options: Namespace) -> dict[str, tuple[str, bytes]]:
    files = {}
    if options.save_logits:
        _check_settled(run, "--save-logits")
        files["--save-logits"] = options.save_logits, logits_file(run.scores.values)
    if options.save_recipe:
        _check_settled(run, "--save-recipe")
        if (recipe := (run.origin.model or {}).get("recipe")) is None:
            raise InputError(
                f"{run.origin.name} holds its whole plan, and has no recipe to save.", "Leave out --save-recipe."
            )
        files["--save-recipe"] = options.save_recipe, recipe_file(recipe).encode()
    return files


def _check_settled(run: Predictions, flag: str) -> None:
    if run.is_unsettled:
        raise InputError(
            f"The result is unsettled, so {flag} would save a guess. {' '.join(question_lines(run))} {expect_hint(run)}"
        )
