"""Follow what a script compares with its labels back to the model's scores, and to the rows that it took from them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.capture.inside.tape import JOINED, Value
from bridge.core.arrays import as_array

CASTS = {"cpu", "cuda", "to", "detach", "data", "clone", "contiguous", "float", "double", "long", "int", "bool", "half"}
CASTS |= {"type", "type_as"}
_RESHAPES = {"view", "reshape", "squeeze", "unsqueeze", "flatten", "ravel", "view_as", "reshape_as"}
_FROM_LOGITS = {"sigmoid", "softmax", "log_softmax"}
_THRESHOLDS = {"gt", "ge", "__gt__", "__ge__", "greater"}


@dataclass(frozen=True, eq=False)
class Piece:
    scores: Value  # has a row for each item of one batch, or of the whole graph
    rows: np.ndarray
    are_logits: bool = False

    @property
    def n_all(self) -> int:
        return len(self.scores.tensor)

    @property
    def is_batch(self) -> bool:
        batch = self.scores.call.batch
        return batch is not None and batch[1] != JOINED and not batch[0].is_one_item


def pieces_of(value: Value, *, parts_joins: bool = True) -> list[Piece]:
    """Pass back through whatever only selects, joins, converts or decides. The rest is part of the model."""
    call = value.call
    first = call.args[0] if call.args else None
    if call.name in ("cat", "concat", "concatenate", "hstack", "vstack") and _joins_rows(value):
        pieces = [piece for part in call.args[0] for piece in pieces_of(part)]
        if parts_joins or len({piece.scores for piece in pieces}) == 1:
            return pieces
    if isinstance(first, Value) and first.tensor.ndim:
        if call.name in ("__getitem__", "index_select"):
            if (rows := _selected(value, first)) is not None:
                # Batches that are joined and then masked are the whole graph.
                earlier = pieces_of(first, parts_joins=parts_joins and len(rows) == len(first.tensor))
                if sum(len(piece.rows) for piece in earlier) == len(first.tensor):
                    return taken(earlier, rows)
        elif _keeps_rows(value, first):
            earlier = pieces_of(first, parts_joins=parts_joins)
            return [replace(piece, are_logits=True) for piece in earlier] if call.name in _FROM_LOGITS else earlier
    return [Piece(value, np.arange(len(value.tensor)))] if value.tensor.ndim else []


def taken(pieces: list[Piece], rows: np.ndarray) -> list[Piece]:
    """Select some of the rows that the pieces hold together, in this order."""
    if len(pieces) == 1:
        return [replace(pieces[0], rows=pieces[0].rows[rows])]
    owners = np.repeat(np.arange(len(pieces)), [len(piece.rows) for piece in pieces])[rows]
    own_rows = np.concatenate([piece.rows for piece in pieces])[rows]
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    return [
        replace(pieces[owners[i]], rows=run) for i, run in zip(starts, np.split(own_rows, starts[1:]), strict=False)
    ]


def rows_at(index: Any, n_rows: int) -> np.ndarray | None:
    """The rows that a mask, a list or a slice selects, or None if it is anything else."""
    if isinstance(index, slice):
        return np.arange(n_rows)[index]
    if not isinstance(index, Tensor | np.ndarray | list | range) or (array := as_array(index)).ndim != 1:
        return None
    if array.dtype in (bool, np.uint8):
        return np.flatnonzero(array) if len(array) == n_rows else None
    return array % n_rows if array.dtype.kind in "iu" and n_rows and np.abs(array).max(initial=0) <= n_rows else None


def _selected(value: Value, first: Value) -> np.ndarray | None:
    call, source = value.call, first.tensor
    if call.name == "index_select":
        given = dict(zip(("dim", "index"), call.args[1:], strict=False)) | call.kwargs
        return rows_at(given["index"], len(source)) if given["dim"] == 0 else None
    index, *others = call.args[1] if isinstance(call.args[1], tuple) and call.args[1] else (call.args[1],)
    is_last_of_two = source.ndim == 2 and source.shape[1] <= 2 and others in ([-1], [source.shape[1] - 1])
    keeps_columns = all(other is ... or other is None or other == slice(None) for other in others)
    return rows_at(index, len(source)) if keeps_columns or is_last_of_two else None


def _joins_rows(value: Value) -> bool:
    parts = value.call.args[0] if value.call.args else ()
    are_values = bool(parts) and all(isinstance(part, Value) and part.tensor.ndim for part in parts)
    return are_values and sum(len(part.tensor) for part in parts) == len(value.tensor)


def _keeps_rows(value: Value, first: Value) -> bool:
    name, before, after = value.call.name, first.tensor, value.tensor
    keeps_length = after.ndim > 0 and len(after) == len(before)
    if name in _RESHAPES:  # one score for each row may be laid out in any shape, and several must end up in a table
        return before.numel() == len(before) or (keeps_length and before.ndim <= 2)
    if name in ("argmax", "max", "topk"):
        return keeps_length and before.ndim == 2 and after.dtype == torch.long and after.numel() == len(before)
    if name in _THRESHOLDS:
        return len(value.call.parents) == 1
    if name == "exp":
        return before.ndim == 2 and torch.allclose(after.float().sum(dim=1), torch.ones((), device=after.device), 1e-2)
    if name == "round":
        return bool(((before >= 0) & (before <= 1)).all())
    return name in CASTS or name in _FROM_LOGITS
