"""Join the scores of pairs of nodes with their graph."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bridge.analysis.features import unused_name
from bridge.core import AmbiguousError, Dataset, EdgeType, MismatchError, MissingError, Run, some
from bridge.core.ids import coded, is_among, positions, rows_of
from bridge.datasets.links import pair_keys
from bridge.evaluation.on_graph import with_graph

_TEXT = np.dtypes.StringDType()
_FEW_PAIRS = 10


def pair_columns_in(dataset: Dataset, arrays: Mapping[str, np.ndarray]) -> tuple[str, ...]:
    """Find two columns that both repeat the names of nodes. Numbers could be anything, so they need usual headers."""
    if (ids := dataset.flat.ids).dtype.kind != "T":
        return ()
    texts = {name: coded(array)[0] for name, array in arrays.items() if array.ndim == 1 and array.dtype.kind == "T"}
    ends = tuple(name for name, distinct in texts.items() if 2 * (positions(distinct, ids) >= 0).sum() > len(distinct))
    return ends if len(ends) == 2 and all(len(texts[name]) < len(arrays[name]) for name in ends) else ()


def pairs_on(dataset: Dataset, run: Run) -> Run:
    """Give the run the graph's edges, and a column for each of its nodes' own. No score, label or split changes."""
    if run.ids.ndim == 1:
        raise MissingError(
            f"{run.origin.name} does not name its pairs, so they cannot be found in {dataset.name}.",
            "Save them as the columns source and target, or leave out the dataset.",
        )
    if len(dataset.graph.node_tables) > 1 and dataset.relation is None:
        dataset = replace(dataset, relation=_relation_of(run, dataset))
    flat = dataset.flat
    end_types = flat.types.end_types if flat.types else (*dataset.graph.node_tables,) * 2
    ends = np.stack([_rows(ids, run, dataset, node_type) for ids, node_type in zip(run.ids.T, end_types, strict=True)])
    _check_are_no_rows(run, dataset, ends, end_types)
    if end_types[0] == end_types[1]:
        columns = dict(_of_pairs(name, values, ends) for name, values in _node_columns(dataset, end_types[0]).items())
    else:
        columns = {
            f"{node_type} {name}": values[rows]
            for node_type, rows in zip(end_types, ends, strict=True)
            for name, values in _node_columns(dataset, node_type).items()
        }
    return with_graph(replace(run, columns=columns | run.columns), dataset).with_origin(dataset=dataset.name)


def _rows(ids: np.ndarray, run: Run, dataset: Dataset, node_type: str) -> np.ndarray:
    where = f"the type {node_type} of {dataset.name}" if len(dataset.graph.node_tables) > 1 else dataset.name
    return rows_of(ids, dataset.graph.node_tables[node_type].ids, run.origin.name, where)


def _check_are_no_rows(run: Run, dataset: Dataset, ends: np.ndarray, end_types: tuple[str, ...]) -> None:
    """PyG's edge_label_index counts rows. Those show themselves where the graph has the true pairs among its edges."""
    flat, sizes = dataset.flat, [len(dataset.graph.node_tables[node_type].ids) for node_type in end_types]
    if run.ids.dtype.kind != "i" or (ends == run.ids.T).all() or run.ids.min() < 0 or (run.ids >= sizes).any():
        return
    starts = np.array([[flat.types.nodes_of(node_type).start if flat.types else 0] for node_type in end_types])

    def keys(pairs: np.ndarray) -> np.ndarray:
        return pair_keys(pairs.astype(np.int64, copy=False), len(flat.ids))

    edges = np.sort(keys(flat.edges))
    by_ids, by_rows = (int(is_among(keys(pairs + starts), edges).sum()) for pairs in (ends, run.ids.T))
    if by_rows > 2 * by_ids + _FEW_PAIRS:
        raise MismatchError(
            f"The pairs of {run.origin.name} are edges of {dataset.name} if they hold row numbers, and not its ids.",
            "Save the ids of those rows, or leave out the dataset.",
        )


def _relation_of(run: Run, dataset: Dataset) -> EdgeType:
    """Find the one relation between types that have all the ids of the pairs."""
    tables, sides = dataset.graph.node_tables, [coded(ids)[0] for ids in run.ids.T]
    fitting = [
        edge_type
        for edge_type in dataset.graph.edge_tables
        if all((positions(ids, tables[end].ids) >= 0).all() for ids, end in zip(sides, edge_type[::2], strict=True))
    ]
    if not fitting:
        raise MismatchError(
            f"No relation of {dataset.name} joins types that have the nodes of the pairs in {run.origin.name}.",
            "Check that both belong to the same graph, and that the source comes first.",
            options=["--pairs A,B"],
        )
    if len(fitting) > 1:
        names = some([relation for _, relation, _ in fitting])
        message = f"The pairs of {run.origin.name} fit several relations of {dataset.name}: {names}."
        raise AmbiguousError(message, "Choose the one that was predicted.", options=["--relation"])
    return fitting[0]


def _node_columns(dataset: Dataset, node_type: str) -> dict[str, np.ndarray]:
    table = dataset.graph.node_tables[node_type]
    columns = dict(table.columns)
    if dataset.class_names and table is dataset.nodes:
        columns[unused_name("node class", [*columns])] = np.array([*dataset.class_names, ""], _TEXT)[dataset.labels]
    return columns


def _of_pairs(name: str, values: np.ndarray, ends: np.ndarray) -> tuple[str, np.ndarray]:
    """Turn the nodes' values into one for each pair: how far two numbers are apart, the text that both have, or,
    where hardly any two nodes share one, as with people's names, both texts.
    """
    if values.dtype.kind in "iuf":
        return f"difference in {name}", np.abs(np.subtract(*values[ends].astype(np.float64)))
    first, second = values[ends].astype(_TEXT)
    if len(coded(values)[0]) > max(12, len(values) / 2):
        return name, first + " → " + second
    shared = np.where(first == second, first, "(differs)")
    return name, np.where((first == "") | (second == ""), "", shared)
