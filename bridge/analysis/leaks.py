"""Signs that training saw what a result is counted on: the same rows, their future, their groups or their twins."""

import itertools
from collections.abc import Iterator
from functools import reduce

import numpy as np

from bridge.analysis.pairing import without_negatives
from bridge.analysis.structure import structure_of
from bridge.core import Diagnostic, Parts, Predictions, counted, some
from bridge.core.ids import coded, positions
from bridge.io.columns import as_texts
from bridge.io.times import time_text
from bridge.metrics.base import SplitMetrics
from bridge.metrics.clusters import group_codes
from bridge.metrics.known_links import joined, relation_columns
from bridge.metrics.table import METRICS

TWIN_FRACTION = 0.20
HELD_OUT = ("test", "val")


def _parts(run: Predictions) -> Parts:
    parts = {"train": run.train_nodes} | {name: rows for name, rows in run.splits.items() if name != "train"}
    return {name: without_negatives(run, rows) for name, rows in parts.items()}


def _events(run: Predictions, ends: np.ndarray) -> np.ndarray:
    """Number the (2, n) pairs. One that comes again at another time, or under another relation, is another event."""
    pairs = ends[0] * (int(ends.max(initial=0)) + 1) + ends[1]
    return reduce(joined, [*relation_columns(run), *([] if run.times is None else [run.times])], pairs)


def seen_in_training(run: Predictions, rows: np.ndarray) -> np.ndarray:
    """Mark those of these rows that train holds too. A pair and its reverse are one, and negatives do not count."""
    train = without_negatives(run, run.train_nodes)
    if run.ids.ndim == 1:
        return positions(rows, train) >= 0
    events = _events(run, np.sort(run.pair_numbers, axis=0))
    return (positions(events[rows], events[train]) >= 0) & (run.labels[rows] == 1 if run.task.is_links else True)


def _overlap(run: Predictions, _: SplitMetrics) -> Iterator[Diagnostic]:
    parts, hint = _parts(run), f"Results on {run.task.noun}s that the model has seen are too good."
    if run.ids.ndim == 2:
        events = _events(run, np.sort(run.pair_numbers, axis=0))
        parts = {name: events[rows] for name, rows in parts.items()}
    overlaps = [
        f"{first} and {second} share {counted(n, run.task.noun)}"
        for first, second in itertools.combinations(parts, 2)
        if (n := int((positions(parts[second], parts[first]) >= 0).sum()))
    ]
    if overlaps:
        if run.ids.ndim == 2 and (positions(*run.pair_numbers) >= 0).any():  # never between two types
            hint += " A pair and its reverse count as one, as in an undirected graph."
        yield Diagnostic("overlap", f"The splits overlap: {'; '.join(overlaps)}.", hint)


def _future(run: Predictions, _: SplitMetrics) -> Iterator[Diagnostic]:
    """Rows at the very time of the cut may be on both sides, as those of one day often are."""
    if run.times is None:
        return
    parts = _parts(run)
    train = run.times[parts["train"]]
    for name in (name for name in HELD_OUT if len(parts.get(name, ()))):
        start = np.fmin.reduce(run.times[parts[name]])
        if n := int((train > start).sum()):
            rows = "train links" if run.task.is_links else run.rows_named("train")
            yield Diagnostic(
                "future",
                f"Training sees the future: {name} begins at {time_text(start)}, and {n:,} of the {len(train):,} "
                f"{rows} are dated later, up to {time_text(np.fmax.reduce(train))}.",
                f"If the model is to predict what comes later, its results on {name} are too good. Train it on the "
                "earlier rows alone.",
            )
            if name == "test":
                return  # which makes the graph no news
    yield from _future_edges(run, run.times)


def _future_edges(run: Predictions, times: np.ndarray) -> Iterator[Diagnostic]:
    """A model that was trained here, and so has a plan, was given a graph that ends with its train rows."""
    if not run.has_node_graph or "test" not in run.splits or "plan" in (run.origin.model or {}):
        return
    assert run.edges is not None
    if not len(run.train_nodes) or np.isnan(last_train := np.fmax.reduce(times[run.train_nodes])):
        return
    start, n_nodes = np.fmin.reduce(times[run.splits["test"]]), len(run.ids if run.node_ids is None else run.node_ids)
    is_late_node, is_train = np.zeros((2, n_nodes), dtype=bool)
    is_late_node[: len(times)], is_train[run.train_nodes] = (times >= start) & (times > last_train), True
    is_late = is_late_node[run.edges[0]] | is_late_node[run.edges[1]]
    if run.edge_times is not None and run.edge_times.dtype.kind == times.dtype.kind:
        is_late |= (run.edge_times >= start) & (run.edge_times > last_train)
    ends = run.edges[:, is_late]
    if n := len(np.unique(ends[is_train[ends]])):
        yield Diagnostic(
            "future_edges",
            f"{n:,} of the {len(run.train_nodes):,} train nodes have an edge or a neighbour that is dated in the test "
            f"period, from {time_text(start)} on.",
            "The model saw those in training, unless your script cut the graph at that time.",
        )


def _shared_groups(run: Predictions, _: SplitMetrics) -> Iterator[Diagnostic]:
    """Links are ranked within users whom training has met, by design."""
    if run.groups is None or run.task.is_links or not len(run.train_nodes):
        return
    codes = group_codes(run.groups)
    in_train = np.bincount(codes[run.train_nodes], minlength=len(codes)) > 0
    for name in (name for name in HELD_OUT if name in run.splits):
        rows = run.splits[name]
        if len(seen := rows[in_train[codes[rows]]]):
            shared = coded(run.groups[seen])[0]
            yield Diagnostic(
                "shared_groups",
                f"Train and {name} share {counted(len(shared), 'group')} ({some(as_texts(shared), 3)}), with "
                f"{len(seen):,} of the {len(rows):,} {run.rows_named(name)}.",
                f"If the model is to meet new groups, its results on {name} are too good. Train it on a split that "
                "keeps each group whole.",
            )


def _twins(run: Predictions, metrics: SplitMetrics) -> Iterator[Diagnostic]:
    if not run.has_node_graph or not len(run.train_nodes) or run.main_split == "train":
        return
    twins = structure_of(run).twins[run.splits[run.main_split]]
    if twins.mean() > TWIN_FRACTION:
        message = (
            f"{twins.sum():,} of the {len(twins):,} {run.rows_named(run.main_split)} have exactly the same neighbours "
            "as a train node. Such duplicates can leak their labels."
        )
        if not twins.all():
            metric, values = METRICS[run.task.item_metric], map(metrics.item_mean, (twins, ~twins))
            theirs, rest = (f"{value:.1%}" if metric.is_fraction else metric.shown(value) for value in values)
            message += f" {metric.title} is {theirs} on them, and {rest} on the rest."
        yield Diagnostic("duplicates", message)


def _repeated_pairs(run: Predictions, _: SplitMetrics) -> Iterator[Diagnostic]:
    if run.ids.ndim == 1:
        return
    rows = without_negatives(run, run.splits[run.main_split])
    if n := len(rows) - len(np.unique(_events(run, run.pair_numbers)[rows])):
        verb, pair = "repeats" if n == 1 else "repeat", "true pair" if run.task.is_links else "pair"
        yield Diagnostic(
            "duplicates",
            f"{counted(n, 'row')} in {run.main_split} {verb} an earlier {pair}, and every row is counted.",
            "If the file holds several runs or epochs, save each on its own.",
        )


LEAK_CHECKS = (_overlap, _future, _shared_groups)
DUPLICATE_CHECKS = (_twins, _repeated_pairs)
