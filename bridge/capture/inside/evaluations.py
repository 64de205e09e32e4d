"""All that a script compared with its labels for one split, at one point of its training."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bridge.capture.inside.graphs import Rows, inputs_of, rows_of
from bridge.capture.inside.models import Model
from bridge.capture.inside.selection import Piece
from bridge.capture.inside.tape import Value, ancestors, is_dgl_graph
from bridge.capture.inside.tracer import Comparison
from bridge.capture.inside.variables import Site
from bridge.core import UNLABELLED, Level, TargetKind
from bridge.core.arrays import as_array
from bridge.core.digests import digest_of
from bridge.core.validation import is_whole


@dataclass(eq=False)
class Evaluation:
    """Its cached properties are read only once it has all its comparisons."""

    split: str | None  # None if nothing names it
    site: Site
    n_updates: int
    epoch: int | None
    model: Model
    snapshot: dict[str, Tensor]  # of the model's weights, where that is wanted
    comparisons: list[Comparison] = field(default_factory=list)
    batches: dict[Value, list[Any]] = field(default_factory=dict)  # the graphs at hand when each output was compared
    graphs: list[Any] = field(default_factory=list)  # among the script's variables at that time
    is_by_name: bool = False  # the script has a mask for this split, but was not seen to score it

    @cached_property
    def pieces(self) -> list[Piece]:
        return [piece for comparison in self.comparisons for piece in comparison.pieces]

    @cached_property
    def sources(self) -> list[Value]:
        return list(dict.fromkeys(piece.scores for piece in self.pieces))

    @cached_property
    def labels(self) -> np.ndarray:
        """(n, k), as the script has them."""
        parts = [comparison.labels for comparison in self.comparisons]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @property
    def is_training(self) -> bool:
        return self.sources[0].call.is_training

    @cached_property
    def n_outputs(self) -> int:
        return self.sources[0].tensor.shape[1:].numel()

    @cached_property
    def kind(self) -> TargetKind | None:
        """None where the outputs cannot be scores for these labels."""
        tensors, widths = [source.tensor for source in self.sources], {c.labels.shape[1] for c in self.comparisons}
        if len(widths) > 1 or not all(t.is_floating_point() and t.numel() == len(t) * self.n_outputs for t in tensors):
            return None
        known = self.labels[~np.isnan(self.labels)] if self.labels.dtype.kind == "f" else self.labels
        if (n_columns := widths.pop()) == 1 < self.n_outputs:
            are_whole = known.dtype.kind != "f" or is_whole(known)
            return "classification" if are_whole and known.max(initial=0) < self.n_outputs else None
        is_yes_or_no = bool(((known == 0) | (known == 1) | (known == UNLABELLED)).all())
        if n_columns != self.n_outputs:
            return None
        if n_columns > 1 and is_yes_or_no and (self.labels.sum(axis=1) == 1).all():
            return "classification"
        if self.comparisons[0].is_numeric or not is_yes_or_no:
            return "regression" if self.comparisons[0].is_numeric or is_whole(known) else None
        return "classification" if n_columns == 1 else "multilabel"

    @property
    def targets(self) -> np.ndarray:
        """The labels as `Predictions` has them."""
        return as_targets(self.labels, self.kind or "classification")

    def outputs(self, tensors: list[Tensor] | None = None) -> np.ndarray:
        """A row for each label, from the outputs of a replay or else from the script's own."""
        tables = dict(zip(self.sources, map(as_table, tensors or [s.tensor for s in self.sources]), strict=True))
        return np.concatenate([tables[piece.scores].take(piece.rows, axis=0) for piece in self.pieces])

    @property
    def is_selection(self) -> bool:
        """Whether it takes some of the rows of one output, as a mask does on a whole graph."""
        return len(self.sources) == 1 and len(self.labels) < self.pieces[0].n_all

    @cached_property
    def rows(self) -> np.ndarray:
        return np.concatenate([piece.rows for piece in self.pieces])

    @cached_property
    def known_rows(self) -> dict[Value, Rows]:
        return {source: rows_of(source, self.batches.get(source, [])) for source in self.sources}

    @property
    def level(self) -> Level | None:
        return self.known_rows[self.sources[0]].level

    @property
    def is_sampled(self) -> bool:
        return self.level == "node" and self.known_rows[self.sources[0]].ids is not None

    @property
    def is_whole_graph(self) -> bool:
        """Whether its one output has a row for every node."""
        is_of_nodes = self.level == "node" or (self.level is None and self.is_selection)
        return len(self.sources) == 1 and is_of_nodes and not self.is_sampled

    @cached_property
    def ids(self) -> np.ndarray | None:
        """The script's own number for each of its nodes or graphs, or its pairs."""
        if self.is_whole_graph:
            return self.rows
        own = [known.ids for known in self.known_rows.values()]
        if all(ids is not None for ids in own):
            return np.concatenate([np.asarray(self.known_rows[p.scores].ids)[p.rows] for p in self.pieces])
        if self.n_items is None:
            return None
        return np.concatenate([np.asarray(comparison.label_rows) for comparison in self.comparisons])

    @cached_property
    def n_items(self) -> int | None:
        """How many items `ids` count, if that is known."""
        if self.is_whole_graph:
            return self.pieces[0].n_all
        if any(comparison.label_rows is None for comparison in self.comparisons):
            return None
        wholes = [comparison.taken_from[0] for comparison in self.comparisons if comparison.taken_from]
        return len(wholes[0]) if len({whole.data_ptr() for whole in wholes}) == 1 else None

    @cached_property
    def all_labels(self) -> np.ndarray | None:
        """The labels that its own were taken from, with a row for each of `n_items`."""
        first = self.comparisons[0]
        whole = first.narrows.labels if first.narrows else first.taken_from and as_array(first.taken_from[0])
        if whole is None or self.ids is None or self.ids.ndim > 1 or len(whole) != self.n_items:
            return None
        whole = whole.reshape(len(whole), -1)
        return whole if np.array_equal(whole[self.ids], self.labels, equal_nan=True) else None

    @cached_property
    def inputs_key(self) -> str:
        """The size and the sum of what the model was given, which shuffling the items leaves as they are."""
        inputs = inputs_of(ancestors(self.sources))
        tensors = [item for item in inputs if isinstance(item, Tensor) and item.layout == torch.strided]
        size = sum(map(torch.numel, tensors)) + sum(item.num_edges() for item in inputs if is_dgl_graph(item))
        total = sum(float(item.detach().abs().sum(dtype=torch.float64)) for item in tensors if item.is_floating_point())
        return "" if self.is_sampled else f"{size} {total:.6g}"

    @cached_property
    def rows_key(self) -> str:
        """Is the same for the same items, in any order. Positions in a list of graphs do not identify those."""
        ids = np.zeros((0, 1)) if self.ids is None else self.ids.reshape(len(self.ids), -1)
        key = digest_of(ids[np.lexsort(ids.T)].astype(np.int64))
        is_identified = self.ids is not None and (self.is_selection or self.is_sampled or self.level in (None, "edge"))
        return key if is_identified else key + digest_of(np.sort(self.labels, axis=0)) + self.inputs_key

    @property
    def rank(self) -> tuple[object, ...]:
        """Of several evaluations of one split, the highest is the script's own."""
        is_of_classes = self.kind != "regression"
        return not self.is_training, not self.is_by_name, self.n_updates > 0, len(self.labels), is_of_classes

    def for_rows(self, split: str, source: Value, rows: np.ndarray, labels: np.ndarray) -> "Evaluation":
        """The evaluation that the script would make of these rows of an output."""
        first = self.comparisons[0]
        piece = Piece(source, rows, first.pieces[0].are_logits)
        comparison = Comparison([piece], labels, is_numeric=first.is_numeric, narrows=first.narrows)
        comparison.taken_from = first.taken_from
        return replace(self, split=split, comparisons=[comparison], is_by_name=True)


def as_table(outputs: Tensor) -> np.ndarray:
    return as_array(outputs).reshape(len(outputs), -1)


def as_targets(labels: np.ndarray, kind: TargetKind) -> np.ndarray:
    """Turn a script's (n, k) labels into those of `Predictions`."""
    if kind != "classification":
        return np.where((labels < 0) & (kind == "multilabel"), np.nan, labels.astype(np.float64))
    if labels.shape[1] > 1:
        return np.where(labels.any(axis=1), labels.argmax(axis=1), UNLABELLED)
    return np.where(labels[:, 0] >= 0, labels[:, 0], UNLABELLED).astype(np.int64)
