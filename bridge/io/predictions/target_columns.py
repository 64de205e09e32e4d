"""Match each true column of a regression or multi-label file with its prediction."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from bridge.core import AmbiguousError, InputError, MissingError, some
from bridge.core.validation import as_column, check_class_count
from bridge.io import aliases
from bridge.io.aliases import PREDICTED_AFFIX, SCORE_AFFIXES, TRUE_AFFIX
from bridge.io.columns import Table, chosen_columns, find_column, is_binary, stray_text, without
from bridge.io.labels import by_name, known_pair, names_in
from bridge.io.missing import without_missing_labels
from bridge.io.predictions.layout import Layout, find_scores
from bridge.io.predictions.score_columns import ColumnGroup, chosen_group, score_name


def true_columns(table: Table, layout: Layout) -> tuple[str, ...]:
    if layout.targets:
        return tuple(chosen_columns(table, layout.targets))
    free = layout.unchosen(table)
    usual = find_column(free, aliases.TRUE_VALUES, layout.labels)
    if layout.labels or (usual and (layout.task is None or as_column(table[usual]).ndim > 1)):
        return (usual,) if usual else ()
    # A true column has a word such as "true" in its name, or else it is what a prediction is named after.
    predicted = _by_subject(table, PREDICTED_AFFIX)
    scored = {subject for affix in SCORE_AFFIXES for subject in _by_subject(table, affix)}
    marked = _by_subject(without(free, *predicted.values()), TRUE_AFFIX)
    several = [name for subject, name in marked.items() if subject in scored]
    several = several or [name for name in free if _signed_key(name) in predicted]
    if several or usual:
        return (usual,) if usual and len(several) < 2 else tuple(several)
    ticked = tuple(name for name in free if _signed_key(name) in scored and _is_yes_or_no(free[name]))
    return ticked if len(ticked) > 1 else ()


def target_scores(table: Table, truth: tuple[str, ...], layout: Layout) -> ColumnGroup:
    """Match by name where the names allow it, and otherwise take the user's order, or that of one array."""
    free = without(table, *truth)
    columns = chosen_columns(free, layout.scores)
    subjects = [_signed_key(subject_of(name)) for name in truth]
    for affix in SCORE_AFFIXES:
        found = _by_subject(columns or free, affix)
        if truth and all(subject in found for subject in subjects) and len(columns) in (0, len(set(subjects))):
            columns = [found[subject] for subject in subjects]
            break
    if columns:
        return ColumnGroup(tuple(columns), called=chosen_group(columns).called)
    is_multilabel = layout.task == "multilabel" or (truth and is_binary(number_matrix(table, truth)))
    if not is_multilabel and (name := aliases.PREDICTED_VALUES.find(free)):
        return ColumnGroup((name,))
    matrices = (values for name, values in free.items() if values.ndim == 2 and score_name(name)[0])
    if is_multilabel and not all(map(_is_yes_or_no, matrices)):  # scores tell more than decisions
        free = {name: values for name, values in free.items() if not _is_yes_or_no(values)}
    group = find_scores(free, layout, None)
    if len(truth) > 1 and len(group.columns) > 1:
        raise AmbiguousError(
            f"The names do not say which of {some(group.columns, 3)} goes with which of {some(truth, 3)}.",
            "List both in the same order.",
            options=["--scores", "--targets"],
        )
    return group


def target_names(truth: tuple[str, ...], scores: ColumnGroup, k: int) -> tuple[str, ...]:
    """Empty where the columns do not name the k targets."""
    if len(truth) != k:
        return scores.suffixes if len(scores.suffixes) == k and all(scores.suffixes) else ()
    subjects = () if k == 1 and _is_usual(truth[0]) else tuple(map(subject_of, truth))
    return subjects if len(set(subjects)) == len(subjects) else truth


def check_all_paired(table: Table, truth: tuple[str, ...], scores: ColumnGroup) -> None:
    """Refuse targets that would go uncounted. A score with no truth cannot count, unless its truth is misspelt."""
    if _is_usual(truth[0]):
        return
    if all(_subject(name, TRUE_AFFIX) for name in truth):
        unpaired = [name for name in _siblings(table, truth) if _as_numbers(table[name]).dtype.kind != "T"]
    else:
        unpaired = [name for name in _siblings(table, scores.columns) if not aliases.words_in(name) & aliases.SPREADS]
    if unpaired:
        raise MissingError(
            f"No partner was found for {some(map(repr, unpaired))}.",
            "Name a true column and its score alike, or list the targets to count and their scores.",
            options=["--targets", "--scores"],
        )


def number_matrix(table: Table, columns: tuple[str, ...]) -> np.ndarray:
    parts = {name: _as_numbers(table[name]) for name in columns}
    for name, part in parts.items():
        if part.dtype.kind == "T" and part.size:
            message = f"{name!r} holds text such as {stray_text(part) or part.flat[0][:40]!r}."
            raise InputError(message, "Give plain numbers, and leave unknown ones empty.")
    matrix = stacked(parts, columns)
    return matrix if matrix.dtype.kind == "f" else matrix.astype(np.float64)


def stacked(table: Table, columns: tuple[str, ...]) -> np.ndarray:
    """Return (n, k) values, which are text only if they are one column."""
    parts = [table[name] for name in columns]
    if any(part.ndim > 2 or not part.size or len(part) != len(parts[0]) for part in parts):
        raise InputError(
            f"The values in {some(columns, 3)} have shape {some(part.shape for part in parts)}.",
            "Save one row for each item, and one column for each class or target; average or join attention heads "
            "and runs first.",
        )
    width = sum(part[:1].size for part in parts)
    if width > 1 and (texts := [name for name in columns if table[name].dtype.kind == "T"]):
        raise InputError(f"{texts[0]!r} holds text, so it cannot be a score.", "Choose columns of numbers.")
    check_class_count(len(names_in(parts[0])) if parts[0].dtype.kind == "T" else width)
    return np.column_stack(parts)


def subject_of(name: str) -> str:
    """Return the target that a true column is named after."""
    return _subject(name, TRUE_AFFIX) or name


def _is_usual(name: str) -> bool:
    """Say whether a true column has a general name such as y_true, and not that of one target."""
    return aliases.TRUE_VALUES.matches(aliases.last_key(name))


def _is_yes_or_no(values: np.ndarray) -> bool:
    return is_binary(_as_numbers(values))


def _as_numbers(values: np.ndarray) -> np.ndarray:
    """Read True and False, or yes and no, as 1 and 0. Leave all else as it is."""
    if values.dtype.kind != "T" or values.ndim != 1 or len(np.unique(values)) > 9:
        return values
    if (values := without_missing_labels(values)[0]).dtype.kind != "T":
        return values
    pair = known_pair(names_in(values))
    return np.array([0, 1, np.nan])[by_name(values, pair, "labels")] if pair else values


def _siblings(table: Table, columns: tuple[str, ...]) -> list[str]:
    """List the other columns that are named as these are, but for the target: label_c beside label_a and label_b."""

    def pattern(name: str) -> tuple[str, ...]:
        subject = next(filter(None, (_subject(name, affix) for affix in (TRUE_AFFIX, *SCORE_AFFIXES))), "")
        return name.rpartition(subject)[::2] if subject else ()

    patterns = set(map(pattern, columns)) - {()}
    return [name for name in without(table, *columns) if pattern(name) in patterns]


def _signed_key(subject: str) -> str:
    """Keep CD4+ apart from CD4-, and <5 from >5."""
    return aliases.key(subject) + "".join(re.findall(r"[<>+#]|-$", subject))


def _subject(name: str, affix: str) -> str:
    """Return what is left of a name without one of these words at either end, or else nothing.

    >>> _subject("true_logP", TRUE_AFFIX), _subject("Price (predicted)", PREDICTED_AFFIX)
    ('logP', 'Price')
    """
    before = re.fullmatch(rf"(?:{affix})(?:[\W_](?:(?![<>+])[\W_])*|(?=\d))(.+?)[)\]]?", name.strip(), re.I)
    found = before or re.fullmatch(rf"(.+?[+#-]?)[\W_]+(?:{affix})[)\]]?", name.strip(), re.I)
    return found[1] if found else ""


def _by_subject(columns: Iterable[str], affix: str) -> dict[str, str]:
    """Two columns with the same subject, such as pred_a and pred_A, match nothing."""
    subjects = {name: _signed_key(_subject(name, affix)) for name in columns}
    counts = Counter(subjects.values())
    return {subject: name for name, subject in subjects.items() if subject and counts[subject] == 1}
