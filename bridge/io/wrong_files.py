"""Say where a sound file belongs, when it was given as something else.

The names in a file are only a sign of what it is, so they count only for a file that cannot be used as it was given.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Literal

from bridge.core import InputError, UnsupportedError
from bridge.io import aliases
from bridge.io.source import Source
from bridge.io.splits import split_named

Kind = Literal["checkpoint", "predictions", "graph", "split", "recipe", "report"]
_REPORT_START, _REPORT_END = b"<!doctype html>", b'<p class="quiet">Made with bridge-eval.</p>'
_RECIPE_MARK = re.compile(rb'\s*\{\s*"format"\s*:\s*"bridge-eval recipe"')
# What a file of each kind holds, what to do with it, and the options for that.
_KINDS: dict[Kind, tuple[str, str, list[str]]] = {
    "checkpoint": ("a checkpoint", "Evaluate it on a dataset.", ["bridge-eval evaluate"]),
    "predictions": ("a model's predictions", "Score it.", ["bridge-eval score"]),
    "graph": ("a graph", "Give it as the dataset.", ["--dataset"]),
    "split": ("a split", "Give it as the split.", ["--splits"]),
    "recipe": ("a recipe", "Give it as the recipe of a checkpoint.", ["--recipe"]),
    "report": ("a report", "Open it in a browser. Here, give the file that it was made from.", []),
}
_ONLY_CHECKPOINTS = (".ckpt", ".pth.tar", ".pt.tar")
_LAYER = re.compile(r".+\.(\w+_)?(weight|kernel)")
_OUTPUT = re.compile(r"(^|_)(logits?|prob(a|s|as|ability|abilities)?|pred(s|icted|ictions?)?|y_hat)(_|\d*$)")
# The numbered columns of a table without a header say nothing.
_NAMED_ENDS = [pair for pair in aliases.pairs_in(aliases.EDGE_TABLE_ENDS) if not pair[0].endswith("0")]
_OF_A_GRAPH = (aliases.FEATURES, aliases.EDGE_WEIGHTS, aliases.EDGE_TYPES, aliases.NODE_TYPES)


class WrongFileError(UnsupportedError):
    """A sound file that belongs in another box, or after another flag."""


def _wrong_file(name: str, found: Kind, wanted: Kind | None = None) -> WrongFileError:
    noun, hint, options = _KINDS[found]
    expected = _KINDS[wanted][0] if wanted else "arrays or a table"
    return WrongFileError(f"{name} holds {noun}, and not {expected}.", hint, options=options)


def is_report(source: Source) -> bool:
    if source.read(len(_REPORT_START)) != _REPORT_START:
        return False
    with source.open() as stream:
        stream.seek(max(0, source.size - 1000))
        return _REPORT_END in stream.read()


def _kind_by_form(source: Source) -> Kind | None:
    """Know a checkpoint by its ending, and the files that we write for people by the marks that we leave in them."""
    if source.file_name.lower().endswith(_ONLY_CHECKPOINTS):
        return "checkpoint"
    with suppress(InputError):
        return "report" if is_report(source) else "recipe" if _RECIPE_MARK.match(source.read(200)) else None
    return None


def check_holds_data(source: Source) -> None:
    """Refuse what can be neither predictions, a graph nor a split."""
    if found := _kind_by_form(source):
        raise _wrong_file(source.name, found)


def check_is_no_other(wanted: Kind, source: Source) -> None:
    """For a file that is known not to be what is wanted. It is read again, to find out what it is."""
    from bridge.io.formats import read_arrays

    found = None
    with suppress(InputError):
        found = _kind_by_form(source) or _other_kind(read_arrays(source), wanted)
    if found and found != wanted:
        raise _wrong_file(source.name, found, wanted)


def misplaced(name: str, arrays: Mapping[str, Any], wanted: Kind) -> WrongFileError | None:
    found = _other_kind(arrays, wanted)
    return _wrong_file(name, found, wanted) if found else None


@contextmanager
def expecting_arrays(wanted: Kind, name: str, arrays: Mapping[str, Any]) -> Iterator[None]:
    """If the block refuses these arrays, and they are plainly something else, say that."""
    try:
        yield
    except InputError as error:
        if not isinstance(error, WrongFileError) and (better := misplaced(name, arrays, wanted)):
            raise better from error
        raise


def is_checkpoint(arrays: Mapping[str, Any]) -> bool:
    return bool(_layers(arrays))


def _layers(arrays: Mapping[str, Any]) -> set[str]:
    return {name for name in arrays if _LAYER.fullmatch(name) and arrays[name].ndim > 1}


def _other_kind(arrays: Mapping[str, Any], wanted: Kind) -> Kind | None:
    """A file with any sign of what is wanted keeps its refusal. So does one whose unknown columns may be that."""
    layers = _layers(arrays)
    matrices = {name for name, array in arrays.items() if array.ndim > 1 and array.dtype.kind == "f"}
    last = {name: aliases.last_key(name) for name in arrays}
    ends = [pair for pair in _NAMED_ENDS if set(pair) <= set(last.values())]
    signs: dict[Kind, set[str]] = {
        "checkpoint": layers,
        "predictions": {name for name in arrays if _OUTPUT.search(last[name]) and name not in layers},
        "graph": {name for name in arrays if aliases.EDGES.matches(last[name]) or (ends and last[name] in ends[0])},
        "split": {name for name in arrays if split_named(name) or aliases.SPLIT_COLUMN.matches(name)} - matrices,
    }
    found = next((kind for kind, names in signs.items() if names), None)
    if signs.get(wanted):
        return None
    if found in (None, "checkpoint"):
        return found
    usual = (aliases.IDS, aliases.PANDAS_INDEX, *(() if found == "split" else (aliases.LABELS, *_OF_A_GRAPH)))
    unknown = [
        name
        for name in arrays.keys() - set().union(*signs.values())
        if not any(role.matches(last[name]) for role in usual)
    ]
    if wanted == "checkpoint":  # a model's parameters may have any names, but those in a module have a dot
        unknown = [name for name in unknown if "." in name]
    n_needed = 2 if wanted == "graph" and found == "predictions" else 1  # the two ends of an edge
    return None if len(unknown) >= n_needed and wanted != "recipe" else found
