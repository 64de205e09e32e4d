"""Cut runs down to the rows on which they can fairly be compared, and say what that leaves out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bridge.analysis.leaks import seen_in_training
from bridge.analysis.pairing import (
    check_comparable,
    has_only_row_numbers,
    known_in,
    labels_side_by_side,
    matching_rows,
    mismatch,
    relabelled,
)
from bridge.core import MismatchError, Predictions, counted, some

Reason = Literal["not_shared", "label_differs", "trained_on", "known_link"]
MAX_NAMED = 5
_FEW_LABELS = 5  # may differ in a split of any size
_MAX_RELABELLED = 0.1  # of the shared rows


@dataclass(frozen=True, eq=False)
class LeftOut:
    """Rows of one run's split that no comparison counts."""

    run: str
    reason: Reason
    ids: np.ndarray  # as text
    sentence: str


@dataclass(frozen=True, eq=False)
class SharedRows:
    runs: dict[str, Predictions]  # each with only the shared rows in the split; one that lost none is the same object
    n: int
    left_out: list[LeftOut]


def on_shared_rows(runs: Mapping[str, Predictions], split: str) -> SharedRows:
    """Keep the ids that every run has in the split, with one label, unless only some were trained on them.

    A run whose split is in doubt shows no number, so it is left as it is.
    """
    check_comparable(list(runs.values()), split)
    names = [name for name, run in runs.items() if not run.has_split_question]
    members = [runs[name] for name in names]
    if len(members) < 2:
        return SharedRows(dict(runs), len(members[0].splits[split]) if members else 0, [])
    places = _places(members, split)
    left_out = [
        _left_out(name, run, split, "not_shared", np.delete(run.splits[split], own), len(members))
        for name, run, own in zip(names, members, places, strict=True)
        if len(own) < len(run.splits[split])
    ]
    is_kept = np.ones(places.shape[1], dtype=bool)
    for i, reason, is_unfair in _unfair_rows(members, split, places):
        if len(rows := members[i].splits[split][places[i][is_unfair & is_kept]]):
            left_out.append(_left_out(names[i], members[i], split, reason, rows, len(members)))
            is_kept &= ~is_unfair
    _check_something_is_left(members[0], members[0].splits[split][places[0][is_kept]], split, left_out)
    cut = {name: _cut(run, split, own[is_kept]) for name, run, own in zip(names, members, places, strict=True)}
    return SharedRows(dict(runs) | cut, int(is_kept.sum()), left_out)


def _places(runs: Sequence[Predictions], split: str) -> np.ndarray:
    """Return (n_runs, n_shared): where each shared id stands in each run's split."""
    first = runs[0]
    rows = first.splits[split]
    places, is_shared = [np.arange(len(rows))], np.ones(len(rows), dtype=bool)
    for run in runs[1:]:
        places.append(found := matching_rows(first, rows, run, run.splits[split]))
        sizes = f"{len(rows):,} and {len(run.splits[split]):,} {first.rows_named(split)}"
        if not (is_shared := is_shared & (found >= 0)).any():
            among = " with the other runs" if (found >= 0).any() else ""
            raise mismatch(first, run, f"they have {sizes}, with none in common{among}")
    numbered = [run for run in runs if has_only_row_numbers(run)]
    if any(len(run.splits[split]) > is_shared.sum() for run in runs):
        for run in numbered[1:]:
            if len(run.ids) != len(numbered[0].ids):
                raise mismatch(
                    numbered[0], run, f"they have {len(numbered[0].ids):,} and {len(run.ids):,} rows, and no ids"
                )
    return np.array(places)[:, is_shared]


def _unfair_rows(
    runs: Sequence[Predictions], split: str, places: np.ndarray
) -> Iterator[tuple[int, Reason, np.ndarray]]:
    """Yield a run's position, a reason, and the shared rows that it marks."""
    rows = [run.splits[split][own] for run, own in zip(runs, places, strict=True)]
    for i, run in enumerate(runs[1:], 1):
        yield i, "label_differs", _differing_labels(runs[0], rows[0], run, rows[i], split)
    # What every run has seen or filtered favours none of them. A leak is then warned of, as for a single run.
    marks: dict[Reason, list[np.ndarray]] = {}
    if split != "train":
        marks["trained_on"] = [seen_in_training(run, own) for run, own in zip(runs, rows, strict=True)]
    if runs[0].task.is_links:
        marks["known_link"] = [known_in(run, split)[own] for run, own in zip(runs, places, strict=True)]
    for reason, by_run in marks.items():
        by_all = np.logical_and.reduce(by_run)
        yield from ((i, reason, marked & ~by_all) for i, marked in enumerate(by_run))


def _differing_labels(a: Predictions, rows_a: np.ndarray, b: Predictions, rows_b: np.ndarray, split: str) -> np.ndarray:
    """A few labels may have been corrected since. Many mean other data, and any may mean that row numbers slipped."""
    labels_a, labels_b = labels_side_by_side(a, rows_a, b, rows_b)
    differs, few = relabelled(labels_a, labels_b), min(_FEW_LABELS, len(rows_a) // 4)
    most = max(_MAX_RELABELLED * len(rows_a), few)
    if any(has_only_row_numbers(run) and run.edges is None for run in (a, b)):
        most = 0
    is_unrelated = a.task.kind != "regression" and _has_unrelated_class(labels_a, labels_b, few)
    if (n := int(differs.sum())) > most or is_unrelated:
        order, where = "classes" if a.task.has_classes else "targets", counted(n, f"{split} {a.task.noun}")
        raise mismatch(a, b, f"their labels, or the order of their {order}, differ on {where}")
    return differs


def _has_unrelated_class(a: np.ndarray, b: np.ndarray, few: int) -> bool:
    """Whether a class or label differs half as often as by chance. A rare one does so on a small share of the rows."""
    if a.ndim == 1:
        in_a, in_b, in_both = (np.bincount(labels, minlength=max(a.max(), b.max()) + 1) for labels in (a, b, a[a == b]))
    else:
        in_a, in_b, in_both = ((labels == 1).sum(axis=0) for labels in (a, b, a * b))
    by_chance = in_a + in_b - 2 * in_a * in_b / len(a)
    return bool((in_a + in_b - 2 * in_both > np.maximum(by_chance / 2, few)).any())


def _left_out(name: str, run: Predictions, split: str, reason: Reason, rows: np.ndarray, n_runs: int) -> LeftOut:
    ids, other = run.id_texts(rows), "the other run" if n_runs == 2 else "another run"
    what = counted(len(rows), run.rows_named(split).removesuffix("s"))
    why = {
        "not_shared": f"of {name} that {other} does not count there",
        "label_differs": f"with another label in {name}",
        "trained_on": f"that {name} was also trained on",
        "known_link": f"that {name} knows as a link, and {other} does not",
    }[reason]
    more = f" and {len(ids) - MAX_NAMED:,} more" if len(ids) > MAX_NAMED else ""
    return LeftOut(name, reason, ids, f"Left out: {what} {why} ({some(ids[:MAX_NAMED])}{more}).")


def _check_something_is_left(run: Predictions, rows: np.ndarray, split: str, left_out: list[LeftOut]) -> None:
    why = " ".join(part.sentence for part in left_out[-2:])
    if not len(rows):
        raise MismatchError(
            f"No {run.rows_named(split)} are left to compare on. {why}", "Hold the same rows out of each."
        )
    if left_out and run.task.is_links and (run.labels[run.splits[split]] == 0).any() and run.labels[rows].all():
        raise MismatchError(f"The runs have no negative in common. {why}", "Score each on the same negatives.")


def _cut(run: Predictions, split: str, kept: np.ndarray) -> Predictions:
    """The run keeps its headline, though positives may be rarer or less rare on the rows that are left."""
    if len(kept) == len(rows := run.splits[split]):
        return run
    cut = replace(run, splits=run.splits | {split: rows[np.sort(kept)]})
    return cut if cut.headline_metric == run.headline_metric else cut.with_origin(metric=run.headline_metric)
