"""Find the model behind some outputs among the script's modules, and load a checkpoint into it by its keys."""

import gc
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from bridge.capture.inside.tape import Value, ancestors, tensors_in
from bridge.capture.messages import Weights
from bridge.checkpoints.state_dicts import without_wrappers
from bridge.core import AmbiguousError, MismatchError, some
from bridge.core.predictor import LayerRow

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Model:
    """The modules that hold the weights on which some outputs depend."""

    needed: list[Tensor]  # the parameters among those weights
    roots: list[nn.Module]  # that hold any of them, and are part of no other module
    wrapped: list[nn.Module]  # parts of those that still hold them all, such as the network in a LightningModule
    others: list[nn.Module]  # the script's other models

    @cached_property
    def name(self) -> str:
        return " and ".join(type(root).__name__ for root in self.roots) or "tensors outside any module"

    @cached_property
    def signature(self) -> str:
        """Is the same for two models that were built alike."""

        def settings(module: nn.Module) -> list[object]:
            plain = {key: value for key, value in vars(module).items() if key != "training" and key[0] != "_"}
            named = {key: getattr(value, "__name__", value) for key, value in plain.items()}
            return [
                type(module).__name__,
                *(item for item in named.items() if type(item[1]) in (int, float, str, bool)),
            ]

        return repr([(_shapes(root), *map(settings, root.modules())) for root in self.roots])

    @property
    def layers(self) -> list[LayerRow]:
        def rows(name: str, module: nn.Module) -> list[LayerRow]:
            if isinstance(module, nn.ModuleList | nn.ModuleDict | nn.Sequential) or module in (
                *self.roots,
                *self.wrapped,
            ):
                inner = [row for key, part in module.named_children() for row in rows(f"{name}.{key}", part)]
                if inner or not list(module.parameters()):
                    return inner
            return [{"name": name.lstrip(".") or "model", "type": type(module).__name__}]

        return [row for prefix, root in self._named_roots.items() for row in rows(prefix.rstrip("."), root)]

    @property
    def tensors(self) -> dict[str, Tensor]:
        """The state_dict of the one root, or of each under a prefix, and the parameters that are in no module."""
        held = {
            prefix + key: tensor
            for prefix, root in self._named_roots.items()
            for key, tensor in root.state_dict(keep_vars=True).items()
            if isinstance(tensor, Tensor) and not nn.parameter.is_lazy(tensor)
        }
        known = set(map(id, held.values()))
        return held | {f"parameter_{i}": tensor for i, tensor in enumerate(self.needed) if id(tensor) not in known}

    @property
    def _named_roots(self) -> dict[str, nn.Module]:
        return (
            {"": self.roots[0]} if len(self.roots) == 1 else {f"part_{i}.": root for i, root in enumerate(self.roots)}
        )

    def snapshot(self) -> dict[str, Tensor]:
        return {key: tensor.detach().clone() for key, tensor in (self._lasting_tensors or self.tensors).items()}

    @cached_property
    def _lasting_tensors(self) -> dict[str, Tensor] | None:
        """Parameters stay the same objects, while a buffer may be replaced."""
        tensors = self.tensors
        return tensors if all(isinstance(tensor, nn.Parameter) for tensor in tensors.values()) else None

    def restore(self, snapshot: Weights) -> None:
        for key, tensor in self.tensors.items():
            _assign(tensor, snapshot[key])

    def load(self, weights: Weights) -> None:
        """Every key must find its place, and every parameter on the way to the outputs must be given."""
        places = self._places(weights)
        if places is None:
            raise self._mismatch(weights)
        loaded = [
            (tensor, part[key]) for module, part in places for key, tensor in _state(module).items() if key in part
        ]
        lacking = set(map(id, self.needed)) - {id(tensor) for tensor, _ in loaded}
        if absent := [key for key, tensor in self.tensors.items() if id(tensor) in lacking]:
            raise MismatchError(
                f"It holds only a part of the script's {self.name}, and lacks {some(absent)}.",
                "Save every module that it runs, in one dict of state_dicts.",
            )
        if len({id(module) for module, _ in places}) < len(places):
            raise AmbiguousError(
                f"It holds several sets of weights that fit one part of the script's {self.name}.",
                "Save them as one module's state_dict, or choose one.",
                options=["--weights-key NAME"],
            )
        for tensor, array in loaded:
            _assign(tensor, array)

    def _places(self, weights: Weights) -> list[tuple[nn.Module, Weights]] | None:
        """Fit the weights to one module or else, by the first part of their keys, to several."""
        for candidates in ([*self.roots, *self.wrapped], self.others):
            if fitting := [module for module in candidates if _fits(module, weights)]:
                return [(fitting[0], weights)] if candidates is not self.others else []
        groups: dict[str, Weights] = {}
        for key, array in weights.items():
            head, _, rest = key.partition(".")
            groups.setdefault(head, {})[rest] = array
        places = [None if "" in group else self._places(group) for group in groups.values()]
        return None if None in places else [place for found in places for place in found or ()]

    def _mismatch(self, weights: Weights) -> MismatchError:
        own = max(
            map(_shapes, (*self.roots, *self.wrapped)), key=lambda shapes: len(shapes.keys() & weights), default={}
        )
        shapes = {key: array.shape for key, array in weights.items()}
        other = [f"{key} is {shapes[key]} and not {own[key]}" for key in own if shapes.get(key, own[key]) != own[key]]
        differences = {
            "": other,
            "it lacks ": [key for key in own if key not in weights and not _is_incidental(key)],
            "it also has ": [key for key in weights if key not in own],
        }
        found = "; ".join(words + some(keys, 3) for words, keys in differences.items() if keys)
        return MismatchError(
            f"It does not fit the script's {self.name}: {found}.",
            "Give the script the arguments that it was trained with.",
            options=["-- ARGUMENTS"],
        )


class Models:
    """Finds each model once, since that looks at every object in the process."""

    def __init__(self) -> None:
        self._found: dict[frozenset[int], Model] = {}
        self._of_module: dict[object, Model] = {}  # for outputs that one call of it gave

    def behind(self, values: Iterable[Value]) -> Model:
        calls = ancestors(values)
        if len(calls) == 1 and calls[0].function in self._of_module:
            return self._of_module[calls[0].function]
        modules = {id(call.function): call.function for call in calls if not call.name}
        given = (tensor for call in calls for tensor in tensors_in((call.args, call.kwargs)))
        loose = {id(tensor): tensor for tensor in given if isinstance(tensor, nn.Parameter)}
        with_weights = {key: module for key, module in modules.items() if next(module.parameters(), None) is not None}
        if (key := frozenset(with_weights | loose)) not in self._found:
            parameters = chain(*(module.parameters() for module in with_weights.values()), loose.values())
            needed = {id(parameter): parameter for parameter in parameters}
            # A script may call the model as a whole to train it, and layer by layer to test it.
            same = next((model for model in self._found.values() if set(map(id, model.needed)) == needed.keys()), None)
            self._found[key] = same or _model_of(list(needed.values()))
        if len(calls) == 1 and not loose:
            self._of_module[calls[0].function] = self._found[key]
        return self._found[key]


def _model_of(needed: list[Tensor]) -> Model:
    modules = [item for item in gc.get_objects() if issubclass(type(item), nn.Module) and "_modules" in vars(item)]
    parts = {id(part) for module in modules for part in module.children()}
    places = {id(tensor): i for i, tensor in enumerate(needed)}
    held = {id(module): {places[id(p)] for p in module.parameters() if id(p) in places} for module in modules}
    roots = [module for module in modules if id(module) not in parts]
    holders = sorted((root for root in roots if held[id(root)]), key=lambda root: min(held[id(root)]))
    wrapped = [module for module in modules if id(module) in parts and len(held[id(module)]) == len(needed) > 0]
    return Model(needed, holders, wrapped, [root for root in roots if not held[id(root)]])


def _state(module: nn.Module) -> dict[str, Tensor]:
    state = module.state_dict(keep_vars=True).items()
    return {without_wrappers(key): t for key, t in state if isinstance(t, Tensor) and not nn.parameter.is_lazy(t)}


def _shapes(module: nn.Module) -> Shapes:
    return {key: tuple(tensor.shape) for key, tensor in _state(module).items()}


def _is_incidental(key: str) -> bool:
    """Counters and the weights of a loss change no output, and a checkpoint may lack them."""
    return bool(re.search(r"num_batches_tracked$|n_averaged$|(^|\.)(criterion|loss\w*)\.(pos_)?weight$", key))


def _fits(module: nn.Module, weights: Mapping[str, np.ndarray]) -> bool:
    given = {key: array.shape for key, array in weights.items() if not _is_incidental(key)}
    return bool(given) and given == {key: shape for key, shape in _shapes(module).items() if not _is_incidental(key)}


def _assign(tensor: Tensor, array: np.ndarray) -> None:
    given = torch.tensor(array).to(tensor.device, tensor.dtype)
    with torch.inference_mode(tensor.is_inference()), torch.no_grad():
        tensor.copy_(given if tensor.layout == torch.strided else given.to_sparse(layout=tensor.layout))
