"""Work out which class each score column and each label stands for."""

from dataclasses import dataclass

import numpy as np

from bridge.errors import InputError, counted, some
from bridge.metrics.inputs import UNLABELLED, check_class_count
from bridge.metrics.scores import Scores
from bridge.predictions.labels import classes_called, known_pair, names_in, number_names, numbered, places_of
from bridge.predictions.names import is_integer
from bridge.predictions.reader import Outputs
from bridge.predictions.record import Doubt


@dataclass(frozen=True, eq=False)
class Classified:
    scores: Scores
    labels: np.ndarray | None
    class_names: tuple[str, ...]  # empty where the classes are only positions
    doubts: list[Doubt]


def classify(outputs: Outputs, dataset_classes: tuple[str, ...] = ()) -> Classified:
    """Number the file's classes. The dataset's names, if any, stand in where the file gives no order."""
    values, labels = outputs.values, outputs.labels
    listed = outputs.class_names or _names_from_columns(outputs)
    if len(set(listed)) < len(listed):
        raise InputError(f"The class names {some(listed, 12)} are not all different. Give each class its own name.")
    if outputs.kind == "classes":
        return _hard(outputs, listed, dataset_classes)
    n_classes = max(2, values.shape[1])
    doubts: list[Doubt] = []
    if not listed and labels is not None and labels.dtype.kind == "T":
        listed, doubts = _order_of_text_labels(outputs, names_in(labels), dataset_classes)
    if listed and len(listed) != n_classes:
        raise InputError(
            f"There are {counted(len(listed), 'class', 'classes')} ({some(listed)}), but the scores have "
            f"{counted(values.shape[1], 'column')}. Give one score column for each class."
        )
    suffixes = outputs.family.suffixes
    named = len(suffixes) > 1 and not all(map(is_integer, suffixes))
    if named and (order := places_of(listed, suffixes)) is not None and len(order):
        values = values[:, order]  # a column that names its class is that class, wherever the class is listed
    scores = Scores(values, outputs.kind, n_classes)
    if values.shape[1] == 1:
        scores, more = _oriented(scores, outputs, listed or dataset_classes)
        doubts += more
    if labels is not None:
        labels = numbered(labels, listed)
        if labels.max() >= n_classes:
            from_1 = ",".join(number_names(n_classes + 1)[1:]) if n_classes <= 10 else "1,2,3,..."
            raise InputError(
                f"The labels go up to {labels.max()}, but the scores have {counted(values.shape[1], 'column')}, for "
                f"the classes 0 to {n_classes - 1}. Save one column for each class; if the labels count from 1, list "
                f"them in column order (--class-names {from_1}, or Class names on the page)."
            )
    return Classified(scores, labels, listed, doubts + _disagreement(outputs, scores, listed))


def with_classes_swapped(scores: Scores) -> Scores:
    """Turn a single score of class 0 into scores of class 1. Taking 1 - p would round small ones to ties."""
    if scores.kind == "logits":
        return Scores(-scores.values, "logits", 2)
    p = scores.values.astype(np.float64).clip(0, 1)
    with np.errstate(divide="ignore"):
        return Scores(np.hstack([np.log(p), np.log1p(-p)]), "logits", 2)


def _names_from_columns(outputs: Outputs) -> tuple[str, ...]:
    suffixes, labels = outputs.family.suffixes, outputs.labels
    if len(suffixes) < 2 or not all(suffixes) or suffixes == number_names(len(suffixes)):
        return ()
    if suffixes != number_names(len(suffixes) + 1)[1:]:
        return suffixes
    # Columns that count from 1 are positions, unless the labels do too.
    if labels is None or labels.dtype.kind not in "iuf" or (labels == 0).any():
        return ()
    if not (labels >= len(suffixes)).any():
        raise InputError(
            f"The score columns count from 1, and the labels hold neither 0 nor {len(suffixes)}, so they could count "
            "from 0 or from 1. List the classes in column order (--class-names, or Class names on the page)."
        )
    return suffixes


def _order_of_text_labels(
    outputs: Outputs, words: tuple[str, ...], dataset: tuple[str, ...]
) -> tuple[tuple[str, ...], list[Doubt]]:
    if not words:
        raise InputError(
            "No row has a label. Check the labels, or ignore them (--labels none, or Columns on the page)."
        )
    if places_of(words, dataset) is not None and len(dataset) == max(2, outputs.values.shape[1]):
        message = (
            f"The scores do not say which column is which, so the dataset's order was assumed: {some(dataset, 12)}. "
            "If the model numbered them otherwise, list them (--class-names, or Class names on the page)."
        )
        return dataset, [Doubt("reading", message)] * (list(dataset) != sorted(dataset))
    scored = classes_called("".join(outputs.family.suffixes), words)
    if outputs.values.shape[1] == 1 and len(words) == 2 and len(scored) == 1 and not known_pair(words):
        return (next(word for word in words if word != scored[0]), scored[0]), []
    if outputs.values.shape[1] <= 2 and (pair := known_pair(words)):
        return pair, []
    if outputs.values.shape[1] == 1 and len(words) > 2:
        raise InputError(
            f"One score tells two classes apart, but the labels have {len(words)}: {some(words)}. Correct or empty "
            "the cells of the others. Rows with an empty label are left out."
        )
    if outputs.values.shape[1] == 1 and len(words) == 2:
        raise InputError(
            f"Is {outputs.family.columns[0]!r} the score of {words[0][:80]} or of {words[1][:80]}? List both classes, "
            "with that one last (--class-names, or Class names on the page)."
        )
    raise InputError(
        f"The labels are names ({some(words)}), and the scores do not say which column is which. List the classes "
        "in column order. For a single score, the class that it is the score of comes last "
        "(--class-names, or Class names on the page)."
    )


def _oriented(scores: Scores, outputs: Outputs, class_names: tuple[str, ...]) -> tuple[Scores, list[Doubt]]:
    """A single score is that of class 1, unless its name says otherwise."""
    suffix = "".join(outputs.family.suffixes)
    if suffix == "0" and not outputs.class_names and not outputs.family.is_nameless:
        message = (
            f"{outputs.family.columns[0]!r} is the only score, and was read as that of class 1. If it is the score of "
            "class 0, list that class last (--class-names 1,0, or Class names on the page)."
        )
        return scores, [Doubt("reading", message)]
    if not suffix or is_integer(suffix):
        first = suffix not in ("", "0") and not outputs.family.is_nameless and class_names[:1] == (suffix,)
    elif (place := places_of((suffix,), class_names)) is not None:
        first = place[0] == 0
    else:
        first = known_pair([suffix])[:1] == (suffix,)
    return with_classes_swapped(scores) if first else scores, []


def _hard(outputs: Outputs, listed: tuple[str, ...], dataset: tuple[str, ...]) -> Classified:
    columns = [outputs.values[:, 0], *([] if outputs.labels is None else [outputs.labels])]
    if not listed and (texts := [column for column in columns if column.dtype.kind == "T"]):
        words = names_in(*texts)
        if places_of(words, dataset) is not None:
            listed = dataset
        elif known_pair(words) or (len(texts) == 2 and len(words) < sum(len(names_in(text)) for text in texts)):
            listed = words
        elif len(texts) == 2:
            raise InputError(
                f"The predicted classes ({some(names_in(texts[0]), 3)}) and the labels ({some(names_in(texts[1]), 3)}) "
                "have no name in common. Spell the classes alike in both."
            )
        else:
            raise InputError(
                f"Some classes are given as names ({some(words)}) and others as numbers. List the names in the order "
                "of their numbers (--class-names, or Class names on the page)."
            )
    predicted = numbered(columns[0], listed, "predicted classes")
    labels = numbered(columns[1], listed) if len(columns) > 1 else None
    highest = int(max(predicted.max(), UNLABELLED if labels is None else labels.max()))
    if listed and highest >= len(listed):
        raise InputError(f"The class {highest} is past the {len(listed)} class names. Name every class, from 0.")
    n_classes = max(2, len(listed), highest + 1, 0 if listed else len(dataset))
    check_class_count(n_classes)
    values = np.where(predicted == UNLABELLED, np.nan, predicted)[:, None]
    listed = (*listed, f"not {listed[0]}") if len(listed) == 1 else listed
    return Classified(Scores(values, "classes", n_classes), labels, listed, [])


def _disagreement(outputs: Outputs, scores: Scores, listed: tuple[str, ...]) -> list[Doubt]:
    """Notice where the file's own predicted classes are not those that its scores give."""
    if outputs.hard is None or (outputs.hard.dtype.kind == "T" and not listed):
        return []
    try:
        theirs = numbered(outputs.hard, listed, "predicted classes")
    except InputError:
        return []  # the column is only kept for slicing
    if not (n := int(((theirs != scores.predicted) & (theirs >= 0) & (scores.predicted >= 0)).sum())):
        return []
    message = (
        f"The file's own predicted classes differ from those of its scores in {counted(n, 'row')}, as with another "
        "threshold. The scores were used; to score the classes, choose that column "
        "(--scores, or Columns on the page)."
    )
    return [Doubt("reading", message)]
