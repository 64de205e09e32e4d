"""Decide which split a comparison is for, from the names that the script gives to its rows, loaders and results."""

import weakref
from types import FrameType
from typing import Any

import numpy as np
import torch

from bridge.capture.inside import variables as names
from bridge.capture.inside.graphs import could_be_a_graph, inputs_of
from bridge.capture.inside.selection import rows_at
from bridge.capture.inside.tape import ancestors
from bridge.capture.inside.tracer import Comparison
from bridge.capture.inside.variables import Site, Variable
from bridge.core import Parts


class Naming:
    """Reading the variables is slow, so what they say is remembered until the script trains on other rows."""

    def __init__(self) -> None:
        self.parts: Parts = {}  # the masks or indices of the present split, on a whole graph
        self.labels: np.ndarray | None = None  # of every node of that graph
        self.graphs: list[Any] = []  # among the script's variables
        self.dataset_name: str | None = None
        self.training_site: Site = ()
        self._anchor: tuple[int, int] | None = None  # the rows that `parts` were found from
        self._by_rows: dict[tuple[int, int], str | None] = {}
        self._by_loader: weakref.WeakKeyDictionary[Any, str | None] = weakref.WeakKeyDictionary()

    def forget(self) -> None:
        self.parts, self._anchor, self._by_rows = {}, None, {}

    def find_parts(self, split: str, comparison: Comparison, frames: list[FrameType]) -> None:
        """Given one split's rows, find the others'. In a cross-validation, one fold's val is the next one's test."""
        rows, n_all = comparison.pieces[0].rows, comparison.pieces[0].n_all
        if (key := _key(rows, n_all)) != self._anchor:
            variables = self._variables(frames)
            self._anchor, self.parts = key, names.parts_beside(variables, split, rows, n_all)
            self._by_rows = {_key(own, n_all): name for name, own in (*self.parts.items(), (split, rows))}
            self.labels = names.labels_of_all(variables, rows, comparison.labels, n_all) if self.parts else None

    def by_rows(self, comparison: Comparison, frames: list[FrameType]) -> str | None:
        """Look for the mask or the index that chose these rows, of the outputs or else of the labels."""
        piece = comparison.pieces[0]
        rows, n_all = piece.rows if len(comparison.pieces) == 1 else None, piece.n_all
        if (rows is None or len(rows) == n_all) and comparison.taken_from:
            labels, index = comparison.taken_from
            rows, n_all = rows_at(index, len(labels)), len(labels)
        if rows is None or len(rows) == n_all or not len(rows):
            return None
        key, is_batch = _key(rows, n_all), piece.is_batch
        if is_batch and (rows[-1] == len(rows) - 1 or n_all != piece.n_all):  # the seeds of a sample
            return None
        if key in self._by_rows and not is_batch:
            return self._by_rows[key]
        variables = self._variables(frames)
        split = names.outermost_split(names.holding_rows(variables, rows, n_all))
        if split is None and not is_batch and comparison.taken_from:
            n_labels = len(comparison.taken_from[0])  # those of one type, whose outputs were taken from all the nodes'
            if n_labels < n_all and comparison.label_rows is not None:
                split = names.outermost_split(names.holding_rows(variables, comparison.label_rows, n_labels))
        if len(comparison.pieces) == 1 and n_all == piece.n_all and not is_batch:
            self._by_rows[key] = split
        return split

    def otherwise(self, comparison: Comparison, frames: list[FrameType]) -> str | None:
        """Ask the loader's name, whether a loss is being trained, then the labels, the statement and the inputs."""
        piece, call = comparison.pieces[0], comparison.pieces[0].scores.call
        is_trained = comparison.is_loss and call.is_training and torch.is_grad_enabled()
        if call.batch and not (call.batch[0].is_one_item and len(comparison.labels) < piece.n_all):  # then masks decide
            loader = call.batch[0].loader
            if loader not in self._by_loader:
                variables = self._variables(frames)
                holders = ([item for item in variables if item.value is part] for part in (loader, loader.dataset))
                by_name = next(filter(None, map(names.outermost_split, holders)), None)
                self._by_loader[loader] = by_name or ("train" if is_trained else None)
            if split := self._by_loader[loader]:
                return split
        if is_trained:
            return "train"
        variables = [] if call.batch else self._variables(frames)
        calls = ancestors([comparison.pieces[-1].scores])
        sites = [call.site for call in calls if call.site and len(piece.rows) == piece.n_all]
        return (
            names.split_by_memory(variables, [comparison.given_labels])
            or names.split_by_statement(frames, self.training_site)
            or (names.split_by_call(sites[-1], self.training_site) if sites else None)
            or names.split_by_memory(variables, inputs_of(calls)[::-1])
        )

    def _variables(self, frames: list[FrameType]) -> list[Variable]:
        variables = names.variables_of(frames)
        self.graphs = [item.value for item in variables if could_be_a_graph(item.value)] or self.graphs
        self.dataset_name = names.dataset_name(variables)
        return variables


def _key(rows: np.ndarray, n_all: int) -> tuple[int, int]:
    return n_all, hash(np.sort(rows, kind="stable").astype(np.int64, copy=False).tobytes())
