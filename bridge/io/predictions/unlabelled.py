"""Blank the labels of a predictions file that are no labels, before its task and its classes are worked out."""

import contextlib
from collections.abc import Collection

import numpy as np

from bridge.core import UNLABELLED, AmbiguousError, InputError, counted
from bridge.core.ids import coded
from bridge.core.targets import number_names
from bridge.core.text import is_integer
from bridge.core.validation import as_column, is_one_hot, is_whole
from bridge.io import aliases
from bridge.io.columns import Table, as_text, as_texts, blanked, is_binary, is_blank, is_number, without
from bridge.io.labels import known_pair, loosely, names_in
from bridge.io.missing import EMPTY, find_label_mask, typed_words, without_missing_labels, without_missing_ticks
from bridge.io.predictions.layout import Layout, find_scores
from bridge.io.predictions.target_columns import subject_of


def with_blanks(
    table: Table, truth: tuple[str, ...], layout: Layout, in_split: np.ndarray | None, classes: Collection[str]
) -> tuple[Table, tuple[str, ...], tuple[str, ...]]:
    """Return the table with blanks for what is unlabelled, the codes that said so, and the masks, which are taken out.

    `in_split` marks the rows that can be counted, where there is a split. `classes` are named by the dataset.
    """
    table, codes, masks = dict(table), [], []
    truth = tuple(name for name in truth if table[name].ndim <= 2 and table[name].size)
    for name in truth:
        if found := _mask_of(name, table, truth, layout):
            masks.append(found[0])
            table[name] = table[name] if layout.counts_every_label else blanked(table[name], found[1])
    table = without(table, *masks)
    for name in truth:
        labels = as_column(table[name])
        counts = in_split if in_split is not None and len(in_split) == len(labels) else None
        if labels.ndim == 2:
            cleaned, found_codes = _blank_matrix(labels, layout, counts)
        elif layout.task == "regression":
            cleaned, found_codes = _blank_words(labels, layout)
        else:
            cleaned, found_codes = _blank_classes(labels, layout, counts, ())
            if cleaned is not labels and len(truth) == 1:  # only now is it worth finding the model's classes
                cleaned, found_codes = _blank_classes(labels, layout, counts, _classes(table, name, layout, classes))
        table[name] = cleaned
        codes += found_codes
    if len(truth) > 1 and codes and layout.task != "regression":
        table |= _as_ticks({name: table[name] for name in truth})
    return table, tuple(dict.fromkeys(codes)), tuple(dict.fromkeys(masks))


def with_ticks_filled(table: Table, truth: tuple[str, ...], layout: Layout, in_split: np.ndarray | None) -> Table:
    """People mark the positives and leave the other cells empty, but so does an export of the known positives."""
    columns = [as_column(table[name]) for name in truth]
    if not columns or any(column.dtype.kind not in "fT" or column.ndim > 2 for column in columns):
        return table
    n_blank = 0
    for column in columns:
        cells = column[in_split] if in_split is not None and len(in_split) == len(column) else column
        given = cells[~is_blank(cells)]
        if not given.size or (given != given[0]).any() or not (given.dtype.kind == "T" or is_whole(given[:1])):
            return table
        n_blank += cells.size - given.size
    if n_blank and not layout.missing:
        raise AmbiguousError(
            f"{truth[0]!r} holds one value, and is empty in {counted(n_blank, 'cell')}.",
            f"Give none if an empty cell means the other class, and {EMPTY} if it means unlabelled.",
            options=["--missing none", f"--missing {EMPTY}"],
        )
    if not n_blank or not layout.counts_every_label:
        return table
    return {**table, **{name: _filled(column, layout) for name, column in zip(truth, columns, strict=True)}}


def _filled(ticks: np.ndarray, layout: Layout) -> np.ndarray:
    is_empty = is_blank(ticks)
    word = as_text(ticks[~is_empty][:1].tolist()[0])
    for classes in (layout.class_names, known_pair([word]), ("0", "1")):
        if len(classes) == 2 and len(others := [name for name in classes if loosely(name) != loosely(word)]) == 1:
            return typed_words([word, others[0]])[is_empty.astype(np.int64)]
    return (~is_empty).astype(np.int64)


def _mask_of(name: str, table: Table, truth: tuple[str, ...], layout: Layout) -> tuple[str, np.ndarray] | None:
    """Find the mask of these labels: mask_toxic beside label_toxic, or else one for all of them."""
    others = without(table, *truth, *layout.scores, layout.split_column, layout.ids, layout.groups)
    labels = table[name]
    if labels.dtype.kind == "T":
        if labels.ndim > 1:
            return None
        labels = coded(labels)[1]
    if len(truth) > 1:
        subject = aliases.key(subject_of(name))
        keys = {other: aliases.key(other) for other in others}
        own = {f"_{key}_".replace(f"_{subject}_", "_", 1): other for other, key in keys.items() if subject in key}
        if found := find_label_mask({f"label{rest}": others[other] for rest, other in own.items()}, labels):
            return own[found[0].removeprefix("label")], found[1]
    found = find_label_mask(others, labels)
    return found if found and (found[1].any() or others[found[0]].ndim == 2) else None


def _blank_classes(
    labels: np.ndarray, layout: Layout, in_split: np.ndarray | None, classes: Collection[str]
) -> tuple[np.ndarray, list[str]]:
    if in_split is not None and in_split.any() and not in_split.all():
        labels = _without_strays(labels, in_split, classes)
    return without_missing_labels(labels, classes, layout.missing)


def _without_strays(labels: np.ndarray, in_split: np.ndarray, classes: Collection[str]) -> np.ndarray:
    """Blank whatever occurs only on rows in no split, unless it is a class of the model's."""
    inside = labels[in_split]
    if labels.dtype == bool or (labels.dtype.kind == "f" and not is_whole(inside[~np.isnan(inside)])):
        return labels
    distinct, codes = coded(labels)
    is_stray = (np.bincount(codes[in_split], minlength=len(distinct)) == 0) & ~is_blank(distinct)
    kept = {loosely(name) for name in classes}
    is_stray[is_stray] = [loosely(as_text(value)) not in kept for value in distinct[is_stray].tolist()]
    if not is_stray.any():
        return labels
    distinct = blanked(distinct, is_stray)
    if distinct.dtype.kind == "T" and all(is_number(word) for word in distinct.tolist() if word):
        distinct = typed_words(distinct.tolist())
    return distinct[codes]


def _blank_words(targets: np.ndarray, layout: Layout) -> tuple[np.ndarray, list[str]]:
    """Numbers are judged later, beside the predictions."""
    if targets.dtype.kind != "T":
        return targets, []
    return without_missing_labels(targets, [*filter(is_number, coded(targets)[0].tolist())], layout.missing)


def _blank_matrix(labels: np.ndarray, layout: Layout, in_split: np.ndarray | None) -> tuple[np.ndarray, list[str]]:
    if labels.dtype.kind == "T" or layout.task == "regression":
        return labels, []
    if in_split is not None and is_binary(labels[in_split]):
        labels = blanked(labels, ~np.isin(labels, (0, 1)))
    labels, codes = without_missing_ticks(labels, layout.missing)
    is_unlabelled = np.isnan(labels).all(axis=1)
    rest = labels[~is_unlabelled] if is_unlabelled.any() else labels[:0]
    if layout.task != "multilabel" and rest.size and is_one_hot(rest) and rest.any(axis=1).all():
        return np.where(is_unlabelled, UNLABELLED, np.nan_to_num(labels).argmax(axis=1)), codes
    return labels, codes


def _as_ticks(columns: Table) -> Table:
    """Once 0 has turned out to mean missing, -1 beside 1 means no."""
    if any(column.dtype.kind == "T" for column in columns.values()):
        return {}
    are_signed = all(np.isin(np.nan_to_num(column, nan=1), (-1, 1)).all() for column in columns.values())
    return {name: np.maximum(column, 0) for name, column in columns.items()} if are_signed else {}


def _classes(table: Table, truth: str, layout: Layout, listed: Collection[str]) -> set[str]:
    """List what is a class whatever it is called: it is named as one, has a score column, or is predicted."""
    classes = {*layout.class_names, *listed}
    if name := aliases.CLASS_NAMES.find(table):
        classes |= set(as_texts(table[name]))
    with contextlib.suppress(InputError):  # the file is refused for the same cause when its scores are read
        group = find_scores(table, layout, truth)
        scores = [as_column(table[name]) for name in group.columns]
        width = sum(part[:1].size for part in scores)
        if not all(map(is_integer, group.suffixes)) or len(group.suffixes) > 1:
            classes |= set(group.suffixes)
        if width == 1 and scores[0].dtype.kind == "T":
            classes |= set(names_in(scores[0]))
        elif width == 1 and is_whole(predicted := np.unique(np.nan_to_num(scores[0]))) and len(predicted) <= 20:
            classes |= set(as_texts(predicted[predicted >= 0]))
        if table[truth].dtype.kind != "T":
            classes |= set(number_names(max(2, width)))
    return classes - {""}
