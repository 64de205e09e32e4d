"""Work out which class each score column and each label stands for."""

from dataclasses import dataclass, replace
from difflib import SequenceMatcher

import numpy as np

from bridge.core import (
    UNLABELLED,
    AmbiguousError,
    Diagnostic,
    InputError,
    MismatchError,
    MissingError,
    Scores,
    counted,
    some,
)
from bridge.core.targets import number_names
from bridge.core.task import LINK_CLASSES
from bridge.core.text import is_integer
from bridge.core.validation import check_class_count
from bridge.io import aliases
from bridge.io.labels import (
    by_name,
    classes_called,
    code_names,
    denied_first,
    filled_in_order,
    known_pair,
    loosely,
    matched_places,
    names_in,
    numbered,
    places_of,
)
from bridge.io.missing import without_missing_labels
from bridge.io.predictions.fit import CLEAR, MIN_ROWS, class_fit, order_fits, order_is_refuted
from bridge.io.predictions.reader import Outputs

_OPPOSITES = {"fake": "real", "absent": "present", "decoy": "true", "sampled": "observed"}
_ORDER_HINT = "List the classes in column order. For a single score, the class that it is the score of comes last."


@dataclass(frozen=True, eq=False)
class Classified:
    scores: Scores
    labels: np.ndarray | None
    class_names: tuple[str, ...]  # empty where the classes are only positions
    warnings: list[Diagnostic]
    notes: tuple[str, ...] = ()
    is_in_datasets_order: bool = False  # the scores name its classes, however the file numbers its labels


def classify(
    outputs: Outputs, dataset_classes: tuple[str, ...] = (), dataset_labels: np.ndarray | None = None
) -> Classified:
    """Number the file's classes. The dataset's names, and its labels of these rows, stand in for the file's."""
    found = _classify(outputs, dataset_classes, dataset_labels)
    is_order_free = found.scores.values.shape[1] == 2 or not found.scores.ranks
    if dataset_classes or outputs.class_names or not is_order_free or outputs.labels is None:
        return found
    is_reversed = outputs.labels.dtype.kind == "T" and denied_first(found.class_names) == found.class_names[::-1]
    if not is_reversed or found.labels is None:
        return found
    # Precision and recall are those of class 1, which is fraud and not `not fraud`, however those sort.
    values = found.scores.values[:, ::-1] if found.scores.ranks else 1 - found.scores.values
    labels = np.where(found.labels == UNLABELLED, UNLABELLED, 1 - found.labels)
    return Classified(replace(found.scores, values=values), labels, found.class_names[::-1], found.warnings)


def classify_pairs(outputs: Outputs) -> tuple[Classified, bool]:
    """Say also whether they are links. Two classes are, unless nothing says which of them is the true pair."""
    labels = outputs.labels
    is_text = labels is not None and labels.dtype.kind == "T"
    if labels is not None and is_text and not outputs.class_names:
        words = names_in(labels)
        class_names = _denial(words) if places_of(words, LINK_CLASSES) is None else LINK_CLASSES
        outputs = replace(outputs, class_names=class_names)
    found = classify(outputs)
    listed = found.class_names
    if found.scores.n_classes == 2:
        if listed in ((), ("0", "1"), ("-1", "1")) or known_pair(listed) == listed:
            return replace(found, class_names=LINK_CLASSES), True
        is_numbered = not is_text and not all(map(is_integer, listed))
        if is_numbered or outputs.class_names or (outputs.values.shape[1] == 1 and found.scores.ranks):
            return found, True
    if outputs.groups is not None and found.scores.n_classes == 2:
        raise InputError(
            "Links are ranked within groups, but nothing says which of the two classes is the true pair.",
            "List them, with the true pairs last, or ignore the groups.",
            options=["--class-names", "--groups none"],
        )
    return found, False


def _denial(words: tuple[str, ...]) -> tuple[str, ...]:
    """Return two words with the one that means no link first, or else nothing.

    >>> _denial(("real", "fake")), _denial(("friend", "rival"))
    (('fake', 'real'), ())
    """
    orders = (words, words[::-1]) if len(words) == 2 else ()
    opposed = (order for order in orders if _OPPOSITES.get(aliases.key(order[0])) == aliases.key(order[1]))
    return denied_first(words) or next(opposed, ())


def _classify(outputs: Outputs, dataset_classes: tuple[str, ...], dataset_labels: np.ndarray | None) -> Classified:
    labels = outputs.labels
    listed = outputs.class_names or _names_from_columns(outputs)
    if len(set(listed)) < len(listed):
        raise InputError(f"The class names {some(listed, 12)} are not all different.", "Give each class its own name.")
    if outputs.kind == "classes":
        return _hard(outputs, listed, dataset_classes)
    scores = Scores(outputs.values, outputs.kind, max(2, outputs.values.shape[1]))
    is_assumed = False
    if not listed and labels is not None and labels.dtype.kind == "T":
        listed, is_assumed = _order_of_text_labels(outputs, names_in(labels), dataset_classes)
    elif not listed and labels is not None:
        listed = _order_of_codes(scores, labels, dataset_classes)
        is_assumed = bool(listed)
    if listed and len(listed) != scores.n_classes:
        raise MismatchError(
            f"There are {counted(len(listed), 'class', 'classes')} ({some(listed)}), but the scores have "
            f"{counted(scores.values.shape[1], 'column')}.",
            "Give one score column for each class.",
        )
    if outputs.class_names:
        scores = _in_listed_order(scores, outputs.score_columns.suffixes, listed)
    if labels is not None:
        if listed and listed == outputs.score_columns.suffixes and not outputs.class_names:
            scores, labels, listed = _by_named_columns(scores, labels, listed)
        else:
            labels = numbered(labels, listed)
        _check_labels_have_columns(scores, labels)
    is_named = False
    if scores.values.shape[1] == 1:
        suffix = "".join(outputs.score_columns.suffixes)
        borrowed = () if listed or (labels is not None and is_integer(suffix)) else dataset_classes
        is_named = bool(suffix) and len(classes_called(suffix, borrowed)) == 1
        truth = dataset_labels if labels is None else labels
        scores = _oriented(scores, outputs, listed or borrowed, truth)
        is_open = not listed and (suffix,) == dataset_classes[:1] == ("1",)  # a script may number 1 and 2 from 0
        if is_open and truth is not None and class_fit(scores, truth)[1, 1] < CLEAR:
            raise _whose_score(outputs.score_columns.columns[0], dataset_classes)
    if is_assumed and labels is not None and not order_fits(scores, labels):
        raise _order_needed(
            f"The scores do not say which column is which, and do not fit the order {some(listed, 12)}."
        )
    if labels is not None and dataset_labels is None:
        _check_no_class_was_dropped(outputs, scores, labels)
    return Classified(scores, labels, listed, _disagreement(outputs, scores, listed), is_in_datasets_order=is_named)


def _in_listed_order(scores: Scores, suffixes: tuple[str, ...], listed: tuple[str, ...]) -> Scores:
    """A column that names its class is that class, wherever the class is listed. The others keep their order."""
    if len(suffixes) != len(listed) or all(map(is_integer, suffixes)):
        return scores
    order = filled_in_order(matched_places(listed, suffixes))
    return replace(scores, values=scores.values[:, order])


def _order_of_codes(scores: Scores, labels: np.ndarray, dataset: tuple[str, ...]) -> tuple[str, ...]:
    """Labels such as 10, 20 and 30 take the columns in rising order, as scikit-learn gives them."""
    codes, k = code_names(labels), scores.n_classes
    if not codes or set(codes) <= set(number_names(k)):
        return ()
    if len(dataset) == k and set(codes) <= set(dataset):
        return dataset
    # Where 1 is among them, it may be class 1 beside a code for unknown. Only a fit in many columns rules that out.
    has_position = bool(set(codes) & set(number_names(k)))
    is_open = has_position and (scores.values.shape[1] == 1 or len(labels) < MIN_ROWS)
    return codes if len(codes) == k and not is_open else ()


def _by_named_columns(
    scores: Scores, labels: np.ndarray, listed: tuple[str, ...]
) -> tuple[Scores, np.ndarray, tuple[str, ...]]:
    """Match the labels with the columns' own names. Numbers beside names that are no numbers are positions."""
    n_numbered = sum(map(is_integer, listed))
    if labels.dtype.kind == "T":
        listed = _with_odd_name_paired(scores, labels, listed)
    elif 0 < n_numbered < len(listed) and (found := _by_numbers_among_names(scores, labels, listed)):
        return found
    classes = numbered(labels, listed)
    if labels.dtype.kind != "T" and n_numbered < len(listed):
        is_code = classes.max() >= len(listed) and len(codes := code_names(labels)) == len(listed)
        classes = by_name(labels, codes, "labels") if is_code else classes
        if not order_fits(scores, classes) if is_code else order_is_refuted(scores, classes):
            message = f"The labels are numbers, and do not fit the score columns in the order {some(listed, 12)}."
            raise _order_needed(message, "List the columns' classes in the order of their numbers.")
    return scores, classes, listed


def _with_odd_name_paired(scores: Scores, labels: np.ndarray, listed: tuple[str, ...]) -> tuple[str, ...]:
    """Where all other names match, the last label has the last column, if they are spelt alike or go together."""
    words = tuple(word for word in names_in(labels) if word.lower() not in ("na", "none") or word in listed)
    places = matched_places(words, listed)
    if len(words) != len(listed) or (places < 0).sum() != 1:
        return listed
    word, column = words[places.argmin()], int(filled_in_order(places)[places.argmin()])
    renamed = (*listed[:column], word, *listed[column + 1 :])
    is_alike = SequenceMatcher(None, loosely(word)[:80], loosely(listed[column])[:80]).ratio() >= 0.6
    return renamed if is_alike or class_fit(scores, numbered(labels, renamed))[column, column] > CLEAR else listed


def _by_numbers_among_names(
    scores: Scores, labels: np.ndarray, listed: tuple[str, ...]
) -> tuple[Scores, np.ndarray, tuple[str, ...]] | None:
    """Beside logit_1 and logit_other, the label 1 has its own column, and one other label has the other."""
    words = tuple(sorted(names_in(labels), key=lambda word: (len(word), word)))
    places = matched_places(words, listed)
    free = [i for i in range(len(listed)) if i not in places]
    if (places < 0).any():
        if (places < 0).sum() != 1 or len(free) != 1:
            return None
        places[places < 0], free = free[0], []
    order = [*places.tolist(), *free]
    if free and all(int(word) == place for word, place in zip(words, places, strict=True)):
        order = list(range(len(listed)))
    class_of_word = np.array([*map(order.index, places), UNLABELLED], dtype=np.int64)
    classes = class_of_word[by_name(labels, words, "labels")]
    scores = replace(scores, values=scores.values[:, order])
    return None if order_is_refuted(scores, classes) else (scores, classes, tuple(listed[i] for i in order))


def _check_labels_have_columns(scores: Scores, labels: np.ndarray) -> None:
    if labels.max() < scores.n_classes:
        return
    found = [str(label) for label in np.unique(labels[labels >= 0])]
    example = ",".join(found if len(found) == scores.n_classes else number_names(scores.n_classes + 1)[1:])
    raise MismatchError(
        f"The labels go up to {labels.max()}, but the scores have {counted(scores.values.shape[1], 'column')}, for "
        f"the classes 0 to {scores.n_classes - 1}.",
        "Save one column for each class. If the labels are numbered otherwise, list them in column order. If "
        f"{labels.max()} means unlabelled, say so.",
        options=[f"--class-names {example if len(example) < 40 else '1,2,3,...'}", f"--missing {labels.max()}"],
    )


def _check_no_class_was_dropped(outputs: Outputs, scores: Scores, labels: np.ndarray) -> None:
    """With the labels -1, 0 and 1 beside three columns, -1 is likely a class."""
    if len(outputs.dropped_codes) != 1 or outputs.class_names or scores.values.shape[1] < 3:
        return
    (unused,) = np.nonzero(np.bincount(labels[labels >= 0], minlength=scores.n_classes) == 0)
    is_named = any(suffix and not is_integer(suffix) for suffix in outputs.score_columns.suffixes)
    if len(unused) == 1 and not is_named and len(labels) >= MIN_ROWS and (scores.predicted == unused[0]).mean() >= 0.1:
        (code,) = outputs.dropped_codes
        raise AmbiguousError(
            f"The model often predicts a class that no row has, so the label {code} could be a class or mean "
            "unlabelled.",
            "If it means unlabelled, say so. Otherwise list the classes in column order.",
            options=[f"--missing={code}", "--class-names"],
        )


def _names_from_columns(outputs: Outputs) -> tuple[str, ...]:
    suffixes, labels = outputs.score_columns.suffixes, outputs.labels
    if len(suffixes) < 2 or not all(suffixes) or suffixes == number_names(len(suffixes)):
        return ()
    if suffixes != number_names(len(suffixes) + 1)[1:]:
        return suffixes
    # Columns that count from 1 are positions, unless the labels do too.
    if labels is None or labels.dtype.kind not in "iuf" or (labels == 0).any():
        return ()
    if not (labels >= len(suffixes)).any():
        message = f"The score columns count from 1, and the labels hold neither 0 nor {len(suffixes)}"
        raise _order_needed(f"{message}, so they could count from 0 or from 1.", "List the classes in column order.")
    return suffixes


def _order_of_text_labels(
    outputs: Outputs, words: tuple[str, ...], dataset: tuple[str, ...]
) -> tuple[tuple[str, ...], bool]:
    """Return the classes in column order, and whether that order is only assumed."""
    if not words:
        raise MissingError("No row has a label.", "Check the labels, or ignore them.", options=["--labels none"])
    if places_of(words, dataset) is not None and len(dataset) == max(2, outputs.values.shape[1]):
        return dataset, True
    scored = classes_called("".join(outputs.score_columns.suffixes), words)
    if outputs.values.shape[1] == 1 and len(words) == 2 and len(scored) == 1 and not known_pair(words):
        return (next(word for word in words if word != scored[0]), scored[0]), False
    if outputs.values.shape[1] <= 2 and (pair := known_pair(words)):
        return pair, False
    if outputs.values.shape[1] == 1 and len(words) > 2:
        raise MismatchError(
            f"One score tells two classes apart, but the labels have {len(words)}: {some(words)}.",
            "Correct or empty the cells of the others, or list those that mean unlabelled.",
            options=["--missing"],
        )
    if outputs.values.shape[1] == 1 and len(words) == 2:
        raise _whose_score(outputs.score_columns.columns[0], words)
    raise _order_needed(f"The labels are names ({some(words)}), and the scores do not say which column is which.")


def _order_needed(message: str, hint: str = _ORDER_HINT) -> AmbiguousError:
    return AmbiguousError(message, hint, options=["--class-names"])


def _whose_score(column: str, class_names: tuple[str, ...]) -> AmbiguousError:
    first, second = class_names if len(class_names) == 2 else ("class 0", "class 1")
    message = f"Is {column!r} the score of {first[:80]} or of {second[:80]}?"
    return _order_needed(message, "List both classes, with that one last.")


def _oriented(scores: Scores, outputs: Outputs, class_names: tuple[str, ...], labels: np.ndarray | None) -> Scores:
    """A single score is that of class 1, unless its name says otherwise. Where the name is unclear, the labels must."""
    group = outputs.score_columns
    suffix, name = "" if group.is_nameless else "".join(group.suffixes), group.columns[0]
    called = classes_called(suffix, class_names) if suffix and suffix != "0" else []
    if len(called) == 1:
        return scores.swapped() if called[0] == class_names[0] else scores
    if pair := known_pair([suffix]):
        return scores.swapped() if pair[0] == suffix else scores
    is_named = not all(map(is_integer, class_names)) and not known_pair(class_names)
    if labels is None or outputs.class_names or suffix == "1" or not (suffix or group.guessed or is_named):
        return scores
    found = class_fit(scores, labels)[1, 1]  # standard errors by which the score is higher in class 1
    if suffix == "0" and found < -CLEAR:
        return scores.swapped()
    if group.may_be_summary and not group.is_called_a_probability and scores.kind == "scores" and found < CLEAR:
        raise group.only_output("it does not rise with the labels")
    if found < (CLEAR if suffix == "0" else -CLEAR):
        raise _whose_score(name, class_names)
    return scores


def _hard_codes(outputs: Outputs, columns: list[np.ndarray], dataset: tuple[str, ...]) -> tuple[str, ...]:
    """Name classes such as 10, 20 and 30 by their numbers, so that the numbers between them are no classes."""
    predicted, labels = columns[0], columns[-1]
    is_signed = all(np.isin(column, (-1, 0, 1)).all() and (column == -1).any() for column in columns)
    if "-1" in outputs.dropped_codes and is_signed and not outputs.splits and ((predicted == -1) & (labels >= 0)).any():
        raise AmbiguousError(
            "Both the labels and the predicted classes hold -1.",
            "If it is a class, say that no label is missing. Otherwise predict a class for each labelled row.",
            options=["--missing none"],
        )
    codes = code_names(*columns)
    if not dataset:
        return codes
    found = set(names_in(*columns))
    are_positions = found <= set(number_names(len(dataset)))
    if found <= set(dataset) and dataset != number_names(len(dataset)):
        if are_positions and outputs.labels is None:
            message = (
                f"The predicted classes ({some(sorted(found))}) could be the dataset's own numbers or count from 0."
            )
            raise _order_needed(message, "List the numbers that the model gives its classes.")
        return dataset
    return codes if outputs.labels is not None and not are_positions else ()


def _hard(outputs: Outputs, listed: tuple[str, ...], dataset: tuple[str, ...]) -> Classified:
    columns = [outputs.values[:, 0], *([] if outputs.labels is None else [outputs.labels])]
    if not listed and (texts := [column for column in columns if column.dtype.kind == "T"]):
        words = names_in(*texts)
        if places_of(words, dataset) is not None:
            listed = dataset
        elif known_pair(words) or (len(texts) == 2 and len(words) < sum(len(names_in(text)) for text in texts)):
            listed = words
        elif len(texts) == 2:
            raise MismatchError(
                f"The predicted classes ({some(names_in(texts[0]), 3)}) and the labels "
                f"({some(names_in(texts[1]), 3)}) have no name in common.",
                "Spell the classes alike in both.",
            )
        else:
            message = f"Some classes are given as names ({some(words)}) and others as numbers."
            raise _order_needed(message, "List the names in the order of their numbers.")
    elif not listed:
        if outputs.labels is not None:
            columns[0] = without_missing_labels(columns[0], names_in(outputs.labels))[0]
        listed = _hard_codes(outputs, columns, dataset)
    predicted = numbered(columns[0], listed, "predicted classes")
    labels = numbered(columns[1], listed) if len(columns) > 1 else None
    highest = int(max(predicted.max(), UNLABELLED if labels is None else labels.max()))
    if listed and highest >= len(listed):
        raise MismatchError(f"The class {highest} is past the {len(listed)} class names.", "Name every class, from 0.")
    n_classes = max(2, len(listed), highest + 1, 0 if listed else len(dataset))
    check_class_count(n_classes)
    values = np.where(predicted == UNLABELLED, np.nan, predicted)[:, None]
    listed = (*listed, f"not {listed[0]}") if len(listed) == 1 else listed
    is_named = columns[0].dtype.kind == "T" and columns[-1].dtype.kind != "T" and not outputs.class_names
    scores = Scores(values, "classes", n_classes)
    return Classified(scores, labels, listed, [], is_in_datasets_order=is_named and listed == dataset)


def _disagreement(outputs: Outputs, scores: Scores, listed: tuple[str, ...]) -> list[Diagnostic]:
    """Notice where the file's own predicted classes are not those that its scores give."""
    hard = outputs.columns.get(outputs.score_columns.hard or "")
    if hard is None or scores.kind == "scores" or (hard.dtype.kind == "T" and not listed):
        return []
    try:
        theirs = numbered(hard, listed, "predicted classes")
    except InputError:
        return []  # the column is only kept for slicing
    if not (n := int(((theirs != scores.predicted) & (theirs >= 0) & (scores.predicted >= 0)).sum())):
        return []
    if order_is_refuted(scores, theirs) if len(theirs) >= MIN_ROWS else n == len(theirs):
        raise AmbiguousError(
            "The file's own predicted classes go against its scores, so those may be in another order, or be "
            "distances.",
            "List the classes in column order, or choose the column to score.",
            options=["--class-names", "--scores"],
        )
    differ = f"The file's own predicted classes differ from those of its scores in {counted(n, 'row')}"
    message = f"{differ}, as with another threshold. The scores were used."
    return [Diagnostic("reading", message, "To score the classes, choose that column.", ("--scores",))]
