"""The recipe settings that a command's flags give."""

from argparse import Namespace
from typing import Any

from bridge.checkpoints.recipe import SETTINGS, parsed, read_recipe_file
from bridge.errors import InputError
from bridge.evaluation.typed import pair
from bridge.files.source import Source


def recipe_choices(options: Namespace) -> dict[str, Any]:
    """Start from --recipe, and override that with --set and with the settings' own flags."""
    from_file = read_recipe_file(Source.at(options.recipe).read(), options.recipe) if options.recipe else {}
    given = {name.replace("-", "_"): value for name, value in map(pair, options.set)}
    by_set = {name: parsed(name, value) for name, value in given.items()}
    by_flag = {name: parsed(name, value) for name, value in vars(options).items() if name in SETTINGS}
    if twice := [name for name, value in by_flag.items() if by_set.get(name, value) != value]:
        raise InputError(f"--set and its own flag give {twice[0]} different values. Leave one of them out.")
    return from_file | by_set | by_flag
