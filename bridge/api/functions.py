"""score, evaluate, compare and load_run. Each hands its keywords to the code of its command."""

from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from bridge.analysis.series import over_epochs
from bridge.api.comparison import Comparison, Epochs
from bridge.api.in_memory import Scratch, is_frame, is_path
from bridge.api.keywords import keywords_of
from bridge.api.result import Result
from bridge.cli import score as score_command
from bridge.cli.destinations import input_paths
from bridge.cli.inputs import graph_options, optional_dataset, split_choice
from bridge.cli.outputs import check_outputs, conclude, input_files
from bridge.core import InputError, MismatchError, Predictions
from bridge.datasets.graph_options import TYPE_CHOICES
from bridge.evaluation.fields import named
from bridge.evaluation.provenance import with_files
from bridge.io.predictions.layout import Layout
from bridge.io.predictions.writer import export_bytes
from bridge.io.source import Source
from bridge.report import as_dataset, split_as_loaded
from bridge.views.tables.model_table import ModelTable

P = TypeVar("P", bound=Predictions)
_SPLITS = ("train", "val", "test")
_ROW_ARRAYS = ("ids", "columns", "groups", "pairs")


def score(predictions: Any, labels: Any = None, *, name: str | None = None, **flags: Any) -> Result:
    """Score a file, a data frame, a dict of arrays, or logits, as `bridge-eval score` does.

    Each keyword is a flag of that command, with _ for -. Beside logits, `labels`, `train`, `val`, `test`, `edges`,
    `ids`, `columns`, `groups`, `time` and `pairs` are arrays, as for `export`. Otherwise they name columns.

    >>> import pandas as pd
    >>> frame = pd.DataFrame({"label": [0, 1, 1, 0], "prob": [0.1, 0.8, 0.4, 0.3]})
    >>> score(frame).value("accuracy"), score(frame, threshold=0.35, min={"all.recall": 0.9}).passed
    (0.75, True)
    """
    keywords, flags = keywords_of("score"), flags | {"labels": labels}
    with keywords.naming_keywords(), closing(Scratch()) as scratch:
        file = _predictions_file(predictions, flags, scratch)
        options = _options("score", [file], flags, scratch)
        check_outputs(options)
        run = score_command.opened(options)
        name = name or (None if is_path(predictions) else "predictions")
        return Result(conclude(_finished(run, name, options), options), keywords)


def evaluate(
    checkpoint: Any, dataset: Any = None, *, name: str | None = None, inputs: Sequence[Any] | None = None, **flags: Any
) -> Result:
    """Run a checkpoint, a state_dict or a live model on a dataset, as `bridge-eval evaluate` does.

    Each keyword is a flag of that command, and `script_arguments` is what would follow --. A live model is called
    with `inputs`, or with what its signature asks of the graph. It takes the keywords of `score`.
    """
    from bridge.cli import evaluate as command

    keywords, scratch = keywords_of("evaluate"), Scratch()
    if hasattr(checkpoint, "named_parameters"):
        return _evaluate_model(checkpoint, dataset, name or type(checkpoint).__name__, inputs, flags)
    if inputs is not None:
        raise InputError("Only a live model takes inputs.", "Leave them out.")
    if not (is_path(checkpoint) or isinstance(checkpoint, Mapping)):
        raise InputError(f"A {type(checkpoint).__name__} is no checkpoint.", "Give a path, a state_dict or a model.")
    with keywords.naming_keywords():
        file = checkpoint if is_path(checkpoint) else scratch.checkpoint(checkpoint)
        options = _options("evaluate", [file], flags | {"dataset": dataset}, scratch)
        check_outputs(options)
        with command.held_open(options) as opened:
            run = _finished(opened, name or (None if is_path(checkpoint) else "weights"), options)
            conclusion = conclude(run, options, command.further_files(run, options))
            if options.robustness:
                conclusion.as_record()  # computes it while a script's model can still be run
        return Result(conclusion, keywords, scratch)


def _evaluate_model(model: Any, graph: Any, name: str, inputs: Sequence[Any] | None, flags: dict[str, Any]) -> Result:
    from bridge.training.own_model import outputs_of

    choices: dict[str, Any] = {key: flags.pop(key) for key in TYPE_CHOICES if key in flags}
    dataset = as_dataset(graph, graph_options(keywords_of("score").options(["."], choices)))
    return score(outputs_of(model, graph, dataset, inputs), name=name, dataset=dataset, **flags)


def compare(*runs: Any, **flags: Any) -> Comparison | ModelTable | Epochs:
    """Compare runs, as `bridge-eval compare` does. The first is the base.

    A run is a result, a data frame, a path, or a saved run's name or id. They may come in a list, or in a dict by
    name, where a path or a saved run keeps its own. Data frames also take the reading keywords of `score`.

    With `across`, the answer is a table of models and datasets, or one training's epochs.
    """
    from bridge.cli import compare as command
    from bridge.cli import compare_across

    keywords, given = keywords_of("compare"), dict(_by_name(runs))
    frames = {name: run for name, run in given.items() if not (is_path(run) or isinstance(run, Result))}
    reading = {key: flags.pop(key) for key in list(flags) if frames and key in vars(Layout())}
    with keywords.naming_keywords(), closing(Scratch()) as scratch:
        references = [run if is_path(run) else name for name, run in given.items()]
        options = _options("compare", references, flags, scratch)
        options.opened_dataset = optional_dataset(options)
        opened = {name: _named(run._run, name) for name, run in given.items() if isinstance(run, Result)}
        opened |= {name: _named(_opened_frame(frame, reading, options), name) for name, frame in frames.items()}
        if not compare_across.is_wanted(options):
            return Comparison(command.compared(options, opened))
        options.runs = [reference for reference in options.runs if reference not in opened]
        if options.across == "epochs":
            return Epochs(over_epochs([*compare_across.epoch_runs(options, opened).values()]))
        return compare_across.tabulated(options, opened)


def load_run(run: str, **flags: Any) -> Result:
    """Open a saved run by its id or its name. The keywords are those of `score` that judge or write a result."""
    from bridge.workspace.runs import find_run
    from bridge.workspace.runs import load_run as load

    keywords = keywords_of("load_run")
    with keywords.naming_keywords():
        options = keywords.options([], flags)
        check_outputs(options)
        conclusion = conclude(load(run_id := find_run(str(run))), options)
        return Result(replace(conclusion, saved_id=conclusion.saved_id or run_id), keywords)


def _options(command: str, arguments: Sequence[Any], flags: Mapping[str, Any], scratch: Scratch) -> Namespace:
    """A graph in memory is handed over as it is, and not through a file."""
    flags = scratch.with_files(flags)
    graph = None if is_path(flags.get("dataset")) else flags.pop("dataset", None)
    options = keywords_of(command).options([*map(str, arguments)], flags)
    if dataset := as_dataset(graph, graph_options(options)):
        options.opened_dataset, options.dataset = dataset, dataset.name
        split = split_choice(options)
        if command != "compare" and split.is_automatic:
            file = options.file if command == "score" else options.checkpoint
            options.split_index = split_as_loaded(Source.at(file), dataset, Layout())
    return options


def _predictions_file(predictions: Any, flags: dict[str, Any], scratch: Scratch) -> str | Path:
    """Take the arrays that describe the rows out of `flags`."""
    splits = {split: rows for split in _SPLITS if (rows := flags.pop(split, None)) is not None}
    if is_path(predictions) or is_frame(predictions) or isinstance(predictions, Mapping):
        if splits and flags.get("splits") is not None:
            raise MismatchError("The split is given twice.", "Give splits, or train, val and test.")
        flags["splits"] = splits or flags.get("splits")
        return predictions if is_path(predictions) else scratch.file("predictions", predictions)
    rows = {key: flags.pop(key, None) for key in (*_ROW_ARRAYS, "task", "level")} | {"times": flags.pop("time", None)}
    edges = flags.pop("edges", None) if flags.get("dataset") is None else None
    content = export_bytes(predictions, flags.pop("labels"), splits, edges, None, **rows)
    (path := scratch.path("predictions.npz")).write_bytes(content)
    return path


def _finished(run: P, name: str | None, options: Namespace) -> P:
    """A report may be asked for later, when the files have changed or are gone."""
    return _named(with_files(run, input_files(run, input_paths(options))), name)


def _named(run: P, name: str | None) -> P:
    return replace(run, origin=named(run.origin, name)) if name and name != run.origin.name else run


def _by_name(runs: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    """Results and frames that would share a name are numbered."""
    if len(runs) == 1 and isinstance(runs[0], Mapping):
        yield from ((str(name), run) for name, run in runs[0].items())
        return
    listed = runs[0] if len(runs) == 1 and isinstance(runs[0], list | tuple) else runs
    names = [str(run) if is_path(run) else run.name if isinstance(run, Result) else "predictions" for run in listed]
    for place, (name, run) in enumerate(zip(names, listed, strict=True), 1):
        yield (name if names.count(name) == 1 else f"{name} ({place})"), run


def _opened_frame(frame: Any, reading: Mapping[str, Any], shared: Namespace) -> Predictions:
    with closing(Scratch()) as scratch:
        flags = {"labels": None, **reading}
        own = keywords_of("score").options([str(_predictions_file(frame, flags, scratch))], flags)
        options = Namespace(**vars(own) | vars(shared) | {"runs": []})
        return _finished(score_command.opened(options), None, options)
