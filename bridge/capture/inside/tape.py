"""Each call that led from a model's weights to a tensor, so that it can be made again with other weights."""

import copy
import itertools
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

JOINED = -1  # in place of the number of a batch, for what is put together from several
_IN_PLACE = {"__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__", "__idiv__"}


@dataclass(eq=False)
class Pass:
    """One pass over a DataLoader."""

    loader: Any
    batches: list[Any] = field(default_factory=list)  # the dataset's indices in each batch that was asked for
    n_delivered: int = 0
    has_batches_left: bool = True

    @property
    def is_one_item(self) -> bool:
        """That item may be the whole graph, as it often is under Lightning."""
        return isinstance(self.loader.dataset, Sized) and len(self.loader.dataset) == 1


@dataclass(eq=False, slots=True)
class Call:
    """Of a module, which is taken as a whole, or of a torch function between modules."""

    function: Any
    name: str  # of the function, and empty for a module
    args: tuple[Any, ...]  # with a Value in place of each tensor that depends on weights
    kwargs: dict[str, Any]
    parents: list["Value"]
    first_update: int  # how many updates there had been at its earliest ancestor
    is_training: bool  # some module on its way was in training mode
    batch: tuple[Pass, int] | None = None
    site: tuple[tuple[str, int], ...] = ()  # where the script called a module in eval mode
    autocast: tuple[str, torch.dtype] | None = None
    order: int = field(default_factory=itertools.count().__next__)


@dataclass(eq=False, slots=True)
class Value:
    call: Call
    position: int  # among the tensors that the call returned
    tensor: Tensor  # detached
    comparison: Any = None  # if it says for each row how right the model was


def is_in_place(name: str) -> bool:
    return name in _IN_PLACE or (name.endswith("_") and not name.endswith("__"))


def is_pyg_data(value: Any) -> bool:
    return hasattr(type(value), "stores") and hasattr(type(value), "to_dict")


def is_dgl_graph(value: Any) -> bool:
    return hasattr(type(value), "local_var") and hasattr(type(value), "ndata")


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """Change each tensor and Value in a nest of containers. Graphs are copied, since models write to them."""
    if isinstance(value, Tensor | Value):
        return change(value)
    kind = type(value)
    if kind in (tuple, list):
        return value if value and type(value[0]) is int and len(value) > 8 else kind([mapped(change, v) for v in value])
    if kind in (dict, OrderedDict, defaultdict, nn.ParameterDict):  # in which typed models keep their embeddings
        return {key: mapped(change, item) for key, item in value.items()}
    if is_pyg_data(value):
        value = copy.copy(value)
        for store in value.stores:
            store._mapping.update(mapped(change, store._mapping))
        return value
    return value.local_var() if is_dgl_graph(value) else value


def tensors_in(value: Any) -> Iterator[Any]:
    """Yield each tensor and Value in a nest of containers."""
    if isinstance(value, Tensor | Value):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)
    elif is_pyg_data(value):
        yield from tensors_in([store._mapping for store in value.stores])


def ancestors(values: Iterable[Value]) -> list[Call]:
    """The calls that these values need, in the order in which they were made."""
    calls: set[Call] = set()
    pending = [value.call for value in values]
    while pending:
        if (call := pending.pop()) not in calls:
            calls.add(call)
            pending += [parent.call for parent in call.parents]
    return sorted(calls, key=lambda call: call.order)


def replay(
    values: list[Value], *, as_recorded: bool = False, change: Callable[[Any], Any] = lambda given: given
) -> list[Tensor]:
    """Compute the values again, from the present weights. Modules are in eval mode, unless `as_recorded`.

    `change` is applied to the arguments of each call.
    """
    calls, results = ancestors(values), dict[Call, list[Tensor]]()
    last_use = {parent.call: call for call in calls for parent in call.parents} | {v.call: None for v in values}

    def present(given: Any) -> Any:
        return results[given.call][given.position] if isinstance(given, Value) else given

    with torch.no_grad():
        for call in calls:
            args, kwargs = mapped(present, change((call.args, call.kwargs)))
            if is_in_place(call.name) and isinstance(call.args[0], Tensor):
                args = (args[0].clone(), *args[1:])
            if isinstance(call.function, nn.Module):
                _set_mode(call.function, is_training=as_recorded and call.is_training)
            with torch.autocast(*call.autocast) if call.autocast else nullcontext():
                result = call.function(*args, **kwargs)
            results[call] = list(tensors_in(args[0] if result is None else result))
            for parent in call.parents:
                if last_use[parent.call] is call:
                    results.pop(parent.call, None)
    return [present(value) for value in values]


def _set_mode(module: nn.Module, *, is_training: bool) -> None:
    """A script may have a function or a flag of its own called train or eval on its model."""
    for part in module.modules():
        part.training = is_training
