"""Which array of a predictions file plays which role."""

import fnmatch
import re
import string
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bridge.core import InputError, Level, TargetKind, some
from bridge.core.ids import coded
from bridge.core.scores import Kind
from bridge.core.validation import as_column, is_whole
from bridge.io import aliases
from bridge.io.labels import names_in
from bridge.io.predictions.score_columns import ColumnGroup, family_of, find_family, guess_families, score_name, widest
from bridge.io.splits import split_named

PANDAS_INDEX = ("index", "unnamed_0", "level_0")


@dataclass(frozen=True)
class Layout:
    """What the user says about a file. Whatever is left out is recognised; "none" ignores a role."""

    scores: tuple[str, ...] = ()
    labels: str | None = None
    ids: str | None = None
    split_column: str | None = None
    split_values: tuple[tuple[str, str], ...] = ()
    kind: Kind | None = None
    class_names: tuple[str, ...] = ()
    sheet: str | None = None
    task: TargetKind | None = None
    level: Level | None = None
    targets: tuple[str, ...] = ()  # several true columns, in the order of the scores
    pairs: tuple[str, ...] = ()
    groups: str | None = None
    missing: tuple[str, ...] = ()  # the labels that mean unlabelled; "none" counts them all


@dataclass(frozen=True)
class Roles:
    scores: ColumnGroup
    labels: str | None
    ids: str | None
    hard: str | None  # predicted classes, which may also be the scores


def find_roles(arrays: Mapping[str, np.ndarray], layout: Layout) -> Roles:
    scores = chosen_columns(arrays, layout.scores)
    free = {name: values for name, values in arrays.items() if name not in scores and name != layout.split_column}
    labels = find_labels(arrays, layout)
    free.pop(labels or "", None)
    ids = find_ids(free, layout.ids)
    label_words = names_in(arrays[labels]) if labels and arrays[labels].dtype.kind == "T" else ()
    if scores:
        return Roles(family_of(scores, label_words), labels, ids, None)
    candidates = [
        name for name in free if aliases.key(name.rpartition(".")[2]) in " ".join(aliases.HARD_PREDICTIONS).split()
    ]
    candidates = [name for name in candidates if _holds_classes(arrays[name])]
    hard = aliases.named(candidates, aliases.HARD_PREDICTIONS, "predicted classes", "--scores")
    other_roles = (
        *aliases.EDGES,
        *aliases.EDGE_WEIGHTS,
        *aliases.EMBEDDINGS,
        *aliases.FEATURES,
        *aliases.LABELS,
        *aliases.IDS,
    )
    taken = {*" ".join(other_roles).split(), *PANDAS_INDEX}
    free = {
        name: values
        for name, values in free.items()
        if name not in (ids, hard) and aliases.key(name) not in taken and not split_named(name)
    }
    family = find_family(free, label_words)
    if family is None or (hard and not _explains(arrays, family, arrays[hard])):
        family = _guessed(arrays, free, hard) or (ColumnGroup((hard,)) if hard else None)
    _check_no_text_scores(free, family)
    if family is None:
        raise InputError(
            f"No scores were found among {some(arrays, 12) or 'its entries'}.",
            "Name them logits or logit_0, logit_1 and so on, or choose them.",
            options=["--scores"],
        )
    return Roles(family, labels, ids, hard)


def find_labels(arrays: Mapping[str, np.ndarray], layout: Layout) -> str | None:
    taken = {*chosen_columns(arrays, layout.scores), layout.split_column}
    free = {name: values for name, values in arrays.items() if name not in taken}
    labels = role(free, layout.labels, aliases.LABELS, "labels", "--labels")
    return labels if labels or layout.labels else _worded_labels(free)


def _worded_labels(arrays: Mapping[str, np.ndarray]) -> str | None:
    """Find the one column that calls itself the truth, as "Actual fraud?" does, and holds words or two values."""
    called = [name for name in arrays if {"actual", "true", "truth", "observed"} & set(aliases.key(name).split("_"))]
    found = [
        name
        for name in called
        if arrays[name].ndim == 1
        and not {"pred", "predicted", "prob", "probability", "score"} & set(aliases.key(name).split("_"))
        and (arrays[name].dtype.kind == "T" or np.isin(np.nan_to_num(arrays[name]), (0, 1)).all())
    ]
    return found[0] if len(called) == len(found) == 1 else None


def role(
    arrays: Mapping[str, np.ndarray], wanted: str | None, tiers: tuple[str, ...], what: str, flag: str
) -> str | None:
    if wanted == aliases.NONE:
        return None
    return aliases.chosen(arrays, wanted) if wanted else aliases.named(arrays, tiers, what, flag)


def find_ids(arrays: Mapping[str, np.ndarray], wanted: str | None = None) -> str | None:
    """Prefer a usual name, then one that ends in id and has few repeats, then an index that pandas or R wrote.

    An index of mere row numbers names no node.
    """
    if (found := role(arrays, wanted, aliases.IDS, "node ids", "--ids")) or wanted:
        return found
    columns = {name: values for name, values in arrays.items() if values.ndim == 1 and not split_named(name)}
    own = [name for name in columns if aliases.key(name).endswith("_id")]
    distinct = {name: len(np.unique(columns[name])) / max(1, len(columns[name])) for name in own}
    own = sorted((name for name in own if distinct[name] > 0.9), key=lambda name: -distinct[name])
    indexes = [name for name in columns if aliases.key(name) in PANDAS_INDEX and not _are_row_numbers(columns[name])]
    return next(iter(own + indexes[::-1]), None)


def find_serial(arrays: Mapping[str, np.ndarray]) -> str | None:
    """Find the one column such as "Claim No." that never repeats. It pairs two files, but names no node of a graph."""
    called = [name for name in arrays if re.search(r"._(no|nr|num|number|ref|reference|key|code)$", aliases.key(name))]
    whole = [name for name in called if arrays[name].ndim == 1 and arrays[name].dtype.kind in "iT"]
    found = [name for name in whole if len(coded(arrays[name])[0]) == len(arrays[name])]
    found = [name for name in found if arrays[name].dtype.kind == "i" or (arrays[name] != "").all()]
    return found[0] if len(found) == 1 else None


def _are_row_numbers(index: np.ndarray) -> bool:
    """They count from 0 or 1, and start again where frames were concatenated."""
    if index.dtype.kind not in "if" or not index.size:
        return False
    return bool(index[0] in (0, 1) and ((np.diff(index) == 1) | (index[1:] == index[0])).all())


def chosen_columns(arrays: Mapping[str, np.ndarray], wanted: tuple[str, ...]) -> list[str]:
    columns: list[str] = []
    for pattern in wanted:
        matches = fnmatch.filter(arrays, pattern) if "*" in pattern and pattern not in arrays else []
        numbered = all(name[-1:].isdigit() for name in matches)
        columns += sorted(matches, key=lambda name: (len(name), name)) if numbered else matches
        columns += [] if matches else [aliases.chosen(arrays, pattern)]
    if len(set(columns)) < len(columns):
        raise InputError(f"The choices {some(columns, 12)} name a column twice.", "Choose each once.")
    return columns


def _holds_classes(values: np.ndarray) -> bool:
    return as_column(values).ndim == 1 and (values.dtype.kind == "T" or is_whole(np.nan_to_num(values)))


def _guessed(arrays: Mapping[str, np.ndarray], free: Mapping[str, np.ndarray], hard: str | None) -> ColumnGroup | None:
    families = [one for one in guess_families(free) if not hard or _explains(arrays, one, arrays[hard])]
    return widest(families, arrays) if families else None


def _explains(arrays: Mapping[str, np.ndarray], family: ColumnGroup, hard: np.ndarray) -> bool:
    """Tell scores that give the file's predicted classes from a confidence in them, or from unrelated columns."""
    parts, hard = [as_column(arrays[name]) for name in family.columns], as_column(hard)
    if any(len(part) != len(hard) for part in parts):
        return not family.guessed
    known = (hard != "") if hard.dtype.kind == "T" else (hard == hard)
    if len(parts) > 1 or parts[0].ndim > 1:
        if not family.guessed or not known.any():
            return True
        top, codes = np.column_stack(parts)[known].argmax(axis=1), np.unique(hard[known], return_inverse=True)[1]
        return bool(sum(np.bincount(codes[top == column]).max() for column in np.unique(top)) >= 0.95 * len(top))
    known &= ~np.isnan(parts[0])
    groups = [parts[0][known & (hard == value)] for value in np.unique(hard[known])[:3]]
    if len(groups) != 2:
        return len(groups) == 1 and not family.may_be_summary
    return bool(groups[0].max() <= groups[1].min() or groups[1].max() <= groups[0].min())


def _check_no_text_scores(arrays: Mapping[str, np.ndarray], family: ColumnGroup | None) -> None:
    """One bad cell makes a column text, and its class would otherwise be dropped, or another column be scored."""
    stems = {name.rstrip(string.digits) for name in (family.columns if family else ()) if name[-1:].isdigit()}
    for name, values in arrays.items():
        if values.dtype.kind != "T" or not values.size:
            continue
        called, suffix = score_name(name)
        sibling = name[-1:].isdigit() and name.rstrip(string.digits) in stems
        certain = sibling or (called not in ("", "scores") and len(name) > 1 and (not suffix or suffix.isdigit()))
        stray = aliases.stray_text(values) if called or certain or family is None else None
        if stray or certain:
            raise InputError(
                f"The score column {name!r} holds text such as {stray or values.flat[0][:40]!r}.",
                "Give plain numbers, or lists of equal length, or choose other columns.",
                options=["--scores"],
            )
