"""Watch torch while a script runs: put what depends on weights on the tape, and report what is compared with labels.

Nothing that the script computes is changed. Inside a module, an optimiser or a loader, nothing is watched.
"""

import traceback
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from threading import get_ident
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from torch.overrides import TorchFunctionMode, _get_current_function_mode
from torch.utils.data.dataloader import DataLoader, _BaseDataLoaderIter

from bridge.capture.inside.imports import replace_method
from bridge.capture.inside.selection import CASTS, Piece, pieces_of, rows_at, taken
from bridge.capture.inside.tape import JOINED, Call, Pass, Value, is_in_place, mapped, tensors_in
from bridge.core.arrays import as_array

Selection = tuple[Tensor, Tensor, Any]  # some rows, the tensor that they are of, and their index
MAX_EXITS = 100_000
_NUMERIC_LOSSES = {"mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss"}
_LOGIT_LOSSES = {"binary_cross_entropy_with_logits", "multilabel_soft_margin_loss"}
_LOSSES = {"cross_entropy", "nll_loss", "multi_margin_loss", "binary_cross_entropy", *_NUMERIC_LOSSES, *_LOGIT_LOSSES}
_EQUALITIES = {"eq", "__eq__", "ne", "__ne__"}
_DIFFERENCES, _SIZES = {"sub", "__sub__", "__rsub__"}, {"abs", "__abs__", "pow", "__pow__", "square"}
_MASKINGS = {"__getitem__", "masked_select", "mul", "__mul__", "__rmul__", "__and__", "__rand__", "logical_and"}
_TENSOR_PROPERTIES = {"data", "T", "mT", "real"}
_PLAIN_RESULTS = {"size", "dim", "numel", "item", "__len__", "__float__", "__int__", "__bool__", "__set__"}
_EXITS = {"numpy", "__array__", "tolist"}
_SHAPED_LIKE = {"view_as", "type_as", "reshape_as", "expand_as", "to"}  # take only a shape or a type from the second
_TRANSPARENT = (nn.modules.loss._Loss, nn.Softmax, nn.LogSoftmax, nn.Sigmoid)


@dataclass(eq=False)
class Comparison:
    """The script has compared the outputs for some rows with their labels."""

    pieces: list[Piece]
    labels: np.ndarray  # one row for each row of the pieces
    given_labels: Any = None  # as the script holds them
    selections: Sequence[Selection] = ()  # the latest that the script made from plain tensors
    is_loss: bool = False
    is_numeric: bool = False
    groups: np.ndarray | None = None
    narrows: "Comparison | None" = None  # it is that comparison, under a mask
    is_withdrawn: bool = False

    @cached_property
    def taken_from(self) -> tuple[Tensor, Any] | None:
        """The labels of all the rows, and the index that chose these."""
        for selected, whole, index in reversed(self.selections):
            is_same_size = selected.numel() == self.labels.size
            if is_same_size and np.array_equal(as_array(selected).ravel(), self.labels.ravel(), equal_nan=True):
                return whole, index
        return None

    @cached_property
    def label_rows(self) -> np.ndarray | None:
        """The row of each label among those that it was taken from."""
        if self.taken_from is None:
            return None
        whole, index = self.taken_from
        rows = rows_at(index, len(whole))
        return rows if rows is not None and len(rows) == len(self.labels) else None


class Listener(Protocol):
    def compared(self, comparison: Comparison) -> None: ...

    def called(self, outputs: list[Value]) -> None: ...

    def is_routine(self, module: nn.Module, loader: Any) -> bool:
        """Say whether nothing more can be learnt from a training pass that calls this module."""

    def updating(self, loss: Tensor) -> None:
        """A backward pass is about to start."""

    def flush(self) -> None:
        """The script is about to load weights."""


class Faults:
    """A failure to follow the script must not disturb it. The first is kept, and ends the watching."""

    found = ""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> bool:
        if isinstance(error, Exception) and not self.found:
            place = traceback.extract_tb(trace)[-1]
            self.found = f"{kind.__name__}: {error} (in {place.name}, line {place.lineno})"
        return isinstance(error, Exception)


class Tracer(TorchFunctionMode):
    """Unless it `keeps_tape`, it forgets what is older than the last update, so that a long training cannot fill it."""

    def __init__(self, listener: Listener, *, keeps_tape: bool) -> None:
        super().__init__()
        self.listener, self.n_updates, self.faults = listener, 0, Faults()
        self.exits: deque[Value] = deque(maxlen=MAX_EXITS)  # that went to NumPy since the last update
        self.keeps_tape, self._thread, self._has_started = keeps_tape, get_ident(), False
        self._values: dict[int, tuple[weakref.ref[Tensor], Value]] = {}
        self._selections: deque[Selection] = deque(maxlen=6)
        self._passes: weakref.WeakKeyDictionary[Any, Pass] = weakref.WeakKeyDictionary()
        self._starting, self._is_in_step, self._is_routine = Pass(None), False, False
        self._iterator: Callable[[], Any] = lambda: None  # that gave the latest batch, for as long as it lives

    def install(self) -> None:
        nn.modules.module.register_module_parameter_registration_hook(lambda *_: self._start())
        for owner, name, replacement in (
            (nn.Module, "load_state_dict", self._load_state_dict),
            (DataLoader, "__iter__", self._start_pass),
            (_BaseDataLoaderIter, "__next__", self._next_batch),
            (_BaseDataLoaderIter, "_next_index", self._next_index),
            (torch.optim.Optimizer, "zero_grad", self.unwatched),
        ):
            replace_method(owner, name, replacement)
        call_plainly = nn.Module.__call__

        def call(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if not torch._C._is_torch_function_mode_enabled():  # as for every layer inside a model
                return call_plainly(module, *args, **kwargs)
            if torch.compiler.is_compiling() or not self.is_watching or _is_transparent(module):
                return call_plainly(module, *args, **kwargs)
            return self.unwatched(self._call_module, call_plainly, module, args, kwargs)

        nn.Module.__call__ = call  # type: ignore[method-assign]
        register_optimizer_step_pre_hook(self._before_step)
        register_optimizer_step_post_hook(self._after_step)

    @property
    def is_watching(self) -> bool:
        return _get_current_function_mode() is self

    def stop(self) -> None:
        self._has_started = True
        if self.is_watching:
            self.__exit__(None, None, None)

    def unwatched(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not self.is_watching:
            return function(*args, **kwargs)
        self.__exit__(None, None, None)
        try:
            return function(*args, **kwargs)
        finally:
            self.__enter__()

    def value_of(self, tensor: Any) -> Value | None:
        found = self._values.get(id(tensor))
        if found is None or (not self.keeps_tape and found[1].call.first_update < self.n_updates - 1):
            return None
        return found[1]

    def compare(self, pieces: list[Piece], labels: Any, **facts: Any) -> Comparison | None:
        """Report a comparison, if the labels have a row for each row of the pieces."""
        n_rows, array = sum(len(piece.rows) for piece in pieces), as_array(labels)
        if not n_rows or not array.ndim or array.dtype.kind not in "biuf" or n_rows not in (len(array), array.size):
            return None
        comparison = Comparison(pieces, array.reshape(n_rows, -1).copy(), labels, tuple(self._selections), **facts)
        self.listener.compared(comparison)
        return comparison

    def _start(self) -> None:
        """Wait for the first weight, so that the script prepares its data at full speed."""
        if not self._has_started and get_ident() == self._thread and _get_current_function_mode() is None:
            self._has_started = True
            self.__enter__()

    def __torch_function__(self, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        kwargs, name, call = kwargs or {}, getattr(function, "__name__", ""), None
        if self._is_routine and name != "backward":
            return function(*args, **kwargs)
        if name == "__get__":
            name = getattr(function.__self__, "__name__", "")
            if name not in _TENSOR_PROPERTIES:
                return function(*args)
        if name in _PLAIN_RESULTS or not args or self.faults.found or torch.compiler.is_compiling():
            return function(*args, **kwargs)
        with self.faults:
            if name == "backward":
                self._before_update(args[0])
            else:
                call = self._call_of(function, name, args, kwargs)
        result = function(*args, **kwargs)
        with self.faults:
            if call is None:
                if name == "__getitem__" and args[0].ndim <= 2 and isinstance(args[1], Tensor | np.ndarray | list):
                    self._selections.append((result, *args))
            elif name in _EXITS:
                self.exits.extend(call.parents)
            elif is_in_place(name):
                self._keep(call, args[0])
            elif result is not args[0] and (values := self._keep(call, result)):
                values[0].comparison = self._comparison_in(call)
        return result

    def _before_update(self, loss: Tensor) -> None:
        self.listener.updating(loss)
        self.n_updates += 1
        self._is_routine = False
        self.exits.clear()
        self._iterator = lambda: None

    def _call_of(self, function: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
        """Describe a call, unless its result cannot depend on any weight."""
        first, parents, has_weights = args[0] if args else None, list[Value](), not name
        if name.endswith("_like") or name.startswith("new_") or (is_in_place(name) and isinstance(first, nn.Parameter)):
            return None

        def noted(tensor: Tensor) -> Tensor | Value:
            nonlocal has_weights
            if value := self.value_of(tensor):
                parents.append(value)
                return value
            has_weights = has_weights or isinstance(tensor, nn.Parameter)
            return tensor

        if name in _SHAPED_LIKE and not (isinstance(first, nn.Parameter) or self.value_of(first)):
            return None
        args, kwargs = mapped(noted, args), kwargs and mapped(noted, kwargs)
        if not (parents or has_weights):
            return None
        if self.keeps_tape and is_in_place(name) and isinstance(args[0], Tensor):
            args = (args[0].detach().clone(), *args[1:])
        first_update = min((parent.call.first_update for parent in parents), default=self.n_updates)
        is_training = any(parent.call.is_training for parent in parents) if name else function.training
        batches = list(dict.fromkeys(parent.call.batch for parent in parents if parent.call.batch))
        is_joined = batches and (len(batches) > 1 or name == "__setitem__")
        batch = (batches[-1][0], JOINED) if is_joined else batches[0] if batches else None
        call = Call(function, name, args, kwargs, parents, first_update, is_training, batch)
        if not name and (iterator := self._iterator()) is not None:
            call.batch = self._passes[iterator], self._passes[iterator].n_delivered - 1
        if self.keeps_tape:
            devices = [device for device in ("cpu", "cuda") if torch.is_autocast_enabled(device)]
            call.autocast = (devices[0], torch.get_autocast_dtype(devices[0])) if devices else None
        return call

    def _keep(self, call: Call, result: Any) -> list[Value]:
        values, given = [], () if call.name else {id(tensor) for tensor in tensors_in((call.args, call.kwargs))}
        for position, tensor in enumerate(tensors_in(result)):
            if not isinstance(tensor, nn.Parameter) and id(tensor) not in given:  # a model may hand its labels back
                values.append(Value(call, position, tensor.detach()))
                self._values[id(tensor)] = weakref.ref(tensor, partial(self._values.pop, id(tensor))), values[-1]
        return values

    def _comparison_in(self, call: Call) -> Comparison | None:
        name, first = call.name, call.parents[0] if len(call.parents) == 1 else None
        if first is None:
            return None
        others = [given for given in (*call.args[:2], call.kwargs.get("target")) if isinstance(given, Tensor)]
        if first.comparison:
            if name in _MASKINGS and others:
                self._narrow(first.comparison, others[0], is_index=name == "__getitem__")
            return first.comparison if name in CASTS or name in ("view", "squeeze", "flatten") else None
        if name in _SIZES and first.call.name in _DIFFERENCES and len(first.call.parents) == 1:
            first, others = first.call.parents[0], [given for given in first.call.args if isinstance(given, Tensor)]
            is_same_shape = others and others[0].shape == first.tensor.shape
            return self.compare(pieces_of(first), others[0], is_numeric=True) if is_same_shape else None
        if name in _LOSSES and others:
            pieces = pieces_of(first)
            pieces = [Piece(piece.scores, piece.rows, True) for piece in pieces] if name in _LOGIT_LOSSES else pieces
            return self.compare(pieces, others[0], is_loss=True, is_numeric=name in _NUMERIC_LOSSES)
        return self.compare(pieces_of(first), others[0]) if name in _EQUALITIES and others else None

    def _narrow(self, whole: Comparison, mask: Tensor, *, is_index: bool) -> None:
        """As in (predicted == labels)[mask], or a product with the mask."""
        rows = rows_at(mask if is_index else mask != 0, len(whole.labels))
        if rows is not None and len(rows):
            self.compare(taken(whole.pieces, rows), whole.labels[rows], is_loss=whole.is_loss, narrows=whole)

    def _call_module(self, original: Any, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = None
        with self.faults:
            if not self.keeps_tape:
                loader = self._passes[iterator].loader if (iterator := self._iterator()) is not None else None
                is_trained = module.training and torch.is_grad_enabled()
                self._is_routine = is_trained and self.listener.is_routine(module, loader)
            call = None if self._is_routine or self.faults.found else self._call_of(module, "", args, kwargs)
        result = original(module, *args, **kwargs)
        if call:
            with self.faults:
                self.listener.called(self._keep(call, result))
        return result

    def _load_state_dict(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        if self.is_watching:
            self.listener.flush()
        return self.unwatched(original, *args, **kwargs)

    def _before_step(self, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """A step that is given a closure runs the model inside, as Lightning's does, so that one is watched."""
        if self.is_watching and not any([*args[1:], *kwargs.values()]):
            self._is_in_step = True
            self.__exit__(None, None, None)

    def _after_step(self, *_: Any) -> None:
        if self._is_in_step:
            self._is_in_step = False
            self.__enter__()

    def _start_pass(self, original: Any, loader: DataLoader[Any]) -> Any:
        self._starting = Pass(loader)  # with workers, it asks for its first indices at once
        iterator = self.unwatched(original, loader)
        self._passes[iterator] = self._starting
        return iterator

    def _next_index(self, original: Any, iterator: Any) -> Any:
        indices = original(iterator)
        self._passes.get(iterator, self._starting).batches.append(indices)
        return indices

    def _next_batch(self, original: Any, iterator: Any) -> Any:
        if (own := self._passes.get(iterator)) is None:
            return self.unwatched(original, iterator)
        try:
            batch = self.unwatched(original, iterator)
        except StopIteration:
            own.has_batches_left = False
            raise
        own.n_delivered += 1
        self._iterator = weakref.ref(iterator)
        return batch


def _is_transparent(module: nn.Module) -> bool:
    """Losses and metrics are looked into, since that is where the labels meet the outputs."""
    kind = type(module)
    is_measure = kind.__module__.startswith("torchmetrics") or kind.__name__.endswith(("Loss", "Criterion"))
    return isinstance(module, _TRANSPARENT) or is_measure
