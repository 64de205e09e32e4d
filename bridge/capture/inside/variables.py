"""Read a running script's variables, and tell from their names which split some rows belong to."""

import ast
import linecache
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import islice
from traceback import walk_stack
from types import FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bridge.capture.inside.imports import is_users_file
from bridge.capture.inside.tape import is_dgl_graph, is_pyg_data
from bridge.core import Parts
from bridge.core.arrays import as_array
from bridge.io.aliases import SPLIT_WORDS

Site = tuple[tuple[str, int], ...]  # the file and line of each of the user's calls that is under way, outermost first
MAX_DEPTH, MAX_MEMBERS = 3, 60
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_JOINED = re.compile(r"(train|valid|val|test)(mask|idx|ids?|index|set|loader|data|dataset|dataloader|acc|loss)s?")
_SPLITS = set(SPLIT_WORDS)
_HOOKS = {"training_step": "train", "validation_step": "val", "test_step": "test"}  # of Lightning


class Variable(NamedTuple):
    path: tuple[str, ...]  # such as ("data", "test_mask")
    value: Any
    frame: int  # 0 is the outermost

    @property
    def split(self) -> str | None:
        """The last part of the path that names a split counts: train_data.val_mask is val."""
        return next(filter(None, map(split_in, reversed(self.path))), None)


@cache
def split_in(name: str) -> str | None:
    """
    >>> [split_in(name) for name in ("idx_test", "valLoader", "trainset", "train_val_mask", "latest")]
    ['test', 'val', 'train', None, None]
    """
    words = [match[1] if (match := _JOINED.fullmatch(word)) else word for word in map(str.lower, _WORD.findall(name))]
    splits = {SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS and name != "dev"}  # which is a device
    return splits.pop() if len(splits) == 1 else None


def users_frames() -> list[FrameType]:
    """Outermost first."""
    frames = [frame for frame, _ in walk_stack(sys._getframe(1)) if is_users_file(frame.f_code.co_filename)]
    return frames[::-1]


def site_of(frames: list[FrameType]) -> Site:
    return tuple((frame.f_code.co_filename, frame.f_lineno) for frame in frames)


def variables_of(frames: list[FrameType]) -> list[Variable]:
    """Look into containers, graphs and the user's own objects too."""
    spaces = {id(space): space for frame in frames for space in (frame.f_globals, frame.f_locals)}
    found: list[Variable] = []
    for depth, space in enumerate(spaces.values()):
        pending: list[tuple[tuple[str, ...], Any]] = [
            ((name,), value) for name, value in space.items() if not name.startswith("__")
        ]
        while pending:
            path, value = pending.pop()
            if not isinstance(value, ModuleType | FunctionType | type | str | int | float | None):
                found.append(Variable(path, value, depth))
                if len(path) < MAX_DEPTH and not isinstance(value, Tensor):
                    pending += [((*path, str(key)), item) for key, item in islice(_members(value), MAX_MEMBERS)]
    return found


def _members(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, list | tuple):
        return enumerate(value) if len(value) <= 10 else ()
    if is_pyg_data(value):
        return [member for store in value.stores for member in store._mapping.items()]
    if is_dgl_graph(value):  # other columns may be fetched only when they are read
        return [(key, frame[key]) for frame in value._node_frames for key in frame if split_in(key) or "label" in key]
    module = sys.modules.get(type(value).__module__)
    is_users = is_users_file(getattr(module, "__file__", None) or "<unknown>")
    members: dict[str, Any] = getattr(value, "__dict__", {}) if is_users else {}
    public = {name: member for name, member in members.items() if not name.startswith("_")}
    return (public | dict(value._buffers.items()) if isinstance(value, nn.Module) else public).items()


def outermost_split(variables: Iterable[Variable]) -> str | None:
    """An argument called test_loader may be given the val loader. Rows that are both val and test count as test."""
    named = [(variable.frame, split) for variable in variables if (split := variable.split)]
    return min(named, key=lambda pair: (pair[0], ("train", "test", "val").index(pair[1])))[1] if named else None


def holding_rows(variables: Iterable[Variable], rows: np.ndarray, n_all: int) -> Iterator[Variable]:
    """Yield each mask or index that is named for a split, and selects just these rows."""
    wanted = np.sort(rows)
    for variable in variables:
        if variable.split and any(np.array_equal(own, wanted) for own in _selections(variable.value, n_all)):
            yield variable


def parts_beside(variables: list[Variable], split: str, rows: np.ndarray, n_all: int) -> Parts:
    """Given one split's rows, find all the splits under names that go together, as idx_test does with idx_train.

    A script may train on only some of its train rows in each epoch. Several masks side by side share their column.
    """

    def pattern(variable: Variable) -> tuple[str, ...]:
        words = [word.lower() for part in variable.path for word in re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]+", part)]
        return tuple("*" if split_in(word) else word for word in words)

    named = [(variable, _selections(variable.value, n_all)) for variable in variables if variable.split]
    holders = [
        (len(own), pattern(variable), column)
        for variable, selections in named
        for column, own in enumerate(selections)
        if variable.split == split and len(own) >= len(rows) and np.isin(rows, own).all()
    ]
    columns = {words: column for size, words, column in holders if size == min(holders)[0]}
    found: dict[str, list[np.ndarray]] = {}
    for variable, selections in named:
        if (column := columns.get(pattern(variable))) is not None and variable.split:
            found.setdefault(variable.split, []).extend(selections if len(selections) == 1 else selections[column:][:1])
    agreed = {name: own[0] for name, own in found.items() if own and all(np.array_equal(own[0], r) for r in own)}
    return {name: own for name, own in agreed.items() if len(own) and (name == split or not np.isin(own, rows).any())}


def labels_of_all(variables: Iterable[Variable], rows: np.ndarray, labels: np.ndarray, n_all: int) -> np.ndarray | None:
    """Find the labels that these were taken from. There is no answer if two arrays that hold them differ."""
    arrays = [item.value for item in variables if isinstance(item.value, Tensor | np.ndarray) and item.value.ndim]
    shaped = [as_array(array).reshape(n_all, -1) for array in arrays if tuple(array.shape) in _shapes(n_all, labels)]
    found = [array for array in shaped if np.array_equal(array[rows], labels)]
    return found[0] if found and all(np.array_equal(found[0], other) for other in found) else None


def _shapes(n_all: int, labels: np.ndarray) -> list[tuple[int, ...]]:
    return [(n_all, labels.shape[1]), *([(n_all,)] if labels.shape[1] == 1 else [])]


def dataset_name(variables: Iterable[Variable]) -> str | None:
    """The name of the script's one dataset, or else of the one that its options choose."""
    members = [(type(item.value), vars(item.value)) for item in variables if hasattr(item.value, "__dict__")]
    own = [values.get("name", values.get("_name")) for kind, values in members if "Dataset" in str(kind.__mro__)]
    chosen = [values.get("dataset") for kind, values in members if kind is Namespace]
    for names in (own, chosen):
        if len(texts := {name.removesuffix("_v2") for name in names if isinstance(name, str)}) == 1:
            return texts.pop()
    return None


def _selections(value: Any, n_all: int) -> list[np.ndarray]:
    """Read a mask, a list of rows, or several masks side by side."""
    is_list = isinstance(value, list | range) and len(value) > 0 and isinstance(value[0], int | np.integer)
    is_array = isinstance(value, Tensor | np.ndarray) and 0 < value.ndim <= 2 and max(value.shape) <= n_all
    if not (is_list or is_array) or (is_array and value.ndim == 2 and min(value.shape) > 100):
        return []
    array = as_array(value)
    if n_all in array.shape and (array.dtype == bool or (array.dtype.kind in "iuf" and np.isin(array, (0, 1)).all())):
        return [np.flatnonzero(mask) for mask in (array.T if len(array) == n_all else array).reshape(-1, n_all)]
    return [np.sort(array)] if array.ndim == 1 and array.dtype.kind in "iu" else []


def split_by_memory(variables: Iterable[Variable], arrays: Iterable[Any]) -> str | None:
    """Name the first array that is a part of the variables of just one split, as val_data.edge_label is."""
    owners: dict[int, set[str]] = {}
    for variable in variables:
        if variable.split and (address := _address(variable.value)):
            owners.setdefault(address, set()).add(variable.split)
    return next((min(splits) for array in arrays if len(splits := owners.get(_address(array), ())) == 1), None)


def _address(value: Any) -> int:
    while isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray | Tensor):
        value = value.base
    if isinstance(value, np.ndarray):
        return int(value.ctypes.data)
    return value.untyped_storage().data_ptr() if type(value) is Tensor and value.layout == torch.strided else 0


def split_by_statement(frames: list[FrameType], training_site: Site) -> str | None:
    """Read the statements under way, such as val_auc = test(data), but not those that training runs under too."""
    site = site_of(frames)
    for frame, (file_name, line) in list(zip(frames, site, strict=True))[_n_shared(site, training_site) :]:
        if frame.f_code.co_name in _HOOKS:
            return _HOOKS[frame.f_code.co_name]
        statement, space = _statement_at(file_name, line), frame.f_locals
        arguments = frame.f_code.co_varnames[: frame.f_code.co_argcount]
        # A variable may hold the split's name, as in: for split in ("valid", "test").
        texts = [text for name in statement.names if isinstance(text := space.get(name), str)]
        around = [text for name in (*statement.loop_names, *arguments) if isinstance(text := space.get(name), str)]
        for words in (_SPLITS & {*texts}, statement.targets, statement.names, _SPLITS & {*around}):
            if len(splits := {split_in(word) for word in words} - {None}) == 1:
                return splits.pop()
    return None


def split_by_call(site: Site, training_site: Site) -> str | None:
    """Read the statements under which the model was called, such as output = predict(model, test_graphs)."""
    for file_name, line in site[_n_shared(site, training_site) :]:
        if len(splits := {split_in(name) for name in _statement_at(file_name, line).names} - {None}) == 1:
            return splits.pop()
    return None


def _n_shared(site: Site, other: Site) -> int:
    return next((i for i, (a, b) in enumerate(zip(site, other, strict=False)) if a != b), len(other))


class _Statement(NamedTuple):
    targets: set[str]  # that it assigns to
    names: set[str]  # and its texts, but not what it calls, since one function named test often serves every split
    loop_names: set[str]  # the variables of the loops around it


@cache
def _statement_at(file_name: str, line: int) -> _Statement:
    def names_in(parts: Iterable[ast.AST]) -> set[str]:
        nodes = [node for part in parts for node in ast.walk(part)]
        called = [node.func for node in nodes if isinstance(node, ast.Call)]
        fields = [getattr(node, key, None) for node in nodes if node not in called for key in ("id", "attr", "value")]
        return {name for name in fields if isinstance(name, str)}

    holders = [part for part in _statements(file_name) if part.lineno <= line <= (part.end_lineno or 0)]
    statement = max(holders, key=lambda part: part.lineno, default=ast.Pass())
    return _Statement(
        names_in(getattr(statement, "targets", ())),
        names_in(part for part in ast.iter_child_nodes(statement) if not isinstance(part, ast.stmt)),
        names_in(part.target for part in holders if isinstance(part, ast.For)),
    )


@cache
def _statements(file_name: str) -> list[ast.stmt]:
    try:
        return [
            node for node in ast.walk(ast.parse("".join(linecache.getlines(file_name)))) if isinstance(node, ast.stmt)
        ]
    except SyntaxError:  # the file has been edited since the script started
        return []


def epoch_in(frames: list[FrameType]) -> int | None:
    """The script's own number for the present epoch."""
    for frame in frames:
        space: Mapping[str, Any] = frame.f_locals
        counters = [space.get(name) for name in ("epoch", "ep", "e", "epoch_idx")]
        if frame.f_code.co_name in _HOOKS:
            counters.append(getattr(space.get("self"), "current_epoch", None))
        if numbers := [number for number in counters if isinstance(number, int | np.integer)]:
            return int(numbers[0])
    return None
