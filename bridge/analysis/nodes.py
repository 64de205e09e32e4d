"""Single nodes, pairs or graphs: a table of them, and ways to find them."""

import re

import numpy as np
import pandas as pd

from bridge.analysis.answers import answers
from bridge.analysis.features import MEASURED, id_column, own_columns
from bridge.analysis.pairing import rows_in
from bridge.core import InputError, Predictions, Scores, some
from bridge.core.validation import labelled_rows, usable_rows
from bridge.metrics.by_split import class_metrics


def node_table(run: Predictions, rows: np.ndarray) -> pd.DataFrame:
    """Describe these rows of the run, the worst first: the most confident mistakes, or the largest errors.

    The index is the row, and the first column the id. A cell is missing where a row has no label, no scores or no
    path to train.
    """
    rows = np.asarray(rows, dtype=np.int64)
    found = answers(run, rows)
    ids = run.ids[rows] if run.ids.ndim == 1 else run.id_texts(rows)
    columns = {id_column(run): _plain(ids), "split": _split_names(run, rows), **found.columns}
    for name, feature in MEASURED.items():
        if name != "confidence" and feature.applies(run):
            values = feature.values(run)[rows]
            values = np.where(np.isinf(values), np.nan, values) if values.dtype.kind == "f" else values
            columns[name] = pd.array(values, dtype="Int64") if feature.counts else values
    columns |= {name: _plain(values[rows]) for name, values in own_columns(run).items()}
    table = pd.DataFrame(columns, index=rows)
    return table.iloc[np.lexsort((rows, *found.order))]


def unlabelled_rows(run: Predictions) -> np.ndarray:
    """Return the rows that have a prediction, but that no figure can count."""
    return np.flatnonzero(~labelled_rows(run.labels) & usable_rows(run.scores.values))


def rows_in_cell(run: Predictions, split: str, true: int, predicted: int) -> np.ndarray:
    """Return the rows behind one cell of the confusion matrix."""
    rows, metrics = rows_in(run, split), class_metrics(run)[split]
    return rows[(metrics.labels == true) & (metrics.scores.predicted == predicted)]


def find_node(run: Predictions, text: str) -> int:
    """Return the first row whose id was typed. A pair can be written as 3 7, 3,7 or 3->7."""
    ids = run.id_texts()
    for spelling in (text, text.strip(), " → ".join(re.split(r"\s*(?:,|-?>|→|\s)\s*", text.strip()))):
        if len(rows := np.flatnonzero(ids == spelling)):
            return int(rows[0])
    raise InputError(f"There is no {run.task.noun} {text[:80]!r}.", f"Give one of the ids, which are {some(ids, 3)}.")


def class_probabilities(run: Predictions, row: int) -> np.ndarray:
    """Return one row's (n_classes,) probabilities: all NaN if the scores have none, or the file left it out."""
    check_row(run, row)
    scores = run.scores.take(np.array([row]))
    if run.task.kind == "multilabel" and scores.has_probabilities:
        return np.exp(Scores(scores.values.T, scores.kind, 2).log_probabilities[:, 1])
    if not scores.has_probabilities or scores.predicted[0] < 0:
        return np.full(run.n_classes, np.nan)
    return np.exp(scores.log_probabilities[0])


def check_row(run: Predictions, row: int) -> None:
    if not 0 <= row < len(run.labels):
        raise InputError(f"There is no row {row}.", f"Choose one from 0 to {len(run.labels) - 1:,}.")


def _split_names(run: Predictions, rows: np.ndarray) -> np.ndarray:
    """Name each row's split, or all of them where splits overlap."""
    splits, codes = run.splits | {"train": run.train_nodes}, np.zeros(len(run.labels), dtype=np.uint8)
    for bit, members in enumerate(splits.values()):
        codes[members] |= 1 << bit
    names = [", ".join(one for bit, one in enumerate(splits) if code >> bit & 1) for code in range(2 ** len(splits))]
    return np.array([name or None for name in names], dtype=object)[codes[rows]]


def _plain(values: np.ndarray) -> np.ndarray:
    """Convert the two types that pandas cannot sort or show."""
    if values.dtype == np.float16:
        return values.astype(np.float32)
    return values.astype(object) if values.dtype.kind == "T" else values
