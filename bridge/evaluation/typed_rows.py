"""Keep the rows of the predicted type, from outputs for all the nodes of a typed graph."""

from collections import Counter

import numpy as np

from bridge.core import AmbiguousError, Dataset, MismatchError, counted, some
from bridge.core.ids import coded, positions
from bridge.core.validation import as_column, is_whole
from bridge.io import aliases
from bridge.io.columns import Table, is_binary, without
from bridge.io.predictions.row_ids import NODE_TYPES
from bridge.io.splits import split_named

_CLEAR_LEAD = 4  # standard errors


def of_predicted_type(arrays: Table, dataset: Dataset, name: str) -> tuple[Table, list[str]]:
    """Return the arrays as a file of that type alone would hold them, and a note if anything was left out."""
    if len(dataset.graph.node_tables) < 2 or not arrays:
        return arrays, []
    if by_type := _arrays_of_the_type(arrays, dataset):
        return by_type, [f"the arrays of the type {dataset.node_type} used"]
    column = next((column for column in arrays if NODE_TYPES.matches(column)), None)
    is_kept = _by_column(as_column(arrays[column]), column, dataset, name) if column else None
    rest = arrays if is_kept is None else without(arrays, column)
    for find in (_by_ids, _by_position):
        is_kept = find(rest, dataset, name) if is_kept is None else is_kept
    if is_kept is None or is_kept.all():
        return rest, []
    has_ids = aliases.IDS.find(rest) is not None
    kept = {key: _kept(key, values, is_kept, has_ids) for key, values in rest.items() if not aliases.EDGES.matches(key)}
    return kept, [f"{counted(int((~is_kept).sum()), 'row')} of other types than {dataset.node_type} left out"]


def _arrays_of_the_type(arrays: Table, dataset: Dataset) -> Table:
    """A dict by type, as a heterogeneous model returns it, has names such as paper, logits.paper or paper.logits."""
    parts = {name: name.split(".") for name in arrays}
    types = {name: dataset.graph.node_tables.keys() & words for name, words in parts.items()}
    own = [name for name in arrays if dataset.node_type in types[name]]
    if not any(arrays[name].dtype.kind == "f" and not is_whole(np.nan_to_num(arrays[name])) for name in own):
        return {}  # in a table of pairs, such a column holds ids
    kept = {name: arrays[name] for name in arrays if not types[name]}
    for name in own:
        kept[".".join(word for word in parts[name] if word != dataset.node_type) or "out"] = arrays[name]
    return kept


def _by_column(types: np.ndarray, column: str, dataset: Dataset, name: str) -> np.ndarray | None:
    """Types are names, or numbers as in PyG's `to_homogeneous`, of which the predicted one is known by its count."""
    if types.ndim != 1:
        return None
    distinct, codes = coded(types)
    tables = dataset.graph.node_tables
    if types.dtype.kind == "T":
        keys = [aliases.key(word) for word in distinct.tolist()]
        if not set(keys) <= set(map(aliases.key, tables)):
            return None
        if aliases.key(dataset.node_type) not in keys:
            message = f"{name} has rows of {some(distinct)}, but the predicted type is {dataset.node_type}."
            raise MismatchError(message, "Choose the type that was predicted.", options=["--node-type"])
        return np.array([key == aliases.key(dataset.node_type) for key in keys])[codes]
    counts = np.bincount(codes).tolist()
    if Counter(counts) != Counter(len(table.ids) for table in tables.values()):
        return None
    if counts.count(dataset.n_nodes) > 1:
        raise _which_rows(name, f"{column!r} numbers the types, and several have {dataset.n_nodes:,} nodes")
    return codes == counts.index(dataset.n_nodes)


def _by_ids(arrays: Table, dataset: Dataset, _: str) -> np.ndarray | None:
    """Names such as p3 and c7 tell the types apart by themselves."""
    if not (column := aliases.IDS.find(arrays)) or (ids := as_column(arrays[column])).ndim != 1:
        return None
    is_own = positions(ids, dataset.ids) >= 0
    are_nodes = is_own.any() and (positions(ids[~is_own], dataset.flat.ids) >= 0).all()
    return is_own if ids.dtype.kind == "T" and are_nodes else None


def _by_position(arrays: Table, dataset: Dataset, name: str) -> np.ndarray | None:
    """The rows follow the graph's files, as in PyG, or the types in the order of the alphabet, as in DGL."""
    tables, n_rows = dataset.graph.node_tables, dataset.graph.n_nodes
    outputs = [values for values in arrays.values() if values.dtype.kind == "f"]
    if not any(len(values) == n_rows for values in outputs) or any(map(_names_rows, arrays)):
        return None

    def in_turn(order: list[str]) -> np.ndarray:
        start = sum(len(tables[earlier].ids) for earlier in order[: order.index(dataset.node_type)])
        return np.arange(start, start + dataset.n_nodes)

    own = dataset.listed_rows[dataset.node_type] if dataset.listed_rows else in_turn(list(tables))
    possible = [own] if np.array_equal(own, by_name := in_turn(sorted(tables))) else [own, by_name]
    labels = as_column(arrays[column]) if (column := aliases.LABELS.find(arrays)) else np.zeros(0)
    if len(possible) > 1 and labels.shape == (n_rows,):
        possible = [rows for rows in possible if np.array_equal(labels[rows], dataset.labels)]
    elif len(possible) > 1:
        possible = _fitting_train(possible, outputs, dataset)
    if len(possible) != 1:
        raise _which_rows(name, f"it has a row for each of the {n_rows:,} nodes of all types, in no stated order")
    return np.isin(np.arange(n_rows), possible[0])


def _fitting_train(possible: list[np.ndarray], outputs: list[np.ndarray], dataset: Dataset) -> list[np.ndarray]:
    """Keep the rows that get clearly more of train right, by a sign test."""
    train = dataset.splits[dataset.split_index].get("train") if dataset.splits and dataset.class_names else None
    if train is None or [values.shape for values in outputs] != [(dataset.graph.n_nodes, dataset.n_classes)]:
        return possible
    first, second = (_are_right(outputs[0][rows[train]].argmax(axis=1), dataset, train) for rows in possible)
    lead, n_different = int(first.sum() - second.sum()), int((first != second).sum())
    return [possible[lead < 0]] if abs(lead) > _CLEAR_LEAD * n_different**0.5 else possible


def _are_right(predicted: np.ndarray, dataset: Dataset, train: np.ndarray) -> np.ndarray:
    """Where the model may number the classes otherwise, each output stands for the commonest label of its rows."""
    labels = dataset.labels[train]
    if not dataset.class_order_is_assumed:
        return predicted == labels
    counts = np.zeros((dataset.n_classes, dataset.n_classes), dtype=np.int64)
    np.add.at(counts, (predicted[labels >= 0], labels[labels >= 0]), 1)
    return counts.argmax(axis=1)[predicted] == labels


def _names_rows(column: str) -> bool:
    ends = (aliases.IDS, aliases.FIRST_END, aliases.PAIRS)
    return any(names.matches(column) for names in ends) or aliases.key(column).endswith("_id")


def _which_rows(name: str, why: str) -> AmbiguousError:
    hint = "Save the rows of that type alone, or add a node_type column with each row's type by name."
    return AmbiguousError(f"Any rows of {name} could be those of the predicted type, since {why}.", hint)


def _kept(name: str, values: np.ndarray, is_kept: np.ndarray, has_ids: bool) -> np.ndarray:
    if len(values) == len(is_kept):
        return values[is_kept]
    if split_named(name) and not has_ids and not is_binary(values):
        raise AmbiguousError(
            f"{name!r} may count among the rows of all types, or among those of the predicted one.",
            "Save it as a mask.",
        )
    return values
