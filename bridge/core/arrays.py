"""Let one rule serve NumPy's arrays and tensors on a GPU, without importing torch for the former."""

import sys
from typing import Any

import numpy as np


def is_on_gpu(values: Any) -> bool:
    return bool(getattr(values, "is_cuda", False))


def namespace(values: Any) -> Any:
    """Return torch or NumPy. A rule may use what both spell alike, with axes given by position."""
    return sys.modules["torch"] if is_on_gpu(values) else np


def as_array(values: Any) -> np.ndarray:
    """Convert a list, an array, or a tensor on any device, in any float type or layout, with or without gradients."""
    return _widened(values.detach().cpu().to_dense()).numpy() if hasattr(values, "detach") else np.asarray(values)


def left_on_gpu(values: Any) -> Any:
    """As `as_array`, but a tensor on a GPU stays there."""
    return _widened(values.detach()) if is_on_gpu(values) else as_array(values)


def beside(values: Any, other: Any) -> Any:
    """Take an array or a tensor to where `other` is."""
    if not is_on_gpu(other):
        return as_array(values)
    if hasattr(values, "detach"):
        return values.to(other.device)
    return namespace(other).tensor(np.ascontiguousarray(values), device=other.device)


def as_type(values: Any, name: str) -> Any:
    """Return the values in that dtype and in C order. They are copied only if they must be."""
    if is_on_gpu(values):
        return values.to(getattr(namespace(values), name)).contiguous()
    return np.asarray(values, name, order="C")


def _widened(tensor: Any) -> Any:
    return tensor.float() if tensor.is_floating_point() and tensor.itemsize < 4 else tensor
