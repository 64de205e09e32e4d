"""Put a dataset's feature columns, classes and targets into the order in which one of our models knows them."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bridge.checkpoints.own_format import TrainingData
from bridge.core import UNLABELLED, Dataset, MismatchError, Targets, counted, some
from bridge.core.targets import number_names
from bridge.datasets.fingerprints import ABSENT, Identity, column_hashes, paired
from bridge.io import aliases
from bridge.io.labels import places_of

PURITY = 0.9  # the share of a class's training items that must now be in one class, for that to be the same class
_NUMBERED = re.compile(r"(x|f|w|v|c|feat|features?|attr|col|column|dim|emb|embedding|pc)?_?\d+")
Evidence = Literal["values", "names", "numbers", "width"]  # that two sets of columns are the same, the strongest first


@dataclass(frozen=True, eq=False)
class Aligned:
    targets: Targets  # in the order of the model's outputs
    output_order: np.ndarray | None  # leads back to the dataset's
    notes: tuple[str, ...] = ()


def with_trained_columns(
    dataset: Dataset, data: TrainingData, trained_names: tuple[str, ...], trained_on: str
) -> tuple[Dataset, Evidence, list[str]]:
    """Return the dataset with just the model's columns, what shows that they are, and notes."""
    own_names = dataset.nodes.feature_names
    order, evidence = _column_order(dataset, own_names, data, trained_names, trained_on)
    if dataset.features is None or np.array_equal(order, np.arange(dataset.n_features)):
        return dataset, evidence, []
    notes = []
    if (np.diff(order) < 0).any():
        notes.append("the feature columns were put back into the order of training")
    if unused := np.setdiff1d(np.arange(dataset.n_features), order).tolist():
        notes.append(f"features that the model does not take: {some(own_names[i] if own_names else i for i in unused)}")
    dataset = dataset.with_nodes(features=np.ascontiguousarray(dataset.features[:, order]))
    if own_names:
        dataset = dataset.with_nodes(feature_names=tuple(own_names[i] for i in order))
    return dataset, evidence, notes


def check_width(dataset: Dataset, n_features: int, trained_on: str) -> None:
    if dataset.n_features != n_features:
        raise MismatchError(
            f"{trained_on} with {counted(n_features, 'feature')}, but {dataset.name} has {dataset.n_features:,}.",
            "Choose a dataset with the same features.",
        )


def _column_order(
    dataset: Dataset, own_names: tuple[str, ...], data: TrainingData, trained_names: tuple[str, ...], trained_on: str
) -> tuple[np.ndarray, Evidence]:
    hashes = column_hashes(dataset, data.ids)
    by_values, is_filled = paired(data.columns, hashes), data.columns != 0
    by_names = places_of(trained_names, own_names) if trained_names and own_names else None
    if by_names is not None and is_filled.any() and np.array_equal(hashes[by_names], data.columns):
        return by_names, "values"
    if is_filled.any() and (by_values != ABSENT).all():
        return by_values, "values"
    if by_names is not None:
        return by_names, "names" if _are_words(own_names) else "numbers"
    if _are_words(own_names) and _are_words(trained_names):
        lacking = [name for name in trained_names if places_of((name,), own_names) is None]
        raise MismatchError(
            f"{trained_on} with the features {some(trained_names)}, but {dataset.name} lacks "
            f"{some(lacking or trained_names)}.",
            "Choose a dataset with those columns, or train a model on this one.",
        )
    check_width(dataset, len(data.columns), trained_on)
    is_in_place = hashes == data.columns
    are_mostly_unchanged = is_in_place[is_filled].sum() > is_filled.sum() / 2
    have_moved = (by_values != ABSENT)[is_filled & ~is_in_place].any()
    return np.arange(len(hashes)), "values" if are_mostly_unchanged and not have_moved else "width"


def _are_words(column_names: tuple[str, ...]) -> bool:
    """Tell names that say what a column holds from those, such as feat_0, that any dataset could have."""
    return sum(not _NUMBERED.fullmatch(aliases.key(name)) for name in column_names) > len(column_names) / 2


def renumbered_classes(data: TrainingData, identity: Identity, labels: np.ndarray) -> dict[int, int]:
    """Return the class that each trained class has become, as its train and val items show, or else nothing."""
    is_known = (identity.rows != ABSENT) & (data.labels != UNLABELLED)
    before, now = data.labels[is_known], labels[identity.rows[is_known]]
    before, now = before[now != UNLABELLED], now[now != UNLABELLED]
    if len(before) < (data.labels != UNLABELLED).sum() / 2:
        return {}
    counts = {int(trained): np.bincount(now[before == trained]) for trained in np.unique(before)}
    became = {trained: int(found.argmax()) for trained, found in counts.items()}
    are_pure = all(found.max() >= PURITY * found.sum() for found in counts.values())
    return became if are_pure and len(set(became.values())) == len(became) else {}


def aligned_classes(
    targets: Targets, trained_names: tuple[str, ...], became: dict[int, int], trained_on: str, dataset_name: str
) -> Aligned:
    """A class that only the model knows is kept, after the dataset's own: an item that is put into it is wrong."""
    places = _class_places(targets.names, trained_names, became)
    present = np.unique(targets.values[targets.labelled]).tolist()
    if unknown := [targets.names[number] for number in present if number not in places]:
        raise MismatchError(
            f"{trained_on} with the classes {some(trained_names)}, but {dataset_name} has {some(unknown)}, which the "
            "model cannot predict.",
            "Choose a dataset with the same classes, or train a model on this one.",
        )
    n_classes = len(targets.names)
    class_names = [
        targets.names[place] if place < n_classes else _unused(trained, targets.names)
        for place, trained in zip(places, trained_names, strict=True)
    ]
    output_of = np.full(n_classes + len(places) + 1, UNLABELLED)  # its last cell answers for the unlabelled
    output_of[places] = np.arange(len(places))
    in_model_order = Targets("classification", output_of[targets.values], tuple(class_names))
    if places == sorted(places):
        return Aligned(in_model_order, None)
    return Aligned(in_model_order, np.argsort(places), ("the classes are numbered otherwise than in training",))


def _class_places(class_names: tuple[str, ...], trained_names: tuple[str, ...], became: dict[int, int]) -> list[int]:
    """Find each trained class among the dataset's. One that it lacks gets a place beyond them."""
    n_classes, places = len(class_names), dict(became)
    are_numbered = number_names(n_classes) in (class_names, trained_names) and n_classes == len(trained_names)
    for output, name in enumerate(trained_names):
        found = [output] if are_numbered else places_of((name,), class_names)
        if output not in places and found is not None and found[0] not in places.values():
            places[output] = int(found[0])
    outputs_left = set(range(len(trained_names))) - places.keys()
    places_left = set(range(n_classes)) - set(places.values())
    if became and len(outputs_left) == len(places_left) == 1:
        places[outputs_left.pop()] = places_left.pop()
    return [places.get(output, n_classes + output) for output in range(len(trained_names))]


def _unused(name: str, taken: tuple[str, ...]) -> str:
    return f"{name} (in training)" if name in taken else name


def aligned_targets(targets: Targets, trained_names: tuple[str, ...], trained_on: str, dataset_name: str) -> Aligned:
    """Match numeric or yes-or-no targets by name. Names such as `y 0` say nothing, so for those the count decides."""
    places = places_of(trained_names, targets.names)
    if places is None and len(trained_names) == len(targets.names):
        places = np.arange(len(trained_names)) if _are_plain(trained_names) or _are_plain(targets.names) else None
    if places is None:
        raise MismatchError(
            f"{trained_on} to predict {some(trained_names)}, but {dataset_name} has {some(targets.names)}.",
            "Choose a dataset with the same targets.",
        )
    chosen = Targets(targets.kind, targets.values[:, places], tuple(targets.names[place] for place in places))
    left_out = [name for name in targets.names if name not in chosen.names]
    notes = (f"targets that the model does not predict: {some(left_out)}",) if left_out else ()
    return Aligned(chosen, np.argsort(places) if (np.diff(places) < 0).any() else None, notes)


def _are_plain(target_names: tuple[str, ...]) -> bool:
    stems = (aliases.key(re.sub(r" \d+$", "", name)) for name in target_names)
    return all(stem in ("attribute", "edge_label") or aliases.LABELS.matches(stem) for stem in stems)
