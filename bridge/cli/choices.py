"""The recipe settings that a command's flags give."""

from argparse import Namespace
from typing import Any

from bridge.checkpoints.recipe import SETTINGS, parsed, read_recipe_file
from bridge.core import InputError
from bridge.evaluation.typed import pair
from bridge.io.source import Source


def recipe_choices(options: Namespace) -> dict[str, Any]:
    """Start from --recipe, and override that with --set and with the settings' own flags."""
    from_file = {} if options.recipe is None else read_recipe_file(Source.at(options.recipe).read(), options.recipe)
    by_set = [(name.replace("-", "_"), text) for name, text in map(pair, options.set)]
    by_flag = [(name, text) for name, text in vars(options).items() if name in SETTINGS]
    given: dict[str, Any] = {}
    for name, text in (*by_set, *by_flag):
        value = parsed(name, text)
        if given.setdefault(name, value) != value:
            raise InputError(f"The flags give {name} different values.", "Leave one of them out.")
    return from_file | given
