"""The commands and their flags."""

import argparse
from argparse import ArgumentParser, BooleanOptionalAction

from bridge.checkpoints.recipe import SETTINGS, Recipe, spelled
from bridge.training.options import OPTIONS, flag_of


def parser() -> ArgumentParser:
    # An abbreviation that works today would break when a flag is added.
    main = ArgumentParser(prog="bridge-eval", description="Evaluate graph neural networks.", allow_abbrev=False)
    commands = main.add_subparsers(dest="command", required=True)
    for name, summary, add_arguments in (
        ("serve", "open the dashboard", _serve),
        ("score", "score a file of predictions", _score),
        ("evaluate", "run a checkpoint on a dataset, and score it", _evaluate),
        ("train", "train a model for nodes, edges or graphs, and score it", _train),
        ("compare", "rank runs, and test whether they differ", _compare),
        ("sweep", "evaluate many files into the workspace, and rank them", _sweep),
    ):
        add_arguments(commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
    return main


def _serve(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--port", type=int, metavar="N", help="default: the first free port from 8501")
    add("--host", default="127.0.0.1", metavar="H", help="any other address needs BRIDGE_PASSWORD or --no-password")
    add("--no-password", action="store_true", help="serve beyond this machine to anyone who can reach it")
    add("--read-only", action="store_true", help="no uploads, downloads of datasets, training or changes to runs")
    add("--checkpoints", metavar="FOLDER", help="offer the checkpoints in this folder")
    add("--dataset", action="append", default=[], metavar="PATH", help="offer this graph too; repeatable")
    _model(command)


def _score(command: ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help="logits, probabilities, classes or values, as arrays or a table")
    _data(command, required=False)
    _outputs(command)
    add = command.add_argument_group("reading", "Recognised by default. The column none ignores a role.").add_argument
    add("--scores", metavar="A,B", help="the score columns in class order, or a pattern such as 'p_*'")
    add("--labels", metavar="COLUMN")
    add("--targets", metavar="A,B", help="several true columns, in the order of the scores, or a pattern")
    add("--ids", metavar="COLUMN")
    add("--task", choices=["classification", "multilabel", "regression"])
    add("--level", choices=["node", "edge", "graph"], help="what a row is")
    add("--pairs", metavar="SOURCE,TARGET", help="the two nodes of each row, at the edge level")
    add("--groups", metavar="COLUMN", help="rank each true pair among the negatives of its own group")
    add("--split-column", metavar="COLUMN")
    add("--split-values", metavar="0=train,1=val", help="what the split column's values mean")
    kinds = ["logits", "probabilities", "scores", "classes"]
    add("--kind", choices=kinds, help="what the scores are; scores: on a scale of their own, such as points")
    missing = "labels that mean unlabelled, as in --missing=-1; empty: only blank cells; none: every label counts"
    add("--missing", metavar="A,B|empty|none", help=missing)
    add("--class-names", metavar="A,B", help="in column order; the positive class last for a single score")
    add("--sheet", metavar="NAME", help="of an Excel file")


def _evaluate(command: ArgumentParser) -> None:
    command.add_argument("checkpoint", metavar="CHECKPOINT")
    _data(command, required=True)
    _outputs(command)
    _model(command)
    add = command.add_argument
    add("--device", choices=["auto", "cpu", "cuda"], default="auto")
    add("--save-logits", metavar="FILE.npy")
    expect = "a value that your script printed: it chooses among plausible readings, and a mismatch exits with 1"
    add("--expect", action="append", default=[], metavar="test.accuracy=0.773", help=expect)
    add = command.add_argument_group("recipe", "Inferred, or taken from the checkpoint, by default.").add_argument
    add("--recipe", metavar="FILE.json", help="settings to start from; flags override them")
    add("--save-recipe", metavar="FILE.json")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="any setting, such as self_loops=extra")
    for name, setting in SETTINGS.items():
        flag, text = f"--{name.replace('_', '-')}", f"{setting.title}. {setting.help}"
        if isinstance(getattr(Recipe, name), bool):
            add(flag, action=BooleanOptionalAction, default=argparse.SUPPRESS, help=text)
        else:
            choices = f" ({', '.join(map(spelled, setting.choices))})" * bool(setting.choices)
            add(flag, default=argparse.SUPPRESS, metavar="VALUE", help=text + choices)


def _train(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--dataset", required=True, metavar="NAME_OR_PATH", help="a name, a graph, a node table, or a TU folder or zip")
    add("--edges", metavar="FILE", help="the edge table that goes with a node table")
    add("--device", choices=["auto", "cpu", "cuda"], default="auto")
    add("--out", metavar="FILE.pt", help="the checkpoint; default: a new file here, named after the run")
    _outputs(command)
    sections = dict.fromkeys(option.section for option in OPTIONS.values())
    groups = {one: command.add_argument_group(one.lower(), "Defaults suit the dataset and task.") for one in sections}
    for name, option in OPTIONS.items():
        add, text = groups[option.section].add_argument, f"{option.title}: {option.help}"
        if option.kind == "flag":
            add(flag_of(name), action=BooleanOptionalAction, default=argparse.SUPPRESS, help=text)
        else:
            metavar = {"choice": "NAME", "choices": "A,B|none", "ints": "N,N"}.get(option.kind, "N")
            choices = f" ({', '.join(option.choices)})" * bool(option.choices)
            add(flag_of(name), default=argparse.SUPPRESS, metavar=metavar, help=text + choices)


def _compare(command: ArgumentParser) -> None:
    add = command.add_argument
    add("runs", nargs="+", metavar="RUN", help="a saved run's name or id, a predictions file or a checkpoint")
    _data(command, required=False)
    _shared_recipe(command)
    add("--on", choices=["train", "val", "test", "all"], help="the split to compare on; default: test")
    add("--across", choices=["splits", "epochs"], help="summarise models over splits, or one over its epochs")
    add("--json", action="store_true", help="print one JSON object")


def _sweep(command: ArgumentParser) -> None:
    add = command.add_argument
    add("files", nargs="+", metavar="FILE_OR_FOLDER", help="checkpoints or predictions")
    _data(command, required=False)
    _shared_recipe(command)
    add("--on", choices=["train", "val", "test", "all"], help="the split to rank on; default: test")
    add("--ray", metavar="ADDRESS", help="evaluate on a Ray cluster: HOST:PORT, or auto")
    add("--json", action="store_true", help="print one JSON object")


def _shared_recipe(command: ArgumentParser) -> None:
    add = command.add_argument_group("recipe", "For every checkpoint that is rebuilt from its weights.").add_argument
    add("--recipe", metavar="FILE.json", help="settings to start from; --set overrides them")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="any setting, such as self_loops=no")


def _data(command: ArgumentParser, *, required: bool) -> None:
    command.add_argument("--dataset", required=required, metavar="NAME_OR_PATH", help="a name, a graph or a node table")
    command.add_argument("--edges", metavar="FILE", help="the edge table that goes with a node table")
    command.add_argument("--split-index", type=int, metavar="N", help="which of several splits, from 0")
    add = command.add_mutually_exclusive_group().add_argument
    add("--splits", metavar="FILE", help="your own masks or indices")
    add("--split-seed", type=int, metavar="N", help="generate a stratified 60/20/20 split")


def _outputs(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--json", action="store_true", help="print one JSON object")
    add("--report", metavar="FILE.html", help="write one offline HTML file")
    add("--save", metavar="NAME", help="keep the run, for the dashboard and for compare")
    threshold = "for two classes: predict class 1 above this probability, or this score if it has a scale of its own"
    add("--threshold", type=float, metavar="T", help=threshold)
    add("--min", action="append", default=[], metavar="test.accuracy=0.8", help="exit with status 1 below this")
    add("--max", action="append", default=[], metavar="test.rmse=0.5", help="exit with status 1 above this error")


def _model(command: ArgumentParser) -> None:
    command.add_argument("--model", metavar="FILE.py:FACTORY", help="run your own DGL or PyG module")
