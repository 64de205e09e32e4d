"""Find the weights in a checkpoint, whatever wraps them, and what it says about their training."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.checkpoints.detection import USUAL_ENTRIES, is_output
from bridge.checkpoints.own_format import OwnCheckpoint, read_own_checkpoint
from bridge.core import InputError, MissingError, UnsupportedError, some
from bridge.core.validation import as_array
from bridge.io.migrations import Entries
from bridge.io.run_names import epoch_in_name
from bridge.io.source import Source
from bridge.io.splits import split_named
from bridge.io.torch_files import load_entries

_WRAPPERS = ("module", "_orig_mod")  # of DataParallel and torch.compile
_NOT_THE_MODEL = re.compile(r"optim|^opt$|sched|scaler|rng|callbacks|^loops$")
_LOSS_BUFFER = re.compile(r"(^|\.)(criterion|loss(_?(fn|fcn|func|function|module))?)\.(pos_)?weight$")
_SETTINGS_ENTRY = re.compile(r"args|^opts?$|options|conf|cfg|param|setting|flags", re.I)
_OF_ANOTHER_MODULE = re.compile(r"^(act|activation|norm|aggr|loss)_(kwargs|args|params)$")
_CONFIG_WRAPPERS = ("_content", "_val", "value")  # of OmegaConf and of Weights & Biases


@dataclass(frozen=True, eq=False)
class Checkpoint:
    name: str
    weights: dict[str, Tensor]  # without the wrappers' prefixes
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    splits: dict[str, np.ndarray] = field(default_factory=dict)  # masks or indices saved beside the weights
    epoch: int | None = None
    own: OwnCheckpoint | None = None
    entry: str = ""  # where in the file the weights are
    other_entries: tuple[str, ...] = ()  # other weights for the same model, such as an average
    joined_entries: tuple[str, ...] = ()  # entries that were taken for parts of one model
    notes: tuple[str, ...] = ()

    @property
    def trained(self) -> OwnCheckpoint | None:
        """`own`, if it was trained from a config, which leaves nothing to recognise."""
        return self.own if self.own and self.own.metadata.config is not None else None


def open_checkpoint(source: Source, weights_key: str = "") -> Checkpoint:
    entries = load_entries(source)
    if own := read_own_checkpoint(entries, source.name):
        if own.metadata.spec:
            raise UnsupportedError(
                f"{source.name} is the model that a saved run keeps, which does not say what it was trained on.",
                "Open that run, or give the checkpoint that it was made from.",
            )
        return Checkpoint(source.name, own.weights, splits=own.parts, epoch=own.metadata.epoch, own=own)
    groups = _state_dicts(entries)
    entry, others, stored = _choose(groups, weights_key, source.name)
    weights = {without_wrappers(key): value for key, value in stored.items()}
    if len(weights) < len(stored):
        raise InputError(
            f"{source.name} holds the same layer twice, wrapped and not.", "Save model.state_dict() alone."
        )
    if bad := [
        key for key, value in weights.items() if value.is_floating_point() and not value.float().isfinite().all()
    ]:
        raise InputError(f"{source.name} has NaN or infinite weights in {some(bad)}.", "Choose an earlier epoch.")
    losses = [key for key in weights if _LOSS_BUFFER.search(key)]
    outside = {path: value for path, value in entries.items() if not any(map(_NOT_THE_MODEL.search, path))}
    splits = {
        ".".join(path[-2:] if path[-1] in ("mask", "idx") else path[-1:]): as_array(value)
        for path, value in outside.items()
        if path and split_named(path[-1]) and _holds_rows(value)
    }
    return Checkpoint(
        name=source.name,
        weights={key: value for key, value in weights.items() if key not in losses},
        hyperparameters=_hyperparameters(entries),
        splits=splits,
        epoch=_epoch(outside, source.name),
        entry=entry,
        other_entries=others,
        joined_entries=() if stored is groups.get(entry) else tuple(groups),
        notes=(f"{some(losses)} belongs to the loss, and was left out",) if losses else (),
    )


def without_wrappers(key: str) -> str:
    """Drop the wrappers' names, wherever they stand.

    >>> without_wrappers("model._orig_mod.module.conv1.bias")
    'model.conv1.bias'
    """
    return ".".join(part for part in key.split(".") if part not in _WRAPPERS)


def _holds_rows(value: Any) -> bool:
    """Tell a mask or a list of nodes from a count or a list of losses."""
    array = as_array(value) if isinstance(value, Tensor) else np.asarray(value)
    return array.ndim > 0 and array.size > 0 and array.dtype.kind in "biu"


def _state_dicts(entries: Entries) -> dict[str, dict[str, Tensor]]:
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for path, value in entries.items():
        if path and isinstance(value, torch.Tensor) and not any(map(_NOT_THE_MODEL.search, path[:-1])):
            groups[".".join(path[:-1])][path[-1]] = value
    layered = {name: group for name, group in groups.items() if _has_layers(group)}
    with_matrices = {name: group for name, group in groups.items() if any(t.ndim > 1 for t in group.values())}
    parameters = {name: group for name, group in with_matrices.items() if not any(map(is_output, group))}
    return layered or parameters or with_matrices


def _has_layers(group: dict[str, Tensor]) -> bool:
    """A vector called weight, with no bias beside it, weighs the classes or the samples."""
    if any("." in key and not is_output(key) for key in group):
        return True
    return "weight" in group and ("bias" in group or (group["weight"].ndim > 1 and not any(map(is_output, group))))


def _choose(
    groups: dict[str, dict[str, Tensor]], wanted: str, file_name: str
) -> tuple[str, tuple[str, ...], dict[str, Tensor]]:
    if not groups:
        raise MissingError(
            f"{file_name} holds no model weights.",
            "Save them with torch.save(model.state_dict(), path). If it holds a model's outputs, score it instead.",
            options=["bridge-eval score"],
        )
    if wanted:
        if wanted not in groups:
            raise MissingError(
                f"{file_name} has no weights under {wanted!r}.", f"Choose from {some(map(repr, groups))}."
            )
        return wanted, (), groups[wanted]
    shapes = [{without_wrappers(key): value.shape for key, value in group.items()} for group in groups.values()]
    if any(other != shapes[0] for other in shapes):  # parts of one model, such as an encoder and a classifier
        return "", (), {f"{name}.{key}".lstrip("."): t for name, group in groups.items() for key, t in group.items()}
    entry = next((name for name in USUAL_ENTRIES if name in groups), next(iter(groups)))
    first = list(groups[entry].values())
    others = tuple(name for name, group in groups.items() if not all(map(torch.equal, group.values(), first)))
    return entry, others, groups[entry]


def _hyperparameters(entries: Entries) -> dict[str, Any]:
    """Name each plain value by its last key. The shallowest counts, and none where two of one depth disagree."""
    optimisers = {path[:i] for path in entries for i, part in enumerate(path) if part == "param_groups"}
    scalars = {
        tuple(part for part in path if part not in _CONFIG_WRAPPERS): value
        for path, value in entries.items()
        if np.isscalar(value)
        and not any(_NOT_THE_MODEL.search(part) and part != "opt" for part in path[:-1])
        and path[:1] not in optimisers
    }
    found: dict[str, list[tuple[int, Any]]] = defaultdict(list)
    for path, value in scalars.items():
        # The alpha of act=nn.ELU() is the activation's own, and no setting of the model.
        if path and path[:-1] not in scalars and not any(map(_OF_ANOTHER_MODULE.match, path[:-1])):
            found[path[-1]].append((len(path), _with_slope(path, value, scalars)))
    settings = {}
    for name, values in found.items():
        top = min(depth for depth, _ in values)
        if len(shallowest := {value for depth, value in values if depth == top}) == 1:
            settings[name] = shallowest.pop()
    return settings


def _with_slope(path: tuple[str, ...], value: Any, scalars: Entries) -> Any:
    """Write a leaky ReLU of another slope than torch's default as a recipe does: leaky_relu_0.2."""
    arguments = (*path[:-1], f"{path[-1]}_kwargs")
    slope = scalars.get((*path, "negative_slope"), scalars.get((*arguments, "negative_slope"), 0.01))
    return value if slope == 0.01 or "leaky" not in str(value).lower() else f"leaky_relu_{slope}"


def _epoch(entries: Entries, file_name: str) -> int | None:
    """Among a script's arguments, epoch is how long it was to train, and not how far it had come."""
    paths = [path for path in entries if path[-1:] == ("epoch",) and not any(map(_SETTINGS_ENTRY.search, path[:-1]))]
    for path in sorted(paths, key=len):
        saved = entries[path]
        number = saved.item() if isinstance(saved, Tensor | np.generic) and not saved.ndim else saved
        if isinstance(number, int | float) and number % 1 == 0:
            return int(number)
    return epoch_in_name(file_name)
