"""Single nodes, pairs or graphs: a table of what was true and what was predicted, and ways to find them."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bridge.analysis.features import id_column, measured, own_columns, score_columns
from bridge.analysis.pairing import rows_in
from bridge.core import NO_ROWS, UNLABELLED, AmbiguousError, MissingError, Predictions, Scores, some
from bridge.core.validation import labelled_rows, usable_rows
from bridge.metrics.by_split import class_metrics, metrics_on
from bridge.metrics.multilabel import MultilabelMetrics

# The columns, and the keys for np.lexsort that put the worst rows first and the unknown last.
Answers = tuple[dict[str, Any], tuple[np.ndarray, ...]]


def node_table(run: Predictions, rows: np.ndarray) -> pd.DataFrame:
    """Describe these rows of the run, the worst first: the most confident mistakes, or the largest errors.

    The index is the row, and the first column the id. A cell is missing where a row has no label, no scores or no
    path to train.
    """
    rows = np.asarray(rows, dtype=np.int64)
    answered, order = answers(run, rows)
    ids = run.ids[rows] if run.ids.ndim == 1 else run.id_texts(rows)
    columns = {id_column(run): _plain(ids), "split": _split_names(run, rows), **answered}
    for name, feature in measured(run).items():
        if name != "confidence":
            values = feature.values(run)[rows]
            values = np.where(np.isinf(values), np.nan, values) if values.dtype.kind == "f" else values
            columns[name] = pd.array(values, dtype="Int64") if feature.counts else values
    columns |= {name: _plain(values[rows]) for name, values in own_columns(run).items()}
    table = pd.DataFrame(columns, index=rows)
    return table.iloc[np.lexsort((rows, *order))]


def unlabelled_rows(run: Predictions) -> np.ndarray:
    """Return the rows that have a prediction, but that no metric can count."""
    return np.flatnonzero(~labelled_rows(run.labels) & usable_rows(run.scores.values))


def rows_in_cell(run: Predictions, split: str, true: int, predicted: int) -> np.ndarray:
    """Return the rows behind one cell of the confusion matrix."""
    rows, metrics = rows_in(run, split), class_metrics(run)[split]
    return rows[(metrics.labels == true) & (metrics.scores.predicted == predicted)]


def find_node(run: Predictions, text: str) -> int:
    """Return the row whose id was typed. A pair can be written as 3 7, 3,7 or 3->7, and its second row as 3,7#2."""
    ids = run.id_texts()
    if len(rows := _rows_named(ids, text)):
        return _one_of(run, rows)
    name, _, number = text.strip().rpartition("#")
    if run.ids.ndim == 2 and number.isdecimal() and 0 < int(number[:18]) <= len(rows := _rows_named(ids, name)):
        return int(rows[int(number) - 1])
    raise MissingError(f"There is no {run.task.noun} {text[:80]!r}.", f"Give one of the ids, which are {some(ids, 3)}.")


def row_name(run: Predictions, row: int) -> str:
    """Write what `find_node` reads as this row."""
    name = str(run.id_texts(np.array([row]))[0])
    if run.ids.ndim == 1 or (is_same := (run.ids == run.ids[row]).all(axis=1)).sum() == 1:
        return name
    return f"{name} #{is_same[: row + 1].sum()}"


def _rows_named(ids: np.ndarray, text: str) -> np.ndarray:
    spellings = (text, text.strip(), " → ".join(re.split(r"\s*(?:,|-?>|→|\s)\s*", text.strip())))
    return next((rows for spelling in spellings if len(rows := np.flatnonzero(ids == spelling))), NO_ROWS)


def _one_of(run: Predictions, rows: np.ndarray) -> int:
    """A pair that comes again may have another label or score each time."""
    first = np.full(len(rows), rows[0])
    if all(np.allclose(of[rows], of[first], 1e-5, 0, equal_nan=True) for of in (run.labels, run.scores.values)):
        return int(rows[0])
    name, splits = run.id_texts(rows)[0], _split_names(run, rows)
    choices = [f"#{i} ({split or 'no split'})" for i, split in enumerate(splits, 1)]
    raise AmbiguousError(
        f"The pair {name} has {len(rows):,} rows, whose labels or scores differ: {some(choices, 10)}.",
        f"Add the number of one, as in '{name} #{len(rows)}'.",
    )


def class_probabilities(run: Predictions, row: int) -> np.ndarray:
    """Return one row's (n_classes,) probabilities: all NaN if the scores have none, or the file left it out."""
    scores = run.scores.take(np.array([row]))
    if run.task.kind == "multilabel" and scores.has_probabilities:
        return np.exp(Scores(scores.values.T, scores.kind, 2).log_probabilities[:, 1])
    if not scores.has_probabilities or scores.predicted[0] < 0:
        return np.full(run.n_classes, np.nan)
    return np.exp(scores.log_probabilities[0])


def _split_names(run: Predictions, rows: np.ndarray) -> np.ndarray:
    """Name each row's split, or all of them where splits overlap."""
    splits, codes = run.splits | {"train": run.train_nodes}, np.zeros(len(run.labels), dtype=np.uint8)
    for bit, members in enumerate(splits.values()):
        codes[members] |= 1 << bit
    names = [", ".join(name for i, name in enumerate(splits) if code >> i & 1) for code in range(2 ** len(splits))]
    return np.array([name or None for name in names], dtype=object)[codes[rows]]


def _plain(values: np.ndarray) -> np.ndarray:
    """Convert the two types that pandas cannot sort or show."""
    if values.dtype == np.float16:
        return values.astype(np.float32)
    return values.astype(object) if values.dtype.kind == "T" else values


def answers(run: Predictions, rows: np.ndarray) -> Answers:
    describe = {"classification": _classes, "regression": _values, "multilabel": _label_sets}[run.task.kind]
    return describe(run, rows)


def _classes(run: Predictions, rows: np.ndarray) -> Answers:
    scores, labels = run.scores.take(rows), run.labels[rows]
    predicted = scores.predicted
    right, unknown = labels == predicted, (labels == UNLABELLED) | (predicted < 0)
    names = np.array([*run.class_names, None], dtype=object)  # -1 picks the last
    columns = {"true": names[labels], "predicted": names[predicted], "right": pd.arrays.BooleanArray(right, unknown)}
    confidence = np.zeros(len(rows))
    if scores.kind == "scores":
        columns["score"] = scores.values[:, 0]
        # Without a threshold, the highest scores come first.
        confidence = scores.ranking[1] if scores.needs_threshold else np.abs(scores.ranking[1] - scores.cut)
    elif scores.ranks:
        confidence = np.where(predicted < 0, np.nan, np.exp(scores.log_probabilities[np.arange(len(rows)), predicted]))
        first = np.exp(scores.log_probabilities[:, 1]) if run.n_classes == 2 else confidence
        if (scores.kind, scores.values.shape[1]) == ("probabilities", 1):
            first = scores.values[:, 0]  # with the user's own digits
        columns |= dict(zip(score_columns(run), (first, scores.values[:, 0]), strict=False))
    return columns, (-confidence, right & ~unknown, unknown)


def _values(run: Predictions, rows: np.ndarray) -> Answers:
    true, predicted = run.labels[rows].astype(np.float64), run.scores.values[rows].astype(np.float64)
    errors = row_errors(run, rows)
    if run.n_classes == 1:
        columns = {"true": true[:, 0], "predicted": predicted[:, 0], "residual": (true - predicted)[:, 0]}
        return columns | {"error": errors}, (-errors,)
    columns = {"error": errors}
    for j, name in enumerate(run.class_names):
        columns |= {f"true {name}": true[:, j], f"predicted {name}": predicted[:, j]}
    return columns, (-errors,)


def _label_sets(run: Predictions, rows: np.ndarray) -> Answers:
    metrics = MultilabelMetrics(run.scores.take(rows), run.labels[rows])
    n_wrong = (metrics.labelled & (metrics.predicted != metrics.labels)).sum(axis=1)
    unscored = np.isnan(metrics.scores.values).all(axis=1) | metrics.scores.needs_threshold
    unlabelled = ~metrics.labelled.any(axis=1)
    unknown = unscored | unlabelled
    columns = {
        "true": np.where(unlabelled, np.array(None), _listed(metrics.labels == 1, run.class_names)),
        "predicted": np.where(unscored, np.array(None), _listed(metrics.predicted, run.class_names)),
        "right": pd.arrays.BooleanArray(n_wrong == 0, unknown),
        "wrong labels": pd.arrays.IntegerArray(n_wrong, unknown),
    }
    return columns, (-n_wrong, unknown)


def row_errors(run: Predictions, rows: np.ndarray) -> np.ndarray:
    """Return how wrong any rows of a regression or multi-label run are: NaN without a label or without scores."""
    return np.where(np.isnan(run.scores.values[rows]).all(axis=1), np.nan, metrics_on(run, rows).item_errors)


def _listed(chosen: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """Spell eight labels at a time, from a table of the 256 ways in which they can be chosen."""
    texts = np.full(len(chosen), "", dtype=object)
    for i, codes in enumerate(np.packbits(chosen, axis=1, bitorder="little").T):
        eight = list(enumerate(names[8 * i : 8 * i + 8]))
        ways = ["".join(f", {name}" for bit, name in eight if code >> bit & 1) for code in range(256)]
        texts += np.array(ways, dtype=object)[codes]
    return np.array([text[2:] or "(none)" for text in texts], dtype=object)
