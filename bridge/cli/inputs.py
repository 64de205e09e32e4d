"""The dataset, the split and the recipe that a command's flags name."""

from argparse import Namespace
from typing import Any

from bridge.checkpoints.recipe import SETTINGS, parsed, read_recipe_file
from bridge.cli.terminal import ProgressBar
from bridge.core import Dataset, MismatchError, MissingError
from bridge.datasets.loading import open_dataset
from bridge.datasets.splits import SplitChoice
from bridge.evaluation.typed import pair
from bridge.io.source import Source


def required_dataset(options: Namespace) -> Dataset:
    with ProgressBar() as bar:
        return open_dataset(options.dataset, options.edges, bar.show)


def optional_dataset(options: Namespace) -> Dataset | None:
    if options.edges and not options.dataset:
        raise MissingError("An edge table goes with a node table.", "Give that as the dataset.", options=["--dataset"])
    return required_dataset(options) if options.dataset else None


def split_choice(options: Namespace) -> SplitChoice:
    return SplitChoice(options.split_index, Source.at(options.splits) if options.splits else None, options.split_seed)


def recipe_choices(options: Namespace) -> dict[str, Any]:
    """Start from --recipe, and override that with --set and with the settings' own flags."""
    from_file = {} if options.recipe is None else read_recipe_file(Source.at(options.recipe).read(), options.recipe)
    by_set = [(name.replace("-", "_"), text) for name, text in map(pair, options.set)]
    by_flag = [(name, text) for name, text in vars(options).items() if name in SETTINGS]
    given: dict[str, Any] = {}
    for name, text in (*by_set, *by_flag):
        value = parsed(name, text)
        if given.setdefault(name, value) != value:
            raise MismatchError(f"The flags give {name} different values.", "Leave one of them out.")
    return from_file | given
