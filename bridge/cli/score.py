"""bridge-eval score"""

from argparse import Namespace
from functools import partial

from bridge.cli.destinations import check_destinations
from bridge.cli.inputs import optional_dataset, split_choice
from bridge.cli.outputs import checked_floors, deliver
from bridge.evaluation.opening import scored_on_named_split
from bridge.evaluation.scoring import score_file
from bridge.evaluation.typed import comma_list, meanings
from bridge.io.predictions.layout import Layout
from bridge.io.source import Source


def run(options: Namespace) -> int:
    floors = checked_floors(options)
    check_destinations(options)
    source = Source.at(options.file)
    layout = Layout(
        scores=comma_list(options.scores),
        labels=options.labels,
        ids=options.ids,
        split_column=options.split_column,
        split_values=meanings(options.split_values),
        kind=options.kind,
        class_names=comma_list(options.class_names),
        sheet=options.sheet,
        task=options.task,
        level=options.level,
        targets=comma_list(options.targets),
        pairs=comma_list(options.pairs),
        groups=options.groups,
        missing=comma_list(options.missing),
    )
    dataset = optional_dataset(options)
    score = partial(score_file, source, dataset, layout=layout)
    return deliver(scored_on_named_split(score, source, dataset, split_choice(options), layout), options, floors)
