"""bridge-eval score"""

from argparse import Namespace

from bridge.cli.destinations import check_destinations
from bridge.cli.inputs import optional_dataset, split_choice
from bridge.cli.outputs import checked_floors, deliver
from bridge.evaluation.opening import split_for, with_named_split_checked
from bridge.evaluation.scoring import has_one_split, score_file
from bridge.evaluation.typed import comma_list, meanings
from bridge.files.source import Source
from bridge.predictions.layout import Layout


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
    dataset, choice = optional_dataset(options), split_choice(options)
    split = split_for(source, dataset, choice)
    if dataset is not None and split != choice and has_one_split(source, dataset, layout):
        split = choice  # the file's own split wins over the one in its name
    scored = score_file(source, dataset, layout=layout, split=split)
    return deliver(with_named_split_checked(scored, source, dataset, choice), options, floors)
