"""The dataset and the split that a command's flags name."""

from argparse import Namespace

from bridge.cli.terminal import show_progress
from bridge.core import Dataset, InputError
from bridge.datasets.loading import open_any_dataset
from bridge.datasets.splits import SplitChoice
from bridge.io.source import Source


def required_dataset(options: Namespace) -> Dataset:
    return open_any_dataset(options.dataset, options.edges, show_progress)


def optional_dataset(options: Namespace) -> Dataset | None:
    if options.edges and not options.dataset:
        raise InputError("--edges goes with a node table.", "Give that as --dataset.")
    return required_dataset(options) if options.dataset else None


def split_choice(options: Namespace) -> SplitChoice:
    return SplitChoice(options.split_index, Source.at(options.splits) if options.splits else None, options.split_seed)
