"""Tell a torch file of a model's weights from one of its outputs. A checkpoint may hold outputs too."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from bridge.io.aliases import key
from bridge.io.splits import split_named

USUAL_ENTRIES = ("state_dict", "model_state_dict", "model", "model_state", "net")
_PARAMETER = re.compile(r"(^|_)(weights?|bias(es)?|kernels?|theta|params?|attn?|eps|[wb])\d*(_|$)")
_OUTPUT = re.compile(
    r"(^|_)(logits?|probs?|probas?|probabilities|softmax|scores?|outs?|outputs?|preds?|predictions?|predicted|"
    r"labels?|targets?|y|masks?)\d*(_|$)"
)

Tensors = Mapping[tuple[str, ...], Tensor]


def has_weights(entries: Mapping[tuple[str, ...], Any]) -> bool:
    """An array of sample or edge weights is no layer, and a layer's matrix can have any name."""
    tensors = {path: value for path, value in entries.items() if path and isinstance(value, Tensor) and value.ndim}
    outputs = {path: tensor for path, tensor in tensors.items() if is_output(path[-1])}
    n_rows = {len(tensor) for tensor in outputs.values()}
    others = {path: tensor for path, tensor in tensors.items() if path not in outputs and len(tensor) not in n_rows}
    modules: dict[str, dict[tuple[str, ...], Tensor]] = defaultdict(dict)
    for path, tensor in others.items():
        modules[".".join(path).rpartition(".")[0]][path] = tensor
    if any(map(_is_a_layer, modules.values())):
        return True
    return not outputs and _could_be_multiplied(others)


def is_output(name: str) -> bool:
    """
    >>> [is_output(name) for name in ("test.logits", "y_true", "val_mask", "out.weight", "W_out", "weight")]
    [True, True, True, False, False, False]
    """
    last = key(name.rpartition(".")[2])
    return not _PARAMETER.search(last) and bool(_OUTPUT.search(last) or split_named(name))


def _is_a_layer(module: Tensors) -> bool:
    """A layer has a matrix that is named as a parameter, and does not stand in a table beside other columns."""
    matrices = [path for path, tensor in module.items() if _is_matrix(tensor)]
    if any(set(path[:-1]) & set(USUAL_ENTRIES) for path in matrices):
        return True
    parameters = [path for path in module if _PARAMETER.search(key(path[-1].rpartition(".")[2]))]
    heights_of_others = {len(tensor) for path, tensor in module.items() if path not in parameters}
    return any(path in parameters and len(module[path]) not in heights_of_others for path in matrices)


def _could_be_multiplied(tensors: Tensors) -> bool:
    """Outputs have a row for each item, so matrices of different heights that share a width are a model's."""
    shapes = [tensor.shape for tensor in tensors.values() if _is_matrix(tensor)]
    heights, widths = {shape[0] for shape in shapes}, {shape[-1] for shape in shapes}
    return len(heights) > 1 and bool(heights & widths) and _are_floats(tensors)


def _is_matrix(tensor: Tensor) -> bool:
    return tensor.ndim > 1 and tensor.is_floating_point()


def _are_floats(tensors: Tensors) -> bool:
    return all(tensor.is_floating_point() for tensor in tensors.values())
