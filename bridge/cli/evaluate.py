"""bridge-eval evaluate"""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from bridge.checkpoints.recipe import Choices, recipe_file
from bridge.checkpoints.user_code import load_factory
from bridge.cli.destinations import File
from bridge.cli.earlier_outputs import logits_file
from bridge.cli.flags.fields import given_fields
from bridge.cli.inputs import named_source, optional_dataset, optional_script, recipe_choices, split_choice
from bridge.cli.outputs import check_outputs, deliver
from bridge.core import AmbiguousError, Predictions, Run, UnsupportedError
from bridge.core.devices import gpu_memory
from bridge.evaluation.expectations import with_expectations
from bridge.evaluation.expected_scores import parse_expected
from bridge.evaluation.fields import with_fields
from bridge.evaluation.headline import with_metric
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.evaluation.opening import no_dataset
from bridge.evaluation.scripted import evaluate_with_script
from bridge.evaluation.unsettled import at_threshold
from bridge.io.source import Source
from bridge.views.tables.question_tables import expect_hint


def run(options: Namespace) -> int:
    check_outputs(options)
    with held_open(options) as checked:
        return deliver(checked, options, further_files(checked, options))


def further_files(run: Predictions, options: Namespace) -> list[File]:
    """Return the outputs that only this command has."""
    paths = {"--save-logits": options.save_logits, "--save-recipe": options.save_recipe}
    return [(flag, name, _content(run, flag)) for flag, name in paths.items() if name]


@contextmanager
def held_open(options: Namespace) -> Iterator[Predictions]:
    """A script's model can be run again, for robustness or an explanation, only inside the block."""
    expected, fields = [parse_expected(text) for text in options.expect], given_fields(options)
    source, choices = named_source(options.checkpoint), recipe_choices(options)
    with gpu_memory(vars(options).get("gpu_memory")), optional_script(options) as script:
        if script:
            evaluated = evaluate_with_script(source, script, split_choice(options), choices=choices)
        else:
            evaluated = _rebuilt(source, choices, options)
        checked = at_threshold(with_expectations(evaluated, expected), options.threshold)
        yield with_fields(with_metric(checked, vars(options).get("metric")), **fields)


def _rebuilt(source: Source, choices: Choices, options: Namespace) -> Run:
    if (dataset := optional_dataset(options)) is None:
        raise no_dataset(source)
    split = split_choice(options).for_file(source.name).unless_automatic(dataset)
    factory = load_factory(options.model) if options.model is not None else None
    return evaluate_checkpoint(source, dataset, split, choices=choices, factory=factory, device=options.device)


def _content(run: Predictions, flag: str) -> bytes:
    if run.is_unsettled:
        questions = " ".join(question.with_flags for question in run.origin.questions)
        hint = f"{questions} {expect_hint(run)}"
        raise AmbiguousError(f"The result is unsettled, so {flag} would save a guess.", hint)
    if flag == "--save-logits":
        return logits_file(run.scores.values)
    if (recipe := (run.origin.model or {}).get("recipe")) is None:
        message = f"{run.origin.name} holds its whole plan, and has no recipe to save."
        raise UnsupportedError(message, f"Leave out {flag}.")
    return recipe_file(recipe).encode()
