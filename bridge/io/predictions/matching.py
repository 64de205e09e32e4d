"""Match a file's classes with a dataset's, by the labels of their nodes, by name or by position."""

import numpy as np

from bridge.core import UNLABELLED, AmbiguousError, Diagnostic, MismatchError, Scores, counted, some
from bridge.core.targets import number_names
from bridge.core.text import is_integer
from bridge.io.labels import filled_in_order, matched_places, places_of
from bridge.io.predictions.classes import Classified
from bridge.io.predictions.fit import order_fits


def match_classes(
    file: Classified, labels: np.ndarray, class_names: tuple[str, ...], file_name: str, dataset: str
) -> Classified:
    """Renumber as the dataset does, whose `labels`, one for each of the file's rows, and `class_names` are given."""
    _check_class_count(file.scores, labels, len(class_names), file_name, dataset)
    by_name = places_of(file.class_names, class_names) if file.class_names else None
    places = np.full(file.scores.n_classes, -1)  # the dataset's number for each class whose name matches
    if len(file.class_names) == len(class_names) and not all(map(is_integer, file.class_names)):  # 1, 2 is not 0, 1
        places = matched_places(file.class_names, class_names)
    target = filled_in_order(places) if by_name is None else by_name  # the dataset's number for each class
    notes, warnings, seen = [], [], {}
    if file.labels is not None:
        seen = _pairs(file.labels, labels, file_name, dataset)
        if n := int(((file.labels == UNLABELLED) != (labels == UNLABELLED)).sum()):
            notes.append(f"labels of {dataset} used for {counted(n, 'row')} that only one of the two labels")
    if not file.is_in_datasets_order and any(target[theirs] != ours for theirs, ours in seen.items()):
        target = _completed(seen, len(target), len(class_names), file_name, dataset)
        notes.append(f"classes renumbered to match the labels of {dataset}")
        if by_name is not None and class_names != number_names(len(class_names)):
            message = f"The file and {dataset} give the same names to different classes. Those of {dataset} are shown."
            warnings.append(Diagnostic("reading", message))
    elif file.class_names and by_name is None:
        unmatched = [i for i in np.flatnonzero(places < 0) if i not in seen]
        pairs = some((f"{file.class_names[i]} as {class_names[target[i]]}" for i in np.flatnonzero(places < 0)), 4)
        if len(unmatched) > 1 and not order_fits(_renumbered(file.scores, target, len(class_names)), labels):
            raise AmbiguousError(
                f"The classes in {file_name} are not named as those of {dataset} ({some(class_names, 12)}), and do "
                f"not fit them by position ({pairs}).",
                "List the dataset's names in the order of the file's columns.",
                options=["--class-names"],
            )
        if unmatched:
            notes.append(f"classes read as those of {dataset}: {pairs}")
    elif (target != np.arange(len(target))).any():
        notes.append(f"classes reordered by name to match {dataset}")
    if class_names == number_names(len(file.class_names)):  # the dataset has no names of its own
        class_names = tuple(file.class_names[i] for i in np.argsort(target)) if by_name is None else class_names
    return Classified(_renumbered(file.scores, target, len(class_names)), labels, class_names, warnings, tuple(notes))


def _check_class_count(scores: Scores, labels: np.ndarray, n_classes: int, file_name: str, dataset: str) -> None:
    if scores.n_classes == n_classes or (not scores.ranks and scores.n_classes < n_classes):
        return
    found = counted(scores.values.shape[1], "score column") if scores.ranks else f"{scores.n_classes} classes"
    hint = "Check the dataset, and save the model's last layer, with one column for each class."
    if not scores.ranks:
        hint = "Check the dataset, and number the classes from 0."
    elif scores.n_classes == n_classes - 1 and not (labels == 0).any():
        hint = "No node has the class 0: if the dataset's labels count from 1, subtract 1 from them."
    raise MismatchError(f"{file_name} has {found}, but {dataset} has {n_classes:,} classes.", hint)


def _pairs(theirs: np.ndarray, ours: np.ndarray, file_name: str, dataset: str) -> dict[int, int]:
    """Pair the file's labels with the dataset's, refusing them unless they correspond one to one."""
    both = (theirs != UNLABELLED) & (ours != UNLABELLED)
    base = int(ours.max()) + 2
    from_file, from_dataset = np.divmod(np.unique(theirs[both] * base + ours[both]), base)
    if len(set(from_file)) < len(from_file) or len(set(from_dataset)) < len(from_dataset):
        raise MismatchError(
            f"The labels in {file_name} differ from those of {dataset} in {(theirs != ours)[both].sum():,} of "
            f"{counted(int(both.sum()), 'row')}, so the nodes are in another order, or belong to another dataset.",
            "Add the right node_id column, or score the file by itself, with no dataset.",
        )
    return dict(zip(from_file.tolist(), from_dataset.tolist(), strict=True))


def _completed(seen: dict[int, int], n_theirs: int, n_ours: int, file_name: str, dataset: str) -> np.ndarray:
    """Extend the pairs to every class, which works while at most one class has no labelled node."""
    left = sorted(set(range(n_ours)) - set(seen.values()))
    if len(seen) < n_theirs and len(left) > 1:
        raise MismatchError(
            f"{file_name} numbers its classes otherwise than {dataset}, and too few of them occur in its labels to "
            "match them all.",
            "Use the dataset's numbers, or score the file by itself, with no dataset.",
        )
    return np.array([seen[theirs] if theirs in seen else left[0] for theirs in range(n_theirs)])


def _renumbered(scores: Scores, target: np.ndarray, n_classes: int) -> Scores:
    if not scores.ranks:
        return Scores(np.r_[target, np.nan][scores.predicted][:, None], "classes", n_classes)
    if (target == np.arange(n_classes)).all():
        return scores
    if scores.values.shape[1] == 1:
        return scores.swapped()
    return Scores(scores.values[:, np.argsort(target)], scores.kind, n_classes)
