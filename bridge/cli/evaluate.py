"""bridge-eval evaluate"""

import io
from argparse import Namespace
from typing import Any

import numpy as np

from bridge.checkpoints.recipe import SETTINGS, parsed, read_recipe_file, recipe_file
from bridge.checkpoints.user_code import load_factory
from bridge.cli.inputs import required_dataset, split_choice
from bridge.cli.outputs import check_destinations, checked_floors, deliver, write
from bridge.errors import InputError
from bridge.evaluation.inference import evaluate_checkpoint
from bridge.evaluation.stated_figures import parse_stated, with_expectations
from bridge.evaluation.typed import pair
from bridge.files.source import Source


def run(options: Namespace) -> int:
    floors, expected = checked_floors(options), [parse_stated(text) for text in options.expect]
    check_destinations(
        [options.report, options.save_logits, options.save_recipe],
        [options.checkpoint, options.dataset, options.edges, options.splits],
    )
    source, choices = Source.at(options.checkpoint), _choices(options)
    graph = required_dataset(options)
    split = split_choice(options).unless_automatic(graph)
    factory = load_factory(options.model) if options.model else None
    evaluated = evaluate_checkpoint(source, graph, split, choices=choices, factory=factory, device=options.device)
    if options.save_logits:
        content = io.BytesIO()
        np.save(content, evaluated.scores.values)
        write(options.save_logits, content.getvalue())
    if options.save_recipe and evaluated.origin.model:
        if "recipe" not in evaluated.origin.model:
            raise InputError(f"{source.name} holds its whole plan, and has no recipe to save. Leave out --save-recipe.")
        write(options.save_recipe, recipe_file(evaluated.origin.model["recipe"]).encode())
    return deliver(with_expectations(evaluated, expected), options, floors)


def _choices(options: Namespace) -> dict[str, Any]:
    from_file = read_recipe_file(Source.at(options.recipe).read(), options.recipe) if options.recipe else {}
    given = {name.replace("-", "_"): value for name, value in map(pair, options.set)}
    by_set = {name: parsed(name, value) for name, value in given.items()}
    by_flag = {name: parsed(name, value) for name, value in vars(options).items() if name in SETTINGS}
    if twice := [name for name, value in by_flag.items() if by_set.get(name, value) != value]:
        raise InputError(f"--set and its own flag give {twice[0]} different values. Leave one of them out.")
    return from_file | by_set | by_flag
