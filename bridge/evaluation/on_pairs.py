"""Join predictions for pairs of nodes with their graph."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from bridge.analysis.bins import unused_name
from bridge.core import Dataset, MissingError, Predictions
from bridge.core.ids import coded, positions, rows_of

AnyRun = TypeVar("AnyRun", bound=Predictions)
_TEXT = np.dtypes.StringDType()


def pair_columns_in(dataset: Dataset, arrays: Mapping[str, np.ndarray]) -> tuple[str, ...]:
    """Find two columns that both repeat the names of nodes. Numbers could be anything, so they need usual headers."""
    if dataset.ids.dtype.kind != "T":
        return ()
    texts = {name: coded(array)[0] for name, array in arrays.items() if array.ndim == 1 and array.dtype.kind == "T"}
    ends = tuple(name for name, distinct in texts.items() if (positions(distinct, dataset.ids) >= 0).mean() > 0.5)
    return ends if len(ends) == 2 and all(len(texts[name]) < len(arrays[name]) for name in ends) else ()


def pairs_on(dataset: Dataset, run: AnyRun) -> AnyRun:
    """Give the run the graph's edges, and a column for each of its nodes' own. No score, label or split changes."""
    if run.ids.ndim == 1:
        raise MissingError(
            f"{run.origin.name} does not name its pairs, so they cannot be found in {dataset.name}.",
            "Save them as the columns source and target, or leave out the dataset.",
        )
    ends = rows_of(run.ids.ravel(), dataset.ids, run.origin.name, dataset.name).reshape(-1, 2).T
    of_nodes = dict(dataset.nodes.columns)
    if dataset.class_names:
        of_nodes[unused_name("node class", [*of_nodes])] = np.array([*dataset.class_names, ""], _TEXT)[dataset.labels]
    columns = dict(_of_pairs(name, values, ends) for name, values in of_nodes.items())
    joined = replace(run, edges=dataset.edges.index, node_ids=dataset.ids, columns=columns | run.columns)
    return joined.with_origin(dataset=dataset.name)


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
