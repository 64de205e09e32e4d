"""Identify a dataset by every one of its fields, so that a field that is added later is covered too."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np


def digest_of_fields(record: Any) -> str:
    return hashlib.sha256(repr(list(_tokens(record))).encode()).hexdigest()


def _tokens(value: Any) -> Iterator[str]:
    if is_dataclass(value):
        yield from _tokens({field.name: getattr(value, field.name) for field in fields(value)})
    elif isinstance(value, Mapping):
        yield from _tokens(list(value.items()))
    elif isinstance(value, tuple | list):
        yield f"{len(value)} items"
        for item in value:
            yield from _tokens(item)
    else:
        yield digest_of(value) if isinstance(value, np.ndarray) else repr(value)


def digest_of(*arrays: np.ndarray) -> str:
    """Identify arrays by their whole content."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        is_text = array.dtype.kind == "T"
        digest.update("\0".join(array.tolist()).encode() if is_text else array.ravel().view(np.uint8).data)
    return digest.hexdigest()
